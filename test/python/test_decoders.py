"""The logits of passes over chains and trees, beside transformers' and beside each other."""

import pytest
import torch
from torch.testing import assert_close

import spec_kernels as sk
from forced import decode, decode_plainly
from random_models import DENSE, MIXTURES, draw_tokens, make_model

CLOSE = {"atol": 1e-4, "rtol": 1e-4}


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.inference_mode():
        yield


TEXTS = [draw_tokens(length, seed=length) for length in (9, 14, 70)]
PROMPT_LENS, PACES = [0, 6, 57], [2, 1, 4]


@pytest.mark.parametrize("family", DENSE | MIXTURES)
def test_each_family_gives_transformers_logits_with_the_bits_of_plain_decoding(family):
    model = make_model(family)
    expected = [model(text[None]).logits[0] for text in TEXTS]
    assert sk.accelerate(model).acceleration.is_bit_identical

    found = decode(model, TEXTS, PROMPT_LENS, PACES)
    for text, start, own, reference in zip(TEXTS, PROMPT_LENS, found, expected, strict=True):
        assert_close(own, reference[start:], **CLOSE)
        assert torch.equal(own, decode_plainly(model, text)[start:])
    assert_close(model(TEXTS[1][None]).logits[0], expected[1], **CLOSE)


def test_bf16_activations_and_int4_weights_have_the_bits_of_plain_decoding():
    model = sk.accelerate(make_model("Qwen3", dtype=torch.bfloat16), "int4")
    found = decode(model, TEXTS, PROMPT_LENS, PACES)
    for text, start, own in zip(TEXTS, PROMPT_LENS, found, strict=True):
        assert torch.equal(own, decode_plainly(model, text)[start:])


@pytest.mark.parametrize(
    "rope",
    [
        {"rope_type": "linear", "factor": 4.0},
        {"rope_type": "dynamic", "factor": 4.0},
        {"rope_type": "yarn", "factor": 4.0},
        {
            "rope_type": "llama3",
            "factor": 8.0,
            "low_freq_factor": 1.0,
            "high_freq_factor": 4.0,
            "original_max_position_embeddings": 64,
        },
    ],
    ids=lambda rope: rope["rope_type"],
)
def test_scaled_rope_after_a_prompt_of_several_chunks(rope):
    model = make_model("Llama", rope_parameters={"rope_theta": 1e4, **rope})
    text = draw_tokens(560)
    expected = model(text[None]).logits[0, 550:]
    assert_close(decode(sk.accelerate(model), [text], [550], [3])[0], expected, **CLOSE)


@pytest.mark.parametrize("family", ["Mistral", "Gemma3Text"])
def test_a_window_survives_rejected_drafts_in_transformers_own_cache(family):
    model = make_model(family)
    found = decode(model, TEXTS, PROMPT_LENS, PACES)
    for text, start, own in zip(TEXTS, PROMPT_LENS, found, strict=True):
        assert_close(own, model(text[None]).logits[0, start:], **CLOSE)


def test_a_tree_gives_its_path_the_plain_logits_and_commits_it_across_a_page():
    model, text = sk.accelerate(make_model("Mistral")), draw_tokens(72)
    found = decode(model, [text], [62], [3], max_drafts=2, parents=[0, 0, 2], nodes=[2, 3])
    assert torch.equal(found[0], decode_plainly(model, text)[62:])
