"""Tabulates the times of linear layers."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence

from bench.linear.contest import MAX_DECODE_ROWS, Result
from bench.linear.shapes import Shape
from bench.tables import Row, Table, giga, micros, percent, ratio
from harness.linear_source import FORMATS

PROMPT_ROWS = 512


def _name(shape: Shape) -> str:
    return f"linear-{shape.name or shape}"


def _describe(shape: Shape) -> str:
    name = f" ({shape.name})" if shape.name else ""
    return f"a layer of {shape.outputs:,} outputs and {shape.inputs:,} inputs{name}"


def _describe_times(result: Result, formats: Sequence[str]) -> Row:
    bf16, best = result.get_time("ours", "bf16"), result.find_best("torch")
    return {
        "Rows": result.rows,
        **{f"{format} (µs)": micros(result.get_time("ours", format)) for format in formats},
        "torch's f32 (µs)": micros(result.get_time("torch", "f32")),
        "torch's best (µs)": micros(result.get_time("torch")),
        "Its form": f"{best.format}, {best.form}" if best else "",
        "bf16's speed-up over it": ratio(result.get_time("torch") / bf16),
        "Bandwidth (GB/s)": giga(result.bandwidth),
        "bf16's share of the limit": percent(result.get_floor("bf16") / bf16),
    }


def tabulate_times(results: Sequence[Result], formats: Sequence[str]) -> Table:
    shape = results[0].shape
    caption = (
        f"The time of {_describe(shape)}, in each format of its weights. The limit is set by the "
        "bandwidth or by the rate of multiply-adds, whichever takes longer."
    )
    return Table(_name(shape), caption, [_describe_times(own, formats) for own in results])


def _over_ggml(result: Result, side: str, format: str) -> float:
    return result.get_time("ggml", format) / result.get_time(side, format)


def tabulate_ggml(results: Sequence[Result], formats: Sequence[str], version: str) -> Table:
    shape = results[0].shape
    rows: list[Row] = [
        {
            "Rows": result.rows,
            **{format: ratio(_over_ggml(result, "ours", format)) for format in formats},
            **{f"{format} from C": ratio(_over_ggml(result, "C", format)) for format in formats},
        }
        for result in results
        if result.find_best("ggml")
    ]
    caption = f"Our speed-up over ggml on {_describe(shape)}, at the same bits a weight."
    return Table(f"{_name(shape)}-ggml", caption, rows, f"The peer is {version}.")


def tabulate_every_form(results: Sequence[Result]) -> Table:
    shape = results[0].shape
    contenders = dict.fromkeys(contender for result in results for contender in result.seconds)
    rows: list[Row] = [
        {
            "Contender": str(own),
            **{f"{r.rows}-row call (µs)": micros(r.seconds.get(own, math.nan)) for r in results},
        }
        for own in contenders
    ]
    return Table(f"{_name(shape)}-forms", f"Every contender on {_describe(shape)}.", rows)


def _at(results: Sequence[Result], rows: int) -> Result:
    """Returns a result of NaNs if the run left that number of rows out."""
    missing = Result(results[0].shape, rows, math.nan, math.nan, math.nan)
    return next((result for result in results if result.rows == rows), missing)


def _summarise_bf16(shape: Shape, results: Sequence[Result]) -> Row:
    one, five = _at(results, 1), _at(results, 5)
    at_one, at_five = one.get_time("ours", "bf16"), five.get_time("ours", "bf16")
    return {
        "Layer": str(shape),
        "Share of the bandwidth, 1 row": percent(
            shape.count_bytes("bf16") / at_one / one.bandwidth
        ),
        # The two are timed seconds apart, so each is first put in terms of its own read probe.
        "Time of 5 rows over 1": ratio(at_five * five.bandwidth / (at_one * one.bandwidth)),
        "Share of the FMA rate, 5 rows": percent(five.operations / at_five / five.bf16_rate),
        "Speed-up over torch's best, 5 rows": ratio(five.get_time("torch") / at_five),
        "Speed-up over `F.linear`, 5 rows": ratio(five.get_plain_time() / at_five),
    }


def _find_least(peer: str, speedups: Iterable[tuple[float, str]]) -> Row:
    least, case = min((own for own in speedups if not math.isnan(own[0])), default=(math.nan, ""))
    return {f"Least speed-up {peer}": ratio(least), f"Worst case {peer}": case}


def _summarise_formats(shape: Shape, results: Sequence[Result]) -> Row:
    one, prompt = _at(results, 1), _at(results, PROMPT_ROWS)
    row: Row = {"Layer": str(shape)}
    for format in ("int8", "int4"):
        speedup = one.get_time("ours", "bf16") / one.get_time("ours", format)
        row[f"Speed-up of {format} over bf16, 1 row"] = ratio(speedup)
    decoding = [
        (own, format) for own in results if own.rows <= MAX_DECODE_ROWS for format in FORMATS
    ]
    for side, peer in {"ours": "over ggml", "C": "over ggml from C"}.items():
        row |= _find_least(
            peer, ((_over_ggml(r, side, f), f"{f} at {r.rows}") for r, f in decoding)
        )
    f32 = prompt.get_time("torch", "f32")
    return row | _find_least("over torch", ((f32 / prompt.get_time("ours", f), f) for f in FORMATS))


def summarise(results: Mapping[Shape, Sequence[Result]], conditions: str) -> Iterator[Table]:
    caption = "Layers with bf16 weights, of outputs by inputs."
    yield Table(
        "linear-layers", caption, [_summarise_bf16(*own) for own in results.items()], conditions
    )
    caption = (
        f"Layers in every format. They are compared with ggml at 1 to {MAX_DECODE_ROWS} rows, "
        f"and with torch's f32 at {PROMPT_ROWS} rows."
    )
    yield Table("linear-formats", caption, [_summarise_formats(*own) for own in results.items()])
