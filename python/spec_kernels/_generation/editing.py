"""Runs the logits processors that `accept` does not fuse, on the rows of one pass."""

from collections.abc import Callable

from spec_kernels._arrays import Tensor
from spec_kernels._generation.buffers import Buffers, Packing, read_back
from spec_kernels._generation.grammar import apply_mask
from spec_kernels._generation.job import Batch, Job
from spec_kernels._generation.processors import Edit
from spec_kernels._types.codes import Finish
from spec_kernels._types.results import Acceptance


class Editor:
    """Is made while a step is planned."""

    def __init__(self, job: Job, batch: Batch, packing: Packing, buffers: Buffers) -> None:
        self._job, self._packing, self._room = job, packing, batch.room.tolist()
        texts = {True: batch.texts, False: batch.padded}
        self._lengths = {skips: own.lengths.tolist() for skips, own in texts.items()}
        depths = job.shape.depths[packing.rows]

        def applies(edit: Edit) -> bool:
            lengths = texts[edit.skips_padding].lengths[packing.sequences] + depths
            return bool(edit.first <= lengths.max() and lengths.min() <= edit.last)

        self._edits = list(filter(applies, job.edits))
        kinds = {edit.skips_padding for edit in self._edits if edit.reads_ids}
        self._texts = {skips: buffers.put(texts[skips].tokens) for skips in sorted(kinds)}
        self._shown: Tensor = None
        if any(edit.takes_batch for edit in self._edits):
            self._shown = buffers.put(batch.show(int(batch.padded.lengths.max())))

    @property
    def is_needed(self) -> bool:
        """Logprobs must come from the same arithmetic, whichever positions share a step."""
        job = self._job
        return bool(self._edits or job.is_in_step or job.logprobs)

    def _join_ids(self, tokens: Tensor, sequence: int, row: int) -> dict[bool, Tensor]:
        """Returns the ids before a row, with their padding and without."""
        import torch

        start, ids = int(self._packing.offsets[sequence]), {}
        drafts = [tokens[start + node : start + node + 1] for node in self._job.shape.path_to(row)]
        for skips, texts in self._texts.items():
            joined = torch.cat([texts[sequence, : self._lengths[skips][sequence]], *drafts])
            ids[skips] = joined.clamp(min=0).long()[None]
        return ids

    def _edit_batch(self, edit: Edit, logits: dict[int, Tensor], emitted: Tensor) -> None:
        """A sequence that has ended shows padding, and logits of 0."""
        import torch

        ids = self._shown.long()
        if emitted is not None:
            ids = torch.cat([ids, emitted.where(emitted >= 0, self._job.padding)], 1)
        some = next(iter(logits.values()))
        scores = torch.cat([logits.get(own, torch.zeros_like(some)) for own in range(len(ids))])
        edit.apply(0, ids, scores)
        for sequence, own in logits.items():
            own.copy_(scores[sequence])

    def _edit(
        self, logits: Tensor, tokens: Tensor, allowed: Tensor, rows: dict[int, int], emitted: Tensor
    ) -> None:
        """Edits one row of each of some sequences. `emitted` is what this step has given them."""
        places = {own: int(self._packing.offsets[own]) + row for own, row in rows.items()}
        views = {own: logits[place : place + 1] for own, place in places.items()}
        ids = {own: self._join_ids(tokens, own, row) for own, row in rows.items()}
        # A filter among the processors must choose from what the grammar allows.
        for own, place in places.items() if self._texts and allowed is not None else ():
            apply_mask(views[own], allowed[place])
        for edit in self._edits:
            if edit.takes_batch:
                self._edit_batch(edit, views, emitted)
                continue
            for own, row in rows.items():
                length = self._lengths[edit.skips_padding][own] + self._job.shape.depths[row]
                if edit.first <= length <= edit.last:
                    edit.apply(own, ids[own].get(edit.skips_padding), views[own])

    def accept(
        self, logits: Tensor, tokens: Tensor, allowed: Tensor, judge: Callable[..., Acceptance]
    ) -> Acceptance:
        """Edits the logits, perhaps in place, and returns what `judge` makes of them."""
        if self._texts:
            logits = logits.float()
        packing, is_in_step = self._packing, self._job.is_in_step
        if not (is_in_step or any(edit.may_keep_state for edit in self._edits)):
            for own, row in zip(packing.sequences.tolist(), packing.rows.tolist(), strict=True):
                self._edit(logits, tokens, allowed, {own: row}, None)
            return judge(logits)

        # Such a processor must see what plain decoding would show it: each position once, in
        # order, and no draft that fails. So each level waits for the verdict on the last.
        reached, depth, emitted = dict.fromkeys(packing.counts.nonzero()[0].tolist(), 0), 0, None
        while True:
            self._edit(logits, tokens, allowed, reached, emitted)
            result = judge(logits, most=depth + 1)
            wanted = [result.accepted, result.path, result.finished, result.status]
            accepted, path, finished, status = read_back(wanted)
            going = [
                own
                for own in reached
                if finished[own] != Finish.STOP and not status[own] and self._room[own] > depth + 1
            ]
            reached = {own: int(path[own, depth]) for own in going if accepted[own] > depth}
            if not reached or (is_in_step and len(reached) < len(going)):
                return result
            depth += 1
            emitted = result.tokens[:, :depth]


def find_logprobs(logits: Tensor, result: Acceptance, row_offsets: Tensor) -> Tensor:
    """Returns the emitted tokens' log-probabilities, for logits that `accept` did not see."""
    import torch

    rows = row_offsets[:-1, None] + torch.nn.functional.pad(result.path, (1, 0)).clamp(min=0)
    rows, tokens = rows.clamp(max=len(logits) - 1), result.tokens.clamp(min=0)
    return logits.float().log_softmax(-1)[rows, tokens]
