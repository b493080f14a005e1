"""`sk.load`. Importing this imports neither torch nor transformers."""

import os
from typing import Any

from spec_kernels._support.extras import require_models
from spec_kernels._types.packing import FLOAT_FORMATS, find_format, read_format


def load(
    name_or_path: str | os.PathLike[str],
    weights: object = None,
    *,
    dtype: object = None,
    device: Any = None,
    **options: Any,
) -> Any:
    """Returns an accelerated model, packed layer by layer from a safetensors checkpoint.

    Quantised, ONNX and pickle checkpoints are refused, and so is one that lacks a weight. So are
    `use_safetensors=False`, `gguf_file`, `output_loading_info`, a dict for `dtype` and a path for
    `config`. Merging an adapter rounds each sum to the model's type, so its logits can differ
    slightly from the unmerged adapter's.

    The tokenizer and the head for `draft="mtp"` are read on first use, from the same commit and
    cache. A `token` is not kept, so for a private repository, log in or pass `tokenizer=`.

    Args:
        name_or_path: A name on the Hugging Face Hub, or a folder. A LoRA is merged into its base.
        weights: A format of `pack`. By default the values that `from_pretrained` gives are kept.
        dtype: As for `from_pretrained`, so by default the config's. Activations and the KV cache
            have this type.
        device: A torch device; by default the CPU.
        options: For `from_pretrained`, such as `revision` or `attn_implementation`.
    """
    require_models("sk.load")
    import torch

    from spec_kernels._models.checkpoint import refuse_format
    from spec_kernels._models.conversion import convert
    from spec_kernels._models.pretrained import open_pretrained

    format = None if weights is None else read_format(weights)
    if options.pop("use_safetensors", None) is False:
        raise ValueError("sk.load reads only safetensors, so use_safetensors cannot be False")
    if options.pop("output_loading_info", False):
        raise TypeError("sk.load takes no output_loading_info: it raises if a weight is missing")
    older = options.pop("torch_dtype", None)
    dtype = older if dtype is None else dtype
    if (dtype := None if dtype == "auto" else dtype) is not None:
        if (named := "f32" if dtype == "float" else find_format(dtype)) not in FLOAT_FORMATS:
            raise TypeError(f"dtype must be {' or '.join(FLOAT_FORMATS.values())}, not {dtype!r}")
        dtype = getattr(torch, FLOAT_FORMATS[named])
    if device is not None:
        try:
            device = torch.empty(0, device=device).device
        except (AssertionError, ImportError, RuntimeError) as error:
            raise ValueError(f"cannot use the device '{device}': {error}") from None
    name = os.fspath(name_or_path)
    if file := options.get("gguf_file"):
        raise refuse_format(f"{name}/{file}", "GGUF")
    # What is made in inference mode could not be merged into, or used outside it.
    with torch.inference_mode(False):
        model, packing = open_pretrained(name, options | {"dtype": dtype or "auto"}, format, device)
    convert(model, packing)
    model.acceleration.announce()
    return model
