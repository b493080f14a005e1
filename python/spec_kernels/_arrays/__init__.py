"""The array libraries that callers use, and the devices that their arrays live on."""

from spec_kernels._arrays.devices import CPU, Device, DeviceKind
from spec_kernels._arrays.framework import NUMPY, Framework, adopt_in_place, adopt_uncopied
from spec_kernels._arrays.host import (
    as_float32,
    copy_to_host,
    to_known_kind,
    view_on_host,
    widen_bf16,
)
from spec_kernels._arrays.libraries import choose_device, framework_of, framework_of_ids
from spec_kernels._arrays.types import (
    Array,
    ArrayLike,
    ArrayT,
    Bits,
    HostArray,
    Operand,
    Producer,
    Tensor,
)
from spec_kernels._arrays.views import (
    copy_rows,
    is_torch_tensor,
    library_of,
    rearrange,
    reshape,
    shape_of,
    view_as_integers,
)

__all__ = [
    "CPU",
    "NUMPY",
    "Array",
    "ArrayLike",
    "ArrayT",
    "Bits",
    "Device",
    "DeviceKind",
    "Framework",
    "HostArray",
    "Operand",
    "Producer",
    "Tensor",
    "adopt_in_place",
    "adopt_uncopied",
    "as_float32",
    "choose_device",
    "copy_rows",
    "copy_to_host",
    "framework_of",
    "framework_of_ids",
    "is_torch_tensor",
    "library_of",
    "rearrange",
    "reshape",
    "shape_of",
    "to_known_kind",
    "view_as_integers",
    "view_on_host",
    "widen_bf16",
]
