"""Whatever the tokens, the streamed text is their decoding."""

import random
from unittest import mock

import pytest
import transformers

import small_tokenizers
from spec_kernels._commands.text.detokenizer import Detokenizer

TEXTS = ["漢字", "é", "😀", "\n", " ", " n", " '", "'", "t", " .", "ve", " a", " n ' t", " 're"]


@pytest.fixture(params=["byte_fallback", "byte_level", "word_piece", "unigram", "python", "tekken"])
def tokenizer(request, tmp_path):
    if request.param == "python":
        return transformers.ByT5Tokenizer(extra_ids=0)
    if request.param == "tekken":
        pytest.importorskip("mistral_common")
        small_tokenizers.save_tekken(tmp_path)
        return transformers.MistralCommonBackend.from_pretrained(tmp_path)
    return getattr(small_tokenizers, f"make_{request.param}")()


def draw_steps(tokenizer, seed):
    """Valid text, with stray bytes and special tokens between and inside its characters."""
    draw, tokens = random.Random(seed), []
    for _ in range(draw.choice([1, 4, 12, 100])):
        own = tokenizer.encode(draw.choice(TEXTS), add_special_tokens=False)
        if draw.random() < 0.3:
            stray = draw.choice([[tokenizer.eos_token_id] * 20, [draw.randrange(len(tokenizer))]])
            place = draw.randint(0, len(own))
            own[place : place + draw.randint(0, 1)] = stray[: draw.choice([1, 1, 1, 20])]
        tokens += own
    steps = []
    while tokens:
        steps.append(tokens[: (count := draw.randint(0, 4))])
        del tokens[:count]
    return steps


@pytest.mark.parametrize("cleans_up", [False, True])
def test_the_pieces_add_up_to_the_decoding(tokenizer, cleans_up):
    tokenizer.clean_up_tokenization_spaces = cleans_up
    tokenizer.clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output = cleans_up
    for seed in range(100):
        steps, stream = draw_steps(tokenizer, seed), Detokenizer(tokenizer)
        found = "".join(map(stream.add, steps)) + stream.finish()
        tokens = [token for step in steps for token in step]
        assert found == tokenizer.decode(tokens, skip_special_tokens=True), seed


def test_plain_text_comes_at_once_and_at_a_bounded_cost(tokenizer):
    tokens = tokenizer.encode("a " * 300 + "a", add_special_tokens=False)
    expected, stream = tokenizer.decode(tokens), Detokenizer(tokenizer)
    with mock.patch.object(tokenizer, "decode", wraps=tokenizer.decode) as decode:
        assert "".join(stream.add([token]) for token in tokens) == expected
    assert max(len(call.args[0]) for call in decode.call_args_list) < 100
