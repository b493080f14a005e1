"""What `accelerate` does to a model, what it leaves alone, and what it refuses."""

import copy
import gc
import logging
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch.testing import assert_close
from transformers import GenerationMixin

import spec_kernels as sk
from random_models import OTHERS, VOCABULARY, draw_tokens, make_model
from spec_kernels._models import quantized_copy, verifies_trees

CLOSE = {"atol": 2e-4, "rtol": 1e-4}
TEXT = draw_tokens(2, 7)


def logits_of(model):
    with torch.no_grad():
        return model(TEXT).logits


def test_the_report_counts_what_is_packed():
    model = make_model("Llama")
    size = sum(layer.weight.nbytes for layer in model.modules() if type(layer) is torch.nn.Linear)
    assert sk.accelerate(model) is model
    assert model.acceleration == sk.Acceleration("f32", 15, size, True, {})
    assert "bit-identical" in str(model.acceleration)


def test_transformers_own_generate_says_the_same():
    model = make_model("GPT2")
    expected = model.generate(TEXT, max_new_tokens=12)
    assert torch.equal(sk.accelerate(model).generate(TEXT, max_new_tokens=12), expected)


@pytest.mark.parametrize("family", OTHERS)
def test_other_models_verify_chains_with_the_linear_kernel(family):
    model, draft = make_model(family), sk.accelerate(make_model(family, seed=1))
    inputs = {"input_ids": TEXT}
    if family == "Whisper":
        inputs = {"input_features": torch.randn(2, 8, 12), "decoder_input_ids": TEXT[:, :1] * 0 + 1}
    # Whisper's own method would cut the prompt off.
    expected = GenerationMixin.generate(model, **inputs, max_new_tokens=12)
    assert len(expected[:, -12:].unique()) > 2

    report = sk.accelerate(model).acceleration
    assert report.packed_layers == sum(isinstance(m, torch.nn.Linear) for m in model.modules())
    assert not report.is_bit_identical
    assert "no compiled pass" in str(report)
    for drafter, is_right in [(draft, False), (copy.deepcopy(model), True)]:
        found = sk.generate(model, **inputs, draft=drafter, depth=3, max_new_tokens=12)
        assert torch.equal(found.sequences, expected)
        assert (found.stats.accepted == found.stats.drafted) == is_right


class Doubled(torch.nn.Linear):
    def forward(self, x):
        return 2 * super().forward(x)


def test_layers_that_a_user_changed_are_left_alone_and_named(caplog):
    model = make_model("Llama")
    model.model.layers[0].mlp.down_proj = Doubled(128, 64, bias=False)
    model.model.layers[1].self_attn.v_proj.register_forward_hook(lambda layer, x, y: -y)
    expected = logits_of(model)
    with caplog.at_level(logging.WARNING, "spec_kernels"):
        report = sk.accelerate(model).acceleration

    assert_close(logits_of(model), expected, **CLOSE)
    names = ["0.self_attn", "0.mlp.down_proj", "1.self_attn"]
    assert list(report.left_alone) == [f"model.layers.{name}" for name in names]
    assert not report.has_paged_attention
    assert "model.layers.0.mlp.down_proj, as a Doubled has its own forward method" in caplog.text


@pytest.mark.parametrize("name", ["self_attn.v_proj", "mlp.up_proj", "mlp.act_fn"])
def test_a_hook_that_comes_later_still_runs(name):
    model = make_model("Llama")
    ours = sk.accelerate(copy.deepcopy(model))
    for hooked in (model, ours):
        hooked.model.layers[1].get_submodule(name).register_forward_hook(lambda layer, x, y: -y)
    assert_close(logits_of(ours), logits_of(model), **CLOSE)
    assert not verifies_trees(ours)


@pytest.mark.parametrize("name", ["", "model"])
def test_a_hook_on_the_whole_model_runs_in_generation(name):
    def negate(module, inputs, outputs):
        outputs[0].neg_()

    model = make_model("Llama")
    ours = sk.accelerate(copy.deepcopy(model))
    for hooked in (model, ours):
        hooked.get_submodule(name).register_forward_hook(negate)
    found = sk.generate(ours, TEXT, depth=2, max_new_tokens=6).sequences
    assert torch.equal(found, model.generate(TEXT, max_new_tokens=6))
    with pytest.raises(ValueError, match="forward method was hooked"):
        sk.generate(ours, TEXT, draft="self", tree=sk.Tree([0, 0]))


@pytest.mark.parametrize("family", ["GPT2", "Gemma"])
def test_tied_embeddings_are_looked_up_in_the_packed_weight(family):
    model = make_model(family)
    table, source = model.get_input_embeddings(), weakref.ref(model.lm_head.weight)
    expected = table(TEXT).detach()
    sk.accelerate(model)
    gc.collect()
    assert source() is None
    assert table.weight is model.lm_head.weight
    assert torch.equal(table(TEXT), expected)
    with pytest.raises(IndexError, match="outside the vocabulary"):
        table(torch.tensor([VOCABULARY]))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda model, folder: model.half(), "cannot be cast to torch.float16"),
        (lambda model, folder: model.to("meta"), "cannot be moved to meta"),
        (lambda model, folder: model.save_pretrained(folder), "cannot be saved"),
        (lambda model, folder: model.resize_token_embeddings(200), "cannot be resized"),
        (lambda model, folder: model.load_state_dict({}, strict=False), "cannot load others"),
        (lambda model, folder: model.lm_head.weight.zero_(), "cannot be changed"),
        (lambda model, folder: setattr(model.lm_head, "weight", None), "cannot be changed"),
        (lambda model, folder: model.train()(TEXT), "cannot be trained"),
    ],
)
def test_a_change_to_packed_weights_is_refused_and_harms_nothing(change, message, tmp_path):
    model = sk.accelerate(make_model("Llama"))
    expected = logits_of(model)
    with pytest.raises(RuntimeError, match=message):
        change(model, tmp_path)
    assert torch.equal(logits_of(model.eval().to("cpu", torch.float32)), expected)
    assert not list(tmp_path.iterdir())


def test_wrong_arguments_are_refused_before_any_change():
    model = make_model("Llama")
    with pytest.raises(TypeError, match="must be a transformers model, not a Linear"):
        sk.accelerate(model.lm_head)
    with pytest.raises(ValueError, match=r"format must be one of .* not 'int3'"):
        sk.accelerate(model, "int3")
    model.lm_head.weight.data[5, 5] = -1e5
    with pytest.raises(ValueError, match="too large for the format 'f16'"):
        sk.accelerate(model, "f16")
    assert sum(type(layer) is torch.nn.Linear for layer in model.modules()) == 15


def test_accelerating_twice_changes_nothing_and_never_rounds_twice():
    model = sk.accelerate(make_model("Qwen3", dtype=torch.bfloat16), "int4")
    expected, report = logits_of(model), model.acceleration
    assert torch.equal(logits_of(sk.accelerate(model)), expected)
    assert model.acceleration == report
    with pytest.raises(ValueError, match="packed as int4 already"):
        sk.accelerate(model, "int8")


def test_biases_are_followed_when_torch_moves_them_to_shared_memory():
    model = sk.accelerate(make_model("GPT2"))
    bias = model.transformer.h[0].mlp.c_proj.bias
    before = logits_of(model)
    assert torch.equal(logits_of(model), before)
    bias.share_memory_()[0] += 1
    assert torch.equal(logits_of(model), logits_of(copy.deepcopy(model)))
    assert not torch.equal(logits_of(model), before)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))])
def test_a_copy_outlives_its_model(duplicate):
    model = sk.accelerate(make_model("Qwen2"))
    expected = logits_of(model)
    model = duplicate(model)
    gc.collect()
    assert torch.equal(logits_of(model), expected)
    assert verifies_trees(model)


def test_a_quantized_copy_is_kept_until_the_weights_change():
    model = make_model("Qwen3", dtype=torch.bfloat16)
    before, twin = logits_of(model), quantized_copy(model)
    assert torch.equal(logits_of(model), before)
    assert torch.equal(logits_of(twin), logits_of(sk.accelerate(copy.deepcopy(model), "int4")))
    assert quantized_copy(model) is twin
    with torch.no_grad():
        model.lm_head.weight.neg_()
    assert not torch.equal(logits_of(quantized_copy(model)), logits_of(twin))


def test_a_layer_reads_each_input_where_it_lies_and_in_any_thread():
    layer = make_model("Llama").lm_head
    ours = sk.accelerate(make_model("Llama")).lm_head
    views = [
        lambda x: x[:2, :3, :64],
        lambda x: x[:2, :3, ::2],
        lambda x: x[0, ::2, 64:],
        lambda x: x[0, :3, :64].contiguous(),
        lambda x: torch._neg_view(x[0, :3, :64].contiguous()),
        lambda x: x[0, :1, :64].expand(3, -1),
        lambda x: x[0, :0, :64],
    ]
    inputs = [view(torch.randn(3, 6, 128)) for view in views * 20]
    with ThreadPoolExecutor(4) as pool:
        for x, y in zip(inputs, list(pool.map(ours, inputs)), strict=True):
            assert_close(y, layer(x), **CLOSE)
