import json
from typing import Any

from ._call import Call
from ._errors import Unreachable
from ._journal import Journal, fresh_key, log
from ._record import UNGOVERNED_CALL
from ._steps import NotRun, Steps
from ._values import as_json, in_words, recordable


def observed(journal: Journal, call: Call) -> Steps:
    """Record a call, run it, and record its result."""
    action = as_json({"tool": call.contract.name, "arguments": call.arguments})
    try:
        seq = journal.post("/events", {"key": fresh_key(), "events": [{"type": "tool_call", "payload": action}]})["seq"]
    except Unreachable as error:
        if not journal.fail_open:
            raise
        return (yield from ungoverned(journal, call, error))

    def record(status: str, payload: str) -> None:
        try:
            journal.append({"type": "tool_result", "attributes": {"call": seq, "status": status}, "payload": payload})
        except Unreachable as error:
            # To raise it would say that the tool did not run. The run takes no other step before this is on record.
            log.warning("the result of %s waits to be recorded: %s", call.contract.name, error)

    try:
        result = yield lambda: call.run(None)
    except BaseException as error:
        record("failed", "its caller was cancelled before it began" if isinstance(error, NotRun) else in_words(error))
        raise
    record("ok", recordable(result))
    return result


def ungoverned(journal: Journal, call: Call, outage: Unreachable) -> Steps:
    """Run a call without the ledger, and keep word of it for when the ledger is back."""
    log.warning("%s runs without the ledger: %s", call.contract.name, outage)
    record: dict[str, Any] = {"tool": call.contract.name, "arguments": call.arguments}
    try:
        result = yield lambda: call.run(None)
        record["result"] = json.loads(recordable(result))
        return result
    except BaseException as error:
        record["error"] = in_words(error)
        raise
    finally:
        event = {"type": UNGOVERNED_CALL, "payload": recordable(record)}
        journal.keep("/events", {"key": fresh_key(), "events": [event]})
