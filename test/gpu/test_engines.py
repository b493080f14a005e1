"""The engines' functions give the CPU's results on an engine's own kind of tensors."""

from types import SimpleNamespace

import pytest
import torch
from twins import Twin

from harness.peers.inputs import sglang_tree, vllm_rows, vllm_v1_rows
from spec_kernels.engines import flashinfer, sglang, vllm, vllm_v1

B, N, V = 16, 3, 8200


def draw_step():
    """Returns the target's logits, a drafter's that are near them, and its drafts."""
    target = 4 * torch.randn(B, N + 1, V)
    draft = target[:, :N] + torch.randn(B, N, V)
    return target, draft, draft.argmax(-1).int()


def call_flashinfer():
    target, draft, drafts = draw_step()
    return flashinfer.chain_speculative_sampling, {
        "draft_probs": draft.softmax(-1),
        "draft_token_ids": drafts,
        "target_probs": target.softmax(-1),
        "maybe_output_accepted_token_num": torch.ones(B, dtype=torch.int32),
        "seed": torch.tensor([1]),
        "offset": torch.tensor([4]),
    }


def _make_trees(drafts):
    return sglang_tree(torch.nn.functional.pad(drafts.long(), (1, 0)), [[0, 1, 0]] * B, N)


def call_sglang_greedy():
    target, _, drafts = draw_step()
    return sglang.verify_tree_greedy, _make_trees(drafts) | {"target_predict": target.argmax(-1)}


def call_sglang_sampling():
    target, _, drafts = draw_step()
    return sglang.tree_speculative_sampling_target_only, _make_trees(drafts) | {
        "uniform_samples": torch.rand(B, N + 1),
        "uniform_samples_for_final_sampling": torch.rand(B),
        "target_probs": target.softmax(-1),
    }


def call_vllm():
    target, draft, drafts = draw_step()
    return vllm.rejection_sample, vllm_rows(drafts.tolist(), range(B)) | {
        "target_logits": target.flatten(0, 1),
        "draft_logits_cache": SimpleNamespace(values=draft, row_mapping=None),
        "temperature": (torch.arange(B) % 2).float(),
        "seed": torch.arange(B),
        "num_speculative_steps": N,
    }


def call_vllm_v1():
    """It is greedy, since it would take its noise from each device's own generator."""
    target, _, drafts = draw_step()
    metadata = SimpleNamespace(temperature=None, all_greedy=True, all_random=False, generators={})
    return vllm_v1.rejection_sample, vllm_v1_rows(drafts.tolist(), N) | {
        "draft_probs": None,
        "target_logits": target[:, :N].flatten(0, 1),
        "bonus_token_ids": target[:, N:].argmax(-1).int(),
        "sampling_metadata": metadata,
    }


@pytest.fixture(
    scope="module",
    params=[call_flashinfer, call_sglang_greedy, call_sglang_sampling, call_vllm, call_vllm_v1],
)
def twin(request):
    torch.manual_seed(0)
    return Twin(*request.param())


def test_direct_call(twin, machine):
    arguments = twin.copy_arguments(machine.memory)
    twin.assert_same(twin.function(**arguments), arguments, machine.memory)


def test_a_call_in_a_graph(twin, machine):
    arguments = twin.copy_arguments(machine.memory)
    replay = machine.capture(lambda: twin.function(**arguments))
    twin.restore(arguments)
    twin.assert_same(replay(), arguments, machine.memory)
