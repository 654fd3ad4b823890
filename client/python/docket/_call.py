import asyncio
import contextvars
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Grant:
    """The leave to run a tool once."""

    run: int
    call: int
    attempt: int
    idempotency_key: str
    """The same for every attempt of this call, and for no other call. Pass it to the service that has the effect."""
    continuation: dict[str, Any] | None = None
    """Set if the tool has capabilities. A tool host on another machine checks it."""


grant_var: contextvars.ContextVar[Grant | None] = contextvars.ContextVar("docket_grant", default=None)


def current_grant() -> Grant | None:
    """Return the grant under which the calling tool runs, or None if no gate has let it run."""
    return grant_var.get()


@dataclass(frozen=True)
class Contract:
    """What the decorator was told about a tool."""

    name: str
    risk: str
    idempotent: bool
    attempts: int
    no_effect: tuple[type[Exception], ...]
    transient: tuple[type[Exception], ...]
    lookup: Callable[[str], Any] | None
    decode: Callable[[Any], Any] | None


def _caller() -> object:
    try:
        return asyncio.current_task() or threading.current_thread()
    except RuntimeError:
        return threading.current_thread()


@dataclass
class Call:
    """One use of a tool."""

    contract: Contract
    arguments: dict[str, Any]
    key: str | None
    run: Callable[[Grant | None], Any]
    unchanged: Callable[[], bool]
    cancelled: threading.Event = field(default_factory=threading.Event)
    caller: object = field(default_factory=_caller)
    """The task or thread that makes the call."""
    within: Grant | None = field(default_factory=current_grant)
    """The grant of the tool that makes the call, if one does."""
