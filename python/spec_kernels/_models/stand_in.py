"""The parameter that a module keeps in place of a weight that has been packed."""

from typing import Any, NoReturn

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from spec_kernels._ops.embed import embed
from spec_kernels._ops.experts import grouped_linear
from spec_kernels._packed import PackedWeight, view_panels
from spec_kernels._support.limits import PANEL_OUTPUTS

FROZEN = "an accelerated model's weights are packed, so {}; do that before sk.accelerate"


def refuse_change(*_: object) -> NoReturn:
    raise RuntimeError(FROZEN.format("they cannot be changed"))


def _list_written(op: Any, args: Any, kwargs: dict[str, Any]) -> list[Any]:
    arguments = op._schema.arguments
    given = dict(zip((own.name for own in arguments), args, strict=False)) | kwargs
    names = [own.name for own in arguments if own.alias_info and own.alias_info.is_write]
    return list(tree_leaves([given.get(name) for name in names]))


class _ReadOnly(torch.Tensor):  # type: ignore[misc]
    """Ops read a copy of it. A write would be lost with that copy, so it raises."""

    __torch_function__ = torch._C._disabled_torch_function_impl
    data = property(lambda self: self.detach(), refuse_change)

    def read(self) -> torch.Tensor:
        raise NotImplementedError

    def tolist(self) -> Any:
        return self.read().tolist()

    def numpy(self, *, force: bool = False) -> Any:
        array = self.read().numpy(force=force)
        array.flags.writeable = False
        return array

    def __reduce_ex__(self, protocol: Any) -> Any:
        """A saved `state_dict` holds plain tensors, which any model can load."""
        return self.read().clone().__reduce_ex__(protocol)

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return self.read().clone()

    @classmethod
    def __torch_dispatch__(cls, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if any(isinstance(value, _ReadOnly) for value in _list_written(op, args, kwargs)):
            refuse_change()
        plain, options = tree_map_only(_ReadOnly, lambda own: own.read(), (args, kwargs))
        result = op(*plain, **options)
        if not (op.is_view and isinstance(args[0], _ReadOnly)):
            return result
        # A view must be an inference tensor only if its base is.
        with torch.inference_mode(args[0].is_inference()):
            return tree_map_only(torch.Tensor, _View, result)


class _View(_ReadOnly):
    """A slice, a transpose or another view of a packed weight."""

    _copy: torch.Tensor

    def __new__(cls, copy: torch.Tensor) -> Any:
        layout = {"strides": copy.stride(), "storage_offset": copy.storage_offset()}
        self = cls._make_wrapper_subclass(
            cls, copy.shape, **layout, dtype=copy.dtype, device=copy.device
        )
        self._copy = copy
        return self

    def read(self) -> torch.Tensor:
        return self._copy

    def __repr__(self) -> str:
        return repr(self._copy)


class StandIn(_ReadOnly):
    """Has the weight's shape and type, and no memory. Any op that reads it gets an unpacked copy.

    So a model that looks at `layer.weight` still works. The weight is the `outputs` of `packed`.
    """

    packed: PackedWeight
    outputs: range
    is_transposed: bool

    def __new__(
        cls,
        packed: PackedWeight,
        outputs: range,
        dtype: torch.dtype,
        is_transposed: bool,
    ) -> Any:
        shape = (len(outputs), packed.shape[1])
        self = cls._make_wrapper_subclass(
            cls, shape[::-1] if is_transposed else shape, dtype=dtype, device=packed.device
        )
        self.packed, self.outputs, self.is_transposed = packed, outputs, is_transposed
        # This is how torch marks a subclass as a parameter.
        self._is_param = True
        return self

    @property
    def format(self) -> str:
        return self.packed.format

    @property
    def stored_bytes(self) -> int:
        return self.packed.nbytes * len(self.outputs) // self.packed.shape[0]

    def read_outputs(self, start: int, stop: int) -> torch.Tensor:
        """Unpacks some rows of the [out, in] weight."""
        wanted = self.outputs[start:stop]
        skipped = wanted.start % PANEL_OUTPUTS
        panels = view_panels(self.packed, wanted.start - skipped, wanted.stop)
        return panels.unpack()[skipped:].to(self.dtype)

    def read(self) -> torch.Tensor:
        weight = self.read_outputs(0, len(self.outputs))
        return weight.T.contiguous() if self.is_transposed else weight

    def _parts(self) -> tuple[Any, ...]:
        return self.packed, self.outputs, self.dtype, self.is_transposed

    def __reduce_ex__(self, protocol: Any) -> Any:
        return (type(self), self._parts()) if self._is_param else super().__reduce_ex__(protocol)

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        # Nothing writes to packed weights, so copies share them.
        return type(self)(*self._parts()) if self._is_param else super().__deepcopy__(memo)

    def __repr__(self) -> str:
        return f"packed {self.format} weight of shape {list(self.shape)}"

    @classmethod
    def __torch_dispatch__(cls, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        aten, first = torch.ops.aten, args[0]
        if isinstance(first, cls):
            if op is aten.detach.default:
                with torch.inference_mode(first.is_inference()):
                    detached = cls(*first._parts())
                detached._is_param = False
                return detached
            is_whole = first.shape == first.packed.shape and not first.is_transposed
            if op is aten.embedding.default and is_whole:
                return _look_up(first, args[1])
        return super().__torch_dispatch__(op, types, args, kwargs)


class ExpertsStandIn(StandIn):
    """[experts, out, in], or [experts, in, out] if it is transposed.

    An expert's outputs are those of its `matrices`, each of which is packed in whole panels.
    """

    matrices: int

    def __new__(
        cls,
        packed: PackedWeight,
        shape: tuple[int, ...],
        dtype: torch.dtype,
        is_transposed: bool,
        matrices: int,
    ) -> Any:
        self = cls._make_wrapper_subclass(cls, shape, dtype=dtype, device=packed.device)
        self.packed, self.outputs = packed, range(packed.shape[0])
        self.is_transposed, self.matrices, self._is_param = is_transposed, matrices, True
        return self

    def _parts(self) -> tuple[Any, ...]:
        return self.packed, tuple(self.shape), self.dtype, self.is_transposed, self.matrices

    @property
    def _padded_outputs(self) -> int:
        return len(self.outputs) // len(self)

    def _drop_padding(self, padded: torch.Tensor, dim: int) -> torch.Tensor:
        outputs = self.shape[2 if self.is_transposed else 1] // self.matrices
        apart = padded.unflatten(dim, (self.matrices, -1))
        return apart.narrow(dim + 1, 0, outputs).flatten(dim, dim + 1)

    def read_experts(self, start: int, stop: int) -> torch.Tensor:
        """Unpacks some of them as [experts, out, in]."""
        each = self._padded_outputs
        rows = self.read_outputs(start * each, stop * each)
        return self._drop_padding(rows.unflatten(0, (-1, each)), 1)

    def read(self) -> torch.Tensor:
        weight = self.read_experts(0, len(self))
        return (weight.mT if self.is_transposed else weight).contiguous()

    def apply_to(self, x: torch.Tensor, chosen: torch.Tensor) -> torch.Tensor:
        """Returns [B, K, out] for the [B, K] experts, given [B, in] or [B, K, in]."""
        return self._drop_padding(grouped_linear(x, self.packed, chosen, self._padded_outputs), 2)


def _look_up(weight: StandIn, tokens: torch.Tensor) -> torch.Tensor:
    # On a GPU, this check would make the host wait.
    if tokens.is_cpu and ((tokens < 0) | (tokens >= len(weight))).any():
        raise IndexError(f"a token is outside the vocabulary of {len(weight)}")
    rows = embed(tokens.reshape(-1), weight.packed, dtype=weight.dtype)
    return rows.view(*tokens.shape, weight.shape[1])
