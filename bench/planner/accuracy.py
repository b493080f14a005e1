"""Compares the step times that `spec-plan` predicts for this machine with measured passes.

The planner sees only the profile of `spec-kernels measure`, whose probes are single kernels of
other shapes. By default its rounds take turns with the passes, as the machine's speed drifts.
"""

import json
import statistics
import subprocess
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from bench.model_pass import ModelPass, Sizes
from bench.tables import Row, Table, millis
from bench.timing import interleave
from spec_kernels._commands.planner.commands import PLANNER
from spec_kernels._commands.planner.measure import Profiler
from spec_kernels._commands.planner.plots import save

# Batch, depth and context.
Point = tuple[int, int, int]

_SHORT, _LONG = 256, 2048
_BATCHES, _DEPTHS = (1, 2, 5, 16, 32), (0, 1, 2, 4, 6, 8)
_POINTS = sorted(
    {(1, depth, _SHORT) for depth in _DEPTHS}
    | {(batch, depth, _SHORT) for batch in _BATCHES for depth in (0, 1, 4)}
    | {(batch, depth, _LONG) for batch in (1, 8) for depth in (0, 4)},
    key=lambda point: (point[2], point),
)
_ACCEPTANCE = 0.8
_COLOURS = ("#0072b2", "#d55e00")


def predict(profile: dict[str, Any], sizes: Sizes, format: str) -> dict[Point, dict[str, float]]:
    """Returns the planner's step at each point, with drafts that cost nothing."""
    steps = {}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.json").write_text(json.dumps(sizes.to_config()))
        Path(folder, "machine.json").write_text(json.dumps(profile))
        for batch, depth, context in _POINTS:
            options = [f"--batches={batch}", f"--depth={depth}", f"--context={context}"]
            options += [f"--weights={format}", f"--acceptance={_ACCEPTANCE}", "--draft-cost=0"]
            command = [str(PLANNER), ".", "--device=machine.json", "--json", *options]
            steps[batch, depth, context] = json.loads(subprocess.check_output(command, cwd=folder))
    return steps


def tabulate(
    name: str, caption: str, measured: dict[Point, float], steps: dict[Point, dict[str, float]]
) -> Table:
    errors = {point: steps[point]["step_seconds"] / measured[point] - 1 for point in _POINTS}
    rows: list[Row] = [
        {
            **dict(zip(("Batch", "Depth", "Context"), point, strict=True)),
            "Measured (ms)": millis(measured[point]),
            "Predicted (ms)": millis(steps[point]["step_seconds"]),
            "Error": f"{error:+.0%}",
        }
        for point, error in errors.items()
    ]
    sizes = list(map(abs, errors.values()))
    note = f"The median error is {statistics.median(sizes):.0%}, and the worst {max(sizes):.0%}."
    return Table(name, caption, rows, note)


def plot(
    title: str, measured: dict[Point, float], steps: dict[Point, dict[str, float]], path: Path
) -> None:
    figure = Figure(figsize=(11, 3.7), layout="constrained")
    figure.suptitle(f"{title}: measured (solid) and predicted (dashed)")
    work, rows, gain = figure.subplots(1, 3)
    deep = [(1, depth, _SHORT) for depth in _DEPTHS]
    wide = [(batch, 0, _SHORT) for batch in _BATCHES]
    predicted = {point: step["step_seconds"] for point, step in steps.items()}

    def get_speedup(times: dict[Point, float], point: Point) -> float:
        return steps[point]["tokens_per_step"] * times[point[0], 0, point[2]] / times[point]

    operations = [steps[point]["operations"] for point in deep]
    work.plot(_DEPTHS, operations, "o-", color=_COLOURS[1], label="FLOPs a token, counted")
    for times, style, hidden in (measured, "o-", ""), (predicted, "--", "_"):
        latencies = [1 / get_speedup(times, point) for point in deep]
        work.plot(_DEPTHS, latencies, style, color=_COLOURS[0], label=hidden + "time a token")
        for points, colour, name in zip((deep, wide), _COLOURS, ("one", "many"), strict=True):
            counts = [batch * (depth + 1) for batch, depth, _ in points]
            label = hidden + {"one": "one sequence, deep", "many": "a row a sequence"}[name]
            rows.plot(counts, [1000 * times[p] for p in points], style, color=colour, label=label)
        for depth, colour in zip((1, 4), _COLOURS, strict=True):
            speedups = [get_speedup(times, (batch, depth, _SHORT)) for batch in _BATCHES]
            gain.plot(_BATCHES, speedups, style, color=colour, label=f"{hidden}depth {depth}")

    work.set(title="Work and latency at batch 1", xlabel="depth", ylabel="over plain decoding")
    rows.set(title="Breadth and depth", xlabel="rows", ylabel="ms a pass")
    gain.set(title="Gain against batch size", xlabel="sequences", ylabel="speed-up")
    for axes in rows, gain:
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter("{x:g}")
    for axes in work, gain:
        axes.axhline(1, color="black", linewidth=0.8)
    for axes in figure.axes:
        axes.set_ylim(0)
        axes.grid(alpha=0.3)
        axes.legend(fontsize="small")
    save(figure, path)


def measure(options: Namespace) -> Iterator[Table]:
    sizes, profiler = Sizes(), Profiler([options.weights], [Sizes().head_dim])
    model = ModelPass(sizes, options.weights, max_batch=max(_BATCHES), max_context=_LONG)
    runs = {str(p): partial(model, p[0] * [p[1]], p[2]) for p in _POINTS}
    times = interleave({**runs, "profile": profiler.run_round}, options.rounds or 7)
    measured = {point: times[str(point)] for point in _POINTS}

    title = f"Llama 3.2 1B's shape in {options.weights}"
    caption = f"A pass of {title}, beside what `spec-plan` predicts from"
    steps = predict(profiler.get_profile(), sizes, options.weights)
    yield tabulate("planner", f"{caption} a profile of the same run.", measured, steps)
    if options.plot:
        plot(title, measured, steps, options.plot)
    if options.profile:
        steps = predict(json.loads(options.profile.read_text()), sizes, options.weights)
        yield tabulate("planner-earlier", f"{caption} an earlier profile.", measured, steps)
