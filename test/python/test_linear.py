"""`sk.linear`, against torch in float64."""

import re
from functools import partial

import ml_dtypes
import numpy as np
import pytest
import torch
from torch.nn import functional

import spec_kernels as sk
from layers import FLOATS, FORMATS, IN, OUT, WEIGHT_ERRORS, assert_close, draw, group_peaks, product
from spec_kernels._arrays import DeviceKind
from spec_kernels._jit import calls

WEIGHT, BIAS, X = draw(OUT, IN) / 8, draw(OUT), draw(5, IN)
ACTIVATIONS = {
    "gelu": functional.gelu,
    "gelu_tanh": partial(functional.gelu, approximate="tanh"),
    "silu": functional.silu,
    "relu": functional.relu,
}

each_format = pytest.mark.parametrize("format", FORMATS)


@each_format
def test_each_format(format, device):
    packed = sk.pack(WEIGHT, format)
    assert_close(sk.linear(X, packed, device=device), product(X, packed))


@pytest.mark.parametrize("format", ["f16", "bf16", "int4"])
def test_narrow_inputs_give_their_own_type(format, device):
    dtype = FLOATS.get(format, torch.bfloat16)
    packed, x, bias = sk.pack(WEIGHT, format), X.to(dtype), torch.nn.Parameter(BIAS.to(dtype))
    y = sk.linear(x, packed, bias, device=device)
    assert (y.dtype, y.requires_grad) == (dtype, False)
    assert_close(y, product(x, packed) + bias)


def test_dtype_keeps_the_sums_unrounded():
    packed, x = sk.pack(WEIGHT), X.bfloat16()
    y = sk.linear(x, packed, dtype=torch.float32)
    assert y.dtype == torch.float32
    assert_close(y, product(x, packed))


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_activations(activation, device):
    packed = sk.pack(WEIGHT)
    y = sk.linear(X, packed, BIAS, activation=activation, device=device)
    assert_close(y, ACTIVATIONS[activation](product(X, packed) + BIAS))


@pytest.mark.parametrize(
    ("format", "device"), [("bf16", "cpu"), ("int4", "sim"), ("int8", "reference")]
)
def test_a_gated_layer(format, device):
    gate, up = sk.pack(WEIGHT, format), sk.pack(draw(OUT, IN, seed=1) / 8, format)
    up_bias = draw(OUT, seed=1)
    y = sk.linear(X, gate, BIAS, activation="silu", up=up, up_bias=up_bias, device=device)
    assert_close(y, functional.silu(product(X, gate) + BIAS) * (product(X, up) + up_bias))


@pytest.mark.parametrize(("format", "typical"), [("int8", 0.008), ("int4", 0.1)])
def test_quantised_results_keep_their_stated_error(format, typical, device):
    packed, exact = sk.pack(WEIGHT, format), X.double() @ WEIGHT.double().T
    error = sk.linear(X, packed, device=device) - exact
    of_weights = X.abs() @ (WEIGHT_ERRORS[format] * group_peaks(WEIGHT)).T
    of_inputs = group_peaks(X) / 254 @ packed.unpack().abs().T
    assert (error.abs() <= of_weights + of_inputs).all()
    assert error.norm() < typical * exact.norm()


@pytest.mark.parametrize("format", ["bf16", "int4"])
def test_the_head_of_gpt2(format):
    weight, x = draw(50257, 768, dtype=torch.bfloat16), draw(5, 768)
    packed = sk.pack(weight, format)
    assert packed.data.data_ptr() % 2**21 == 0
    assert_close(sk.linear(x, packed), product(x, packed))


def test_the_smallest_layer():
    packed = sk.pack(np.float32([[3]]), "f32")
    assert sk.linear(np.float32([[2], [-1]]), packed).tolist() == [[6], [-3]]


@each_format
def test_a_rows_bits_do_not_depend_on_the_other_rows(format):
    packed, x = sk.pack(WEIGHT, format), draw(130, IN)
    alone = torch.stack([sk.linear(row, packed) for row in x])
    assert_close(alone, product(x, packed))
    for rows in (*range(1, 71), 130):
        assert sk.linear(x[:rows], packed).equal(alone[:rows]), rows


@pytest.mark.parametrize("format", ["bf16", "int4"])
def test_a_rows_bits_are_the_same_in_each_gpu_variant(format):
    packed, x = sk.pack(WEIGHT, format), draw(130, IN, dtype=torch.bfloat16)
    whole = sk.linear(x, packed, dtype="f32", device="sim")
    assert_close(whole, product(x, packed))
    for rows in (1, 8, 9, 16, 17, 32, 33, 64, 65):
        assert sk.linear(x[-rows:], packed, dtype="f32", device="sim").equal(whole[-rows:]), rows


@pytest.mark.parametrize("format", ["bf16", "int4"])
def test_bits_do_not_depend_on_the_threads(format):
    packed, x = sk.pack(draw(1100, 2100), format), draw(130, 2100)
    threads, results = torch.get_num_threads(), []
    try:
        for count in (1, 2, 3, 7):
            torch.set_num_threads(count)
            results.append(torch.cat([sk.linear(x[:5], packed), sk.linear(x, packed)]))
    finally:
        torch.set_num_threads(threads)
    assert all(y.equal(results[0]) for y in results[1:])
    assert_close(results[0][5:], product(x, packed))


@each_format
def test_a_row_with_a_nan_fails_alone(format, device):
    packed, x = sk.pack(WEIGHT, format), X.clone()
    x[1, 0] = x[3, -1] = torch.nan
    y = sk.linear(x, packed, device=device)
    assert y[1::2].isnan().all()
    assert y[::2].equal(sk.linear(X, packed, device=device)[::2])


@pytest.mark.parametrize("leading", [(), (0,), (2, 0), (1, 1), (2, 1, 3)])
def test_any_leading_dimensions(leading, device):
    packed, x = sk.pack(WEIGHT), draw(*leading, IN)
    y = sk.linear(x, packed, device=device)
    torch.testing.assert_close(y, product(x, packed).float())


@pytest.mark.parametrize(
    "disguise",
    [
        lambda x: functional.pad(x, (0, 4), value=torch.nan)[:, :IN],
        lambda x: functional.pad(x, (1, 2), value=torch.nan)[:, 1:-2],
        lambda x: x.T.contiguous().T,
        lambda x: x.numpy()[::-1].copy()[::-1],
        lambda x: torch._neg_view(-x),
        lambda x: x.clone().requires_grad_(),
    ],
    ids=["padded", "misaligned", "transposed", "reversed", "negated", "with a gradient"],
)
def test_inputs_are_read_by_their_values(disguise, device):
    packed = sk.pack(WEIGHT)
    y = sk.linear(disguise(X), packed, device=device)
    np.testing.assert_array_equal(y, sk.linear(X, packed, device=device))


@pytest.mark.parametrize("weight", [WEIGHT, WEIGHT.numpy()], ids=["torch", "numpy"])
def test_results_are_of_the_inputs_kind(weight):
    packed, x, bias = sk.pack(weight), X.bfloat16()[None], BIAS.bfloat16()
    in_torch = sk.linear(x, packed, bias)
    in_numpy = sk.linear(x.float().numpy().astype(ml_dtypes.bfloat16), packed, bias)
    assert in_numpy.dtype == ml_dtypes.bfloat16
    assert torch.from_numpy(in_numpy.astype(np.float32)).equal(in_torch.float())


def test_on_the_cpu_a_shape_compiles_once(monkeypatch):
    sk.linear(X[:1], sk.pack(WEIGHT))
    monkeypatch.setattr(calls, "load_library", None)
    for leading in (9,), (3, 11), (200,):
        sk.linear(draw(*leading, IN), sk.pack(-WEIGHT))


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"x": X[:, 1:]}, ValueError, "number of inputs is 99 in 'x', but 100 in 'packed'"),
        ({"x": X[0, 0]}, ValueError, "'x' must be [..., in]"),
        ({"x": X.double()}, TypeError, "'x' must be float32 or float16 or bfloat16"),
        ({"packed": WEIGHT}, TypeError, "a PackedWeight, which sk.pack makes, not Tensor"),
        ({"bias": BIAS[1:]}, ValueError, "130 in 'packed', but 129 in 'bias'"),
        ({"bias": BIAS[None]}, ValueError, "'bias' must be [out], but it is [1, 130]"),
        ({"bias": BIAS.double()}, TypeError, "but it is float64"),
        ({"up": WEIGHT}, TypeError, "'up' must be a PackedWeight"),
        ({"up_bias": BIAS}, ValueError, "up_bias needs up"),
        ({"activation": "tanh"}, ValueError, "'relu'], not 'tanh'"),
        ({"dtype": torch.int8}, TypeError, "dtype must be float32 or"),
        ({"device": "tpu"}, ValueError, "device must be"),
    ],
)
def test_wrong_arguments(changes, error, message):
    with pytest.raises(error, match=re.escape(message)):
        sk.linear(**{"x": X, "packed": sk.pack(WEIGHT)} | changes)


@pytest.mark.parametrize(("outputs", "format"), [(OUT, "f16"), (OUT - 1, "bf16")])
def test_up_must_be_like_the_weights_even_where_its_storage_is(outputs, format):
    message = f"'up' must be bf16 [130, 100] as 'packed' is, but it is {format} [{outputs}, 100]"
    with pytest.raises(ValueError, match=re.escape(message)):
        sk.linear(X, sk.pack(WEIGHT), up=sk.pack(WEIGHT[:outputs], format))


def test_weights_on_another_device_are_refused():
    packed = sk.pack(WEIGHT)
    packed._device = (DeviceKind.CUDA, 1)
    with pytest.raises(ValueError, match=r"is on cuda:1, but 'x' is on cpu.*packed\.to\('cpu'\)"):
        sk.linear(X, packed)
