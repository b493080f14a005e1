"""A step of Qwen3.5-27B's 48 gated delta nets on the CPU, beside transformers and a copy."""

from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from transformers.models.qwen3_5 import modeling_qwen3_5 as qwen

import spec_kernels as sk
from bench.machine import make_read_probe
from bench.tables import Row, Table, millis, percent, ratio
from bench.timing import interleave
from harness.counts.recurrence import GROUP, HEAD_SIZE, KEY_HEADS, WIDTH
from harness.trees import bushy_tree, chain, find_last_path

LAYERS, HEADS = 48, GROUP * KEY_HEADS
SPLIT = [KEY_HEADS * HEAD_SIZE] * 2 + [HEADS * HEAD_SIZE]
CHANNELS = sum(SPLIT)
RULES = {
    "recurrent": qwen.torch_recurrent_gated_delta_rule,
    "chunked": qwen.torch_chunk_gated_delta_rule,
}


class Step:
    """The states together overflow the caches. The path to the last row is accepted."""

    def __init__(self, parents: tuple[int, ...]) -> None:
        self.parents, rows = parents, len(parents) + 1
        self.state = torch.randn(LAYERS, 1, HEADS, HEAD_SIZE, HEAD_SIZE)
        self.conv_state = torch.randn(LAYERS, 1, WIDTH - 1, CHANNELS).bfloat16()
        self.records = sk.allocate_records(self.state, self.conv_state, rows)
        self.rows = [torch.randn(1, rows, size).bfloat16() for size in (CHANNELS, HEADS, HEADS)]
        self.weights = [
            torch.randn(shape).bfloat16() for shape in (HEADS, HEADS, (WIDTH, CHANNELS))
        ]
        # Under the same rows again and again, a quick decay would leave only denormals.
        self.weights[0] -= 8
        self.layers = list(self.state), list(self.conv_state), list(self.records)
        self.path = find_last_path(parents)

    def verify(self) -> torch.Tensor:
        tree = sk.Tree(self.parents) if self.parents else None
        for buffers in zip(*self.layers, strict=True):
            arguments: Any = *self.rows, *self.weights, *buffers
            output = sk.tree_delta_rule(*arguments, parents=tree)
        return output

    def commit(self) -> None:
        assert not sk.commit_state(*self.layers, [[*self.path[1:], -1]], [len(self.path)]).any()

    def make_peer(self, rule: str, dtype: torch.dtype) -> Callable[[], torch.Tensor]:
        """It is spared the convolution and the gates, runs the path alone, and keeps no state."""
        qkv, a, b = (own[:, self.path] for own in self.rows)
        a_log, dt_bias, weight = (own.float() for own in self.weights)
        window = self.conv_state[-1].transpose(1, 2).float()
        mixed = qwen.causal_conv1d_update(
            qkv.transpose(1, 2).float(), window, weight.T, None, "silu"
        )
        q, k, v = (x.unflatten(2, (-1, HEAD_SIZE)) for x in mixed.mT.to(dtype).split(SPLIT, -1))
        q, k = (x.repeat_interleave(GROUP, 2) for x in (q, k))
        g = -a_log.exp() * torch.nn.functional.softplus(a.float() + dt_bias)
        run = partial(RULES[rule], q, k, v, g, b.float().sigmoid(), use_qk_l2norm_in_kernel=True)

        def run_layers() -> torch.Tensor:
            for state in self.state:
                output, _ = run(initial_state=state, output_final_state=True)
            return output

        return run_layers


def run_contest(name: str, parents: tuple[int, ...], rounds: int) -> Row:
    step = Step(parents)
    peers = {
        f"{rule}, {type_name}": step.make_peer(rule, dtype)
        for rule in RULES
        for type_name, dtype in (("f32", torch.float32), ("bf16", torch.bfloat16))
    }
    ours = step.verify()[:, step.path].float()
    for peer in peers.values():
        torch.testing.assert_close(peer().float(), ours, atol=0.02, rtol=0.02)
    limits = {"read": make_read_probe([step.state]), "update": step.state.neg_}
    times = interleave({"verify": step.verify, "commit": step.commit, **limits, **peers}, rounds)

    total = times["verify"] + times["commit"]
    row: Row = {
        "Rows": name,
        "Verify (ms)": millis(times["verify"]),
        "Commit (ms)": millis(times["commit"]),
        "Share of the memory's limit": percent((times["read"] + times["update"]) / total),
    }
    for rule in RULES:
        best = min(seconds for own, seconds in times.items() if own.startswith(rule))
        row[f"transformers, {rule} (ms)"] = millis(best, 0)
        row[f"Speed-up over {rule}"] = ratio(best / total)
    return row


def measure(options: Namespace) -> Iterator[Table]:
    torch.manual_seed(0)
    shapes = {"1": chain(1), "Chain of 5": chain(5), "Chain of 16": chain(16)}
    shapes["Tree of 16"] = bushy_tree(16)
    with torch.inference_mode():
        rows = [run_contest(name, parents, options.rounds or 9) for name, parents in shapes.items()]
    caption = (
        f"A step of Qwen3.5-27B's {LAYERS} gated delta nets at batch 1. The memory's limit is the "
        "time to read the states once and then to update them in place."
    )
    yield Table("recurrence", caption, rows)
