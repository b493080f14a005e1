"""`depth="auto"`: the scheduler, on learnt costs and estimated confidences."""

import numpy as np

from spec_kernels._arrays import HostArray
from spec_kernels._generation.costs import AssumedCosts, StepCosts, find_costs
from spec_kernels._generation.estimators import RecordEstimator, StreakEstimator
from spec_kernels._generation.loop import Loop
from spec_kernels._generation.model_drafter import ModelSource
from spec_kernels._generation.sources import NgramSource
from spec_kernels._ops.schedule import schedule

# A draft model must pay for catching up within so many tokens, as a text may end at any time.
_HORIZON = 64
# A draft model's usual pass covers about so many tokens that it has not seen.
_FREE_BACKLOG = 4
# A pass over so many tokens is taken to be bound by arithmetic, and a shorter one by the weights.
_ROWS_OF_A_STEP = 8
_VERIFYING = ("verify", "accept", "wait", "host", "schedule")


class AutoDepths:
    """Confidences come from earlier steps alone, so the best budget is lossless for any drafts."""

    def __init__(self, loop: Loop) -> None:
        job, self._loop, self._source = loop.job, loop, loop.stepper.source
        self._depth = job.shape.depth
        self._estimator = self._make_estimator()
        self._draft_share = 0.0
        self._drafter: object = type(job.draft)
        if isinstance(self._source, ModelSource):
            self._drafter = self._source.cache.cost
            read = self._source.cache.cost.weight_bytes()
            self._draft_share = read / max(1, loop.stepper.cost.weight_bytes())
        # Sampled drafts change a seed's tokens with the depths, which no clock may then decide.
        self._is_fixed = job.is_seeded and job.drafting == "sampled" and bool(self._draft_share)
        self._seconds = dict(loop.meter.stats.seconds)
        self._rehearse()

    def _make_estimator(self) -> RecordEstimator | StreakEstimator:
        batch = self._loop.batch
        if isinstance(self._source, NgramSource):
            return StreakEstimator(self._source, batch.texts, self._depth)
        return RecordEstimator(batch.size, self._depth, self._loop.job.drafts_itself)

    def _rehearse(self) -> None:
        """Loads the kernels that later steps need, so that none interrupts a text."""
        depths = self._source.limit(self._loop.find_limits())[:1]
        schedule(np.zeros((1, 1), np.float32), np.ones(2, np.float32), limits=depths)
        nothing = np.zeros(self._loop.batch.size, np.int32)
        self._make_estimator().observe(nothing, nothing)

    def _find_costs(self, live: int) -> StepCosts:
        import torch

        job, stepper = self._loop.job, self._loop.stepper
        if self._is_fixed:
            return AssumedCosts(self._draft_share, stepper.cost.weight_bytes)
        work = type(stepper.decoder), stepper.cost, self._drafter, tuple(job.shape.parents)
        setting = work, torch.get_num_threads(), (live - 1).bit_length()
        return find_costs(job.model, setting, self._draft_share, stepper.cost.weight_bytes)

    def _find_too_far_behind(self, live: HostArray, gain: float, plain_cost: float) -> HostArray:
        """Returns which sequences cost a draft model more to read than drafts would save.

        `gain` is the time that speculation saves for each token.
        """
        assert isinstance(self._source, ModelSource)
        loop, cache = self._loop, self._source.cache
        # Reading a token costs the drafter its share of what that costs the target.
        row_cost = plain_cost / max(_ROWS_OF_A_STEP, len(live))
        if not self._is_fixed and (read := int(loop.batch.prompt_lens.sum())) > _HORIZON:
            row_cost = loop.prompt_seconds / read
        row_cost *= cache.cost.flops_per_row / max(1, loop.stepper.cost.flops_per_row)
        unread = cache.backlog()[live] - _FREE_BACKLOG
        is_behind: HostArray = unread * row_cost > gain * np.minimum(
            loop.batch.room[live], _HORIZON
        )
        return is_behind

    def choose(self) -> HostArray:
        limits = self._loop.find_limits()
        if limits.max() <= 0 or (limits := self._source.limit(limits)).max() <= 0:
            return limits
        live = np.flatnonzero(limits >= 0)
        found = self._find_costs(len(live)).estimate(len(live), len(live) * self._depth)
        if found is None:
            return np.minimum(limits, 0)
        (step_cost, draft_cost), most = found, limits[live]
        confidences = self._estimator.confidences[live]

        def choose() -> HostArray:
            chosen = schedule(confidences, step_cost, limits=most, draft_cost=draft_cost)
            return np.asarray(chosen.depths)

        depths = choose()
        if isinstance(self._source, ModelSource) and depths.any():
            is_drafted = np.arange(self._depth) < depths[:, None]
            tokens = len(live) + confidences.cumprod(1)[is_drafted].sum()
            cost = step_cost[depths.sum()] + draft_cost * depths.max()
            gain = step_cost[0] / len(live) - cost / tokens
            if depths[behind := self._find_too_far_behind(live, gain, step_cost[0])].any():
                most[behind] = 0
                depths = choose()
        limits[live] = depths
        return limits

    def record(self, depths: HostArray, counts: HostArray) -> None:
        self._estimator.observe(depths, counts)
        stats = self._loop.meter.stats
        before, self._seconds = self._seconds, dict(stats.seconds)
        # Some of the first step's work may have been done with the prompts.
        if self._loop.steps > 1:
            verifying = sum(stats.seconds[phase] - before[phase] for phase in _VERIFYING)
            drafting = stats.seconds["draft"] - before["draft"]
            live = int(np.count_nonzero(depths >= 0))
            rows = live + int(depths.clip(0).sum())
            self._find_costs(live).record(rows, int(depths.max()), verifying, drafting)
