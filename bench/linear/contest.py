"""Times the contenders on one layer against each other, and against the machine's limits."""

import math
import time
from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import torch

from bench import machine
from bench.linear.shapes import MAIN, Shape
from bench.linear.weights import Bind, Call, Contender, Layer, check, draw
from bench.timing import MIN_ROUNDS, take_turns, time_calls, time_once

MAX_DECODE_ROWS = 16
# A form that takes this many times the best's time in a trial is out.
_HOPELESS, _TRIAL_SECONDS = 1.5, 0.5
# On a larger layer, torch's forms qualify on some of the outputs.
_HUGE_SIZE, _SAMPLE_OUTPUTS, _NEAR = 1 << 27, 16384, 1.2


@dataclass
class Result:
    """One shape at one number of rows."""

    shape: Shape
    rows: int
    bandwidth: float
    fma_rate: float
    bf16_rate: float
    seconds: dict[Contender, float] = field(default_factory=dict)

    @property
    def operations(self) -> int:
        return 2 * self.rows * self.shape.size

    def find_best(self, side: str, format: str | None = None) -> Contender | None:
        found = (c for c in self.seconds if c.side == side and format in (None, c.format))
        return min(found, key=self.seconds.__getitem__, default=None)

    def get_time(self, side: str, format: str | None = None) -> float:
        """Returns NaN if none took part."""
        best = self.find_best(side, format)
        return self.seconds[best] if best else math.nan

    def get_plain_time(self) -> float:
        """Returns that of torch's `linear` in its best type."""
        return min((t for c, t in self.seconds.items() if c.is_plain_torch), default=math.nan)

    def get_floor(self, format: str) -> float:
        """Returns the roofline's time for a float format."""
        rate = self.bf16_rate if format == "bf16" else self.fma_rate
        return max(self.shape.count_bytes(format) / self.bandwidth, self.operations / rate)


def _takes_part(contender: Contender, shape: Shape, rows: int) -> bool:
    """A prompt is compared with torch's f32, and in the plot with its bf16 too."""
    if rows <= MAX_DECODE_ROWS or contender.side == "ours":
        return True
    formats = ("f32", "bf16") if shape == MAIN else ("f32",)
    return contender.side == "torch" and contender.format in formats


def _drop_hopeless(calls: dict[Contender, Call]) -> dict[Contender, Call]:
    """torch has many forms. Its best plain one stays, and each type's that have a chance."""
    forms = {contender: call for contender, call in calls.items() if contender.side == "torch"}
    trial, deadline = dict.fromkeys(forms, math.inf), time.perf_counter() + _TRIAL_SECONDS
    for _ in range(MIN_ROUNDS):
        trial = {form: min(trial[form], time_once(call)) for form, call in forms.items()}
        if time.perf_counter() > deadline:
            break

    def is_hopeless(own: Contender) -> bool:
        return trial[own] > _HOPELESS * min(trial[c] for c in forms if c.format == own.format)

    pacer = next(iter(calls))
    plain = min(
        (form for form in forms if form.is_plain_torch), key=trial.__getitem__, default=pacer
    )
    out = {form for form in forms if form not in (pacer, plain) and is_hopeless(form)}
    return {contender: call for contender, call in calls.items() if contender not in out}


class Arena:
    def __init__(self, options: Namespace) -> None:
        torch.manual_seed(0)
        enough = max(8 * machine.get_cache_bytes(), 256 << 20)
        self.ring_bytes: int = options.megabytes << 20 if options.megabytes else enough
        self.rounds: int = options.rounds or 15
        self.huge_page_shares: list[float] = []
        self._read = machine.make_read_probe([torch.ones(self.ring_bytes, dtype=torch.uint8)])
        self._arithmetic = {"f32": machine.make_fma_probe(), "bf16": machine.make_fma_probe(True)}
        self._operations = {name: probe() for name, probe in self._arithmetic.items()}

    def _time(self, layer: Layer, loaded: Mapping[Contender, Bind], rows: int) -> Result:
        x, calls = draw(rows, layer.shape.inputs), {}
        expected = layer.multiply(x)
        for contender, bind in loaded.items():
            if _takes_part(contender, layer.shape, rows):
                copies = bind(x)
                check(f"{contender} on {layer.shape}", copies[-1](), expected, contender.format)
                calls[contender] = take_turns(copies)
        calls = _drop_hopeless(calls)
        self.huge_page_shares.append(machine.get_huge_page_share())

        named = {str(contender): call for contender, call in calls.items()}
        seconds = time_calls({**named, "read": self._read, **self._arithmetic}, self.rounds)
        f32, bf16 = (count / seconds[name] for name, count in self._operations.items())
        result = Result(layer.shape, rows, self.ring_bytes / seconds["read"], f32, bf16)
        result.seconds = {contender: seconds[str(contender)] for contender in calls}
        return result

    def _qualify(
        self, shape: Shape, contenders: Sequence[Contender], rows: Sequence[int]
    ) -> list[Contender]:
        """Leaves out the forms of torch that are never near its best, nor its best plain one."""
        forms = [contender for contender in contenders if contender.side == "torch"]
        sample = replace(shape, outputs=_SAMPLE_OUTPUTS)
        finalists = {
            form
            for result in (self.run(sample, forms, rows) if forms else ())
            for form, seconds in result.seconds.items()
            if seconds < _NEAR * result.get_time("torch") or seconds == result.get_plain_time()
        }
        return [c for c in contenders if c not in forms or c in finalists]

    def _split(self, layer: Layer, others: Sequence[Contender]) -> Iterator[list[Contender]]:
        """Returns groups that fit in memory, with room for the pacer and for packing."""
        budget = machine.get_free_bytes() * 0.8 - layer.shape.count_bytes("bf16") * 2
        heat: list[Contender] = []
        used = 0
        for contender in others:
            size = layer.count_copies(contender.format) * layer.shape.count_bytes(contender.format)
            # Packing holds the weights twice.
            size += layer.shape.count_bytes(contender.format) * (contender.side != "ours")
            if heat and used + size > budget:
                yield heat
                heat, used = [], 0
            heat.append(contender)
            used += size
        yield heat

    def _run_heat(
        self, layer: Layer, pacer: dict[Contender, Bind], heat: list[Contender], rows: Sequence[int]
    ) -> list[Result]:
        loaded = pacer | {c: bind for c in heat if (bind := c.load(layer))}
        return [self._time(layer, loaded, count) for count in rows]

    def run(
        self, shape: Shape, contenders: Sequence[Contender], rows: Sequence[int]
    ) -> list[Result]:
        """If memory is short there are several heats. The first contender paces each of them,
        and the times of later ones are scaled by its own."""
        if shape.size > _HUGE_SIZE and shape.outputs > _SAMPLE_OUTPUTS:
            contenders = self._qualify(shape, contenders, rows)
        layer, (pacer, *others) = Layer(shape, self.ring_bytes), contenders
        heats = list(self._split(layer, others))
        bind = pacer.load(layer)
        assert bind, "the pacer must take every layer"
        results, *later = (self._run_heat(layer, {pacer: bind}, heat, rows) for heat in heats)
        for heat in later:
            for result, more in zip(results, heat, strict=True):
                scale = result.seconds[pacer] / more.seconds[pacer]
                result.seconds |= {c: scale * seconds for c, seconds in more.seconds.items()}
        return results
