"""Verifies a draft tree in a gated delta net, and commits the accepted path to its state."""

from collections.abc import Sequence
from typing import Any

from spec_kernels._arguments.layers import split_layers
from spec_kernels._arguments.slots import add_packed_rows, count_drafts
from spec_kernels._arguments.tree import Tree, add_attended_tree
from spec_kernels._arrays import (
    ArrayLike,
    ArrayT,
    Framework,
    Producer,
    adopt_in_place,
    framework_of,
    shape_of,
)
from spec_kernels._custom_ops import Result, custom_op, ints
from spec_kernels._custom_ops.parameters import Layers
from spec_kernels._ir import EntryPoint, Form, Values, listed_names, writes
from spec_kernels._jit.calls import Call
from spec_kernels._support.limits import MAX_DRAFTS, MAX_RECURRENT_LAYERS, check_integer
from spec_kernels._types.delta_shape import measure_record

_PLAIN = Form()
_LAYERS = Layers("Tensor[]")


def allocate_records(state: ArrayT, conv_state: Producer, rows: int) -> ArrayT:
    """Returns zeroed records for `rows` rows of each state: float32 [..., states, rows, record].

    Args:
        state, conv_state: As `tree_delta_rule` takes them, or stacks of layers.
        rows: One more than the most drafts, plus the most that are to be pending.
    """
    framework = framework_of("state", state)
    shape = shape_of(framework.adopt_rows("state", state))
    conv_shape = shape_of(framework.adopt_rows("conv_state", conv_state))
    if len(shape) < 4 or shape[:-3] != conv_shape[:-2]:
        raise ValueError(
            "'state' and 'conv_state' must be [states, Hv, Dk, Dv] and [states, W-1, C], "
            f"but they are {list(shape)} and {list(conv_shape)}"
        )
    sizes = check_integer("rows", rows, 1), measure_record(shape[-3:], conv_shape[-2:])
    return framework.export_result(framework.empty_result((*shape[:-3], *sizes), "float32", True))


def _adopt_places(framework: Framework, state_ids: object, pending: object) -> dict[str, object]:
    given = {"state_ids": state_ids, "pending": pending}
    return {name: framework.adopt(name, ids) for name, ids in given.items() if ids is not None}


def _describe_output(a: Any) -> list[Result]:
    _, heads, _, size = a.state.shape
    batch = a.qkv.shape[0] if a.row_offsets is None else a.row_offsets.shape[0] - 1
    return [Result((*a.qkv.shape[:-1], heads, size), a.qkv.dtype), ints(batch)]


@custom_op("output", _describe_output, updates="records")
def tree_delta_rule(
    qkv: ArrayT,
    a: ArrayLike,
    b: ArrayLike,
    a_log: ArrayLike,
    dt_bias: ArrayLike,
    conv_weight: ArrayLike,
    state: ArrayLike,
    conv_state: Producer,
    records: Producer,
    *,
    parents: ArrayLike | Tree | None = None,
    state_ids: ArrayLike | None = None,
    pending: ArrayLike | None = None,
    row_offsets: ArrayLike | None = None,
    max_drafts: int | None = None,
    status: Producer | None = None,
    device: str | None = None,
) -> ArrayT:
    """Runs a gated delta net and its convolution on each row of a draft tree, after its ancestors.

    The states do not change: `commit_state` advances them from what this writes to `records`.
    Returns [B, N+1, Hv, Dv] of the type of `qkv`, with NaN for a request that fails.

    Args:
        qkv: [B, N+1, C], before the convolution: Hk queries, Hk keys, and then Hv values.
        a, b: [B, N+1, Hv]. A row's decay is exp(-exp(a_log) * softplus(a + dt_bias)), and its
            beta is sigmoid(b).
        a_log, dt_bias: [Hv]
        conv_weight: [W, C], which is `conv1d.weight[:, 0].T`. Make it contiguous once.
        state: float32 [states, Hv, Dk, Dv], each head contiguous.
        conv_state: [states, W-1, C], the `qkv` of the last committed tokens, oldest first.
        records: From `allocate_records`. Row r of a request gets record `pending + r`.
        state_ids: [B] distinct indices into the states. By default request b has state b.
        pending: [B] records of a chain that earlier calls have left, and that the tree follows.

    The other arguments are `tree_attention`'s.
    """
    framework = framework_of("qkv", qkv)
    read = {"state": state, "qkv": qkv, "a": a, "b": b, "a_log": a_log, "dt_bias": dt_bias}
    read |= {"conv_weight": conv_weight, "conv_state": conv_state}
    inputs: dict[str, Any] = {}
    for name, array in read.items():
        inputs[name] = framework.adopt_rows(name, array)
    inputs["records"] = adopt_in_place("records", records)
    inputs |= _adopt_places(framework, state_ids, pending)
    is_packed = add_packed_rows(inputs, framework, row_offsets, max_drafts) is not None
    num_drafts = count_drafts("qkv", shape := shape_of(inputs["qkv"]), max_drafts, "C")
    batch = max(0, framework.last_size(inputs["row_offsets"]) - 1) if is_packed else shape[0]
    form, depth = add_attended_tree(inputs, framework, "qkv", parents, batch, num_drafts, _PLAIN)

    call = Call("tree_delta_rule", framework, inputs)
    _, heads, _, size = shape_of(inputs["state"])
    output = framework.empty_result((*shape[:-1], heads, size), call.dtype("qkv"), is_packed)
    outputs = {"output": output, "status": framework.empty((batch,))}
    call.fill(form, device, outputs, depth, ("state",), status)
    return framework.export_result(output)


@custom_op(
    "status",
    lambda a: [ints(*a.counts.shape)],
    updates="state conv_state",
    state=_LAYERS,
    conv_state=_LAYERS,
    records=_LAYERS,
)
def commit_state(
    state: ArrayT | Sequence[ArrayT],
    conv_state: Producer | Sequence[Producer],
    records: Producer | Sequence[Producer],
    path: ArrayLike,
    counts: ArrayLike,
    *,
    state_ids: ArrayLike | None = None,
    pending: ArrayLike | None = None,
    status: Producer | None = None,
    device: str | None = None,
) -> ArrayT:
    """Advances the states along the accepted path, in place, in one pass for all layers.

    They go through the pending records, the root's, and the first `count - 1` rows of the path.
    Returns each request's `Status` as [B]. One that fails changes nothing.

    Args:
        state, conv_state, records: One layer's, lists of layers, or stacks [layers, ...].
        path: [B, N] increasing rows padded with -1, as `accept` returns them.
        counts: [B] tokens emitted, as `accept` returns them. A request with 0 is padding.

    The other arguments are `tree_delta_rule`'s.
    """
    lists = {
        "state": split_layers("state", state, 4),
        "conv_state": split_layers("conv_state", conv_state, 3),
        "records": split_layers("records", records, 3),
    }
    layers = check_integer("the number of layers", len(lists["state"]), 1, MAX_RECURRENT_LAYERS)
    framework = framework_of("state", state[0] if isinstance(state, list | tuple) else state)
    inputs: dict[str, Any] = {
        "path": framework.adopt("path", path),
        "counts": framework.adopt("counts", counts),
    }
    check_integer("the length of a path", framework.last_size(inputs["path"]), 0, MAX_DRAFTS)
    for name, arrays in lists.items():
        if len(arrays) != layers:
            raise ValueError(f"'state' has {layers} layers, but '{name}' has {len(arrays)}")
        inputs.update(zip(listed_names(name, layers), arrays, strict=True))
    inputs |= _adopt_places(framework, state_ids, pending)

    call = Call("commit_state", framework, inputs)
    found = framework.empty((framework.last_size(inputs["counts"]),))
    call.fill(_PLAIN, device, {"status": found}, status=status)
    return framework.export_result(found)


@writes("tree_delta_rule", "commit_state")
def _write(entry: EntryPoint) -> Values:
    size = measure_record(entry["state"].sizes, entry["conv_state"].sizes)
    entry.check_last_size("records", size, "(see sk.allocate_records)")
    return entry.add(entry.op, entry.form.describe_tree())
