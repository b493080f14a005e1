"""What the tests of installing share."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
ENGINE = ROOT / "examples" / "engine"
PIP = [sys.executable, "-m", "pip", "--disable-pip-version-check"]


def run(*command, status=0, merges_errors=True, **options):
    """Returns a command's output, by default with its errors, after checking its exit status."""
    errors = subprocess.STDOUT if merges_errors else subprocess.PIPE
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=errors, text=True, **options)
    assert result.returncode == status, result.stdout + (result.stderr or "")
    return result.stdout


@dataclass(frozen=True)
class Installation:
    """A fresh environment with nothing but the package and what it requires."""

    home: Path

    @classmethod
    def create(cls, home, *arguments):
        run(sys.executable, "-m", "venv", "--without-pip", home / "venv")
        run(*PIP, "--python", home / "venv/bin/python", "install", *arguments)
        return cls(home)

    @property
    def package(self):
        [folder] = self.home.glob("venv/lib/python*/site-packages/spec_kernels")
        return folder

    def run(self, program, *arguments, variables=None, **options):
        """Runs one of its programs outside the checkout, where no other can be found."""
        bare = {"HOME": str(self.home), "PATH": "", "CUDA_HOME": os.devnull, **(variables or {})}
        program = self.home / "venv/bin" / program
        return run(program, *arguments, cwd=self.home, env=bare, **options)
