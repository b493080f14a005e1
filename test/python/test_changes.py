"""A change to a model, made at any time, does to our output what it does to transformers'."""

import copy
import functools
import io
import logging
from unittest import mock

import peft
import pytest
import torch
import transformers

import spec_kernels as sk
from changes import CHANGES, FOLLOWED, PASS_WISE, STEERING, steer_the_first_sequence
from model_classes import make_any_model
from oracles import MostlyRight, pad_left
from random_models import draw_tokens, make_model

PROMPTS = draw_tokens(2, 7)
LENGTH = {"max_new_tokens": 12}


def make_llama(**options):
    return make_model("Llama", attention_bias=True, **options)


def generate_drafted(model, expected, **options):
    drafter = MostlyRight(expected[:, 7:].tolist())
    return sk.generate(model, PROMPTS, draft=drafter, depth=3, **LENGTH, **options)


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_after_accelerating_takes_effect(name, monkeypatch):
    stock = make_llama()
    before = stock.generate(PROMPTS, **LENGTH)
    # A copy has to be as good as its original, and nothing of a first call may be trusted.
    model = copy.deepcopy(sk.accelerate(make_llama()))
    assert generate_drafted(model, before).sequences.equal(before)
    with monkeypatch.context() as patches:
        CHANGES[name](stock, patches)
        expected = stock.generate(PROMPTS, **LENGTH)
    assert not expected.equal(before)

    CHANGES[name](model, monkeypatch)
    found = generate_drafted(model, expected)
    assert found.sequences.equal(expected)
    assert bool(found.stats.drafted) == (name not in PASS_WISE)
    assert model.acceleration.has_paged_attention == (name in FOLLOWED)
    assert model.generate(PROMPTS, **LENGTH).equal(expected)


def test_the_report_and_the_speed_come_back_when_a_hook_goes(caplog):
    model = sk.accelerate(make_llama())
    report = model.acceleration
    with model.model.layers[1].register_forward_hook(lambda _, x, y: y * y.shape[1]):
        assert not report.is_bit_identical
        assert "model.layers.1's forward method was hooked" in str(report)
        assert copy.deepcopy(model).acceleration == report
    assert report.is_bit_identical
    model(PROMPTS, output_hidden_states=True, output_attentions=False)
    assert report.is_bit_identical

    PASS_WISE["a hook on the last position"](model, None)
    with caplog.at_level(logging.WARNING, "spec_kernels"):
        sk.generate(model, PROMPTS, depth=3, **LENGTH)
    assert "decoded without drafts, as model.layers.0's forward method was hooked" in caplog.text


def test_by_default_a_callers_code_gets_no_drafts(caplog):
    """No trial would find what this hook does later."""

    def steer_late(module, inputs, given, y):
        y[:, -1] += STEERING * (given["position_ids"][0, -1] > 16)

    model = sk.accelerate(make_llama())
    model.model.layers[0].register_forward_hook(steer_late, with_kwargs=True)
    found = sk.generate(model, PROMPTS, draft="self", max_new_tokens=30)
    assert found.sequences.equal(model.generate(PROMPTS, max_new_tokens=30))
    assert not found.stats.drafted
    assert "give depth a number" in caplog.text


@pytest.mark.parametrize("kind", ["bloom", "bart"])
def test_a_hooked_batch_stays_whole_where_its_sequences_cannot_advance_apart(kind):
    model = make_any_model(kind)
    model.get_input_embeddings().register_forward_hook(lambda _, x, y: steer_the_first_sequence(y))
    batch = pad_left([[5, 6], [7, 8, 9], [10, 11]]) | LENGTH
    assert sk.generate(model, **batch, depth=3).sequences.equal(model.generate(**batch))


def test_what_a_callers_code_keeps_can_be_trained_on():
    model, kept = sk.accelerate(make_llama()), []
    sk.generate(model, PROMPTS, logits_processor=[lambda _, y: kept.append(y) or y], **LENGTH)
    model.model.norm.register_forward_hook(lambda module, x, y: kept.append(y))
    sk.generate(model, PROMPTS, **LENGTH)
    assert not any(tensor.is_inference() for tensor in kept)


def test_parts_that_a_compiled_pass_would_skip_count():
    def change(gemma, gpt2):
        gemma.model.layers[0].mlp.act_fn.act = torch.tanh
        gpt2.transformer.drop = torch.nn.ReLU()
        return gemma, gpt2

    stocks = change(make_model("Gemma"), make_model("GPT2"))
    before = map(sk.accelerate, change(make_model("Gemma"), make_model("GPT2")))
    after = change(sk.accelerate(make_model("Gemma")), sk.accelerate(make_model("GPT2")))
    for stock, *models in zip(stocks, before, after, strict=True):
        expected = stock.generate(PROMPTS, **LENGTH)
        for model in models:
            assert generate_drafted(model, expected).sequences.equal(expected)
            assert not model.acceleration.is_bit_identical


def test_tables_may_be_larger_than_the_config_says():
    model = make_llama()
    model.config.vocab_size = 64
    expected = model.generate(PROMPTS % 60 + 1, **LENGTH)
    assert expected.max() > 64
    assert sk.generate(sk.accelerate(model), PROMPTS % 60 + 1, **LENGTH).sequences.equal(expected)


def test_a_hook_that_keeps_a_record_sees_the_passes_of_generate():
    model, shapes = sk.accelerate(make_llama()), []
    model.model.norm.register_forward_hook(lambda module, x, y: shapes.append(y.shape))
    ends = {"eos_token_id": int(model.generate(PROMPTS, **LENGTH)[0, 9])}
    for use_cache in True, False:
        shapes.clear()
        expected = model.generate(PROMPTS, **LENGTH, **ends, use_cache=use_cache)
        seen = shapes.copy()
        shapes.clear()
        found = sk.generate(model, PROMPTS, **LENGTH, **ends, use_cache=use_cache, depth=3)
        assert found.sequences.equal(expected)
        assert shapes == seen


def test_a_hybrid_with_a_hook_is_decoded_without_drafts():
    stock, model = make_model("Qwen3_5Text"), sk.accelerate(make_model("Qwen3_5Text"))
    for own in stock, model:
        CHANGES["a steering hook"](own, None)
    expected = stock.generate(PROMPTS, **LENGTH)
    assert generate_drafted(model, expected).sequences.equal(expected)


@pytest.mark.parametrize("cause", ["norms", "hook", "autocast"])
def test_mixed_types_give_the_models_own_tokens(cause):
    model = make_llama(dtype=torch.float32 if cause == "autocast" else torch.bfloat16)
    if cause == "norms":
        for name, weight in model.named_parameters():
            weight.data = weight.data.float() if "norm" in name else weight.data
    sk.accelerate(model)
    if cause == "hook":
        CHANGES["a steering hook"](model, None)
    with torch.autocast("cpu", enabled=cause == "autocast"):
        assert not model.acceleration.has_paged_attention
        assert cause != "autocast" or model(PROMPTS).logits.dtype == torch.bfloat16
        found = sk.generate(model, PROMPTS, draft=None, **LENGTH)
        assert found.sequences.equal(model.generate(PROMPTS, **LENGTH))


def test_a_hook_in_the_middle_of_a_call_is_an_error():
    model = sk.accelerate(make_llama(dtype=torch.bfloat16))
    steer = functools.partial(CHANGES["a steering hook"], model)
    with pytest.raises(RuntimeError, match=r"changed during generation: model\.layers\.0's"):
        sk.generate(model, PROMPTS, draft=None, on_tokens=steer, **LENGTH)


WRITES = {
    "data": lambda weight: setattr(weight, "data", torch.zeros(weight.shape)),
    "slice": lambda weight: weight.__setitem__(0, 0),
    "data's slice": lambda weight: weight.data[:, :3].zero_(),
    "transpose": lambda weight: weight.T[1].mul_(2),
    "flat": lambda weight: weight.view(-1).copy_(torch.zeros(1)),
    "chunk": lambda weight: weight.chunk(2)[1].add_(1),
    "diagonal": lambda weight: weight.fill_diagonal_(0),
    "out": lambda weight: torch.neg(torch.ones(64), out=weight[0]),
    "list": lambda weight: torch._foreach_zero_([weight]),
    "NumPy": lambda weight: weight[0].numpy().fill(0),
}


@pytest.mark.parametrize("name", WRITES)
@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_a_write_to_a_packed_weight_raises(name, mode):
    weight = sk.accelerate(make_llama()).lm_head.weight
    with mode(), pytest.raises((RuntimeError, ValueError), match=r"cannot be changed|read-only"):
        WRITES[name](weight)


def test_views_of_a_packed_weight_can_be_read():
    stock, weight = make_llama().lm_head.weight, sk.accelerate(make_llama()).lm_head.weight
    assert weight.T[3, :5].tolist() == stock[:5, 3].tolist()
    assert (weight[2].numpy() == stock[2].detach().numpy()).all()
    assert weight[1:3].clone().add_(1).equal(stock[1:3] + 1)
    assert (weight.T @ weight[:, 0]).allclose(stock.T @ stock[:, 0])


def test_a_saved_state_dict_loads_into_a_plain_model():
    torch.save(sk.accelerate(make_llama()).state_dict(), file := io.BytesIO())
    file.seek(0)
    other = make_llama(seed=1)
    other.load_state_dict(torch.load(file))
    assert other(PROMPTS).logits.equal(make_llama()(PROMPTS).logits)


def adapt(config):
    return peft.get_peft_model(make_llama(), config(task_type="CAUSAL_LM")).eval()


@pytest.mark.parametrize("targets", [["q_proj", "down_proj"], ["embed_tokens", "lm_head"]])
def test_a_lora_is_followed(targets):
    lora = functools.partial(peft.LoraConfig, r=4, init_lora_weights=False, target_modules=targets)
    model = adapt(lora)
    expected = model.generate(input_ids=PROMPTS, **LENGTH)
    assert not expected.equal(make_llama().generate(PROMPTS, **LENGTH))
    for _ in range(2):
        found = generate_drafted(model, expected)
        assert found.sequences.equal(expected)
        assert found.stats.accepted
        inside = {"custom_generate": sk.custom_generate, "draft": "self", "depth": 3}
        assert model.generate(input_ids=PROMPTS, **LENGTH, **inside).equal(expected)
        assert sk.accelerate(model) is model
    assert not model.acceleration.is_bit_identical
    with pytest.raises(RuntimeError, match="cannot be changed"):
        model.merge_and_unload()


def test_a_lora_is_drafted_by_default_under_its_wrappers_config():
    model = adapt(functools.partial(peft.LoraConfig, init_lora_weights=False))
    model.generation_config = transformers.GenerationConfig(no_repeat_ngram_size=1)
    drafter = mock.Mock(sk.Drafter, **{"propose.return_value": [[1], [1]]})
    found = sk.generate(model, PROMPTS, draft=drafter, **LENGTH)
    assert found.sequences.equal(model.generate(input_ids=PROMPTS, **LENGTH))
    assert found.stats.drafted


def test_the_report_notices_an_adapter(tmp_path):
    stock = adapt(functools.partial(peft.LoraConfig, init_lora_weights=False))
    stock.save_pretrained(tmp_path)
    model = sk.accelerate(make_llama())
    model.load_adapter(str(tmp_path))
    assert not model.acceleration.is_bit_identical
    expected = stock.generate(input_ids=PROMPTS, **LENGTH)
    assert generate_drafted(model, expected).sequences.equal(expected)


@pytest.mark.parametrize(
    ("config", "name"),
    [
        (functools.partial(peft.PromptTuningConfig, num_virtual_tokens=4), "PROMPT_TUNING"),
        (functools.partial(peft.PrefixTuningConfig, num_virtual_tokens=4), "PREFIX_TUNING"),
        (functools.partial(peft.PromptEncoderConfig, num_virtual_tokens=4), "P_TUNING"),
        (functools.partial(peft.LoraConfig, alora_invocation_tokens=[5]), "activated LoRA"),
    ],
)
def test_an_adapter_outside_the_layers_is_refused(config, name):
    model = adapt(config)
    with pytest.raises(ValueError, match=name):
        sk.generate(model, PROMPTS, **LENGTH)
    with pytest.raises(ValueError, match=name):
        model.generate(input_ids=PROMPTS, **LENGTH, custom_generate=sk.custom_generate)


def test_a_generate_method_of_the_models_own_is_not_skipped():
    class Penalised(type(make_llama())):
        def generate(self, *arguments, through=None, **options):
            if through:
                return through(self, *arguments, **options).sequences
            return super().generate(*arguments, **options, no_repeat_ngram_size=1)

    model = make_llama()
    plain = model.generate(PROMPTS, **LENGTH)
    model.__class__ = Penalised
    with pytest.raises(ValueError, match="Penalised has its own generate method"):
        sk.generate(model, PROMPTS, **LENGTH)
    inside = model.generate(PROMPTS, **LENGTH, custom_generate=sk.custom_generate)
    assert inside.equal(model.generate(PROMPTS, **LENGTH))
    assert model.generate(PROMPTS, **LENGTH, through=sk.generate).equal(plain)

    model = make_llama()
    model.generate = functools.partial(model.generate, no_repeat_ngram_size=1)
    with pytest.raises(ValueError, match="has its own generate method"):
        sk.generate(model, PROMPTS, **LENGTH)
    model._update_model_kwargs_for_generation = lambda outputs, inputs, **_: inputs
    with pytest.raises(ValueError, match="has its own _update_model_kwargs_for_generation"):
        model.generate(PROMPTS, **LENGTH, custom_generate=sk.custom_generate)
