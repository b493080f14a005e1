"""What a model's config says that it is, and whether its modules still are that."""

import functools
import json
from typing import Any

import torch
import transformers

from spec_kernels._models.manifest import Manifest, NoPassError, import_model
from spec_kernels._models.models import decoder_config, is_mtp, text_model, vocabulary_size
from spec_kernels._models.modules import original_class
from spec_kernels._models.stand_in import StandIn

_TASKS = ("ForCausalLM", "ForConditionalGeneration", "LMHeadModel")
_IDLE_ATTRIBUTES = ("training", "padding_idx", "gradient_checkpointing")
_PLAIN = (bool, int, float, str, type(None))


def _is_tied(model: Any) -> bool:
    table, head = (
        getattr(module, "weight", None)
        for module in (model.get_input_embeddings(), model.get_output_embeddings())
    )
    if isinstance(table, StandIn) and isinstance(head, StandIn):
        return table.packed is head.packed
    return table is head


def describe_config(model: Any) -> str:
    """Returns the text model's config as JSON, with the sizes that users often change apart."""
    kind, config = type(model), decoder_config(model)
    is_stock = kind.__module__.startswith("transformers.") and kind.__name__.endswith(_TASKS)
    if not is_stock or model.config.is_encoder_decoder:
        raise NoPassError(f"there is no compiled pass for a {kind.__name__}")
    fields = json.loads(config.to_json_string(use_diff=False))
    for name in ("_name_or_path", "quantization_config"):
        fields.pop(name, None)
    fields |= {"vocab_size": vocabulary_size(model), "tie_word_embeddings": _is_tied(model)}
    stacks = [own for own in text_model(model).children() if type(own) is torch.nn.ModuleList]
    stated = getattr(config, "num_hidden_layers", 0)
    if stacks and (count := len(stacks[0])) != stated:
        if count > stated:
            raise NoPassError("it has more layers than its config says")
        fields[config.attribute_map.get("num_hidden_layers", "num_hidden_layers")] = count
        fields |= {"layer_types": kinds[:count]} if (kinds := fields.get("layer_types")) else {}
    return json.dumps(fields, sort_keys=True)


def import_pass(model: Any, config: str, *flags: str) -> Manifest:
    fields, own = json.loads(config), decoder_config(model)
    # transformers' SDPA ignores the cap, and the model must go on saying what it said.
    if own._attn_implementation == "sdpa":
        fields["attn_logit_softcapping"] = None
    if own is not model.config:
        tokens = {name: id for name, id in vars(model.config).items() if name.endswith("_token_id")}
        fields = {"model_type": model.config.model_type, "text_config": fields, **tokens}
    return import_model(json.dumps(fields), *flags, *["--mtp"] * is_mtp(model))


def find_manifest(model: Any) -> Manifest | None:
    """Returns that of the model's pass in f32, which takes any sizes, if its config has one."""
    try:
        return import_pass(model, describe_config(model), "--dtype=f32")
    except NoPassError:
        return None


def has_delta_nets(model: Any) -> bool:
    """Whether it is recurrent in the way that a compiled pass can roll back."""
    return str(decoder_config(model).model_type).startswith(("qwen3_5", "qwen3_next"))


def _describe_value(value: Any) -> object:
    if isinstance(value, functools.partial):
        return value.func, value.args, value.keywords
    return getattr(value, "__func__", value)


def _list_settings(name: str, module: Any) -> dict[str, object]:
    # The pass takes the frequencies from the model itself, at the length that the config says.
    if name == "rotary_emb":
        grows = "dynamic" in str(module.rope_type)
        return {
            key: getattr(module, key) for key in ("rope_type", *["original_max_seq_len"] * grows)
        }
    is_whole = isinstance(module, transformers.PreTrainedModel)
    return {
        key: _describe_value(value)
        for key, value in vars(module).items()
        if not key.startswith("_") and key not in _IDLE_ATTRIBUTES
        if (isinstance(value, float) if is_whole else isinstance(value, _PLAIN) or callable(value))
    }


def _has_usual_scale(module: Any) -> bool:
    """Gemma's embedding keeps a buffer beside the number that the pass takes it for."""
    if (scale := module._buffers.get("embed_scale")) is None:
        return True
    usual = torch.tensor(module.scalar_embed_scale, dtype=module.weight.dtype)
    return bool(scale.to(usual) == usual)


def _list_weights(module: Any) -> set[str]:
    return {name for name, weight in module._parameters.items() if weight is not None}


@functools.lru_cache(maxsize=64)
def _draw_blueprint(kind: Any, config: str) -> list[tuple[str, type, dict[str, object], set[str]]]:
    """Lists the modules of the text model that transformers builds from a config."""
    with torch.device("meta"):
        blank = transformers.AutoModel.from_config(
            kind.from_dict(json.loads(config)), attn_implementation="eager"
        )
    return [
        (name, type(module), _list_settings(name, module), _list_weights(module))
        for name, module in blank.named_modules()
    ]


def check_modules(model: Any, config: str) -> None:
    """Raises unless each module is what the config makes it."""
    modules = dict(text_model(model).named_modules(remove_duplicate=False))
    config_class: Any = type(decoder_config(model))
    for name, kind, settings, weights in _draw_blueprint(config_class, config):
        module, shown = modules.get(name), name or "the module that holds the layers"
        if module is None or original_class(module) is not kind:
            raise NoPassError(f"{shown} is not the {kind.__name__} that the config says")
        if _list_weights(module) != weights:
            raise NoPassError(f"{shown} has other weights than the config says")
        if not _has_usual_scale(module):
            raise NoPassError(f"{shown} has another embed_scale than the config says")
        for key, value in settings.items():
            if _describe_value(vars(module).get(key)) != value:
                raise NoPassError(f"{shown} has another {key} than the config says")
