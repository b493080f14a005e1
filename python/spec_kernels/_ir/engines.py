"""Writes the ops that follow an engine's contract. Each argument is a clause of its name."""

from collections.abc import Callable

from spec_kernels._ir.caches import write_clauses
from spec_kernels._ir.form import Form
from spec_kernels._ir.signature import STATUS_TYPE, Signature, TypedStep, tensor_type

_TOKENS = tensor_type(2, [])


def _write(signature: Signature, attributes: str = "", **results: str) -> TypedStep:
    results["status"] = STATUS_TYPE
    clauses = [*write_clauses(signature, *signature.types), attributes]
    return f"{' '.join(clauses)}-> {', '.join(results.values())}", list(results), results


def _check_draft_probs(signature: Signature, target: str) -> None:
    if "draft_probs" in signature:
        (columns,) = signature.sizes[target]
        signature.check_last_size("draft_probs", columns, f"as that of '{target}' is")


def _flashinfer_chain(signature: Signature, form: Form) -> TypedStep:
    _check_draft_probs(signature, "target_probs")
    return _write(signature, tokens=_TOKENS, accepted=STATUS_TYPE, emitted=STATUS_TYPE)


def _sglang(signature: Signature, form: Form) -> TypedStep:
    return _write(signature)


def _vllm(signature: Signature, form: Form) -> TypedStep:
    (columns,) = signature.sizes["target_logits"]
    if (own := signature.sizes.get("draft_logits", [0])[0]) > columns:
        raise ValueError(f"the draft's vocabulary of {own} is more than the target's {columns}")
    attributes = "{block} " if form.rule.name == "traversal" else ""
    return _write(signature, attributes, sampled=tensor_type(2, [], "i64"), counts=STATUS_TYPE)


def _vllm_v1(signature: Signature, form: Form) -> TypedStep:
    _check_draft_probs(signature, "target_logits")
    return _write(signature, tokens=_TOKENS)


ENGINE_STEPS: dict[str, Callable[[Signature, Form], TypedStep]] = {
    "flashinfer_chain": _flashinfer_chain,
    "sglang_greedy": _sglang,
    "sglang_sampling": _sglang,
    "vllm": _vllm,
    "vllm_v1": _vllm_v1,
}
