"""Ranks that share one GPU, as threads, draft and accept what a single rank does."""

import pytest
import torch

import spec_kernels as sk
from test_sharding import make_logits, on_every_rank

WIDTHS, DEPTH = (17_001, 17_100), 2


@pytest.mark.parametrize("batch", [3, 64], ids=["split", "one block"])
def test_a_step_equals_that_of_one_rank(batch, machine):
    logits = make_logits(batch, DEPTH, sum(WIDTHS), torch.bfloat16)
    target, draft = (own.to(machine.memory) for own in logits)
    seeds = torch.arange(batch, device=machine.memory)

    def step(_, shard):
        common = {"sampling": sk.Sampling(0.9), "seeds": seeds, "positions": seeds}
        drafts = [sk.draft(shard(draft[:, i]), slot=i, **common) for i in range(DEPTH)]
        drafts = torch.stack(drafts, 1)
        result = sk.accept(shard(target), drafts, draft_logits=shard(draft), **common)
        assert result.tokens.device.type == machine.memory
        assert not result.status.any()
        return drafts.tolist(), result.tokens.tolist()

    assert on_every_rank(WIDTHS, step) == [step(None, lambda rows: rows)] * len(WIDTHS)
