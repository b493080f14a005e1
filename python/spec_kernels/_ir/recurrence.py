"""Writes the ops on a recurrent state, and checks their arguments as their verifiers would."""

from collections.abc import Callable

from spec_kernels._ir.caches import row_clauses, write_clauses, write_pair
from spec_kernels._ir.form import Form
from spec_kernels._ir.signature import STATUS_TYPE, Signature, TypedStep, listed_names, tensor_type
from spec_kernels._types.delta_shape import measure_record


def _check_layer(signature: Signature) -> None:
    size = measure_record(signature.sizes["state"], signature.sizes["conv_state"])
    signature.check_last_size("records", size, "(see sk.allocate_records)")


def _check_rows(signature: Signature) -> None:
    heads, (lag, channels) = signature.sizes["state"][0], signature.sizes["conv_state"]
    if (given := signature.sizes["conv_weight"]) != [lag + 1, channels]:
        raise ValueError(f"'conv_weight' must be [W, C] = {[lag + 1, channels]}, not {given}")
    signature.check_last_size("qkv", channels, "for the channels of 'conv_state'")
    for name in ("a", "b", "a_log", "dt_bias"):
        signature.check_last_size(name, heads, "for the value heads")
    if (stored := signature.dtypes["conv_state"]) != (own := signature.dtypes["qkv"]):
        raise TypeError(f"'conv_state' must be {own} as 'qkv' is, but it is {stored}")


def _tree_delta_rule(signature: Signature, form: Form) -> TypedStep:
    _check_layer(signature)
    _check_rows(signature)
    clauses = [
        f"qkv({signature.operands('qkv')})",
        f"gates({write_pair(signature, 'a', 'b')})",
        f"decay({signature.operands('a_log', 'dt_bias')})",
        f"conv({signature.operands('conv_weight', 'conv_state')})",
        *write_clauses(signature, "state", "records", "state_ids", "pending"),
        *row_clauses(signature, form),
    ]
    heads, _, size = signature.sizes["state"]
    output = tensor_type(4 - signature.is_packed, [heads, size], signature.element("qkv"))
    return " ".join(clauses), ["output", "status"], {"output": output, "status": STATUS_TYPE}


def _commit_state(signature: Signature, form: Form) -> TypedStep:
    _check_layer(signature)
    layers = sum(name.startswith("records") for name in signature.types)
    clauses = write_clauses(signature, "path", "counts")
    for clause, port in (("states", "state"), ("conv_states", "conv_state"), ("records",) * 2):
        names = listed_names(port, layers)
        for layer, name in enumerate(names):
            if signature.types[name] != signature.types[port]:
                raise ValueError(
                    f"layer {layer}'s '{port}' differs from layer 0's in shape or type"
                )
        clauses.append(f"{clause}(%{', %'.join(names)} : {signature.types[port]})")
    clauses += write_clauses(signature, "state_ids", "pending")
    return " ".join(clauses), ["status"], {"status": STATUS_TYPE}


RECURRENT_STEPS: dict[str, Callable[[Signature, Form], TypedStep]] = {
    "tree_delta_rule": _tree_delta_rule,
    "commit_state": _commit_state,
}
