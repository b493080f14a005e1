"""`accept` refuses an account of its drafts that the draft ops contradict, and no other."""

import gc
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import small
import spec_kernels as sk
from spec_kernels._origins import account, checks, chosen, laws, records

B, N, V = 3, 2, 40
RNG = np.random.default_rng(0)
TARGET = RNG.normal(size=(B, N + 1, V)).astype(np.float32)
DRAFT = RNG.normal(size=(B, N, V)).astype(np.float32)
PROBS = np.exp(DRAFT) / np.exp(DRAFT).sum(-1, keepdims=True)
HISTORY = np.array([[1, 1, 2], [3, 4, -1], [5, -1, -1]])
MASKS = RNG.integers(1, 2**31, (B, N + 1, 2), np.int32)
PENALIZED = {"frequency_penalty": 1.0}
OPTIONS = {*small.NEUTRAL, "order"}


@pytest.fixture(autouse=True)
def no_records():
    """Earlier tests have drawn with the same seeds."""
    records.LEDGER.__init__()
    records.SINCE_ACCEPT.__init__()


@pytest.fixture
def unreadable(monkeypatch):
    """Hides the values of torch's tensors from the checks, as a GPU does."""
    read = laws.read_on_host
    for module in account, checks, chosen, laws, records:
        monkeypatch.setattr(
            module, "read_on_host", lambda value: None if torch.is_tensor(value) else read(value)
        )


def make_noise(step=0):
    return {"seeds": np.arange(B), "positions": np.full(B, step)}


class Step:
    """Makes a new `Sampling` for each call, of the keywords that belong in one."""

    def __init__(self, convert=np.array, step=0):
        self.convert = convert
        self.noise = {name: convert(values) for name, values in make_noise(step).items()}

    def call(self, op, *arguments, **given):
        def place(value):
            return self.convert(value) if isinstance(value, np.ndarray) else value

        given = {name: place(value) for name, value in given.items()}
        sampling = sk.Sampling(**{name: given.pop(name) for name in OPTIONS & given.keys()})
        return op(*map(place, arguments), sampling=sampling, **self.noise | given)

    def draft(self, slots=range(N), history=None, allowed=None, ancestors=True, **options):
        drafts = np.empty((B, 0), np.int32)
        for row, slot in enumerate(slots):
            if history is not None:
                options["history"] = np.hstack([history, drafts]) if ancestors else history
            if allowed is not None:
                options["allowed"] = allowed[:, row]
            tokens = self.call(sk.draft, DRAFT[:, row], slot=slot, **options)
            drafts = np.column_stack([drafts, tokens])
        return drafts

    def accept(self, drafts, **options):
        law = {} if "draft_probs" in options else {"draft_logits": DRAFT}
        result = self.call(sk.accept, TARGET, drafts, **law | options)
        assert not result.status.any()
        return result


@pytest.fixture(params=["numpy", "torch", "as on a GPU"])
def step(request):
    if request.param == "as on a GPU":
        request.getfixturevalue("unreadable")
    return Step(np.array if request.param == "numpy" else torch.tensor)


@pytest.mark.parametrize(
    "op", [sk.draft, lambda logits, **more: sk.draft_siblings(logits, 2, **more)]
)
def test_a_slot_is_required(op):
    with pytest.raises(TypeError, match="slot"):
        op(DRAFT[:, 0], sampling=sk.Sampling(), **make_noise())


@pytest.mark.parametrize("law", [{}, {"draft_probs": PROBS}], ids=["logits", "probs"])
def test_a_slot_that_is_used_twice(step, law):
    with pytest.raises(ValueError, match="one slot"):
        step.accept(step.draft(slots=[0, 0]), **law)


def test_siblings_take_a_slot_each(step):
    children = step.call(sk.draft_siblings, DRAFT[:, 0], 2, slot=0)
    drafts = np.column_stack([children, step.call(sk.draft, DRAFT[:, 1], slot=1)])
    laws = DRAFT[:, [0, 1, 1]]
    with pytest.raises(ValueError, match="one slot"):
        step.call(sk.accept, TARGET[:, [0, 1, 2, 2]], drafts, draft_logits=laws, parents=[0, 0, 1])


SAW_HISTORY = PENALIZED | {"history": HISTORY, "draft_saw": "history"}
FILTERS = {"temperature": 0.5, "top_p": 0.9}


@pytest.mark.parametrize(
    ("drafted", "accepted", "name"),
    [
        ({"temperature": 0}, {}, "temperature"),
        (FILTERS, FILTERS | {"top_p": 0.8}, "top_p"),
        ({}, {"temperature": np.full(B, 0.5)}, "temperature"),
        (FILTERS, FILTERS | {"order": ["top_p", "temperature"]}, "order"),
        ({"vocab_size": V - 2}, {}, "vocab_size"),
        ({"d2t": np.arange(V - 1, -V, -2), "vocab_size": V}, {}, "d2t"),
        ({"logit_bias": {0: 3.0}}, {}, "logit_bias"),
        ({"logit_bias": {0: 3.0}}, {"logit_bias": {0: 3.0}}, "logit_bias"),
        ({"allowed": MASKS}, {}, "allowed"),
        (PENALIZED | {"history": HISTORY}, PENALIZED | {"history": HISTORY}, "history"),
        (PENALIZED, SAW_HISTORY, "history"),
        (PENALIZED | {"history": HISTORY}, SAW_HISTORY | {"prompt_lens": [1] * B}, "prompt_lens"),
    ],
)
def test_drafts_that_were_drawn_under_other_options(step, drafted, accepted, name):
    with pytest.raises(ValueError, match=f"drawn with another .*{name}.* than accept"):
        step.accept(step.draft(**drafted), **accepted)


@pytest.mark.parametrize(
    ("drafted", "accepted", "name"),
    [
        ({"temperature": [0.5, 0.5, 0.6]}, {"temperature": 0.5}, "temperature"),
        ({"logit_bias": {0: 3.0}}, {"logit_bias": {1: 3.0}, "draft_saw": "logit_bias"}, "bias"),
        ({"allowed": MASKS[:, 1:]}, {"allowed": MASKS, "draft_saw": "allowed"}, "allowed"),
        (PENALIZED | {"history": HISTORY[::-1]}, SAW_HISTORY, "history"),
        (PENALIZED | {"history": HISTORY, "ancestors": False}, SAW_HISTORY, "history"),
    ],
)
def test_arrays_with_other_values(drafted, accepted, name):
    with pytest.raises(ValueError, match=f"{name} than accept"):
        Step().accept(Step().draft(**drafted), **accepted)


def test_a_long_bias_is_compared_at_every_token():
    def describe(token):
        bias = np.zeros(1500, np.float32)
        bias[token] = -np.inf
        return laws.describe_draw(sk.Sampling(), {"logit_bias": bias}, 1500, None)["logit_bias"]

    assert len({describe(token) for token in range(1000, 1500)} | {bytes(4)}) == 501


@pytest.mark.parametrize(
    ("drafted", "accepted"),
    [
        (FILTERS, FILTERS | {"order": "vllm"}),
        ({"temperature": np.full(B, 0.5)}, {"temperature": 0.5}),
        ({"vocab_size": V}, {}),
        ({"slots": [7, 3]}, {}),
        (PENALIZED, PENALIZED | {"history": HISTORY}),
        (PENALIZED | {"history": HISTORY}, SAW_HISTORY),
        ({"allowed": MASKS}, {"allowed": MASKS, "draft_saw": "allowed"}),
        ({"logit_bias": {0: 3.0}}, {"logit_bias": 3 * np.eye(V)[0], "draft_saw": "logit_bias"}),
        (FILTERS, {"temperature": 0}),
        ({"temperature": 0.5}, {"draft_probs": PROBS**2}),
        ({"top_k": V}, {}),
        ({}, {"top_k": V + 1}),
        (FILTERS, {"lossy": True}),
        (FILTERS | {"slots": [0, 0]}, {"rule": "match"}),
    ],
)
def test_right_accounts_pass(step, drafted, accepted):
    drafts = step.draft(**drafted)
    assert step.accept(drafts, **accepted).tokens.tolist() == (
        step.accept(drafts, **accepted).tokens.tolist()
    )


@pytest.mark.parametrize("temperature", [0, 0.3, [1, 1, 0.3]])
def test_drafts_that_were_drawn_at_other_positions(temperature):
    with pytest.raises(ValueError, match=r"another temperature .* by chance"):
        Step().accept(Step(step=1).draft(temperature=temperature))
    Step().accept(Step(step=1).draft(temperature=temperature), drawn="sampled")


def test_right_drafts_may_be_drawn_at_other_positions():
    sk.draft_top_k(DRAFT[:, 0], V)
    Step().accept(Step(step=1).draft())

    waiting = Step(step=2).draft()
    Step().accept(waiting)
    assert (Step(step=2).draft(temperature=0.9999) == waiting).all()
    Step().accept(waiting)


def test_greedy_requests_may_be_drafted_in_any_way():
    Step().accept(Step().draft(temperature=[0.5, 1, 1]), temperature=[0, 1, 1])


def test_an_earlier_right_step_excuses_no_mistake():
    Step().accept(Step().draft())
    with pytest.raises(ValueError, match="temperature"):
        Step().accept(Step().draft(temperature=0.3))


def test_own_draws_that_equal_those_of_a_finished_step():
    drafts = Step().draft(temperature=0.3)
    Step().accept(drafts, temperature=0.3)
    with pytest.raises(ValueError, match=r"another temperature .* by chance"):
        Step().accept(drafts)
    Step().accept(drafts, drawn="sampled")


def test_drafts_that_are_dropped_or_wait_their_turn(step):
    other = Step(step.convert, step=1)
    step.draft(slots=[0])
    warm, later, cold = step.draft(), other.draft(**FILTERS), step.draft(temperature=0.3)
    step.accept(warm)
    again = step.draft()
    step.accept(cold, temperature=0.3)
    other.accept(later, **FILTERS)
    step.accept(again)
    step.draft(slots=[0], temperature=0.3)
    step.accept(np.tile([[5]], (B, N)), draft_probs=PROBS)


@pytest.mark.parametrize("law", ["draft_logits", "draft_probs"])
def test_tokens_that_equal_dropped_drafts_by_chance(law):
    """Among two tokens, one request in four has those of any other way to draft."""
    batch, rng = 200, np.random.default_rng(0)
    rows, noise = np.full((batch, 3, 2), 0.5, np.float32), small.noise(batch)
    for temperature in 0.5, 0.7:
        sk.draft(rows[:, 0], slot=0, sampling=sk.Sampling(temperature), **noise)
    for _ in range(10):
        drafts = rng.integers(2, size=(batch, 2))
        sk.accept(rows, drafts, **{law: rows[:, :2]}, sampling=sk.Sampling(), **noise)


def test_a_step_is_found_among_others_and_from_another_thread(step):
    other = Step(step.convert, step=1)
    with ThreadPoolExecutor(1) as thread:
        drafts = thread.submit(step.draft, **FILTERS).result()
    other.accept(other.draft())
    with pytest.raises(ValueError, match="temperature and top_p"):
        step.accept(drafts)


def test_threads_that_share_their_seeds():
    def run(temperature):
        for position in range(100):
            step = Step(step=position)
            step.accept(step.draft(temperature=temperature), temperature=temperature)

    with ThreadPoolExecutor(3) as threads:
        list(threads.map(run, [0.5, 0.7, 0.9]))


def test_requests_that_were_drafted_in_other_batches():
    def draft_alone(request, slot):
        noise = {name: values[[request]] for name, values in make_noise().items()}
        return Step().call(sk.draft, DRAFT[[request], slot], slot=slot, temperature=0.5, **noise)[0]

    drafts = np.array([[draft_alone(request, slot) for slot in range(N)] for request in range(B)])
    Step().accept(drafts, temperature=0.5)
    with pytest.raises(ValueError, match="temperature"):
        Step().accept(drafts)


def test_packed_rows_of_ragged_chains():
    step, requests, rows = Step(), [0, 1, 1, 1, 2, 2], [0, 0, 1, 2, 0, 1]
    drafts = step.draft(history=HISTORY, allowed=MASKS, **PENALIZED)

    def accept(masks):
        step.call(
            sk.accept,
            TARGET[requests, rows],
            np.pad(drafts, ((0, 0), (1, 0)))[requests, rows],
            draft_logits=DRAFT[:, [0, 1, 1]][requests, rows],
            allowed=masks,
            row_offsets=[0, 1, 4, 6],
            max_drafts=3,
            **SAW_HISTORY | {"draft_saw": ["history", "allowed"]},
        )

    masks = MASKS[requests, rows]
    masks[[0, 3, 5]] = -1
    accept(masks)
    masks[2] = -1
    with pytest.raises(ValueError, match="another allowed than"):
        accept(masks)


def test_distinct_siblings_do_not_pass_for_independent(step):
    options = PENALIZED | {"history": HISTORY}
    drafts = step.call(sk.draft_siblings, DRAFT[:, 0], 2, False, slot=0, **options)
    with pytest.raises(ValueError, match="pass drawn='without_replacement'"):
        step.accept(drafts, parents=[0, 0], **SAW_HISTORY)
    step.accept(drafts, parents=[0, 0], drawn="without_replacement", **SAW_HISTORY)


@pytest.mark.parametrize("replacement", [True, False], ids=["independent", "reordered"])
def test_other_siblings_do_not_pass_for_distinct(replacement):
    drafts = Step().call(sk.draft_siblings, DRAFT[:, 0], 2, replacement, slot=0)[:, ::-1]
    with pytest.raises(ValueError, match="in the order drawn"):
        Step().accept(drafts, parents=[0, 0], drawn="without_replacement")


@pytest.mark.parametrize("convert", [np.array, torch.tensor])
@pytest.mark.parametrize(
    ("drafted", "told"),
    [
        ({"temperature": 0.3}, {"draft_probs": PROBS}),
        ({"temperature": 0}, {"draft_probs": PROBS}),
        ({"top_k": 5}, {"draft_probs": PROBS}),
        ({}, {"draft_logits": 0.3 * DRAFT}),
        ({}, {"draft_logits": DRAFT / 0.3}),
        ({}, {"draft_logits": TARGET[:, :N]}),
    ],
)
def test_rows_that_the_drafts_were_not_drawn_from(convert, drafted, told):
    step = Step(convert)
    with pytest.raises(ValueError, match=f"{min(told)} is not what the drafts were drawn from"):
        step.accept(step.draft(**drafted), **told)
    step.accept(step.draft(**drafted), **told, drawn="sampled")


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize(("temperature", "top_k"), [(1, 0), (0.2, 0), (3, 0), (0.7, 5)])
def test_rows_may_be_rounded_shifted_or_masked(dtype, temperature, top_k):
    options = {"temperature": temperature, "top_k": top_k}
    for position in range(30):
        step, generator = Step(torch.tensor, position), torch.Generator().manual_seed(position)
        logits = position * (torch.randn(B, N, V, generator=generator) / 4 + 1)
        drafts = [step.call(sk.draft, logits[:, i], slot=i, **options) for i in range(N)]
        drafts = torch.stack(drafts, 1)
        kept = logits.masked_fill(logits < logits.topk(top_k or V).values[..., -1:], -torch.inf)
        for told in (
            {"draft_logits": logits.to(dtype)},
            {"draft_logits": kept.to(dtype).log_softmax(-1)},
            {"draft_probs": (kept.to(dtype) / temperature).softmax(-1)},
            {"draft_probs": torch.eye(V)[drafts]},
        ):
            for i in range(N):
                step.call(sk.draft, logits[:, i], slot=i, **options)
            step.accept(drafts, **told, **options)


def test_a_drawn_draft_is_checked_beside_the_callers_own():
    def accept(temperature, **options):
        drafts = Step().draft(slots=[0], temperature=temperature)
        Step().accept(np.column_stack([drafts, [5] * B]), **options)

    with pytest.raises(ValueError, match=r"another temperature .* by chance"):
        accept(0.3)
    accept(0.3, drawn="sampled")
    accept(1)


def test_top_k_for_each_request_may_keep_every_token():
    Step().accept(Step().draft(top_k=[V, 3, 0]), top_k=[0, 3, V + 5])


def test_looked_up_drafts_do_not_pass_for_sampled():
    def look_up():
        return sk.draft_ngram([[1, 2, 3, 1]] * B, [4] * B, depth=N, min_n=1, max_n=1)

    with pytest.raises(ValueError, match="pass drawn='chosen'"):
        Step().accept(look_up())
    Step().accept(look_up(), drawn="chosen")
    Step().accept(look_up()[:, ::-1])
    Step().accept(drafts := look_up(), draft_logits=100 * np.eye(V, dtype=np.float32)[drafts])


def choose_chain(logits):
    return np.hstack([sk.draft_top_k(logits[:, row], 1).tokens for row in range(N)])


def test_chosen_drafts_do_not_pass_for_sampled(step):
    drafts = choose_chain(step.convert(DRAFT))
    with pytest.raises(ValueError, match="pass drawn='chosen'"):
        step.accept(drafts)
    step.accept(drafts, drawn="chosen")


def test_choices_may_be_made_beside_the_draws(step):
    sk.draft_top_k(step.convert(DRAFT[:, 0]), V)
    step.accept(step.draft())
    sk.draft_top_k(step.convert(DRAFT[:, 0]), V)
    step.accept(np.tile([[5]], (B, N)), draft_probs=PROBS)


def test_chosen_drafts_with_probabilities_that_they_were_not_drawn_from():
    def accept(probs):
        drafts = choose_chain(np.tile(DRAFT, (8, 1, 1)))
        noise = {"sampling": sk.Sampling(), **small.noise(len(drafts))}
        target, probs = np.tile(TARGET, (8, 1, 1)), np.tile(probs, (8, 1, 1))
        sk.accept(target, drafts, draft_probs=probs, **noise)

    accept(np.eye(V, dtype=np.float32)[DRAFT.argmax(-1)] / 8)
    with pytest.raises(ValueError, match="were chosen"):
        accept(PROBS)


def test_eagles_tree_does_not_pass_for_sampled(step):
    grown = sk.expand(step.convert(DRAFT[:, :1]), 2)
    with pytest.raises(ValueError, match="were chosen"):
        step.accept(grown.tokens, parents=grown.parents)
    grown = sk.expand(step.convert(DRAFT), 2, grown)
    tree = sk.rerank(grown.tokens, grown.parents, grown.scores, N, root_positions=[0] * B)
    with pytest.raises(ValueError, match="'reranked'"):
        step.accept(tree.tokens, parents=tree.parents, drawn="sampled")
    step.accept(tree.tokens, parents=tree.parents, drawn=("chosen", "reranked"))


@pytest.mark.parametrize(
    ("slots", "temperature", "message"), [((0, 0), 1.0, "one slot"), ((0, 1), 0.5, "temperature")]
)
def test_a_compiled_step_is_checked(step, slots, temperature, message):
    @torch.compile(fullgraph=True, backend="aot_eager")
    def run(target, draft, noise):
        options = {"sampling": sk.Sampling(temperature), **noise}
        drafts = [sk.draft(draft[:, row], slot=slots[row], **options) for row in range(N)]
        options["sampling"] = sk.Sampling()
        return sk.accept(target, torch.stack(drafts, 1), draft_logits=draft, **options).tokens

    with pytest.raises(ValueError, match=message):
        run(torch.tensor(TARGET), torch.tensor(DRAFT), Step(torch.tensor).noise)
    torch.compiler.reset()


def test_a_gpus_buffer_names_a_step_only_until_it_changes(unreadable):
    step = Step(torch.tensor)
    drafts = step.draft(**FILTERS)
    step.noise["positions"] += 1
    step.accept(drafts)


@pytest.mark.parametrize(("batch", "steps"), [(1, 5000), (50_000, 100)])
def test_the_records_are_bounded(batch, steps):
    seeds, tokens = np.arange(batch), np.zeros(batch, np.int32)
    logits = np.broadcast_to(DRAFT[0, 0], (batch, V))
    law = laws.describe_draw(sk.Sampling(), {}, V, None)
    tracemalloc.start()
    for position in range(steps):
        records.record_draw(seeds, seeds + position, 0, tokens, law, logits=logits)
    gc.collect()
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept < 500_000 + 700 * batch


@pytest.mark.parametrize("rule", ["rejection", "block"])
def test_draft_probs_keep_their_mass_on_the_padding(rule):
    q = np.float32([0.1, 0.3, 0.2, 0.4])
    drafts = np.random.default_rng(0).choice(4, (small.SEEDS, 1), p=q)
    result = sk.accept(
        np.broadcast_to(np.log(np.float32([0.5, 0.3, 0.2, 0.1])), (small.SEEDS, 2, 4)),
        drafts,
        draft_probs=np.broadcast_to(q, (small.SEEDS, 1, 4)),
        vocab_size=3,
        rule=rule,
        sampling=sk.Sampling(),
        **small.noise(small.SEEDS),
    )
    small.assert_law(result.tokens[:, 0], [0.5, 0.3, 0.2, 0])
