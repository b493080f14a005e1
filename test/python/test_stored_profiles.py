"""Every field of the stored profiles of version 1 keeps its meaning."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest

import spec_kernels as sk
from spec_kernels._commands.planner.commands import PLANNER

INPUTS = Path(__file__).parents[1] / "Inputs"


def test_the_cost_profile():
    profile = sk.CostProfile.load(INPUTS / "profile-1.json")
    assert profile.curves == (
        sk.CostCurve(batch=1, context=128, steps=[1, 1], draft_pass=0.7),
        sk.CostCurve(batch=1, context=32768, steps=[14, 14], draft_pass=0.7),
    )
    halfway = (128 + 32768) / 2
    assert profile.step_cost(1, 2, halfway).tolist() == [7.5] * 3
    assert profile.draft_cost(1, halfway) == pytest.approx(0.7)


def test_the_device_profile(tmp_path):
    path = INPUTS / "device-profile-1.json"
    stored = json.loads(path.read_text())
    (linear,), (attention,) = stored["linear"], stored["attention"]
    # One layer, whose four query heads share one head of keys and values.
    config = {"model_type": "llama", "hidden_size": 512, "intermediate_size": 1000}
    config |= {"num_hidden_layers": 1, "num_attention_heads": 4, "num_key_value_heads": 1}
    (tmp_path / "config.json").write_text(json.dumps(config | {"vocab_size": 2000}))
    weights, cached, calls = 512 * (2 * 512 + 2 * 128 + 3 * 1000 + 2000), 1000 * 2 * 128, 2

    batches = [1, 2, 4, 8, 16]
    options = ["--weights=int4", "--context=999", "--acceptance=0.8", "--max-depth=8", "--json"]
    options += [f"--device={path}", f"--batches={','.join(map(str, batches))}"]
    plan = json.loads(subprocess.check_output([PLANNER, tmp_path, *options]))
    assert all(
        plan["device"][key] == stored[key] for key in ("name", "bytes_per_second", "memory_bytes")
    )

    def look_up(curve, rows):
        past_the_end = max(1, rows / curve["rows"][-1])
        return np.interp(rows, curve["rows"], curve["seconds"]) * past_the_end

    # These steps come upon every point of both curves.
    for batch, found in zip(batches, plan["batches"], strict=True):
        expected = [
            weights * look_up(linear, batch * rows)
            + batch * cached * look_up(attention, 4 * rows)
            + calls * stored["call_seconds"]
            for rows in range(1, 10)
        ]
        assert [step["step_seconds"] for step in found["depths"]] == pytest.approx(expected)
