"""The ops that propose tokens from one row of logits."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic

from spec_kernels._arguments.logits import Logits
from spec_kernels._arguments.processors import (
    Processors,
    add_options,
    check_map,
    read_bias,
    read_mask,
)
from spec_kernels._arrays import ArrayLike, ArrayT, Producer, framework_of
from spec_kernels._arrays.sharding import Shard
from spec_kernels._custom_ops import Result, custom_op, floats, ints, with_status
from spec_kernels._ir import EntryPoint, Form, Values, process_drafters_logits, writes
from spec_kernels._jit.calls import Call
from spec_kernels._origins import describe_draw, record_choice, record_draw
from spec_kernels._packed import PackedWeight
from spec_kernels._support.limits import MAX_DRAFTS, MAX_VOCABULARY, check_integer
from spec_kernels._types.sampling import Sampling, check_sampling

if TYPE_CHECKING:
    from typing_extensions import Unpack

UNPROCESSED = Sampling()


@dataclass(eq=False)
class Children(Generic[ArrayT]):
    """The likeliest tokens of each row, the best first."""

    tokens: ArrayT
    """[B, K], padded with -1 once no token is left."""
    logprobs: ArrayT
    """[B, K] float32 under the processed logits, padded with -inf."""
    status: ArrayT
    """[B]: 0, or a `Status` that says why the request failed."""


class _Rows(Generic[ArrayT]):
    """A draft op's logits, and the arguments of their processors."""

    def __init__(
        self,
        logits: ArrayT | Shard[ArrayT],
        sampling: Sampling,
        *,
        history: ArrayLike | None = None,
        prompt_lens: ArrayLike | None = None,
        allowed: ArrayLike | None = None,
        logit_bias: ArrayLike | Mapping[int, float] | None = None,
        vocab_size: int | None = None,
        d2t: ArrayLike | None = None,
        head: PackedWeight | None = None,
        head_bias: ArrayLike | None = None,
        **unknown: object,
    ) -> None:
        if unknown:
            known = ", ".join(Processors.__annotations__)
            raise TypeError(f"unknown argument {min(unknown)!r}; a draft op's options are {known}")
        check_sampling(sampling)
        self._sampling, self._past = sampling, (history, prompt_lens)
        self._framework = framework = framework_of("logits", logits)
        self._logits = Logits(framework, "logits", logits, head, head_bias)
        self._inputs = inputs = self._logits.inputs
        add_options(inputs, framework, sampling, history, prompt_lens)
        if allowed is not None:
            inputs["allowed"] = framework.adopt("allowed", read_mask(allowed))

        self._vocab_size = self._columns = None
        if vocab_size is not None:
            self._vocab_size = check_integer("vocab_size", vocab_size, 1, MAX_VOCABULARY)
            self._columns = max(self._vocab_size, self._targets_columns(logit_bias))
        if logit_bias is not None:
            columns = self._columns or self._logits.count_columns()
            bias = read_bias(logit_bias, columns)
            inputs["logit_bias"] = framework.adopt("logit_bias", bias)
        if d2t is not None:
            if self._vocab_size is None:
                raise ValueError("d2t needs vocab_size, the size of the target's vocabulary")
            check_map(d2t, self._vocab_size)
            inputs["d2t"] = framework.adopt("d2t", d2t)

    def _targets_columns(self, logit_bias: object) -> int:
        """A bias or a mask that was made for the target covers its padding too."""
        if logit_bias is not None and not isinstance(logit_bias, Mapping):
            return self._framework.last_size(self._framework.adopt("logit_bias", logit_bias))
        if "allowed" in self._inputs:
            return 32 * self._framework.last_size(self._inputs["allowed"]) - 31
        return 0

    def draw(
        self,
        op: str,
        seeds: ArrayLike,
        positions: ArrayLike,
        slot: int,
        status: Producer | None,
        device: str | None,
        count: int | None = None,
        replacement: bool = True,
    ) -> ArrayT:
        """Samples [B] or [B, count] tokens, and tells `accept` how they were drawn."""
        framework, inputs = self._framework, self._inputs
        inputs["seeds"] = framework.adopt("seeds", seeds)
        inputs["positions"] = framework.adopt("positions", positions)
        inputs["slot"] = slot = check_integer("slot", slot, 0, MAX_DRAFTS - (count or 1))
        call, form, batch = self.bind(op, count or 1, replacement)
        tokens = framework.empty((batch, count) if count else (batch,))
        call.fill(
            form, device, {"tokens": tokens, "status": framework.empty((batch,))}, 0, (), status
        )

        law = describe_draw(self._sampling, inputs, self._logits.count_columns(), self._vocab_size)
        record_draw(seeds, positions, slot, tokens, law, not replacement, inputs.get("logits"))
        return framework.export_result(tokens)

    def bind(
        self, op: str, nodes: int = 1, replacement: bool = True
    ) -> tuple[Call[ArrayT], Form, int]:
        """Returns the call, its form and its batch size."""
        form = Form(self._sampling.stages, self._vocab_size, self._columns, nodes, replacement)
        call, form = self._logits.bind(op, form, self._past)
        return call, form, call.tensors.shape(0)[0]


@custom_op("tokens", lambda a: with_status(ints(a.logits.shape[0])))
def draft(
    logits: ArrayT | Shard[ArrayT],
    *,
    sampling: Sampling,
    seeds: ArrayLike,
    positions: ArrayLike,
    slot: int,
    status: Producer | None = None,
    device: str | None = None,
    **processors: "Unpack[Processors]",
) -> ArrayT:
    """Samples each request's next draft token from `logits` [B, V], and returns them as [B].

    A request that fails gets -1, which `accept` reads as no draft.

    Args:
        seeds, positions: [B], as this step's `accept` will get them.
        slot: The index of the draft token. No two of a request may share one.
        status: [B] int32 or int64, to be filled with each request's `Status`.
        vocab_size: How many ids of the target are real tokens. Give `accept` the same.
        d2t: [V]. Column i is the target's id i + d2t[i]. It needs `vocab_size`.
        history: [B, H] tokens up to and with this draft's parent, so with its draft ancestors,
            padded with -1. Without it the penalties are skipped.
        prompt_lens: [B], where the output starts in `history`.
        allowed: [B, words], the parent's row of `accept`'s mask.
        logit_bias: As for `accept`.
        head, head_bias: The model's last layer, from `pack`. `logits` then holds the hidden states
            [B, in], and the logits are `linear(hidden, head, head_bias)`.

    If you give `history`, `allowed` or `logit_bias`, name them in `accept`'s `draft_saw`.
    """
    return _Rows(logits, sampling, **processors).draw(
        "draft", seeds, positions, slot, status, device
    )


@custom_op("tokens", lambda a: with_status(ints(a.logits.shape[0], a.count)))
def draft_siblings(
    logits: ArrayT | Shard[ArrayT],
    count: int,
    replacement: bool = True,
    *,
    sampling: Sampling,
    seeds: ArrayLike,
    positions: ArrayLike,
    slot: int,
    status: Producer | None = None,
    device: str | None = None,
    **processors: "Unpack[Processors]",
) -> ArrayT:
    """Samples `count` children of one node, and returns them as [B, count] in the order drawn.

    They take the slots from `slot` on. Without `replacement` they are distinct, padded with -1,
    and `accept` needs `drawn="without_replacement"`. The other arguments are `draft`'s.
    """
    count = check_integer("count", count, 1, MAX_DRAFTS)
    rows = _Rows(logits, sampling, **processors)
    return rows.draw(
        "draft_siblings", seeds, positions, slot, status, device, count, bool(replacement)
    )


def _describe_children(a: Any) -> list[Result]:
    batch = a.logits.shape[0]
    return [ints(batch, a.count), floats(batch, a.count), ints(batch)]


@custom_op("tokens logprobs status", _describe_children, wrap=Children)
def draft_top_k(
    logits: ArrayT,
    count: int,
    *,
    sampling: Sampling = UNPROCESSED,
    device: str | None = None,
    **processors: "Unpack[Processors]",
) -> Children[ArrayT]:
    """Chooses the `count` likeliest children of one node. The lowest id wins a tie.

    They are not sampled, so give `accept` no draft law. The other arguments are `draft`'s.
    """
    count = check_integer("count", count, 1, MAX_DRAFTS)
    call, form, batch = _Rows(logits, sampling, **processors).bind("draft_top_k", count)
    results = {"tokens": (batch, count), "logprobs": (batch, count), "status": (batch,)}
    children = Children(*call.run(form, device, results))
    record_choice("draft_top_k", children.tokens)
    return children


@writes("draft", "draft_siblings", "draft_top_k")
def _write(entry: EntryPoint) -> Values:
    process_drafters_logits(entry)
    if entry.op == "draft":
        return entry.add("draft")
    count = entry.form.nodes
    attributes = {"count": count, "without_replacement": not entry.form.replacement}
    return entry.add(entry.op, attributes, sizes={"K": count})
