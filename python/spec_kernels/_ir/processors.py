"""Writes what gives a draft or accept op its logits: a head, shards and chains of processors."""

from collections.abc import Iterable

from spec_kernels._ir.builder import EntryPoint
from spec_kernels._ir.form import Form
from spec_kernels._ir.types import array_type
from spec_kernels._types.sampling import PENALTIES

_OPS = {"logit_bias": "bias", "allowed": "mask"}


def _add_sources(entry: EntryPoint, logits: str) -> None:
    """Adds the ops whose results the processors take, which every chain shares."""
    values = entry.values
    if place := entry.form.placement:
        group = {"rank": place.rank, "ranks": place.ranks, "offset": place.offset}
        values["group"] = entry.add("group", group)["result"]
    if "weight" in entry:
        values[logits] = entry.add("linear")["y"]._replace(name=logits)
    if entry.form.is_greedy:
        zero = {"temperature": array_type("float32", 0)}
        values |= entry.append("arith.constant", (), ["value = 0.000000e+00 : f32"], zero)
    if "history" in entry:
        values["history"] = entry.add("history")["result"]


class _Chain:
    """One of an entry point's values, which each processor replaces by its result."""

    def __init__(self, entry: EntryPoint, name: str) -> None:
        self._entry, self._name = entry, name
        if (place := entry.form.placement) and name in place.sharded:
            self._append("shard", place.vocabulary)

    @property
    def columns(self) -> int:
        return self._entry[self._name].sizes[0]

    def _append(self, op: str, columns: int, **attributes: int) -> None:
        logits = self._entry.values[self._name]
        types = {"result": array_type("float32", logits.type.rank, [columns])}
        result = self._entry.add(op, attributes, operands={"logits": logits}, types=types)["result"]
        self._entry.values[self._name] = result._replace(name=self._name)

    def resize(self, columns: int, vocab_size: int | None = None) -> None:
        """Gives the rows `columns` columns, of which at most `vocab_size` hold tokens."""
        kept = min(self.columns, vocab_size or columns)
        if not kept == self.columns == columns:
            self._append("vocabulary", columns, size=kept)

    def move_to_target_ids(self, columns: int, vocab_size: int | None) -> None:
        """Resizes a drafter's rows, through `d2t` if there is one."""
        if "d2t" in self._entry:
            self._entry.check_last_size("d2t", self.columns, f"as that of '{self._name}' is")
            self._append("map_vocabulary", columns)
        self.resize(columns, vocab_size)

    def apply(self, stages: Iterable[str]) -> None:
        """Applies those of `stages` that the call has an argument for."""
        reason = f"for a vocabulary of {self.columns}"
        for stage in filter(self._entry.__contains__, stages):
            if stage == "logit_bias":
                self._entry.check_last_size(stage, self.columns, reason)
            elif stage == "allowed":
                self._entry.check_last_size(stage, -(-self.columns // 32), reason)
            self._append(_OPS.get(stage, stage), self.columns)


def process_drafters_logits(entry: EntryPoint) -> None:
    """Makes `logits` the rows that a draft op draws from."""
    form = entry.form
    _add_sources(entry, "logits")
    logits = _Chain(entry, "logits")
    logits.move_to_target_ids(form.columns or logits.columns, form.vocab_size)
    logits.apply(form.order)


def _list_drafters_stages(form: Form) -> list[str]:
    """Leaves out the stages whose argument the draft op never had."""
    needs = dict.fromkeys(PENALTIES, "history") | {"allowed": "allowed", "logit_bias": "logit_bias"}
    return [stage for stage in form.order if stage not in needs or needs[stage] in form.draft_saw]


def process_laws(entry: EntryPoint) -> None:
    """Makes `target_logits` the rows of p, and `draft_logits` or `draft_probs` those of q."""
    form = entry.form
    _add_sources(entry, "target_logits")
    target = _Chain(entry, "target_logits")
    target.resize(target.columns, form.vocab_size)
    target.apply(form.order)

    name = next((name for name in ("draft_logits", "draft_probs") if name in entry), None)
    if name is None:
        return
    draft = _Chain(entry, name)
    # Probabilities are the law as it was drawn from, with any mass on the padding.
    vocab_size = form.vocab_size if name == "draft_logits" else None
    if vocab_size or "d2t" in entry or draft.columns <= target.columns:
        draft.move_to_target_ids(target.columns, vocab_size)
    else:
        # Nobody told the drafter to spare its extra ids, so q keeps them and p rejects them.
        target.resize(draft.columns)
    if name == "draft_logits":
        draft.apply(_list_drafters_stages(form))
