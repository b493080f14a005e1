"""Times each kernel beside its peers with CUDA events, and prints a Markdown table."""

import importlib.metadata
import importlib.util
import statistics
from collections import defaultdict
from collections.abc import Callable
from functools import partial

import torch
from contenders import CONTESTS, DEPTH, TEMPERATURE, TOP_P, VOCABULARY, Contest, Step

BATCHES = (1, 8, 32, 63, 64, 256)
SAMPLES = 31
BALLAST_BYTES = 2 << 30


class Stopwatch:
    """Times CUDA graphs, the quickest way to run any contender, from a cold L2."""

    def __init__(self) -> None:
        self.ballast = torch.ones(BALLAST_BYTES // 4, device="cuda")

    def time(self, graph: torch.cuda.CUDAGraph) -> float:
        """Returns microseconds."""
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        # This empties L2, and keeps the GPU busy while Python queues the graph.
        self.ballast.sum()
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        return 1000 * start.elapsed_time(end)

    def time_in_turns(self, graphs: list[torch.cuda.CUDAGraph]) -> list[float]:
        rounds = [[self.time(graph) for graph in graphs] for _ in range(SAMPLES)]
        return list(map(statistics.median, zip(*rounds, strict=True)))

    def time_alone(self, call: Callable[[], object]) -> float:
        return self.time_in_turns([capture(call)])[0]

    def measure_copy(self) -> float:
        """Returns the bytes read and written in a microsecond."""
        source, destination = self.ballast.chunk(2)
        # In a graph, `copy_` takes a slower path than a kernel's.
        return BALLAST_BYTES / self.time_alone(partial(torch.neg, source, out=destination))


def capture(call: Callable[[], object]) -> torch.cuda.CUDAGraph:
    call()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        call()
    return graph


def make_logits(batch: int, vocabulary: int = VOCABULARY) -> tuple[torch.Tensor, torch.Tensor]:
    target = 3 * torch.randn(batch, DEPTH + 1, vocabulary, device="cuda")
    return target, target[:, :DEPTH] + 0.4 * torch.randn(batch, DEPTH, vocabulary, device="cuda")


def run_contest(
    contest: Contest, step: Step, watch: Stopwatch, bandwidth: float, has_flashinfer: bool
) -> list[str]:
    """Gives the contenders turns on the same inputs, which are new in each round."""
    methods = [contest.ours, contest.pytorch, *contest.flashinfer_settings * has_flashinfer]
    graphs = [capture(partial(method, step)) for method in methods]
    samples, floors = defaultdict(list), []
    for _ in range(SAMPLES):
        step.advance(*make_logits(len(step.requests)))
        floors.append(contest.bytes_needed(step) / bandwidth)
        for index, graph in enumerate(graphs):
            samples[index].append(watch.time(graph))

    ours, pytorch, *flashinfer = map(statistics.median, samples.values())
    return [
        *(f"{time:.1f}" for time in (ours, statistics.median(floors), pytorch)),
        f"{min(flashinfer):.1f}" if flashinfer else "",
        f"{min([pytorch, *flashinfer]) / ours:.1f}x",
    ]


def main() -> None:
    torch.manual_seed(0)
    watch = Stopwatch()
    copy, read = watch.measure_copy(), BALLAST_BYTES / watch.time_alone(watch.ballast.sum)
    bandwidth = max(copy, read)
    print(f"A copy reads and writes {copy / 1000:.0f} GB/s, and a sum reads {read / 1000:.0f}.")
    least = watch.time_alone(partial(watch.ballast[:1].fill_, 1))
    print(f"Writing one number takes {least:.1f} us.")
    print(f"bf16 logits, V={VOCABULARY}, depth {DEPTH}, temperature {TEMPERATURE}, cold L2.")
    print(f"top-p is the rejection rule with a top-p of {TOP_P} on both models' logits.")
    print(f"Medians of {SAMPLES} graph replays, in microseconds. The floor is the time to read the")
    print("rows on the accepted paths at the faster of those two speeds.")
    has_flashinfer = importlib.util.find_spec("flashinfer") is not None
    version = importlib.metadata.version("flashinfer-python") if has_flashinfer else "not installed"
    print(f"FlashInfer is {version}.\n")

    print("| Kernel | Batch | spec-kernels | Floor | PyTorch | FlashInfer | Over the faster |")
    print("|---|---|---|---|---|---|---|")
    for contest in CONTESTS:
        for batch in BATCHES:
            step = Step(*make_logits(batch))
            cells = run_contest(contest, step, watch, bandwidth, has_flashinfer)
            print(f"| {contest.name} | {batch} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
