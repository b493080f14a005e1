"""Draws a layer's time against its rows."""

import math
from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from bench.figures import save_figure
from bench.linear.contest import Result
from bench.machine import get_target

# The side, format, colour and marker of each line.
_LINES = {
    "torch, f32": ("torch", "f32", "#e69f00", "s"),
    "torch, bf16": ("torch", "bf16", "#d55e00", "s"),
    "spec-kernels, bf16": ("ours", "bf16", "#0072b2", "o"),
    "spec-kernels, int4": ("ours", "int4", "#009e73", "o"),
}


def plot(results: Sequence[Result], path: Path) -> None:
    figure = Figure(figsize=(7, 4.2), layout="constrained")
    axes, rows = figure.subplots(), [result.rows for result in results]
    for label, (side, format, colour, marker) in _LINES.items():
        times = [1000 * result.get_time(side, format) for result in results]
        if not all(map(math.isnan, times)):
            axes.plot(rows, times, color=colour, marker=marker, markersize=4, label=label)
    floors = [1000 * result.get_floor("bf16") for result in results]
    axes.plot(rows, floors, color="black", linestyle="--", linewidth=1, label="roofline, bf16")

    axes.set(xscale="log", yscale="log", xlabel="rows", ylabel="milliseconds")
    axes.set_title(f"{results[0].shape} weights from memory, {get_target()}")
    axes.set_xticks(rows, map(str, rows))
    axes.set_xticks([], minor=True)
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_formatter(NullFormatter())
    axes.grid(alpha=0.3)
    axes.legend()
    save_figure(figure, path)
