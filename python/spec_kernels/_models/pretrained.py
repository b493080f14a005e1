"""Calls `from_pretrained` so that a checkpoint's matrices stay in their files until packed."""

import threading
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
import transformers
from torch.nn.modules.module import register_module_parameter_registration_hook
from transformers.pytorch_utils import Conv1D

from spec_kernels._models.adapters import find_adapter, hide_adapter, merge_adapter, read_base_name
from spec_kernels._models.checkpoint import (
    check_name,
    check_unquantised,
    explain_lack,
    find_matrix_types,
    read_json,
    require_file,
)
from spec_kernels._models.origin import OPTIONS, Origin, record_origins
from spec_kernels._models.packing import PackingOptions
from spec_kernels._types.packing import FLOAT_FORMATS, find_format

_ENCODER_DECODERS = ("Seq2SeqLM", "SpeechSeq2Seq", "ImageTextToText")
_DECODERS = ("CausalLM", "ImageTextToText", "MultimodalLM", "Seq2SeqLM")


def _find_parts(origin: Origin, adapter_options: dict[str, Any]) -> tuple[Origin | None, Origin]:
    """Returns the origins of the adapter, if there is one, and of the weights."""
    config_file = origin.find("config.json")
    # The cache knows which files a commit lacks, so a cached model does not wait for the Hub.
    pinned = origin.pin(config_file) if config_file else origin
    adapter = find_adapter(pinned.with_options(adapter_options))
    if adapter and not (config_file and Path(origin.name).is_dir()):
        origin = replace(origin, name=read_base_name(adapter))
        config_file = origin.find("config.json")
        if not config_file and origin.subfolder and "subfolder" not in adapter_options:
            # The subfolder was the adapter's alone.
            origin = replace(origin, subfolder=None)
            config_file = origin.find("config.json")
    if not config_file:
        raise explain_lack(origin, "config.json")
    return adapter, origin.pin(config_file)


def _read_config(origin: Origin, options: dict[str, Any]) -> Any:
    if isinstance(config := options.get("config"), transformers.PreTrainedConfig):
        return config
    if config is not None:
        # transformers' auto classes ignore a path here, and its model classes read it.
        raise TypeError(
            f"config must be a transformers config, not {config!r}: "
            "read it with AutoConfig.from_pretrained"
        )
    return transformers.AutoConfig.from_pretrained(
        origin.name, trust_remote_code=options["trust_remote_code"], **origin.hub_options
    )


def _choose_class(name: str, config: Any) -> Any:
    for kind in _ENCODER_DECODERS if config.is_encoder_decoder else _DECODERS:
        auto = getattr(transformers, f"AutoModelFor{kind}")
        if type(config) in auto._model_mapping or auto.__name__ in getattr(config, "auto_map", ()):
            return auto
    raise ValueError(f"'{name}' is a {config.model_type} model, which does not generate text")


def _load_plainly(auto: Any, origin: Origin, options: dict[str, Any]) -> Any:
    # Finding the files has downloaded them already.
    hub = replace(origin, force_download=False).hub_options
    with hide_adapter(origin) as name:
        model, found = auto.from_pretrained(
            name,
            variant=origin.variant,
            use_safetensors=True,
            output_loading_info=True,
            # The Hub has been asked for an adapter already.
            adapter_kwargs=hub | {"local_files_only": True},
            **hub,
            **options,
        )
    model.name_or_path = model.config.name_or_path = origin.name
    if missing := sorted(found["missing_keys"]):
        raise ValueError(
            f"'{origin.name}' lacks {len(missing)} of the model's weights, such as {missing[0]}"
        )
    return model


def _load_uncast(
    auto: Any, origin: Origin, options: dict[str, Any], stored: torch.dtype
) -> tuple[Any, bool]:
    """Returns a model, and whether its matrices have yet to be cast to `config.dtype`.

    transformers casts a tensor to the type of the empty parameter that awaits it, which copies it
    into memory. So the empty matrices are given the type that they are stored in.
    """
    thread, uncast = threading.get_ident(), set()

    def keep_stored_type(module: Any, name: str, weight: Any) -> Any:
        is_layer = isinstance(module, torch.nn.Linear | torch.nn.Embedding | Conv1D)
        is_matrix = weight.ndim == (
            3 if type(module).__name__.endswith("Experts") else 2 * is_layer
        )
        is_empty = threading.get_ident() == thread and weight.is_meta and weight.ndim > 0
        if is_matrix and is_empty and weight.dtype == torch.get_default_dtype() != stored:
            uncast.add((module, name))
            return torch.nn.Parameter(weight.to(stored), weight.requires_grad)
        return None

    with register_module_parameter_registration_hook(keep_stored_type):
        model = _load_plainly(auto, origin, options)
    if not uncast:
        return model, False
    dtype = model.config.dtype
    matrices = {getattr(module, name) for module, name in uncast}
    others = {p.dtype for p in model.parameters() if p.is_floating_point() and p not in matrices}
    kept_in_f32 = model._get_dtype_plan(dtype)
    if others <= {dtype} and not kept_in_f32 and find_format(dtype) in FLOAT_FORMATS:
        return model, True
    # Packing casts everything to one type, which is wrong for this model.
    del model
    return _load_plainly(auto, origin, options), False


def open_pretrained(
    name: str, options: dict[str, Any], format: str | None, device: Any
) -> tuple[Any, PackingOptions]:
    """Returns the model, and the packing after which it has the types of `from_pretrained`."""
    origin = Origin(check_name(name)).with_options(options)
    options = {"trust_remote_code": False} | {k: v for k, v in options.items() if k not in OPTIONS}
    adapter, origin = _find_parts(origin, options.pop("adapter_kwargs", None) or {})
    check_unquantised(origin.name, read_json(require_file(origin, "config.json")))
    config = _read_config(origin, options)
    auto = _choose_class(origin.name, config)
    stored = find_matrix_types(origin, getattr(config, "transformers_weights", None))

    packing = PackingOptions(format, device=device)
    if adapter:
        model = merge_adapter(adapter, lambda: _load_plainly(auto, origin, options))
    elif len(stored) != 1:
        model = _load_plainly(auto, origin, options)
    else:
        model, is_uncast = _load_uncast(auto, origin, options, *stored)
        if is_uncast:
            dtype = model.config.dtype
            # f32 holds any stored value, so widening the weights would only cost memory.
            own = None if dtype == torch.float32 else find_format(dtype)
            packing = replace(packing, format=format or own, dtype=dtype)
    record_origins(model, [adapter, origin] if adapter else [origin])
    return model, packing
