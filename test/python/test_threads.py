"""Many threads at once get what one thread gets."""

import logging
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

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
        return sk.draft(
            logits, slot=0, sampling=sk.Sampling(), seeds=seeds, positions=[0], device=device
        )[0]

    together = run_together(draw)
    assert len(caplog.records) == 2
    assert together == [draw(thread) for thread in range(THREADS)]
    assert len(set(together)) == THREADS


def test_each_thread_gets_its_own_error():
    def fail(thread):
        for _ in range(100):
            with pytest.raises(ValueError, match=rf"'positions' .* but it is \[{thread + 2}\]"):
                sk.draft(
                    noise(1, 50),
                    slot=0,
                    sampling=sk.Sampling(),
                    seeds=[0],
                    positions=[0] * (thread + 2),
                )

    run_together(fail)


COUNT_THREADS = """
import os, threading
import numpy as np, spec_kernels as sk

def draft():
    logits = np.zeros((1, 40_003), np.float32)
    sk.draft(logits, sampling=sk.Sampling(), seeds=[0], positions=[0], slot=0)

def print_counts():
    before = set(os.listdir("/proc/self/task"))
    draft()
    print(1 + len(set(os.listdir("/proc/self/task")) - before), torch.get_num_threads())

# The threads stay, so that no pool is handed on. LLVM's OpenMP would also hand on the main
# thread's workers when that thread lowers its count, so the main thread runs no kernel.
def run_and_stay(work):
    finished = threading.Semaphore(0)
    def stay():
        work()
        finished.release()
        threading.Event().wait()
    threading.Thread(target=stay, daemon=True).start()
    finished.acquire(timeout=300)

# A call before torch is imported may settle on another OpenMP than torch's.
run_and_stay(draft)
import torch

for count in 8, 1, 5:
    torch.set_num_threads(count)
    run_and_stay(print_counts)
"""


def test_a_new_thread_follows_torch_and_torch_follows_the_quota(tmp_path, monkeypatch):
    shim = Path(__file__).parents[1] / "Inputs/proc_files.c"
    subprocess.run(["cc", "-shared", "-fPIC", shim, "-ldl", "-o", tmp_path / "proc.so"], check=True)
    (tmp_path / "cgroup").write_text("0::/\n")
    (tmp_path / "mountinfo").write_text("30 20 0:25 / . rw - cgroup2 cgroup2 rw\n")
    (tmp_path / "cpu.max").write_text("300000 100000\n")
    monkeypatch.setenv("LD_PRELOAD", f"{os.environ.get('LD_PRELOAD', '')} ./proc.so")
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    printed = subprocess.check_output(
        [sys.executable, "-c", COUNT_THREADS], cwd=tmp_path, text=True
    )
    assert printed.splitlines() == ["3 3", "1 1", "5 5"]
