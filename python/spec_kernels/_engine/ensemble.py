"""A target with its drafter, as the engine takes them."""

import json
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from spec_kernels import _native
from spec_kernels._arrays import NUMPY, Framework, framework_of
from spec_kernels._engine.parts import StepForm, write_host_part, write_sampling_part
from spec_kernels._engine.streams import wait_for_torch
from spec_kernels._jit.calls import find_device, find_program

if TYPE_CHECKING:
    from spec_kernels._engine.member import Member


class Part(NamedTuple):
    source: str
    flag: str
    is_for_host: bool = False


@dataclass(eq=False)
class Ensemble:
    target: "Member"
    draft: "Member | None"
    drafter: str
    """"none", "ngram", "model", "copy", "head", or "host" for a `Drafter`."""
    shape: _native.Shape
    stages: tuple[str, ...]
    drafting: str = "coupled"
    logprobs: str = "raw"

    @property
    def drawing(self) -> str:
        """Siblings cannot all take the target's noise."""
        is_chosen = self.drafting == "greedy" or (self.drafting == "coupled" and self.shape.is_tree)
        return "coupled" if not self.draft else "likeliest" if is_chosen else self.drafting

    def describe(self) -> dict[str, Any]:
        recipe = {
            "target": self.target.describe(),
            "drafter": self.drafter,
            "drawing": self.drawing,
        }
        return recipe | ({"draft": self.draft.describe()} if self.draft else {})

    def write_part(self, name: str, size: int) -> Part:
        owner, _, own_name = name.rpartition(".")
        if owner == "host":
            return Part(write_host_part(own_name), "--depths=0", is_for_host=True)
        if member := {"target": self.target, "draft": self.draft}.get(owner):
            source, depths = member.write_part(own_name, size)
            return Part(source, f"--depths={','.join(map(str, depths))}")
        form = StepForm(
            self.target.logits,
            self.draft.logits if self.draft else None,
            self.stages,
            tuple(self.shape.parents) if self.shape.is_tree else None,
            self.drawing,
            self.logprobs,
        )
        source, depth = write_sampling_part(name, size, form)
        return Part(source, f"--depths={depth}")

    def gather_resources(self, asked: dict[str, Part] | None = None) -> _native.Resources:
        """The engine compiles each part when it asks for it. `asked` gets those."""
        import torch

        device = self.target.model.device
        framework: Framework = framework_of("model", torch.empty(0, device=device))

        def load(name: str, size: int) -> _native.Library:
            part = self.write_part(name, size)
            if asked is not None:
                asked[f"{name}:{size}"] = part
            return find_program(part.source, part.flag, NUMPY if part.is_for_host else framework)

        weights = self.target.list_arrays(), self.draft.list_arrays() if self.draft else {}
        wait_for_torch(device)
        recipe, (kind, index) = json.dumps(self.describe()), find_device(framework)
        return _native.Resources.gather(recipe, kind, index, *weights, framework.lender, load)
