"""Reads a model's stream beside its caller, so that its tokens are counted even if the caller stops early."""

import asyncio
import contextvars
import json
import queue
import sys
import threading
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from ._chunks import Assembly
from ._errors import DocketError
from ._journal import log
from ._steps import offload
from ._values import recordable

Recorder = Callable[[Assembly], None]


@dataclass
class _End:
    error: BaseException | None


class Relay:
    """Passes one stream on. Its last chunk is held back until the response is on record, or replaced by the error."""

    def __init__(self, assembly: Assembly, record: Recorder) -> None:
        self._assembly, self._record = assembly, record
        self._in_bytes = False
        self._lock = threading.Lock()
        self._recorded = False
        self._unreported: DocketError | None = None
        self.reader: threading.Thread | asyncio.Task[None] | None = None

    def of_chunks(self, source: Iterable[Any]) -> Iterator[Any]:
        chunks: queue.SimpleQueue[Any] = queue.SimpleQueue()

        def read() -> None:
            last: list[Any] = []
            error: BaseException | None = None
            try:
                for chunk in source:
                    self._pass_on(chunk, last, chunks.put)
            except BaseException as raised:
                error = raised
            for chunk in self._conclude(last, error):
                chunks.put(chunk)

        def hand_out() -> Iterator[Any]:
            while not isinstance(chunk := chunks.get(), _End):
                yield chunk
            self._raise(chunk)

        self.reader = threading.Thread(target=contextvars.copy_context().run, args=(read,), name="docket", daemon=True)
        self.reader.start()
        return hand_out()

    def of_async_chunks(self, source: AsyncIterable[Any]) -> AsyncIterator[Any]:
        chunks: asyncio.Queue[Any] = asyncio.Queue()

        async def read() -> None:
            last: list[Any] = []
            error: BaseException | None = None
            try:
                async for chunk in source:
                    self._pass_on(chunk, last, chunks.put_nowait)
            except Exception as raised:
                error = raised
            for chunk in await offload(self._conclude, last, error):
                chunks.put_nowait(chunk)

        async def hand_out() -> AsyncIterator[Any]:
            while not isinstance(chunk := await chunks.get(), _End):
                yield chunk
            self._raise(chunk)

        self.reader = asyncio.create_task(read())
        return hand_out()

    def take_over(self, response: Any) -> None:
        """Put this relay between an httpx response and its connection. The SDK's own objects go on working."""
        self._in_bytes = True
        # Anthropic's SDK uses a fork of httpx, and each checks the class of a response's stream.
        httpx = sys.modules[type(response).__module__.partition(".")[0]]
        source = httpx.Response(200, headers=response.headers, stream=response.stream, request=response.request)
        for header in ("content-encoding", "content-length"):
            response.headers.pop(header, None)
        members: dict[str, Any] = {"relay": self}
        if isinstance(response.stream, httpx.SyncByteStream):
            body = self.of_chunks(_read(source))
            response.stream = type("Relayed", (httpx.SyncByteStream,), members | {"__iter__": lambda _: body})()
        else:
            later = self.of_async_chunks(_read_async(source))
            response.stream = type("Relayed", (httpx.AsyncByteStream,), members | {"__aiter__": lambda _: later})()

    def _pass_on(self, chunk: Any, last: list[Any], put: Callable[[Any], None]) -> None:
        with self._lock:
            if self._in_bytes:
                wanted = self._assembly.add_bytes(chunk)
            else:
                wanted = [chunk] if self._assembly.add(json.loads(recordable(chunk))) else []
        for item in wanted:
            (last.append if self._assembly.ended else put)(item)

    def _conclude(self, last: list[Any], error: BaseException | None) -> list[Any]:
        """Record the response, and return what the caller is still to get."""
        try:
            with self._lock:
                last += self._assembly.last_bytes()
                self._record_once()
        except Exception as failure:
            if isinstance(failure, DocketError):
                self._unreported = failure
            return [_End(error or failure)]
        return [*last, _End(error)]

    def _record_once(self) -> None:
        if not self._recorded:
            self._recorded = True
            self._record(self._assembly)

    def _raise(self, end: _End) -> None:
        if end.error is not None:
            if end.error is self._unreported:
                self._unreported = None
            raise end.error

    def raise_unreported(self) -> None:
        if self._unreported:
            self._raise(_End(self._unreported))

    def finish(self, wait: bool) -> None:
        """Make sure that the response is on record, as far as it has come."""
        if wait and isinstance(self.reader, threading.Thread):
            self.reader.join()
        try:
            with self._lock:
                self._record_once()
        except DocketError as failure:
            self._unreported = failure
        if self._unreported:
            log.error("a stream was not read to its end, and %s", self._unreported)

    @property
    def done(self) -> bool:
        return self._recorded and not self._lock.locked() and not self._unreported


def _read(response: Any) -> Iterator[bytes]:
    try:
        yield from response.iter_bytes()
    finally:
        response.close()


async def _read_async(response: Any) -> AsyncIterator[bytes]:
    try:
        async for data in response.aiter_bytes():
            yield data
    finally:
        await response.aclose()


class Streams:
    """The streams of a block, which must be on record before the run is sealed."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._relays: list[Relay] = []

    def add(self, relay: Relay) -> None:
        with self._lock:
            self._relays = [*(other for other in self._relays if not other.done), relay]

    def raise_unreported(self) -> None:
        """Raise what a stream would have at its end. A caller that leaves each one early would never be stopped."""
        for relay in self._relays:
            relay.raise_unreported()

    async def wait_for_tasks(self) -> None:
        loop = asyncio.get_running_loop()
        readers = [relay.reader for relay in self._relays]
        if tasks := [task for task in readers if isinstance(task, asyncio.Task) and task.get_loop() is loop]:
            await asyncio.wait(tasks)

    def finish(self, wait: bool) -> None:
        for relay in self._relays:
            relay.finish(wait)
