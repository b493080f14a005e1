"""Qwen3.5 and Qwen3-Next speculate, as target and as drafter, and say what they would have said."""

import copy
import functools
from pathlib import Path
from unittest import mock

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from torch.testing import assert_close

import spec_kernels as sk
from mtp_heads import Head, save_with_head
from random_models import HYBRID, VOCABULARY, draw_tokens, make_model
from spec_kernels._commands.text.checkpoint import pick_drafter
from spec_kernels._generation.editing import Editor

DENSE = "Qwen3_5Text"
# The longest prompt is prefilled in two pieces, and the shortest leaves a head nothing to read.
PROMPTS = draw_tokens(3, 40)
MASK = (torch.arange(40) >= torch.tensor([[39], [35], [0]])).long()
BATCH = {"input_ids": PROMPTS * MASK, "attention_mask": MASK, "max_new_tokens": 30}
TREE = sk.Tree([0, 0, 1, 1, 2, 3])


def make_pair(family):
    """A random head would never be right, so the model's last layers lean on the embedding."""
    model = make_model(family)
    model.model.embed_tokens.weight.data *= 40
    head = Head(model).eval()
    head.fc.weight.data[:, :64] += 6 * torch.eye(64)
    head.norm.weight.data[:] = model.model.norm.weight
    return model, head


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    @functools.cache
    def load(family=DENSE):
        return sk.load(save_with_head(*make_pair(family), tmp_path_factory.mktemp(family)))

    return load


@functools.cache
def sibling():
    model = make_pair(DENSE)[0]
    for weight in model.parameters():
        weight.data += 0.04 * torch.randn(weight.shape)
    return sk.accelerate(model)


def alone(row):
    return PROMPTS[row : row + 1, MASK[row].bool()]


@pytest.mark.parametrize("family", HYBRID)
def test_each_family_gives_transformers_text_and_logprobs(family):
    stock, model = make_model(family), sk.accelerate(make_model(family))
    assert model.acceleration.is_bit_identical
    found = sk.generate(model, **BATCH, draft="self", depth=3, logprobs=True)
    assert min(found.stats.accepted, found.stats.wasted_tokens) > 10
    for row in range(3):
        expected = stock.generate(alone(row), max_new_tokens=30)
        assert found.sequences[row, -30:].equal(expected[0, -30:])
        logits = stock(expected[:, :-1]).logits[0, -30:]
        assert_close(found.logprobs[row], logits.log_softmax(1).amax(1), atol=2e-4, rtol=0)
    assert model.generate(alone(2), max_new_tokens=30).equal(expected)


@pytest.mark.parametrize(
    "sampling",
    [sk.Sampling(0), sk.Sampling(0.7, top_p=0.9, repetition_penalty=1.1)],
    ids=["greedy", "seeded"],
)
@pytest.mark.parametrize("shape", [{"depth": 3}, {"depth": 3, "tree": TREE}, {}], ids=str)
@pytest.mark.parametrize("draft", ["sibling", "mtp", "self"])
def test_output_has_the_bits_of_plain_decoding_alone(load, draft, shape, sampling):
    model, same = load(), {"sampling": sampling, "logprobs": True}
    draft = sibling() if draft == "sibling" else draft
    found = sk.generate(model, **BATCH, draft=draft, **shape, seed=[5, 6, 7], **same)
    for row in range(3):
        plain = sk.generate(model, alone(row), draft=None, max_new_tokens=30, seed=5 + row, **same)
        assert found.sequences[row, -30:].equal(plain.sequences[0, -30:])
        assert found.logprobs[row].equal(plain.logprobs[0])
    if shape and draft != "self":
        assert min(found.stats.accepted, found.stats.wasted_tokens) > 10


def test_heads_of_256_in_bf16_have_the_bits_of_plain_decoding():
    model = sk.accelerate(make_model(DENSE, dtype=torch.bfloat16, head_dim=256))
    found, plain = (
        sk.generate(model, **BATCH, draft=draft, depth=3, logprobs=True) for draft in ("self", None)
    )
    assert found.sequences.equal(plain.sequences)
    assert found.logprobs.equal(plain.logprobs)


def test_a_users_drafter_is_verified(load):
    expected = sk.generate(load(), alone(1), draft=None, max_new_tokens=12).sequences
    text, drafter = expected[0].tolist(), mock.Mock(sk.Drafter)

    def propose(depths):
        length = 1 + sum(call.args[2][0] for call in drafter.observe.call_args_list)
        return [[text[length], text[length] ^ 1]]

    drafter.propose = propose
    found = sk.generate(load(), alone(1), draft=drafter, depth=2, max_new_tokens=12)
    assert found.sequences.equal(expected)
    assert found.stats.accepted >= 5


def record_drafts(model, **options):
    """Returns each text that was drafted for, beside its drafts."""
    seen, size = [], 6 if options["tree"] else 3

    def spy(editor, sequences, offsets, tokens, *_):
        for sequence, start, end in zip(sequences, offsets, offsets[1:], strict=False):
            if end - start == 1 + size:
                seen.append((editor._batch.texts.row(sequence).tolist(), tokens[start + 1 : end]))

    # Nothing is drafted for a batch of three, so the drafter falls behind until one leaves.
    for depth in 3, sk.DepthTable([(1, 2, 3), (3, 3, 0)]):
        end = int(sk.generate(model, **BATCH, draft=None).sequences[0, 52])
        with mock.patch.object(Editor, "__call__", spy):
            sk.generate(model, **BATCH, depth=depth, eos_token_id=end, min_new_tokens=1, **options)
    assert len(seen) > 15
    return seen


def first_children(drafts, tree):
    return [drafts[i] for i in (0, 2, 5)] if tree else drafts


@pytest.mark.parametrize(("family", "tree"), [*((own, None) for own in HYBRID), (DENSE, TREE)])
def test_the_head_drafts_what_the_engines_formula_gives(load, family, tree):
    stock, head = make_pair(family)
    for text, drafts in record_drafts(load(family), draft="mtp", tree=tree):
        assert first_children(drafts, tree) == head.propose(stock, text, 3)


@pytest.mark.parametrize("tree", [None, TREE])
def test_a_drafter_rolls_its_own_state_back(tree):
    """A wrong state would only lower the acceptance rate."""
    drafter, stock = sk.accelerate(make_model(DENSE)), make_model(DENSE)
    target = make_model(DENSE)
    target.lm_head.weight.data += 0.05 * torch.randn(VOCABULARY, 64)
    for text, drafts in record_drafts(sk.accelerate(target), draft=drafter, tree=tree):
        expected = stock.generate(torch.tensor([text]), max_new_tokens=3, pad_token_id=-1)
        assert first_children(drafts, tree) == expected[0, -3:].tolist()


def test_f32_vectors_beside_bf16_matrices_are_not_rounded(tmp_path):
    model = make_model(DENSE, dtype=torch.bfloat16)
    a_log = model.model.layers[0].linear_attn.A_log
    a_log.data = torch.randn(4)
    model.save_pretrained(tmp_path)
    assert sk.load(tmp_path, dtype="float32").model.layers[0].linear_attn.A_log.equal(a_log)


def test_a_multimodal_checkpoint_generates_text(tmp_path):
    text, head = make_pair(DENSE)
    vision = {"depth": 1, "hidden_size": 64, "intermediate_size": 64, "num_heads": 2}
    config = transformers.Qwen3_5Config(
        text_config=text.config.to_dict(), vision_config=vision | {"out_hidden_size": 64}
    )
    whole = transformers.Qwen3_5ForConditionalGeneration(config).eval()
    whole.model.language_model, whole.lm_head = text.model, text.lm_head
    expected = text.generate(alone(1), max_new_tokens=12)
    save_with_head(whole, head, tmp_path)
    for model in sk.load(tmp_path), sk.accelerate(type(whole).from_pretrained(tmp_path)):
        assert model.acceleration.is_bit_identical
        assert pick_drafter(model) == "mtp"
        options = {"draft": "mtp", "depth": 3, "max_new_tokens": 12}
        found = sk.generate(model, alone(1), **options, mm_token_type_ids=0 * alone(1))
        assert found.sequences.equal(expected)
        with pytest.raises(ValueError, match="images and videos are not supported"):
            sk.generate(model, alone(1), **options, mm_token_type_ids=alone(1))
        assert model.generate(alone(1), custom_generate=sk.custom_generate, **options).equal(
            expected
        )


def test_a_missing_or_damaged_head_is_named(load, tmp_path):
    make_model(DENSE).save_pretrained(tmp_path)
    model = sk.load(tmp_path)
    assert pick_drafter(model) == "ngram"
    with pytest.raises(ValueError, match="has no MTP head: no weight's name starts with 'mtp"):
        sk.generate(model, alone(1), draft="mtp", max_new_tokens=2)
    with pytest.raises(ValueError, match="was not loaded from a checkpoint"):
        sk.generate(sibling(), alone(1), draft="mtp", max_new_tokens=2)
    borrowed = sk.load_mtp(model, load().name_or_path)
    assert sk.generate(model, alone(1), draft=borrowed, depth=1, max_new_tokens=4).stats.drafted

    with pytest.raises(ValueError, match="model is an MTP head, which can only be a draft"):
        sk.generate(borrowed, alone(1), draft=None, max_new_tokens=2)
    nested = sk.load(Path(load().name_or_path).parent, subfolder=Path(load().name_or_path).name)
    assert pick_drafter(copy.deepcopy(nested)) == "mtp"

    weights = load_file(f"{load().name_or_path}/model.safetensors")
    (damaged := tmp_path / "damaged").mkdir()
    for changed, message in [
        (weights | {"mtp.fc.weight": torch.ones(64, 64)}, r"is \[64, 64\], but this model needs"),
        ({"mtp.fc.weight": weights["mtp.fc.weight"]}, "lacks mtp.layers.0.self_attn.q_proj.weight"),
    ]:
        save_file(changed, damaged / "model.safetensors")
        with pytest.raises(ValueError, match=message):
            sk.load_mtp(model, damaged)


def test_a_state_outside_our_layers_is_refused():
    with pytest.raises(ValueError, match=r"Qwen3_5ForCausalLM, whose .*: see sk\.accelerate"):
        sk.generate(make_model(DENSE), alone(1), max_new_tokens=2)
    model = sk.accelerate(make_model(DENSE, linear_key_head_dim=6))
    with pytest.raises(ValueError, match="its sizes do not fit the kernels"):
        sk.generate(model, alone(1), draft=model, max_new_tokens=2)
    expected = make_model(DENSE, linear_key_head_dim=6).generate(alone(1), max_new_tokens=8)
    assert sk.generate(model, alone(1), depth=2, max_new_tokens=8).sequences.equal(expected)
