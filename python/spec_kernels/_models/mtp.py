"""Builds the multi-token-prediction head that a Qwen3.5 or Qwen3-Next checkpoint ships.

transformers skips its weights. As in vLLM's `qwen3_5_mtp.py` and SGLang's `qwen3_next_mtp.py`, a
row is `fc([norm(embedding of a token), norm(last state of the token before)])`. It goes through
one layer with full attention and a final norm, and the model's own head gives the next token.
"""

import copy
import os
import weakref
from dataclasses import replace
from typing import Any

import torch
import transformers

from spec_kernels._models.blueprint import has_delta_nets
from spec_kernels._models.checkpoint import check_name, read_tensors
from spec_kernels._models.conversion import convert, copy_structure
from spec_kernels._models.fallback import explain_uncompiled
from spec_kernels._models.models import decoder_config, text_model
from spec_kernels._models.origin import OPTIONS, Origin, find_origins, record_origins
from spec_kernels._models.packing import PackingOptions

_PREFIX = "mtp."
_NORMS = ("pre_fc_norm_embedding", "pre_fc_norm_hidden")

_heads: weakref.WeakKeyDictionary[Any, tuple[Any, Any]] = weakref.WeakKeyDictionary()


class NoMtpError(ValueError):
    """The model or its checkpoint has no head that we can run."""


def _check_family(model: Any) -> None:
    if not has_delta_nets(model):
        raise NoMtpError(
            f"an MTP head is supported for Qwen3.5 and Qwen3-Next, not for a {type(model).__name__}"
        )
    if (layers := getattr(decoder_config(model), "mtp_num_hidden_layers", 1)) > 1:
        raise NoMtpError(f"an MTP head of {layers} layers is not supported")
    if reason := explain_uncompiled(model):
        raise ValueError(f"an MTP head needs an accelerated model: {reason}")


def _make_empty(model: Any) -> Any:
    """Returns a model of one layer, whose parts have the names that they have after `mtp.`."""
    config = copy.deepcopy(decoder_config(model))
    config.num_hidden_layers, config.layer_types = 1, ["full_attention"]
    config.name_or_path = model.name_or_path
    with torch.device("meta"):
        head = transformers.MODEL_FOR_CAUSAL_LM_MAPPING[type(config)](config)
        base, size = head.model, config.hidden_size
        base.fc = torch.nn.Linear(2 * size, size, bias=False)
        for name in _NORMS:
            setattr(base, name, type(base.norm)(size, config.rms_norm_eps))
    del base.embed_tokens
    record_origins(head, find_origins(model))
    return head


def _stack_experts(weights: dict[str, torch.Tensor]) -> None:
    """A checkpoint may have each expert's matrices apart, which transformers keeps stacked."""
    start = "layers.0.mlp.experts"
    count = sum(name.startswith(start) and name.endswith("down_proj.weight") for name in weights)
    for stack, parts in (("gate_up_proj", ("gate", "up")), ("down_proj", ("down",))):
        names = [f"{start}.{i}.{part}_proj.weight" for i in range(count) for part in parts]
        if names and all(name in weights for name in names):
            rows = torch.cat([weights.pop(name) for name in names])
            weights[f"{start}.{stack}"] = rows.unflatten(0, (count, -1))


def _fill(base: Any, weights: dict[str, torch.Tensor], name: str) -> None:
    _stack_experts(weights)
    for key, wanted in base.state_dict().items():
        if key not in weights:
            raise ValueError(f"the MTP head of '{name}' lacks {_PREFIX}{key}")
        if (found := weights[key].shape) != wanted.shape:
            raise ValueError(
                f"{_PREFIX}{key} of '{name}' is {list(found)}, "
                f"but this model needs {list(wanted.shape)}"
            )
    base.load_state_dict({key: weights[key] for key in base.state_dict()}, assign=True)


def load_mtp(model: Any, name_or_path: str | os.PathLike[str] | None, hub: dict[str, Any]) -> Any:
    _check_family(model)
    if unknown := hub.keys() - OPTIONS:
        raise TypeError(f"{min(unknown)} is none of the options {', '.join(OPTIONS)}")
    origins = find_origins(model) if name_or_path is None else [Origin(os.fspath(name_or_path))]
    if not origins:
        raise NoMtpError("the model was not loaded from a checkpoint; give one to sk.load_mtp")
    try:
        name = check_name(origins[-1].name)
        weights = read_tensors(replace(origins[-1].with_options(hub), name=name), _PREFIX)
    except FileNotFoundError as error:
        raise FileNotFoundError(
            f"cannot read an MTP head: {error}; say where it is with sk.load_mtp"
        ) from None
    if not weights:
        raise NoMtpError(
            f"'{name}' has no MTP head: no weight's name starts with '{_PREFIX}'. save_pretrained "
            "drops them, so try draft=sk.load_mtp(model, the original checkpoint)"
        )
    # What is made in inference mode could not be used outside it.
    with torch.inference_mode(False):
        head = _make_empty(model)
        _fill(head.model, weights, name)
        copies: dict[Any, Any] = {}
        head.lm_head = copy_structure(model.lm_head, copies)
        for part in ("embed_tokens", "rotary_emb"):
            setattr(head.model, part, copy_structure(getattr(text_model(model), part), copies))
    format = model.lm_head.weight.format
    convert(head, PackingOptions(format, device=model.device, dtype=model.dtype))
    return head


def find_mtp(model: Any) -> Any:
    """Returns the head of the model's own checkpoint, which is kept for as long as the model is."""
    _check_family(model)
    # Accelerating the model again makes a new report, and may have packed it anew.
    if model not in _heads or _heads[model][0] is not model.acceleration:
        _heads[model] = model.acceleration, load_mtp(model, None, {})
    return _heads[model][1]
