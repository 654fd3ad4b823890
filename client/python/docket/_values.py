import base64
import concurrent.futures
import contextlib
import dataclasses
import datetime
import decimal
import enum
import inspect
import io
import json
import pathlib
import uuid
from collections.abc import AsyncIterable, Awaitable, Iterator, Sized
from typing import Any

_REPR = "docket.repr"
"""The one member of an object that stands for a value with no JSON form."""

_LAZY = (
    Iterator,
    Awaitable,
    AsyncIterable,
    concurrent.futures.Future,
    contextlib.ContextDecorator,
    contextlib.AsyncContextDecorator,
)


class LazyResult(TypeError):
    """A tool returned work that is still to be done."""


class NoJSONForm(Exception):
    """The record has only a description of a value."""


def _plain(value: object) -> object:
    if isinstance(value, enum.Enum):
        return value.value
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, decimal.Decimal | uuid.UUID | pathlib.PurePath):
        return str(value)
    if isinstance(value, bytes | bytearray):
        return base64.b64encode(value).decode()
    if callable(dump := getattr(value, "model_dump", None)):
        # Pydantic would print a warning for each of OpenAI's parsed responses.
        return dump(mode="json", warnings=False) if hasattr(value, "__pydantic_serializer__") else dump(mode="json")
    raise TypeError(f"a {type(value).__name__} has no JSON form")


def _plain_or_repr(value: object) -> object:
    if isinstance(value, set | frozenset):
        return list(value)
    try:
        return _plain(value)
    except TypeError:
        return {_REPR: in_words(value)}


def _no_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise ValueError("two keys of a mapping have one JSON form")
    return members


def exact(value: object) -> Any:
    """Return a value as JSON has it, or raise: the gate must see all that the tool will."""
    return json.loads(json.dumps(value, default=_plain, allow_nan=False), object_pairs_hook=_no_repeats)


def as_json(value: object) -> str:
    """Return JSON that a person can read: only half a surrogate pair, which UTF-8 lacks, is escaped."""
    return _in_utf8(json.dumps(value, allow_nan=False, ensure_ascii=False, separators=(",", ":")))


def recordable(value: object) -> str:
    """Return JSON for something that has happened, and so must be recorded whatever it is, even NaN."""
    try:
        return _in_utf8(json.dumps(value, default=_plain_or_repr, ensure_ascii=False))
    except Exception:
        return as_json({_REPR: in_words(value)})


def restored(text: str | bytes, leniently: bool) -> Any:
    """Return a recorded value. A part that had no JSON form raises, or else comes back as its description."""

    def restore(members: dict[str, Any]) -> Any:
        if members.keys() != {_REPR}:
            return members
        if not leniently:
            raise NoJSONForm(f"the record has only a description of its result: {str(members[_REPR])[:200]}")
        return members[_REPR]

    return json.loads(text, object_hook=restore)


def refuse_lazy(source: str, result: object) -> None:
    """Raise if a result is or holds something that works only when it is used, and so outside its grant."""
    queue, seen = [result], set()
    for value in queue:
        if value is None or isinstance(value, str | int | float) or id(value) in seen:
            continue
        seen.add(id(value))
        if isinstance(value, dict):
            queue.extend(value.values())
        elif isinstance(value, list | tuple | set | frozenset):
            queue.extend(value)
        elif dataclasses.is_dataclass(value) and not isinstance(value, type):
            queue.extend(getattr(value, field.name, None) for field in dataclasses.fields(value))
        elif _is_lazy(value):
            if inspect.iscoroutine(value) or inspect.isgenerator(value):
                value.close()
            advice = "await it in an async def" if isinstance(value, Awaitable) else "return a finished value"
            raise LazyResult(
                f"{source} returns a {type(value).__name__}, whose work would come after its result; {advice}"
            )


def _is_lazy(value: object) -> bool:
    if isinstance(value, _LAZY):
        return not isinstance(value, io.IOBase)
    # Collections and Pydantic's models may yield too, but only what they hold.
    holds = isinstance(value, Sized) or hasattr(value, "model_dump")
    return not holds and inspect.isgeneratorfunction(getattr(value, "__iter__", None))


def _in_utf8(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def in_words(value: object) -> str:
    try:
        text = f"{type(value).__name__}: {value}" if isinstance(value, BaseException) else repr(value)
    except Exception:
        text = object.__repr__(value)
    return _in_utf8(text)
