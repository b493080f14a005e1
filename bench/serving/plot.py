"""Draws the depth and the throughput against the load."""

import math
from collections.abc import Mapping
from pathlib import Path

from matplotlib.figure import Figure

from bench.figures import save_figure

_LINES = {
    "ours": ("spec-kernels", "#0072b2", "-"),
    "plain": ("spec-kernels, plain", "#0072b2", "--"),
    "peer": ("llama.cpp with drafts", "#d55e00", "-"),
    "plain peer": ("llama.cpp, plain", "#d55e00", "--"),
}


def plot(loads: Mapping[int, Mapping[str, float]], path: Path) -> None:
    figure, clients = Figure(figsize=(8, 3), layout="constrained"), list(loads)
    depths, rates = figure.subplots(1, 2)
    depths.plot(clients, [own["depth"] for own in loads.values()], "o-", color="#0072b2")
    for name, (label, colour, style) in _LINES.items():
        if not math.isnan(sum(found := [own[f"{name} rate"] for own in loads.values()])):
            rates.plot(clients, found, style, color=colour, label=label)
    rates.legend()
    for axes, label in (depths, "mean depth"), (rates, "tokens a second"):
        axes.set(xscale="log", xlabel="clients", ylabel=label, ylim=(0, None))
        axes.set_xticks(clients, map(str, clients))
        axes.set_xticks([], minor=True)
        axes.grid(alpha=0.3)
    save_figure(figure, path)
