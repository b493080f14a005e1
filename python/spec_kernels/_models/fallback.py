"""Decides, for each call, whether a model can run as its compiled pass.

That pass runs none of transformers' code, so it takes only a model that is what its config says.
Any other model runs its own forward method.
"""

import weakref
from typing import Any

import torch

from spec_kernels._models.blueprint import check_modules, describe_config, import_pass
from spec_kernels._models.foreign import explain_foreign
from spec_kernels._models.manifest import Manifest, NoPassError
from spec_kernels._models.program import CHAINS
from spec_kernels._models.weights import check_weights, list_type_flags
from spec_kernels._support.limits import MAX_RECURRENT_LAYERS

VERDICTS: weakref.WeakKeyDictionary[Any, dict[str, str | None]] = weakref.WeakKeyDictionary()
"""For each source of a model's pass that has been compared with its layers, how they differ."""


def check_compiled(model: Any) -> Manifest:
    """Raises `NoPassError` unless the pass of this manifest computes what the model does."""
    if not hasattr(model, "acceleration"):
        raise NoPassError("see sk.accelerate")
    config = describe_config(model)
    # A family that has no pass is the first reason to give.
    import_pass(model, config, "--dtype=f32")
    if reason := explain_foreign(model):
        raise NoPassError(reason)
    if torch.is_autocast_enabled(model.device.type):
        raise NoPassError("autocast is on")
    check_modules(model, config)
    manifest = import_pass(model, config, *list_type_flags(model), CHAINS)
    check_weights(model, manifest)
    for argument in manifest.having("state"):
        if argument.name == "state" and len(argument.sources) > MAX_RECURRENT_LAYERS:
            raise NoPassError(f"the kernels take at most {MAX_RECURRENT_LAYERS} gated delta nets")
    if reason := VERDICTS.get(model, {}).get(manifest.source):
        raise NoPassError(reason)
    return manifest


def explain_uncompiled(model: Any) -> str | None:
    """Returns why a model must run its own forward method, which verifies no trees, if it must."""
    try:
        check_compiled(model)
    except NoPassError as error:
        return str(error)
    return None
