"""Finds a PEFT adapter, such as a LoRA, and merges it into its base model."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from transformers.utils import ADAPTER_CONFIG_NAME, find_adapter_config_file

from spec_kernels._models.checkpoint import check_name, read_json, require_file
from spec_kernels._models.origin import Origin


def find_adapter(origin: Origin) -> Origin | None:
    """Returns `origin`, pinned, if it has an adapter."""
    # In a folder, transformers 5.17's own search ignores `subfolder`.
    config_file = (
        origin.find(ADAPTER_CONFIG_NAME)
        if Path(origin.name).is_dir()
        else find_adapter_config_file(origin.name, **origin.hub_options)
    )
    if not config_file:
        return None
    if not find_spec("peft"):
        raise ImportError(f"'{origin.name}' has an adapter, which needs peft: pip install peft")
    return origin.pin(Path(config_file))


def read_base_name(adapter: Origin) -> str:
    config = read_json(require_file(adapter, ADAPTER_CONFIG_NAME))
    if not (base := config.get("base_model_name_or_path")):
        raise ValueError(f"the adapter '{adapter.name}' has no base_model_name_or_path")
    try:
        return check_name(base)
    except FileNotFoundError as error:
        raise FileNotFoundError(f"the adapter '{adapter.name}' lacks its base: {error}") from None


@contextmanager
def hide_adapter(base: Origin) -> Iterator[str]:
    """Yields a name for the base alone: `from_pretrained` would apply an adapter beside it."""
    folder = Path(base.name, base.subfolder or "")
    if not (folder / ADAPTER_CONFIG_NAME).exists():
        yield base.name
        return
    with TemporaryDirectory() as view:
        (links := Path(view, base.subfolder or "")).mkdir(parents=True, exist_ok=True)
        for file in folder.iterdir():
            if file.name != ADAPTER_CONFIG_NAME:
                (links / file.name).symlink_to(file.absolute())
        yield view


def _refuse_unmergeable(name: str, kind: str) -> ValueError:
    return ValueError(
        f"'{name}' is an adapter of the kind {kind}, which cannot be merged into the weights; "
        "load it with peft"
    )


def _untie(model: Any, layers: list[Any]) -> None:
    """Merging into a weight must not change another layer that shares it."""
    uses = Counter(p.data_ptr() for _, p in model.named_parameters(remove_duplicate=False))
    embeddings = model.get_input_embeddings(), model.get_output_embeddings()
    for layer in layers:
        base = layer.get_base_layer()
        if (weight := getattr(base, "weight", None)) is not None and uses[weight.data_ptr()] > 1:
            base.weight = torch.nn.Parameter(weight.detach().clone())
            if layer in embeddings:
                model.config.tie_word_embeddings = False


def merge_adapter(adapter: Origin, load_base: Callable[[], Any]) -> Any:
    """Returns the base model with the adapter in its weights."""
    import peft
    from peft.tuners.tuners_utils import BaseTuner, BaseTunerLayer

    config: Any = peft.PeftConfig.from_pretrained(adapter.name, **adapter.hub_options)
    if getattr(config, "alora_invocation_tokens", None):
        raise _refuse_unmergeable(adapter.name, "activated LoRA")
    if not issubclass(peft.PEFT_TYPE_TO_TUNER_MAPPING[config.peft_type], BaseTuner):
        raise _refuse_unmergeable(adapter.name, config.peft_type.value)
    model = load_base()
    adapted = peft.PeftModel(model, config)
    found = adapted.load_adapter(adapter.name, "default", torch_device="cpu", **adapter.hub_options)
    if missing := found.missing_keys:
        raise ValueError(
            f"'{adapter.name}' lacks {len(missing)} of the adapter's weights, such as {missing[0]}"
        )
    _untie(model, [layer for layer in model.modules() if isinstance(layer, BaseTunerLayer)])
    return adapted.merge_and_unload()
