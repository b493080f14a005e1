"""Reads an op's logits, or the hidden states and the model's head that stand for them."""

import math
from typing import Generic

from spec_kernels._arrays import ArrayLike, ArrayT, Framework
from spec_kernels._arrays.sharding import Shard
from spec_kernels._ir import Form
from spec_kernels._jit.calls import Call
from spec_kernels._jit.general import SamplingCall
from spec_kernels._jit.rounds import ShardedCall
from spec_kernels._packed import PackedWeight, add_packed
from spec_kernels._types.packing import PackedType


class Logits(Generic[ArrayT]):
    """Starts a call's `inputs`."""

    def __init__(
        self,
        framework: Framework[ArrayT],
        name: str,
        given: object,
        head: PackedWeight | None,
        bias: ArrayLike | None,
    ) -> None:
        self._framework = framework
        self._name = name
        self._head: PackedType | None = None
        if head is None:
            if bias is not None:
                raise ValueError("head_bias needs a head")
            self.inputs = {name: framework.adopt(name, given)}
            return
        if type(given) is Shard:
            raise ValueError("a shard takes no head: call sk.linear first, and shard its result")
        self.inputs = {"hidden": framework.adopt("hidden", given)}
        self._head = add_packed(self.inputs, framework, "head", head)
        if bias is not None:
            self.inputs["head_bias"] = framework.adopt("head_bias", bias)

    def count_columns(self) -> int:
        if self._head:
            return self._head.outputs
        return self._framework.last_size(self.inputs[self._name])

    def bind(
        self, op: str, form: Form, past: tuple[ArrayLike | None, ArrayLike | None] = (None, None)
    ) -> tuple[Call[ArrayT], Form]:
        """Returns the call on `inputs`, and `form` with the head. `past` is `SamplingCall`'s."""
        rows = None
        if Shard in map(type, self.inputs.values()):
            if self._head is not None:
                raise ValueError("beside a shard, call sk.linear in place of passing a head")
            return ShardedCall(op, self._framework, self.inputs), form
        if self._head is not None:
            # The compiler fuses the argmax only if it can see that the temperature is 0.
            temperature = self.inputs.get("temperature")
            if is_greedy := type(temperature) is float and temperature == 0:
                del self.inputs["temperature"]
            rows = math.prod(self._framework.shape(self.inputs["hidden"])[:-1])
            form = form._replace(packed=self._head, is_greedy=is_greedy)
        call = SamplingCall(op, self._framework, self.inputs, rows)
        call.past = past
        return call, form
