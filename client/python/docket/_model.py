import hashlib
import itertools
import json
from collections.abc import Iterable, Mapping
from typing import Any

from ._values import recordable

_ROLES = {"system": "system", "developer": "system", "user": "user", "assistant": "assistant"}


def message_event(message: object) -> dict[str, Any]:
    payload = recordable(message)
    plain = json.loads(payload)
    role = plain.get("role") if isinstance(plain, dict) else None
    return {"type": "message", "attributes": {"role": _ROLES.get(str(role), "other")}, "payload": payload}


def _count(usage: Mapping[str, Any], *names: str) -> int:
    return sum(usage[name] for name in names if isinstance(usage.get(name), int))


def _tokens(fields: Mapping[str, Any]) -> tuple[int, int]:
    usage = fields.get("usage") or fields.get("usage_metadata")
    if not isinstance(usage, dict):
        return 0, 0
    # Anthropic counts cached input apart.
    with_cache = _count(usage, "input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
    read = _count(usage, "prompt_tokens") or with_cache
    written = _count(usage, "completion_tokens") or _count(usage, "output_tokens")
    # A server may count a model's reasoning only in the total.
    return read, max(written, _count(usage, "total_tokens") - read)


def http_response_of(value: object) -> Any:
    """Return the httpx response behind an SDK's raw response or stream, or None."""
    # The streams of OpenAI's helpers have no public name for it.
    for candidate in (value, *(getattr(value, name, None) for name in ("http_response", "response", "_response"))):
        if hasattr(candidate, "is_stream_consumed"):
            return candidate
    return None


def _body_of(response: Any) -> object:
    if (http := http_response_of(response)) is None:
        raw = callable(getattr(response, "parse", None)) and not hasattr(response, "model_dump")
        return response.parse() if raw else response
    try:
        return http.json()
    except (ValueError, RuntimeError):  # it is no JSON, or a stream that httpx has not kept
        return response


def model_call_event(
    response: object, model: str | None, input_tokens: int | None = None, output_tokens: int | None = None
) -> tuple[dict[str, Any], bool]:
    """Return the event, and whether its tokens are known.

    What is not given is taken from a response in the form of OpenAI, Anthropic or LangChain.
    """
    payload = recordable(_body_of(response))
    plain = json.loads(payload)
    fields = plain if isinstance(plain, dict) else {}
    read, written = _tokens(fields)
    # Some servers fill in zeros for what they do not count, and no request is without tokens.
    counted = bool(read or written) or input_tokens is not None or output_tokens is not None
    attributes: dict[str, Any] = {
        "input_tokens": read if input_tokens is None else input_tokens,
        "output_tokens": written if output_tokens is None else output_tokens,
    }
    if isinstance(name := model or fields.get("model"), str):
        attributes["model"] = name
    return {"type": "model_call", "attributes": attributes, "payload": payload}, counted


class Conversation:
    """Tells which messages of a request are new, so that a run grows in step with its conversation."""

    def __init__(self) -> None:
        self._prefixes: set[bytes] = set()

    def new_events(self, messages: Iterable[object]) -> list[dict[str, Any]]:
        events = [message_event(message) for message in messages]
        return list(itertools.compress(events, self.add(event["payload"] for event in events)))

    def add(self, payloads: Iterable[str]) -> list[bool]:
        """Remember a conversation, and tell of each message whether it is new."""
        new, prefix = [], b""
        for payload in payloads:
            prefix = hashlib.sha256(prefix + payload.encode()).digest()
            new.append(prefix not in self._prefixes)
            self._prefixes.add(prefix)
        return new
