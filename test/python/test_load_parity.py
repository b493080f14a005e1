"""`sk.load` finds the files that `from_pretrained` finds, and gives the same types and values."""

import json
import pickle
import shutil
import socket
import sys
import time
from unittest import mock

import huggingface_hub
import peft
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from transformers import AutoModelForCausalLM

import spec_kernels as sk
from mtp_heads import Head, save_with_head
from random_models import VOCABULARY, draw_tokens, make_model
from small_tokenizers import make_byte_fallback
from spec_kernels._generation.tokenizers import find_tokenizer

TEXT = draw_tokens(1, 7)
F32, F16, BF16 = torch.float32, torch.float16, torch.bfloat16


def assert_same_tensors(model, reference):
    def tensors(own):
        return dict([*own.named_parameters(remove_duplicate=False), *own.named_buffers()])

    assert isinstance(model, type(reference))
    assert model.config.dtype == reference.config.dtype
    found = tensors(model)
    for name, expected in tensors(reference).items():
        assert found[name].dtype == expected.dtype, name
        assert found[name].clone().equal(expected), name


def assert_loads_alike(folder, auto=AutoModelForCausalLM, **options):
    model = sk.load(folder, **options)
    assert_same_tensors(model, auto.from_pretrained(folder, **options))
    return model


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def edit_tensors(path, change):
    save_file({name: own.clone() for name, own in change(load_file(path)).items()}, path)


def save_unreadable_shards(folder):
    make_model("Llama", seed=1).save_pretrained(folder, max_shard_size="60kB")
    for shard in folder.glob("model-*"):
        shard.write_text("stale")


def test_a_whole_file_comes_before_a_stale_index(tmp_path):
    save_unreadable_shards(tmp_path)
    make_model("Llama").save_pretrained(tmp_path)
    assert (tmp_path / "model.safetensors.index.json").exists()
    assert_loads_alike(tmp_path)


@pytest.mark.parametrize("shard_size", ["60kB", "1GB"])
def test_a_variant_is_loaded(tmp_path, shard_size):
    make_model("Llama").save_pretrained(tmp_path, variant="fp16", max_shard_size=shard_size)
    with pytest.raises(FileNotFoundError, match=r"has no model\.safetensors, though it has .*fp16"):
        sk.load(tmp_path)
    (tmp_path / "model.safetensors").write_text("another variant")
    assert_loads_alike(tmp_path, variant="fp16")


@pytest.mark.parametrize(
    ("shard_size", "file"), [("60kB", "model.safetensors.index.json"), ("1GB", "model.safetensors")]
)
def test_a_config_may_name_the_weights(tmp_path, shard_size, file):
    make_model("Llama").save_pretrained(tmp_path, max_shard_size=shard_size)
    (tmp_path / file).rename(tmp_path / f"own.{file}")
    (tmp_path / "model.safetensors").write_text("for another library")
    edit_json(tmp_path / "config.json", transformers_weights=f"own.{file}")
    assert_loads_alike(tmp_path)


def test_a_model_that_also_reads_images_is_loaded(tmp_path):
    vision = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 1}
    config = transformers.Mistral3Config(
        text_config=make_model("Mistral").config,
        vision_config=transformers.PixtralVisionConfig(**vision, num_attention_heads=4),
        image_token_index=1,
    )
    whole = transformers.Mistral3ForConditionalGeneration(config).eval()
    whole.save_pretrained(tmp_path)
    model = assert_loads_alike(tmp_path, transformers.AutoModelForImageTextToText)
    found = sk.generate(model, TEXT, depth=3, max_new_tokens=8).sequences
    assert found.equal(whole.generate(TEXT, max_new_tokens=8))


def test_a_head_of_its_own_is_kept_though_the_config_ties_it(tmp_path):
    make_model("Llama").save_pretrained(tmp_path)
    edit_json(tmp_path / "config.json", tie_word_embeddings=True)
    model = assert_loads_alike(tmp_path)
    assert not model.lm_head.weight.clone().equal(model.model.embed_tokens.weight)


@pytest.mark.parametrize(
    ("family", "stored", "configured", "asked", "packed"),
    [
        ("Llama", BF16, "float32", None, "bf16"),
        ("Llama", F32, "bfloat16", None, "bf16"),
        ("Llama", BF16, None, None, "bf16"),
        ("Llama", BF16, "bfloat16", F16, "f16"),
        ("GPT2", F32, "float32", BF16, "bf16"),
        # It computes a buffer in the model's type.
        ("Gemma3Text", BF16, "bfloat16", F32, "bf16"),
        # transformers keeps its `wo` layers in f32.
        ("T5", F32, "float32", F16, "f16 and f32"),
        ("T5", F16, "float16", None, "f16 and f32"),
    ],
)
def test_the_types_are_from_pretraineds(tmp_path, family, stored, configured, asked, packed):
    make_model(family, dtype=stored).save_pretrained(tmp_path)
    edit_json(tmp_path / "config.json", dtype=configured)
    auto = transformers.AutoModelForSeq2SeqLM if family == "T5" else AutoModelForCausalLM
    assert assert_loads_alike(tmp_path, auto, dtype=asked or "auto").acceleration.weights == packed


@pytest.mark.parametrize("wide", ["lm_head.weight", "model.norm.weight"])
@pytest.mark.parametrize(
    ("configured", "asked"), [("bfloat16", "auto"), ("bfloat16", F32), (None, "auto")]
)
def test_a_checkpoint_of_mixed_types_is_cast_as_by_from_pretrained(
    tmp_path, wide, configured, asked
):
    make_model("Llama", dtype=BF16).save_pretrained(tmp_path)
    edit_json(tmp_path / "config.json", dtype=configured)
    exact = make_model("Llama").state_dict()[wide]
    edit_tensors(tmp_path / "model.safetensors", lambda tensors: tensors | {wide: exact})
    model = assert_loads_alike(tmp_path, dtype=asked)
    if asked == F32:
        assert model.get_parameter(wide).clone().equal(exact)


@pytest.mark.parametrize(
    ("options", "dtype"),
    [({"torch_dtype": F16}, F16), ({"dtype": "float"}, F32), ({"use_safetensors": True}, BF16)],
)
def test_other_spellings_of_from_pretrained_are_taken(tmp_path, options, dtype):
    make_model("Llama", dtype=BF16).save_pretrained(tmp_path)
    assert assert_loads_alike(tmp_path, **options).dtype == dtype


@pytest.mark.parametrize(
    "options", [{"use_safetensors": False}, {"output_loading_info": True}, {"config": "other"}]
)
def test_an_option_is_refused_by_name(tmp_path, options):
    make_model("Llama").save_pretrained(tmp_path)
    with pytest.raises((TypeError, ValueError), match=min(options)):
        sk.load(tmp_path, **options)


def test_an_unused_table_of_indices_is_no_quantisation(tmp_path):
    make_model("Llama").save_pretrained(tmp_path)
    table = {"unused.weight": torch.zeros(2, 2, dtype=torch.int64)}
    edit_tensors(tmp_path / "model.safetensors", lambda tensors: tensors | table)
    assert_loads_alike(tmp_path)


def save_adapter(folder, config, **changes):
    make_model("Llama", **changes).save_pretrained(folder / "base")
    base = AutoModelForCausalLM.from_pretrained(folder / "base")
    adapted = peft.get_peft_model(base, config).eval()
    for weight in adapted.parameters():
        if weight.requires_grad:
            weight.data += 0.1 * torch.randn(weight.shape)
    adapted.save_pretrained(folder / "adapter", save_embedding_layers=False)
    return folder / "adapter"


def lora(**options):
    return peft.LoraConfig(**{"r": 4, "target_modules": ["q_proj", "down_proj"]} | options)


@pytest.mark.filterwarnings("ignore::UserWarning:peft")
@pytest.mark.parametrize(
    ("config", "is_tied"),
    [
        (lora(), True),
        (lora(use_dora=True, modules_to_save=["lm_head"]), False),
        (lora(target_modules=["embed_tokens"]), True),
        (lora(target_modules=["lm_head"]), True),
        (peft.IA3Config(), False),
    ],
)
def test_an_adapter_is_merged(tmp_path, config, is_tied):
    adapter = save_adapter(tmp_path, config, tie_word_embeddings=is_tied)
    stored = (tmp_path / "base/model.safetensors").read_bytes()
    model = sk.load(adapter)
    assert model.acceleration.is_bit_identical
    # `from_pretrained` would leave out DoRA's magnitudes.
    base = AutoModelForCausalLM.from_pretrained(tmp_path / "base")
    expected = peft.PeftModel.from_pretrained(base, adapter)(TEXT).logits
    torch.testing.assert_close(model(TEXT).logits, expected, atol=2e-4, rtol=1e-4)
    assert not sk.load(tmp_path / "base")(TEXT).logits.allclose(expected, atol=0.01)
    assert (tmp_path / "base/model.safetensors").read_bytes() == stored


def test_an_adapter_in_a_subfolder_finds_its_base(tmp_path):
    adapter = save_adapter(tmp_path, lora())
    assert_same_tensors(sk.load(tmp_path, subfolder="adapter"), sk.load(adapter))


def test_an_adapter_beside_a_whole_model_is_merged_into_that(tmp_path):
    adapter = save_adapter(tmp_path, lora())
    make_model("Llama", seed=1).save_pretrained(adapter)
    expected = AutoModelForCausalLM.from_pretrained(adapter)(TEXT).logits
    torch.testing.assert_close(sk.load(adapter)(TEXT).logits, expected, atol=2e-4, rtol=1e-4)
    edit_tensors(adapter / "model.safetensors", lambda own: dict(list(own.items())[1:]))
    with pytest.raises(ValueError, match="lacks 1 of the model's weights"):
        sk.load(adapter)


@pytest.mark.parametrize(
    ("config", "kind"),
    [
        (peft.PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=2), "PROMPT_TUNING"),
        (lora(task_type="CAUSAL_LM", alora_invocation_tokens=[5]), "activated LoRA"),
    ],
)
def test_an_adapter_that_cannot_be_merged_is_refused_by_name(tmp_path, config, kind):
    with pytest.raises(ValueError, match=f"of the kind {kind}, which cannot be merged"):
        sk.load(save_adapter(tmp_path, config))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_what_an_adapter_lacks_is_named(tmp_path):
    adapter = save_adapter(tmp_path, lora())
    with (
        mock.patch.dict(sys.modules, peft=None),
        pytest.raises(ImportError, match="pip install peft"),
    ):
        sk.load(adapter)
    edit_tensors(adapter / "adapter_model.safetensors", lambda own: dict(list(own.items())[1:]))
    with pytest.raises(ValueError, match="lacks 1 of the adapter's weights"):
        sk.load(adapter)
    shutil.rmtree(tmp_path / "base")
    with pytest.raises(FileNotFoundError, match="lacks its base: there is no folder"):
        sk.load(adapter)


def save_tokenizer(folder, name):
    tokenizer = make_byte_fallback(range(32, VOCABULARY))
    tokenizer.chat_template = name
    tokenizer.save_pretrained(folder)


def tokenizer_name(model):
    return find_tokenizer(model, None, "the test").chat_template


def test_an_adapters_tokenizer_comes_before_its_bases(tmp_path):
    for name in "with", "without":
        save_adapter(tmp_path / name, lora())
        save_tokenizer(tmp_path / name / "base", "base")
    save_tokenizer(tmp_path / "with/adapter", "adapter")
    assert tokenizer_name(sk.load(tmp_path / "with/adapter")) == "adapter"
    assert tokenizer_name(sk.load(tmp_path / "without/adapter")) == "base"


def test_stop_strings_use_the_tokenizer_of_the_subfolder(tmp_path, monkeypatch):
    make_model("Llama").save_pretrained(tmp_path / "own")
    save_tokenizer(tmp_path / "own", "own")
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path / "own")
    monkeypatch.chdir(tmp_path)
    model = sk.load(".", subfolder="own")
    monkeypatch.chdir(tmp_path / "own")
    options = {"max_new_tokens": 40, "stop_strings": ["a", "t", "e"]}
    expected = make_model("Llama").generate(TEXT, **options, tokenizer=tokenizer)
    assert expected.shape[1] < 40
    assert sk.generate(model, TEXT, depth=3, **options).sequences.equal(expected)


@pytest.fixture
def unreachable_hub(monkeypatch):
    huggingface_hub.close_session()
    monkeypatch.setattr(socket, "create_connection", mock.Mock(side_effect=ConnectionRefusedError))
    monkeypatch.setattr(time, "sleep", lambda seconds: None)


@pytest.mark.usefixtures("unreachable_hub")
def test_an_unreachable_hub_is_explained(tmp_path):
    with pytest.raises(FileNotFoundError, match="neither cached nor within reach"):
        sk.load("some/model", cache_dir=tmp_path)


@pytest.mark.usefixtures("unreachable_hub")
def test_the_tokenizer_and_the_head_come_from_where_the_model_did(tmp_path):
    repository, heads = tmp_path / "models--some--model", {}
    (repository / "refs").mkdir(parents=True)
    for seed, branch in enumerate(["main", "tuned"]):
        (repository / "refs" / branch).write_text(commit := str(seed) * 40)
        folder = repository / "snapshots" / commit / "text"
        model = make_model("Qwen3_5Text", seed)
        heads[branch] = Head(model)
        save_with_head(model, heads[branch], folder)
        (folder / "model.safetensors").rename(folder / "model.own.safetensors")
        save_tokenizer(folder, branch)

    where = {"cache_dir": tmp_path, "revision": "tuned", "subfolder": "text", "variant": "own"}
    model = sk.load("some/model", **where, token="not to be kept")
    (repository / "refs/tuned").write_text("0" * 40)
    assert tokenizer_name(model) == "tuned"
    assert sk.load_mtp(model).model.fc.weight.clone().equal(heads["tuned"].fc.weight)
    assert (
        sk.load_mtp(model, revision="main").model.fc.weight.clone().equal(heads["main"].fc.weight)
    )
    assert b"not to be kept" not in pickle.dumps(model.origins)
