"""The norms and rotary embedding against transformers' own modules, on strided tensors."""

import subprocess

import pytest
import torch
from transformers import LlamaConfig
from transformers.models.gemma3.modeling_gemma3 import Gemma3RMSNorm
from transformers.models.llama import modeling_llama as llama
from transformers.models.olmo2.modeling_olmo2 import Olmo2RMSNorm

import spec_kernels as sk
from spec_kernels._jit.cache import COMPILER

NORMS = {
    "llama": (llama.LlamaRMSNorm, "round_first"),
    "gemma": (Gemma3RMSNorm, "plus_one"),
    "olmo": (Olmo2RMSNorm, ""),
}
NORM = """
func.func @{name}(%x: !states, %weight: tensor<200xbf16>) -> !states {{
  %y = spec.rms_norm %x : !states -> !states epsilon(1.0e-6)
      weight(%weight : tensor<200xbf16>) {clause}
  return %y : !states
}}
"""
SOURCE = """
!states = tensor<?x?x200xbf16>
!rows = tensor<?x200xf32>
!row = tensor<200xf32>
!heads = tensor<?x?x3x64xf32>

func.func @layer(%x: !rows, %weight: !row, %bias: !row) -> !rows {
  %y = spec.layer_norm %x : !rows -> !rows epsilon(1.0e-5) weight(%weight : !row) bias(%bias : !row)
  return %y : !rows
}

func.func @rotary(%x: !heads, %ids: tensor<?x?xi64>, %f: tensor<32xf32>, %scale: f32) -> !heads {
  %y = spec.rotary %x, %ids, %f : !heads, tensor<?x?xi64>, tensor<32xf32> scale(%scale)
  return %y : !heads
}
""" + "".join(NORM.format(name=name, clause=clause) for name, (_, clause) in NORMS.items())

ORIGINAL = {"original_max_position_embeddings": 4096}
ROPE_TYPES = {
    "default": {},
    "linear": {"factor": 4.0},
    "llama3": {"factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0, **ORIGINAL},
    "yarn": {"factor": 32.0, **ORIGINAL},
    "longrope": {"factor": 32.0, "short_factor": [1.0] * 32, "long_factor": [1.5] * 32, **ORIGINAL},
}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    built = tmp_path_factory.mktemp("norms") / "libnorms.so"
    command = [COMPILER, "-", "--target=cpu,sm_80", "--ptxas=none", "-o", built]
    subprocess.run(command, input=SOURCE, text=True, check=True)
    return built


@pytest.fixture
def library(path, device):
    torch.manual_seed(0)
    return sk.Library(path, device)


@pytest.mark.parametrize("name", NORMS)
@torch.no_grad()
def test_each_order_of_rounding_is_its_model_s(library, name):
    module = NORMS[name][0](200, eps=1e-6).bfloat16()
    module.weight.normal_()
    x = torch.randn(5, 4, 400).bfloat16().transpose(0, 1)[..., 200:]
    (y,) = library[name](x, module.weight.detach())
    # Only a sum's last bit can tip a rounding. Another order would change a quarter of them.
    assert (y != module(x)).float().mean() < 0.002
    torch.testing.assert_close(y, module(x))


def test_layer_norm_is_torch_s(library):
    x, weight, bias = (torch.randn(14, 200) + 1e4)[::2], torch.randn(200), torch.randn(200)
    (y,) = library.layer(x, weight, bias)
    right = torch.nn.functional.layer_norm(x.double(), [200], weight.double(), bias.double())
    torch.testing.assert_close(y.double(), right, rtol=0, atol=2e-6)


@pytest.mark.parametrize("rope_type", ROPE_TYPES)
def test_each_rope_type_is_only_data(library, rope_type):
    parameters = {"rope_type": rope_type, "rope_theta": 500000.0, **ROPE_TYPES[rope_type]}
    config = LlamaConfig(head_dim=64, max_position_embeddings=2**17, rope_parameters=parameters)
    module = llama.LlamaRotaryEmbedding(config)
    x = (2 * torch.rand(2, 3, 6, 64) - 1).transpose(1, 2)
    positions = torch.randint(2**22, (6, 2)).T
    right, _ = llama.apply_rotary_pos_emb(x, x, *module(x, positions), unsqueeze_dim=2)
    (y,) = library.rotary(x, positions, module.inv_freq, module.attention_scaling)
    torch.testing.assert_close(y, right, rtol=0, atol=1e-6)
