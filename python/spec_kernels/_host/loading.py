"""`sk.load`. Importing this imports neither torch nor transformers."""

import os
from typing import Any

from spec_kernels._extras import require_models
from spec_kernels._packing import FLOAT_FORMATS, find_format, read_format


def load(
    name_or_path: str | os.PathLike[str],
    weights: object = None,
    *,
    dtype: object = None,
    device: Any = None,
    **options: Any,
) -> Any:
    """Returns an accelerated model, packed layer by layer from a safetensors checkpoint.

    Args:
        name_or_path: A name on the Hugging Face Hub, or a folder.
        weights: A format of `pack`. By default the checkpoint's own type.
        dtype: The type of activations and of the KV cache. By default the checkpoint's own.
        device: A torch device; by default the CPU.
        options: For `from_pretrained`, such as `revision` or `attn_implementation`.
    """
    require_models("sk.load")
    import torch

    from spec_kernels._host import _announce
    from spec_kernels._host.checkpoint import map_checkpoint
    from spec_kernels._host.conversion import convert
    from spec_kernels._host.packing import PackingOptions

    format = None if weights is None else read_format(weights)
    if taken := options.keys() & {"torch_dtype", "use_safetensors", "output_loading_info"}:
        raise TypeError(f"sk.load takes no {min(taken)}: it reads safetensors, and has dtype")
    if (dtype := None if dtype == "auto" else dtype) is not None:
        if (named := find_format(dtype)) not in FLOAT_FORMATS:
            raise TypeError(f"dtype must be {' or '.join(FLOAT_FORMATS.values())}, not {dtype!r}")
        dtype = getattr(torch, FLOAT_FORMATS[named])
    if device is not None:
        try:
            device = torch.empty(0, device=device).device
        except (AssertionError, ImportError, RuntimeError) as error:
            raise ValueError(f"cannot use the device '{device}': {error}") from None
    model = map_checkpoint(os.fspath(name_or_path), options, keeps_vectors=dtype is not None)
    convert(model, PackingOptions(format, device=device, dtype=dtype))
    model.config.dtype = model.dtype
    return _announce(model)
