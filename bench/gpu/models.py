"""The launches of a layer in a model's compiled pass."""

from argparse import Namespace
from collections.abc import Iterator

from bench.tables import Row, Table
from harness.counts.models import LLAMA, MIXTRAL, count_layer_launches


def measure(options: Namespace) -> Iterator[Table]:
    rows: list[Row] = [
        {"Layer": name, **{own: count_layer_launches(config, own) for own in ("bf16", "int4")}}
        for name, config in {"Llama": LLAMA, "Mixtral": MIXTRAL}.items()
    ]
    note = "Beside integer weights, a launch quantises each input that no norm gives."
    yield Table(
        "gpu-models", "The launches of one layer of a compiled pass over one row.", rows, note
    )
