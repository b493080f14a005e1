"""Writes the ops on packed weights."""

from collections.abc import Callable

from spec_kernels._ir.form import Form
from spec_kernels._ir.signature import MLIR_TYPES, STATUS_TYPE, Signature, TypedStep, tensor_type
from spec_kernels._types.packing import PackedType

# The compiler would name these after their ports, which are `x`, `weight` and `bias`.
_RENAMED = ("packed", "hidden", "head", "head_bias")
_PACKED = ("packed", "up", "head")


def _weights(form: Form) -> PackedType:
    assert form.packed
    return form.packed


def _packed_type(form: Form) -> str:
    outputs, inputs, format = _weights(form)
    return f"!spec.packed<{outputs}x{inputs}x{format.replace('int', 'i')}>"


def declare_layer(arguments: dict[str, str], form: Form) -> None:
    """Gives a linear op's arguments the types and names that their tensors do not tell."""
    for name in arguments:
        if name in _PACKED:
            arguments[name] = f"%{name}: {_packed_type(form)}"
        if name in _RENAMED:
            arguments[name] += f' {{spec.name = "{name}"}}'


def _write_layer(
    signature: Signature, form: Form, x: str, packed: str, biases: dict[str, str]
) -> tuple[str, str]:
    """Returns the op's text and its result's type. `biases` has the argument of each clause."""
    outputs, inputs, _ = _weights(form)
    reason = f"as '{packed}' is [out, in] = [{outputs}, {inputs}]"
    signature.check_last_size(x, inputs, reason)
    element = MLIR_TYPES[form.dtype or signature.dtypes[x]]
    result = tensor_type(signature.types[x].count("?") + 1, [outputs], element)
    text = f"%{x}, %{packed} : {signature.types[x]}, {_packed_type(form)} -> {result}"
    for clause, name in biases.items():
        if name in signature:
            signature.check_last_size(name, outputs, reason)
            text += f" {clause}({signature.operands(name)})"
    return text, result


def write_head(logits: str, signature: Signature, form: Form, body: list[str]) -> Signature:
    """Defines `logits`, and returns a signature in which they are as if they had been given."""
    text, result = _write_layer(signature, form, "hidden", "head", {"bias": "head_bias"})
    body.append(f"%{logits} = spec.linear {text}")
    signature = signature.with_value(logits, result, [_weights(form).outputs])
    if not form.is_greedy:
        return signature
    body.append("%temperature = arith.constant 0.0 : f32")
    return signature.with_value("temperature", "f32", [])


def _pack(signature: Signature, form: Form) -> TypedStep:
    text = f"{'transposed ' * form.is_transposed}{signature.operands('weight')}"
    return f"{text} to {_packed_type(form)}", ["packed"], {"packed": _packed_type(form)}


def _linear(signature: Signature, form: Form) -> TypedStep:
    biases = {"bias": "bias", "up_bias": "up_bias"}
    text, result = _write_layer(signature, form, "x", "packed", biases)
    if form.activation:
        text += f" activation({form.activation})"
    if "up" in signature:
        text += " up(%up)"
    return text, ["y"], {"y": result}


def _embed(signature: Signature, form: Form) -> TypedStep:
    assert form.dtype
    y = tensor_type(2, [_weights(form).inputs], MLIR_TYPES[form.dtype])
    results = {"y": y, "status": STATUS_TYPE}
    types = f"{signature.types['tokens']}, {_packed_type(form)} -> {', '.join(results.values())}"
    return f"%tokens, %packed : {types}", list(results), results


LINEAR_STEPS: dict[str, Callable[[Signature, Form], TypedStep]] = {
    "pack": _pack,
    "linear": _linear,
    "embed": _embed,
}
