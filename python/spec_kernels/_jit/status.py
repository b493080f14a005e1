"""The array that a caller passes to learn which requests failed."""

from spec_kernels._arrays import (
    Array,
    DeviceKind,
    Framework,
    Operand,
    Producer,
    adopt_in_place,
    shape_of,
    view_on_host,
)


def read_status(status: Producer, framework: Framework, found: Operand) -> Array:
    """Returns a view that can be assigned the kernel's own status, `found`, or raises."""
    view = adopt_in_place("status", status)
    dtype = "a float" if isinstance(view, tuple) else str(view.dtype).removeprefix("torch.")
    if isinstance(view, tuple) or dtype not in ("int32", "int64"):
        raise TypeError(f"'status' must be int32 or int64, but it is {dtype}")
    (batch,) = shape_of(found)
    if view.shape != (batch,):
        raise ValueError(f"'status' must be [B] with B = {batch}, but it is {list(view.shape)}")
    on_host = view_on_host(view)
    if (on_host is None) == (framework.device[0] == DeviceKind.CPU):
        raise ValueError("'status' must be on the device of the other arrays")
    return view if on_host is None else on_host
