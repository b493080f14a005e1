"""Lets `torch.compile` see a call of an op as one node, without importing torch to find out."""

import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

from spec_kernels._custom_ops.op import OPS, Describe, Op

_Function = TypeVar("_Function", bound=Callable[..., Any])


def is_traced() -> bool:
    """Unlike `is_compiling`, this is false while another thread compiles, or a graph runs."""
    compiler = sys.modules.get("torch.compiler")
    return compiler is not None and compiler.is_dynamo_compiling()


def custom_op(
    results: str, describe: Describe, *, make: type[Op] = Op, **options: Any
) -> Callable[[_Function], _Function]:
    """Decorates an op's public function. The arguments are those of `Op`, or of its subclass."""

    def decorate(function: _Function) -> _Function:
        OPS[function.__name__] = make(function, results, describe, **options)
        return _make_traceable(function)

    return decorate


def _make_traceable(function: _Function) -> _Function:
    """Makes a public function call its custom op while it is being traced.

    This keeps to what the oldest torch can trace, which has no `locals()` and no `|` of dicts or
    of types.
    """
    name, parameters = function.__name__, inspect.signature(function).parameters.values()
    positional = tuple(own.name for own in parameters if own.kind is own.POSITIONAL_OR_KEYWORD)
    named = [own for own in parameters if own.kind is not own.VAR_KEYWORD]
    defaults = {own.name: own.default for own in named if own.default is not own.empty}
    required = tuple(own.name for own in named if own.default is own.empty)

    def call(*arguments: Any, **keywords: Any) -> Any:
        if not is_traced():
            return function(*arguments, **keywords)
        # Dynamo runs an import where it would trace a call.
        from spec_kernels._custom_ops.registration import OPS

        if len(arguments) > len(positional):
            raise TypeError(f"{name} takes {len(positional)} positional arguments")
        given = {**defaults, **{positional[i]: own for i, own in enumerate(arguments)}, **keywords}
        for own in required:
            if own not in given:
                raise TypeError(f"{name} needs the argument {own!r}")
        return OPS[name].call(given)

    # Dynamo limits the graphs of each code object, so the functions must not share one.
    call.__code__ = call.__code__.replace(co_name=name)
    return cast(_Function, functools.wraps(function)(call))
