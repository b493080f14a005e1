"""Writes an entry point for each op that can end one."""

from collections.abc import Callable

from spec_kernels._ir.caches import CACHE_STEPS
from spec_kernels._ir.engines import ENGINE_STEPS
from spec_kernels._ir.form import Form
from spec_kernels._ir.linear import LINEAR_STEPS, declare_layer, write_head
from spec_kernels._ir.processors import Chain, write_group, write_history
from spec_kernels._ir.recurrence import RECURRENT_STEPS
from spec_kernels._ir.scheduling import SCHEDULING_STEPS
from spec_kernels._ir.signature import Signature, tensor_type
from spec_kernels._types.sampling import PENALTIES

FLOAT_RESULTS = frozenset(
    ["logprobs", "raw_logprobs", "processed_logprobs", "scores", "next_scores", "confidences"]
)

# The text of an op after its name, and the rank and static sizes of each result.
_Step = tuple[str, dict[str, tuple[int, list[int]]]]

_VECTOR: tuple[int, list[int]] = (1, [])
_MATRIX: tuple[int, list[int]] = (2, [])


def _rng(signature: Signature) -> str:
    return f"rng({signature.operands('seeds', 'positions')})"


def _drafters_logits(signature: Signature, form: Form, body: list[str]) -> Chain:
    write_history(signature, body)
    logits = Chain("logits", signature, form, body)
    logits.move_to_target_ids(form.columns or logits.columns, form.vocab_size)
    logits.apply(form.order)
    return logits


def _draft(signature: Signature, form: Form, body: list[str]) -> _Step:
    text = f"{_drafters_logits(signature, form, body)} {_rng(signature)} slot(%slot)"
    return text, {"tokens": _VECTOR, "status": _VECTOR}


def _draft_siblings(signature: Signature, form: Form, body: list[str]) -> _Step:
    one_draw, _ = _draft(signature, form, body)
    text = f"{form.nodes}{'' if form.replacement else ' without_replacement'} of {one_draw}"
    return text, {"tokens": (2, [form.nodes]), "status": _VECTOR}


def _draft_top_k(signature: Signature, form: Form, body: list[str]) -> _Step:
    children = (2, [form.nodes])
    text = f"{form.nodes} of {_drafters_logits(signature, form, body)}"
    return text, {"tokens": children, "logprobs": children, "status": _VECTOR}


def _draft_ngram(signature: Signature, form: Form, body: list[str]) -> _Step:
    text = f"{signature.operands('history', 'lengths')} depth(%depth) suffix(%min_n to %max_n)"
    return text, {"tokens": _MATRIX, "status": _VECTOR}


def _expand(signature: Signature, form: Form, body: list[str]) -> _Step:
    text = (
        f"{form.nodes} children({signature.operands('tokens', 'logprobs')})"
        f" frontier({signature.operands('rows', 'row_scores')}) first_row(%first_row)"
    )
    level = dict.fromkeys(["parents", "scores"], (3, signature.sizes["tokens"]))
    frontier = ["next_tokens", "next_rows", "next_scores", "next_sources"]
    return text, level | dict.fromkeys(frontier, (2, [form.nodes])) | {"status": _VECTOR}


def _rerank(signature: Signature, form: Form, body: list[str]) -> _Step:
    candidates = ("candidate_tokens", "candidate_parents", "candidate_scores")
    for name in candidates:
        signature.check_last_size(name, signature.sizes[candidates[0]][0], "as the tokens' is")
    text = (
        f"{form.nodes} candidates({signature.operands(*candidates)})"
        f" root_positions({signature.operands('root_positions')})"
    )
    return text, {
        "tokens": (2, [form.nodes]),
        "parents": (2, [form.nodes]),
        "positions": (2, [form.nodes + 1]),
        "mask": (3, [form.nodes + 1, form.nodes // 32 + 1]),
        "status": _VECTOR,
    }


def _stages_of_drafter(form: Form) -> list[str]:
    """Leaves out the stages whose argument the draft op never had."""
    needs = dict.fromkeys(PENALTIES, "history") | {"allowed": "allowed", "logit_bias": "logit_bias"}
    return [stage for stage in form.order if stage not in needs or needs[stage] in form.draft_saw]


def _laws(signature: Signature, form: Form, body: list[str]) -> tuple[Chain, str]:
    """Returns the target's rows, and the clause that gives q, if any."""
    write_history(signature, body)
    target = Chain("target_logits", signature, form, body)
    target.resize(target.columns, form.vocab_size)
    target.apply(form.order)

    name = next((name for name in ("draft_logits", "draft_probs") if name in signature), None)
    if name is None:
        return target, ""
    draft = Chain(name, signature, form, body)
    # Probabilities are the law as it was drawn from, with any mass on the padding.
    vocab_size = form.vocab_size if name == "draft_logits" else None
    if vocab_size or "d2t" in signature or draft.columns <= target.columns:
        draft.move_to_target_ids(target.columns, vocab_size)
    else:
        # Nobody told the drafter to spare its extra ids, so q keeps them and p rejects them.
        target.resize(draft.columns)
    if name == "draft_logits":
        draft.apply(_stages_of_drafter(form))
    return target, f"{name}({draft})"


def _accept(signature: Signature, form: Form, body: list[str]) -> _Step:
    target, draft_law = _laws(signature, form, body)
    clauses = [
        form.rule.name,
        "without_replacement" if form.rule.method == "without_replacement" else "",
        "lossy" if form.rule.lossy else "",
        f"target({target}) drafts({signature.operands('draft_tokens')}) {_rng(signature)}",
        draft_law,
    ]
    for name in filter(signature.__contains__, ("uniforms", "parents", "stop_tokens", "max_new")):
        clauses.append(f"{name}({signature.operands(name)})")
    if signature.is_packed:
        clauses.append(f"packed(%row_offsets, %max_drafts : {signature.types['row_offsets']})")
    if form.tree:
        clauses.append(f"tree(#spec.tree<parents {list(form.tree)}>)")
    if form.reports:
        clauses.append(f"reporting [{', '.join(form.reports)}]")
    results = {"tokens": _MATRIX, "counts": _VECTOR, "path": _MATRIX, "status": _VECTOR}
    results |= {name: _MATRIX if name in FLOAT_RESULTS else _VECTOR for name in form.reports}
    return " ".join(filter(None, clauses)), results


_STEPS: dict[str, Callable[[Signature, Form, list[str]], _Step]] = {
    "draft": _draft,
    "draft_siblings": _draft_siblings,
    "draft_top_k": _draft_top_k,
    "draft_ngram": _draft_ngram,
    "expand": _expand,
    "rerank": _rerank,
    "accept": _accept,
}
_TYPED_STEPS = CACHE_STEPS | RECURRENT_STEPS | LINEAR_STEPS | SCHEDULING_STEPS | ENGINE_STEPS
_PLAIN_FORM = Form()


def build_source(op: str, signature: Signature, form: Form = _PLAIN_FORM) -> str:
    """Returns an entry point named after `op`, which returns that op's results."""
    body: list[str] = []
    arguments = {name: f"%{name}: {type_}" for name, type_ in signature.types.items()}
    declare_layer(arguments, form)
    write_group(signature, form, body)
    if "head" in signature:
        logits = "target_logits" if op == "accept" else "logits"
        signature = write_head(logits, signature, form, body)

    if op in _TYPED_STEPS:
        text, results, returned = _TYPED_STEPS[op](signature, form)
    else:
        text, shapes = _STEPS[op](signature, form, body)
        returned = {
            name: tensor_type(rank, sizes, "f32" if name in FLOAT_RESULTS else "i32")
            for name, (rank, sizes) in shapes.items()
        }
        results = list(returned)

    if op == "accept" and form.rule.reads_draft_law:
        drawn = ", ".join(filter(None, (form.rule.method, form.rule.edit)))
        arguments["draft_tokens"] += f" {{spec.drawn = #spec.drawn<{drawn}>}}"
    defined, values = (", ".join(f"%{name}" for name in names) for names in (results, returned))
    types = ", ".join(returned.values())
    header = f"func.func @{op}({', '.join(arguments.values())}) -> ({types}) {{"
    body += [f"{defined} = spec.{op} {text}", f"return {values} : {types}"]
    return "\n  ".join([header, *body]) + "\n}\n"
