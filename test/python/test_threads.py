"""Many threads at once get what one thread gets."""

import logging
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import spec_kernels as sk
from steps import Stepper, noise

THREADS = 8


@pytest.fixture(autouse=True)
def frequent_switches():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


def run_together(work):
    start = threading.Barrier(THREADS)

    def wait_and_work(thread):
        start.wait()
        return work(thread)

    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(wait_and_work, range(THREADS)))


def test_whole_steps(device):
    def decode(thread):
        stepper = Stepper(50, device)
        return [stepper.step(1000 * thread + i) for i in range(100 if device == "cpu" else 1)]

    together = run_together(decode)
    assert together == [decode(thread) for thread in range(THREADS)]
    assert len({tokens for steps in together for tokens, _, _ in steps}) > 1


def test_first_calls_compile_each_kernel_once(device, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("SPEC_KERNELS_CACHE", str(tmp_path))
    caplog.set_level(logging.INFO, "spec_kernels.compiler")

    def draw(thread):
        # No other test has these vocabularies, whose rows are long enough for OpenMP.
        logits, seeds = noise(1, 40_003 + thread % 2), np.array([thread])
        return sk.draft(logits, sampling=sk.Sampling(), seeds=seeds, positions=[0], device=device)[
            0
        ]

    together = run_together(draw)
    assert len(caplog.records) == 2
    assert together == [draw(thread) for thread in range(THREADS)]
    assert len(set(together)) == THREADS


def test_each_thread_gets_its_own_error():
    def fail(thread):
        for _ in range(100):
            with pytest.raises(ValueError, match=rf"'positions' .* but it is \[{thread + 2}\]"):
                sk.draft(
                    noise(1, 50), sampling=sk.Sampling(), seeds=[0], positions=[0] * (thread + 2)
                )

    run_together(fail)
