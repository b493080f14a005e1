"""Steps a batch until every sequence has left."""

import numpy as np

from spec_kernels._arrays import HostArray
from spec_kernels._generation.buffers import read_back
from spec_kernels._generation.job import Batch, Job
from spec_kernels._generation.results import Emitted
from spec_kernels._generation.sources import Advance
from spec_kernels._generation.statistics import Meter
from spec_kernels._generation.step import Stepper
from spec_kernels._types.codes import Finish, Status


class Loop:
    def __init__(self, job: Job, meter: Meter) -> None:
        self.job, self.meter = job, meter
        self.batch = Batch(job)
        self.stepper = Stepper(job, self.batch, meter)
        self.steps = 0
        self.prompt_seconds = 0.0

    def read_prompts(self) -> None:
        self.stepper.prefill()
        self.prompt_seconds = self.meter.lap("prompt")

    def find_limits(self) -> HostArray:
        """Returns the greatest depths. The target's own token fills a sequence's last place."""
        room = self.stepper.decoder.find_room(self.batch.texts.lengths)
        limits: HostArray = np.minimum(self.batch.room - 1, np.minimum(room, self.job.shape.depth))
        return limits

    def _cut(self, tokens: dict[int, list[int]]) -> dict[int, int]:
        """Returns how many new tokens stay in each sequence that a grammar or criterion ends."""
        job, padded = self.job, self.batch.padded
        ends: dict[int, int] = {}
        start = int(padded.lengths.max())

        def end_at(sequence: int, count: int) -> None:
            padded.drop(sequence, ends.get(sequence, len(tokens[sequence])) - count)
            ends[sequence] = count

        for sequence, own in tokens.items():
            padded.append(sequence, own)
            end = job.stopping.find_end(padded.row(sequence), len(own))
            if job.grammar:
                end = job.grammar.advance(sequence, own[:end]) or end
            if end is not None:
                end_at(sequence, end)
        self.meter.lap("host")
        length = start + 1
        while job.stopping.takes_batch and length <= padded.lengths.max():
            made = length - job.prompts.ids.shape[1]
            scores = None if job.scores is None else tuple(job.scores[:made])
            is_ended = job.stopping.find_ended(self.batch.show(length), scores)
            for sequence in tokens:
                if is_ended[sequence] and length <= padded.lengths[sequence]:
                    end_at(sequence, length - start)
            length += 1
        # Streamers are among the caller's criteria.
        if job.stopping.takes_batch:
            self.meter.lap("stream")
        return ends

    def step(self, depths: HostArray) -> HostArray:
        """Returns how many tokens each sequence got."""
        job, batch, meter, stepper = self.job, self.batch, self.meter, self.stepper
        plan = stepper.plan(depths)
        result, hidden = stepper.launch(plan)
        if not self.steps and batch.room.max() > 1:
            stepper.rehearse()
            meter.lap("setup")
        wanted = [result.tokens, result.path, result.counts, result.status, result.finished]
        wanted += [result.proposed, result.accepted, *([result.logprobs] if job.logprobs else [])]
        verdicts = [array.tolist() for array in read_back(wanted)]
        stepper.buffers.recycle()
        meter.lap("wait")

        meter.stats.passes += 1
        self.steps += 1
        advances, events = [], []
        counts, offsets = np.zeros(batch.size, np.int32), plan.packing.offsets.tolist()
        live = plan.packing.counts.nonzero()[0].tolist()
        ends = self._cut({own: verdicts[0][own][: verdicts[2][own]] for own in live})
        for sequence in live:
            tokens, path, count, status, finish, drafted, accepted, *scores = (
                column[sequence] for column in verdicts
            )
            if end := ends.get(sequence):
                count, accepted, finish = end, min(accepted, end), Finish.STOP
            elif finish == Finish.LENGTH and count < batch.room[sequence]:
                finish = 0
            tokens, logprobs = tokens[:count], scores[0][:count] if scores else None

            length, depth = int(batch.texts.lengths[sequence]), job.shape.depths[drafted]
            meter.count_step(stepper.cost, length, depth, drafted, accepted, count)
            batch.texts.append(sequence, tokens)
            batch.logprobs[sequence] += logprobs or ()
            batch.room[sequence] -= batch.room[sequence] if finish or status else count
            batch.finished[sequence], batch.status[sequence] = finish, status
            counts[sequence] = count
            rows = [offsets[sequence] + row for row in [0, *path][:count]]
            advances.append(Advance(sequence, tokens, rows))
            if job.on_tokens:
                ending = Finish(finish), Status(status)
                events.append(Emitted(sequence, list(tokens), accepted, logprobs, *ending))
        meter.lap("host")
        stepper.source.advance(advances, hidden)
        meter.lap("draft")

        if job.on_tokens:
            for event in events:
                job.on_tokens(event)
            meter.lap("stream")
        return counts
