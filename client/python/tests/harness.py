"""A real `docket serve`, found on PATH, and a proxy that loses its answers."""

import contextlib
import http.client
import http.server
import json
import logging
import os
import pathlib
import shutil
import subprocess
import tempfile
import threading
import time
import unittest
import unittest.mock

import docket

logging.getLogger("docket").addHandler(logging.NullHandler())

POLICY = """
default: allow
rules:
  - {name: no-drops, when: tool == "drop", then: halt, reason: nothing is dropped}
  - {name: large, when: has(args.amount) && args.amount > 100, then: escalate}
  - {name: reviewed, when: tool == "publish", then: allow, review: panel}
reviews:
  panel: {voters: [one]}
budgets: {loop_window: off, tokens: 1000}
approvers:
  - {name: supervisor, key: %s}
"""


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError("it never happened")
        time.sleep(0.01)
    return value


class Server:
    def __init__(self):
        if not shutil.which("docket") and not os.environ.get("CI"):
            raise unittest.SkipTest("docket is not on PATH")
        self.folder = pathlib.Path(tempfile.mkdtemp(prefix="docket-"))
        self.command("init")
        self.command("keygen", "supervisor")
        (self.folder / "policy.yaml").write_text(POLICY % (self.folder / "supervisor.pub").read_text().strip())
        self.token = self.command("token", "create", "--role", "write").strip()
        self.address = "127.0.0.1:0"
        self.start()

    def start(self):
        arguments = [
            "docket",
            "--dir",
            "ledger",
            "--json",
            "serve",
            "--listen",
            self.address,
            "--policy",
            "policy.yaml",
        ]
        self.process = subprocess.Popen(arguments, cwd=self.folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        with self.process.stdout as out:
            self.url = json.loads(out.readline())["url"]
        self.address = self.url.removeprefix("http://")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def close(self):
        self.kill()
        shutil.rmtree(self.folder)

    def command(self, *arguments):
        done = subprocess.run(
            ["docket", "--dir", "ledger", *arguments], cwd=self.folder, capture_output=True, text=True
        )
        if done.returncode:
            raise AssertionError(done.stderr)
        return done.stdout

    def post(self, path, body):
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        with contextlib.closing(http.client.HTTPConnection(self.address)) as connection:
            connection.request("POST", path, json.dumps(body), headers)
            return json.loads(connection.getresponse().read())

    def rows(self, *arguments):
        return [json.loads(line) for line in self.command("--json", *arguments).splitlines()]

    def events(self, run):
        return [e for e in self.rows("show", str(run)) if e["type"] not in ("run_opened", "fingerprint_key")]

    def rule(self, act, run, *flags):
        self.command(act, str(run), "--key", "supervisor", "--yes", *flags)

    def verdict(self, *selection):
        (self.folder / "trust").write_text(self.command("trust"))
        self.command("export", *selection, "-o", "capsule")
        arguments = ["docket-verify", "--json", "--trust", "trust", "capsule"]
        return json.loads(subprocess.run(arguments, cwd=self.folder, capture_output=True).stdout)


class Proxy(http.server.ThreadingHTTPServer):
    """`fault(path)` says what becomes of a request: None, "lose_request" or "lose_answer"."""

    def __init__(self, server):
        super().__init__(("127.0.0.1", 0), _Forwarder)
        self.upstream = server.address
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.fault = lambda path: None
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class _Forwarder(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        fault = self.server.fault(self.path)
        if fault == "lose_request":
            return
        with contextlib.closing(http.client.HTTPConnection(self.server.upstream)) as upstream:
            headers = {name: self.headers[name] for name in ("Authorization", "Content-Type")}
            upstream.request(self.command, self.path, body or None, headers)
            response = upstream.getresponse()
            content = response.read()
        if fault != "lose_answer":
            self.send_response(response.status)
            self.end_headers()
            self.wfile.write(content)

    do_GET = do_POST

    def log_message(self, *_):
        pass


class Case(unittest.TestCase):
    """Each class has a server, and each test a client that reaches it through a proxy."""

    @classmethod
    def setUpClass(cls):
        cls.server = Server()
        cls.addClassCleanup(cls.server.close)

    def setUp(self):
        self.proxy = Proxy(self.server)
        self.addCleanup(self.proxy.close)
        self.ledger = self.client()
        self.effects = []

    def client(self, **options):
        client = docket.Docket(self.proxy.url, self.server.token, **options)
        self.addCleanup(client.close)
        return client

    def wait_for_order(self, seconds):
        """Set how long a call that comes out of order waits for those before it."""
        patch = unittest.mock.patch("docket._sequence.REORDER_SECONDS", seconds)
        patch.start()
        self.addCleanup(patch.stop)

    def pay_with(self, ledger, **options):
        @ledger.tool(**options)
        def pay(amount, to="ada"):
            self.effects.append(amount)
            return {"paid": amount}

        return pay

    def assertLog(self, run, types):
        self.assertEqual(" ".join(e["type"] for e in self.server.events(run.id)), types)

    def assertEnd(self, run, end):
        self.assertEqual(self.server.rows("replay", str(run.id))[0]["phase"], end)
