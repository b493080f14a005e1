"""The name under which release 0.1.0 pickles a `PackedWeight`."""

from spec_kernels._ops.packed import PackedWeight

__all__ = ["PackedWeight"]
