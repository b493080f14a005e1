# RUN: %python %s moving 0 24 | FileCheck %s -DCOUNT=24
# RUN: %python %s computing 0 6 | FileCheck %s -DCOUNT=6
"""Random programs agree with the reference on every back end, and fusing them changes no bits.

The arguments are the kind of program, its first seed and the number of seeds.
"""

import random
import sys

from linear_harness import LinearKernels
from random_programs import ComputingProgram, MovingProgram

kind, num_steps = {"moving": (MovingProgram, 8), "computing": (ComputingProgram, 5)}[sys.argv[1]]
first, count = map(int, sys.argv[2:])

programs = []
for seed in range(first, first + count):
    random.seed(seed)
    programs.append(kind(f"seed_{seed}", num_steps))
source = "".join(program.source for program in programs)
builds = [LinearKernels(source, depths=1, rows=2, fuse=fuse) for fuse in (True, False)]

for program in programs:
    for kernels in builds:
        kernels.run(program.name, entry=program.name, **program.inputs)
    fused, unfused = (kernels.printed for kernels in builds)
    if fused != unfused:
        sys.exit(f"fusing changes the bits of this program:\n{program.source}")
print(f"{len(programs)} programs agree")
# CHECK: [[COUNT]] programs agree
