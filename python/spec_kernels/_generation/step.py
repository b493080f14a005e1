"""One step: planned on the host, run on the device, and read back once."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from spec_kernels._arrays import HostArray, Tensor
from spec_kernels._generation.buffers import Buffers, Packing, read_back
from spec_kernels._generation.draft_cache import DraftCache
from spec_kernels._generation.editing import Editor, find_logprobs
from spec_kernels._generation.job import Batch, Job
from spec_kernels._generation.model_drafter import ModelSource
from spec_kernels._generation.mtp_drafter import MtpCache, MtpSource
from spec_kernels._generation.sampler import Sampler, last_layer, list_row_counts
from spec_kernels._generation.sources import NgramSource, Proposal, Source
from spec_kernels._generation.statistics import Meter
from spec_kernels._generation.user_drafter import Drafter, UserSource
from spec_kernels._models import Rows, make_decoder, pass_cost, share_cache
from spec_kernels._types.results import Acceptance


@dataclass(eq=False)
class Plan:
    """The host's part of a step. Its tensors are in the buffers."""

    packing: Packing
    rows: Rows
    """If the drafts are still to be made, its tokens are [B, 1]: the roots."""
    tokens: Tensor
    """[T] on the host, unless the drafts are still to be made."""
    propose: Callable[[], Proposal] | None = None
    places: Tensor | None = None
    """[T]: where each row is in a [B, drafts + 1] of the roots and the proposal."""
    editor: Editor | None = None


class Stepper:
    def __init__(self, job: Job, batch: Batch, meter: Meter) -> None:
        self._job, self._batch, self._meter = job, batch, meter
        self.buffers = Buffers(job.model.device)
        self.cost = pass_cost(job.model)
        self._sampler = Sampler(job, batch)
        self.decoder = make_decoder(
            job.model,
            batch.size,
            [len(prompt) + job.max_new_tokens for prompt in job.prompts.tokens],
            max_drafts=len(job.shape.parents),
            longest_prompt=max(map(len, job.prompts.tokens)),
            encoder_inputs=job.prompts.encoder_inputs,
            token_types=job.prompts.token_types,
            use_cache=job.use_cache,
            drafts_callers_code=job.depth != "auto",
            hidden_states=bool(job.shape.depth) and (job.has_mtp or isinstance(job.draft, Drafter)),
        )
        if job.shape.tree and not self.decoder.verifies_trees:
            raise ValueError("tree needs spec_kernels' attention, which these inputs cannot have")
        self.source = self._make_source()
        self._outputs: Tensor = None

    def _make_source(self) -> Source:
        job, batch = self._job, self._batch
        if not job.shape.depth:
            return Source()
        if isinstance(job.draft, str):
            return NgramSource(job, batch)
        if isinstance(job.draft, Drafter):
            return UserSource(job, self.buffers)
        if job.has_mtp:
            head = MtpCache(job, batch, self._meter, None)
            return MtpSource(job, batch, self._sampler, self.buffers, head)
        shared = share_cache(self.decoder, job.draft) if job.drafts_itself else None
        cache = DraftCache(job, batch, self._meter, shared)
        return ModelSource(job, batch, self._sampler, self.buffers, cache)

    def prefill(self) -> None:
        self.source.start(self.decoder.start(self._job.prompts.tokens))

    def _count_rows(self, depths: HostArray) -> HostArray:
        return np.where(depths < 0, 0, self._job.shape.drafts[depths] + 1)

    def _bound_drafts(self, drafts: int) -> int:
        """Each bound on the rows compiles kernels, so those of chains are powers of two."""
        shape = self._job.shape
        most = len(shape.parents)
        return most if drafts and shape.tree else min((1 << drafts.bit_length()) - 1, most)

    def _lay_out(self, packing: Packing, tokens: HostArray) -> Rows:
        shape, contexts = self._job.shape, self._batch.texts.lengths - 1
        positions = contexts[packing.sequences] + shape.depths[packing.rows]
        seen, cached = int(positions.sum()) + len(positions), int(contexts @ (packing.counts > 0))
        self._meter.count_pass(self.cost, len(positions), seen, cached)

        max_drafts, put = self._bound_drafts(int(packing.counts.max()) - 1), self.buffers.put
        parents = put(np.array(shape.parents)) if shape.tree and max_drafts else None
        return Rows(
            put(tokens), put(positions), put(packing.offsets), put(contexts), max_drafts, parents
        )

    def plan(self, depths: HostArray) -> Plan:
        """`depths` is -1 for a sequence that has left."""
        self.decoder.reserve(self._batch.texts.lengths * (depths >= 0))
        self._sampler.stage(self.buffers)
        counts, grid, propose = self._count_rows(depths), self._batch.roots()[:, None], None
        if (width := int(counts.max())) > 1:
            self._meter.lap("host")
            drafts = self.source.plan(depths)
            self._meter.lap("draft")
            if callable(drafts):
                propose = drafts
            else:
                grid = np.concatenate([grid, drafts], 1)
                counts = np.minimum(counts, grid.shape[1] - (grid[:, ::-1] >= 0).argmax(1))

        packing = Packing(counts)
        tokens = None if propose else grid[packing.sequences, packing.rows]
        plan = Plan(
            packing, self._lay_out(packing, grid if tokens is None else tokens), tokens, propose
        )
        if propose:
            plan.places = self.buffers.put(packing.sequences * width + packing.rows)
        if self._job.edits or self._job.is_in_step:
            plan.editor = Editor(self._job, self._batch, packing, self.buffers)
        self.buffers.send()
        self._meter.lap("host")
        return plan

    def launch(self, plan: Plan) -> tuple[Acceptance, Tensor]:
        """Returns the verdict, and the hidden states if the drafter reads them.

        Without a grammar or an editor, this reads nothing on the host but the plan's shapes.
        """
        import torch

        job, decoder, rows = self._job, self.decoder, plan.rows
        options: dict[str, Any] = {"logprobs": job.logprobs}
        if plan.propose:
            proposal = plan.propose()
            grid = torch.cat([rows.tokens, proposal.tokens], 1)
            rows = replace(rows, tokens=grid.view(-1).index_select(0, plan.places))
            if proposal.laws is not None:
                options |= self._describe_laws(proposal.laws.flatten(0, 1), plan.places)
            self._meter.lap("draft")

        tokens = plan.tokens
        if job.grammar and tokens is None:
            (tokens,) = read_back([rows.tokens])
        outputs = self._outputs = decoder.run(rows)
        self._meter.lap("verify")
        if job.grammar:
            masks = job.grammar.fill_masks(tokens, plan.packing, job.shape)
            options["allowed"] = self.buffers.put(masks)
            self.buffers.send()
            self._meter.lap("host")

        hidden = decoder.hidden_states(outputs) if self.source.reads_hidden_states else None
        result = self._accept(plan.editor, rows, outputs, options)
        decoder.commit(rows, result.path, result.counts)
        self._meter.lap("accept")
        return result, hidden

    def rehearse(self) -> None:
        """After a first pass, loads the kernels of all later steps, so that none interrupts a text.

        In these steps every sequence sits out.
        """
        import torch

        shape, size = self._job.shape, self._batch.size
        zeros = functools.partial(torch.zeros, dtype=torch.int32, device=self._outputs.device)
        for drafts in set(map(self._bound_drafts, range(len(shape.parents) + 1))):
            parents = zeros(drafts) if shape.tree and drafts else None
            for count in list_row_counts(self._outputs, size * (drafts + 1)):
                rows = Rows(
                    zeros(count), zeros(count), zeros(size + 1), zeros(size), drafts, parents
                )
                self._rehearse_verdicts(rows)
        self.source.rehearse()

    def _rehearse_verdicts(self, rows: Rows) -> None:
        job, count = self._job, len(rows.tokens)
        self.decoder.prepare("chains" if rows.parents is None else "trees", rows.max_drafts)
        outputs = self._outputs.new_zeros(count, *self._outputs.shape[1:])
        options: dict[str, Any] = {"logprobs": job.logprobs}
        if job.grammar:
            options["allowed"] = rows.tokens.new_zeros(count, job.grammar.words)
        if rows.max_drafts and job.drafting == "sampled" and isinstance(self.source, ModelSource):
            options |= self._describe_laws(self.source.make_blank_logits(1), rows.tokens)
        if job.edits or job.is_in_step:
            logits = self.decoder.logits(outputs)
            # An editor widens the logits in the steps in which a processor reads the text.
            for own in [logits, logits.float()][: 1 + any(edit.reads_ids for edit in job.edits)]:
                self._judge(rows, options, own)
        result = self._accept(None, rows, outputs, options)
        if self.decoder.verifies_trees:
            self.decoder.commit(rows, result.path, result.counts)

    def _describe_laws(self, laws: Tensor, places: Tensor) -> dict[str, Any]:
        assert isinstance(self.source, ModelSource)
        return self.source.vocabulary | {
            "draft_logits": laws.index_select(0, places),
            "drawn": "without_replacement" if self._job.shape.tree else "sampled",
            "draft_saw": ["history"] if self._sampler.has_penalties else [],
        }

    def _judge(
        self, rows: Rows, options: dict[str, Any], logits: Tensor, **more: Any
    ) -> Acceptance:
        more["parents"] = None if rows.parents is None else self._job.shape.tree
        return self._sampler.accept(
            logits, rows.tokens, rows.row_offsets, rows.max_drafts, **options, **more
        )

    def _accept(
        self, editor: Editor | None, rows: Rows, outputs: Tensor, options: dict[str, Any]
    ) -> Acceptance:
        judge = functools.partial(self._judge, rows, options)
        if not (editor and editor.is_needed):
            logits, head = last_layer(self.decoder, outputs)
            return judge(logits, **head)
        logits = self.decoder.logits(outputs)
        is_raw = self._job.edits and self._job.logprobs in (True, "raw")
        raw = logits.clone() if is_raw else None
        result = editor.accept(logits, rows.tokens, options.get("allowed"), judge)
        if raw is not None:
            result.logprobs = find_logprobs(raw, result, rows.row_offsets)
        return result
