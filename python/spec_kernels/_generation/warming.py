"""Makes a run in `warm_up` use every kernel that a run with other prompts or luck might."""

import numpy as np

from spec_kernels._arrays import HostArray
from spec_kernels._generation.auto_depths import AutoDepths
from spec_kernels._generation.depths import FixedDepths
from spec_kernels._generation.loop import Loop
from spec_kernels._ops.schedule import schedule


class WarmUpDepths:
    """Lets `policy` choose, and drafts as deep as it can all the same."""

    def __init__(self, loop: Loop, policy: AutoDepths | FixedDepths) -> None:
        self._loop, self._policy = loop, policy
        # A lookup may never find a draft, and no step need go without one.
        for depth in {0, loop.job.shape.depth}:
            loop.stepper.rehearse_pass(np.full(loop.batch.size, depth))
        if isinstance(policy, AutoDepths):
            limits = loop.stepper.source.limit(loop.find_limits())[:1]
            schedule(np.zeros((1, 1)), np.ones(2), limits=limits)

    def choose(self) -> HostArray:
        self._policy.choose()
        limits = self._loop.find_limits()
        return self._loop.stepper.source.limit(limits) if limits.max() > 0 else limits

    def record(self, depths: HostArray, counts: HostArray) -> None:
        self._policy.record(depths, counts)
