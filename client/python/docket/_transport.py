import contextlib
import http.client
import ipaddress
import json
import os
import random
import socket
import ssl
import threading
import time
import urllib.parse
from typing import Any

from ._errors import Refused, Unreachable, error_of
from ._values import as_json

_IDLE_CONNECTIONS = 16
_LONGEST_PAUSE = 2.0
_LONGEST_SOCKET_PATH = 103


class _UnixConnection(http.client.HTTPConnection):
    def __init__(self, path: str) -> None:
        super().__init__("localhost")
        self._path = path

    def connect(self) -> None:
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(self.timeout)
        if len(os.fsencode(self._path)) <= _LONGEST_SOCKET_PATH or not os.path.isdir("/proc/self/fd"):
            self.sock.connect(self._path)
            return
        # An open folder has a name that fits a socket's address.
        folder = os.open(os.path.dirname(self._path), os.O_RDONLY)
        try:
            self.sock.connect(f"/proc/self/fd/{folder}/{os.path.basename(self._path)}")
        finally:
            os.close(folder)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Transport:
    """Sends each request until it has an answer. Every write of the API is safe to repeat."""

    def __init__(
        self, url: str, token: str, patience: float, tls: ssl.SSLContext | None, allow_cleartext: bool
    ) -> None:
        self._url = urllib.parse.urlsplit(url)
        self._socket = os.path.abspath(url.removeprefix("unix:")) if self._url.scheme == "unix" else ""
        self._host = self._url.hostname or ""
        if self._socket and not hasattr(socket, "AF_UNIX"):
            raise ValueError("Python has no Unix sockets on this system; use the server's http:// URL and a token")
        if not self._socket and (self._url.scheme not in ("http", "https") or not self._host):
            raise ValueError(f"the ledger's URL must begin with http://, https:// or unix:, and is {url!r}")
        if self._url.scheme == "http" and not _is_loopback(self._host) and not allow_cleartext:
            raise ValueError(
                f"{url} would carry the token and the runs in clear; use https, or pass allow_cleartext=True"
            )
        if not (token.isascii() and token.isprintable()):
            raise ValueError("the token has characters that no token has")
        self._port = None if self._socket else self._url.port
        self._prefix = "" if self._socket else self._url.path.rstrip("/")
        self._headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {token}"} if token else {})
        self._tls = tls or (ssl.create_default_context() if self._url.scheme == "https" else None)
        self.patience = patience
        self._lock = threading.Lock()
        self._idle: list[http.client.HTTPConnection] = []
        self._pid = os.getpid()

    def request(self, method: str, path: str, body: object = None, *, held: float = 0) -> dict[str, Any]:
        """Return the server's answer. `held` is how long the server was asked to hold it."""
        data = None if body is None else as_json(body).encode()
        deadline, pause = time.monotonic() + self.patience + held, 0.02
        while True:
            retry_after = 0.0
            try:
                response, content = self._exchange(method, path, data, max(deadline - time.monotonic(), 1))
                answer = _object_in(content)
                if response.status == 200 and answer:
                    return answer
                if "code" in answer and not answer.get("retry"):
                    raise error_of(answer)
                if "code" not in answer and response.status not in (429, 502, 503, 504):
                    raise Refused(f"{self._url.geturl()} answered {response.status}, and not as a ledger does")
                failure = str(answer.get("message", f"status {response.status}"))
                with contextlib.suppress(ValueError):
                    retry_after = int(response.getheader("Retry-After", ""))
            except ssl.SSLCertVerificationError as error:
                # This is no outage, so it must not let a tool run without the gate.
                raise Refused(f"the certificate of {self._url.geturl()} is not trusted: {error}") from error
            except (OSError, http.client.HTTPException) as error:
                failure = str(error) or type(error).__name__
            left = deadline - time.monotonic()
            if left <= 0:
                raise Unreachable(f"the ledger at {self._url.geturl()} is out of reach: {failure}")
            time.sleep(min(max(retry_after, random.uniform(pause / 2, pause)), left))
            pause = min(2 * pause, _LONGEST_PAUSE)

    def _exchange(
        self, method: str, path: str, data: bytes | None, timeout: float
    ) -> tuple[http.client.HTTPResponse, bytes]:
        connection, reused = self._take()
        try:
            connection.timeout = timeout
            if connection.sock is None:
                connection.connect()
            connection.sock.settimeout(timeout)
            # A server that refuses a large body answers, and hangs up before the rest is sent.
            with contextlib.suppress(BrokenPipeError, ConnectionResetError):
                connection.request(method, self._prefix + path, data, self._headers)
            response = connection.getresponse()
            content = response.read()
        except BaseException as error:
            connection.close()
            # The server closes connections that have been idle.
            if reused and isinstance(error, ConnectionError):
                return self._exchange(method, path, data, timeout)
            raise
        with self._lock:
            if response.status == 200 and len(self._idle) < _IDLE_CONNECTIONS:
                self._idle.append(connection)
            else:
                connection.close()
        return response, content

    def _take(self) -> tuple[http.client.HTTPConnection, bool]:
        if self._pid != os.getpid():
            # A forked child must not read its parent's answers.
            self._pid, self._lock = os.getpid(), threading.Lock()
            self.close()
        with self._lock:
            if self._idle:
                return self._idle.pop(), True
        if self._socket:
            return _UnixConnection(self._socket), False
        if self._url.scheme == "https":
            return http.client.HTTPSConnection(self._host, self._port, context=self._tls), False
        return http.client.HTTPConnection(self._host, self._port), False

    def close(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop().close()


def _object_in(content: bytes) -> dict[str, Any]:
    try:
        value = json.loads(content)
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}
