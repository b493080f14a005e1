"""Finds the transformers model inside a wrapper, if its own forward method is all that runs."""

from typing import Any

# These add to the model in PEFT's `generate`, outside of its layers.
_OUTSIDE_THE_LAYERS = ("POLY", "XLORA")


def _check_adapters(configs: Any) -> None:
    for name, config in configs.items():
        kind = getattr(config.peft_type, "value", config.peft_type)
        if getattr(config, "alora_invocation_tokens", None):
            kind = "activated LoRA"
        elif not (config.is_prompt_learning or kind in _OUTSIDE_THE_LAYERS):
            continue
        raise ValueError(
            f"the PEFT adapter {name!r} is {kind}, which is not supported, as it works outside "
            "the model's layers; use PEFT's own generate"
        )


def unwrap(model: Any) -> Any:
    """Takes off `torch.compile`'s wrapper and PEFT's. Anything else is returned as it is."""
    model = getattr(model, "_orig_mod", model)
    # While PEFT's `generate` runs, the model has lent its wrapper this method.
    lender = getattr(getattr(model, "prepare_inputs_for_generation", None), "__self__", None)
    for holder in model, lender:
        _check_adapters(getattr(holder, "peft_config", None) or {})
    if not hasattr(type(model), "get_base_model"):
        return model
    base = unwrap(model.get_base_model())
    # PEFT's own `generate` does the same.
    base.generation_config = model.generation_config
    return base


def adapter_modules(model: Any) -> set[Any]:
    """Returns the layers that hold adapters' own weights, which are small and may yet change."""
    return {
        part
        for module in model.modules()
        for name in getattr(type(module), "adapter_layer_names", ())
        if (child := module._modules.get(name)) is not None
        for part in child.modules()
    }
