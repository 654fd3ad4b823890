"""The function that the decorator for tools returns."""

import functools
import inspect
from collections.abc import Callable, Collection
from typing import Any

from ._call import Call, Contract, Grant, grant_var
from ._errors import DocketError
from ._run import Run
from ._steps import drive, drive_async
from ._values import exact, refuse_lazy

Function = Callable[..., Any]


def _check_spelling(name: str, hidden: Collection[str]) -> None:
    def letters(text: str) -> str:
        return "".join(filter(str.isalnum, text)).casefold()

    for other in hidden:
        if name not in hidden and letters(other) == letters(name):
            raise TypeError(f"hide lists {other!r}, but the argument is called {name!r}, and would be recorded")


def _check_hide(tool: str, signature: inspect.Signature, hide: Collection[str]) -> None:
    parameters = signature.parameters
    unknown = [name for name in hide if name not in parameters]
    if unknown and not any(p.kind is p.VAR_KEYWORD for p in parameters.values()):
        raise TypeError(f"hide lists {unknown[0]!r}, but the parameters of {tool} are: {', '.join(parameters)}")
    for name in parameters.keys() - hide:
        _check_spelling(name, unknown)


def _key(tool: str, name: object) -> str:
    if name is None or not str(name):
        raise DocketError(f"the key of this call of {tool} is empty")
    return f"{tool}:{name!s}"


def _arguments(bound: inspect.BoundArguments, hidden: Collection[str]) -> dict[str, Any]:
    named: dict[str, Any] = {}
    for name, value in bound.arguments.items():
        if name in hidden:
            continue
        spread = bound.signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD
        for member, given in value.items() if spread else [(name, value)]:
            if member in named:
                raise TypeError(f"two arguments are called {member}")
            if member in hidden:
                continue
            if spread:
                _check_spelling(member, [other for other in hidden if other not in bound.signature.parameters])
            try:
                named[member] = exact(given)
            except (TypeError, ValueError) as error:
                raise TypeError(
                    f"the gate cannot be shown {member}: {error}; convert it, or list it in hide"
                ) from error
    return named


def tool(
    function: Function, contract: Contract, key: Function | None, hide: Collection[str], current: Callable[[], Run]
) -> Function:
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise TypeError(f"{contract.name} is a generator, whose effects would come after its result")
    signature = inspect.signature(function)
    _check_hide(contract.name, signature, hide)
    hidden = {*hide, *({"self", "cls"} & set(list(signature.parameters)[:1]))}

    def call_of(args: tuple[Any, ...], kwargs: dict[str, Any], run: Callable[[Grant | None], Any]) -> Call:
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        shown = _arguments(bound, hidden)
        name = None if key is None else _key(contract.name, key(*args, **kwargs))
        return Call(contract, shown, name, run, lambda: _arguments(bound, hidden) == shown)

    @functools.wraps(function)
    def governed(*args: Any, **kwargs: Any) -> Any:
        def run(grant: Grant | None) -> Any:
            entered = grant_var.set(grant)
            try:
                result = function(*args, **kwargs)
            finally:
                grant_var.reset(entered)
            refuse_lazy(contract.name, result)
            return result

        return drive(current()._steps(call_of(args, kwargs, run)))

    @functools.wraps(function)
    async def governed_async(*args: Any, **kwargs: Any) -> Any:
        async def run(grant: Grant | None) -> Any:
            entered = grant_var.set(grant)
            try:
                result = await function(*args, **kwargs)
            finally:
                grant_var.reset(entered)
            refuse_lazy(contract.name, result)
            return result

        call = call_of(args, kwargs, run)
        return await drive_async(current()._steps(call), call.cancelled)

    if inspect.iscoroutinefunction(function):
        return governed_async
    if inspect.iscoroutinefunction(contract.lookup):
        raise TypeError(f"{contract.name} is not async, so its lookup cannot be")
    return governed
