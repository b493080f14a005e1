"""The forward methods that an accelerated model's modules take on.

A module gets one by becoming an instance of a subclass. So it keeps its name, its hooks and its
place in `isinstance` checks. Each call checks that the kernel still computes what the module's own
method would, and otherwise runs that.
"""

import functools
from collections.abc import Callable, Container
from contextvars import ContextVar
from typing import Any

import torch

from spec_kernels._custom_ops import is_traced
from spec_kernels._models.paged_pass import PagedPass
from spec_kernels._models.projection import Projection
from spec_kernels._models.stand_in import FROZEN, StandIn, refuse_change
from spec_kernels._models.stock_code import (
    are_layers_functions_stock,
    explain_wrapped,
    is_stock_method,
)

CHECKED: ContextVar[Container[Any]] = ContextVar("checked", default=())
"""During a paged pass, the MLPs that were found to apply when its decoder was made."""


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
    if not is_stock_method(kind, kind.__call__):
        return "__call__ method was replaced"
    if module.training and (getattr(module, "p", 0) or getattr(module, "attention_dropout", 0)):
        return "dropout is on, as it is in training mode"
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
    """What `projection` reads. torch has ways to give a module another weight unannounced."""
    projection: Projection
    skipped: int
    """The outputs of another layer that share its first panel, which it must compute too."""

    def applies(self) -> bool:
        own = self._parameters
        is_intact = own.get("weight") is self.packed_weight and "bias" in own
        return is_intact and super().applies() and are_layers_functions_stock()

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        if not self.applies():
            return super().forward(input)  # type: ignore[misc]
        x, bias = _read_input(self, input), self._parameters["bias"]
        if not self.skipped:
            return self.projection(x, bias)
        padded = None if bias is None else torch.nn.functional.pad(bias, (self.skipped, 0))
        return self.projection(x, padded)[..., self.skipped :].contiguous()


def is_packed(layer: Any) -> bool:
    """Whether a layer is no more than its packed weight and its bias."""
    return isinstance(layer, PackedLinear) and layer.applies() and not explain_changed(layer)


class Fused(Replacement):
    """Computes what its linear layers would, without calling them."""

    fused_children: dict[str, Any]
    inputs: tuple[Any, ...]
    """The layers that read its input."""
    project_in: Projection
    output: Any
    """The layer that gives its output."""

    def applies(self) -> bool:
        children = self._modules
        if children != self.fused_children or not super().applies():
            return False
        for child in children.values():
            if explain_changed(child) or (isinstance(child, PackedLinear) and not child.applies()):
                return False
        return True

    def _project_out(self, x: torch.Tensor) -> torch.Tensor:
        return self.output.projection(x, self.output._parameters["bias"])


class FusedMlp(Fused):
    """Two launches: the first has the activation, and the gate if there is one."""

    activation: tuple[Any, Any]
    """Its module, and the function that this holds, as some of transformers' do."""

    def applies(self) -> bool:
        module, function = self.activation
        return super().applies() and module.__dict__.get("act") is function

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        if is_traced() or self not in CHECKED.get():
            if not self.applies():
                return super().forward(x)  # type: ignore[misc]
            x = _read_input(self, x)
        biases = [layer._parameters["bias"] for layer in self.inputs]
        return self._project_out(self.project_in(x, *biases))


def _divide_by_rms(x: torch.Tensor, epsilon: float) -> torch.Tensor:
    """Beside its negation, a row has a mean of 0, which makes a layer norm an RMS norm.

    torch has one kernel for that, which takes each row alone. Its `rms_norm` is many on a CPU, and
    on a GPU the order of its `mean` depends on the number of rows.
    """
    size = x.shape[-1]
    mirrored = torch.cat((x, -x), -1)
    return torch.layer_norm(mirrored, (2 * size,), None, None, epsilon).narrow(-1, 0, size)


def _invert_sigmoid(x: torch.Tensor) -> torch.Tensor:
    """Returns 1 / sigmoid(x) in f32. On a CPU, torch's own rounds an array's end otherwise."""
    return x.float().neg().exp_().add_(1)


class RmsNorm(Replacement):
    weight: torch.Tensor
    variance_epsilon: float

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        if not self.applies():
            return super().forward(x)  # type: ignore[misc]
        return _divide_by_rms(x, self.variance_epsilon) * self.weight


class OffsetRmsNorm(Replacement):
    """Gemma's, which stores its weight less one and rounds last."""

    weight: torch.Tensor
    eps: float

    def applies(self) -> bool:
        return super().applies() and is_stock_method(self.original, self.original._norm)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        if not self.applies():
            return super().forward(x)  # type: ignore[misc]
        return (_divide_by_rms(x.float(), self.eps) * (self.weight.float() + 1)).type_as(x)


class GatedRmsNorm(Replacement):
    """That of a gated delta net's output."""

    weight: torch.Tensor
    variance_epsilon: float

    def forward(self, x: torch.Tensor, gate: torch.Tensor) -> torch.Tensor:
        if not self.applies():
            return super().forward(x, gate)  # type: ignore[misc]
        scaled = self.weight * _divide_by_rms(x.float(), self.variance_epsilon).type_as(x)
        return (scaled * (gate.float() / _invert_sigmoid(gate))).type_as(x)


class Mixer(Fused):
    """Uses our kernels if its cache is a `PagedPass`, and is the model's own otherwise.

    Whoever makes that pass has checked that this applies.
    """

    layer_idx: int

    def forward(self, hidden_states: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
        # The cache's keyword differs by layer and by release.
        for step in kwargs.values():
            if type(step) is PagedPass:
                return self._mix(hidden_states, step, kwargs.get("position_embeddings"))
        return super().forward(hidden_states, *args, **kwargs)  # type: ignore[misc]

    def _mix(self, x: torch.Tensor, step: PagedPass, rotation: torch.Tensor) -> Any:
        raise NotImplementedError

    def _project_in(self, x: torch.Tensor, out: torch.Tensor = None) -> torch.Tensor:
        bias = self.inputs[0]._parameters["bias"]
        if bias is not None and len(self.inputs) > 1:
            bias = torch.cat([layer._parameters["bias"] for layer in self.inputs])
        return self.project_in(x, bias, out=out)


class PagedAttention(Mixer):
    norms_heads: bool

    def _mix(self, x: torch.Tensor, step: PagedPass, rotation: torch.Tensor) -> Any:
        self._project_in(x, step.projected)
        if self.norms_heads:
            children = self._modules
            step.queries.copy_(children["q_norm"](step.queries))
            step.keys.copy_(children["k_norm"](step.keys))
        # Rotating overwrites the gates.
        divisor = None if step.gates is None else _invert_sigmoid(step.gates)
        if rotation is not None:
            step.rotate(rotation)
        attended = step.attend(self.layer_idx)
        if divisor is not None:
            attended = (attended / divisor.view_as(attended)).type_as(attended)
        return self._project_out(attended), None


class TreeDeltaNet(Mixer):
    column_order: torch.Tensor | None
    """Sorts the projection's outputs into qkv, gates, b and a, unless they are so."""

    def _mix(self, x: torch.Tensor, step: PagedPass, rotation: torch.Tensor) -> Any:
        delta = step.delta
        if self.column_order is None:
            self._project_in(x, delta.projected)
        else:
            torch.index_select(self._project_in(x), 2, self.column_order, out=delta.projected)
        gated = self._modules["norm"](delta.run(self.layer_idx), delta.gates)
        return self._project_out(gated.view(1, len(gated), -1))
