"""`spec-plan` finds a checkpoint's config, and prices each matrix at the bits that it states."""

import json
import os
import subprocess
import sys

import pytest

from spec_kernels.__main__ import main
from spec_kernels._commands.planner.commands import PLANNER
from test_planner import LLAMA as DENSE

OPTIONS = ["--device=h100", "--acceptance=0.8", "--batches=1", "--json"]
SPARSE = DENSE | {"n_routed_experts": 50, "n_shared_experts": 1, "num_experts_per_tok": 2}
# In millions, over all layers.
ATTENTION, UP, DOWN, TABLE, EXPERTS, ROUTERS = 40, 40, 20, 5, 3000, 0.5
MLP = UP + DOWN
LAYERS = ATTENTION + MLP


def plan(folder, config, *options):
    (folder / "config.json").write_text(json.dumps(config))
    return json.loads(subprocess.check_output([PLANNER, folder, *OPTIONS, *options]))


def count_millions(found):
    parts = found["model"]["weight_types"]
    return {(part["type"], part["bits"]): part["weights"] / 1e6 for part in parts}


def group(targets, bits, kind, **more):
    return {"targets": targets, "weights": {"num_bits": bits, "type": kind, **more}}


def compressed(*groups, ignore=("lm_head",)):
    named = {f"group_{i}": each for i, each in enumerate(groups)}
    return {"quant_method": "compressed-tensors", "config_groups": named, "ignore": ignore}


def modelopt(algorithm, **more):
    return {"quant_method": "modelopt", "quant_algo": algorithm, "ignore": ["lm_head"], **more}


def by_layer(**algorithms):
    return {
        f"model.language_model.layers.{i}.{name.replace('__', '.')}": {"quant_algo": algorithm}
        for i in range(10)
        for name, algorithm in algorithms.items()
    }


BF16, FP8, NVFP4, MXFP4 = ("bf16", 16), ("fp8", 8), ("fp4", 4.5), ("fp4", 4.25)


@pytest.mark.parametrize(
    ("settings", "format_"),
    [
        (modelopt("FP8"), FP8),
        (modelopt("NVFP4"), NVFP4),
        (modelopt("W4A8_MXFP4_FP8"), MXFP4),
        (modelopt("W4A16_AWQ", group_size=64), ("int4", 4.25)),
        (modelopt("W8A8_SQ_PER_CHANNEL"), ("int8", 8)),
        (compressed(group(["Linear"], 8, "float", group_size=None)), FP8),
        (compressed(group(["Linear"], 4, "float", group_size=16)), NVFP4),
        (compressed(group(["Linear"], 4, "int", group_size=128)), ("int4", 4.125)),
        (compressed(group(["Linear"], 4, "int", group_size=32, symmetric=False)), ("int4", 4.625)),
        ({"quant_method": "gptq", "bits": 3, "group_size": -1}, ("int3", 3)),
        ({"quant_method": "awq", "bits": 4, "group_size": 128}, ("int4", 4 + 20 / 128)),
        ({"quant_method": "bitsandbytes", "load_in_4bit": True}, ("int4", 4.5)),
        ({"quant_method": "fp8", "weight_block_size": [128, 128]}, FP8),
    ],
)
def test_layers_have_the_stated_bits_and_the_tables_stay(tmp_path, settings, format_):
    found = plan(tmp_path, DENSE | {"quantization_config": settings})
    assert count_millions(found) == {format_: LAYERS, BF16: 2 * TABLE}
    assert found["model"]["weight_type"] == format_[0]
    assert found["model"]["weight_bytes"] == 1e6 * (LAYERS * format_[1] / 8 + 4 * TABLE)


FP8_WITH_FP4_EXPERTS = {MXFP4: EXPERTS, FP8: LAYERS, BF16: 2 * TABLE + ROUTERS}


@pytest.mark.parametrize(
    ("model", "settings", "millions"),
    [
        (
            DENSE,
            compressed(group(["Linear"], 8, "float"), ignore=[r"re:model\.layers\.(?:0|\d\d)\."]),
            {FP8: 0.9 * LAYERS + TABLE, BF16: 0.1 * LAYERS + TABLE},
        ),
        (
            DENSE,
            compressed(
                group(["Linear"], 4, "float", group_size=16), group(["re:.*down_proj$"], 8, "float")
            ),
            {NVFP4: ATTENTION + UP, FP8: DOWN, BF16: 2 * TABLE},
        ),
        (
            SPARSE,
            modelopt(
                "MIXED_PRECISION",
                quantized_layers=by_layer(
                    mlp__experts="W4A16_NVFP4", self_attn__q_proj="FP8", self_attn__o_proj="FP8"
                ),
            ),
            {NVFP4: EXPERTS, FP8: ATTENTION, BF16: MLP + 2 * TABLE + ROUTERS},
        ),
        (
            SPARSE,
            {"quant_method": "mxfp4", "modules_to_not_convert": ["model.layers.*.self_attn"]},
            {MXFP4: EXPERTS + MLP, BF16: ATTENTION + 2 * TABLE + ROUTERS},
        ),
        (SPARSE | {"expert_dtype": "fp4"}, {"quant_method": "fp8"}, FP8_WITH_FP4_EXPERTS),
        (SPARSE, {"quant_method": "fp8", "expert_dtype": "fp4"}, FP8_WITH_FP4_EXPERTS),
        (
            SPARSE | {"expert_dtype": "fp4"},
            modelopt(
                "MIXED_PRECISION",
                quant_method="fp8",
                quantized_layers=by_layer(ffn__experts="NVFP4"),
                ignore=["*.attn.*"],
            ),
            {NVFP4: EXPERTS, FP8: LAYERS, BF16: 2 * TABLE + ROUTERS},
        ),
    ],
)
def test_parts_of_a_model_have_their_own_bits(tmp_path, model, settings, millions):
    assert count_millions(plan(tmp_path, model | {"quantization_config": settings})) == millions


def test_a_step_reads_each_part_at_its_own_size(tmp_path):
    config = SPARSE | {"expert_dtype": "fp4", "quantization_config": {"quant_method": "fp8"}}
    found = plan(tmp_path, config, "--depth=0", "--context=0")
    millions = EXPERTS * 2 / 50 * 4.25 / 8 + LAYERS + 2 * (TABLE + ROUTERS)
    assert found["step_bytes"] == pytest.approx(1e6 * millions, rel=1e-3)


def test_the_options_replace_what_a_config_states(tmp_path):
    config = DENSE | {"quantization_config": modelopt("NVFP4", kv_cache_quant_algo="FP8")}
    assert plan(tmp_path, config)["model"]["kv_type"] == "fp8"
    assert plan(tmp_path, config, "--kv=f16")["model"]["kv_type"] == "f16"
    unknown = DENSE | {"quantization_config": {"quant_method": "exl2", "bits": 4.25}}
    assert count_millions(plan(tmp_path, unknown, "--weights=fp8")) == {FP8: LAYERS + 2 * TABLE}


GPTQ, MLX = {"quant_method": "gptq", "bits": 4, "group_size": -1}, {"bits": 4, "group_size": 64}


@pytest.mark.parametrize(
    ("stated", "field"),
    [
        ({"quantization_config": GPTQ | {"dynamic": {"-:.*mlp.*": {}}}}, "dynamic"),
        ({"quantization": MLX}, "quantization"),
        ({"quantization": MLX, "quantization_config": MLX}, "quantization"),
    ],
)
def test_settings_that_are_not_read_ask_for_a_type(tmp_path, capfd, stated, field):
    with pytest.raises(subprocess.CalledProcessError):
        plan(tmp_path, DENSE | stated)
    assert f"{field}' is of a kind that the planner lacks" in capfd.readouterr().err
    found = plan(tmp_path, DENSE | stated, "--weights=fp8")
    assert count_millions(found) == {FP8: LAYERS + 2 * TABLE}


@pytest.mark.parametrize("dynamic", [None, {}])
def test_gptq_may_have_no_dynamic_patterns(tmp_path, dynamic):
    found = plan(tmp_path, DENSE | {"quantization_config": GPTQ | {"dynamic": dynamic}})
    assert count_millions(found) == {("int4", 4): LAYERS, BF16: 2 * TABLE}


def test_a_pattern_that_is_not_understood_is_refused(tmp_path, capfd):
    settings = compressed(group(["Linear"], 8, "float"), ignore=["re:(?!.*mlp)"])
    with pytest.raises(subprocess.CalledProcessError):
        plan(tmp_path, DENSE | {"quantization_config": settings})
    assert "'quantization_config.ignore' holds 're:(?!.*mlp)'" in capfd.readouterr().err


@pytest.fixture
def run_offline(tmp_path):
    """Runs the installed command on a cache of the Hub that has two models."""
    beside = {"quantization": {"quant_algo": "NVFP4", "exclude_modules": ["lm_head"]}}
    models = {
        "maker--large": {"config.json": DENSE, "hf_quant_config.json": beside},
        "small": {"config.json": DENSE | {"num_hidden_layers": 1}},
    }
    for name, files in models.items():
        folder, commit = tmp_path / f"models--{name}", "1" * 40
        for made in (folder / "refs", folder / "snapshots" / commit):
            made.mkdir(parents=True)
        (folder / "refs/main").write_text(commit)
        for file, contents in files.items():
            (folder / "snapshots" / commit / file).write_text(json.dumps(contents))

    def run(*arguments):
        command = [
            sys.executable,
            "-c",
            "from spec_kernels._commands.tools import spec_plan; spec_plan()",
        ]
        environment = os.environ | {"HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "1"}
        return subprocess.run(
            [*command, *OPTIONS, *arguments], capture_output=True, text=True, env=environment
        )

    return run


def test_a_target_and_a_drafter_are_found_by_their_names_on_the_hub(run_offline):
    found = json.loads(run_offline("maker/large", "--kv", "fp8", "--draft", "small").stdout)
    assert count_millions(found) == {NVFP4: LAYERS, BF16: 2 * TABLE}
    assert (found["drafter"]["name"], found["drafter"]["weights"]) == ("small", 20e6)

    missing = run_offline("maker/absent")
    assert missing.returncode == 1
    assert missing.stderr.startswith("spec-plan: error: 'maker/absent' is no file, and the Hub")
    misspelt = run_offline("small", "--draft", "eagel").stderr
    assert "--draft takes ngram, self, mtp, eagle or a model. 'eagel' is no file" in misspelt


def test_a_plan_that_nests_too_deep_is_not_plotted(tmp_path, capsys):
    path = tmp_path / "plan.json"
    for depth in 101, 100_000:
        path.write_text("[" * depth + "]" * depth)
        assert main(["plot", str(path), "-o", str(tmp_path / "plan.svg")]) == 1
        assert "it nests more than 100 deep" in capsys.readouterr().err
