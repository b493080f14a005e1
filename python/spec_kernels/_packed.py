"""Weights in the form that linear kernels stream. Pickles name this module, so it stays here."""

import importlib
from typing import Any

from spec_kernels._arrays import (
    CPU,
    Array,
    Device,
    Framework,
    framework_of,
    is_torch_tensor,
    library_of,
)
from spec_kernels._arrays.pages import allocate_words
from spec_kernels._support.extras import require_models
from spec_kernels._support.limits import MAX_INPUTS, MAX_VOCABULARY, PANEL_OUTPUTS, check_integer
from spec_kernels._types import packing
from spec_kernels._types.packing import PackedType

_STATE_VERSION = 1


def _name(device: Device) -> str:
    return "cpu" if device[0] is CPU else f"cuda:{device[1]}"


def check_type(source: str, outputs: object, inputs: object, format: object) -> PackedType:
    return PackedType(
        check_integer(f"the outputs of '{source}'", outputs, 1, MAX_VOCABULARY),
        check_integer(f"the inputs of '{source}'", inputs, 1, MAX_INPUTS),
        packing.read_format(format),
    )


def _copy_to_pages(data: Array) -> Array:
    copy = allocate_words(tuple(data.shape))
    if is_torch_tensor(data):
        library_of(data).from_numpy(copy).copy_(data)
    else:
        copy[...] = data
    return copy


class PackedWeight:
    """The weights of a linear layer, as `pack` returns them. One layout serves every device."""

    __slots__ = ("__weakref__", "_device", "_is_torch", "_type", "_words")

    def __init__(self, words: Array, type_: PackedType, is_torch: bool) -> None:
        # On the host a NumPy array owns the memory. It is the quickest to hand to a kernel, and
        # torch would free a tensor's memory on sharing it with another process.
        self._words, self._type, self._is_torch = words, type_, is_torch
        self._device = framework_of("data", words).device

    @classmethod
    def from_data(cls, data: Array, shape: tuple[int, int], format: object) -> "PackedWeight":
        """Rebuilds weights from their `data`, `shape` and `format`. Host data is copied."""
        type_ = check_type("shape", *shape, format)
        is_on_host = framework_of("data", data).device[0] is CPU
        dtype = str(data.dtype).removeprefix("torch.")
        if (dtype, tuple(data.shape)) != ("int32", type_.storage_shape):
            raise ValueError(
                f"'data' of {type_} must be int32 {list(type_.storage_shape)}, "
                f"but it is {dtype} {list(data.shape)}"
            )
        return cls(_copy_to_pages(data) if is_on_host else data, type_, is_torch_tensor(data))

    @property
    def shape(self) -> tuple[int, int]:
        """(out, in)."""
        return self._type.outputs, self._type.inputs

    @property
    def format(self) -> str:
        """One of "f32", "f16", "bf16", "int8" and "int4"."""
        return self._type.format

    @property
    def data(self) -> Any:
        """The int32 [panels, words] storage, which a C entry point takes."""
        if self._is_torch and self._device[0] is CPU:
            return importlib.import_module("torch").from_numpy(self._words)
        return self._words

    @property
    def nbytes(self) -> int:
        return int(self._words.nbytes)

    @property
    def device(self) -> str:
        """Where `data` is: "cpu" or "cuda:N"."""
        return _name(self._device)

    def __repr__(self) -> str:
        return (
            f"PackedWeight(shape={self.shape}, format={self.format!r}, "
            f"nbytes={self.nbytes}, device={self.device!r})"
        )

    def to(self, device: Any) -> "PackedWeight":
        """Returns these weights on a torch device. They are copied unless they are there."""
        require_models("PackedWeight.to", ["torch"])
        torch = importlib.import_module("torch")
        device = torch.device(device)
        if device.type not in ("cpu", "cuda"):
            raise ValueError(f"packed weights can be on the CPU or a CUDA GPU, not on '{device}'")
        tensor = torch.from_dlpack(self._words)
        if device.type == "cpu":
            moved = _copy_to_pages(tensor) if tensor.is_cuda else tensor
        else:
            moved = tensor.to(device)
        return self if moved is tensor else PackedWeight(moved, self._type, is_torch=True)

    def unpack(self) -> Any:
        """Returns the float32 [out, in] weights that these stand for, of `data`'s kind."""
        return packing.unpack(self.data, self._type)

    def __getstate__(self) -> dict[str, Any]:
        return {"version": _STATE_VERSION, **self._type._asdict(), "data": self.data}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["version"] > _STATE_VERSION:
            raise ValueError(
                f"these packed weights have version {state['version']}, "
                f"but this release reads up to {_STATE_VERSION}"
            )
        shape = state["outputs"], state["inputs"]
        read = PackedWeight.from_data(state["data"], shape, state["format"])
        PackedWeight.__init__(self, read._words, read._type, read._is_torch)


def view_panels(packed: PackedWeight, start: int, stop: int) -> PackedWeight:
    """Returns the outputs from `start`, which begins a panel, to `stop` without a copy."""
    if (start, stop) == (0, packed.shape[0]):
        return packed
    words = packed._words[start // PANEL_OUTPUTS : -(-stop // PANEL_OUTPUTS)]
    return PackedWeight(words, packed._type._replace(outputs=stop - start), packed._is_torch)


def view_data(data: Array, shape: tuple[int, int], format: object) -> PackedWeight:
    """Like `from_data` for a tensor, with no copy. A call checks the tensor's type and shape."""
    return PackedWeight(data, check_type("shape", *shape, format), is_torch=False)


def check_packed(name: str, packed: object) -> PackedWeight:
    if not isinstance(packed, PackedWeight):
        raise TypeError(
            f"'{name}' must be a PackedWeight, which sk.pack makes, not {type(packed).__name__}"
        )
    return packed


def add_packed(
    inputs: dict[str, object], framework: Framework, name: str, given: object
) -> PackedType:
    packed = given if type(given) is PackedWeight else check_packed(name, given)
    if packed._device != framework.device:
        wanted = _name(framework.device)
        raise ValueError(
            f"'{name}' is on {packed.device}, but '{next(iter(inputs))}' is on {wanted}; "
            f"move it with {name}.to({wanted!r})"
        )
    inputs[name] = packed._words
    return packed._type
