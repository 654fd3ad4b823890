import contextlib
import contextvars
import functools
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from types import TracebackType
from typing import Any, ParamSpec, TypeVar

from ._block import Block
from ._call import Call, grant_var
from ._errors import (
    PASSING,
    AwaitingApproval,
    DocketError,
    Halted,
    InDoubt,
    Refused,
    RunEnded,
    Unreachable,
    error_within,
    run_ended,
)
from ._journal import Journal, log
from ._model import message_event, model_call_event
from ._observed import observed
from ._record import TURN_ENDED
from ._steps import Steps, offload
from ._values import in_words, recordable

P = ParamSpec("P")
R = TypeVar("R")

RunVar = contextvars.ContextVar["Run | None"]


class Run:
    """One task of an agent, as a context manager for `with` or `async with`. `Docket.run` makes one.

    Leaving the block seals the run. A named run stays open instead if a call is unfinished, or the block is left for
    a reason that will pass: an approval, a doubt, an outage or an interrupt. Entering it again resumes it.
    """

    keep_open: bool = False
    """Leaving the block ends a turn, and not the run. The block may set or clear this."""

    def __init__(self, journal: Journal, current: RunVar, named: bool, wait: float) -> None:
        self._journal, self._current, self._named, self._wait = journal, current, named, wait
        self._block = Block(journal, wait)
        self._entered: contextvars.Token[Run | None] | None = None
        self._in_use = threading.Lock()
        self._handled: BaseException | None = None

    @property
    def id(self) -> int | None:
        """The run's id in the ledger, once it is open."""
        return self._journal.id

    @property
    def sealed(self) -> bool:
        """Whether the run is known to have ended. With `replay`, its calls can be repeated for their outcomes."""
        return self._journal.seal is not None

    def message(self, role: str, content: object) -> None:
        """Record a message of the conversation."""
        self._journal.append(message_event({"role": role, "content": content}))

    def model_call(
        self,
        response: object,
        *,
        messages: Iterable[object] = (),
        model: str | None = None,
        input_tokens: int | None = None,
        output_tokens: int | None = None,
    ) -> None:
        """Record a model's response, and those of the request's messages that earlier requests lacked.

        The model and the tokens default to what the response says. Tokens count against the run's budget, so a
        governed run raises if they are neither given nor in the response.
        """
        call, counted = model_call_event(response, model, input_tokens, output_tokens)
        self._record_model_call(messages, call)
        if not counted:
            self._uncounted("the response has no usage in a known form")

    def _record_model_call(self, messages: Iterable[object], call: dict[str, Any]) -> None:
        answer = self._journal.append(*self._block.conversation.new_events(messages), call)
        if "seal" in answer:
            raise run_ended(self.id, answer["seal"])

    def _uncounted(self, why: str) -> None:
        words = f"a model's tokens cannot be counted: {why}; pass input_tokens and output_tokens to Run.model_call"
        if self._journal.governed:
            raise DocketError(words, run=self.id)
        log.warning("%s", words)

    def record(self, kind: str, data: object) -> None:
        """Record an event of a type of your own, whose name has a dot, such as "acme.review"."""
        if "." not in kind:
            raise ValueError(f"the name of a type of your own has a dot, and {kind!r} has none")
        self._journal.append({"type": kind, "payload": recordable(data)})

    def bind(self, function: Callable[P, R]) -> Callable[P, R]:
        """Return a function that calls this one within the run, for another thread."""
        grant = grant_var.get()

        @functools.wraps(function)
        def bound(*args: P.args, **kwargs: P.kwargs) -> R:
            entered, granted = self._current.set(self), grant_var.set(grant or grant_var.get())
            try:
                return function(*args, **kwargs)
            finally:
                grant_var.reset(granted)
                self._current.reset(entered)

        return bound

    def _steps(self, call: Call) -> Steps:
        return self._block.steps(call) if self._journal.governed else observed(self._journal, call)

    def _open(self) -> None:
        # A second block of this object cannot go on without the ledger, which may have held the first one's calls.
        first = self.id is None
        self._block = Block(self._journal, self._wait)
        try:
            self._journal.enter(self._block.load)
        except Unreachable as error:
            if not (self._journal.fail_open and first):
                raise
            log.warning("the run goes on without the ledger: %s", error)

    def _close(self, error: BaseException | None, found: DocketError | None) -> None:
        """`found` is this package's error that `error` is or wraps."""
        try:
            self._block.streams.finish(wait=error is None or isinstance(error, Exception))
            self._journal.catch_up(insist=True)
            if not self.sealed:
                self._end(error, found)
        except RunEnded:
            return
        except DocketError as failure:
            if error is None and not (self._journal.fail_open and isinstance(failure, Unreachable)):
                raise
            log.error("run %s is left open, with %d records unsent: %s", self.id, self._journal.unsent, failure)

    def _end(self, error: BaseException | None, found: DocketError | None) -> None:
        calls = self._block.calls
        if error is None:
            calls.check_repeated()
        elif isinstance(found, PASSING) or not isinstance(error, Exception):
            if not self._named:
                self._seal("cancelled", error, found)
            return
        if self.keep_open:
            if calls.has_calls:
                self._journal.append({"type": TURN_ENDED})
        elif error is None:
            self._complete()
        elif self._named and calls.unfinished:
            log.warning("run %s is left open after %s, as a call is unfinished", self.id, type(error).__name__)
        else:
            self._seal("ended" if isinstance(found, Halted) else "failed", error, found)

    def _seal(self, end: str, error: BaseException, found: DocketError | None) -> None:
        reason = in_words(error) if found in (None, error) else f"{in_words(error)}, from {in_words(found)}"
        self._journal.post("/seal", {"end": end, "reason": reason})

    def _complete(self) -> None:
        try:
            self._journal.post("/seal", {"end": "completed"})
        except (AwaitingApproval, InDoubt, Refused) as refusal:
            unfinished = not isinstance(refusal, Refused) or refusal.code == "unfinished"
            if unfinished and self._named:
                log.warning("run %s is left open: %s", self.id, refusal)
            else:
                self._journal.post("/seal", {"end": "ended"})

    @contextlib.contextmanager
    def _entering(self) -> Iterator[None]:
        if not self._in_use.acquire(blocking=False):
            raise DocketError("this run's block has been entered already; give a thread Run.bind", run=self.id)
        try:
            yield
        except BaseException:
            self._in_use.release()
            raise
        self._entered = self._current.set(self)

    @contextlib.contextmanager
    def _leaving(self, error: BaseException | None) -> Iterator[DocketError | None]:
        try:
            if self._entered is not None:
                self._current.reset(self._entered)
            yield None if error is None else error_within(error, self._handled)
        finally:
            self._entered = self._handled = None
            self._in_use.release()

    def __enter__(self) -> "Run":
        with self._entering():
            # In a block within an except clause, every exception has that clause's as its context.
            self._handled = sys.exc_info()[1]
            self._open()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        with self._leaving(error) as found:
            self._close(error, found)

    async def __aenter__(self) -> "Run":
        with self._entering():
            self._handled = sys.exc_info()[1]
            await offload(self._open)
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        with self._leaving(error) as found:
            if error is None or isinstance(error, Exception):
                await self._block.streams.wait_for_tasks()
            await offload(self._close, error, found)
