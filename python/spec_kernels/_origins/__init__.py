"""Checks what `accept` is told about its drafts against what the draft ops did.

Tokens carry no record of how they came about, and a wrong account biases the output without a
sign. So the draft ops write down what they did, under the seeds and positions that `accept` gets
too. An account is refused only if the records contradict it: drafts that they do not explain, such
as another process's, pass.
"""

from spec_kernels._origins.account import Account
from spec_kernels._origins.checks import close_step
from spec_kernels._origins.laws import describe_draw
from spec_kernels._origins.records import record_choice, record_draw

__all__ = [
    "Account",
    "close_step",
    "describe_draw",
    "record_choice",
    "record_draw",
]
