"""Times tree attention beside its peers and a copy, and prints a Markdown table."""

import importlib.util

import torch
from attention_contenders import (
    HEAD_SIZE,
    KV_HEADS,
    PAGE_SIZE,
    QUERY_HEADS,
    SHAPES,
    Layer,
    Method,
    assert_agree,
)
from timings import SAMPLES, Stopwatch, capture

# Batches and contexts.
SIZES = ((1, 4096), (1, 32768), (16, 4096), (64, 1024))
FLASHINFER_BACKENDS = ("fa2", "auto")


def capture_flashinfer(layer: Layer, refusals: set[str]) -> list[tuple[object, Method]]:
    """Returns graphs, beside what owns their memory. A peer's failure is not ours."""
    graphs = []
    for backend in FLASHINFER_BACKENDS if importlib.util.find_spec("flashinfer") else ():
        try:
            method = layer.flashinfer(backend)
            assert_agree(layer.ours(), method())
            graphs.append((capture(method), method))
        except Exception as error:
            refusals.add(f"FlashInfer's {backend} is left out where it raised {error!r:.200}")
    return graphs


def run_contest(layer: Layer, watch: Stopwatch, copy: float, refusals: set[str]) -> list[str]:
    forms = layer.sdpa_forms()
    for form in forms:
        assert_agree(layer.ours(), form())
    planned = capture_flashinfer(layer, refusals)
    graphs = [*map(capture, [layer.ours, *forms]), *(graph for graph, _ in planned)]
    ours, *peers = watch.time_in_turns(graphs)
    sdpa, flashinfer = peers[: len(forms)], peers[len(forms) :]
    rate = layer.cache_bytes / ours
    return [
        f"{ours:.1f}",
        f"{rate / 1000:.0f}",
        f"{rate / copy:.0%}",
        f"{min(sdpa):.1f}",
        f"{min(flashinfer):.1f}" if flashinfer else "",
        f"{min(peers) / ours:.2f}x",
    ]


def main() -> None:
    torch.manual_seed(0)
    watch = Stopwatch()
    copy = watch.measure_copy()
    print(f"{QUERY_HEADS} query and {KV_HEADS} KV heads of {HEAD_SIZE}, bf16, shuffled pages of")
    print(f"{PAGE_SIZE}, cold L2. A copy reads and writes {copy / 1000:.0f} GB/s. Medians of")
    print(f"{SAMPLES} graph replays, in microseconds, with each peer in its fastest form.\n")

    header = ["Rows", "Batch", "Context", "spec-kernels", "GB/s", "Of a copy's", "SDPA"]
    header += ["FlashInfer", "Over the faster"]
    print(f"| {' | '.join(header)} |\n{'|---' * len(header)}|")
    refusals: set[str] = set()
    for name, parents in SHAPES.items():
        for batch, context in SIZES:
            cells = run_contest(Layer(batch, context, parents, "cuda"), watch, copy, refusals)
            print(f"| {name} | {batch} | {context} | {' | '.join(cells)} |", flush=True)
    print("", *sorted(refusals), sep="\n")


if __name__ == "__main__":
    main()
