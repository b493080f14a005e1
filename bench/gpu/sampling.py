"""What `draft` and `accept` read, write and occupy on a GPU."""

from argparse import Namespace
from collections.abc import Iterator

from bench.gpu.kernels import describe_kernel, tabulate_kernels
from bench.tables import Row, Table, number, percent
from harness.counts.sampling import (
    DEPTH,
    GPT2_VOCABULARY,
    PLAIN,
    TOP_P,
    Case,
    count_accept,
    count_draft,
    count_mixed_batch,
    count_worst_single,
)
from harness.kernels import assemble, list_launches


def tabulate_traffic(name: str, case: Case, note: str = "") -> Table:
    calls = {
        "`draft`, batch 1": count_draft(1, case),
        "`draft`, batch 64": count_draft(64, case),
        "`accept`, batch 1, all accepted": count_accept((DEPTH,), case),
        "`accept`, batch 1, first rejected": count_accept((0,), case),
        "`accept`, batch 1, worst rejection": count_worst_single(case),
        "`accept`, batch 64": count_mixed_batch(case),
    }
    rows: list[Row] = [
        {
            "Call": call,
            "Launches": counts.totals["launches"],
            "Blocks": counts.totals["blocks"],
            "Reads of the logits": number(counts.reads, 2),
            "Reads of the accepted path": number(counts.path_reads, 2),
            "Bytes read off the path": counts.off_path_bytes,
            "Sector use, logits": percent(counts.sector_use, 1),
            "Sector use, all reads": percent(counts.overall_sector_use, 1),
            "Bank conflicts": counts.totals["bank_conflicts"],
            "Bytes written": counts.totals["bytes_written"],
        }
        for call, counts in calls.items()
    ]
    filters = f", with top-p {case.top_p}" if case.top_p < 1 else ""
    caption = (
        f"The traffic of a step of {DEPTH} drafts over {case.vocabulary:,} bf16 logits{filters}."
    )
    return Table(name, caption, rows, note)


def list_kernels(ptxas: str) -> Iterator[Row]:
    assembled = assemble(ptxas)
    for launch in list_launches():
        yield describe_kernel(launch.kernel, launch.threads, assembled[launch.kernel]) | {
            "Batch": "under 64" if launch.is_split else "64 or more",
            "Blocks a request": launch.blocks_per_request,
        }


def measure(options: Namespace) -> Iterator[Table]:
    yield tabulate_traffic("gpu-sampling", PLAIN)
    flat = count_accept((DEPTH,), Case(top_p=0.9, spread=0.001))
    note = f"At batch 1 with all accepted, logits under 0.001 are read {flat.reads:.2f} times."
    yield tabulate_traffic("gpu-sampling-top-p", TOP_P, note)
    yield tabulate_traffic("gpu-sampling-gpt2", Case(GPT2_VOCABULARY))
    yield from tabulate_kernels("gpu-sampling-kernels", "`examples/accept.mlir`", list_kernels)
