"""Times a model's compiled pass beside transformers' under `torch.compile`, and prints a table."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import transformers
from timings import SAMPLES, Stopwatch, capture

import spec_kernels as sk
from spec_kernels._models import pass_cost
from spec_kernels._models.program import Program

CONTEXT = 512
ROWS = (1, 5)
# Llama 3.2 1B's sizes, and half the layers of Llama 3.1 8B.
NAMES = "hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads"
MODELS = {"1B": (2048, 8192, 16, 32), "Half an 8B": (4096, 14336, 16, 32)}


def make_ours(model: Any, text: torch.Tensor, rows: int) -> Callable[[], torch.Tensor]:
    """A prompt is chains of 32 rows with the same pages, and so is what follows it."""
    program, ids = Program(model), partial(torch.tensor, dtype=torch.int32, device=text.device)
    manifest, pages = program.manifest, range(len(text) // 64 + 1)
    given = program.weights | {
        own.name: [
            text.new_zeros(len(pages), *own.shape[1:], dtype=model.dtype) for _ in own.sources
        ]
        for own in manifest.having("state")
    }

    def bind(start: int, end: int) -> sk.BoundCall:
        starts, count = range(start, end, 32), end - start
        step = given | {"tokens": text[start:end].int(), "positions": ids(range(start, end))}
        step |= {"context_lens": ids(starts), "row_offsets": ids([*starts, end]) - start}
        step |= {"page_table": ids([pages] * len(starts)), "max_drafts": min(count, 32) - 1}
        step |= {"head_rows": ids(range(count))}
        return program.load(manifest).bind(*(step[own.name] for own in manifest.arguments))

    bind(0, len(text) - rows)()
    call = bind(len(text) - rows, len(text))
    return lambda: call()[0]


def make_theirs(
    model: Any, text: torch.Tensor, rows: int, compile: Callable[..., Any] = torch.compile
) -> Callable[[], torch.Tensor]:
    """Each call writes to the next slots of the static cache, so it is wound back first."""
    context = len(text) - rows
    cache = transformers.StaticCache(model.config, max_cache_len=len(text))
    model(text[None, :context], past_key_values=cache)
    forward, tokens = compile(model.forward), text[None, context:]
    lengths = [layer.cumulative_length for layer in cache.layers]
    before = [length.clone() for length in lengths]

    def run() -> torch.Tensor:
        torch._foreach_copy_(lengths, before)
        return forward(tokens, past_key_values=cache).logits[0]

    return run


def main() -> None:
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    watch = Stopwatch()
    bandwidth = watch.measure_copy()
    print(f"A pass of a Llama with random bf16 weights after {CONTEXT} tokens, as one CUDA graph.")
    print(f"transformers has a static cache. Medians of {SAMPLES} replays, in microseconds.\n")
    print("| Model | Rows | spec-kernels | Of a copy's speed | transformers | Speed-up |")
    print("|---" * 6 + "|")
    for name, sizes in MODELS.items():
        fields = dict(zip(NAMES, sizes, strict=True)) | {"vocab_size": 128256}
        config = transformers.LlamaConfig(num_key_value_heads=8, **fields)
        with torch.device("cuda"):
            stock = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
        model = sk.accelerate(copy.deepcopy(stock.eval()))
        for rows in ROWS:
            text = torch.randint(config.vocab_size, (CONTEXT + rows,), device="cuda")
            calls = make_ours(model, text, rows), make_theirs(stock, text, rows)
            found, expected = (call().float() for call in calls)
            assert (found - expected).std() < 0.2 * expected.std()
            ours, theirs = watch.time_in_turns(list(map(capture, calls)))
            share = pass_cost(model).weight_bytes() / ours / bandwidth
            cells = f"{ours:.0f} | {share:.0%} | {theirs:.0f} | {theirs / ours:.2f}x"
            print(f"| {name} | {rows} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
