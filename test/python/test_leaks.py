"""A long run of steps leaves the process with the memory that it had."""

import ctypes
import gc
import sys

import pytest

from spec_kernels._origins import records
from steps import Stepper

LIBC = ctypes.CDLL(None)
SMALLEST_PYTHON_BLOCK = 16


class HeapCounts(ctypes.Structure):
    """glibc's `struct mallinfo2`."""

    _fields_ = (
        ("before", ctypes.c_size_t * 4),
        ("hblkhd", ctypes.c_size_t),
        ("between", ctypes.c_size_t * 2),
        ("uordblks", ctypes.c_size_t),
        ("after", ctypes.c_size_t * 2),
    )


def count_bytes():
    # The record of draws grows and shrinks within a bound, which test_origins.py checks.
    records.LEDGER.__init__()
    gc.collect()
    if count := getattr(LIBC, "__sanitizer_get_current_allocated_bytes", None):
        count.restype = ctypes.c_size_t
        native = count()
    else:
        LIBC.mallinfo2.restype = HeapCounts
        heap = LIBC.mallinfo2()
        native = heap.uordblks + heap.hblkhd
    return native + SMALLEST_PYTHON_BLOCK * sys.getallocatedblocks()


def bytes_a_step(steps, afterwards=lambda: None):
    stepper = Stepper(50, "cpu")
    for seed in range(100):
        stepper.step(seed)
    before = count_bytes()
    for seed in range(steps):
        stepper.step(seed)
        afterwards()
    return (count_bytes() - before) / steps


def test_100_000_steps_leak_nothing():
    assert bytes_a_step(100_000) < 0.5


kept = []


@pytest.mark.parametrize(
    "leak",
    [lambda: LIBC.malloc(4), lambda: kept.append(None), lambda: ctypes.pythonapi.PyMem_Malloc(4)],
    ids=["native", "list", "object"],
)
def test_a_planted_leak_is_seen(leak):
    assert bytes_a_step(2000, leak) > 2
