"""Gives a call's batch to the engine, and steps that until every sequence has left."""

from typing import Any

from torch.utils.hooks import RemovableHandle

from spec_kernels import _models, _native
from spec_kernels._arrays import Tensor
from spec_kernels._engine.ensemble import Ensemble
from spec_kernels._engine.host import Host
from spec_kernels._engine.legacy import Legacy
from spec_kernels._engine.member import Member
from spec_kernels._engine.stock import StockModel
from spec_kernels._generation.depths import list_ranges
from spec_kernels._generation.drafts import is_model
from spec_kernels._generation.editing import Editor
from spec_kernels._generation.grammar import Matcher
from spec_kernels._generation.job import Batch, Job
from spec_kernels._generation.prompts import split_sampling
from spec_kernels._generation.results import make_emitted
from spec_kernels._generation.statistics import ENGINES_PHASES, Meter
from spec_kernels._generation.user_drafter import UserDrafts
from spec_kernels._jit.cache import wants_general_kernels
from spec_kernels._models.fallback import explain_uncompiled
from spec_kernels._models.program import Program


class Loop:
    def __init__(self, job: Job, meter: Meter) -> None:
        self._job, self._meter, self.batch = job, meter, Batch(job)
        self._longest_prompt = max(map(len, job.prompts.tokens))
        self._host, self._hooks_made = Host(), RemovableHandle.next_id
        self._stock_target: StockModel | None = None
        self._ensemble = Ensemble(
            self._make_target(),
            self._make_draft() if is_model(job.draft) else None,
            job.drafter,
            job.shape,
            job.sampling.stages,
            job.drafting,
            "processed" if job.logprobs == "processed" else "raw",
        )
        self._matchers = [Matcher(job.grammar, job.shape) for _ in job.seeds if job.grammar]
        self._editor = Editor(job, self.batch)
        self._drafts: UserDrafts | None = None
        if job.drafter == "host":
            vocabulary = _models.vocabulary_size(job.model)
            self._drafts = UserDrafts(job.draft, job.prompts.tokens, self._read_hidden, vocabulary)
            self._host.propose = self._drafts.propose
        if job.edits or job.is_in_step:
            self._host.edit = self._editor
        if self._drafts or job.grammar or job.stopping.needs_host:
            self._host.review = self._review

    def _make_target(self) -> Member:
        job, prompts = self._job, self._job.prompts
        end = self._longest_prompt + job.max_new_tokens
        has_more_inputs = prompts.encoder_inputs or prompts.token_types
        if not has_more_inputs and _models.runs_compiled(job.model, self._longest_prompt, end):
            return Member(job.model, Program(job.model, self._longest_prompt))
        if job.shape.is_tree:
            raise ValueError("tree needs spec_kernels' attention, which these inputs cannot have")
        decoder = _models.make_stock_decoder(
            job.model,
            self.batch.size,
            end,
            max_drafts=job.shape.depth,
            encoder_inputs=prompts.encoder_inputs,
            token_types=prompts.token_types,
            use_cache=job.use_cache,
            drafts_callers_code=job.depth != "auto",
            hidden_states=job.drafter == "host",
        )
        self._host.target = self._stock_target = StockModel(decoder)
        member = Member(job.model, None)
        self._meter.lap("setup")
        member.vocabulary = decoder.start(prompts.tokens)
        self._meter.lap("prompt")
        return member

    def _make_draft(self) -> Member:
        job = self._job
        if not job.draft_inputs and _models.verifies_trees(job.draft):
            length = int(min(self._longest_prompt, _models.position_limit(job.draft)))
            return Member(job.draft, Program(job.draft, length))
        self._host.draft = StockModel(
            _models.make_stock_decoder(
                job.draft,
                self.batch.size,
                0,
                max_drafts=0,
                encoder_inputs=job.draft_inputs,
                is_draft=True,
            )
        )
        return Member(job.draft, None)

    def _read_hidden(self, sequence: int, first: int, count: int) -> Tensor:
        if self._stock_target:
            return self._stock_target.read_hidden(sequence, first, count)
        return self._ensemble.target.read_hidden(self._engine, sequence, first, count)

    def _find_batch_ends(self, tokens: dict[int, list[int]]) -> dict[int, int]:
        """Calls the criteria that take the whole batch, at each new position."""
        job, padded = self._job, self.batch.padded
        start, ends = int(padded.lengths.max()), {}
        for sequence, own in tokens.items():
            padded.append(sequence, own)
        count = 1
        while start + count <= padded.lengths.max():
            made = start + count - job.prompts.ids.shape[1]
            scores = None if job.scores is None else tuple(job.scores[:made])
            is_ended = job.stopping.find_ended(self.batch.show(start + count), scores)
            for sequence in tokens:
                if is_ended[sequence] and start + count <= padded.lengths[sequence]:
                    padded.drop(sequence, padded.lengths[sequence] - start - count)
                    ends[sequence] = count
            count += 1
        for sequence, own in tokens.items():
            padded.drop(sequence, ends.get(sequence, len(own)))
        return ends

    def _review(self, tokens: dict[int, list[int]]) -> dict[int, int]:
        stopping, ends = self._job.stopping, {}
        for sequence, own in tokens.items():
            end = stopping.find_end(self.batch.padded.row(sequence), own)
            if self._matchers:
                end = self._matchers[sequence].advance(own[:end]) or end
            if end is not None:
                ends[sequence] = end

        def cut() -> dict[int, list[int]]:
            return {sequence: own[: ends.get(sequence)] for sequence, own in tokens.items()}

        # Streamers are among the caller's criteria.
        if stopping.takes_batch:
            self._engine.lap(ENGINES_PHASES.index("host"))
            ends |= self._find_batch_ends(cut())
            self._engine.lap(ENGINES_PHASES.index("stream"))
        if self._drafts:
            self._drafts.observe(cut())
        return ends

    def _start(self, legacy: Legacy) -> _native.Engine:
        job, resources = self._job, self._ensemble.gather_resources()
        options: dict[str, Any] = {
            "max_batch": self.batch.size,
            "cache_bytes": job.cache_bytes,
            "is_one_batch": True,
            "is_in_step": job.is_in_step,
            # Sampled drafts change a seed's tokens with the depths, which no clock may then decide.
            "assumes_costs": job.is_seeded and self._ensemble.drawing == "sampled",
        }
        depths = list_ranges(job.depth)
        if wants_general_kernels() and not depths:
            # A warm-up loads the scheduler, and then drafts whether or not that pays.
            _native.Engine(resources, self._host, job.shape, depths, **options)
            depths = list_ranges(job.shape.depth)
        engine = _native.Engine(
            resources, self._host, job.shape, depths, **options, **legacy.take()
        )
        engine.prepare(in_full=bool(job.logprobs or job.grammar))
        for sequence, sampling in enumerate(split_sampling(job.sampling, self.batch.size)):
            engine.submit(
                sequence,
                job.prompts.tokens[sequence],
                job.max_new_tokens,
                sampling,
                job.seeds[sequence],
                job.stopping.tokens,
                bool(job.logprobs),
                fill_masks=self._matchers[sequence].fill_masks if self._matchers else None,
                source=job.prompts.sources[sequence] if job.prompts.sources else [],
            )
        return engine

    def _check_no_new_hook(self) -> None:
        """A callback may add one between steps. torch counts all hooks that are made."""
        if self._hooks_made != RemovableHandle.next_id:
            self._hooks_made = RemovableHandle.next_id
            for member in self._ensemble.target, self._ensemble.draft:
                if member and member.program and (reason := explain_uncompiled(member.model)):
                    raise RuntimeError(f"the model was changed during generation: {reason}")

    def _record(self, emissions: list[_native.Emission]) -> None:
        job, events = self._job, []
        for emission in sorted(emissions, key=lambda own: own.id):
            raw = self._editor.raw_logprobs.get(emission.id)
            logprobs = emission.logprobs if raw is None else raw[: len(emission.tokens)]
            self.batch.add(emission, logprobs)
            events.append((emission, logprobs if job.logprobs else None))
        if job.on_tokens:
            self._meter.lap("host")
            for emission, own in events:
                job.on_tokens(make_emitted(emission, own))
            self._meter.lap("stream")

    def _step_to_the_end(self) -> None:
        engine, host = self._engine, self._host
        is_watched = self._job.on_tokens or host.edit or host.review
        unrecorded: list[_native.Emission] = []
        while engine.is_busy:
            self._check_no_new_hook()
            if is_watched:
                self._record(engine.step())
            else:
                unrecorded += engine.step()
        self._record(unrecorded)

    def run(self) -> None:
        legacy = Legacy(self._ensemble, self._job.draft)
        try:
            self._engine = self._start(legacy)
            self._meter.lap("setup")
            self._step_to_the_end()
            self._meter.lap("host")
            self._meter.add(self._engine.statistics())
            legacy.keep(self._engine)
        finally:
            # The callbacks refer to this object, through C++ that no collector sees.
            for name in "_engine", "_host", "_drafts":
                vars(self).pop(name, None)
