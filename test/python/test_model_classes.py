"""Any of transformers' classes gives the tokens of its own `generate`, or is refused by name."""

import pytest
import transformers

import spec_kernels as sk
from model_classes import make_any_model, make_config
from oracles import MostlyRight, generate_alone, new_tokens, pad_left
from random_models import draw_tokens

PROMPTS = [draw_tokens(length, seed=length).tolist() for length in (4, 7, 9)]
LENGTH = {"max_new_tokens": 10}
DRAFTED = """
    bart bert biogpt bloom codegen cohere cohere2 ctrl deepseek_v3 exaone4 falcon gemma gemma2
    gemma3_text gemma3n_text gemma4_text glm4 gpt2 gpt_bigcode gpt_neo gpt_neox gpt_oss gptj
    granite granitemoe llama llama4_text mistral mixtral mpt olmo2 olmo3 openai-gpt opt phi phi3
    qwen2 qwen2_moe qwen3 qwen3_moe roberta smollm3 stablelm starcoder2 whisper xglm
""".split()  # noqa: SIM905
# Their passes over several tokens fail, or differ from those over one.
UNDRAFTED = ["cpmant", "deepseek_v32", "moshi", "prophetnet"]
# In some releases of transformers, their masks or positions are wrong in such passes.
TRIED = ["big_bird", "git", "roformer"]
# Accelerating each would compile kernels for its shapes.
ACCELERATED = """
    bart cohere2 gemma gemma2 gemma3_text gemma4_text gpt2 granite llama mistral mixtral olmo2 opt
    qwen2 qwen3 roberta smollm3 starcoder2
""".split()  # noqa: SIM905


def check(model, is_drafted=True, accelerates=False):
    expected = generate_alone(model, PROMPTS, **LENGTH)
    if accelerates:
        sk.accelerate(model)
    batch = pad_left(PROMPTS) | LENGTH
    found = sk.generate(model, **batch, draft=MostlyRight(expected), depth=3)
    assert new_tokens(found, 9) == expected
    assert is_drafted in (None, min(found.stats.accepted, found.stats.wasted_tokens) > 0)
    assert new_tokens(sk.generate(model, PROMPTS[2:], **LENGTH), 9) == expected[2:]
    inside = model.generate(**batch, custom_generate=sk.custom_generate, depth=3)
    assert inside[:, 9:].tolist() == expected


@pytest.mark.parametrize("kind", DRAFTED + UNDRAFTED + TRIED)
def test_a_class_gives_its_own_tokens(kind):
    check(make_any_model(kind), None if kind in TRIED else kind in DRAFTED, kind in ACCELERATED)


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        ("mamba", "MambaForCausalLM, whose recurrent state"),
        ("falcon_h1", "FalconH1ForCausalLM, whose recurrent state"),
        ("rwkv", "RwkvForCausalLM, whose recurrent state"),
        ("xlnet", "XLNetLMHeadModel, whose recurrent state"),
        ("xlm", "XLMWithLMHeadModel that sees later tokens"),
    ],
)
def test_a_class_is_refused_by_name(kind, message):
    model, batch = make_any_model(kind), pad_left(PROMPTS[:1]) | LENGTH
    with pytest.raises(ValueError, match=message):
        sk.generate(model, **batch)
    with pytest.raises(ValueError, match=message):
        model.generate(**batch, custom_generate=sk.custom_generate)


@pytest.mark.parametrize(
    ("kind", "fields", "is_drafted"),
    [
        ("llama", {"final_logit_softcapping": 0.01, "attn_logit_softcapping": 0.01}, True),
        ("llama", {"sliding_window": 64}, True),
        ("llama", {"sliding_window": 4}, False),
        ("gpt2", {"num_key_value_heads": 2, "scale_attn_by_inverse_layer_idx": True}, True),
        ("qwen2", {"sliding_window": 4, "use_sliding_window": True, "max_window_layers": 1}, True),
        ("gemma2", {"attn_logit_softcapping": 0.5, "final_logit_softcapping": 2.0}, True),
        ("gemma3_text", {"attn_logit_softcapping": 0.5, "final_logit_softcapping": 2.0}, True),
    ],
)
def test_a_field_counts_if_and_only_if_it_does_in_transformers(kind, fields, is_drafted):
    check(make_any_model(kind, **fields), is_drafted, accelerates=True)


def test_a_config_that_is_not_causal_is_refused():
    model = sk.accelerate(make_any_model("llama", is_causal=False))
    assert not model.acceleration.is_bit_identical
    with pytest.raises(ValueError, match="it needs is_causal=True"):
        sk.generate(model, PROMPTS[:1], **LENGTH)


@pytest.mark.parametrize("accelerates", [False, True])
def test_yarn_runs_past_the_limit_that_its_recipe_leaves_in_the_config(accelerates):
    rope = {"rope_type": "yarn", "factor": 2.0, "original_max_position_embeddings": 10}
    model = make_any_model("qwen3", max_position_embeddings=10, rope_parameters=rope)
    check(model, accelerates=accelerates)
    with pytest.raises(ValueError, match="limit of 20 positions"):
        sk.generate(model, PROMPTS[2:], max_new_tokens=13)


@pytest.mark.parametrize("kind", ["gpt2", "gemma3"])
def test_token_types_are_passed_on(kind):
    parts = {}
    if kind == "gemma3":
        parts = {"text_config": make_config("gemma3_text"), "mm_tokens_per_image": 1}
        parts["vision_config"] = make_config("siglip_vision_model", image_size=16)
    model, batch = make_any_model(kind, **parts), pad_left(PROMPTS) | LENGTH
    batch["token_type_ids"] = batch["input_ids"] % 2 * (kind == "gpt2")
    expected = model.generate(**batch)
    drafts = {"draft": MostlyRight(expected[:, 9:].tolist()), "depth": 3}
    if kind == "gpt2":
        sk.accelerate(model)
    assert sk.generate(model, **batch, **drafts).sequences.equal(expected)
    assert model.generate(**batch, custom_generate=sk.custom_generate, **drafts).equal(expected)


def test_positions_do_not_come_from_an_earlier_call():
    """Qwen2-VL keeps how far an image has moved the positions of the text after it."""
    rope = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [2, 3, 3]}
    text = make_config("qwen2_vl_text", rope_parameters=rope)
    vision = {"depth": 1, "embed_dim": 16, "hidden_size": 64, "num_heads": 2}
    auto = transformers.AutoModelForImageTextToText
    model = make_any_model("qwen2_vl", auto, text_config=text, vision_config=vision)
    expected = generate_alone(model, PROMPTS[:1], **LENGTH)
    model.model.rope_deltas += 7
    assert new_tokens(sk.generate(model, PROMPTS[:1], **LENGTH), 4) == expected
