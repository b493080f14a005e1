"""The forward methods that an accelerated model's modules take on.

A module gets one by becoming an instance of a subclass. So it keeps its name, its hooks and its
place in `isinstance` checks. Each call checks that the kernel still computes what the module's own
method would, and otherwise runs that.
"""

import functools
from collections.abc import Callable
from typing import Any

import torch

from spec_kernels._models.stand_in import FROZEN, ExpertsStandIn, StandIn, refuse_change
from spec_kernels._models.stock_code import (
    are_experts_stock,
    explain_wrapped,
    is_linear_stock,
    is_stock,
    is_stock_method,
)
from spec_kernels._ops.linear import linear
from spec_kernels._packed import PackedWeight

_CALLED_METHODS = ("__call__", "_apply_gate", "_norm")
_NOISES = ("p", "attention_dropout", "jitter_noise")
_EXPERT_MATRICES = ("gate_up_proj", "down_proj")


class Replacement:
    """What a module's subclass adds."""

    original: Any
    """The class that it had."""
    training: bool
    _modules: dict[str, Any]
    _parameters: dict[str, Any]

    def applies(self) -> bool:
        return is_stock_method(self.original, self.original.forward)  # type: ignore[no-any-return]

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        # pickle cannot find a class that was made at run time.
        return _make_instance, type(self).__bases__, self.__dict__


@functools.cache
def _subclass(replacement: type, original: type) -> type:
    return type(f"Accelerated{original.__name__}", (replacement, original), {"original": original})


def _make_instance(replacement: type, original: type) -> Any:
    return object.__new__(_subclass(replacement, original))


def original_class(module: Any) -> Any:
    kind = type(module)
    return vars(kind).get("original", kind) if isinstance(module, Replacement) else kind


def replace(module: Any, replacement: type, **attributes: Any) -> None:
    module.__dict__.update(attributes)
    module.__class__ = _subclass(replacement, original_class(module))


def explain_changed(module: Any) -> str | None:
    """Completes "its ...", if a module may not do what torch or transformers made it to do."""
    kind: Any = type(module)
    original = original_class(module)
    if not (is_stock_method(kind, kind.forward) and is_stock_method(original, original.forward)):
        return f"forward method, that of a {original.__name__}, is not torch's or transformers' own"
    for name in _CALLED_METHODS:
        if (method := getattr(kind, name, None)) and (name in vars(module) or not is_stock(method)):
            return f"{name} method was replaced"
    if module.training and any(getattr(module, name, 0) for name in _NOISES):
        return "dropout or jitter is on, as it is in training mode"
    return explain_wrapped(module)


def check_unconverted(convert: Callable[[Any], Any], dtype: torch.dtype, device: Any) -> None:
    """Raises if `convert`, from a method such as `Module.to`, would change such a tensor."""
    probe = convert(torch.empty(0, dtype=dtype, device=device))
    if probe.dtype != dtype:
        raise RuntimeError(FROZEN.format(f"it cannot be cast to {probe.dtype}"))
    if probe.device != device:
        raise RuntimeError(FROZEN.format(f"it cannot be moved to {probe.device}"))


def _read_input(module: Replacement, x: torch.Tensor) -> torch.Tensor:
    """Returns a linear layer's input, in the type that torch would compute in."""
    if (module.training or x.requires_grad) and torch.is_grad_enabled():
        raise RuntimeError(
            "an accelerated model has no gradients, so it cannot be trained; "
            "call .eval(), or run it under torch.no_grad()"
        )
    device = "cpu" if x.is_cpu else "cuda"
    return x.to(torch.get_autocast_dtype(device)) if torch.is_autocast_enabled(device) else x


class PackedTable(Replacement):
    """A module whose weight is a `StandIn`, such as a tied embedding."""

    weight: Any

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "weight" and value is not getattr(self, name, None):
            refuse_change()
        super().__setattr__(name, value)

    def _apply(self, convert: Callable[[Any], Any], recurse: bool = True) -> Any:
        check_unconverted(convert, self.weight.dtype, self.weight.device)
        return self


class PackedLinear(PackedTable):
    packed_weight: StandIn
    """What `panels` are of. torch has ways to give a module another weight unannounced."""
    panels: PackedWeight
    skipped: int
    """The outputs of another layer that share its first panel, which it must compute too."""

    def applies(self) -> bool:
        own = self._parameters
        is_intact = own.get("weight") is self.packed_weight and "bias" in own
        return is_intact and super().applies() and is_linear_stock()

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        if not self.applies():
            return super().forward(input)  # type: ignore[misc]
        x, bias = _read_input(self, input), self._parameters["bias"]
        if not self.skipped:
            return linear(x, self.panels, bias)
        padded = None if bias is None else torch.nn.functional.pad(bias, (self.skipped, 0))
        return linear(x, self.panels, padded)[..., self.skipped :].contiguous()


class PackedExperts(Replacement):
    """The experts of a mixture, each of which has two matrices and a gate between them."""

    config: Any
    _apply_gate: Callable[[torch.Tensor], torch.Tensor]

    def __setattr__(self, name: str, value: Any) -> None:
        if isinstance(old := self._parameters.get(name), StandIn) and value is not old:
            refuse_change()
        super().__setattr__(name, value)

    def applies(self) -> bool:
        own = self._parameters
        is_intact = all(isinstance(own.get(name), ExpertsStandIn) for name in _EXPERT_MATRICES)
        return is_intact and super().applies() and are_experts_stock(self.config)

    def _project(self, name: str, x: torch.Tensor, chosen: torch.Tensor) -> torch.Tensor:
        y, bias = self._parameters[name].apply_to(x, chosen), self._parameters.get(f"{name}_bias")
        return y if bias is None else y + bias[chosen]

    def forward(self, x: torch.Tensor, chosen: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
        if not self.applies():
            return super().forward(x, chosen, weights)  # type: ignore[misc]
        first, second = _EXPERT_MATRICES
        gated = self._apply_gate(self._project(first, _read_input(self, x), chosen))
        return (self._project(second, gated, chosen) * weights[..., None]).sum(1).type_as(x)
