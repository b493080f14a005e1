"""Tables of what kernels occupy, according to ptxas."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from bench.tables import Row, Table, percent
from harness.kernels import H100_SMS, Resources, assemble, find_ptxas, list_launches

_THREADS_AN_SM = 2048


def describe_kernel(kernel: str, threads: int, used: Resources) -> Row:
    resident = used.resident_blocks(threads)
    return {
        "Kernel": f"`{kernel}`",
        "Threads": threads,
        "Registers": used.registers,
        "Shared bytes": used.shared_bytes,
        "Spilled bytes": used.spilled_bytes,
        "Blocks an SM": resident,
        "Occupancy": percent(resident * threads / _THREADS_AN_SM),
    }


def tabulate_kernels(
    name: str, of: str, list_rows: Callable[[str], Iterable[Row]]
) -> Iterator[Table]:
    """`list_rows` is given the path of ptxas. Without one there is no table."""
    if ptxas := find_ptxas():
        caption = f"The kernels of {of}, assembled for an H100, which has {H100_SMS} SMs."
        yield Table(name, caption, list(list_rows(ptxas)))
    else:
        print(f"\nThe table {name} needs ptxas, from the CUDA toolkit.")


def tabulate_example(name: str, example: Path, depths: str) -> Iterator[Table]:
    def list_rows(ptxas: str) -> Iterator[Row]:
        assembled = assemble(ptxas, example, depths)
        for launch in list_launches(example, depths):
            yield describe_kernel(launch.kernel, launch.threads, assembled[launch.kernel])

    return tabulate_kernels(name, f"`examples/{example.name}`", list_rows)
