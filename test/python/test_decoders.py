"""The logits of passes over chains and trees, beside transformers' and beside each other."""

import itertools

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import spec_kernels as sk
from random_models import DENSE, MIXTURES, VOCABULARY, draw_tokens, make_model
from spec_kernels._models import Level, Rows, make_decoder

DEPTH = 3
CLOSE = {"atol": 1e-4, "rtol": 1e-4}


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.inference_mode():
        yield


def ids(values):
    return torch.as_tensor(values, dtype=torch.int32)


def make_chains(chains, contexts, max_drafts=DEPTH):
    offsets = [0, *itertools.accumulate(map(len, chains))]
    positions = [
        at + row for own, at in zip(chains, contexts, strict=True) for row in range(len(own))
    ]
    return Rows(ids(torch.cat(chains)), ids(positions), ids(offsets), ids(contexts), max_drafts)


def decode(model, texts, prompt_lens, paces, max_drafts=DEPTH):
    """Returns each text's logits after its prompt. Every pass ends in drafts that are rejected."""
    decoder = make_decoder(model, len(texts), list(map(len, texts)), max_drafts=DEPTH)
    decoder.reserve(np.array(list(map(len, texts))))
    for sequence, (text, length) in enumerate(zip(texts, prompt_lens, strict=True)):
        decoder.prefill(sequence, ids(text[:length]))
    contexts, found = list(prompt_lens), [[] for _ in texts]
    while contexts != list(map(len, texts)):
        kept = [text[at : at + pace] for text, at, pace in zip(texts, contexts, paces, strict=True)]
        wrong = [draw_tokens((max_drafts + 1 - len(own)) * bool(len(own))) for own in kept]
        rows = make_chains(
            list(map(torch.cat, zip(kept, wrong, strict=True))), contexts, max_drafts
        )
        logits = decoder.logits(decoder.run(rows))
        for sequence, own in enumerate(kept):
            found[sequence].append(logits[rows.row_offsets[sequence] :][: len(own)])
            contexts[sequence] += len(own)
    return list(map(torch.cat, found))


def decode_plainly(model, text):
    return decode(model, [text], [0], [1], max_drafts=0)[0]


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


@pytest.mark.parametrize("by_levels", [False, True])
def test_a_tree_gives_each_path_its_plain_logits_and_commits_one(by_levels):
    model, prompt = sk.accelerate(make_model("Mistral")), draw_tokens(62)
    parents, tokens, paths = [0, 0, 2], ids([5, 6, 7, 8]), [[5], [5, 6], [5, 7], [5, 7, 8]]
    decoder = make_decoder(model, 1, 70, max_drafts=DEPTH)
    decoder.prefill(0, ids(prompt))
    context, positions = ids([62]), ids([62, 63, 63, 64])
    rows = Rows(tokens, positions, ids([0, 4]), context, DEPTH, ids([parents]))
    if by_levels:
        outputs = [decoder.run(make_chains([tokens[:1]], [62]))]
        for start, stop in [(1, 3), (3, 4)]:
            own = tokens[None, start:stop], positions[None, start:stop]
            outputs.append(
                decoder.run_level(Level(ids([0]), *own, context, ids(parents[: stop - 1])))
            )
    else:
        outputs = [decoder.run(rows)]
    decoder.commit(rows, ids([[2, 3, -1]]), ids([3]))
    outputs.append(decoder.run(make_chains([ids([9])], [65])))

    found = decoder.logits(torch.cat(outputs))
    for path, logits in zip([*paths, [5, 7, 8, 9]], found, strict=True):
        assert torch.equal(logits, decode_plainly(model, torch.cat([prompt, ids(path)]))[-1])


def test_tokens_outside_the_vocabulary_harm_no_other_sequence():
    model = sk.accelerate(make_model("Llama"))
    decoder = make_decoder(model, 2, 9, max_drafts=DEPTH)
    rows = make_chains([ids([-1, VOCABULARY]), ids(TEXTS[0][:4])], [0, 0])
    assert torch.equal(decoder.logits(decoder.run(rows))[2:], decode_plainly(model, TEXTS[0][:4]))
