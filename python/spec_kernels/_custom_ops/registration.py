"""Importing this imports torch, and gives it each op's schema, kernel and fake."""

import dataclasses
from collections.abc import Iterator
from functools import partial
from types import SimpleNamespace
from typing import Any

import torch

from spec_kernels._custom_ops.op import OPS, Op, Result, find_device, unwrap
from spec_kernels._custom_ops.parameters import Fields

__all__ = ["OPS"]


def _list_tensors(value: Any) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        yield value
    elif dataclasses.is_dataclass(value):
        yield from _list_tensors(list(vars(value).values()))
    elif isinstance(value, list | tuple):
        for member in value:
            yield from _list_tensors(member)


def _fix_offset(tensor: torch.Tensor) -> None:
    """Makes the sizes that a view's offset is computed from constants of the graph.

    Inductor 2.13 takes such an offset for 0 if the view is written, so `cache[1]` would be
    `cache[0]`.
    """
    offset = tensor.storage_offset()
    if isinstance(offset, torch.SymInt) and not offset.node.expr.is_symbol:
        for symbol in offset.node.expr.free_symbols:
            offset.node.shape_env.evaluate_expr(symbol)


def _make_empty(result: Result, device: torch.device) -> torch.Tensor:
    dtype = getattr(torch, result.dtype) if isinstance(result.dtype, str) else result.dtype
    return torch.empty(result.shape, dtype=dtype, device=device)


def _allocate(op: Op, fields: Fields, start: int = 0) -> list[torch.Tensor]:
    """Returns empty results, from the one at `start`."""
    try:
        described = op.describe(SimpleNamespace(**fields))
    except (IndexError, ValueError):
        shapes = {n: list(v.shape) for n, v in fields.items() if isinstance(v, torch.Tensor)}
        raise ValueError(f"an argument of {op.name} has a wrong rank: {shapes}") from None
    if (count := op.count_returned(fields)) < op.num_returned:
        described[count] = described[count]._replace(shape=(0,))
    device = find_device(fields.values())
    return [_make_empty(result, device) for result in described[start:]]


def _run(op: Op, *values: Any) -> Any:
    fields = op.name_fields(values)
    count = op.count_returned(fields)
    rest = _allocate(op, fields, count) if count < len(op.results) else []
    status = {"status": rest[-1]} if op.num_returned < len(op.results) else {}
    return unwrap([*_list_tensors(op.compute(fields, **status)), *rest])


def _fake(op: Op, *values: Any) -> Any:
    fields = op.name_fields(values)
    for tensor in _list_tensors([fields[name] for name in op.updates]):
        _fix_offset(tensor)
    return unwrap(_allocate(op, fields))


def _register(op: Op, library: torch.library.Library) -> None:
    library.define(op.schema, tags=(torch.Tag.pt2_compliant_tag,))
    library.impl(op.name, partial(_run, op), "CompositeExplicitAutograd")
    # No result has a gradient, as in eager mode.
    library.impl(op.name, torch.library.fallthrough_kernel, "Autograd")
    torch.library.register_fake(f"{library.ns}::{op.name}", partial(_fake, op), lib=library)


_LIBRARY = torch.library.Library("spec_kernels", "DEF")
for _op in OPS.values():
    _register(_op, _LIBRARY)
