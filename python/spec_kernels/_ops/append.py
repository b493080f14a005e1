"""Writes a draft tree's keys and values into a KV cache."""

from typing import Any

from spec_kernels._arguments.slots import (
    PageIndex,
    add_scales,
    add_slots,
    check_head_size,
    check_layout,
    count_drafts,
    view_as_nhd,
)
from spec_kernels._arrays import ArrayLike, ArrayT, Producer, adopt_in_place, framework_of, shape_of
from spec_kernels._custom_ops import custom_op, ints, like_lengths
from spec_kernels._ir import EntryPoint, Form, Values, writes
from spec_kernels._jit.calls import Call
from spec_kernels._jit.variants import variant_of_rows

_PLAIN = Form()


@custom_op("status", lambda a: [ints(*like_lengths(a).shape)], updates="k_cache v_cache")
def append_kv(
    keys: ArrayLike,
    values: ArrayLike,
    k_cache: ArrayT,
    v_cache: Producer,
    page_table: ArrayLike | PageIndex | None,
    context_lens: ArrayLike | None,
    *,
    k_scale: float | ArrayLike | None = None,
    v_scale: float | ArrayLike | None = None,
    layout: str = "NHD",
    row_offsets: ArrayLike | None = None,
    max_drafts: int | None = None,
    status: Producer | None = None,
    device: str | None = None,
) -> ArrayT:
    """Writes row r of `keys` and `values` [B, N+1, Hkv, D] to slot `context_len + r`, in place.

    Each number is divided by its scale and rounded to the cache's type, and FP8 saturates at 448.
    Returns each request's `Status` as [B]. One that fails changes nothing. The other arguments
    are `tree_attention`'s.
    """
    check_layout(layout)
    framework = framework_of("k_cache", k_cache)
    inputs: dict[str, Any] = {
        "keys": framework.adopt_rows("keys", keys),
        "values": framework.adopt_rows("values", values),
        "k_cache": view_as_nhd("k_cache", adopt_in_place("k_cache", k_cache), layout),
        "v_cache": view_as_nhd("v_cache", adopt_in_place("v_cache", v_cache), layout),
    }
    batch = add_slots(inputs, framework, page_table, context_lens, row_offsets, max_drafts)
    depth = variant_of_rows(count_drafts("keys", shape_of(inputs["keys"]), max_drafts))
    add_scales(inputs, framework, k_scale, v_scale)

    call = Call("append_kv", framework, inputs)
    found = framework.empty((batch,))
    call.fill(_PLAIN, device, {"status": found}, depth, ("keys", "values"), status)
    return framework.export_result(found)


@writes("append_kv")
def _write(entry: EntryPoint) -> Values:
    check_head_size(entry["k_cache"])
    return entry.add("append_kv")
