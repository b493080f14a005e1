"""Writes chains of logit processors."""

from collections.abc import Iterable

from spec_kernels._ir.form import Form
from spec_kernels._ir.signature import Signature, tensor_type
from spec_kernels._types.sampling import PENALTIES

_OPS = {"logit_bias": "bias", "allowed": "mask"}


def write_history(signature: Signature, body: list[str]) -> None:
    """Defines `%past`, which the penalties of every chain share."""
    if "history" in signature:
        body.append(f"%past = spec.history {signature.operands('history')}")
    if "prompt_lens" in signature:
        body[-1] += f" prompt_lens({signature.operands('prompt_lens')})"


def write_group(signature: Signature, form: Form, body: list[str]) -> None:
    """Defines `%group`, which the shards of every chain share."""
    if place := form.placement:
        body.append(
            f"%group = spec.group {place.rank} of {place.ranks} offset {place.offset}"
            f" round(%round) journal({signature.operands('journal')})"
            f" progress({signature.operands('progress')})"
        )


class Chain:
    """An argument's rows on their way through processors, each of which goes into `body`."""

    def __init__(self, name: str, signature: Signature, form: Form, body: list[str]) -> None:
        self._name = name
        self._signature = signature
        self._body = body
        self._value = f"%{name}"
        self._type = signature.types[name]
        self._rank = self._type.count("?") + 1
        (self.columns,) = signature.sizes[name]
        if form.placement and name in form.placement.sharded:
            self._append("shard", " in %group", "", form.placement.vocabulary)

    def __str__(self) -> str:
        """The processed rows, as an operand."""
        return f"{self._value} : {self._type}"

    def _append(
        self, op: str, operands: str, operand_type: str, columns: int | None = None
    ) -> None:
        if self._signature.is_packed:
            operands += f" packed({self._signature.operands('row_offsets')})"
        result = f"%{self._name}_{len(self._body)}"
        result_type = tensor_type(self._rank, [columns or self.columns], "f32")
        types = self._type + (f", {operand_type}" if operand_type else "")
        types += f" to {result_type}" if columns else ""
        self._body.append(f"{result} = spec.{op} {self._value}{operands} : {types}")
        self._value, self._type, self.columns = result, result_type, columns or self.columns

    def resize(self, columns: int, vocab_size: int | None = None) -> None:
        """Gives the rows `columns` columns, of which at most `vocab_size` hold tokens."""
        kept = min(self.columns, vocab_size or columns)
        if not kept == self.columns == columns:
            self._append("vocabulary", f" size {kept}", "", columns)

    def move_to_target_ids(self, columns: int, vocab_size: int | None) -> None:
        """Resizes a drafter's rows, through `d2t` if there is one."""
        if "d2t" in self._signature:
            self._signature.check_last_size("d2t", self.columns, f"as that of '{self._name}' is")
            self._append("map_vocabulary", ", %d2t", self._signature.types["d2t"], columns)
        self.resize(columns, vocab_size)

    def apply(self, stages: Iterable[str]) -> None:
        """Applies those of `stages` that the call has an argument for."""
        reason = f"for a vocabulary of {self.columns}"
        for stage in filter(self._signature.__contains__, stages):
            if stage == "logit_bias":
                self._signature.check_last_size(stage, self.columns, reason)
            elif stage == "allowed":
                self._signature.check_last_size(stage, -(-self.columns // 32), reason)
            operands = f", %{stage} over %past" if stage in PENALTIES else f", %{stage}"
            self._append(_OPS.get(stage, stage), operands, self._signature.types[stage])
