from collections.abc import Iterator
from typing import Any


class DocketError(Exception):
    """The base of this package's errors. `run` and `call` are ids, where they are known."""

    def __init__(self, message: str, *, run: int | None = None, call: int | None = None) -> None:
        super().__init__(message)
        self.run = run
        self.call = call


class Unreachable(DocketError):
    """The ledger gave no answer, or could not take the request, for as long as the client's patience."""


class Refused(DocketError):
    """The server refused a request, and repeating it cannot help. `code` is the API's."""

    code: str = ""


class Halted(DocketError):
    """The call was refused, and the tool did not run. The policy's `rule` decided, or `cause` says what else did."""

    rule: str = ""
    cause: str = ""


class Rejected(Halted):
    """A person rejected the call."""


class AwaitingApproval(DocketError):
    """The call, or the whole run, waits for a person. Repeat the call to go on with it."""


class InDoubt(DocketError):
    """A write may or may not have had its effect. The run makes no other until that is settled."""

    blocked_by: int | None = None
    """If it is set, that other call is in doubt, and this one was not made. Repeat it once that is settled."""


class AmbiguousCall(DocketError):
    """A write may be a repeat of an earlier call, or a new one. It did not run. A tool's `key` tells them apart."""


class ToolFailed(DocketError):
    """The call is on record as having failed. It had no effect, unless `erred` is set: then it may have had one."""

    erred: bool = False


class RunEnded(DocketError):
    """The run is sealed. `end` says how, such as "budget_exhausted"."""

    end: str = ""


PASSING = (AwaitingApproval, InDoubt, AmbiguousCall, Unreachable)
"""After these the run can go on."""


def _chain(error: BaseException, ignored: BaseException | None) -> Iterator[BaseException]:
    queue, seen = [error], {id(error), id(ignored)}
    for found in queue:
        yield found
        # Python 3.10 has no ExceptionGroup, and its backport is another class.
        members = getattr(found, "exceptions", ())
        for inner in (found.__cause__, found.__context__, *(members if isinstance(members, tuple) else ())):
            if isinstance(inner, BaseException) and id(inner) not in seen:
                seen.add(id(inner))
                queue.append(inner)


def error_within(error: BaseException, ignored: BaseException | None) -> DocketError | None:
    found = [inner for inner in _chain(error, ignored) if isinstance(inner, DocketError)]
    return next((inner for inner in found if isinstance(inner, PASSING)), found[0] if found else None)


def unwrap(error: BaseException) -> DocketError | None:
    """Return this package's error that an exception is or wraps: as its cause, its context or a member of a group.

    Of several, it returns one after which the run can go on, such as AwaitingApproval.
    """
    return error_within(error, None)


def run_ended(run: int | None, seal: dict[str, Any], advice: str = "") -> RunEnded:
    reason = f" ({seal['reason']})" if seal.get("reason") else ""
    ended = RunEnded(f"run {run} has ended: {seal['end']}{reason}{advice}", run=run)
    ended.end = seal["end"]
    return ended


def error_of(answer: dict[str, Any]) -> DocketError:
    """Return the error for the server's refusal."""
    code, message = str(answer.get("code")), str(answer.get("message"))
    if code == "awaiting_approval":
        return AwaitingApproval(message)
    if code == "in_doubt":
        doubt = InDoubt(message)
        doubt.blocked_by = answer.get("blocked_by")
        return doubt
    if code == "sealed":
        ended = RunEnded(message)
        ended.end = answer.get("seal", {}).get("end", "")
        return ended
    refused = Refused(message)
    refused.code = code
    return refused
