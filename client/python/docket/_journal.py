import logging
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from ._errors import DocketError, RunEnded, Unreachable, run_ended
from ._transport import Transport

log = logging.getLogger("docket")

_EVENTS_OF_A_NEW_RUN = 2
_PAGE = 1000


def fresh_key() -> str:
    return secrets.token_hex(16)


class Journal:
    """One run's way to the ledger. It keeps what has happened and could not be recorded yet, and sends that first."""

    def __init__(self, transport: Transport, start: dict[str, Any], fail_open: bool, replay: bool) -> None:
        self.transport = transport
        self.fail_open = fail_open
        self.replay = replay
        self.governed: bool = start["mode"] == "governed"
        self.id: int | None = None
        self.seal: dict[str, Any] | None = None
        self._start = start
        self._resume: dict[str, str] = {}
        self._on_open: Callable[[dict[str, Any]], None] | None = None
        self._backlog: list[tuple[str, dict[str, Any]]] = []
        self._lock = threading.Lock()
        self._retry_at = 0.0

    def enter(self, on_open: Callable[[dict[str, Any]], None]) -> None:
        """Open or resume the run for a block. `on_open` gets its state, now or once the ledger is within reach."""
        self._on_open, self._resume = on_open, {"key": fresh_key()}
        self.catch_up(insist=True)

    @property
    def entered(self) -> bool:
        return self._on_open is None

    def catch_up(self, insist: bool = False) -> None:
        """Open or resume the run, and send the backlog."""
        with self._lock:
            # An agent that goes on without the ledger would otherwise wait for it at every step.
            if self.fail_open and not insist and time.monotonic() < self._retry_at:
                raise Unreachable("the ledger was out of reach a moment ago", run=self.id)
            if self._on_open is not None:
                self._on_open(self._open())
                self._on_open = None
            self._flush()

    def _open(self) -> dict[str, Any]:
        if self.id is not None:
            self._flush()  # before the resume puts a call in doubt whose result is here
        state = self._send("POST", "/v1/runs", self._start)
        self.id = state["id"]
        if self.governed and not state["sealed"] and state["events"] > _EVENTS_OF_A_NEW_RUN:
            state = self._send("POST", f"/v1/runs/{self.id}/resume", self._resume)
        if state["sealed"] and not self.replay:
            self._flush()
            raise run_ended(self.id, state["seal"], "; use a new name, or replay=True for its recorded outcomes")
        return state

    def _flush(self) -> None:
        while self._backlog:
            path, body = self._backlog[0]
            try:
                self._send("POST", f"/v1/runs/{self.id}{path}", body)
            except Unreachable:
                raise
            except DocketError as error:
                log.error("run %s did not take what had been kept for it: %s", self.id, error)
            del self._backlog[0]

    def _send(self, method: str, path: str, body: object, held: float = 0) -> dict[str, Any]:
        try:
            answer = self.transport.request(method, path, body, held=held)
        except DocketError as error:
            error.run = self.id
            if isinstance(error, RunEnded):
                self.seal = self.seal or {"end": error.end}
            elif isinstance(error, Unreachable):
                self._retry_at = time.monotonic() + self.transport.patience
            raise
        self.seal, self._retry_at = self.seal or answer.get("seal"), 0
        return answer

    def post(self, path: str, body: dict[str, Any] | None = None) -> dict[str, Any]:
        self.catch_up()
        return self._send("POST", f"/v1/runs/{self.id}{path}", body or {})

    def get(self, path: str) -> dict[str, Any]:
        return self._send("GET", f"/v1/runs/{self.id}{path}", None)

    def events(self, end: int) -> Iterator[dict[str, Any]]:
        """Yield the events that follow the run's opening, up to but not including `end`."""
        first = _EVENTS_OF_A_NEW_RUN
        while first < end:
            page = self.get(f"/events?from={first}&limit={min(_PAGE, end - first)}")
            yield from page["events"]
            first = page.get("next", end)

    def wait(self, path: str, seconds: float, after: int) -> dict[str, Any]:
        """Return a call, or the run, once the run has more than so many events."""
        return self._send("GET", f"/v1/runs/{self.id}{path}?wait={seconds:.3f}&after={after}", None, seconds)

    def tell(self, path: str, body: dict[str, Any]) -> dict[str, Any]:
        """Post something that has happened. If the ledger is out of reach, it is kept for later."""
        try:
            return self.post(path, body)
        except Unreachable:
            self.keep(path, body)
            raise

    def keep(self, path: str, body: dict[str, Any]) -> None:
        with self._lock:
            self._backlog.append((path, body))

    def append(self, *events: dict[str, Any]) -> dict[str, Any]:
        """Record events that have happened. The answer is empty if they had to be kept, and the caller allows that."""
        try:
            return self.tell("/events", {"key": fresh_key(), "events": events})
        except Unreachable as error:
            if not self.fail_open:
                raise
            log.warning("%d events wait to be recorded: %s", len(events), error)
            return {}

    @property
    def unsent(self) -> int:
        return len(self._backlog)
