"""The launches and bytes of our drop-ins and of the engines' own code, side by side."""

import functools
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import torch

import spec_kernels as sk
from harness.peers import flashinfer, sglang, vllm
from harness.peers.inputs import sglang_tree, vllm_rows, vllm_v1_rows
from harness.peers.meter import FIELDS, measure
from spec_kernels.engines import flashinfer as our_flashinfer
from spec_kernels.engines import sglang as our_sglang
from spec_kernels.engines import vllm as our_vllm
from spec_kernels.engines import vllm_v1 as our_vllm_v1

TEMPERATURE = 0.8
ACCEPTED = 2

Prepared: TypeAlias = tuple[Callable[[], Any], Callable[[Any], torch.Tensor]]
"""The call to count, and a function from its result to the drafts that each request accepted."""


@dataclass(frozen=True)
class Shape:
    parents: tuple[int, ...]
    """The parent of node i + 1, where node 0 is the root."""
    path: tuple[int, ...]
    """The nodes that are accepted."""


CHAIN = Shape((0, 1, 2, 3), path=(1, 2))
TREE = Shape((0, 0, 1, 1, 2, 4, 4), path=(1, 4))
DEPTH, TREE_DEPTH = 4, 3


class Step:
    """Normal bf16 logits, edited so that every side accepts the same drafts whatever it draws."""

    def __init__(self, shape: Shape, batch: int, vocabulary: int, seed: int) -> None:
        self.shape, self.batch, self.vocabulary = shape, batch, vocabulary
        random = torch.Generator().manual_seed(seed)
        nodes = len(shape.parents) + 1
        self.target = 2 * torch.randn(batch, nodes, vocabulary, generator=random)
        self.draft = self.target[:, :-1] + torch.randn(
            batch, nodes - 1, vocabulary, generator=random
        )
        self.tokens = torch.rand(batch, vocabulary, generator=random).topk(nodes).indices
        requests = torch.arange(batch)
        for node, parent in enumerate(shape.parents, 1):
            entry = requests, parent, self.tokens[:, node]
            self.target[entry] = 30 if node in shape.path else -torch.inf
            self.draft[entry] = 8
        self.target, self.draft = self.target.bfloat16(), self.draft.bfloat16()
        self.drafts = self.tokens[:, 1:].int()
        self.seeds = requests + seed * batch
        self.final_coins = torch.rand(batch, generator=random)


@dataclass(frozen=True)
class Side:
    """The peers' five functions, or ours."""

    chain: Any
    greedy: Any
    tree: Any
    vllm: Any
    vllm_v1: Any


@functools.cache
def theirs() -> Side:
    trees = sglang.load()
    return Side(
        flashinfer.load(),
        trees.verify_tree_greedy,
        trees.tree_speculative_sampling_target_only,
        vllm.load(),
        vllm.load_v1(),
    )


OURS = Side(
    functools.partial(our_flashinfer.chain_speculative_sampling, device="sim"),
    functools.partial(our_sglang.verify_tree_greedy, device="sim"),
    functools.partial(our_sglang.tree_speculative_sampling_target_only, device="sim"),
    functools.partial(our_vllm.rejection_sample, device="sim"),
    functools.partial(our_vllm_v1.rejection_sample, device="sim"),
)


def probabilities(logits: torch.Tensor) -> torch.Tensor:
    return (logits.float() / TEMPERATURE).softmax(-1)


def chain(side: Side, step: Step) -> Prepared:
    q, p = probabilities(step.draft), probabilities(step.target)
    counters = torch.zeros(2, step.batch, dtype=torch.int32).unbind()
    seed = int(step.seeds[0])
    return lambda: side.chain(q, step.drafts, p, *counters, seed=seed, offset=0), lambda r: r[2]


def _tree(step: Step) -> dict[str, torch.Tensor]:
    return sglang_tree(step.tokens, [step.shape.parents] * step.batch, TREE_DEPTH)


def greedy(side: Side, step: Step) -> Prepared:
    tree, best = _tree(step), step.target.argmax(-1)
    return lambda: side.greedy(**tree, target_predict=best), lambda _: tree["accept_token_num"]


def tree(side: Side, step: Step) -> Prepared:
    arguments = _tree(step)
    arguments["target_probs"] = probabilities(step.target)
    arguments["draft_probs"] = torch.zeros_like(arguments["target_probs"])
    arguments["uniform_samples"] = torch.zeros(step.tokens.shape)
    arguments["uniform_samples_for_final_sampling"] = step.final_coins
    return lambda: side.tree(**arguments), lambda _: arguments["accept_token_num"]


def _vllm_arguments(step: Step, temperature: float) -> dict[str, Any]:
    return vllm_rows(step.drafts.tolist(), range(step.batch)) | {
        "draft_logits_cache": vllm.draft_logits_cache(step.draft) if temperature else None,
        "temperature": torch.full((step.batch,), temperature),
        "seed": step.seeds,
        "num_speculative_steps": DEPTH,
    }


def logits(side: Side, step: Step, temperature: float = 1.0) -> Prepared:
    rows, arguments = step.target.flatten(0, 1), _vllm_arguments(step, temperature)
    return lambda: side.vllm(rows, **arguments), lambda result: result[1] - 1


def first_runner(side: Side, step: Step, temperature: float = TEMPERATURE) -> Prepared:
    arguments = vllm_v1_rows(step.drafts.tolist(), DEPTH) | {
        "draft_probs": probabilities(step.draft).flatten(0, 1) if temperature else None,
        "target_logits": step.target[:, :DEPTH].flatten(0, 1).float() / TEMPERATURE,
        "bonus_token_ids": torch.zeros(step.batch, 1, dtype=torch.int32),
        "sampling_metadata": vllm.sampling_metadata(torch.full((step.batch,), temperature), {}),
    }
    return lambda: side.vllm_v1(**arguments), lambda tokens: (tokens >= 0).sum(1) - 1


def accept(step: Step, temperature: float = TEMPERATURE) -> Prepared:
    options: dict[str, Any] = {}
    if step.shape is TREE:
        options["parents"] = torch.tensor(TREE.parents, dtype=torch.int32)
    if temperature and step.shape is TREE:
        options["rule"] = "target_only"
    elif temperature:
        options["draft_logits"] = step.draft
    options["sampling"] = sk.Sampling(torch.full((step.batch,), temperature))
    options |= {"seeds": step.seeds, "positions": step.seeds.clone(), "device": "sim"}
    return lambda: sk.accept(step.target, step.drafts, **options), lambda result: result.accepted


def count(prepared: Prepared) -> Counter[str]:
    call, get_accepted = prepared
    result, counts = measure(call)
    if (get_accepted(result) != ACCEPTED).any():
        raise RuntimeError(f"a request did not accept {ACCEPTED} drafts")
    return counts


def ideal_softmax(step: Step) -> Counter[str]:
    """One launch that reads bf16 logits once, scales them and writes float32. No peer does less."""
    size = step.target.numel()
    return Counter(launches=1, bytes_read=2 * size, bytes_written=4 * size)


def flashinfer_step(step: Step) -> Counter[str]:
    return ideal_softmax(step) + count(chain(theirs(), step))


def sglang_step(step: Step) -> Counter[str]:
    """SGLang's caller zeroes the scratch at every step."""
    _, scratch = measure(lambda: torch.zeros(step.target.shape))
    return ideal_softmax(step) + scratch + count(tree(theirs(), step))


def sglang_greedy_step(step: Step) -> Counter[str]:
    return measure(lambda: step.target.argmax(-1))[1] + count(greedy(theirs(), step))


def vllm_step(step: Step) -> Counter[str]:
    """vLLM's sampler copies the logits to float32, and divides them in place."""
    arguments = _vllm_arguments(step, TEMPERATURE)
    apply_temperature, sample = vllm.load_apply_temperature(), theirs().vllm

    def call() -> Any:
        rows = step.target.flatten(0, 1).float()
        apply_temperature(rows, arguments["expanded_idx_mapping"], arguments["temperature"])
        return sample(rows, **arguments)

    return count((call, lambda result: result[1] - 1))


@dataclass(frozen=True)
class Case:
    name: str
    shape: Shape
    theirs: Callable[[Step], Counter[str]]
    ours: Callable[[Step], Counter[str]]


def drop_in(name: str, shape: Shape, prepare: Callable[..., Prepared], **options: float) -> Case:
    return Case(
        name,
        shape,
        lambda step: count(prepare(theirs(), step, **options)),
        lambda step: count(prepare(OURS, step, **options)),
    )


DROP_INS = [
    drop_in("FlashInfer", CHAIN, chain),
    drop_in("SGLang, sampling", TREE, tree),
    drop_in("SGLang, greedy", TREE, greedy),
    drop_in("vLLM, sampling", CHAIN, logits),
    drop_in("vLLM, greedy", CHAIN, logits, temperature=0.0),
    drop_in("vLLM V1, sampling", CHAIN, first_runner),
    drop_in("vLLM V1, greedy", CHAIN, first_runner, temperature=0.0),
]
WHOLE_STEPS = [
    Case("FlashInfer", CHAIN, flashinfer_step, lambda step: count(accept(step))),
    Case("SGLang, sampling", TREE, sglang_step, lambda step: count(accept(step))),
    Case("SGLang, greedy", TREE, sglang_greedy_step, lambda step: count(accept(step, 0.0))),
    Case("vLLM, sampling", CHAIN, vllm_step, lambda step: count(accept(step))),
]


def mean_counts(case: Case, batch: int, vocabulary: int, calls: int) -> list[list[float]]:
    """Returns the peer's `FIELDS`, then ours. A kernel that stops at the drawn token reads more or
    less by chance, so several calls are averaged."""
    totals = Counter[str](), Counter[str]()
    for seed in range(calls):
        step = Step(case.shape, batch, vocabulary, seed)
        totals[0].update(case.theirs(step))
        totals[1].update(case.ours(step))
    return [[total[name] / calls for name in FIELDS] for total in totals]
