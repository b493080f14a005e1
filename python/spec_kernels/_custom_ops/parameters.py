"""How each parameter of a public function travels through a schema, as one field or several.

`flatten` is traced by Dynamo, so it may not read a tensor's values.
"""

from collections.abc import Mapping, Set
from typing import Any, TypeAlias

from spec_kernels._arguments.slots import PageIndex
from spec_kernels._arguments.tree import Tree
from spec_kernels._arrays import Tensor
from spec_kernels._packed import PackedWeight, check_packed, view_data
from spec_kernels._types.packing import read_dtype
from spec_kernels._types.sampling import OPTIONS, ORDERS, Sampling, check_sampling

Fields: TypeAlias = dict[str, Any]
"""An op's arguments by name. Those that are None may be left out."""


def _to_tensor(value: Any, device: Any) -> Tensor:
    import torch

    if value is None or isinstance(value, torch.Tensor):
        return value
    if isinstance(value, Set):
        value = sorted(value)
    # torch takes an empty list for floats, but only ids can be empty.
    is_empty = isinstance(value, (list, tuple)) and not value
    return torch.as_tensor(value, dtype=torch.int64 if is_empty else None, device=device)


def _join(words: Any) -> Any:
    return words if words is None or isinstance(words, str) else " ".join(words)


class Plain:
    """One field of a schema's type. A type that ends in `?` may be None even if it is required."""

    def __init__(self, type_: str) -> None:
        self._type = type_

    def declare(self, name: str) -> dict[str, str]:
        return {name: self._type}

    def flatten(self, name: str, value: Any, device: Any) -> Fields:
        return {name: _to_tensor(value, device) if self._type.startswith("Tensor") else value}

    def rebuild(self, name: str, fields: Fields) -> Any:
        return fields[name]


class _Words(Plain):
    def flatten(self, name: str, value: Any, device: Any) -> Fields:
        return {name: _join(value)}

    def rebuild(self, name: str, fields: Fields) -> Any:
        return fields[name] and tuple(fields[name].split())


class _Device(Plain):
    def flatten(self, name: str, value: Any, device: Any) -> Fields:
        return {name: None if value is None else str(value)}


class _Dtype(Plain):
    def flatten(self, name: str, value: Any, device: Any) -> Fields:
        import torch

        return {name: None if value is None else getattr(torch, read_dtype(value))}


class _StopTokens(Plain):
    def flatten(self, name: str, value: Any, device: Any) -> Fields:
        is_empty = isinstance(value, (list, tuple, Set)) and not value
        return {} if is_empty else super().flatten(name, value, device)


class Layers(Plain):
    """A list of layers, or a list of just one layer or one stack."""

    def flatten(self, name: str, value: Any, device: Any) -> Fields:
        if value is None:
            return {}
        return {name: list(value) if isinstance(value, (list, tuple)) else [value]}

    def rebuild(self, name: str, fields: Fields) -> Any:
        return fields[name][0] if fields[name] and len(fields[name]) == 1 else fields[name]


class _TensorOrNumber(Plain):
    def declare(self, name: str) -> dict[str, str]:
        return {name: "Tensor?", f"{name}_number": f"{self._type}?"}

    def flatten(self, name: str, value: Any, device: Any) -> Fields:
        if isinstance(value, (int, float)):
            return {f"{name}_number": value}
        return {name: _to_tensor(value, device)}

    def rebuild(self, name: str, fields: Fields) -> Any:
        tensor, number = fields[name], fields[f"{name}_number"]
        if tensor is not None and number is not None:
            raise ValueError(f"give {name} or {name}_number, not both")
        return number if tensor is None else tensor


_INTEGERS, _FLOATS = _TensorOrNumber("SymInt"), _TensorOrNumber("float")
_OPTIONS = {name: _INTEGERS if name == "top_k" else _FLOATS for name in OPTIONS}


class _Sampling(Plain):
    def declare(self, name: str) -> dict[str, str]:
        declared = [kind.declare(option) for option, kind in _OPTIONS.items()]
        return {field: type_ for own in declared for field, type_ in own.items()} | {
            "order": "str?"
        }

    def flatten(self, name: str, value: Any, device: Any) -> Fields:
        check_sampling(value)
        fields = {"order": _join(value.order)}
        for option, given in value.active.items():
            fields.update(_OPTIONS[option].flatten(option, given, device))
        return fields

    def rebuild(self, name: str, fields: Fields) -> Sampling:
        options = {option: kind.rebuild(option, fields) for option, kind in _OPTIONS.items()}
        if order := fields["order"]:
            options["order"] = order if order in ORDERS else order.split()
        return Sampling(**{option: own for option, own in options.items() if own is not None})


class _Bias(Plain):
    def declare(self, name: str) -> dict[str, str]:
        return {name: "Tensor?", "biased_tokens": "SymInt[]?", "biases": "float[]?"}

    def flatten(self, name: str, value: Any, device: Any) -> Fields:
        if isinstance(value, Mapping):
            return {"biased_tokens": list(value), "biases": list(value.values())}
        if isinstance(value, (list, tuple)) and value and isinstance(value[0], Mapping):
            raise TypeError(
                "under torch.compile, give each request's logit_bias as a [B, V] tensor"
            )
        return super().flatten(name, value, device)

    def rebuild(self, name: str, fields: Fields) -> Any:
        if fields["biased_tokens"] is None:
            return fields[name]
        return dict(zip(fields["biased_tokens"], fields["biases"] or (), strict=True))


class _Parents(Plain):
    def declare(self, name: str) -> dict[str, str]:
        return {name: "Tensor?", "tree": "int[]?"}

    def flatten(self, name: str, value: Any, device: Any) -> Fields:
        if isinstance(value, Tree):
            return {"tree": list(value.parents)}
        return super().flatten(name, value, device)

    def rebuild(self, name: str, fields: Fields) -> Any:
        return fields[name] if fields["tree"] is None else Tree(fields["tree"])


class _Pages(Plain):
    _INDEX = ("indptr", "indices", "last_page_len")

    def declare(self, name: str) -> dict[str, str]:
        return dict.fromkeys([name, *self._INDEX], "Tensor?")

    def flatten(self, name: str, value: Any, device: Any) -> Fields:
        if isinstance(value, PageIndex):
            return {field: _to_tensor(getattr(value, field), device) for field in self._INDEX}
        return super().flatten(name, value, device)

    def rebuild(self, name: str, fields: Fields) -> Any:
        if fields["indptr"] is None:
            return fields[name]
        return PageIndex(*(fields[field] for field in self._INDEX))


class _Packed(Plain):
    def declare(self, name: str) -> dict[str, str]:
        return {name: "Tensor", f"{name}_shape": "int[]", f"{name}_format": "str"}

    def flatten(self, name: str, value: Any, device: Any) -> Fields:
        import torch

        if value is None:
            return {}
        packed = check_packed(name, value)
        described = {f"{name}_shape": list(packed.shape), f"{name}_format": packed.format}
        return {name: torch.as_tensor(packed._words), **described}

    def rebuild(self, name: str, fields: Fields) -> PackedWeight | None:
        if fields[name] is None:
            return None
        return view_data(fields[name], fields[f"{name}_shape"], fields[f"{name}_format"])


TENSOR = Plain("Tensor")
_COUNTS = "count width depth min_n max_n slot vocab_size max_drafts window capacity"
KINDS: dict[str, Plain] = {
    **dict.fromkeys(_COUNTS.split(), Plain("SymInt")),
    **dict.fromkeys(["scale", "softcap", "draft_cost", "decay", "prior"], Plain("float")),
    **dict.fromkeys(["lossy", "replacement", "return_lse"], Plain("bool")),
    **dict.fromkeys(["rule", "layout", "activation"], Plain("str")),
    **dict.fromkeys(["drawn", "draft_saw"], _Words("str")),
    **dict.fromkeys(["max_new", "budget"], _INTEGERS),
    **dict.fromkeys(["k_scale", "v_scale"], _FLOATS),
    **dict.fromkeys(["packed", "up", "head"], _Packed("Tensor")),
    "context_lens": Plain("Tensor?"),
    "device": _Device("str"),
    "dtype": _Dtype("ScalarType"),
    "logit_bias": _Bias("Tensor"),
    "page_table": _Pages("Tensor"),
    "parents": _Parents("Tensor"),
    "sampling": _Sampling("Tensor"),
    "stop_tokens": _StopTokens("Tensor"),
}
"""By a parameter's name. Any other is a `TENSOR`, unless its op says otherwise."""
