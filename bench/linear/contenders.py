"""A linear layer by our kernels, and by torch in each of its forms."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor

import spec_kernels as sk
from bench.linear.weights import FLOATS, Bind, Call, Contender, Layer


def choose_input_type(format: str) -> str:
    """torch's bf16 layers take bf16, and ggml's others take f32."""
    return "bf16" if format == "bf16" else "f32"


def pack_copies(layer: Layer, format: str) -> list[sk.PackedWeight]:
    weight = layer.make_weight()
    return [sk.pack(weight, format) for _ in range(layer.count_copies(format))]


def _load_ours(format: str, input_type: str, layer: Layer) -> Bind:
    copies = pack_copies(layer, format)

    def bind(x: Tensor) -> list[Call]:
        x = x.to(FLOATS[input_type])
        return [partial(sk.linear, x, packed) for packed in copies]

    return bind


def list_ours(formats: Sequence[str], input_type: str | None) -> list[Contender]:
    return [
        Contender(
            "ours", name, "", partial(_load_ours, name, input_type or choose_input_type(name))
        )
        for name in formats
    ]


def _plain(x: Tensor, weight: Tensor) -> Call:
    return partial(torch.nn.functional.linear, x, weight)


def _swapped(x: Tensor, weight: Tensor) -> Call:
    """BLAS may pick a better kernel for this order. The result is left transposed."""
    columns = x.T
    return lambda: torch.mm(weight, columns).T


def _onednn(x: Tensor, weight: Tensor) -> Call:
    packed = torch.ops.mkldnn._reorder_linear_weight(weight, len(x))
    return partial(torch.ops.mkldnn._linear_pointwise.default, x, packed, None, "none", [], "")


def _mkl(x: Tensor, weight: Tensor) -> Call:
    packed = torch.ops.mkl._mkl_reorder_linear_weight(weight, len(x))
    return partial(torch.ops.mkl._mkl_linear.default, x, packed, weight, None, len(x))


def _load_torch(
    format: str, make_call: Callable[[Tensor, Tensor], Call], is_prepacked: bool, layer: Layer
) -> Bind:
    dtype, count = FLOATS[format], layer.count_copies(format)
    weight = layer.make_weight(dtype)
    # Prepacking makes the copies, anew for each number of rows, as torch.compile would.
    copies = [weight, *(weight if is_prepacked else weight.clone() for _ in range(count - 1))]

    def bind(x: Tensor) -> list[Call]:
        x = x.to(dtype)
        return [make_call(x, copy) for copy in copies]

    return bind


def _has_onednn(format: str) -> bool:
    if not torch.backends.mkldnn.is_available():
        return False
    name = {"f16": "_is_mkldnn_fp16_supported", "bf16": "_is_mkldnn_bf16_supported"}.get(format)
    return name is None or bool(getattr(torch.ops.mkldnn, name)())


def list_torch() -> list[Contender]:
    contenders = []
    for format in FLOATS:
        forms = {"linear": _plain, "swapped": _swapped}
        if _has_onednn(format):
            forms["prepacked for oneDNN"] = _onednn
        if format == "f32" and torch.backends.mkl.is_available() and _has_onednn(format):
            forms["prepacked for MKL"] = _mkl
        for form, make_call in forms.items():
            load = partial(_load_torch, format, make_call, form.startswith("prepacked"))
            contenders.append(Contender("torch", format, form, load))
    return contenders
