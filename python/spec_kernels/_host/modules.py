"""The forward methods that an accelerated model's modules take on.

A module gets one by becoming an instance of a subclass. So it keeps its name, its hooks and its
place in `isinstance` checks, and can fall back on its own method.
"""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import torch

from spec_kernels._host.paged_pass import PagedPass
from spec_kernels._host.projection import Projection
from spec_kernels._host.stand_in import FROZEN


class Replacement:
    """What a module's subclass adds."""

    training: bool
    _modules: dict[str, Any]

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        # pickle cannot find a class that was made at run time.
        return _make_instance, type(self).__bases__, self.__dict__


@functools.cache
def _subclass(replacement: type, original: type) -> type:
    return type(f"Accelerated{original.__name__}", (replacement, original), {})


def _make_instance(replacement: type, original: type) -> Any:
    return object.__new__(_subclass(replacement, original))


def original_class(module: Any) -> type:
    return type(module).__bases__[1] if isinstance(module, Replacement) else type(module)


def replace(module: Any, replacement: type, **attributes: Any) -> None:
    module.__dict__.update(attributes)
    module.__class__ = _subclass(replacement, original_class(module))


def check_unconverted(convert: Callable[[Any], Any], dtype: torch.dtype, device: Any) -> None:
    """Raises if `convert`, from a method such as `Module.to`, would change such a tensor."""
    probe = convert(torch.empty(0, dtype=dtype, device=device))
    if probe.dtype != dtype:
        raise RuntimeError(FROZEN.format(f"it cannot be cast to {probe.dtype}"))
    if probe.device != device:
        raise RuntimeError(FROZEN.format(f"it cannot be moved to {probe.device}"))


def is_hooked(modules: Iterable[Any]) -> bool:
    return any(module._forward_hooks or module._forward_pre_hooks for module in modules)


def _check_no_gradient(module: Replacement, x: torch.Tensor) -> None:
    if (module.training or x.requires_grad) and torch.is_grad_enabled():
        raise RuntimeError(
            "an accelerated model has no gradients, so it cannot be trained; "
            "call .eval(), or run it under torch.no_grad()"
        )


class PackedTable(Replacement):
    """A module whose weight is a `StandIn`, such as a tied embedding."""

    weight: Any

    def __setattr__(self, name: str, value: Any) -> None:
        # The kernels would go on reading the old one.
        if name in ("weight", "bias") and value is not getattr(self, name, None):
            raise RuntimeError(FROZEN.format("they cannot be changed"))
        super().__setattr__(name, value)

    def _apply(self, convert: Callable[[Any], Any], recurse: bool = True) -> Any:
        check_unconverted(convert, self.weight.dtype, self.weight.device)
        return self


class PackedLinear(PackedTable):
    projection: Projection
    columns: slice | None
    """Its own, if it shares a panel with another layer and so must compute both."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        _check_no_gradient(self, x)
        y = self.projection(x)
        return y if self.columns is None else y[..., self.columns].contiguous()


class FusedMlp(Replacement):
    """Two launches: the first has the activation, and the gate if there is one.

    If a child has been replaced or hooked since, it is the model's own again.
    """

    widen: Projection
    narrow: Projection
    fused_children: dict[str, Any]

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        if self._modules != self.fused_children or is_hooked(self._modules.values()):
            return super().forward(x)  # type: ignore[misc]
        _check_no_gradient(self, x)
        return self.narrow(self.widen(x))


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
        return _divide_by_rms(x, self.variance_epsilon) * self.weight


class OffsetRmsNorm(Replacement):
    """Gemma's, which stores its weight less one and rounds last."""

    weight: torch.Tensor
    eps: float

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return (_divide_by_rms(x.float(), self.eps) * (self.weight.float() + 1)).type_as(x)


class GatedRmsNorm(Replacement):
    """That of a gated delta net's output."""

    weight: torch.Tensor
    variance_epsilon: float

    def forward(self, x: torch.Tensor, gate: torch.Tensor) -> torch.Tensor:
        scaled = self.weight * _divide_by_rms(x.float(), self.variance_epsilon).type_as(x)
        return (scaled * (gate.float() / _invert_sigmoid(gate))).type_as(x)


def _find_pass(keywords: dict[str, Any]) -> PagedPass | None:
    """The cache's keyword differs by layer and by release."""
    for value in keywords.values():
        if type(value) is PagedPass:
            return value
    return None


class PagedAttention(Replacement):
    """Uses our kernels if its cache is a `PagedPass`, and is the model's own otherwise."""

    project_in: Projection
    project_out: Projection
    cache_index: int
    head_norms: tuple[Any, ...]
    """Those of the queries and of the keys, or none."""

    def forward(self, hidden_states: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
        if (step := _find_pass(kwargs)) is None:
            return super().forward(hidden_states, *args, **kwargs)  # type: ignore[misc]
        self.project_in(hidden_states, step.projected)
        for norm, heads in zip(self.head_norms, (step.queries, step.keys), strict=False):
            heads.copy_(norm(heads))
        # Rotating overwrites the gates.
        divisor = None if step.gates is None else _invert_sigmoid(step.gates)
        if (rotation := kwargs.get("position_embeddings")) is not None:
            step.rotate(rotation)
        attended = step.attend(self.cache_index)
        if divisor is not None:
            attended = (attended / divisor.view_as(attended)).type_as(attended)
        return self.project_out(attended), None


class TreeDeltaNet(Replacement):
    """Uses our kernels if its cache is a `PagedPass`, and is the model's own otherwise."""

    project_in: Projection
    project_out: Projection
    cache_index: int
    column_order: torch.Tensor | None
    """Sorts the projection's outputs into qkv, gates, b and a, unless they are so."""

    def forward(self, hidden_states: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
        if (step := _find_pass(kwargs)) is None:
            return super().forward(hidden_states, *args, **kwargs)  # type: ignore[misc]
        delta = step.delta
        if self.column_order is None:
            self.project_in(hidden_states, delta.projected)
        else:
            mixed = self.project_in(hidden_states)
            torch.index_select(mixed, 2, self.column_order, out=delta.projected)
        gated = self._modules["norm"](delta.run(self.cache_index), delta.gates)
        return self.project_out(gated.view(1, len(gated), -1))
