"""Generation with transformers models: real GPT-2, and tiny random ones for the corners."""

import itertools

import numpy as np
import pytest
import torch
import transformers
from scipy import stats

import spec_kernels as sk

GREEDY = sk.Sampling(temperature=0)


@pytest.fixture(scope="module")
def gpt2():
    load = transformers.AutoModelForCausalLM.from_pretrained
    tokenizer = transformers.AutoTokenizer.from_pretrained("openai-community/gpt2")
    return tokenizer, load("openai-community/gpt2"), load("distilbert/distilgpt2")


@pytest.mark.parametrize(
    ("prompt", "depth"),
    [
        ("The history of the printing press begins", 4),
        ("def fibonacci(n):\n    if n <", 2),
        ("Q: Why is the sky blue?\nA:", 7),
        ("Hello", 1),
    ],
)
def test_greedy_text_equals_transformers(gpt2, prompt, depth):
    tokenizer, model, draft = gpt2
    inputs = tokenizer(prompt, return_tensors="pt")
    ours = sk.generate(
        model, inputs.input_ids, draft=draft, depth=depth, max_new_tokens=32, sampling=GREEDY
    )
    assert torch.equal(ours.sequences, model.generate(**inputs, max_new_tokens=32, do_sample=False))
    assert 0 < ours.stats.accepted < ours.stats.drafted
    assert ours.stats.tokens == ours.stats.steps + ours.stats.accepted == 32


def tiny(seed, family="Llama", vocabulary=16, **options):
    torch.manual_seed(seed)
    config = getattr(transformers, f"{family}Config")(
        vocab_size=vocabulary,
        hidden_size=16,
        intermediate_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        num_key_value_heads=2,
        initializer_range=0.4,
        **{"max_position_embeddings": 64, "eos_token_id": None, "bos_token_id": None} | options,
    )
    return transformers.AutoModelForCausalLM.from_config(config).eval()


def generate(model, ids=((1, 2, 3),), **options):
    defaults = {"draft": tiny(1), "depth": 4, "max_new_tokens": 12, "sampling": GREEDY}
    return sk.generate(model, torch.tensor(ids), **defaults | options)


@pytest.mark.parametrize(
    "options",
    [
        {"draft": None},
        {"depth": 0},
        {"draft": "ngram"},
        {"draft": tiny(1, vocabulary=9)},
        {"draft": tiny(1, vocabulary=24)},
        {"draft": tiny(0), "depth": 5},
        {"draft": tiny(1, max_position_embeddings=6)},
        {"draft": tiny(1, "GPTNeoX")},
        {"draft": tiny(1, "Bert", is_decoder=True)},
        {"max_new_tokens": 1},
    ],
)
def test_any_drafter_gives_the_same_tokens(options):
    model = tiny(0)
    length = options.get("max_new_tokens", 12)
    plain = model.generate(torch.tensor([[1, 2, 3]]), max_new_tokens=length, do_sample=False)
    assert torch.equal(generate(model, **options).sequences, plain)


@pytest.mark.parametrize("drafter", ["model", "ngram"])
def test_greedy_text_under_filters_and_a_penalty_equals_transformers(gpt2, drafter):
    tokenizer, model, draft = gpt2
    inputs = tokenizer("def add(a, b):\n    return a + b\n\ndef sub(a, b):", return_tensors="pt")
    options = {"top_k": 40, "top_p": 0.9, "min_p": 0.01, "repetition_penalty": 1.03}
    ours = sk.generate(
        model,
        inputs.input_ids,
        draft=draft if drafter == "model" else drafter,
        depth=4,
        max_new_tokens=24,
        sampling=sk.Sampling(0, **options),
    )
    plain = model.generate(**inputs, max_new_tokens=24, do_sample=False, repetition_penalty=1.03)
    assert torch.equal(ours.sequences, plain)
    assert ours.stats.accepted > 0


def test_each_prompt_has_its_own_options_and_the_drafter_has_them_too():
    model, penalties = tiny(0), [1.5, 3.0]
    sampling = sk.Sampling(0.7, top_k=1, repetition_penalty=penalties)
    ours = generate(model, [[1, 2, 3]] * 2, draft=model, sampling=sampling)
    for row, penalty in zip(ours.sequences, penalties, strict=True):
        options = {"do_sample": True, "temperature": 0.7, "top_k": 1, "repetition_penalty": penalty}
        plain = model.generate(torch.tensor([[1, 2, 3]]), max_new_tokens=12, **options)
        assert torch.equal(row, plain[0])
    assert not torch.equal(ours.sequences[0], generate(model).sequences[0])
    assert ours.stats.accepted == ours.stats.drafted


def test_a_presence_penalty_spares_the_prompt():
    result = generate(tiny(0), max_new_tokens=16, sampling=sk.Sampling(0, presence_penalty=1e3))
    assert sorted(result.sequences[0, 3:].tolist()) == list(range(16))


def test_a_sliding_window_rolls_back():
    model, draft = (tiny(seed, "Mistral", sliding_window=4) for seed in (0, 1))
    ids = [[1, 2, 3, 4, 5, 6]]
    plain = model.generate(torch.tensor(ids), max_new_tokens=12, do_sample=False)
    assert torch.equal(generate(model, ids, draft=draft, depth=5).sequences, plain)


@pytest.mark.parametrize("draft", [None, tiny(1)])
def test_a_model_that_ignores_the_cache_sees_the_whole_sequence(draft):
    model, training = tiny(0, "OpenAIGPT"), tiny(0)
    plain = model.generate(torch.tensor([[1, 2, 3]]), max_new_tokens=12, do_sample=False)
    assert torch.equal(generate(model, draft=draft).sequences, plain)

    training.gradient_checkpointing_enable()
    assert torch.equal(
        generate(training.train(), draft=draft).sequences, generate(tiny(0)).sequences
    )


def test_a_limit_named_max_seq_len_is_kept():
    model = tiny(0, "Mpt", max_seq_len=8, max_position_embeddings=None)
    with pytest.raises(ValueError, match="limit of 8 positions"):
        generate(model)


def test_padded_batches_stop_and_pad_as_transformers_does():
    model = tiny(0)
    ids, mask = [[0, 0, 5], [1, 2, 3], [0, 7, 9]], torch.tensor([[0, 0, 1], [1, 1, 1], [0, 1, 1]])
    endless = generate(model, ids, attention_mask=mask).sequences
    model.generation_config.eos_token_id = [int(endless[0, 5]), int(endless[1, 9])]
    model.generation_config.pad_token_id = 15
    plain = model.generate(
        torch.tensor(ids), attention_mask=mask, max_new_tokens=12, do_sample=False
    )
    assert (plain[:, -1] == 15).any()
    assert torch.equal(generate(model, ids, attention_mask=mask, draft=model).sequences, plain)


def test_sampled_sequences_have_the_models_joint_law():
    model, draft = (tiny(seed, vocabulary=3) for seed in (0, 1))
    size, temperature = 1500, 2.0
    outcomes = torch.tensor([(0, *rest) for rest in itertools.product(range(3), repeat=3)])
    with torch.no_grad():
        steps = (model(outcomes).logits[:, :-1].double() / temperature).softmax(-1)
    law = steps.gather(2, outcomes[:, 1:, None]).prod(1).ravel().numpy()

    options = {"draft": draft, "max_new_tokens": 3, "sampling": sk.Sampling(temperature), "seed": 0}
    result = generate(model, [[0]] * size, **options)
    cells = np.ravel_multi_index(result.sequences[:, 1:].T.numpy(), (3, 3, 3))
    assert stats.chisquare(np.bincount(cells, minlength=27), law * size).pvalue > 1e-3
    assert 0 < result.stats.accepted < result.stats.drafted


def test_seeds():
    model = tiny(0)

    def run(rows, seed):
        return generate(model, [[1]] * rows, sampling=sk.Sampling(3), seed=seed).sequences.tolist()

    assert run(2, [7, 8]) == run(1, 7) + run(1, 8)
    assert run(3, 7)[:2] == run(2, 7)
    assert run(2, 7)[:1] == run(1, 7)
    assert len({tuple(row) for seed in range(5) for row in run(8, seed)}) == 40
    assert len({tuple(run(1, None)[0]) for _ in range(100)}) == 100


def test_a_broken_drafter_costs_only_speed_and_a_broken_model_is_named():
    model, broken = tiny(0), tiny(1)
    broken.lm_head.weight.data[0] = float("nan")
    assert torch.equal(generate(model, draft=broken).sequences, generate(model).sequences)
    with pytest.raises(RuntimeError, match="after 3 tokens cannot be sampled: BAD_LOGITS"):
        generate(broken)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"draft": tiny(1, vocabulary=2000)}, ValueError, "must share a tokenizer"),
        ({"draft": "medusa"}, ValueError, "draft='medusa' is not supported"),
        ({"draft": "mtp"}, ValueError, "for Qwen3.5 and Qwen3-Next, not for a "),
        ({"draft": torch.nn.Linear(1, 1)}, TypeError, "draft must be a transformers"),
        ({"draft": tiny(1, "Mamba")}, ValueError, "cannot be rolled back"),
        ({"draft": tiny(1, "Lfm2", layer_types=["conv"])}, ValueError, "cannot be rolled back"),
        ({"draft": tiny(1, "Bert")}, ValueError, "it needs is_decoder=True"),
        ({"draft": tiny(1, "XLM")}, ValueError, "it needs causal=True"),
        ({"depth": "deep"}, ValueError, "depth must be 'auto', an integer or"),
        ({"max_new_tokens": 63}, ValueError, "limit of 64 positions"),
        ({"ids": [1, 2]}, ValueError, r"input_ids must be \[B, length\]"),
        ({"ids": [[]]}, ValueError, "prompt 0 is empty"),
        ({"ids": [[16]]}, ValueError, "outside the model's vocabulary"),
        ({"seed": [1, 2]}, ValueError, "seed has 2 values for 1 prompts"),
    ],
)
def test_refusals(options, error, message):
    with pytest.raises(error, match=message):
        generate(tiny(0), **options)


@pytest.mark.parametrize(
    "ids", ["Once", transformers.BatchEncoding({"input_ids": [[1]]}), [[1, 2], [3]]]
)
def test_what_is_no_array_of_ids_is_named(ids):
    with pytest.raises(TypeError, match=r"input_ids must be a \[B, length\] array"):
        sk.generate(tiny(0), ids, draft=None, max_new_tokens=1, sampling=GREEDY)


def test_dropout_gets_a_warning():
    with pytest.warns(UserWarning, match="model is in training mode"):
        generate(tiny(0, "GPT2").train())


@pytest.mark.parametrize("prompt", [3, 8, 9])
def test_long_rope_is_exact_across_its_switch(prompt):
    """Phi-3 reads its whole text again at the switch, and a Llama keeps its keys."""
    rope = {"rope_type": "longrope", "short_factor": [1.0] * 4, "long_factor": [4.0] * 4}
    rope |= {"factor": 8.0, "original_max_position_embeddings": 8}
    ids = [list(range(1, 1 + prompt))]
    phi = tiny(0, "Phi3", rope_parameters=rope, original_max_position_embeddings=8, pad_token_id=0)
    expected = torch.tensor(ids)
    for _ in range(12):
        expected = torch.cat([expected, phi(expected).logits[:, -1:].argmax(-1)], 1)
    assert generate(phi, ids, draft=phi).sequences.equal(expected)

    llama = tiny(0, rope_parameters=rope)
    expected = llama.generate(torch.tensor(ids), max_new_tokens=12)
    assert generate(llama, ids, draft=llama).sequences.equal(expected)
