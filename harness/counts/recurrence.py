"""What a gated delta net's step reads and writes on a GPU, counted in the simulator."""

from dataclasses import dataclass

import ml_dtypes
import numpy as np

import spec_kernels as sk
from harness.simulator import SECTOR_BYTES, Array, allocate, count_totals, get_traffic
from harness.trees import find_last_path

KEY_HEADS, GROUP, HEAD_SIZE, WIDTH = 16, 3, 128, 4


@dataclass(frozen=True)
class Counts:
    """One layer's step, which accepts the path to the last row."""

    state_bytes: int
    extra_bytes: int
    """The records and the workspace."""
    state_traffic: dict[str, tuple[float, float]]
    """Each op's reads and writes of the state, over its size."""
    state_sector_use: float
    launches: dict[str, int]
    bank_conflicts: int


def _draw(*shape: int, dtype: object = ml_dtypes.bfloat16) -> Array:
    array = allocate(shape, dtype)
    array[...] = np.random.default_rng(0).standard_normal(shape, np.float32)
    return array


def count_step(parents: tuple[int, ...], key_heads: int = KEY_HEADS) -> Counts:
    rows, heads = len(parents) + 1, GROUP * key_heads
    channels = (2 * key_heads + heads) * HEAD_SIZE
    state = _draw(1, heads, HEAD_SIZE, HEAD_SIZE, dtype=np.float32)
    conv_state = _draw(1, WIDTH - 1, channels)
    inputs = _draw(1, rows, channels), _draw(1, rows, heads), _draw(1, rows, heads)
    weights = _draw(heads), _draw(heads), _draw(WIDTH, channels)
    path = find_last_path(parents)

    workspaces = [0]

    def spy(shape: tuple[int, ...], dtype: object = np.int32) -> Array:
        array = allocate(shape, dtype)
        workspaces.append(array.nbytes if len(shape) == 1 else 0)
        return array

    traffic = [get_traffic([b"state"])[0]]
    with count_totals(spy) as verify:
        records = sk.allocate_records(state, conv_state, rows)
        buffers = state, conv_state, records
        sk.tree_delta_rule(*inputs, *weights, *buffers, parents=parents or None, device="sim")
    traffic.append(get_traffic([b"state"])[0])
    with count_totals(spy) as commit:
        sk.commit_state(*buffers, [[*path[1:], -1]], [len(path)], device="sim")
    traffic.append(get_traffic([b"state"])[0])

    ops, moved = {"verify": verify, "commit": commit}, np.diff(traffic, axis=0)
    return Counts(
        state.nbytes,
        records.nbytes + max(workspaces),
        {op: tuple((own[:2] / state.nbytes).tolist()) for op, own in zip(ops, moved, strict=True)},
        moved[:, :2].sum() / (SECTOR_BYTES * moved[:, 2:].sum()),
        {op: totals["launches"] for op, totals in ops.items()},
        verify["bank_conflicts"] + commit["bank_conflicts"],
    )
