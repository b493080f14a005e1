"""Makes a run in `warm_up` use every kernel that a run with other prompts or luck might."""

from spec_kernels._arrays import HostArray
from spec_kernels._generation.auto_depths import AutoDepths
from spec_kernels._generation.depths import FixedDepths
from spec_kernels._generation.loop import Loop


class WarmUpDepths:
    """Lets `policy` choose, and drafts as deep as it can all the same."""

    def __init__(self, loop: Loop, policy: AutoDepths | FixedDepths) -> None:
        self._loop, self._policy = loop, policy

    def choose(self) -> HostArray:
        self._policy.choose()
        limits = self._loop.find_limits()
        return self._loop.stepper.source.limit(limits) if limits.max() > 0 else limits

    def record(self, depths: HostArray, counts: HostArray) -> None:
        self._policy.record(depths, counts)
