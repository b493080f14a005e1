"""Builds the GPU check's bundle: all that run.py needs on a machine with no MLIR."""

import argparse
import dataclasses
import json
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from unittest import mock

import generation
import inputs
import numpy as np
import torch
from cache_cases import CACHE_CASES, CacheCase, digest
from cases import CASES, KERNELS, Case
from delta_cases import DELTA_CASES, DeltaCase
from linear_cases import LINEAR_CASES, LinearCase, run_greedy_head
from linear_stacks import TIMED_LAYERS, TIMED_ROWS, Stack

import spec_kernels as sk
from spec_kernels import _cache, _kernels

ROOT = Path(__file__).resolve().parents[2]
MAX_BUNDLE_BYTES = 40 << 20

# Far above the rounding error of an f32 logit, which is about 2^-20.
NUDGE = 2.0**-12
RACE_BLOCK = 128
MAX_ATTEMPTS = 20


def call_every_kernel() -> None:
    """Gets no results: a mock stands in for each library, which spares compiling for this host."""
    with mock.patch.object(_cache, "_find_or_build"), mock.patch.object(_cache, "_warmed", {}):
        for kernel in KERNELS:
            kernel.call(kernel.to_tensors(kernel.generate(0)))
        for case in (*CACHE_CASES, *DELTA_CASES):
            case.call(case.generate(0))
        # Unlike a CPU, a GPU has a library for each block of rows.
        run_greedy_head("cpu", "sim")
        for case in LINEAR_CASES:
            for rows in case.rows:
                case.call(case.generate(0), "sim", rows)
        for layer in TIMED_LAYERS:
            stack = Stack(*layer, "cpu", ring_bytes=1, device="sim", is_blank=True)
            for rows in TIMED_ROWS:
                stack.ours(stack.make_inputs(rows))
    _kernels.forget_libraries()


def compile_libraries(folders: dict[Path, bool], targets: str) -> None:
    """`folders` says whether each is to have cubins."""
    with ExitStack() as stack:
        for folder, cubins in folders.items():
            stack.enter_context(sk.precompile(folder, targets, cubins=cubins, general=False))
        call_every_kernel()
        with generation.running_on("sim"):
            generation.generate(sk.accelerate(generation.make_llama("cpu")))

    def compile_step(folder: Path) -> None:
        flags = ["--depths=6", "--rows=32", f"--target={targets}"]
        flags += [] if folders[folder] else ["--ptxas=none"]
        library = _cache.compile_source((ROOT / "examples/step.mlir").read_text(), flags)
        (folder / "libstep.so").write_bytes(library)

    with ThreadPoolExecutor() as pool:
        list(pool.map(compile_step, folders))


def run_reference(case: Case, arrays: inputs.Arrays) -> dict[str, Any]:
    # The reference computes in f64 whatever the type, and only f32 can hold a nudge.
    wide = dataclasses.replace(case, dtype="float32")
    return wide.call(wide.to_tensors(arrays), "reference")


def have_equal_ids(first: dict[str, Any], second: dict[str, Any]) -> bool:
    return all(a.is_floating_point() or a.equal(second[name]) for name, a in first.items())


def nudge(arrays: inputs.Arrays, size: float) -> inputs.Arrays:
    """Moves the odds of each token and of each block of the race."""
    random = inputs.Random(0)
    nudged = dict(arrays)
    for name in (name for name in arrays if name in inputs.ROWS):
        rows = arrays[name]
        vocabulary = rows.shape[-1]
        by_block = random.within(size, vocabulary)[np.arange(vocabulary) // RACE_BLOCK]
        noise = random.within(size, vocabulary) + by_block
        # Equal peaks move alike, as a greedy tie is exact. The draft's oppose the target's.
        at_peaks = np.float32(-size if name.startswith("draft_") else size)
        noise = np.where(rows == rows.max(axis=-1, keepdims=True), at_peaks, noise)
        nudged[name] = rows * (1 + noise) if name == "draft_probs" else rows + noise
    return nudged


def record_expectation(case: Case, first_seed: int) -> dict[str, Any]:
    """Takes the first seed whose outputs survive a nudge both ways, and so are no near-tie."""
    for seed in range(first_seed, first_seed + MAX_ATTEMPTS):
        arrays = case.generate(seed)
        outputs = run_reference(case, arrays)
        nudged = (run_reference(case, nudge(arrays, size)) for size in (NUDGE, -NUDGE))
        if all(have_equal_ids(outputs, other) for other in nudged):
            lists = {name: tensor.tolist() for name, tensor in outputs.items()}
            return {"seed": seed, "digest": inputs.digest(arrays), "outputs": lists}
    raise RuntimeError(f"{case.name} has a near-tie under each of {MAX_ATTEMPTS} seeds")


def record_cache_case(case: CacheCase) -> dict[str, Any]:
    """Whatever must be exact is recorded as a hash."""
    outputs = case.call(case.generate(0), "reference")
    return {
        name: tensor if name in ("output", "lse") else digest(tensor)
        for name, tensor in outputs.items()
    }


def record_linear_case(case: LinearCase) -> dict[str, Any]:
    outputs = case.call(case.generate(0), "reference")
    return outputs | {"packed": digest(outputs["packed"])}


def record_delta_case(case: DeltaCase) -> dict[str, Any]:
    return case.summarize(case.call(case.generate(0), "reference"))


def copy_code(bundle: Path) -> None:
    """An editable install keeps its sources and its binaries in two folders."""
    unwanted = shutil.ignore_patterns("__pycache__", ".*", "bin", "include", Path(__file__).name)
    shutil.copytree(Path(__file__).parent, bundle, ignore=unwanted, dirs_exist_ok=True)
    for module in (sk, sk._native):
        folder = Path(module.__file__).parent
        shutil.copytree(folder, bundle / "spec_kernels", ignore=unwanted, dirs_exist_ok=True)


def find_ptxas() -> str | None:
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin")
    return shutil.which("ptxas") or shutil.which("ptxas", path=toolkit)


def prepare(bundle: Path, targets: str, wants_cubins: bool) -> None:
    has_cubins = wants_cubins and bool(find_ptxas())
    folders = {bundle / "ptx": False} | ({bundle / "cubin": True} if has_cubins else {})
    compile_libraries(folders, targets)
    for folder in folders:
        shutil.make_archive(str(folder), "zip", folder)
        shutil.rmtree(folder)
    copy_code(bundle)
    shutil.copy(ROOT / "build/bin/step-example", bundle)

    with ThreadPoolExecutor(min(8, len(os.sched_getaffinity(0)))) as pool:
        first_seeds = range(0, len(CASES) * MAX_ATTEMPTS, MAX_ATTEMPTS)
        expectations = pool.map(record_expectation, CASES, first_seeds)
        cache_outputs = pool.map(record_cache_case, CACHE_CASES)
        linear_outputs = pool.map(record_linear_case, LINEAR_CASES)
        delta_outputs = pool.map(record_delta_case, DELTA_CASES)
    recorded = {"caches": (CACHE_CASES, cache_outputs), "linear": (LINEAR_CASES, linear_outputs)}
    recorded["delta"] = DELTA_CASES, delta_outputs
    for name, (cases, outputs) in recorded.items():
        by_name = {case.name: found for case, found in zip(cases, outputs, strict=True)}
        torch.save(by_name, bundle / f"{name}.pt")
    manifest = {
        "cubins": targets.split(",") if has_cubins else [],
        "cases": {case.name: found for case, found in zip(CASES, expectations, strict=True)},
    }
    (bundle / "manifest.json").write_text(json.dumps(manifest))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", type=Path, help="a folder that does not exist yet")
    parser.add_argument("--target", default="sm_80,sm_90", help="default: %(default)s")
    parser.add_argument("--no-cubins", action="store_true", help="bundle PTX alone")
    options = parser.parse_args()
    if options.bundle.exists():
        parser.error(f"{options.bundle} exists")
    if not all(name.startswith("sm_") for name in options.target.split(",")):
        parser.error("--target takes architectures, as in sm_80,sm_90")
    try:
        prepare(options.bundle, options.target, not options.no_cubins)
    except ValueError as error:
        sys.exit(str(error))

    size = sum(path.stat().st_size for path in options.bundle.rglob("*"))
    forms, cases = (
        len([*listed, *CACHE_CASES, *LINEAR_CASES, *DELTA_CASES]) for listed in (KERNELS, CASES)
    )
    print(f"Bundled {forms} forms and {cases} cases in {size / 2**20:.1f} MiB")
    if size >= MAX_BUNDLE_BYTES:
        sys.exit(f"That is over the limit of {MAX_BUNDLE_BYTES >> 20} MiB; choose fewer targets")


if __name__ == "__main__":
    main()
