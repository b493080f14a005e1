# RUN: rm -rf %t && mkdir %t && cd %t
# RUN: %cc -shared -fPIC %S/../Inputs/openmp.c %S/../Inputs/proc_files.c -ldl -o machine.so
# RUN: sed 's/$V/50257/g; s/$FLOAT/f32/g' %S/../Inputs/draft.mlir > draft.mlir
# RUN: spec-compile draft.mlir -o draft.so
# RUN: %python %s | FileCheck %s --match-full-lines
"""On a machine of 64 CPUs, kernels take as many threads as the control groups' quota allows."""

import re
import shutil
from pathlib import Path

import npy
from numbers_harness import call, succeed

TOP = Path("control groups").absolute()
npy.save("logits.npy", [[0.0] * 50257])


def mount(folder, kind, root="/"):
    point = str(TOP / folder).replace(" ", r"\040")
    return f"30 20 0:25 {root} {point} rw,relatime shared:4 - {kind}\n"


def v1(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": quota, f"{folder}/cpu.cfs_period_us": 50_000}


def show(label, groups, mounts, files, **environment):
    shutil.rmtree(TOP, ignore_errors=True)
    for name, contents in files.items():
        (TOP / name).parent.mkdir(parents=True, exist_ok=True)
        (TOP / name).write_text(f"{contents}\n")
    Path("cgroup").write_text(groups)
    Path("mountinfo").write_text("20 1 8:1 / / rw - ext4 /dev/sda1 rw\n" + mounts)
    inputs = ["logits=logits.npy", "temperature=1", "seeds=0", "positions=0", "slot=0"]
    printed = succeed(
        call("spec-run", "draft.so", *inputs, LD_PRELOAD="./machine.so", **environment)
    )
    print(f"{label}:", *set(re.findall(r"with (\d+) threads", printed)) or [1])


V2 = mount("all", "cgroup2 cgroup2 rw")
# CHECK: no quota: 64
show("no quota", "0::/\n", V2, {"all/cpu.max": "max 100000"})
# CHECK-NEXT: two and a half: 3
show("two and a half", "0::/\n", V2, {"all/cpu.max": "250000 100000"})
# CHECK-NEXT: half: 1
show("half", "0::/\n", V2, {"all/cpu.max": "50000 100000"})
# CHECK-NEXT: more than there are: 64
show("more than there are", "0::/\n", V2, {"all/cpu.max": "9000000 100000"})
# CHECK-NEXT: an ancestor's: 4
quotas = {"all/pod/cpu.max": "400000 100000", "all/pod/app/cpu.max": "800000 100000"}
show("an ancestor's", "0::/pod/app\n", V2, quotas | {"all/other/cpu.max": "200000 100000"})
# CHECK-NEXT: chosen by the user: 64
show("chosen by the user", "0::/pod/app\n", V2, quotas, OMP_NUM_THREADS="64")

GROUPS = "5:cpuset:/other\n4:cpu,cpuacct:/docker/1/app\n0::/\n"
CPU, CPUSET = "cgroup cgroup rw,cpu,cpuacct", mount("cpuset", "cgroup cgroup rw,cpuset")
# CHECK-NEXT: version 1: 6
quotas = v1("cpu", -1) | v1("cpu/docker/1", 300_000) | v1("cpu/other", 1) | v1("cpuset", 1)
show("version 1", GROUPS, CPUSET + mount("cpu", CPU) + V2, quotas)
# CHECK-NEXT: from inside a container: 5
quotas = v1("cpu", 400_000) | v1("cpu/app", 250_000)
show("from inside a container", GROUPS, mount("cpu", CPU, root="/docker/1"), quotas)
# CHECK-NEXT: another container's: 64
show("another container's", GROUPS, mount("cpu", CPU, root="/docker/2"), quotas)
# CHECK-NEXT: malformed: 64
show("malformed", "\n0:\n0::/\n", " - \nx - cgroup2\n" + V2, {"all/cpu.max": "5 0"})
