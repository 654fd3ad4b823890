"""Reads what a governed run already holds, for a block that takes it up."""

import hashlib
import json
import re
import threading
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

TURN_ENDED = "docket.turn_ended"
UNGOVERNED_CALL = "docket.ungoverned_call"

# A call without a key of its own is numbered among its equals, after the id of the call whose tool made it.
_NUMBERED = re.compile(r"(?:(\d+)/)?([0-9a-f]{32})#(\d+)")


def digest_of(tool: str, arguments: object) -> str:
    """Name an action. Stored keys begin with this, so it can never change."""
    return hashlib.sha256(json.dumps([tool, arguments], sort_keys=True).encode()).hexdigest()[:32]


def numbered_key(parent: int, digest: str, number: int) -> str:
    return f"{parent}/{digest}#{number}" if parent else f"{digest}#{number}"


@dataclass(eq=False)
class Entry:
    """What a block knows of one call of its run."""

    tool: str
    digest: str
    """It is empty if the arguments are erased."""
    key: str = ""
    keyed: bool = False
    parent: int = 0
    number: int = 0
    call: int = 0
    finished: bool = False
    stage: str = ""
    """It is empty until the ledger has been asked."""

    recorded: bool = False
    """The run held the call before the block began."""
    writes: bool = False
    ruled: bool = False
    """A person has ruled on the call, so a program may have stopped there, or taken another way than it does now."""
    in_turn: bool = False
    """The call belongs to the latest turn, which a program may repeat from its top."""
    follows: "Entry | None" = None
    """The call that was proposed or dispatched just before this one."""
    during: "set[Entry]" = field(default_factory=set)
    """The calls whose tools were running from this one's proposal to its result."""

    begun: int = 0
    ended: int = 0
    """These count the block's steps: when it first made the call, and when it last came back from it."""
    caller: object = None
    """The thread or task that made the call, or None if several did."""
    busy: bool = False
    cancelled: threading.Event | None = None
    """It is set if the caller gave up, and so may not have seen the outcome."""
    raised: bool = False
    claim: str = ""
    """A claim that may have been granted without our learning of it."""
    granted: bool = False
    """This block has, or may have, been granted an attempt."""
    held: bool = False
    """The ledger has answered on the call."""
    ungoverned: bool = False
    """The call ran without the ledger, which therefore cannot keep it from running again."""


def _entry_of(event: dict[str, Any]) -> Entry:
    entry = Entry(event["attributes"].get("tool", ""), "", call=event["seq"], recorded=True, held=True)
    if "payload" not in event:
        return entry
    action = json.loads(event["payload"])
    entry.tool, entry.key = action["tool"], action.get("id", "")
    if numbered := _NUMBERED.fullmatch(entry.key):
        entry.parent, entry.digest, entry.number = int(numbered[1] or 0), numbered[2], int(numbered[3])
    else:
        entry.keyed, entry.digest = bool(entry.key), digest_of(entry.tool, action.get("arguments", {}))
    return entry


class Record:
    """A run's calls and messages, in order. With `whole`, all of its turns count as one."""

    def __init__(self, state: dict[str, Any], events: Iterable[dict[str, Any]], whole: bool) -> None:
        tools = state["governance"]["charter"].get("tools") or []
        self.risks: dict[str, str] = {tool["name"]: tool["risk"] for tool in tools}
        self.messages: list[str] = []
        self.calls: dict[int, Entry] = {}
        self._turn: list[Entry] = []
        self._last: dict[int, Entry] = {}
        self._running: set[Entry] = set()
        for event in events:
            if not (whole and event["type"] == TURN_ENDED):
                self._add(event)
        for entry in self.calls.values():
            entry.finished = str(entry.call) not in (state.get("open_calls") or {})
            entry.writes = self.risks.get(entry.tool) != "read"

    def _add(self, event: dict[str, Any]) -> None:
        kind = event["type"]
        about = self.calls.get(event["attributes"].get("call"))
        if kind == "tool_call":
            self.calls[event["seq"]] = entry = _entry_of(event)
            entry.during = set(self._running)
            self._follow(entry)
        elif kind == "dispatch" and about:
            self._running.add(about)
            self._follow(about)
        elif kind in ("tool_result", "doubt") and about:
            self._running.discard(about)
            about.during &= self._running
        elif kind == "ruling" and about:
            about.ruled = True
        elif kind == UNGOVERNED_CALL:
            self.calls[event["seq"]] = entry = _entry_of(event)
            entry.ungoverned = True
        elif kind == TURN_ENDED:
            for entry in self._turn:
                # A tool that is run again begins at its own top, in whichever turn.
                entry.in_turn = bool(entry.parent)
            self._turn.clear()
            self._last.pop(0, None)
        elif kind == "message":
            self.messages.append(event.get("payload", ""))

    def _follow(self, entry: Entry) -> None:
        if not entry.in_turn:
            entry.in_turn, entry.follows = True, self._last.get(entry.parent)
            self._turn.append(entry)
        self._last[entry.parent] = entry
