"""Draft and accept on a sharded vocabulary give the results of one rank."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import spec_kernels as sk
from harness.counts import sharding

# The second rank lies within one block of the race, which all three share.
WIDTHS = (200, 30, 470)
V, BATCH = sum(WIDTHS), 600
TREE = np.int32([0, 0, 0, 1, 1, 2])


def on_every_rank(widths, call):
    """Returns what `call(vocabulary, shard)` gives on each of some threads."""
    barrier, pages = threading.Barrier(len(widths), timeout=300), [None] * len(widths)

    def run(rank):
        def all_gather(page):
            pages[rank] = page
            barrier.wait()
            for other, theirs in enumerate(pages):
                if other != rank:
                    page[other] = theirs[other]
            barrier.wait()

        vocabulary = sk.ShardedVocabulary(widths, rank, all_gather)
        own = slice(vocabulary.offset, vocabulary.offset + widths[rank])
        try:
            return call(vocabulary, lambda rows: vocabulary.shard(rows[..., own]))
        except BaseException:
            barrier.abort()
            raise

    with ThreadPoolExecutor(len(widths)) as pool:
        futures = [pool.submit(run, rank) for rank in range(len(widths))]
    errors = [f.exception() for f in futures if f.exception()]
    if errors:
        raise min(errors, key=lambda error: isinstance(error, threading.BrokenBarrierError))
    return [future.result() for future in futures]


def check_acceptance(widths, call):
    """`call(shard)` must give the same whether `shard` cuts its argument or leaves it whole."""
    expected = call(lambda rows: rows)
    for found in on_every_rank(widths, lambda _, shard: call(shard)):
        for name in ("tokens", "counts", "path", "status", "finished", "accepted"):
            np.testing.assert_array_equal(getattr(found, name), getattr(expected, name), name)
        if expected.logprobs is not None:
            np.testing.assert_allclose(found.logprobs, expected.logprobs, atol=1e-5)
    return expected


def make_logits(batch, drafts, size, dtype=torch.float32, spread=1.0):
    generator = torch.Generator().manual_seed(0)
    target = 2 * torch.randn(batch, drafts + 1, size, generator=generator)
    draft = target[:, :drafts] + spread * torch.randn(batch, drafts, size, generator=generator)
    return target.to(dtype), draft.to(dtype)


def noise(batch):
    return {"seeds": np.arange(batch), "positions": np.full(batch, 9)}


def draw_chain(draft, **arguments):
    slots = range(draft.shape[1])
    return torch.stack([sk.draft(draft[:, i], slot=i, **arguments) for i in slots], 1)


def mix(rng, batch, **choices):
    return sk.Sampling(**{name: rng.choice(values, batch) for name, values in choices.items()})


def test_chain_under_every_kind_of_processor():
    rng = np.random.default_rng(0)
    target, draft = make_logits(BATCH, 3, V, torch.bfloat16, spread=0.5)
    sampling = mix(
        rng,
        BATCH,
        temperature=[0, 0.7, 1, 1.5],
        top_k=[0, 1, 2, 40, 690],
        top_p=[1e-6, 0.5, 0.9, 0.9999, 1],
        min_p=[0, 0.05],
        repetition_penalty=[1, 1.3],
    )
    common = {"sampling": sampling, "vocab_size": V - 9, **noise(BATCH)}
    drafts = draw_chain(draft, **common)
    allowed = rng.integers(-(2**31), 2**31, (BATCH, 4, 22), dtype=np.int32)
    allowed[::2] = -1
    allowed[1] = 0
    target[2, 0, 210] = draft[4, 0, 3] = torch.nan
    target[6, :, :230] = -torch.inf
    options = {"history": rng.integers(0, V, (BATCH, 50)), "allowed": allowed}

    result = check_acceptance(
        WIDTHS,
        lambda shard: sk.accept(
            shard(target), drafts, draft_logits=shard(draft), logprobs="raw", **common, **options
        ),
    )
    assert result.status[1:3].tolist() == [sk.Status.NO_ALLOWED_TOKEN, sk.Status.BAD_LOGITS]
    assert set(result.counts.tolist()) == {0, 1, 2, 3, 4}


@pytest.mark.parametrize("rule", ["rejection", "traversal", "target_only"])
def test_trees_whose_rounds_follow_the_data(rule):
    target, draft = make_logits(BATCH, len(TREE), V, spread=1.5)
    common = {"sampling": sk.Sampling(), **noise(BATCH)}
    levels = [(0, 3, 0), (1, 2, 3), (2, 1, 5)]
    drafts = torch.cat(
        [
            sk.draft_siblings(draft[:, row], n, False, slot=slot, **common)
            for row, n, slot in levels
        ],
        1,
    )
    tree = {"parents": TREE, "rule": rule, "drawn": "without_replacement"}
    result = check_acceptance(
        (230, 470),
        lambda shard: sk.accept(shard(target), drafts, draft_logits=shard(draft), **tree, **common),
    )
    assert set(result.path[:, 0].tolist()) == {-1, 1, 2, 3}


def test_a_whole_drafter_beside_a_sharded_target_with_packed_rows():
    target, draft = make_logits(BATCH, 2, V, torch.float16)
    mapped = {"d2t": np.arange(V // 2), "vocab_size": V, **noise(BATCH)}
    common = {"sampling": sk.Sampling(top_p=0.8), **mapped}
    draft = torch.cat([draft, draft[:, :1]], 1)[..., ::2].contiguous()
    drafts = torch.nn.functional.pad(draw_chain(draft[:, :2], **common), (1, 0))
    depths = torch.arange(BATCH) % 4 - 1
    kept = torch.arange(3) <= depths[:, None]
    packed = {"row_offsets": np.append(0, np.cumsum(depths.numpy() + 1)), "max_drafts": 2}
    result = check_acceptance(
        (384, 316),
        lambda shard: sk.accept(
            shard(target[kept]), drafts[kept], draft_logits=draft[kept], **packed, **common
        ),
    )
    assert set(result.counts.tolist()) == {0, 1, 2, 3}


def test_drafts_take_one_round_or_one_for_each_distinct_sibling():
    logits = make_logits(5000, 0, V)[0][:, 0].numpy()
    temperature = np.arange(5000) % 3
    common = {"sampling": sk.Sampling(temperature), **noise(5000)}

    def draw(vocabulary, shard):
        return sk.draft(shard(logits), slot=0, **common), vocabulary.rounds

    for tokens, rounds in on_every_rank(WIDTHS, draw):
        np.testing.assert_array_equal(tokens, sk.draft(logits, slot=0, **common))
        assert rounds == 1
    assert ((tokens >= 200) & (tokens < 230)).sum() > 100

    def draw_three(vocabulary, shard):
        return sk.draft_siblings(shard(logits), 3, False, slot=0, **common), vocabulary.rounds

    for tokens, rounds in on_every_rank((230, 470), draw_three):
        np.testing.assert_array_equal(tokens, sk.draft_siblings(logits, 3, False, slot=0, **common))
        assert rounds == 3


def test_a_deeper_warmed_kernel_does_not_serve_a_sharded_call():
    target, draft = make_logits(50, 4, 702)
    common = {"sampling": sk.Sampling(), **noise(50)}

    def check(depth):
        drafts = draft[:, :depth].argmax(-1)
        rows = target[:, : depth + 1]
        check_acceptance((702,), lambda shard: sk.accept(shard(rows), drafts, **common))

    check(2)
    with sk.warm_up():
        check(4)
    check(2)


def test_both_gpu_forms_in_the_simulator():
    widths = (17_001, 17_100)
    target, draft = make_logits(64, 1, sum(widths), torch.bfloat16)
    for batch in (3, 64):
        common = {"sampling": sk.Sampling(top_p=0.9), **noise(batch)}
        drafts = draw_chain(draft[:batch], **common)
        result = check_acceptance(
            widths,
            lambda shard, batch=batch, common=common, drafts=drafts: sk.accept(
                shard(target[:batch]),
                drafts,
                draft_logits=shard(draft[:batch]),
                device="sim",
                **common,
            ),
        )
    assert set(result.counts.tolist()) == {1, 2}


def test_an_empty_batch_and_wrong_calls():
    vocabulary = sk.ShardedVocabulary((230, 470), 0, all_gather=None)
    part = vocabulary.shard(np.zeros((0, 230), np.float32))
    common = {"sampling": sk.Sampling(np.ones(0)), **noise(0)}
    assert sk.draft(part, slot=0, **common).shape == (0,)

    with pytest.raises(ValueError, match="rank 0 holds 230 columns, but the shard has 700"):
        vocabulary.shard(np.zeros((1, V)))
    with pytest.raises(ValueError, match="rank must be from 0 to 1, not 2"):
        sk.ShardedVocabulary((230, 470), 2, None)
    with pytest.raises(TypeError, match="draft_top_k takes no shards"):
        sk.draft_top_k(part, 2)
    with pytest.raises(ValueError, match="reference takes no shards"):
        sk.draft(part, slot=0, device="reference", **common)
    with pytest.raises(ValueError, match=r"call sk\.linear"):
        sk.draft(part, slot=0, head=sk.pack(np.ones((4, 230), np.float32)), **common)
    other = sk.ShardedVocabulary((230, 1), 0, None).shard(np.zeros((0, 1, 230), np.float32))
    target = vocabulary.shard(np.zeros((0, 2, 230), np.float32))
    with pytest.raises(ValueError, match="split at the same ids"):
        sk.accept(target, np.zeros((0, 1), int), draft_logits=other, **common)


@pytest.mark.parametrize("ranks", [2, 4])
def test_gloo_processes(ranks):
    step = sharding.Step("top-p 0.9", "bfloat16", {"top_p": 0.9})
    (report,) = sharding.measure(ranks, [step], batch=4, steps=2)
    assert report.tokens > 8
    assert report.differing_requests == 0
    assert report.logit_bytes >= 20 * report.bytes_sent > 0
