import threading
from typing import Any

from ._call import Call, Grant
from ._errors import AmbiguousCall, Unreachable
from ._governed import GovernedCall
from ._journal import Journal
from ._model import Conversation
from ._record import Record
from ._sequence import Sequence
from ._steps import Steps
from ._stream import Streams


class Block:
    """What is known between entering a run and leaving it. Each entry begins with the record, and with nothing else."""

    def __init__(self, journal: Journal, wait: float) -> None:
        self._journal, self._wait = journal, wait
        self.calls = Sequence(self._stage_of)
        self.conversation = Conversation()
        self.streams = Streams()
        self._risks: dict[str, str] = {}
        self._lock = threading.Lock()
        self._nested: dict[tuple[int, int], Sequence] = {}

    def load(self, state: dict[str, Any]) -> None:
        if self._journal.governed:
            record = self._read(state)
            self._risks = record.risks
            self.conversation.add(record.messages)
            self.calls.load(entry for entry in record.calls.values() if not entry.parent)

    def _read(self, state: dict[str, Any]) -> Record:
        return Record(state, self._journal.events(state["events"]), whole=self._journal.replay)

    def _stage_of(self, call: int) -> str:
        return str(self._journal.get(f"/calls/{call}")["stage"])

    def steps(self, call: Call) -> Steps:
        outage = None
        if not self._journal.entered:
            try:
                self._journal.catch_up()
            except Unreachable as error:
                outage = error
        nested = call.within if call.within and call.within.run == self._journal.id and not call.key else None
        sequence = self._sequence_within(nested) if nested else self.calls
        try:
            entry = sequence.take(call, writes=self._risks.get(call.contract.name, call.contract.risk) != "read")
            return (yield from GovernedCall(self._journal, sequence, call, entry, self._wait).steps(outage))
        except AmbiguousCall as error:
            error.run = error.run or self._journal.id
            raise

    def _sequence_within(self, grant: Grant) -> Sequence:
        """Return the calls that one attempt of a tool makes. A later attempt repeats them from the tool's top."""
        with self._lock:
            if (grant.call, grant.attempt) not in self._nested:
                sequence = Sequence(self._stage_of, grant.call)
                if grant.attempt > 1:
                    calls = self._read(self._journal.get("")).calls.values()
                    # A call that does not name its parent may still have been made by an earlier attempt.
                    unclaimed = [e for e in calls if grant.call in (d.call for d in e.during) and not e.parent]
                    for entry in unclaimed:
                        entry.in_turn = False
                    sequence.load([e for e in calls if e.parent == grant.call] + unclaimed)
                self._nested[grant.call, grant.attempt] = sequence
            return self._nested[grant.call, grant.attempt]
