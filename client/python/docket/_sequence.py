"""Tells which call of the record, if any, a program's call is.

A call is a recorded one if it has that one's key, or if the program has made every call that led up to it, from the
top of the turn. A call that equals an unfinished one goes on with it. Any other call is new, unless it is a write that
may be a repeat: that is refused.
"""

import itertools
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable

from ._call import Call
from ._errors import AmbiguousCall
from ._journal import fresh_key
from ._record import Entry, digest_of, numbered_key
from ._steps import NotRun

REORDER_SECONDS = 3.0
"""How long a call that comes out of order waits for other threads and tasks to make the calls before it."""

_WITHOUT_EFFECT = ("failed", "halted", "rejected", "abandoned")


class Sequence:
    """The calls of one block, or those that one attempt of a tool makes. `parent` is then that tool's call."""

    def __init__(self, stage_of: Callable[[int], str], parent: int = 0) -> None:
        self._stage_of, self._parent = stage_of, parent
        self._changed = threading.Condition()
        self._clock = itertools.count(1)
        self._by_key: dict[str, Entry] = {}
        self._by_digest: dict[str, list[Entry]] = defaultdict(list)
        self._interrupted: set[Entry] = set()
        self._refused: dict[str, str] = {}
        self._to_replay: set[Entry] = set()
        """The finished calls that only their place in the order can identify, and that the program has yet to make."""
        self._replayed: list[Entry] = []
        self._progress_at = 0.0
        self._diverged = False
        self._caught_up = False
        """The program has come, in order, to a call that it could not finish before. It may now do more than it did."""

    def load(self, recorded: Iterable[Entry]) -> None:
        with self._changed:
            self._diverged = bool(self._entries())
            for entry in recorded:
                self._by_digest[entry.digest].append(entry)
                if entry.keyed:
                    self._by_key.setdefault(entry.key, entry)
                elif entry.in_turn and entry.finished:
                    self._to_replay.add(entry)

    def take(self, call: Call, writes: bool) -> Entry:
        """Return the entry under which the call is to be made, or raise AmbiguousCall."""
        digest = digest_of(call.contract.name, call.arguments)
        with self._changed:
            entry = self._own(call, digest) or self._in_order(call, digest, writes) or self._left_open(call, digest)
            if entry is None:
                if writes and (doubt := self._doubt(call, digest)):
                    raise self.refuse(call, doubt)
                entry = self._new(call, digest)
            if call.key:
                self._by_key[call.key] = entry
            if not entry.begun:
                entry.begun, entry.caller = next(self._clock), call.caller
            elif entry.caller is not call.caller:
                entry.caller = None
            entry.busy, entry.cancelled = True, call.cancelled
            self._to_replay.discard(entry)
            self._changed.notify_all()
            return entry

    def release(self, entry: Entry, interrupted: bool) -> None:
        """Note that the program has come back from a call. If it was `interrupted`, its step may be run again."""
        with self._changed:
            entry.busy, entry.ended = False, next(self._clock)
            if interrupted:
                self._interrupted.add(entry)

    def claim(self, entry: Entry) -> str:
        """Return the claim for a proposal. Two threads with one key must never get the same."""
        with self._changed:
            claim, entry.claim = entry.claim or fresh_key(), ""
            return claim

    def refuse(self, call: Call, doubt: str) -> AmbiguousCall:
        """Return the error for a call that may be a repeat. Making it again does not settle that."""
        tool, digest = call.contract.name, digest_of(call.contract.name, call.arguments)
        with self._changed:
            now = next(self._clock)
            self._interrupted.add(Entry(tool, digest, begun=now, ended=now, caller=call.caller))
            if call.key:
                advice = "that one was made without key=, so make this one in a new run if it is a second effect"
            else:
                advice = f"give {tool} a key= that names each effect"
                self._refused[digest] = doubt
        return AmbiguousCall(f"this call of {tool} was not made, as it may be a repeat or new: {doubt}; {advice}")

    def _own(self, call: Call, digest: str) -> Entry | None:
        """Return the call of this block that this one repeats."""
        if call.key:
            entry = self._by_key.get(call.key)
            return entry if entry and entry.begun else None
        equal = self._by_digest[digest]
        return next((e for e in equal if e.begun and not (e.keyed or e.finished or e.busy)), None)

    def _candidates(self, call: Call, digest: str) -> list[Entry]:
        """Return the recorded calls that this one could be. A tool may have been given its key since."""
        if call.key in self._by_key:
            return [self._by_key[call.key]]
        return [e for e in self._by_digest[digest] if e.key and not e.keyed and not e.begun]

    def _in_order(self, call: Call, digest: str, writes: bool) -> Entry | None:
        """Return the recorded call that this one is by its place. If there is none, the program has left the record."""
        arrived = time.monotonic()
        while not self._diverged:
            candidates = [e for e in self._candidates(call, digest) if e.in_turn]
            overdue = time.monotonic() >= max(arrived, self._progress_at) + REORDER_SECONDS
            for entry in candidates:
                if self._is_next(entry, overdue):
                    self._progress_at = time.monotonic()
                    self._caught_up |= not entry.finished
                    if writes and entry.finished and not entry.keyed:
                        self._replayed.append(entry)
                    return entry
            if not self._to_replay or (self._caught_up and (overdue or not candidates)):
                break
            if call.cancelled.is_set():
                raise NotRun
            if overdue:
                self._diverged = True
            else:
                self._changed.wait(0.05)
        return None

    def _is_next(self, entry: Entry, overdue: bool) -> bool:
        before, passed_over = entry.follows, []
        # A tool whose outcome comes from the record does not run, so the calls that it made never come.
        while overdue and before and not before.begun and any(e.begun for e in before.during):
            passed_over.append(before)
            before = before.follows
        if before and not before.begun:
            return False
        for missing in passed_over:
            missing.in_turn = False
            self._to_replay.discard(missing)
        return True

    def _left_open(self, call: Call, digest: str) -> Entry | None:
        """Return the recorded call that needs no order to be known: it has this one's key, or no outcome yet."""
        return next((e for e in self._candidates(call, digest) if call.key == e.key or not e.finished), None)

    def _doubt(self, call: Call, digest: str) -> str:
        """Say why a write that is no recorded call may be a repeat all the same."""
        if not call.key and digest in self._refused:
            return self._refused[digest]
        erased = [e for e in self._by_digest[""] if e.tool in (call.contract.name, "")]
        for earlier in self._by_digest[digest] + erased:
            if call.key and (earlier.keyed or earlier.begun):
                continue
            if not earlier.begun and self._may_have_acted(earlier):
                return f"it equals call {earlier.call}, and the program has not repeated the run from its top to there"
            unseen = earlier.raised or (earlier.cancelled and earlier.cancelled.is_set())
            if unseen and earlier.stage == "succeeded":
                return "it equals an earlier call that succeeded, and whose caller got an exception instead"
            stop = next((e for e in self._interrupted if _may_share_a_step(earlier, e, call)), None)
            if stop and self._may_have_acted(earlier):
                return f"it equals an earlier call, and its step may be running again since {stop.tool} was interrupted"
        return ""

    def _may_have_acted(self, entry: Entry) -> bool:
        if entry.recorded and not entry.stage and not entry.ungoverned:
            entry.stage = self._stage_of(entry.call)
        return entry.stage not in _WITHOUT_EFFECT

    def _new(self, call: Call, digest: str) -> Entry:
        entry = Entry(call.contract.name, digest, call.key or "", keyed=bool(call.key))
        if not call.key:
            entry.number = 1 + max((e.number for e in self._by_digest[digest]), default=0)
            entry.key = numbered_key(self._parent, digest, entry.number)
        self._by_digest[digest].append(entry)
        return entry

    def _entries(self) -> list[Entry]:
        with self._changed:
            return [entry for equal in self._by_digest.values() for entry in equal]

    @property
    def has_calls(self) -> bool:
        """Whether the turn holds any call."""
        return any(e.in_turn or e.begun for e in self._entries())

    @property
    def unfinished(self) -> bool:
        """Whether the ledger holds a call that can still go on."""
        return any(e.held and not e.finished for e in self._entries())

    def check_repeated(self) -> None:
        """Raise if a block that began as the record does has stopped short of it, and so may not have been a repeat."""
        replayed = {e.digest: e for e in self._replayed if e.stage == "succeeded"}
        if not replayed:
            return
        made = [e for e in self._entries() if e.begun]
        # After any other outcome than it had the first time, the program may rightly do less.
        same_outcomes = not self._caught_up and all(e.stage == "succeeded" and not e.ruled for e in made if e.recorded)
        only_repeats = all(e.recorded for e in made)

        def is_missed(left: Entry) -> bool:
            if left.digest in replayed or not (left.finished or self._caught_up):
                return True
            nested = any(e.begun for e in left.during)
            return same_outcomes and not nested and (left.ruled or (left.writes and only_repeats))

        for left in self._entries():
            if left.in_turn and not left.begun and is_missed(left):
                taken = replayed.get(left.digest) or next(iter(replayed.values()))
                raise AmbiguousCall(
                    f"{taken.tool} got the outcome of call {taken.call} and did not run, but the block has ended "
                    f"without call {left.call}, so it may have meant another; give {taken.tool} a key= that names "
                    "each effect",
                    call=taken.call,
                )


def _may_share_a_step(earlier: Entry, stop: Entry, call: Call) -> bool:
    """Tell whether `call` could be `earlier` again, in a step that is repeated because `stop` was interrupted."""
    if earlier is stop or not earlier.begun:
        return False
    one_caller = earlier.caller is stop.caller is call.caller
    if not stop.finished:
        return earlier.begun < stop.ended or not one_caller
    # A step that held both would have made the earlier call again before it came to the interrupted one.
    repeated_alone = one_caller and earlier.begun < stop.begun and earlier.digest != stop.digest
    return earlier.begun < stop.ended and not repeated_alone
