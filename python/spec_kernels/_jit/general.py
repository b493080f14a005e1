"""The general form of a call that samples, whose kernel takes every option for each request.

A kernel skips a stage for a request whose option is neutral, so the results are the same.
"""

from spec_kernels._arrays import ArrayLike, ArrayT
from spec_kernels._ir import Form
from spec_kernels._jit.calls import Call
from spec_kernels._types.sampling import OPTIONS, PENALTIES

_PAST = ("history", "prompt_lens")


class SamplingCall(Call[ArrayT]):
    """A call of `accept` or of a draft op on logits."""

    __slots__ = ("past",)

    past: tuple[ArrayLike | None, ArrayLike | None]
    """The caller's `history` and `prompt_lens`, which are inputs only beside a penalty."""

    def _count_requests(self) -> int:
        counted = self._names.index("seeds") if "seeds" in self._names else 0
        return self.tensors.shape(counted)[0]

    def _generalize(self, form: Form) -> tuple[Call, Form]:
        framework, inputs = self._framework, dict(self._inputs)
        # A kernel's source has its inputs in order, so these go last whichever were given.
        given = {name: inputs.pop(name) for name in (*_PAST, *OPTIONS) if name in inputs}
        for name, array in zip(_PAST, self.past, strict=True):
            if array is not None or name in given:
                inputs[name] = given[name] if name in given else framework.adopt(name, array)
        if form.is_greedy:
            given["temperature"] = 0.0

        batch = self._count_requests()
        for name, allowed in OPTIONS.items():
            if name in PENALTIES and "history" not in inputs:
                continue
            inputs[name] = value = given.get(name, allowed.neutral)
            if isinstance(value, int | float):
                # Unlike a copy from the host, a fill can be captured in a graph.
                each = framework.empty((batch,), "int64" if name == "top_k" else "float32")
                each[...] = value
                inputs[name] = each
        return Call(self._op, framework, inputs, self._rows), form._replace(is_greedy=False)
