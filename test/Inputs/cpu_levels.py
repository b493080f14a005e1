"""The CPU levels that this machine runs, by Linux's account and not by the runtime's."""

import platform
from pathlib import Path

# What each level needs beyond the one before it.
_X86_FLAGS = {
    "x86-64": "",
    "x86-64-v3": "abm avx2 bmi1 bmi2 f16c fma movbe",
    "x86-64-v4": "avx512bw avx512cd avx512dq avx512f avx512vl",
    "x86-64-v4-vnni": "avx512_vnni",
    "x86-64-v4-bf16": "avx512_bf16",
}


def _split_levels():
    if platform.machine() != "x86_64":
        return [platform.machine()], []
    present, levels = set(Path("/proc/cpuinfo").read_text().split()), list(_X86_FLAGS)
    for index, flags in enumerate(_X86_FLAGS.values()):
        if not present.issuperset(flags.split()):
            return levels[:index], levels[index:]
    return levels, []


PRESENT, MISSING = _split_levels()
