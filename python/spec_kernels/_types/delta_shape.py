"""The sizes of a gated delta net's layer, as in `spec/Support/DeltaShape.h`."""

from collections.abc import Sequence

from spec_kernels._support.limits import (
    HEAD_STEP,
    MAX_STATE_SIZE,
    MAX_TAPS,
    MAX_VOCABULARY,
    RECORD_STEP,
    check_integer,
)


def measure_record(state: Sequence[int], conv_state: Sequence[int]) -> int:
    """Returns a record's size, given [Hv, Dk, Dv] and [W-1, C]. Raises if they make no layer."""
    (heads, key_size, value_size), (lag, channels) = state, conv_state
    check_integer("the number of value heads", heads, 1, MAX_VOCABULARY)
    for size in (key_size, value_size):
        if not 0 < size <= MAX_STATE_SIZE or size % HEAD_STEP:
            raise ValueError(
                f"a state's heads must be multiples of {HEAD_STEP} up to {MAX_STATE_SIZE} "
                f"in size, not {key_size} by {value_size}"
            )
    if not 0 < lag < MAX_TAPS:
        raise ValueError(
            f"'conv_state' must end in [W-1, C] for a width W from 2 to {MAX_TAPS}, "
            f"but it ends in {[lag, channels]}"
        )
    key_heads, rest = divmod(channels - heads * value_size, 2 * key_size)
    if key_heads < 1 or rest or heads % key_heads:
        raise ValueError(
            f"a state of [Hv, Dk, Dv] = {list(state)} needs 2*Hk*Dk + Hv*Dv channels, for an Hk "
            f"that divides Hv, but 'conv_state' has {channels}"
        )
    fields = channels + key_heads * key_size + heads * value_size + heads + 2
    return -(-fields // RECORD_STEP) * RECORD_STEP
