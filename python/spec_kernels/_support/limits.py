"""The compiler's limits, Python's own, and the check of a scalar against them."""

import numbers
import operator
from typing import Any

from spec_kernels._support.constants import *  # noqa: F403

MAX_GATHERS = 32
MAX_INT32 = 2**31 - 1
_MIN_FLOAT32, _MAX_FLOAT32 = 2.0**-126, (2 - 2.0**-23) * 2.0**127


def check_integer(name: str, value: Any, least: int, greatest: int | None = None) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {value!r}") from None
    if number < least or (greatest is not None and number > greatest):
        allowed = f"{least} or more" if greatest is None else f"from {least} to {greatest}"
        raise ValueError(f"{name} must be {allowed}, not {number}")
    return number


def check_float(name: str, value: Any, positive: bool) -> float:
    """Returns a number that is finite as a float32."""
    if type(value) is not float:
        if getattr(value, "ndim", None) == 0:
            value = value.item()
        if not isinstance(value, numbers.Real):
            raise TypeError(f"{name} must be a number, not {value!r}")
    if not (_MIN_FLOAT32 if positive else -_MAX_FLOAT32) <= value <= _MAX_FLOAT32:
        raise ValueError(f"{name} must be {'positive and ' * positive}finite in f32, not {value}")
    return float(value)


def check_fraction(name: str, value: Any) -> float:
    number = check_float(name, value, positive=False)
    if not 0 <= number <= 1:
        raise ValueError(f"{name} must be from 0 to 1, not {number}")
    return number
