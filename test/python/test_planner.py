"""`spec-plan`, against published figures, brute force and transformers' own models."""

import itertools
import json
import re
import subprocess
from pathlib import Path

import pytest
import torch
import transformers

import spec_kernels as sk
from spec_kernels.__main__ import main
from spec_kernels._commands.planner.commands import PLANNER
from spec_kernels._jit.cache import COMPILER

ROOT = Path(__file__).parents[2]
QWEN = ROOT / "examples/qwen3.5-27b.json"
LLAMA = {
    "model_type": "llama",
    "hidden_size": 1000,
    "intermediate_size": 2000,
    "num_hidden_layers": 10,
    "num_attention_heads": 10,
    "vocab_size": 5000,
}
FAMILIES = [
    name
    for strings in re.findall(
        r'^    Family\(((?:"[\w ]+"\s*)+)', (ROOT / "lib/Model/Families.cpp").read_text(), re.M
    )
    for name in re.findall(r"\w+", strings)
]


def run(*arguments):
    return subprocess.run([PLANNER, *map(str, arguments)], capture_output=True, text=True)


def plan(*arguments):
    result = run(*arguments, "--json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.fixture
def write(tmp_path):
    def write_config(config, encoding="utf-8"):
        (tmp_path / "config.json").write_text(json.dumps(config), encoding)
        return tmp_path

    return write_config


@pytest.mark.parametrize(
    ("acceptance", "depth", "operations", "speedup"),
    [
        (0.6, 2, 1.53, 1.96),
        (0.7, 3, 1.58, 2.53),
        (0.8, 2, 1.23, 2.44),
        (0.8, 5, 1.63, 3.69),
        (0.9, 2, 1.11, 2.71),
        (0.9, 10, 1.60, 6.86),
    ],
)
def test_table_1_of_leviathan_et_al(acceptance, depth, operations, speedup):
    found = plan("--acceptance", acceptance, "--depth", depth, "--draft-cost", 0)
    assert (round(found["operations"], 2), round(found["speedup"], 2)) == (operations, speedup)


@pytest.mark.parametrize(("cost", "depth", "gain"), [(0.05, 4, 1.921), (0.2, 2, 1.4), (0.7, 0, 1)])
def test_the_best_depth_follows_the_drafters_cost(cost, depth, gain):
    found = plan("--acceptance=0.6", "--draft-cost", cost)
    assert (found["depth"], round(found["speedup"], 3)) == (depth, gain)


def test_a_roofline_worked_by_hand(write):
    weights = 10 * (4 * 1000 * 1000 + 3 * 1000 * 2000) + 5000 * 1000
    device = ["--bandwidth=100", "--tflops=2", "--context=0"]
    found = plan(write(LLAMA), *device, "--acceptance=0.5", "--depth=4", "--batches=1,40")
    assert (found["model"]["active_weights"], found["ridge_rows"]) == (weights, 20)
    alone, crowded = found["batches"]
    assert alone["step_seconds"] == pytest.approx(2 * weights / 100e9, rel=1e-3)
    assert alone["speedup"] == pytest.approx(31 / 16, rel=1e-3)
    assert alone["wasted_tokens"] == pytest.approx(5 - 31 / 16)
    assert crowded["step_seconds"] == pytest.approx(2 * weights * 200 / 2e12, rel=1e-2)
    assert crowded["speedup"] == pytest.approx(31 / 16 / 5, rel=1e-2)

    found = plan(write(LLAMA), *device, "--acceptance=0.5", "--batches=64")
    # One draft gives 1.5 tokens, and costs 2B / 20 plain steps.
    assert found["stops_paying_at_batch"] in (15, 16)
    table = sk.DepthTable(found["num_speculative_tokens_per_batch_size"])
    # Nine drafts are free at batch 2, but six come within 1% of their gain.
    assert [table.depth(batch) for batch in (2, 5, 10, 16, 64)] == [6, 3, 1, 0, 0]


def test_a_depth_that_does_not_fit_is_not_advised(write):
    options = [write(LLAMA), "--device=h100", "--acceptance=0.8", "--draft=self", "--batches=1"]
    assert plan(*options)["batches"][0]["depth"] > 0
    # The target takes 0.24 GiB with its cache, and the drafter another 0.09.
    assert plan(*options, "--memory=0.28")["batches"][0]["depth"] == 0
    assert "From batch 1 the device's memory limits" in run(*options, "--memory=0.28").stdout


def count_tokens(parents, rates):
    chances = [1.0]
    for token, parent in enumerate(parents):
        rank = parents[:token].count(parent)
        chances.append(chances[parent] * (rates[rank] if rank < len(rates) else 0))
    return sum(chances)


@pytest.mark.parametrize("rates", [(0.5, 0.25, 0.1), (0.8, 0.1), (0.3, 0.3, 0.3)])
def test_the_best_tree_is_that_of_brute_force(rates):
    every_tree = itertools.product(*(range(token + 1) for token in range(7)))
    best = max(count_tokens(parents, rates) for parents in every_tree)
    found = plan("--acceptance", ",".join(map(str, rates)), "--max-drafts=7", "--draft-cost=0")
    tree = found["batches"][0]["tree"]
    assert tree["tokens_per_step"] == pytest.approx(best)
    assert count_tokens(tree["parents"], rates) == pytest.approx(best)


def test_the_best_tree_compiles():
    tree = plan("--acceptance=0.5,0.3", "--max-drafts=6")["batches"][0]["tree"]
    source = f"""
        func.func @accept(%p: tensor<?x?x9xf32>, %drafts: tensor<?x?xi32>, %ids: tensor<?xi32>)
            -> tensor<?x?xi32> {{
          %0:4 = spec.accept match target(%p : tensor<?x?x9xf32>) drafts(%drafts : tensor<?x?xi32>)
              rng(%ids, %ids : tensor<?xi32>, tensor<?xi32>) tree({tree["attribute"]})
          return %0#0 : tensor<?x?xi32>
        }}"""
    command = [COMPILER, "-", "--depths=6", "--emit=mlir", "--target=sm_90", "-o", "-"]
    result = subprocess.run(command, input=source, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


# Some types have no usable defaults.
SETTINGS = {
    "deepseek_v2": {"num_experts_per_tok": 6},
    "ministral": {"head_dim": 128},
    "nemotron": {"num_key_value_heads": 8},
}


@pytest.mark.parametrize("family", FAMILIES)
def test_weights_are_counted_as_transformers_builds_them(family, tmp_path):
    config = transformers.AutoConfig.for_model(family, **SETTINGS.get(family, {}))
    config.save_pretrained(tmp_path)
    with torch.device("meta"):
        model = transformers.AutoModelForCausalLM.from_config(config)
    matrices = sum(
        w.numel() for name, w in model.named_parameters() if w.ndim > 1 and "bias" not in name
    )
    found = plan(tmp_path, "--device=h100", "--acceptance=0.8", "--batches=1", "--weights=bf16")
    assert found["model"]["weights"] == pytest.approx(matrices, rel=1e-3)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_nested_config_reads_like_a_flat_one(write, encoding):
    options = ["--device=a100", "--acceptance=0.8", "--batches=1"]
    flat = plan(write(LLAMA), *options)
    assert plan(write({"model_type": "llava", "text_config": LLAMA}, encoding), *options) == flat


def test_experts_make_deep_drafts_dear(write):
    experts = {"model_type": "mixtral", "num_local_experts": 64, "num_experts_per_tok": 2}
    experts["num_key_value_heads"] = LLAMA["num_attention_heads"]
    options = ["--device=h100", "--acceptance=0.8", "--batches=1", "--depth=4"]
    assert plan(write(LLAMA), *options)["speedup"] > 3.3
    assert plan(write(LLAMA | experts), *options)["speedup"] < 1.1


@pytest.mark.parametrize(
    ("changes", "option", "message"),
    [
        ({"hidden_size": None}, "--json", "'hidden_size'"),
        ({"vocab_size": "many"}, "--json", "'vocab_size'"),
        ({"num_hidden_layers": -1}, "--json", "'num_hidden_layers'"),
        ({"num_key_value_heads": 3}, "--json", "must divide the 10 attention heads"),
        ({"model_type": "qwen2", "layer_types": ["rwkv"] * 10}, "--json", "holds 'rwkv'"),
        ({"is_encoder_decoder": True}, "--json", "decoder-only"),
        ({"quantization_config": {"quant_method": "hqq"}}, "--json", "--weights"),
        ({}, "--weights=int3", "'int3' is none of f32"),
        ({}, "--acceptance=0.3", "must sum to at most 1"),
        ({}, "--batches=0", "--batches must be from 1 to 16384"),
        ({}, "--draft=medusa", "--draft is ngram, self, mtp, eagle or a config"),
    ],
)
def test_a_wrong_field_or_option_is_named(write, changes, option, message):
    result = run(write(LLAMA | changes), "--device=h100", "--acceptance=0.8", option)
    assert (result.returncode, result.stdout) == (1, "")
    assert message in result.stderr


def test_the_manual_shows_what_the_planner_prints():
    page = (ROOT / "docs/commands.md").read_text()
    examples = re.findall(r"```console\n\$ spec-plan (.*?[^\\])\n(.*?)```", page, re.S)
    assert len(examples) == page.count("$ spec-plan") > 0
    for command, shown in examples:
        words = command.replace("\\\n", " ").replace("examples/", f"{ROOT}/examples/").split()
        assert run(*words).stdout == shown
        assert shown.startswith("Predicted")


def test_this_machine_is_measured_planned_and_plotted(write, tmp_path):
    profile, saved, picture = (tmp_path / name for name in ("cpu.json", "plan.json", "plan.svg"))
    quick = ["--weights", "bf16", "--head-sizes", "64", "--megabytes", "1", "--rounds", "1"]
    assert main(["measure", "-o", str(profile), *quick]) == 0
    found = plan(write(LLAMA), "--device", profile, "--acceptance=0.8", "--batches=1,8")
    assert found["device"]["measured"]
    saved.write_text(json.dumps(found))
    assert main(["plot", str(saved), "-o", str(picture)]) == 0
    assert "redict" in picture.read_text()
    assert main(["plot", str(profile), "-o", str(picture)]) == 1


def test_a_profile_of_version_1_opens():
    profile = ROOT / "test/Inputs/device-profile-1.json"
    found = plan(QWEN, "--device", profile, "--weights=int4", "--acceptance=0.8", "--batches=1")
    assert (
        found["device"]["bytes_per_second"] == json.loads(profile.read_text())["bytes_per_second"]
    )
