"""How the time to compile a stack of layers, and its kernels, grow with the layers."""

import re
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench import machine
from bench.programs.source import compile_source, write_calls, write_loop
from bench.tables import Row, Table, number, ratio
from bench.timing import interleave

FORMS = {"A loop": write_loop, "A call for each layer": write_calls}
DEPTHS = "0,4"


def count_kernels(source: str) -> int:
    """A kernel counts once, whatever its variants and stages."""
    target = f"--target={machine.get_target()}"
    lowered = compile_source(source, target, f"--depths={DEPTHS}", "--emit=mlir")
    if not (names := set(re.findall(r'#kernel\.launch<entry = "([^"]+)"', lowered))):
        raise RuntimeError("the lowered module names no kernel")
    return len(names)


def measure(options: Namespace) -> Iterator[Table]:
    target = options.target or machine.get_target()
    sources = {(form, n): write(n) for form, write in FORMS.items() for n in options.stacks}
    with tempfile.TemporaryDirectory() as folder:
        flags = f"--target={target}", f"--depths={DEPTHS}", "-o", Path(folder, "stack.so")
        runs = {case: partial(compile_source, source, *flags) for case, source in sources.items()}
        # Counting loads the compiler, which spares a round of warming up.
        kernels = {case: count_kernels(source) for case, source in sources.items()}
        seconds = interleave(runs, options.rounds or 3, is_warm=True)
    rows: list[Row] = [
        {
            "Written as": form,
            "Layers": layers,
            "Kernels": kernels[form, layers],
            "Time (s)": number(time, 2),
            "Relative time": ratio(time / seconds[form, options.stacks[0]]),
        }
        for (form, layers), time in seconds.items()
    ]
    caption = (
        "Compiling a stack of Llama-style decoder layers with "
        f"`spec-compile --target={target} --depths={DEPTHS}`."
    )
    yield Table("programs-compile", caption, rows)
