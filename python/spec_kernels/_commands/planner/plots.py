"""Draws the JSON that `spec-plan` prints."""

from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

PLAN_VERSION = 1

Plan = dict[str, Any]

_BLUE, _RED, _GREEN, _ORANGE, _GREY = "#0072b2", "#d55e00", "#009e73", "#e69f00", "#777777"
_FIXED_DEPTHS = {1: _GREEN, 4: _RED, 8: _ORANGE}
# The depths that are drawn, unless the best one is near or past them.
_LEAST_DEPTHS = 12


def draw(plan: Plan) -> Figure:
    if plan["plan_version"] > PLAN_VERSION:
        raise ValueError(
            f"the plan has version {plan['plan_version']}, "
            f"but this release reads up to {PLAN_VERSION}"
        )
    title = f"Predicted, at an acceptance of {plan['acceptance'][0]:g}"
    if "model" not in plan:
        figure = Figure(figsize=(5, 3.6), layout="constrained")
        _draw_depths(figure.subplots(), plan)
    else:
        figure = Figure(figsize=(9, 6.6), layout="constrained")
        panels = (_draw_depths, _draw_breadth, _draw_gain, _draw_bandwidth)
        for axes, draw_panel in zip(figure.subplots(2, 2).flat, panels, strict=True):
            draw_panel(axes, plan)
        model = plan["model"]
        title += (
            f": {model['weights'] / 1e9:.3g}B weights in {model['weight_type']}, "
            f"{plan['device']['name']}, context {plan['context']}"
        )
    figure.suptitle(title, parse_math=False)
    for axes in figure.axes:
        axes.grid(alpha=0.3)
        axes.legend(fontsize="small")
    return figure


def save(figure: Figure, path: Path) -> None:
    # Text stays text, and the same plan gives the same file.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "plan"}):
        figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)


def _draw_line(axes: Axes, x: list[Any], y: list[Any], colour: str, label: str) -> None:
    axes.plot(x, y, color=colour, marker="o", markersize=3, label=label)


def _draw_depths(axes: Axes, plan: Plan) -> None:
    first = plan["batches"][0]
    steps = first["depths"][: max(_LEAST_DEPTHS, first["depth"] + 2) + 1]
    depths = [step["depth"] for step in steps]
    _draw_line(axes, depths, [step["operations"] for step in steps], _RED, "FLOPs a token")
    _draw_line(axes, depths, [1 / step["speedup"] for step in steps], _BLUE, "time a token")
    axes.axhline(1, color="black", linewidth=0.8)
    axes.axvline(first["depth"], color=_GREY, linestyle=":", label=f"depth {first['depth']}")
    axes.set(xlabel="depth", ylabel="over plain decoding", ylim=(0, None))
    axes.set_title(f"Work and latency at batch {first['batch']}")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def _draw_breadth(axes: Axes, plan: Plan) -> None:
    def draw_steps(steps: list[Plan], colour: str, label: str) -> None:
        latencies = [1000 * step["seconds_per_token"] for step in steps]
        _draw_line(axes, [step["tokens_per_second"] for step in steps], latencies, colour, label)

    batches = plan["batches"]
    draw_steps([batch["depths"][0] for batch in batches], _GREY, "plain, at each batch")
    draw_steps(batches, _BLUE, "speculating, at each batch")
    axes.set(xscale="log", yscale="log", xlabel="tokens a second, in all", ylabel="ms a token")
    axes.set_title("Latency against throughput")
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter(NullFormatter())


def _draw_gain(axes: Axes, plan: Plan) -> None:
    batches = plan["batches"]
    sizes = [batch["batch"] for batch in batches]
    for depth, colour in _FIXED_DEPTHS.items():
        if depth < len(batches[0]["depths"]):
            speedups = [batch["depths"][depth]["speedup"] for batch in batches]
            axes.plot(sizes, speedups, color=colour, linewidth=1, label=f"depth {depth}")
    _draw_line(axes, sizes, [batch["speedup"] for batch in batches], _BLUE, "planned depth")
    for batch in batches:
        point = (batch["batch"], batch["speedup"])
        axes.annotate(str(batch["depth"]), point, (2, 4), textcoords="offset points", color=_BLUE)
    if len(plan["acceptance"]) > 1:
        speedups = [batch["tree"]["speedup"] for batch in batches]
        axes.plot(sizes, speedups, color=_BLUE, linestyle="--", label="best tree")
    axes.axhline(1, color="black", linewidth=0.8)
    axes.set(title="Gain against batch size", ylabel="speed-up")
    axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
    _draw_batch_axis(axes, plan)


def _draw_bandwidth(axes: Axes, plan: Plan) -> None:
    batches = plan["batches"]
    sizes = [batch["batch"] for batch in batches]
    plain = [batch["depths"][0] for batch in batches]
    for steps, colour, label in (plain, _GREY, "plain"), (batches, _BLUE, "speculating"):
        shares = [100 * step["bandwidth_utilisation"] for step in steps]
        _draw_line(axes, sizes, shares, colour, label)
    axes.set(ylabel="% of the device's bandwidth", ylim=(0, 105))
    axes.set_title(f"Memory traffic, with the ridge at {plan['ridge_rows']} rows")
    _draw_batch_axis(axes, plan)


def _draw_batch_axis(axes: Axes, plan: Plan) -> None:
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_xlabel("sequences")
    if first := plan["out_of_memory_at_batch"]:
        left, right = axes.get_xlim()
        axes.axvspan(first, right, color=_GREY, alpha=0.15, linewidth=0, label="does not fit")
        axes.set_xlim(left, right)
