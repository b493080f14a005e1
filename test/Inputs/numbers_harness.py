"""Runs the cases of a numeric lit test on every back end.

A case prints the reference's outputs, for FileCheck, and fails unless each CPU level and each GPU
form agrees with them. The GPU forms run on the simulator under several orders of warps and blocks,
and must also agree with each other exactly. lit names the levels that this machine lacks.

With SPEC_TEST_EMULATION, the folder that Runtime/aarch64.test builds, AArch64 is the only back end.
"""

import json
import math
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import cpu_levels
import npy

GPU_FORMS = {"split": ["--split-vocabulary=1", "--split-batch=4096"], "whole": ["--split-batch=0"]}
EMULATION = os.environ.get("SPEC_TEST_EMULATION")

# These levels have code of their own for a few ops only.
_DOT_LEVELS = {
    "x86-64-v4-vnni": ["spec.linear", "spec.grouped_linear"],
    "x86-64-v4-bf16": ["spec.linear", "spec.grouped_linear", "spec.tree_attention"],
}


def logs(*probabilities):
    return [math.log(p) if p else -math.inf for p in probabilities]


def only(token, size):
    """Returns logits that allow one token."""
    return logs(*(t == token for t in range(size)))


def bitmask(allowed, size):
    """Returns the int32 words that allow these tokens."""
    words = [0] * math.ceil(size / 32)
    for token in allowed:
        words[token // 32] |= 1 << token % 32
    return [word - 2**32 * (word >> 31) for word in words]


def print_shares(label, values, candidates):
    """Prints how often each candidate is among the values, to one decimal."""
    shares = (
        f"{values.count(c) / len(values):.1f}" if c in values else "never" for c in candidates
    )
    print(f"{label}:", *shares)


def call(*command, **environment):
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


def succeed(result):
    if result.returncode != 0:
        sys.exit(f"{' '.join(map(str, result.args))} failed:\n{result.stderr}")
    return result.stdout


def parse(printed):
    """Returns the arrays that spec-run printed, by name."""
    lines = printed.splitlines()
    pairs = (line.split(" = ") for line in lines if " = " in line)
    return {
        name: json.loads(value.replace("inf", "Infinity").replace("nan", "NaN"))
        for name, value in pairs
    }


def read_source(name, **replacements):
    """Returns a source in this folder, with each $NAME replaced."""
    text = Path(__file__).with_name(name).read_text()
    for key, value in {"FLOAT": "f32", **replacements}.items():
        text = text.replace(f"${key}", str(value))
    return text


def list_cpus(source):
    """Returns the environment in which spec-run takes each CPU level that this source has."""
    if EMULATION:
        guest = f"qemu-aarch64 -cpu cortex-a53 -L /usr/aarch64-linux-gnu {EMULATION}/guest"
        return {"aarch64": {"LD_PRELOAD": f"{EMULATION}/host.so", "GUEST": guest}}
    return {
        level: {"SPEC_CPU_TARGET": level}
        for level in cpu_levels.PRESENT
        if level not in _DOT_LEVELS or any(op in source for op in _DOT_LEVELS[level])
    }


class Kernels:
    """The libraries of one source, for every back end.

    `source` is MLIR text, or the name of a file in this folder.
    """

    gpu_forms = GPU_FORMS

    def __init__(self, source, depths=4, rows=8, fuse=True, gpu="sm_90", **replacements):
        self.scratch = tempfile.TemporaryDirectory()
        self.folder = Path(self.scratch.name)
        self.source = self.folder / "kernels.mlir"
        is_file = source.endswith(".mlir")
        self.source.write_text(read_source(source, **replacements) if is_file else source)
        self.cpus = list_cpus(self.source.read_text())
        self.gpu = gpu
        if EMULATION:
            self.gpu_forms = {}
        common = [
            f"--depths={depths}",
            f"--rows={rows}",
            f"--fuse={str(fuse).lower()}",
            "--ptxas=none",
        ]
        builds = {form: [f"--target={gpu}", *flags] for form, flags in self.gpu_forms.items()}
        builds["cpu"] = ["--target=aarch64" if EMULATION else "--target=cpu"]
        for name, flags in builds.items():
            succeed(call("spec-compile", self.source, *common, *flags, "-o", self.library(name)))

    def library(self, name):
        return self.folder / f"{name}.so"

    def run(self, name, entry=None, near_ties=0, show=True, warp_orders=3, **inputs):
        """`near_ties` is how many requests may be too close to call for the reference.

        A case that is slow to simulate may ask for fewer `warp_orders`. Afterwards, `printed`
        holds what each back end gave.
        """
        for input_name, value in inputs.items():
            npy.save(self.folder / f"{input_name}.npy", value)
        arguments = [f"{input_name}={self.folder / input_name}.npy" for input_name in inputs]
        arguments += [f"--entry={entry}"] if entry else []

        def check(result):
            output = succeed(result)
            if int(output.split("agree, ")[1].split()[0]) > near_ties:
                sys.exit(f"{name}: too many near-ties:\n{output}")
            return output

        self.printed = {}
        for level, settings in self.cpus.items():
            command = ["spec-run", self.library("cpu"), "--check", *arguments]
            self.printed[level] = check(call(*command, **settings))
        outputs = set()
        for form in self.gpu_forms:
            command = ["spec-run", self.library(form), "--check", "--device=sim", *arguments]
            for order in ["2", "1", "0"][:warp_orders]:
                settings = {"SPEC_SIM_SEED": order, "SPEC_SIM_DEVICE": self.gpu}
                outputs.add(check(call(*command, **settings, SPEC_SIM_PERTURB="1")))
        if len(outputs) > 1:
            sys.exit(f"{name}: the GPU forms disagree:\n" + "\n".join(outputs))
        if outputs:
            self.printed["gpu"] = outputs.pop()

        reference = succeed(call("spec-run", self.source, "--device=reference", *arguments))
        print(f"case {name}\n{reference if show else ''}", flush=True)
        return parse(reference)
