"""What `accelerate` did to a model."""

from collections import defaultdict
from dataclasses import dataclass


@dataclass(frozen=True)
class Acceleration:
    """An accelerated model's `acceleration`. Print it for a summary."""

    weights: str
    """The format of the packed weights."""
    packed_layers: int
    packed_bytes: int
    has_paged_attention: bool
    """Whether a pass is one compiled program. If not, drafts are chains on transformers' cache."""
    left_alone: dict[str, str]
    """Unless the pass is compiled, why each attention or unpacked matrix runs in torch, by name."""

    @property
    def is_bit_identical(self) -> bool:
        """Whether `generate` gets the same logits at any depth and in any batch."""
        return self.has_paged_attention and not self.left_alone

    def __str__(self) -> str:
        size = f"{self.packed_bytes / 1e6:,.1f} MB"
        lines = [f"{self.packed_layers} linear layers are packed as {self.weights} ({size})."]
        names = defaultdict(list)
        for name, reason in self.left_alone.items():
            names[reason].append(name)
        for reason, (first, *others) in names.items():
            more = f" and {len(others)} more" if others else ""
            lines.append(f"Left alone: {first}{more}, as {reason}.")
        lines.append(
            "A pass is one compiled program, so output is bit-identical at any depth and batch."
            if self.is_bit_identical
            else "Depth and batch can change how logits round, and so a near-tie."
        )
        return "\n".join(lines)
