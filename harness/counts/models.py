"""The launches of a model's compiled pass on a GPU, counted in the simulator."""

import json
from typing import Any

import ml_dtypes
import numpy as np

import spec_kernels as sk
from harness.simulator import allocate, count_totals
from spec_kernels._arrays import DeviceKind
from spec_kernels._jit.cache import load_library
from spec_kernels._jit.library import EntryPoint
from spec_kernels._models.manifest import Argument, import_model

# Small, but the matrices that are split over their inputs in a real model are split here too.
LLAMA = {
    "model_type": "llama",
    "vocab_size": 64,
    "hidden_size": 320,
    "intermediate_size": 8192,
    "num_attention_heads": 5,
    "num_key_value_heads": 5,
}
MIXTRAL = LLAMA | {
    "model_type": "mixtral",
    "intermediate_size": 64,
    "num_local_experts": 4,
    "num_experts_per_tok": 2,
}

_ONE_ROW: dict[str, Any] = {
    **{name: [0] for name in ("tokens", "positions", "context_lens")},
    "page_table": [[0]],
    "row_offsets": [0, 1],
    "max_drafts": 0,
    "rotary_scale": 1.0,
}


def _make_zeros(argument: Argument) -> Any:
    shape = tuple(size or 1 for size in argument.shape)
    if argument.role not in ("state", "values"):
        return sk.pack(np.zeros(shape, np.float32), argument.element.replace("i", "int"))
    zeros = allocate(shape, np.float32 if argument.element == "f32" else ml_dtypes.bfloat16)
    zeros[...] = 0
    return zeros


def _count_pass(config: dict[str, object], format: str) -> int:
    flags = "--part=layers", "--layouts=chains", f"--weights={format}"
    manifest = import_model(json.dumps(config), *flags)
    library = load_library(manifest.source, ["--depths=0", "--rows=8"], (DeviceKind.SIM, 0))
    entry = EntryPoint(library, manifest.entry, *library.entries()[manifest.entry])
    given = dict(_ONE_ROW)
    for argument in manifest.arguments:
        if argument.name not in given:
            made = [_make_zeros(argument) for _ in argument.sources]
            given[argument.name] = made if argument.is_list else made[0]
    with count_totals() as totals:
        entry(**given)
    return totals["launches"]


def count_layer_launches(config: dict[str, object], format: str) -> int:
    """Returns what one more layer adds to a pass over one row."""
    two, three = (_count_pass(config | {"num_hidden_layers": n}, format) for n in (2, 3))
    return three - two
