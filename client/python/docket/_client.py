import contextvars
import os
import ssl
from collections.abc import Callable, Collection, Mapping
from typing import Any, Literal, TypeVar, cast

from . import _wrap, _wrap_model
from ._call import Contract
from ._errors import DocketError
from ._journal import Journal, fresh_key
from ._run import Run, RunVar
from ._transport import Transport
from ._values import exact

F = TypeVar("F", bound=Callable[..., Any])


def _listed(names: Collection[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


class Docket:
    """A client of `docket serve`. It is safe for threads and tasks.

    url and token default to $DOCKET_URL and $DOCKET_TOKEN. A request is repeated for `patience` seconds. If the
    ledger is still out of reach the tool does not run, unless `fail_open` is set: it then runs with no decision.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        patience: float = 30,
        fail_open: bool = False,
        tls: ssl.SSLContext | None = None,
        allow_cleartext: bool = False,
    ) -> None:
        url = url or os.environ.get("DOCKET_URL") or "http://127.0.0.1:4318"
        token = os.environ.get("DOCKET_TOKEN", "") if token is None else token
        self._transport = Transport(url.strip(), token.strip(), patience, tls, allow_cleartext)
        self._fail_open = fail_open
        self._contracts: dict[str, Contract] = {}
        self._current: RunVar = contextvars.ContextVar("docket_run", default=None)

    def run(
        self,
        name: str | None = None,
        *,
        governed: bool = True,
        wait: float = 0,
        keep_open: bool = False,
        replay: bool = False,
        subjects: Collection[str] = (),
        tools: Collection[str] | None = None,
        scope: Mapping[str, object] | None = None,
        requester: str | None = None,
        models: Collection[str] = (),
        outlives_rejection: bool = False,
    ) -> Run:
        """Return a run to enter. If one of that name is open it is resumed, and its calls are not made again.

        With `keep_open` the block is one turn, and does not seal the run. With `replay` the program repeats the whole
        run from its top for the recorded outcomes, even if it has ended; without it, entering an ended run raises.
        A call waits up to `wait` seconds for a person before it raises. `tools` narrows the run to those names, and
        `scope` binds arguments to one value each. `subjects` are tags by which an erasure finds the run.
        """
        if name == "":
            raise ValueError("a run's name cannot be empty")
        if name is None and (keep_open or replay):
            raise ValueError("keep_open and replay are for runs with a name")
        if replay and not governed:
            raise ValueError("replay is for governed runs: the tools of an observed run always run")
        terms = {
            "scope": exact(dict(scope or {})),
            "requester": requester,
            "models": _listed(models),
            "outlives_rejection": outlives_rejection,
        }
        if governed:
            names = self._contracts if tools is None else _listed(tools)
            terms |= {"tools": [self._terms_of(tool) for tool in names], "other_tools": tools is None}
        elif tools is not None or any(terms.values()):
            raise ValueError("tools, scope, requester, models and outlives_rejection are for governed runs")
        start = {"mode": "governed" if governed else "observed", "subjects": _listed(subjects)}
        start |= {"name": name} if name else {"key": fresh_key()}
        start |= {term: value for term, value in terms.items() if value}
        run = Run(Journal(self._transport, start, self._fail_open, replay), self._current, name is not None, wait)
        run.keep_open = keep_open
        return run

    def _terms_of(self, name: str) -> dict[str, Any]:
        contract = self._contracts.get(name)
        return {"name": name} | ({"risk": contract.risk, "idempotent": contract.idempotent} if contract else {})

    def tool(
        self,
        *,
        name: str | None = None,
        risk: Literal["read", "write"] | None = None,
        key: Callable[..., object] | None = None,
        hide: Collection[str] = (),
        no_effect: tuple[type[Exception], ...] = (),
        transient: tuple[type[Exception], ...] = (),
        attempts: int = 3,
        idempotent: bool = False,
        lookup: Callable[[str], Any] | None = None,
        decode: Callable[[Any], Any] | None = None,
    ) -> Callable[[F], F]:
        """Return a decorator that puts each call of a sync or async function through the current run's gate.

        `risk` defaults to the policy's, and then to "write". A write that raises is in doubt, unless the exception
        is among `no_effect` or, to be tried again up to `attempts` times, among `transient`. A doubt is settled by
        `lookup`, which finds the result under an idempotency key or returns None; by a repeat, if the tool is
        `idempotent`; or by a person. `key` takes the call's arguments, and names an effect that must happen once in
        the run. `hide` keeps arguments from the gate and the record. `decode` rebuilds a result from its JSON form.
        """
        if attempts < 1:
            raise ValueError("a tool needs one attempt at least")

        def decorate(function: F) -> F:
            contract = Contract(
                name or function.__name__, risk or "", idempotent, attempts, no_effect, transient, lookup, decode
            )
            earlier = self._contracts.get(contract.name, contract)
            if (earlier.risk, earlier.idempotent) != (contract.risk, contract.idempotent):
                raise ValueError(f"another tool is called {contract.name}; give one of them a name")
            governed = _wrap.tool(function, contract, key, _listed(hide), self.current_run)
            self._contracts[contract.name] = contract
            return cast(F, governed)

        return decorate

    def model(self, function: F) -> F:
        """Wrap a sync or async function that calls a model, such as an SDK's `create`, to record each call.

        It counts the tokens of responses, raw responses and streams, and raises if it cannot.
        """
        return cast(F, _wrap_model.model(function, self.current_run))

    def current_run(self) -> Run:
        """Return the run whose block the caller is in."""
        if (run := self._current.get()) is None:
            raise DocketError("this call is outside any run; make it within `with ledger.run():`, or use Run.bind")
        return run

    def close(self) -> None:
        """Close the idle connections."""
        self._transport.close()
