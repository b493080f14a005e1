"""What `sk.pack` keeps of the weights, and what a `PackedWeight` can do."""

import copy
import gc
import pickle
import re
import tracemalloc
import weakref

import ml_dtypes
import numpy as np
import pytest
import torch

import spec_kernels as sk
from layers import FLOATS, FORMATS, IN, OUT, WEIGHT_ERRORS, draw, group_peaks
from spec_kernels._ops import pack as pack_module

WEIGHT = draw(OUT, IN)


def address(packed):
    return np.asarray(packed.data).ctypes.data


@pytest.mark.parametrize("format", FLOATS)
def test_float_formats_round_as_torch_does(format):
    assert sk.pack(WEIGHT, format).unpack().equal(WEIGHT.to(FLOATS[format]).float())


@pytest.mark.parametrize("format", WEIGHT_ERRORS)
def test_integer_formats_keep_their_stated_error(format):
    weight = WEIGHT * torch.logspace(-20, 20, OUT)[:, None]
    weight[1], weight[2], weight[3, ::2] = weight[1].abs(), 0, -weight[3, 1::2]
    error = (sk.pack(weight, format).unpack() - weight).abs()
    bound = WEIGHT_ERRORS[format] * group_peaks(weight)
    assert (error <= bound).all()
    assert (error > 0.9 * bound).any()


def test_a_weight_that_is_not_finite_spoils_only_its_group():
    weight = WEIGHT.clone()
    weight[5, 40], weight[129, 99] = torch.inf, torch.nan
    assert sk.pack(weight, "int4").unpack().isnan().equal(~group_peaks(weight).isfinite())


LARGEST = float(np.finfo(np.float32).max)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("format", "fits", "overflows"),
    [
        ("f16", 65519, 65520),
        ("bf16", 3.396e38, 3.397e38),
        ("int8", 3.38e38, LARGEST),
        ("int4", 3.38e38, LARGEST),
    ],
)
def test_a_finite_weight_that_overflows_its_format_is_refused(format, fits, overflows, sign):
    weight = WEIGHT.clone()
    weight[0, 0], weight[-1, -1] = torch.inf, sign * fits
    assert sk.pack(weight, format).unpack()[-1, -1] == pytest.approx(sign * fits, rel=0.01)
    weight[-1, -1] = sign * overflows
    message = f"a weight of {sign * overflows:.6g} is too large for the format '{format}'"
    with pytest.raises(ValueError, match=re.escape(message)):
        sk.pack(weight, format)


@pytest.mark.parametrize(
    "disguise",
    [
        lambda weight: torch.nn.Parameter(weight.bfloat16()),
        lambda weight: weight.numpy().astype(ml_dtypes.bfloat16),
        lambda weight: np.asfortranarray(weight),
    ],
)
def test_an_overflow_is_found_in_any_kind_of_weight(disguise):
    weight = WEIGHT.clone()
    weight[70, 3] = 2**17
    with pytest.raises(ValueError, match="a weight of 131072 is too large"):
        sk.pack(disguise(weight), "f16")


@pytest.mark.parametrize(("format", "large"), [("f16", -1e5), ("int4", LARGEST)])
def test_an_overflow_is_found_in_torchs_words_as_on_a_gpu(format, large, monkeypatch):
    monkeypatch.setattr(pack_module, "allocate_words", lambda shape: torch.empty(shape).int())
    weight = WEIGHT.clone()
    sk.pack(weight, format)
    weight[70, 3] = large
    with pytest.raises(ValueError, match="too large"):
        sk.pack(weight, format)


@pytest.mark.parametrize("device", ["sim", "reference"])
@pytest.mark.parametrize("format", ["bf16", "int4"])
def test_every_device_packs_alike(format, device):
    assert sk.pack(WEIGHT, format, device=device).data.equal(sk.pack(WEIGHT, format).data)


@pytest.mark.parametrize(
    "disguise",
    [
        torch.nn.Parameter,
        lambda weight: torch.nn.Parameter(weight.T.contiguous()).T,
        lambda weight: weight.repeat_interleave(2, 1)[:, ::2],
        lambda weight: torch._neg_view(-weight),
        lambda weight: weight.numpy()[::-1].copy()[::-1],
        lambda weight: np.asfortranarray(weight),
        lambda weight: weight.bfloat16(),
        lambda weight: weight.numpy().astype(ml_dtypes.bfloat16).T.copy().T,
        lambda weight: weight.numpy().astype(np.float16),
    ],
)
def test_weights_are_read_by_their_values(disguise):
    weight = (16 * WEIGHT).round() / 16
    packed = sk.pack(disguise(weight), "int8")
    np.testing.assert_array_equal(packed.data, sk.pack(weight, "int8").data)


@pytest.mark.parametrize("format", FORMATS)
def test_numpy_weights_unpack_in_numpy(format):
    unpacked = sk.pack(WEIGHT.numpy(), format).unpack()
    assert isinstance(unpacked, np.ndarray)
    assert torch.from_numpy(unpacked).equal(sk.pack(WEIGHT, format).unpack())


def test_a_transposed_weight_is_not_copied():
    weight = WEIGHT.T.contiguous().numpy().T
    sk.pack(weight, "int8")
    tracemalloc.start()
    sk.pack(weight, "int8")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < weight.nbytes


@pytest.mark.parametrize("convert", [torch.clone, lambda weight: weight.numpy().copy()])
def test_the_weight_is_left_alone_and_let_go(convert):
    weight = convert(WEIGHT)
    packed = sk.pack(weight, "f32")
    np.testing.assert_array_equal(weight, WEIGHT)
    weight[...] = 0
    reference = weakref.ref(weight)
    del weight
    gc.collect()
    assert reference() is None
    np.testing.assert_array_equal(packed.unpack(), WEIGHT)


@pytest.mark.parametrize(
    ("spelling", "format"),
    [
        ("bfloat16", "bf16"),
        ("i4", "int4"),
        (torch.float16, "f16"),
        (torch.int8, "int8"),
        (np.float32, "f32"),
        (np.dtype("f2"), "f16"),
        (ml_dtypes.bfloat16, "bf16"),
    ],
)
def test_formats_have_other_spellings(spelling, format):
    assert sk.pack(WEIGHT, spelling).format == format


def test_what_a_packed_weight_says_of_itself():
    packed = sk.pack(WEIGHT, "int4")
    # Each of 3 x 4 blocks has 64 x 32 codes and 64 scales.
    assert (
        repr(packed) == "PackedWeight(shape=(130, 100), format='int4', nbytes=13824, device='cpu')"
    )
    assert (packed.data.shape, packed.data.dtype) == ((3, 1152), torch.int32)
    assert packed.to("cpu") is packed
    with pytest.raises(ValueError, match="not on 'meta'"):
        packed.to("meta")


@pytest.mark.parametrize("weight", [WEIGHT, WEIGHT.numpy()], ids=["torch", "numpy"])
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda p: pickle.loads(pickle.dumps(p))])
def test_copies_are_equal_and_aligned(duplicate, weight):
    packed, x = sk.pack(weight, "int4"), draw(2, IN)
    copies = [duplicate(packed) for _ in range(8)]
    assert {address(own) % 64 for own in (packed, *copies)} == {0}
    assert address(copies[0]) != address(packed)
    assert type(copies[0].data) is type(weight)
    assert sk.linear(x, copies[0]).equal(sk.linear(x, packed))


def test_sharing_the_data_with_another_process_leaves_the_weights_alone():
    packed, x = sk.pack(draw(1024, 1024), "f32"), draw(1, 1024)
    expected = sk.linear(x, packed)
    packed.data.share_memory_().zero_()
    packed.__getstate__()["data"].share_memory_().zero_()
    assert sk.linear(x, packed).equal(expected)


def test_weights_are_rebuilt_from_their_data():
    packed, x = sk.pack(WEIGHT, "int4"), draw(2, IN)
    rebuilt = sk.PackedWeight.from_data(packed.data.numpy(), packed.shape, "int4")
    assert sk.linear(x, rebuilt).equal(sk.linear(x, packed))
    with pytest.raises(ValueError, match=r"must be int32 \[3, 2176\], but it is int32 \[3, 1152"):
        sk.PackedWeight.from_data(packed.data, packed.shape, "int8")


def test_a_pickle_of_a_later_version_is_refused():
    packed = sk.pack(WEIGHT)
    with pytest.raises(ValueError, match="have version 2"):
        packed.__setstate__(packed.__getstate__() | {"version": 2})


@pytest.mark.parametrize(
    ("weight", "format", "error", "message"),
    [
        (WEIGHT.to("meta"), "f32", ValueError, "'weight' must be on the CPU or a CUDA GPU"),
        (WEIGHT, "nf4", ValueError, "'int4'], not 'nf4'"),
        (WEIGHT, torch.float64, ValueError, "not torch.float64"),
        (WEIGHT.double(), "f32", TypeError, "but it is float64"),
        (WEIGHT.to(torch.int8), "int8", TypeError, "'weight' must be float32 or"),
        ([[1.0]], "f32", TypeError, "'weight' must be a NumPy array"),
        (WEIGHT[0], "f32", ValueError, "must be [out, in], but it is [100]"),
        (WEIGHT[:0], "f32", ValueError, "outputs of 'weight' must be from 1 to 4194304, not 0"),
        (WEIGHT[:, :1].expand(-1, 2**20 + 1), "f32", ValueError, "from 1 to 1048576"),
    ],
)
def test_wrong_arguments(weight, format, error, message):
    with pytest.raises(error, match=re.escape(message)):
        sk.pack(weight, format)
