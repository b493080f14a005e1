"""Runs the logits processors that `accept` does not fuse, on the rows of one pass."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import torch

from spec_kernels._engine.streams import wait_for_torch
from spec_kernels._generation.grammar import apply_mask
from spec_kernels._generation.job import Batch, Job
from spec_kernels._generation.processors import Edit
from spec_kernels._support.limits import MAX_INT32
from spec_kernels._types.codes import Finish

Verdict: TypeAlias = dict[str, list[Any]]
"""Results of `accept`, by name."""


class _Pass(NamedTuple):
    rows: dict[int, range]
    """Those of each sequence, in the order of a verdict."""
    tokens: list[int]
    logits: torch.Tensor
    masks: torch.Tensor | None
    edits: list[Edit]


class Editor:
    def __init__(self, job: Job, batch: Batch) -> None:
        self._job, self._batch, self._depths = job, batch, job.shape.depths
        self._texts = {True: batch.texts, False: batch.padded}
        self.raw_logprobs: dict[int, list[float]] = {}
        """Those of the latest step, as `accept` has not seen the model's own logits."""

    def _applies(self, edit: Edit, sequence: int, row: int) -> bool:
        length = self._texts[edit.skips_padding].lengths[sequence] + self._depths[row]
        return bool(edit.first <= length <= edit.last)

    def _join_ids(self, step: _Pass, edit: Edit, sequence: int, row: int) -> torch.Tensor:
        """Returns the ids before a row."""
        drafts = [step.tokens[step.rows[sequence][own]] for own in self._job.shape.path_to(row)]
        text = torch.from_numpy(self._texts[edit.skips_padding].row(sequence)).long()
        ids = torch.cat([text, text.new_tensor(drafts).clamp(min=0)])
        return ids[None].to(step.logits.device)

    def _edit_batch(
        self, edit: Edit, logits: dict[int, torch.Tensor], emitted: dict[int, list[int]]
    ) -> None:
        """A sequence that has ended shows padding, and logits of 0."""
        batch, some = self._batch, next(iter(logits.values()))
        shown = torch.from_numpy(batch.show(int(batch.padded.lengths.max())))
        new = shown.new_full((batch.size, max(map(len, emitted.values()), default=0)), -1)
        for sequence, tokens in emitted.items():
            new[sequence] = new.new_tensor(tokens)
        ids = torch.cat([shown, new.where(new >= 0, self._job.padding)], 1).to(some.device)
        scores = torch.cat([logits.get(own, torch.zeros_like(some)) for own in range(batch.size)])
        edit.apply(0, ids, scores)
        for sequence, own in logits.items():
            own.copy_(scores[sequence])

    def _edit(self, step: _Pass, rows: dict[int, int], emitted: dict[int, list[int]]) -> None:
        """Edits one row of each of some sequences. `emitted` is what this step has given them."""
        places = {sequence: step.rows[sequence][rows[sequence]] for sequence in sorted(rows)}
        views = {sequence: step.logits[place : place + 1] for sequence, place in places.items()}
        # A filter among the processors must choose from what the grammar allows.
        if step.masks is not None and any(edit.reads_ids for edit in step.edits):
            for sequence, place in places.items():
                apply_mask(views[sequence], step.masks[place])
        for edit in step.edits:
            if edit.takes_batch:
                self._edit_batch(edit, views, emitted)
                continue
            for sequence, view in views.items():
                if self._applies(edit, sequence, row := rows[sequence]):
                    ids = self._join_ids(step, edit, sequence, row) if edit.reads_ids else None
                    edit.apply(sequence, ids, view)

    def _edit_level_by_level(self, step: _Pass, judge: Callable[[int], Verdict]) -> Verdict:
        """Shows each position once, in order, and no draft that fails, as plain decoding would."""
        job, batch = self._job, self._batch
        room = job.max_new_tokens - (batch.texts.lengths - batch.prompt_lens)
        index = {sequence: place for place, sequence in enumerate(step.rows)}
        reached, depth = dict.fromkeys(step.rows, 0), 0
        emitted: dict[int, list[int]] = {}
        while True:
            self._edit(step, reached, emitted)
            verdict = judge(depth + 1)
            going = {
                own: index[own]
                for own in reached
                if verdict["finished"][index[own]] != Finish.STOP
                if not verdict["status"][index[own]] and room[own] > depth + 1
            }
            reached = {
                own: verdict["path"][place][depth]
                for own, place in going.items()
                if verdict["accepted"][place] > depth
            }
            if not reached or (job.is_in_step and len(reached) < len(going)):
                return verdict
            depth += 1
            emitted = {own: verdict["tokens"][place][:depth] for own, place in index.items()}

    def _find_raw_logprobs(self, step: _Pass, raw: torch.Tensor, verdict: Verdict) -> None:
        logprobs = raw.float().log_softmax(-1)
        for place, (sequence, rows) in enumerate(step.rows.items()):
            tokens = [token for token in verdict["tokens"][place] if token >= 0]
            path = [rows[row] for row in [0, *verdict["path"][place]][: len(tokens)]]
            self.raw_logprobs[sequence] = logprobs[path, tokens].tolist()

    def __call__(
        self,
        sequences: list[int],
        offsets: list[int],
        tokens: list[int],
        logits: object,
        edited: object,
        masks: object,
        judge: Callable[[int], Verdict],
    ) -> None:
        """Fills `edited` from `logits`, and has it judged with a bound on each sequence's tokens.

        If no processor applies, this does neither, and the engine judges the logits.
        """
        job = self._job
        rows = dict(zip(sequences, map(range, offsets, offsets[1:]), strict=True))
        cells = [(sequence, row) for sequence in sequences for row in range(len(rows[sequence]))]
        edits = [own for own in job.edits if any(self._applies(own, *cell) for cell in cells)]
        # Logprobs must come from the same arithmetic, whichever positions share a step.
        if not (edits or job.is_in_step or job.logprobs):
            return
        raw, allowed = torch.from_dlpack(logits), torch.from_dlpack(masks) if job.grammar else None
        step = _Pass(rows, tokens, torch.from_dlpack(edited).copy_(raw), allowed, edits)

        def judge_when_edited(most: int) -> Verdict:
            wait_for_torch(raw.device)
            return judge(most)

        if job.is_in_step or any(edit.may_keep_state for edit in edits):
            verdict = self._edit_level_by_level(step, judge_when_edited)
        else:
            for sequence, row in cells:
                self._edit(step, {sequence: row}, {})
            verdict = judge_when_edited(MAX_INT32)
        if job.edits and job.logprobs in (True, "raw"):
            self._find_raw_logprobs(step, raw, verdict)
