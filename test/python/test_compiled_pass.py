"""A model's pass as one program: on real weights, on the simulator, and where it must give way."""

import copy
import json
import logging
import os
from contextlib import suppress

import pytest
import torch
import transformers
from torch.testing import assert_close

import spec_kernels as sk
from forced import decode, decode_plainly
from random_models import COMPILED, draw_tokens, make_model
from simulated_gpu import tensors_on_gpu
from spec_kernels._models import blueprint, pass_cost, runs_compiled, verifies_trees
from spec_kernels._models.manifest import NoPassError, import_model
from spec_kernels._models.program import Program
from test_decoders import CLOSE
from test_speculation import TREE

PROMPTS = draw_tokens(2, 7)
LARGE = pytest.mark.skipif(not os.environ.get("SPEC_TEST_LARGE"), reason="needs SPEC_TEST_LARGE=1")


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


@pytest.mark.parametrize("family", COMPILED)
def test_each_family_gives_transformers_logits_on_the_simulator(family):
    text, before = draw_tokens(7), sk.simulator_counts()["launches"]
    expected = make_model(family)(text[None]).logits[0]
    with tensors_on_gpu():
        (found,) = decode(sk.accelerate(make_model(family)), [text], [3], [4])
    assert sk.simulator_counts()["launches"] > before
    assert_close(found, expected[3:], **CLOSE)


def test_on_the_simulator_few_rows_and_many_give_the_same_bits():
    """Few are rotated and merged inside attention's one launch. A prompt's take three."""
    text = draw_tokens(6)
    with tensors_on_gpu():
        model = sk.accelerate(make_model("Qwen3", dtype=torch.bfloat16, head_dim=64))
        assert decode(model, [text], [4], [2])[0].equal(decode_plainly(model, text)[4:])


@pytest.mark.parametrize(
    "name",
    [
        "openai-community/gpt2",
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        pytest.param("ibm-granite/granite-3.1-1b-a400m-instruct", marks=LARGE),
    ],
)
def test_real_weights_give_transformers_tokens_and_logits(name):
    prompt = transformers.AutoTokenizer.from_pretrained(name)("The sky is", return_tensors="pt")
    options = {"max_new_tokens": 16, "do_sample": False, **prompt}
    stock = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    text = stock.generate(**options)
    expected = stock(text).logits[0]
    del stock

    model = sk.load(name, dtype=torch.float32)
    assert sk.generate(model, draft="self", depth=3, **options).sequences.equal(text)
    assert model.acceleration.is_bit_identical
    error = (decode_plainly(model, text[0]) - expected).abs().max()
    assert error <= 1e-4 * expected.abs().max()


@pytest.mark.parametrize("format", ["f16", "bf16", "int8", "int4"])
@pytest.mark.parametrize("family", ["Mixtral", "GptOss"])
def test_a_mixture_keeps_its_bits_in_each_format(family, format):
    dtype = torch.float16 if format == "f16" else torch.bfloat16
    model = sk.accelerate(make_model(family, dtype=dtype), format)
    options = {"sampling": sk.Sampling(0.5), "seed": [1, 2], "logprobs": True, "max_new_tokens": 20}
    plain = sk.generate(model, PROMPTS, draft=None, **options)
    assert model.acceleration.is_bit_identical
    assert model.acceleration.weights == format
    found = sk.generate(model, PROMPTS, draft=copy.deepcopy(model), tree=TREE, depth=3, **options)
    assert found.stats.accepted
    assert found.logprobs.equal(plain.logprobs)


def test_a_mixtures_prompt_has_the_bits_of_decoding_on_any_threads():
    model, text = sk.accelerate(make_model("Qwen3Moe"), "int4"), draw_tokens(560)
    plain, threads = decode_plainly(model, text), torch.get_num_threads()
    try:
        for count, length in (1, 300), (3, 550):
            torch.set_num_threads(count)
            assert decode(model, [text], [length], [4])[0].equal(plain[length:])
    finally:
        torch.set_num_threads(threads)


@pytest.mark.parametrize("family", ["Mixtral", "GptOss"])
def test_packed_experts_read_back_and_refuse_changes(family):
    stock, model = make_model(family), sk.accelerate(make_model(family))
    for name, weight in copy.deepcopy(model).state_dict().items():
        assert weight.equal(stock.state_dict()[name]), name
    experts = model.model.layers[0].mlp.experts
    with pytest.raises(RuntimeError, match="cannot be changed"):
        experts.down_proj[0].zero_()
    with pytest.raises(RuntimeError, match="cannot be changed"):
        experts.down_proj = None


def test_a_mixtures_cost_grows_by_the_experts_that_rows_wake():
    cost = pass_cost(make_model("Mixtral"))
    all_experts = 2 * 4 * 3 * 32 * 64 * 4
    woken = [cost.weight_bytes(rows) - cost.dense_bytes for rows in (1, 2, 1000)]
    assert woken == pytest.approx([all_experts / 2, all_experts * 3 / 4, all_experts])


@pytest.mark.parametrize("kernels", ["cpu", "sim"])
def test_a_head_of_512(kernels):
    changes = {"global_head_dim": 512, "initializer_range": 0.05}
    stock, text = make_model("Gemma4Text-mixture", **changes), draw_tokens(6)
    expected = stock(text[None]).logits[0, 2:]
    with tensors_on_gpu(kernels):
        model = sk.accelerate(stock)
        assert_close(decode(model, [text], [2], [4])[0], expected, **CLOSE)
        assert model.acceleration.is_bit_identical


def test_the_whole_pass_gives_taps():
    model, text = make_model("Gemma3Text", num_hidden_layers=4, layer_types=None), draw_tokens(5)
    expected = model(text[None], output_hidden_states=True)
    logits, *states = Program(sk.accelerate(model)).read_text(text, "--taps=0,2")
    assert_close(logits, expected.logits[0], **CLOSE)
    for found, index in zip(states, (4, 1, 3), strict=True):
        assert_close(found, expected.hidden_states[index][0], **CLOSE)


@pytest.mark.parametrize(("length", "is_compiled"), [(4, True), (12, False), (20, True)])
def test_longrope_is_compiled_unless_a_text_grows_past_its_change(length, is_compiled):
    factors = {"short_factor": [1.0, 1.1, 1.2, 1.3], "long_factor": [1.0, 2.0, 4.0, 8.0]}
    rope = {"rope_type": "longrope", "rope_theta": 100.0, "partial_rotary_factor": 0.5, **factors}
    stock = make_model("Phi3", rope_parameters=rope, original_max_position_embeddings=16)
    model, prompt = sk.accelerate(copy.deepcopy(stock)), draw_tokens(1, length)
    found = sk.generate(model, prompt, draft="self", depth=2, max_new_tokens=10).sequences
    assert found.equal(stock.generate(prompt, max_new_tokens=10))
    assert runs_compiled(model, length, length + 10) == is_compiled
    assert not model.acceleration.is_bit_identical


def make_wrapper(kind):
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 1}
    vision = {"num_hidden_layers": 1, "image_size": 28, "patch_size": 14, **sizes}
    # Gemma 3's and LLaVA's own heads ignore these settings. Gemma 4 replaces an image's token.
    family, changes, fields = {
        "Gemma3": ("Gemma3Text", {"final_logit_softcapping": 2.0}, {"vision_config": vision}),
        "Llava": ("Granite", {}, {"vision_config": vision}),
        "Gemma4": ("Gemma4Text", {}, {"image_token_id": int(PROMPTS[0, 3])}),
    }[kind]
    text = make_model(family, **changes).config
    config = getattr(transformers, f"{kind}Config")(text_config=text, **fields)
    return transformers.AutoModelForImageTextToText.from_config(config).eval()


@pytest.mark.parametrize("kind", ["Gemma3", "Gemma4", "Llava"])
def test_the_text_model_of_a_multimodal_one_is_compiled(kind):
    model = make_wrapper(kind)
    expected = model(PROMPTS[:1]).logits[0]
    assert_close(decode_plainly(sk.accelerate(model), PROMPTS[0]), expected, **CLOSE)
    assert model.acceleration.is_bit_identical


def scale_embeddings(model):
    model.model.embed_tokens.embed_scale.mul_(1.3)


def rotate_dynamically(model):
    config = copy.deepcopy(model.config)
    config.rope_parameters |= {"rope_type": "dynamic", "factor": 8.0}
    config.max_position_embeddings = 8
    model.model.rotary_emb = type(model.model.rotary_emb)(config)


@pytest.mark.parametrize("change", [scale_embeddings, rotate_dynamically])
def test_a_change_that_is_no_weight_and_no_hook_takes_effect(change):
    stock, model = make_model("Gemma"), sk.accelerate(make_model("Gemma"))
    sk.generate(model, PROMPTS, max_new_tokens=2)
    change(stock), change(model)
    found = sk.generate(model, PROMPTS, draft=None, max_new_tokens=12).sequences
    assert found.equal(stock.generate(PROMPTS, max_new_tokens=12))
    assert "than the config says" in str(model.acceleration)


def test_the_pass_comes_back_after_training_mode():
    model = sk.accelerate(make_model("Mixtral", router_jitter_noise=0.5))
    sk.generate(model.train(), PROMPTS, draft=None, max_new_tokens=2)
    sk.generate(model.eval(), PROMPTS, draft=None, max_new_tokens=2)
    assert model.acceleration.is_bit_identical


@pytest.mark.parametrize(
    ("family", "changes"),
    [("Mixtral", {"num_local_experts": 1, "num_experts_per_tok": 1}), ("GPT2", {"n_embd": 60})],
)
def test_odd_sizes_are_compiled(family, changes):
    assert verifies_trees(sk.accelerate(make_model(family, **changes)))


def test_a_model_whose_long_texts_are_not_compiled_promises_no_bits():
    report = sk.accelerate(make_model("Llama", sliding_window=16)).acceleration
    assert (report.has_paged_attention, report.is_bit_identical) == (True, False)
    assert "a window of 16" in report.left_alone["long texts"]


@pytest.mark.parametrize("family", [name for name in COMPILED if "-" not in name])
def test_a_missing_field_means_what_it_does_to_transformers_or_is_refused(family):
    fields = json.loads(getattr(transformers, f"{family}Config")().to_json_string(use_diff=False))
    fields.pop("layer_types", None)
    whole, misread = import_model(json.dumps(fields)).source, []
    for name in fields.keys() - {"model_type"}:
        with suppress(NoPassError):
            sparse = {key: value for key, value in fields.items() if key != name}
            misread += [name] * (import_model(json.dumps(sparse)).source != whole)
    assert not misread


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_the_first_use_catches_a_planted_mistake_of_the_importer(dtype, monkeypatch, caplog):
    usual = blueprint.import_model

    def mistake_the_activation(config, *flags):
        return usual(config.replace('"silu"', '"relu"').replace("1e-06", "1.0"), *flags)

    monkeypatch.setattr(blueprint, "import_model", mistake_the_activation)
    model = sk.accelerate(make_model("Llama", dtype=dtype))
    with caplog.at_level(logging.WARNING, "spec_kernels"):
        found = sk.generate(model, PROMPTS, draft=None, max_new_tokens=10)
    assert found.sequences.equal(model.generate(PROMPTS, max_new_tokens=10))
    assert "differs from its own layers" in caplog.text
    assert "differs from its own layers" in str(model.acceleration)


def test_an_activation_that_the_kernels_lack_is_named():
    model = sk.accelerate(make_model("Llama", hidden_act="tanh"))
    assert "the kernels lack the activation 'tanh'" in str(model.acceleration)
    expected = make_model("Llama", hidden_act="tanh").generate(PROMPTS, max_new_tokens=6)
    assert sk.generate(model, PROMPTS, max_new_tokens=6).sequences.equal(expected)
