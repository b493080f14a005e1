"""Writes the folder that `engine/Export/Export.cpp` reads."""

import hashlib
import json
import mmap
import os
from pathlib import Path
from typing import Any

import torch

from spec_kernels import _native
from spec_kernels._engine.ensemble import Ensemble, Part
from spec_kernels._engine.host import Host
from spec_kernels._engine.member import Member
from spec_kernels._generation.depths import read_shape
from spec_kernels._jit.cache import library_name
from spec_kernels._jit.deployment import compile_all
from spec_kernels._jit.precompiled import find_release
from spec_kernels._models import explain_no_trees
from spec_kernels._serving import exported
from spec_kernels._serving.loaded import LoadedBackend
from spec_kernels._serving.weights_file import write_weights
from spec_kernels._support.files import scratch_folder, store_file
from spec_kernels._types.sampling import Sampling


def check_destination(folder: Path) -> None:
    if os.path.lexists(folder) and (not folder.is_dir() or any(folder.iterdir())):
        raise FileExistsError(f"'{folder}' exists already; remove it, or name another folder")


def _list_parts(ensemble: Ensemble) -> dict[str, Part]:
    """Returns all that an engine asks for, when it is ready for any request."""
    asked: dict[str, Part] = {}
    resources = ensemble.gather_resources(asked)
    options: dict[str, Any] = {"max_batch": 1, "cache_bytes": 0, "is_one_batch": True}
    _native.Engine(resources, Host(), ensemble.shape, (), **options).prepare_all()
    return asked


def _write_kernels(parts: dict[str, Part], targets: str, folder: Path) -> dict[str, str]:
    """Returns each part's file."""
    cpus = ",".join(own for own in targets.split(",") if not exported.is_gpu_target(own)) or "cpu"
    jobs, files = {}, {}
    for key, part in parts.items():
        flags = f"--target={cpus if part.is_for_host else targets}", part.flag
        files[key] = library_name(part.source, *flags)
        jobs[folder / files[key]] = part.source, flags
    compile_all(jobs)
    return files


def _write_weights(members: dict[str, Member | None], path: Path) -> dict[str, dict[str, object]]:
    """Returns a number or a tensor's name for each argument. What models share is stored once."""
    tensors: dict[str, torch.Tensor] = {}
    names: dict[object, str] = {}
    arguments: dict[str, dict[str, object]] = {role: {} for role in members}
    for role, member in members.items():
        for name, value in member.list_arrays().items() if member else ():
            if not isinstance(value, float):
                tensor = torch.as_tensor(value)
                key = tensor.data_ptr(), tensor.dtype, tensor.shape
                tensors[value := names.setdefault(key, f"{role}.{name}")] = tensor
            arguments[role][name] = value
    write_weights(tensors, path)
    return arguments


def _write_json(contents: object, path: Path) -> None:
    store_file(json.dumps(contents, indent=1).encode() + b"\n", path)


def _write_checksums(folder: Path) -> None:
    """Writes them for `sha256sum -c`. To check them at each start, the weights would be read."""
    lines = []
    for path in sorted(filter(Path.is_file, folder.rglob("*"))):
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
            lines.append(f"{hashlib.sha256(data).hexdigest()}  {path.relative_to(folder)}\n")
    store_file("".join(lines).encode(), folder / "SHA256SUMS")


def export(
    model: Any, draft: Any, targets: str, folder: Path, tokenizer: tuple[str, Any] | None
) -> None:
    """Writes it whole or not at all.

    Args:
        targets: As `spec-compile` takes them.
        tokenizer: The text of its `tokenizer.json`, and the contents of its config.
    """
    shape = read_shape("auto", None, draft is not None)
    backend = LoadedBackend(model, draft, shape, True, Sampling().stages)
    ensemble = backend.make_ensemble()
    members = {"target": ensemble.target, "draft": ensemble.draft}
    for member in filter(None, members.values()):
        if not member.program:
            reason = explain_no_trees(member.model) or "its long texts need transformers' cache"
            raise ValueError(f"a {type(member.model).__name__} cannot be exported, as {reason}")

    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with scratch_folder(folder.parent) as scratch:
        (written := scratch / "export").mkdir()
        (written / exported.KERNELS).mkdir()
        manifest = {
            "format": exported.FORMAT,
            "version": exported.VERSION,
            "release": find_release(),
            "targets": targets,
            "defaults": {
                "sampling": backend.defaults.sampling.active,
                "stop_tokens": backend.defaults.stop_tokens,
            },
            "recipe": ensemble.describe(),
            "parts": _write_kernels(_list_parts(ensemble), targets, written / exported.KERNELS),
            "weights": _write_weights(members, written / exported.WEIGHTS),
        }
        if tokenizer:
            store_file(tokenizer[0].encode(), written / exported.TOKENIZER)
            _write_json(tokenizer[1], written / exported.TOKENIZER_CONFIG)
        _write_json(manifest, written / exported.MANIFEST)
        _write_checksums(written)
        check_destination(folder)
        written.rename(folder)
