"""The tests run on the very ends of the ranges that the package asks for."""

import os
from importlib import metadata

import torch
import transformers
from packaging.requirements import Requirement
from packaging.version import Version


def find_bound(name, operator):
    requirements = map(Requirement, metadata.requires("spec-kernels"))
    (specifiers,) = (own.specifier for own in requirements if own.name == name)
    (bound,) = (own.version for own in specifiers if own.operator == operator)
    return Version(bound)


def test_these_are_the_oldest_or_the_newest_versions_allowed():
    if os.environ.get("SPEC_TEST_OLDEST"):
        assert Version(transformers.__version__) == find_bound("transformers", ">=")
        assert Version(Version(torch.__version__).base_version) == find_bound("torch", ">=")
    else:
        assert Version(transformers.__version__) == find_bound("transformers", "<=")
