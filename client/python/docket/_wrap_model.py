"""The function that `Docket.model` returns."""

import functools
import inspect
from collections.abc import AsyncIterable, Awaitable, Callable, Collection, Iterator
from contextlib import AbstractAsyncContextManager, AbstractContextManager, AsyncExitStack, ExitStack
from dataclasses import dataclass
from typing import Any

from ._chunks import Assembly
from ._errors import DocketError, run_ended
from ._model import http_response_of, model_call_event
from ._run import Run
from ._steps import offload
from ._stream import Relay
from ._values import in_words

Function = Callable[..., Any]


def model(function: Function, current: Callable[[], Run]) -> Function:
    @functools.wraps(function)
    def recorded(*args: Any, **kwargs: Any) -> Any:
        request = _Request(current(), function, args, kwargs)
        try:
            response = function(*args, **kwargs)
        except Exception as error:
            request.record_failure(error)
            raise
        # The SDKs wrap their async methods in plain functions.
        if inspect.isawaitable(response):
            return request.once_done(response)
        return request.take(response)

    return recorded


def _messages(request: dict[str, Any]) -> list[object]:
    for name in ("messages", "input"):
        if request.get(name) and not isinstance(request[name], Collection):
            request[name] = list(request[name])
    instructions = request.get("system") or request.get("instructions")
    messages = request.get("messages") or request.get("input") or []
    if isinstance(messages, str):
        messages = [{"role": "user", "content": messages}]
    return ([{"role": "system", "content": instructions}] if instructions else []) + list(messages)


def _by_position(function: Function, args: tuple[Any, ...]) -> dict[str, Any]:
    """Name the texts and lists that come without a name, as LangChain's input does."""
    try:
        names = inspect.signature(function).parameters if args else {}
    except ValueError:
        return {}
    return {name: value for name, value in zip(names, args, strict=False) if isinstance(value, str | list | tuple)}


def _ask_for_usage(function: Function, request: dict[str, Any]) -> bool:
    """Have a stream of OpenAI's completions end with its tokens. Tell whether its caller had not asked for them."""
    streams = request.get("stream") or getattr(function, "__name__", "") == "stream"
    options = request.get("stream_options") or {}
    if not streams or options.get("include_usage"):
        return False
    try:
        parameters = inspect.signature(function).parameters
    except ValueError:
        return False
    # The Responses API has stream_options too, and always counts.
    if "stream_options" not in parameters or "input" in parameters:
        return False
    request["stream_options"] = {**options, "include_usage": True}
    return True


class _Request:
    """One call of a model, from its arguments to its event."""

    def __init__(self, run: Run, function: Function, args: tuple[Any, ...], arguments: dict[str, Any]) -> None:
        if seal := run._journal.seal:
            raise run_ended(run.id, seal)
        run._block.streams.raise_unreported()
        self._run, self._messages = run, _messages(arguments) or _messages(_by_position(function, args))
        self._model = arguments["model"] if isinstance(arguments.get("model"), str) else None
        self._hide_usage = _ask_for_usage(function, arguments)

    def take(self, response: Any, entered: bool = False) -> Any:
        """Return what the caller gets. A whole response is on record by then, and any other will be."""
        if (later := self._deferred(response, entered)) is not None:
            return later
        if (http := http_response_of(response)) is not None and not http.is_stream_consumed:
            http.read()
        self._record(response)
        return response

    async def once_done(self, pending: Awaitable[Any], entered: bool = False) -> Any:
        try:
            response = await pending
        except Exception as error:
            await offload(self.record_failure, error)
            raise
        if (later := self._deferred(response, entered)) is not None:
            return later
        if (http := http_response_of(response)) is not None and not http.is_stream_consumed:
            await http.aread()
        await offload(self._record, response)
        return response

    def _deferred(self, response: Any, entered: bool) -> Any:
        """Return what stands for a response that is still to come, or None if it has come."""
        if (http := http_response_of(response)) is not None:
            streams = isinstance(response, Iterator | AsyncIterable)
            if http.is_stream_consumed or not (streams or "event-stream" in http.headers.get("content-type", "")):
                return None
            # An SDK's helper calls its `create`, and both may be wrapped.
            if not hasattr(http.stream, "relay"):
                self._relay().take_over(http)
            return response
        if isinstance(response, Iterator):
            return self._relay().of_chunks(response)
        if isinstance(response, AsyncIterable):
            return self._relay().of_async_chunks(response)
        if not entered and isinstance(response, AbstractContextManager):
            return _Manager(self, response)
        if not entered and isinstance(response, AbstractAsyncContextManager):
            return _AsyncManager(self, response)
        return None

    def _relay(self) -> Relay:
        relay = Relay(Assembly(self._hide_usage), self._record_stream)
        self._run._block.streams.add(relay)
        return relay

    def _record(self, response: object) -> None:
        self._run.model_call(response, messages=self._messages, model=self._model)

    def _record_stream(self, assembly: Assembly) -> None:
        call, counted = model_call_event(assembly.response, self._model)
        self._run._record_model_call(self._messages, call)
        if not counted or assembly.usage_is_partial:
            error = f" and with the error {assembly.response['error']}" if assembly.response.get("error") else ""
            self._run._uncounted(f"its stream ended without its usage{error}")

    def record_failure(self, error: Exception) -> None:
        if isinstance(error, DocketError):
            return  # a wrapper further in has recorded the call
        # OpenAI's `parse` raises for an answer that was cut short, and paid for.
        usage = getattr(getattr(error, "completion", None), "usage", None)
        call, _ = model_call_event({"error": in_words(error)} | ({"usage": usage} if usage else {}), self._model)
        self._run._record_model_call(self._messages, call)


@dataclass
class _Manager:
    """Stands for an SDK's context manager, which makes its request only when it is entered."""

    _request: _Request
    _manager: Any

    def __enter__(self) -> Any:
        with ExitStack() as stack:
            try:
                response = stack.enter_context(self._manager)
            except Exception as error:
                self._request.record_failure(error)
                raise
            response = self._request.take(response, entered=True)
            stack.pop_all()
            return response

    def __exit__(self, *raised: Any) -> Any:
        return self._manager.__exit__(*raised)


@dataclass
class _AsyncManager:
    _request: _Request
    _manager: Any

    async def __aenter__(self) -> Any:
        async with AsyncExitStack() as stack:
            response = await self._request.once_done(stack.enter_async_context(self._manager), entered=True)
            stack.pop_all()
            return response

    async def __aexit__(self, *raised: Any) -> Any:
        return await self._manager.__aexit__(*raised)
