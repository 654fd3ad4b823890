"""Puts a streamed response together again, for the record and for its tokens."""

import json
import re
from typing import Any

_EVENT_END = re.compile(rb"\r\n\r\n|\n\n|\r\r")
_RESPONSE_ENDS = ("response.completed", "response.incomplete", "response.failed")
# A chunk continues these members, and replaces any other.
_CONTINUED = {"content", "text", "refusal", "arguments", "reasoning", "reasoning_content", "thinking", "partial_json"}


def _merge(whole: dict[str, Any], part: dict[str, Any]) -> None:
    for name, value in part.items():
        known = whole.get(name)
        if isinstance(known, dict) and isinstance(value, dict):
            _merge(known, value)
        elif isinstance(known, list) and isinstance(value, list):
            _merge_items(known, value)
        elif name in _CONTINUED and isinstance(known, str) and isinstance(value, str):
            whole[name] += value
        elif value is not None:
            whole[name] = value


def _merge_items(whole: list[Any], part: list[Any]) -> None:
    for item in part:
        index = item.get("index") if isinstance(item, dict) else None
        same = [] if index is None else [o for o in whole if isinstance(o, dict) and o.get("index") == index]
        if same:
            _merge(same[0], item)
        else:
            whole.append(item)


class Assembly:
    """The response so far, from the chunks of OpenAI's two APIs, of Anthropic's, or of LangChain."""

    def __init__(self, hide_usage: bool) -> None:
        self.response: dict[str, Any] = {}
        self.ended = False
        """The provider has said that the stream is over."""
        self.usage_is_partial = False
        self._hide_usage = hide_usage
        self._unsplit = b""

    def add(self, chunk: object) -> bool:
        """Take a chunk in its JSON form, and tell whether the caller asked for it."""
        if not isinstance(chunk, dict):
            return True
        kind = str(chunk.get("type"))
        if kind.startswith("response."):
            self._add_of_responses(kind, chunk)
        elif kind.startswith(("message_", "content_block_")):
            self._add_of_anthropic(kind, chunk)
        elif kind != "ping":
            if isinstance(usage := chunk.pop("usage_metadata", None), dict):
                # LangChain's chunks each count their own tokens, and the providers' the total so far.
                total = self.response.setdefault("usage_metadata", {})
                total |= {name: total.get(name, 0) + n for name, n in usage.items() if isinstance(n, int)}
            _merge(self.response, chunk)
        return not (self._hide_usage and chunk.get("usage") and not chunk.get("choices"))

    def _add_of_responses(self, kind: str, chunk: dict[str, Any]) -> None:
        if isinstance(chunk.get("response"), dict):
            self.response = chunk["response"]
        self.ended = kind in _RESPONSE_ENDS

    def _add_of_anthropic(self, kind: str, chunk: dict[str, Any]) -> None:
        if kind == "message_start":
            _merge(self.response, chunk.get("message") or {})
            self.usage_is_partial = True
        elif kind == "message_delta":
            _merge(self.response, (chunk.get("delta") or {}) | {"usage": chunk.get("usage")})
            self.usage_is_partial = not chunk.get("usage")
        elif kind.startswith("content_block_"):
            delta = {name: value for name, value in (chunk.get("delta") or {}).items() if name != "type"}
            _merge(self.response, {"content": [(chunk.get("content_block") or delta) | {"index": chunk.get("index")}]})
        self.ended = kind == "message_stop"

    def add_bytes(self, data: bytes) -> list[bytes]:
        """Take more of a stream of server-sent events. Return those that are whole, and that the caller asked for."""
        events, start, self._unsplit = [], 0, self._unsplit + data
        for end in _EVENT_END.finditer(self._unsplit):
            events.append(self._unsplit[start : end.end()])
            start = end.end()
        self._unsplit = self._unsplit[start:]
        return [event for event in events if self._add_event(event)]

    def last_bytes(self) -> list[bytes]:
        """Return what follows the last empty line."""
        rest, self._unsplit = self._unsplit, b""
        return [rest] if rest and self._add_event(rest) else []

    def _add_event(self, event: bytes) -> bool:
        data = b"\n".join(line[5:] for line in event.splitlines() if line.startswith(b"data:")).strip()
        if data == b"[DONE]":
            self.ended = True
        try:
            return self.ended or self.add(json.loads(data))
        except ValueError:
            return True
