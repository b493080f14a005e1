"""The op that verifies drafts."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from spec_kernels import _origins
from spec_kernels._arguments.logits import Logits
from spec_kernels._arguments.processors import (
    add_options,
    check_map,
    has_penalties,
    read_bias,
    read_mask,
)
from spec_kernels._arguments.rules import choose_rule, read_draft_saw
from spec_kernels._arguments.slots import add_packed_rows
from spec_kernels._arguments.stopping import read_max_new, read_stop_tokens
from spec_kernels._arguments.tree import Tree, read_parents, read_static_tree
from spec_kernels._arrays import Array, ArrayLike, ArrayT, Framework, framework_of
from spec_kernels._arrays.sharding import Shard
from spec_kernels._custom_ops import Result, custom_op, floats, ints
from spec_kernels._custom_ops.parameters import Fields, Plain
from spec_kernels._ir import EntryPoint, Form, Values, array_type, process_laws, writes
from spec_kernels._jit.variants import variant_depth
from spec_kernels._packed import PackedWeight
from spec_kernels._support.limits import MAX_DRAFTS, check_integer
from spec_kernels._types.results import Acceptance
from spec_kernels._types.sampling import Sampling, check_sampling

_COUNTS = ("finished", "proposed", "accepted")
_REPORTS: dict[object, tuple[str, ...]] = {
    None: _COUNTS,
    False: _COUNTS,
    True: (*_COUNTS, "raw_logprobs"),
    "raw": (*_COUNTS, "raw_logprobs"),
    "processed": (*_COUNTS, "processed_logprobs"),
}


class _Logprobs(Plain):
    def flatten(self, name: str, value: Any, device: Any) -> Fields:
        return {name: "raw" if value is True else value or None}


def _describe(a: Any) -> list[Result]:
    (batch,) = a.seeds.shape
    drafts = a.draft_tokens.shape[-1] if a.max_drafts is None else a.max_drafts
    ids = [ints(batch, drafts + 1), ints(batch), ints(batch, drafts), *[ints(batch)] * 4]
    return [*ids, floats(batch, drafts + 1)]


@custom_op(
    "tokens counts path status finished proposed accepted logprobs",
    _describe,
    wrap=Acceptance,
    asked_by="logprobs",
    logprobs=_Logprobs("str"),
)
def accept(
    target_logits: ArrayT | Shard[ArrayT],
    draft_tokens: ArrayLike,
    *,
    draft_logits: ArrayLike | Shard | None = None,
    draft_probs: ArrayLike | Shard | None = None,
    parents: ArrayLike | Tree | None = None,
    rule: str = "auto",
    drawn: str | tuple[str, str] | None = None,
    lossy: bool = False,
    sampling: Sampling,
    seeds: ArrayLike,
    positions: ArrayLike,
    history: ArrayLike | None = None,
    prompt_lens: ArrayLike | None = None,
    allowed: ArrayLike | None = None,
    logit_bias: ArrayLike | Mapping[int, float] | None = None,
    draft_saw: str | Iterable[str] | None = None,
    vocab_size: int | None = None,
    d2t: ArrayLike | None = None,
    stop_tokens: ArrayLike = (),
    max_new: int | ArrayLike | None = None,
    logprobs: bool | str = False,
    row_offsets: ArrayLike | None = None,
    max_drafts: int | None = None,
    uniforms: ArrayLike | None = None,
    head: PackedWeight | None = None,
    head_bias: ArrayLike | None = None,
    device: str | None = None,
) -> Acceptance[ArrayT]:
    """Verifies a chain or tree of drafts for each request, keeping the target's law exactly.

    Args:
        target_logits: [B, N+1, V]. Row 0 follows the root, and row i + 1 follows draft token i.
        draft_tokens: [B, N] ids of the target. -1 is no token, and its descendants are ignored.
        draft_logits: [B, N, any V], if a draft op drew the children of row r from row r of these,
            with the same `sampling`, `vocab_size` and `d2t`. See `draft_saw`.
        draft_probs: [B, N, any V], if they were drawn from exactly these. With neither, the
            drafts count as chosen deterministically.
        parents: The row of each draft token's parent: [N] for the batch, [B, N], or a `Tree` to
            compile for. By default a chain.
        rule: "match", "target_only", "rejection", "traversal" (or "block"), or "auto", which is
            rejection if the draft's law is given and that is exact, and otherwise match.
        drawn: How siblings came about: "sampled" (the default), "without_replacement" or "chosen".
            Add what was done to them, as in ("sampled", "cut"): "sorted", "cut" or "reranked".
        lossy: Runs a rule that `drawn`, or what the draft ops did, shows to be biased. That
            otherwise raises ValueError.
        seeds: [B].
        positions: [B], the position of each request's first new token.
        history: [B, H] tokens up to and with the root, padded with -1. The penalties count these
            and each row's own draft ancestors.
        prompt_lens: [B], where the output starts in `history`; 0 by default.
        allowed: [B, N+1, ceil(V / 32)] int32. Bit t % 32 of word t // 32 allows token t.
        logit_bias: [V], [B, V], a dict from ids to biases, or a list of one dict a request.
        draft_saw: Which of "history", "allowed" and "logit_bias" the draft op was given too. Only
            those apply to `draft_logits`.
        vocab_size: How many ids are real tokens. Columns past them are padding.
        d2t: The draft law's column i is the target's id i + d2t[i].
        stop_tokens: Ids for the batch, or [B, S] padded with -1.
        max_new: How many tokens are still allowed: a number, or [B].
        logprobs: "raw" (or True) for the model's own, or "processed" for those after `sampling`.
        row_offsets: [B+1], for packed rows: the leading [B, N] or [B, N+1] of each input above
            is then [T], and what belongs to a draft token sits at its own row.
        max_drafts: N, for packed rows.
        uniforms: [B, N] float32 in [0, 1), for tests, in place of the seeded acceptance tests'.
        head, head_bias: The model's last layer, from `pack`. `target_logits` then holds the hidden
            states [B, N+1, in], and the logits are `linear(hidden, head, head_bias)`.
        device: "cpu", "cuda", "sim", "reference", or None for where `target_logits` lives.
    """
    check_sampling(sampling)
    if logprobs not in _REPORTS:
        raise ValueError(f"logprobs must be False, True, 'raw' or 'processed', not {logprobs!r}")
    if draft_logits is not None and draft_probs is not None:
        raise ValueError("give draft_logits or draft_probs, not both")

    framework = framework_of("target_logits", target_logits)
    adopt = framework.adopt
    logits = Logits(framework, "target_logits", target_logits, head, head_bias)
    inputs = logits.inputs
    inputs["draft_tokens"] = adopt("draft_tokens", draft_tokens)
    inputs["seeds"] = adopt("seeds", seeds)
    inputs["positions"] = adopt("positions", positions)
    # `Call` checks the ranks.
    batch = framework.last_size(inputs["seeds"])
    columns = logits.count_columns()
    slots = framework.last_size(inputs["draft_tokens"])
    num_drafts = add_packed_rows(inputs, framework, row_offsets, max_drafts)
    if num_drafts is None:
        num_drafts = check_integer("the number of draft tokens", slots, 0, MAX_DRAFTS)

    # The tree.
    tree = None
    if isinstance(parents, Tree):
        tree = read_static_tree(parents, num_drafts)
    elif parents is not None:
        packed_rows = None if max_drafts is None else slots
        if (links := read_parents(parents, framework, batch, num_drafts, packed_rows)) is not None:
            inputs["parents"] = links

    # The processors.
    if vocab_size is not None:
        vocab_size = check_integer("vocab_size", vocab_size, 1, columns)
    past = history
    if history is None and prompt_lens is None and has_penalties(sampling):
        past = np.empty((batch, 0), np.int64)
    add_options(inputs, framework, sampling, past, prompt_lens)
    if allowed is not None:
        inputs["allowed"] = adopt("allowed", read_mask(allowed))
    if logit_bias is not None:
        inputs["logit_bias"] = adopt("logit_bias", read_bias(logit_bias, columns))
    if d2t is not None:
        check_map(d2t, vocab_size or columns)

    # The rule, and the draft's law if it reads that.
    may_branch = tree is not None or "parents" in inputs
    chosen = choose_rule(
        rule,
        tuple(drawn) if isinstance(drawn, list) else drawn,
        bool(lossy),
        draft_logits is not None or draft_probs is not None,
        may_branch,
    )
    shared_with_draft: tuple[str, ...] = ()
    if reads_law := chosen.reads_draft_law:
        if draft_probs is None:
            inputs["draft_logits"] = adopt("draft_logits", draft_logits)
            optional = {"history": history, "allowed": allowed, "logit_bias": logit_bias}
            shared_with_draft = read_draft_saw(draft_saw, optional)
        elif draft_saw:
            raise ValueError("draft_saw is for draft_logits: draft_probs are taken as they are")
        else:
            inputs["draft_probs"] = adopt("draft_probs", draft_probs)
        if d2t is not None:
            inputs["d2t"] = adopt("d2t", d2t)
        if uniforms is not None:
            inputs["uniforms"] = adopt("uniforms", uniforms)
    elif uniforms is not None:
        raise ValueError("uniforms need the rejection rule or traversal, and the draft's law")

    # Stopping.
    if (ids := read_stop_tokens(stop_tokens, framework, batch, columns)) is not None:
        inputs["stop_tokens"] = ids
    if max_new is not None:
        inputs["max_new"] = read_max_new(max_new, framework, batch)

    form = Form(
        sampling.stages,
        vocab_size,
        rule=chosen,
        draft_saw=shared_with_draft,
        tree=tree,
        reports=_REPORTS[logprobs],
    )
    depth = len(tree) if tree else variant_depth(num_drafts)
    call, form = logits.bind("accept", form, (history, prompt_lens))
    outputs = _make_outputs(framework, batch, num_drafts, form.reports)
    call.fill(form, device, outputs, depth)

    # This comes last, so that it can rely on the shapes and leave out the requests that failed.
    account = None
    if reads_law and not lossy:
        account = _origins.Account(
            inputs,
            sampling,
            vocab_size,
            target_columns=columns,
            draft_columns=framework.last_size(
                inputs.get("draft_logits", inputs.get("draft_probs"))
            ),
            num_drafts=num_drafts,
            tree=tree,
            draft_saw=shared_with_draft,
            is_distinct=chosen.method == "without_replacement",
            states_method=bool(drawn),
            status=outputs["status"],
        )
    if num_drafts:
        _origins.close_step(seeds, positions, account)
    return Acceptance(*framework.export(outputs.values()))


def _make_outputs(
    framework: Framework, batch: int, num_drafts: int, reports: tuple[str, ...]
) -> dict[str, Array]:
    empty, per_request, per_row = framework.empty, (batch,), (batch, num_drafts + 1)
    outputs = {
        "tokens": empty(per_row),
        "counts": empty(per_request),
        "path": empty((batch, num_drafts)),
        "status": empty(per_request),
    }
    for name in reports:
        outputs[name] = empty(per_request) if name in _COUNTS else empty(per_row, "float32")
    return outputs


@writes("accept")
def _write(entry: EntryPoint) -> Values:
    form, rule = entry.form, entry.form.rule
    if rule.reads_draft_law:
        drawn = ", ".join(filter(None, (rule.method, rule.edit)))
        entry.annotate("draft_tokens", f"spec.drawn = #spec.drawn<{drawn}>")
    process_laws(entry)
    attributes = {
        "rule": rule.name,
        "without_replacement": rule.method == "without_replacement",
        "lossy": bool(rule.lossy),
        "reporting": ", ".join(form.reports) or None,
        **form.describe_tree(),
    }
    counts, logprobs = array_type("int32", 1), array_type("float32", 2)
    reports = {name: logprobs if name.endswith("logprobs") else counts for name in form.reports}
    return entry.add("accept", attributes, types=reports)
