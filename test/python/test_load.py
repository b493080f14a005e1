"""Loading checkpoints, and the memory that packing takes."""

import ctypes
import gc
import json
import re
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file

import spec_kernels as sk
from random_models import draw_tokens, make_model
from spec_kernels._models.memory import page_out

TEXT = draw_tokens(1, 7)


@pytest.fixture
def folder(tmp_path):
    make_model("Llama").save_pretrained(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    ("family", "dtype", "weights"),
    [
        ("GPT2", torch.float32, None),
        ("Gemma3Text", torch.float32, None),
        ("T5", torch.float32, None),
        ("Bart", torch.float32, None),
        ("Qwen3", torch.bfloat16, "int4"),
    ],
)
def test_loading_shards_equals_accelerating(family, dtype, weights, tmp_path):
    model = make_model(family, dtype=dtype)
    model.save_pretrained(tmp_path, max_shard_size="60kB")
    loaded = sk.load(tmp_path, weights)
    inputs = {"decoder_input_ids": TEXT} if model.config.is_encoder_decoder else {}
    expected = sk.accelerate(model, weights)(TEXT, **inputs).logits
    assert torch.equal(loaded(TEXT, **inputs).logits, expected)
    assert loaded.acceleration == model.acceleration


def test_activations_may_be_wider_than_the_checkpoint(tmp_path):
    make_model("Llama", dtype=torch.bfloat16).save_pretrained(tmp_path)
    model = sk.load(tmp_path, dtype=torch.float32)
    assert (model.acceleration.weights, model.dtype) == ("bf16", torch.float32)
    assert model.acceleration.is_bit_identical
    reference = type(model).from_pretrained(tmp_path, dtype=torch.float32)
    torch.testing.assert_close(model(TEXT).logits, reference(TEXT).logits, atol=2e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("settings", "name"),
    [
        ({"quant_method": "gptq"}, "GPTQ"),
        ({"quant_method": "awq"}, "AWQ"),
        ({"quant_method": "fp8"}, "FP8"),
        ({"quant_method": "compressed-tensors"}, "compressed-tensors"),
        ({"load_in_4bit": True}, "bitsandbytes"),
    ],
)
def test_a_quantised_checkpoint_is_refused_by_name(folder, settings, name):
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"quantization_config": settings}))
    with pytest.raises(ValueError, match=f"is in the {name} format"):
        sk.load(folder)


@pytest.mark.parametrize(
    ("file", "name"),
    [("model.gguf", "GGUF"), ("pytorch_model.bin", "pickle"), ("model.onnx", "ONNX")],
)
def test_another_kind_of_file_is_refused_by_name(folder, file, name):
    (folder / "model.safetensors").rename(folder / file)
    for path in (folder, folder / file):
        with pytest.raises(ValueError, match=f"is in the {name} format"):
            sk.load(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda weight: {}, "lacks 1 of the model's weights, such as lm_head.weight"),
        (lambda weight: {"lm_head.weight": weight.to(torch.float8_e4m3fn)}, "the FP8 format"),
        (lambda weight: {"lm_head.qweight": weight.int()}, "the GPTQ or AWQ format"),
    ],
)
def test_tensors_that_the_config_does_not_announce_are_refused(folder, change, message):
    tensors = load_file(folder / "model.safetensors")
    changed = change(tensors.pop("lm_head.weight"))
    save_file({k: v.clone() for k, v in (tensors | changed).items()}, folder / "changed")
    (folder / "changed").replace(folder / "model.safetensors")
    with pytest.raises(ValueError, match=message):
        sk.load(folder)


def test_a_broken_folder_is_explained(folder):
    weights = folder / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-100])
    with pytest.raises(ValueError, match=r"model\.safetensors' is damaged"):
        sk.load(folder)
    weights.unlink()
    with pytest.raises(FileNotFoundError, match=r"has no model\.safetensors"):
        sk.load(folder)
    with pytest.raises(FileNotFoundError, match="there is no folder"):
        sk.load(folder / "missing")


def read_memory(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) << 10


def measure_growth(work):
    """Returns how far the resident memory, mapped files included, rises above where it was."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = read_memory("VmRSS")
    work()
    return read_memory("VmHWM") - before


@pytest.mark.parametrize("is_changed", [False, True])
def test_giving_back_a_mapped_weights_memory_keeps_its_values(is_changed, tmp_path):
    (expected := torch.randn(1 << 16)).numpy().tofile(file := tmp_path / "weight")
    weight = torch.from_file(str(file), shared=False, size=len(expected))
    if is_changed:
        weight[5000] = expected[5000] = 7
    assert weight.equal(expected)
    page_out(weight)
    assert weight.equal(expected)


def test_memory_stays_near_the_size_of_the_model(tmp_path):
    sizes = {"hidden_size": 1024, "intermediate_size": 1024, "vocab_size": 3072, "head_dim": 256}
    options = sizes | {"num_key_value_heads": 4, "tie_word_embeddings": True}
    # The first use compiles, and imports.
    make_model("Llama", **options, num_hidden_layers=1).save_pretrained(tmp_path)
    sk.load(tmp_path), sk.load(tmp_path, "int4")

    model = make_model("Llama", **options, num_hidden_layers=8)
    model.save_pretrained(tmp_path)
    size = sum(weight.nbytes for weight in model.parameters())
    assert measure_growth(lambda: sk.accelerate(model)) < 0.2 * size
    assert measure_growth(lambda: sk.load(tmp_path)) < 1.2 * size
    assert measure_growth(lambda: sk.load(tmp_path, "int4")) < 0.35 * size
    # transformers alone would copy every weight to cast it.
    assert measure_growth(lambda: sk.load(tmp_path, "int4", dtype="bfloat16")) < 0.35 * size
