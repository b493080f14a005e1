"""Runs a call on sharded logits, as `spec.group` describes: in rounds, with all-gathers between."""

from collections.abc import Iterable, Mapping

from spec_kernels._arrays import Array, ArrayT, Framework, Operand, Producer, shape_of
from spec_kernels._arrays.sharding import Shard
from spec_kernels._ir import Form, Placement
from spec_kernels._jit.calls import Call

_SHARDED_OPS = ("draft", "draft_siblings", "accept")

_known_pages: dict[tuple[object, ...], list[int]] = {}
"""Each round's words for a request, for the kernels whose rounds are the same in every call."""


class ShardedCall(Call[ArrayT]):
    """A call of which some inputs are `Shard`s."""

    def __init__(self, op: str, framework: Framework[ArrayT], inputs: dict[str, object]) -> None:
        if op not in _SHARDED_OPS:
            raise TypeError(f"{op} takes no shards; only {', '.join(_SHARDED_OPS)} do")
        shards = {name: value for name, value in inputs.items() if isinstance(value, Shard)}
        self._vocabulary = vocabulary = next(iter(shards.values())).vocabulary
        for name, shard in shards.items():
            if shard.vocabulary.widths != vocabulary.widths:
                raise ValueError("the target and the draft must be split at the same ids")
            if "d2t" in inputs and name != "target_logits":
                raise ValueError("with d2t, every rank needs the whole of the draft's rows")
        self._placement = Placement(
            vocabulary.rank,
            len(vocabulary.widths),
            vocabulary.offset,
            vocabulary.size,
            tuple(shards),
        )
        self._batch = framework.last_size(inputs["seeds"])
        self._progress = framework.empty((self._batch, 2))
        self._journal = framework.empty((0,))
        parts = {name: framework.adopt(name, shard.part) for name, shard in shards.items()}
        group = {"round": 0, "journal": self._journal, "progress": self._progress}
        super().__init__(op, framework, inputs | parts | group)

    def fill(
        self,
        form: Form,
        device: str | None,
        outputs: Mapping[str, Operand],
        depth: int = 0,
        heads: tuple[str, ...] = (),
        status: Producer | None = None,
    ) -> None:
        if device == "reference":
            raise ValueError("the reference takes no shards: give it the whole logits")
        if "path" in outputs:
            # The rows of a deeper variant would travel too.
            depth = shape_of(outputs["path"])[1]
        form = form._replace(placement=self._placement)
        super().fill(form, device, outputs, depth, heads, status)

    def _list_variants(self, depth: int, block: str) -> list[list[str]]:
        """A deeper variant has other pages, which every rank would have to agree on."""
        return super()._list_variants(depth, block)[:1]

    def _execute(
        self,
        form: Form,
        device: str | None,
        outputs: Iterable[Operand],
        depth: int,
        heads: tuple[str, ...] = (),
    ) -> None:
        launch = super()._execute
        key = (self._op, self._signature, form, depth)
        known = _known_pages.get(key)
        pages: list[int] = []
        self._reserve(known or [])
        while True:
            self._view(self._inputs | {"round": len(pages), "journal": self._journal})
            launch(form, device, outputs, depth)
            if self._batch == 0:
                return
            # Reading the progress waits for a GPU, which a known kernel is spared.
            words = [*known, 0][len(pages)] if known else int(self._progress[:, 0].max())
            if words == 0:
                break
            if not self._reserve([*pages, words]):
                start, end = self._count_words(pages), self._count_words([*pages, words])
                self._vocabulary.gather(self._view_page(start, end))
                pages.append(words)
        if not known and int(self._progress[0, 1]) == len(pages):
            _known_pages[key] = pages

    def _count_words(self, pages: list[int]) -> int:
        return sum(pages) * self._batch * self._placement.ranks

    def _view_page(self, start: int, end: int) -> Array:
        (page,) = self._framework.export(
            [self._journal[start:end].reshape(self._placement.ranks, -1)]
        )
        return page

    def _reserve(self, pages: list[int]) -> bool:
        """Makes the journal hold these pages, and returns whether it had to grow."""
        old, needed = self._journal, self._count_words(pages)
        if len(old) >= needed:
            return False
        # Whole pages travel, so none may hold what the memory held before.
        self._journal = self._framework.empty((max(needed, 2 * len(old)),))
        self._journal[len(old) :] = 0
        self._journal[: len(old)] = old
        return True
