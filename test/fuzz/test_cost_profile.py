"""A cost profile is refused with a ValueError, or else gives costs that the scheduler takes.

SPEC_FUZZ_EXAMPLES asks for so many random examples, in place of a few fixed ones.
"""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import spec_kernels as sk

SEED = (Path(__file__).parents[1] / "Inputs/profile-1.json").read_bytes()
EXAMPLES = int(os.environ.get("SPEC_FUZZ_EXAMPLES", 0))
fuzz = settings(
    max_examples=EXAMPLES or 100, derandomize=not EXAMPLES, deadline=None, database=None
)

numbers = st.integers() | st.floats() | st.floats(2.0**-126, 2.0**127)
values = st.recursive(
    numbers | st.none() | st.booleans() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=4,
)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz") / "profile.json"


def check(path, contents):
    path.write_bytes(contents)
    refusal = None
    try:
        profile = sk.CostProfile.load(path)
    except ValueError as error:
        refusal = str(error)
    if refusal:
        assert refusal.startswith(f"cannot read the cost profile {path}: ")
        return
    with np.errstate(over="raise", invalid="raise"):
        for batch, context in (1, 0), (3, 1000), (64, 2**30):
            costs = profile.step_cost(batch, 8, context)
            assert np.isfinite(costs).all()
            assert (costs > 0).all()
            assert 0 <= profile.draft_cost(batch, context) <= np.finfo(np.float32).max


def list_places(node):
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from list_places(node[key])


@fuzz
@given(data=st.data())
def test_changed_values(path, data):
    profile = json.loads(SEED)
    for _ in range(data.draw(st.integers(1, 3))):
        places = list(list_places(profile))
        parent, key = places[-data.draw(st.integers(1, len(places)))]
        parent[key] = data.draw(numbers | values)
    check(path, json.dumps(profile).encode())


@fuzz
@given(start=st.integers(0, len(SEED)), length=st.integers(0, 12), new=st.binary(max_size=4))
def test_changed_bytes(path, start, length, new):
    check(path, SEED[:start] + new + SEED[start + length :])


@pytest.mark.parametrize(("near", "far"), [(1, 1e38), (1e30, 1e-30)])
def test_costs_stay_in_the_range_of_f32(path, near, far):
    curves = [sk.CostCurve(1, 0, [near] * 2, near), sk.CostCurve(1, 1000, [far] * 2, far)]
    sk.CostProfile(curves).save(path)
    check(path, path.read_bytes())
