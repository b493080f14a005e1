"""Cuts an audit's chains to the depths that the scheduler picks."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from spec_kernels._audit.arrays import Ints
from spec_kernels._audit.drafters import Drafts
from spec_kernels._audit.protocol import AuditStep
from spec_kernels._ops.schedule import schedule


class Scheduler:
    """Ranks slots by the drafter's top probability, and takes the budget from an earlier step.

    Each `group` requests are a batch. In a large one, no request could move the budget enough for a
    bias to show.

    Args:
        step_cost: For such a batch.
        peeks: Takes the budget from this step, which biases sampled drafts.
    """

    def __init__(
        self, group: int, step_cost: Sequence[float], device: str | None, *, peeks: bool = False
    ) -> None:
        self._group, self._step_cost, self._device = group, step_cost, device
        self._peeks = peeks
        self._budgets: Ints = np.arange(len(step_cost))

    def cut(self, step: AuditStep, drafts: Drafts) -> Drafts:
        batch, depth = drafts.tokens.shape
        groups = -(-batch // self._group)
        before = np.column_stack([step.last, drafts.tokens[:, :-1]])
        # A tiny language has few different batches, and each is scheduled once.
        cases = np.column_stack(
            [np.resize(self._budgets, groups), np.resize(before, (groups, self._group * depth))]
        )
        distinct, which = np.unique(cases, axis=0, return_inverse=True)
        top = step.language.drafter.max(axis=1)
        found = [
            schedule(
                top[case[1:].reshape(self._group, depth)],
                self._step_cost,
                budget=None if self._peeks else int(case[0]),
                device=self._device,
            )
            for case in distinct
        ]
        self._budgets = np.array([own.best for own in found])[which.ravel()]
        depths = np.array([own.depths for own in found])[which.ravel()].ravel()[:batch]
        return replace(
            drafts, tokens=np.where(np.arange(depth) < depths[:, None], drafts.tokens, -1)
        )


def make_scheduler(depth: int, device: str | None) -> Scheduler:
    """Schedules pairs, on stairs that make the best budget depend on the drafts."""
    return Scheduler(2, [10 + 3 * -(-drafts // 2) for drafts in range(2 * depth + 1)], device)
