"""Records the reference's outputs for every case, so that no GPU waits for them."""

import dataclasses
import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import inputs
import numpy as np
import torch
from cache_cases import CACHE_CASES, CacheCase, digest
from cases import CASES, Case
from delta_cases import DELTA_CASES, DeltaCase
from linear_cases import LINEAR_CASES, LinearCase

# Far above the rounding error of an f32 logit, which is about 2^-20.
NUDGE = 2.0**-12
RACE_BLOCK = 128
MAX_ATTEMPTS = 20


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


def record_expectations(folder: Path) -> None:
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
        torch.save(by_name, folder / f"{name}.pt")
    by_name = {case.name: found for case, found in zip(CASES, expectations, strict=True)}
    (folder / "kernels.json").write_text(json.dumps(by_name))
