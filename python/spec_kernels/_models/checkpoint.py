"""Looks into a checkpoint's files without reading their weights, or says why it cannot."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import model_info
from safetensors import SafetensorError, safe_open

from spec_kernels._models.origin import Origin
from spec_kernels._support.files import parse_json

_FLOATS = {"F32": torch.float32, "F16": torch.float16, "BF16": torch.bfloat16}
_METHODS = {"gptq": "GPTQ", "awq": "AWQ", "fp8": "FP8", "fbgemm_fp8": "FP8", "mxfp4": "MXFP4"}
_SUFFIXES = {
    ".gguf": "GGUF",
    **dict.fromkeys([".bin", ".pt", ".pth", ".ckpt"], "pickle"),
    ".onnx": "ONNX",
    ".h5": "TensorFlow",
    ".msgpack": "Flax",
}
_QUANTISED_NAMES = {"qweight": "GPTQ or AWQ", "absmax": "bitsandbytes", "SCB": "bitsandbytes"}


def refuse_format(name: str, format: str) -> ValueError:
    advice = (
        "load it with from_pretrained and call sk.accelerate"
        if format == "pickle"
        else "load the unquantised model, with weights='int4' or 'int8' to make it small"
    )
    return ValueError(
        f"'{name}' is in the {format} format, but sk.load reads safetensors of f32, f16 or bf16; "
        f"{advice}"
    )


def check_name(name: str) -> str:
    """Returns the name with the home folder spelt out."""
    name = str(Path(name).expanduser()) if name.startswith("~") else name
    if format := None if Path(name).is_dir() else _SUFFIXES.get(Path(name).suffix.lower()):
        raise refuse_format(name, format)
    if Path(name).is_file():
        raise ValueError(f"'{name}' is a file; give the folder that has it and its config.json")
    if name.startswith(("/", ".")) and not Path(name).exists():
        raise FileNotFoundError(f"there is no folder '{name}'")
    return name


def _list_files(origin: Origin) -> list[Path] | None:
    folder = Path(origin.subfolder or "")
    if Path(origin.name).is_dir():
        return list(Path(origin.name, folder).glob("*"))
    if not origin.local_files_only:
        # The list only improves a message, and the Hub's HTTP library differs between versions.
        with suppress(Exception):
            info = model_info(origin.name, revision=origin.revision, token=origin.token)
            paths = (Path(file.rfilename) for file in info.siblings or ())
            return [path for path in paths if path.parent == folder]
    return None


def explain_lack(origin: Origin, lacking: str) -> Exception:
    if (files := _list_files(origin)) is None:
        return FileNotFoundError(
            f"cannot find the {lacking} of '{origin.name}': no such model, or it is neither cached "
            "nor within reach"
        )
    suffixes = {file.suffix.lower() for file in files}
    for suffix, format in _SUFFIXES.items():
        if suffix in suffixes and ".safetensors" not in suffixes:
            return refuse_format(origin.name, format)
    others = sorted(file.name for file in files if file.suffix == ".safetensors")
    hint = f", though it has {others[0]}" if others else ""
    return FileNotFoundError(f"'{origin.name}' has no {lacking}{hint}")


def require_file(origin: Origin, file: str) -> Path:
    if not (found := origin.find(file)):
        raise explain_lack(origin, file)
    return found


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(parse_json(path.read_bytes()))
    except (TypeError, ValueError) as error:
        raise ValueError(f"'{path}' is no JSON object: {error}") from None


def check_unquantised(name: str, config: dict[str, Any]) -> None:
    for part in (config, config.get("text_config") or {}):
        if found := part.get("quantization_config") or part.get("quantization"):
            is_old = found.get("load_in_4bit") or found.get("load_in_8bit")
            method = str(found.get("quant_method") or ("bitsandbytes" if is_old else "quantised"))
            raise refuse_format(name, _METHODS.get(method.lower(), method))


def _find_shards(origin: Origin, named_file: str | None, prefix: str = "") -> Iterator[Path]:
    """Yields those of `from_pretrained`'s files that may have a weight which starts with `prefix`.

    transformers' own search downloads every shard at once. An MTP head needs only a few, and a
    wrong format shows in the first.
    """
    variant = "" if origin.variant is None else f".{origin.variant}"
    usual = [f"model{variant}.safetensors", f"model.safetensors.index{variant}.json"]
    candidates = [named_file] if named_file else usual
    if not (found := next(filter(None, map(origin.find, candidates)), None)):
        raise explain_lack(origin, candidates[0])
    if found.suffix != ".json":
        yield found
        return
    if not isinstance(places := read_json(found).get("weight_map"), dict):
        raise ValueError(f"'{found}' has no weight_map")
    for file in sorted({file for key, file in places.items() if key.startswith(prefix)}):
        yield require_file(origin, file)


@contextmanager
def _open(shard: Path) -> Iterator[Any]:
    try:
        with safe_open(shard, "pt") as file:
            yield file
    except SafetensorError as error:
        raise ValueError(f"'{shard}' is damaged: {error}") from None


def _read_matrix_types(name: str, shard: Path) -> set[torch.dtype]:
    kinds = set()
    with _open(shard) as file:
        for key in file.keys():  # noqa: SIM118 (It is no dict.)
            if format := _QUANTISED_NAMES.get(key.rpartition(".")[2]):
                raise refuse_format(name, format)
            tensor = file.get_slice(key)
            if len(tensor.get_shape()) == 2 and key.endswith("weight"):
                kinds.add(tensor.get_dtype())
    # No quantised format stores these: they are tables of indices, or masks.
    kinds -= {"I64", "BOOL"}
    for kind in kinds - _FLOATS.keys():
        raise refuse_format(name, "FP8" if kind.startswith("F8") else kind)
    return {_FLOATS[kind] for kind in kinds}


def find_matrix_types(origin: Origin, named_file: str | None) -> set[torch.dtype]:
    """Returns the types of the stored matrices. `named_file` is a config's, if it names one."""
    shards = _find_shards(origin, named_file)
    return {kind for shard in shards for kind in _read_matrix_types(origin.name, shard)}


def read_tensors(origin: Origin, prefix: str) -> dict[str, torch.Tensor]:
    """Returns the tensors whose names start with `prefix`, by the rest of their names."""
    config_file = origin.find("config.json")
    named_file = read_json(config_file).get("transformers_weights") if config_file else None
    tensors: dict[str, torch.Tensor] = {}
    for shard in _find_shards(origin, named_file, prefix):
        _read_matrix_types(origin.name, shard)
        with _open(shard) as file:
            keys = [key for key in file.keys() if key.startswith(prefix)]  # noqa: SIM118
            tensors |= {key.removeprefix(prefix): file.get_tensor(key) for key in keys}
    return tensors
