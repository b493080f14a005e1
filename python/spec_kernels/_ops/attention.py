"""Attention for a draft tree, over a KV cache."""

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
from spec_kernels._arguments.tree import Tree, add_attended_tree
from spec_kernels._arrays import ArrayLike, ArrayT, Producer, framework_of, shape_of
from spec_kernels._custom_ops import Result, custom_op, floats, ints, like_lengths
from spec_kernels._ir import EntryPoint, Form, Values, writes
from spec_kernels._jit.calls import Call
from spec_kernels._support.limits import MAX_INT32, check_float, check_integer

_PLAIN, _WITH_LSE = Form(), Form(reports=("lse",))


def _describe(a: Any) -> list[Result]:
    return [Result(a.q.shape, a.q.dtype), floats(*a.q.shape[:-1]), ints(*like_lengths(a).shape)]


@custom_op("output lse", _describe, asked_by="return_lse")
def tree_attention(
    q: ArrayT,
    k_cache: Producer,
    v_cache: Producer,
    page_table: ArrayLike | PageIndex | None,
    context_lens: ArrayLike | None,
    *,
    parents: ArrayLike | Tree | None = None,
    scale: float | None = None,
    window: int | None = None,
    softcap: float | None = None,
    sinks: ArrayLike | None = None,
    k_scale: float | ArrayLike | None = None,
    v_scale: float | ArrayLike | None = None,
    layout: str = "NHD",
    return_lse: bool = False,
    row_offsets: ArrayLike | None = None,
    max_drafts: int | None = None,
    status: Producer | None = None,
    device: str | None = None,
) -> Any:
    """Attends from each row of a draft tree to the context, its ancestors and itself.

    Row r's key and value must be in slot `context_len + r` already: see `append_kv`. Its position
    is `context_len` plus its depth. Returns an array like `q`, with NaN for a request that fails.

    Args:
        q: [B, N+1, Hq, D]. With fewer rows than the tree, it holds the last ones.
        k_cache, v_cache: [pages, page_size, Hkv, D], of q's type or a narrower one, such as FP8.
        page_table: [B, P] page ids, a `PageIndex`, or None for a contiguous cache, in which
            request b has page b alone.
        context_lens: [B] slots before the root's. None to go by a `PageIndex`'s `last_page_len`.
        parents: The row of each draft token's parent: [N] for the batch, [B, N], or a `Tree` to
            compile for. By default a chain.
        scale: Multiplies the scores; 1 / sqrt(D) by default.
        window: How many positions a row sees, its own included.
        softcap: Turns a score s into softcap * tanh(s / softcap).
        sinks: [Hq], one more score for each head, whose value is 0.
        k_scale, v_scale: A number or float32 [Hkv], which multiplies what the cache stores.
        layout: "NHD", or "HND" for caches of [pages, Hkv, page_size, D].
        return_lse: Also returns the natural log of each softmax's sum, as float32 [B, N+1, Hq].
        row_offsets: [B+1], for packed rows: `q` and the results then start with [T], and `parents`
            may be [T]. A request has the first rows of its tree. Rows of no request give zeros.
        max_drafts: N, for packed rows.
        status: [B] int32 or int64, to be filled with each request's `Status`.
        device: "cpu", "cuda", "sim", "reference", or None for where `q` lives.
    """
    check_layout(layout)
    framework = framework_of("q", q)
    adopt = framework.adopt_rows
    inputs: dict[str, Any] = {
        "q": (rows := adopt("q", q)),
        "k_cache": view_as_nhd("k_cache", adopt("k_cache", k_cache), layout),
        "v_cache": view_as_nhd("v_cache", adopt("v_cache", v_cache), layout),
    }
    batch = add_slots(inputs, framework, page_table, context_lens, row_offsets, max_drafts)
    num_drafts = count_drafts("q", shape := shape_of(rows), max_drafts)
    is_packed = max_drafts is not None
    form = _WITH_LSE if return_lse else _PLAIN
    form, depth = add_attended_tree(inputs, framework, "q", parents, batch, num_drafts, form)
    if scale is not None:
        inputs["scale"] = check_float("scale", scale, positive=False)
    if window is not None:
        inputs["window"] = min(check_integer("window", window, 1), MAX_INT32)
    if softcap is not None:
        inputs["softcap"] = check_float("softcap", softcap, positive=True)
    if sinks is not None:
        inputs["sinks"] = framework.adopt("sinks", sinks)
    add_scales(inputs, framework, k_scale, v_scale)

    call = Call("tree_attention", framework, inputs)
    # Rows of no request are not written.
    output = framework.empty_result(shape, call.dtype("q"), is_packed)
    outputs = {"output": output, "status": framework.empty((batch,))}
    if return_lse:
        outputs["lse"] = framework.empty_result(shape[:-1], "float32", is_packed)
    call.fill(form, device, outputs, depth, ("q", "k_cache", "v_cache"), status)
    attended = framework.export_result(output)
    return (attended, framework.export_result(outputs["lse"])) if return_lse else attended


@writes("tree_attention")
def _write(entry: EntryPoint) -> Values:
    query, cache = entry["q"], entry["k_cache"]
    check_head_size(cache)
    results = entry.add("tree_attention", entry.form.describe_tree())
    if (heads := query.sizes[0]) % (kv_heads := cache.sizes[0]):
        raise ValueError(f"{heads} query heads cannot be shared equally by {kv_heads} KV heads")
    if cache.dtype != query.dtype and cache.element_bytes >= query.element_bytes:
        raise TypeError(
            f"the cache must be {query.dtype} as 'q' is, or narrower, but it is {cache.dtype}"
        )
    return {name: results[name] for name in ("output", "status", *entry.form.reports)}
