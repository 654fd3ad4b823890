import base64
import time
from typing import Any, TypeVar

from ._call import Call, Grant
from ._errors import (
    AwaitingApproval,
    DocketError,
    Halted,
    InDoubt,
    Refused,
    Rejected,
    RunEnded,
    ToolFailed,
    Unreachable,
)
from ._journal import Journal, log
from ._observed import ungoverned
from ._record import Entry
from ._sequence import Sequence
from ._steps import NotRun, Steps
from ._values import LazyResult, NoJSONForm, in_words, recordable, refuse_lazy, restored

E = TypeVar("E", bound=DocketError)

_FINAL = ("succeeded", "failed", "erred", "halted", "rejected", "abandoned")
_LONGEST_POLL = 2.0
_FIRST_BACKOFF = 0.2
_KEPT_OF_A_LARGE_RESULT = 1 << 16


class GovernedCall:
    """Takes one call through the gate. The tool runs only under a grant, and at most once for each."""

    def __init__(self, journal: Journal, sequence: Sequence, call: Call, entry: Entry, wait: float) -> None:
        self._journal, self._sequence, self._entry = journal, sequence, entry
        self._call, self._contract = call, call.contract
        self._deadline = time.monotonic() + wait
        self._state: dict[str, Any] = {}
        self._tries = 0
        self._failure: Exception | None = None

    def steps(self, outage: Unreachable | None) -> Steps:
        """`outage` is why the run's record could not be read. Without that, no call can be given its key."""
        entry, refused = self._entry, False
        try:
            entry.raised = False
            return (yield from self._make(outage))
        except BaseException as error:
            entry.raised, refused = True, isinstance(error, Refused)
            raise
        finally:
            entry.stage = self._state.get("stage", entry.stage)
            entry.finished |= entry.stage in _FINAL
            self._sequence.release(entry, interrupted=not (entry.finished or refused))

    def _make(self, outage: Unreachable | None) -> Steps:
        entry = self._entry
        try:
            if entry.ungoverned:
                raise InDoubt(f"the call {entry.key} has run without the ledger already", run=self._journal.id)
            try:
                if outage:
                    raise outage
                self._propose()
            except Unreachable as error:
                # A call that the gate is known to have held stays held.
                if not self._journal.fail_open or entry.held:
                    raise
                entry.ungoverned = entry.finished = True
                return (yield from ungoverned(self._journal, self._call, error))
            return (yield from self._see_through())
        except Unreachable as error:
            if self._state.get("stage") == "in_doubt":
                raise self._error(InDoubt, f"it may or may not have had its effect, and {error}") from error
            raise

    def _propose(self) -> None:
        entry = self._entry
        claim = self._sequence.claim(entry)
        body = {"key": entry.key, "tool": self._contract.name, "arguments": self._call.arguments, "claim": claim}
        while True:
            try:
                self._state = self._journal.post("/calls", body)
                entry.held = True
                return
            except Unreachable:
                entry.claim, entry.granted = claim, True
                raise
            except (AwaitingApproval, InDoubt):
                # It is the run that is held, by a pause or by another call.
                entry.held = True
                if self._call.cancelled.wait(min(self._time_left(), 0.5)) or not self._time_left():
                    raise

    def _time_left(self) -> float:
        return 0 if self._call.cancelled.is_set() else max(self._deadline - time.monotonic(), 0)

    def _see_through(self) -> Steps:
        looked_up = 0
        while True:
            state, stage = self._state, self._state["stage"]
            if "grant" in state:
                succeeded, result = yield from self._attempt()
                if succeeded:
                    return result
            elif state["attempts"] and not (self._entry.granted or self._entry.keyed or self._entry.recorded):
                raise self._sequence.refuse(
                    self._call, f"another block has just made an equal one, call {state['call']}"
                )
            elif stage in _FINAL:
                return self._recorded()
            elif stage == "in_doubt" and self._contract.lookup and looked_up < state["attempts"]:
                looked_up = state["attempts"]
                receipt = yield self._look_up
                if receipt is not None:
                    refuse_lazy(f"the lookup of {self._contract.name}", receipt)
                    self._report_success(state["attempts"], receipt)
                    if self._state["stage"] == "succeeded":
                        return receipt
            elif stage == "in_review":
                self._state = self._journal.post(f"/calls/{state['call']}/abandon")
                raise self._error(Halted, "the policy demands a review by voters, which this client cannot ask")
            elif stage == "ready" or (stage == "in_doubt" and self._may_repeat()):
                self._try_again()
            elif "seal" not in state and (left := self._time_left()):
                self._state = self._journal.wait(f"/calls/{state['call']}", min(left, _LONGEST_POLL), state["events"])
            elif stage == "awaiting_approval":
                raise self._error(AwaitingApproval, f"it waits for: docket approve {state['run']}")
            else:
                raise self._error(
                    InDoubt, "it may or may not have had its effect; see docket pending"
                ) from self._failure

    def _look_up(self) -> Any:
        assert self._contract.lookup
        return self._contract.lookup(self._state["idempotency_key"])

    def _may_repeat(self) -> bool:
        return self._contract.idempotent and self._tries < self._contract.attempts and "seal" not in self._state

    def _try_again(self) -> None:
        if self._tries >= self._contract.attempts:
            self._state = self._journal.post(f"/calls/{self._state['call']}/abandon")
            if self._failure and self._state["stage"] == "abandoned":
                raise self._failure
            return
        if self._call.cancelled.wait(_FIRST_BACKOFF * 2 ** (self._tries - 1) if self._tries else 0):
            raise NotRun
        self._propose()
        if self._state["stage"] == "in_doubt":
            self._tries = self._contract.attempts  # the ledger has declined to repeat it

    def _attempt(self) -> Steps:
        """Return whether the tool succeeded, and its result."""
        state, granted = self._state, self._state["grant"]
        attempt = granted["attempt"]
        grant = Grant(state["run"], state["call"], attempt, granted["idempotency_key"], granted.get("continuation"))
        self._tries += 1
        self._entry.granted = True
        if not self._call.unchanged():
            self._report(attempt, "failed", "its arguments were changed after the decision")
            raise self._error(ToolFailed, "its arguments were changed after the decision, so it was not run")
        try:
            result = yield lambda: self._call.run(grant)
        except NotRun:
            self._report(attempt, "transient", "its caller was cancelled before it began")
            raise
        except BaseException as error:
            outcome = self._outcome_of(error, granted["risk"])
            self._report_failure(attempt, outcome, error)
            if outcome == "failed" or not isinstance(error, Exception):
                raise
            if isinstance(error, LazyResult):
                raise self._error(InDoubt, str(error)) from error
            self._failure = error
            return False, None
        self._report_success(attempt, result)
        return True, result

    def _outcome_of(self, error: BaseException, risk: str) -> str:
        if isinstance(error, LazyResult):
            return "failed" if risk == "read" else "unknown"
        if isinstance(error, self._contract.transient):
            return "transient"
        if isinstance(error, self._contract.no_effect) or (risk == "read" and isinstance(error, Exception)):
            return "failed"
        return "unknown"

    def _report(self, attempt: int, outcome: str, payload: str) -> None:
        report = {"attempt": attempt, "outcome": outcome, "payload": payload}
        self._state = self._journal.tell(f"/calls/{self._state['call']}/result", report)

    def _report_failure(self, attempt: int, outcome: str, error: BaseException) -> None:
        try:
            self._report(attempt, outcome, in_words(error)[:_KEPT_OF_A_LARGE_RESULT])
        except DocketError as unrecorded:
            if not isinstance(error, Exception):
                raise error from None
            if outcome == "unknown":
                raise self._error(InDoubt, f"it failed, and that is not on record: {unrecorded}") from error
            raise unrecorded from error

    def _report_success(self, attempt: int, result: object) -> None:
        payload = recordable(result)
        try:
            try:
                self._report(attempt, "succeeded", payload)
            except Refused as refusal:
                if refusal.code == "too_large":
                    self._report(attempt, "invalid", payload[:_KEPT_OF_A_LARGE_RESULT])
                raise
        except DocketError as error:
            if self._state["stage"] == "failed":
                raise self._error(ToolFailed, f"its result cannot be recorded: {error}") from error
            if not (self._journal.fail_open and isinstance(error, Unreachable)):
                raise self._error(InDoubt, f"it ran, and its result is not on record: {error}") from error
            self._state["stage"] = "succeeded"
            log.warning("the result of %s waits to be recorded: %s", self._contract.name, error)

    def _recorded(self) -> Any:
        """Return or raise what the record says of a finished call."""
        state, stage = self._state, self._state["stage"]
        reason = state.get("reason") or stage
        if not self._tries and (self._entry.finished or state["attempts"]):
            words = "call %d of %s in run %d is not made again, and gets its recorded outcome: %s"
            log.warning(words, state["call"], self._contract.name, state["run"], stage)
        if stage == "succeeded":
            return self._decoded(state.get("result"))
        if stage == "failed":
            raise self._error(ToolFailed, reason)
        if stage == "erred":
            erred = self._error(ToolFailed, f"it failed, and may have had an effect: {reason}")
            erred.erred = True
            raise erred
        if stage != "rejected" and "seal" in state and not state.get("rule"):
            ended = RunEnded(f"run {state['run']} has ended: {reason}", run=state["run"], call=state["call"])
            ended.end = state["seal"]["end"]
            if stage == "abandoned" or state.get("cause") == state["seal"].get("reason"):
                raise ended
        if stage == "abandoned" and state.get("cause") == "caller":
            raise self._error(ToolFailed, reason) from self._failure
        halted = (Rejected if stage == "rejected" else Halted)(
            f"{self._contract.name} was {stage}: {reason}", run=state["run"], call=state["call"]
        )
        halted.rule, halted.cause = state.get("rule", ""), state.get("cause", "")
        raise halted

    def _decoded(self, result: dict[str, Any] | None) -> Any:
        if result is None:
            raise self._error(DocketError, "it succeeded, and its result was erased")
        text = base64.b64decode(result["payload_base64"]) if "payload_base64" in result else result.get("payload", "")
        try:
            value = restored(text, leniently=self._contract.decode is not None)
        except ValueError:
            return text or None  # the note of the person who confirmed the effect
        except NoJSONForm as error:
            advice = f"give {self._contract.name} a decode= that makes a result from the text"
            raise self._error(DocketError, f"it succeeded, and {error}; {advice}") from None
        return self._contract.decode(value) if self._contract.decode else value

    def _error(self, kind: type[E], words: str) -> E:
        run, call = self._state["run"], self._state["call"]
        return kind(f"call {call} of {self._contract.name} in run {run}: {words}", run=run, call=call)
