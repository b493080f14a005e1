"""The norms and rotary embedding, against torch's and transformers' own layers."""

import numpy as np
import pytest
import torch
from transformers import LlamaConfig
from transformers.models.gemma.modeling_gemma import GemmaRMSNorm
from transformers.models.gptj import modeling_gptj
from transformers.models.llama import modeling_llama

import spec_kernels as sk

SIZE = 72
DEVICES = ["cpu", "sim", "reference"]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("device", DEVICES)
def test_layer_norm_equals_torch(device):
    # A GPU cannot read these rows where they lie.
    x = torch.randn(2, 3, SIZE + 1)[..., 1:] + 3
    weight, bias = torch.randn(2, SIZE + 1)[:, 1:]
    expected = torch.nn.functional.layer_norm(x, [SIZE], weight, bias, 0.1)
    torch.testing.assert_close(sk.layer_norm(x, weight, bias, epsilon=0.1, device=device), expected)


@pytest.mark.parametrize("shape", [(SIZE,), (0, SIZE), (5, SIZE), (2, 1, 3, 2, SIZE)])
def test_rms_norm_takes_numpy_arrays_of_any_rank(shape):
    x = np.random.default_rng(0).normal(size=shape).astype(np.float16)
    found, wide = sk.rms_norm(x, epsilon=0.5, dtype="float32"), x.astype(float)
    assert (found.dtype, found.shape) == (np.float32, shape)
    np.testing.assert_allclose(found, wide / np.sqrt((wide**2).mean(-1)[..., None] + 0.5), 1e-6)


@pytest.mark.parametrize(
    ("layer", "flag"), [(modeling_llama.LlamaRMSNorm, "round_first"), (GemmaRMSNorm, "plus_one")]
)
def test_rms_norm_rounds_as_transformers_does(layer, flag):
    norm, x = layer(SIZE, 1e-6).bfloat16(), torch.randn(40, SIZE).bfloat16()
    torch.nn.init.normal_(norm.weight)
    found, expected = sk.rms_norm(x, norm.weight, epsilon=1e-6, **{flag: True}), norm(x).detach()
    torch.testing.assert_close(found, expected)
    # Another order of rounding would change about a quarter of the numbers.
    assert (found != expected).float().mean() < 0.01


@pytest.mark.parametrize("device", DEVICES)
def test_rotary_equals_transformers_with_yarn(device):
    yarn = {"rope_type": "yarn", "rope_theta": 1e4, "factor": 4.0}
    config = LlamaConfig(head_dim=SIZE, rope_parameters=yarn)
    rope = modeling_llama.LlamaRotaryEmbedding(config)
    x, positions = torch.randn(2, 5, 3, SIZE), torch.randint(8000, (2, 5))
    expected, _ = modeling_llama.apply_rotary_pos_emb(x, x, *rope(x, positions), unsqueeze_dim=2)
    assert rope.attention_scaling > 1
    found = sk.rotary(x, positions, rope.inv_freq, scale=rope.attention_scaling, device=device)
    torch.testing.assert_close(found, expected)


def test_interleaved_rotary_turns_part_of_a_head_as_gptj_does():
    x, positions, frequencies = torch.randn(5, 3, SIZE), torch.arange(5) * 7, torch.rand(8)
    angles = (positions[:, None] * frequencies)[None]
    turned = modeling_gptj.apply_rotary_pos_emb(x[None, ..., :16], angles.sin(), angles.cos())
    found = sk.rotary(x, positions, frequencies, interleaved=True)
    torch.testing.assert_close(found, torch.cat([turned[0], x[..., 16:]], -1))


ROW, HEADS, POSITIONS = torch.ones(SIZE), torch.ones(2, 3, 8), [0, 1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sk.rms_norm(ROW, epsilon=-1), "epsilon must be 0 or more"),
        (lambda: sk.rms_norm(ROW[0], epsilon=0), r"'x' must be \[..., X\]"),
        (lambda: sk.rms_norm(ROW, epsilon=0, plus_one=True), "plus_one needs a weight"),
        (lambda: sk.rms_norm(ROW, ROW, epsilon=0, plus_one=True, round_first=True), "not both"),
        (lambda: sk.layer_norm(ROW, None, ROW[1:], epsilon=0), "72 in 'x', but 71 in 'bias'"),
        (lambda: sk.rotary(HEADS, [0], [1.0]), r"'positions' must be \[2\]"),
        (lambda: sk.rotary(HEADS[..., 1:], POSITIONS, [1.0]), "even size, not 7"),
        (lambda: sk.rotary(HEADS, POSITIONS, [1.0] * 5), "4 pairs, but 'frequencies' has 5"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
