"""Writes a safetensors file whose tensors can be used where they are mapped.

The library's own writer sorts them by type, which leaves packed weights off their cache lines.
"""

import json
import os
from pathlib import Path

import torch

_TYPES = {torch.int32: "I32", torch.float32: "F32", torch.float16: "F16", torch.bfloat16: "BF16"}
_CACHE_LINE, _PAGE = 64, 4096


def _find_alignment(tensor: torch.Tensor) -> int:
    size = tensor.nbytes | _CACHE_LINE
    return int(size & -size)


def write_weights(tensors: dict[str, torch.Tensor], path: Path) -> None:
    """The format allows no gaps, so the tensors whose sizes keep the alignment come first."""
    names = sorted(tensors, key=lambda name: -_find_alignment(tensors[name]))
    header, end = {}, 0
    for name in names:
        tensor = tensors[name]
        offsets = [end, end := end + tensor.nbytes]
        header[name] = {
            "dtype": _TYPES[tensor.dtype],
            "shape": tensor.shape,
            "data_offsets": offsets,
        }
    text = json.dumps(header).encode()
    text += b" " * (-(len(text) + 8) % _PAGE)
    with path.open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for name in names:
            file.write(tensors[name].cpu().contiguous().view(-1).view(torch.uint8).numpy())
        file.flush()
        os.fsync(file.fileno())
