"""Finds what an accelerated model's report must say, each time that it is read."""

import dataclasses
import logging
import sys
import weakref
from typing import Any

import torch

from spec_kernels._models.fallback import explain_uncompiled
from spec_kernels._models.foreign import explain_undraftable
from spec_kernels._models.models import position_limit, rescaling_length, unused_modules
from spec_kernels._models.modules import PackedExperts, PackedLinear
from spec_kernels._models.packing import explain_unpacked
from spec_kernels._models.report import Acceleration
from spec_kernels._models.stand_in import StandIn


def _explain_long_texts(model: Any) -> str | None:
    """Returns why a model that has a compiled pass may still depend on the depth or the batch."""
    limit = position_limit(model)
    if (length := rescaling_length(model)) < limit:
        return f"LongRoPE rescales all positions of a batch once a text passes {length:.0f} tokens"
    return explain_undraftable(model, int(min(limit, sys.maxsize)))


def _inspect(model: Any) -> Acceleration:
    reason, unused = explain_uncompiled(model), unused_modules(model)
    left_alone, weights = {}, []
    for name, module in model.named_modules():
        own = list(module.parameters(recurse=False))
        if isinstance(module, PackedExperts | PackedLinear) and module.applies():
            weights += [weight for weight in own if isinstance(weight, StandIn)]
        elif not reason or module in unused or isinstance(module, torch.nn.Embedding):
            continue
        elif type(module).__name__.endswith(("Attention", "GatedDeltaNet")):
            left_alone[name] = reason
        elif any(weight.ndim > 1 for weight in own):
            left_alone[name] = explain_unpacked(module) or "it is not packed"
    if not reason and (caveat := _explain_long_texts(model)):
        left_alone["long texts"] = caveat
    return Acceleration(
        weights=" and ".join(sorted({weight.format for weight in weights})) or "nothing",
        packed_layers=len(weights),
        packed_bytes=sum(packed.nbytes for packed in {weight.packed for weight in weights}),
        has_paged_attention=not reason,
        left_alone=left_alone,
    )


class LiveAcceleration(Acceleration):
    """Follows its model, which hooks, adapters and new layers may change at any time."""

    def __init__(self, model: Any) -> None:
        # A strong reference would keep the weights until the garbage collector runs.
        vars(self).update(_model=weakref.ref(model), _latest=None)

    def snapshot(self) -> Acceleration:
        own = vars(self)
        if (model := own["_model"]()) is not None:
            own["_latest"] = _inspect(model)
        latest: Acceleration = own["_latest"]
        return latest

    def announce(self) -> None:
        report, model = self.snapshot(), vars(self)["_model"]()
        level = logging.INFO if report.is_bit_identical else logging.WARNING
        logging.getLogger("spec_kernels").log(level, "%s: %s", type(model).__name__, report)

    def __getattr__(self, name: str) -> Any:
        if name not in (field.name for field in dataclasses.fields(Acceleration)):
            raise AttributeError(f"an Acceleration has no {name!r}")
        return getattr(self.snapshot(), name)

    def __eq__(self, other: object) -> bool:
        return self.snapshot() == other

    def __repr__(self) -> str:
        return repr(self.snapshot())

    def __str__(self) -> str:
        return str(self.snapshot())

    def __reduce__(self) -> tuple[Any, ...]:
        # A copy of the model gets a report that follows the copy.
        if (model := vars(self)["_model"]()) is None:
            return Acceleration, dataclasses.astuple(self.snapshot())
        return LiveAcceleration, (model,)
