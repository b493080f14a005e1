"""Lays a step out as each engine's caller does."""

from collections.abc import Sequence

import torch


def sglang_tree(
    candidates: torch.Tensor, parents: Sequence[Sequence[int]], depth: int
) -> dict[str, torch.Tensor]:
    """Returns the arguments that SGLang's verifiers share, with the outputs filled with -1.

    `parents[b][i]` is the parent of node i + 1, and node 0 is the root.
    """
    batch, nodes = candidates.shape
    first_child = [[-1] * nodes for _ in range(batch)]
    next_sibling = [[-1] * nodes for _ in range(batch)]
    for own, children, siblings in zip(parents, first_child, next_sibling, strict=True):
        for node, parent in reversed(list(enumerate(own, 1))):
            siblings[node], children[parent] = children[parent], node
    return {
        "predicts": torch.full((batch * nodes,), -1, dtype=torch.int32),
        "accept_index": torch.full((batch, depth + 1), -1, dtype=torch.int32),
        "accept_token_num": torch.full((batch,), -1, dtype=torch.int32),
        "candidates": candidates,
        "retrive_index": torch.arange(batch * nodes).view(batch, nodes),
        "retrive_next_token": torch.tensor(first_child, dtype=torch.int64).view(batch, nodes),
        "retrive_next_sibling": torch.tensor(next_sibling, dtype=torch.int64).view(batch, nodes),
    }


def vllm_rows(
    drafts: Sequence[Sequence[int]], slots: Sequence[int], position: int = 100
) -> dict[str, torch.Tensor]:
    """Returns the arguments of vLLM's `rejection_sample` that describe the packed rows: for each
    request, a row for its last token and one for each draft."""
    lengths = torch.tensor([len(own) + 1 for own in drafts])
    local = torch.cat([torch.arange(length, dtype=torch.int32) for length in lengths.tolist()])
    mapping = torch.tensor(slots, dtype=torch.int32)
    return {
        "draft_sampled": torch.tensor([t for own in drafts for t in (0, *own)], dtype=torch.int32),
        "cu_num_logits": torch.tensor([0, *lengths.cumsum(0)], dtype=torch.int32),
        "pos": local.long() + position,
        "idx_mapping": mapping,
        "expanded_idx_mapping": mapping.repeat_interleave(lengths),
        "expanded_local_pos": local,
    }


def vllm_v1_rows(drafts: Sequence[Sequence[int]], depth: int) -> dict[str, object]:
    """The same for the first model runner, which has a row for each draft only."""
    lengths = [len(own) for own in drafts]
    return {
        "draft_token_ids": torch.tensor([t for own in drafts for t in own], dtype=torch.int32),
        "num_draft_tokens": lengths,
        "max_spec_len": depth,
        "cu_num_draft_tokens": torch.tensor(lengths).cumsum(0, dtype=torch.int32),
    }
