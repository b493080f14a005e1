"""`spec-kernels export`, and all that runs its folder."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import safetensors.torch
import torch
import transformers

import spec_kernels as sk
from exports import THIS_CPU, export, run_without_torch, save_chat_model
from mtp_heads import save_with_head
from random_models import draw_tokens, make_model
from spec_kernels.__main__ import main
from spec_kernels._commands.text.codec import Codec
from spec_kernels._commands.text.exported_tokenizer import _make_codec, describe_codec
from spec_kernels._commands.tools import PREFIX
from test_docs import ROOT, find_blocks
from test_hybrid import DENSE, make_pair

PROMPT = draw_tokens(70).tolist()
SIMULATOR = PREFIX / "lib/libspec_simulator.so"


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    return save_chat_model(tmp_path_factory.mktemp("checkpoint"))


@pytest.fixture(scope="module")
def exported(checkpoint, tmp_path_factory):
    """The model drafts for itself, so that drafts pass."""
    folder, options = tmp_path_factory.mktemp("export") / "é b", ["--draft-weights=f32"]
    return export(checkpoint, folder, f"--draft={checkpoint}", *options, target=f"{THIS_CPU},sm_90")


def generate(folder, *options, prompt=PROMPT, driver=None):
    command = [PREFIX / "bin/spec-generate", folder, "--tokens", ",".join(map(str, prompt))]
    environment = {"SPEC_CUDA_DRIVER": str(driver or "")}
    return subprocess.run([*command, *options], env=environment, capture_output=True, text=True)


def read_ids(run):
    assert run.returncode == 0, run.stderr
    return [int(token) for token in run.stdout.split(",")]


def continue_greedily(checkpoint, count, prompt=PROMPT):
    model = transformers.AutoModelForCausalLM.from_pretrained(checkpoint)
    ids = torch.tensor([prompt])
    return model.generate(ids, attention_mask=ids >= 0, max_new_tokens=count)[
        0, len(prompt) :
    ].tolist()


@pytest.mark.parametrize("depth", ["auto", "0", "7"])
def test_spec_generate_gives_transformers_tokens(checkpoint, exported, depth):
    assert read_ids(generate(exported, "--depth", depth)) == continue_greedily(checkpoint, 32)


def test_spec_generate_samples_as_python_does_and_links_no_llvm(checkpoint, exported):
    options = {"sampling": sk.Sampling(0.8, 20, 0.9), "seed": 5, "max_new_tokens": 32}
    expected = sk.generate(sk.load(checkpoint), [PROMPT], **options).sequences[0, 70:].tolist()
    flags = "--temperature=0.8", "--top-k=20", "--top-p=0.9", "--seed=5"
    assert read_ids(generate(exported, *flags)) == expected
    needed = subprocess.check_output(["ldd", PREFIX / "bin/spec-generate"], text=True)
    assert "libspec_engine" in needed
    assert not re.search("LLVM|MLIR|python[.0-9]*\\.so|spec_tools", needed)


def test_on_a_gpu_a_step_is_one_upload_one_graph_and_one_copy_back(checkpoint, exported, tmp_path):
    driver, source = tmp_path / "libcuda.so", ROOT / "test/Inputs/logging_driver.c"
    linking = "-Wl,--no-as-needed", SIMULATOR, f"-Wl,-rpath,{SIMULATOR.parent}"
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", driver, *linking], check=True)
    options = "--depth=2", "--max-new-tokens=21", "--cache-bytes=1000000"
    run = generate(exported, "--device=cuda", *options, prompt=PROMPT[:4], driver=driver)
    assert read_ids(run) == continue_greedily(checkpoint, 21, PROMPT[:4])
    # The first step of a shape launches its kernels, and the second captures them.
    assert re.fullmatch("U+k+(Uk+D){2}Uk+GD(UGD){4}", run.stderr), run.stderr


def test_spec_generate_runs_on_the_simulator(checkpoint, exported):
    run = generate(exported, "--device=sim", "--depth=1", "--max-new-tokens=4", prompt=[4, 5])
    assert read_ids(run) == continue_greedily(checkpoint, 4, [4, 5])


GPU_REQUESTS = """
import json, sys
import spec_kernels as sk

prompt = json.loads(sys.argv[2])
with sk.Engine(sys.argv[1], depth=2, device=sys.argv[3], cache_bytes=1 << 20) as engine:
    options = {"max_new_tokens": 4, "sampling": sk.Sampling(0, repetition_penalty=1.5)}
    first = engine.submit(prompt, top_logprobs=2, **options).result()
    later = [engine.submit(own, **options) for own in (prompt + first.tokens, prompt[:2])]
    answers = first, *(request.result() for request in later)
    print(json.dumps([[own.tokens, own.cached_tokens] for own in answers]))
"""


def test_a_gpu_copies_pages_states_and_hidden_states_as_a_cpu_does(tmp_path):
    save_with_head(*make_pair(DENSE), tmp_path)
    folder = export(tmp_path, tmp_path / "export", target=f"{THIS_CPU},sm_90")
    command = [sys.executable, "-c", GPU_REQUESTS, folder, json.dumps(PROMPT[:6])]
    environment = os.environ | {"SPEC_CUDA_DRIVER": str(SIMULATOR)}
    on_cpu, on_gpu = (
        json.loads(subprocess.check_output([*command, device], env=environment))
        for device in ("cpu", "cuda")
    )
    assert on_gpu == on_cpu
    assert on_cpu[1][1] == 9
    assert read_ids(generate(folder, "--depth=3")) == continue_greedily(tmp_path, 32)
    assert "has no tokenizer" in run_without_torch("generate", folder, "Hi").stderr


def test_the_manuals_c_host_runs(checkpoint, exported, tmp_path):
    (tmp_path / "host.c").write_text(find_blocks("docs/serving.md", "c")[0])
    flags = f"-I{PREFIX}/include", f"-I{PREFIX}/include/spec/third_party", f"-L{PREFIX}/lib"
    linking = "-lspec_engine", f"-Wl,-rpath,{PREFIX}/lib"
    subprocess.run(["cc", "-Wall", "-Werror", "host.c", *flags, *linking], cwd=tmp_path, check=True)
    printed = subprocess.check_output([tmp_path / "a.out", exported], text=True)
    assert list(map(int, printed.split())) == continue_greedily(checkpoint, 16, [1, 2, 3])


def test_the_commands_give_a_checkpoints_text_without_torch(checkpoint, exported, capsys):
    for options in ["--system=Be brief"], ["--raw", "--stop=e", "--temperature=1", "--seed=1"]:
        asked = ["Grüße", "--max-new-tokens=60", *options]
        assert main(["generate", str(checkpoint), *asked]) == 0
        run = run_without_torch("generate", exported, *asked, "--compare")
        assert run.stdout == capsys.readouterr().out
        assert "texts match: yes" in run.stderr


def test_a_chat_keeps_its_turns_and_survives_a_refusal(checkpoint, exported, capsys):
    lines = "\ufeffHello\r\n\nrefuse\nMore\n/clear\nHello\n"
    run = run_without_torch("chat", exported, "--max-new-tokens=5", input=lines)
    assert main(["generate", str(checkpoint), "Hello", "--max-new-tokens=5"]) == 0
    assert run.stdout.startswith(first := capsys.readouterr().out)
    assert run.stdout.endswith(first)
    assert "That message was left out: the model's chat template refuses" in run.stderr
    turns = [list(map(int, own)) for own in re.findall(r"after (\d+) of which (\d+)", run.stderr)]
    assert turns[0][0] == turns[2][0] <= turns[1][1] < turns[1][0]


def test_an_exported_tokenizer_is_transformers():
    tokenizer = transformers.AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    theirs = Codec(tokenizer)
    ours = _make_codec(*describe_codec(theirs))
    roles = "system", "user", "assistant", "user"
    messages = [{"role": role, "content": f" {role} é😀\n<|im_end|>"} for role in roles]
    assert ours.encode_chat(messages) == (ids := theirs.encode_chat(messages))
    assert ours.tokenizer.decode(ids, True) == tokenizer.decode(ids, skip_special_tokens=True)


def test_transformers_reads_an_exports_tokenizer(checkpoint, exported):
    theirs, ours = map(transformers.AutoTokenizer.from_pretrained, (checkpoint, exported))
    messages = [{"role": "user", "content": "Grüße"}]
    assert ours.apply_chat_template(messages) == theirs.apply_chat_template(messages)
    assert ours.eos_token_id == theirs.eos_token_id


def test_the_checksums_show_a_changed_weight(exported, tmp_path):
    check = ["sha256sum", "--check", "--quiet", "SHA256SUMS"]
    copy = shutil.copytree(exported, tmp_path / "copy")
    subprocess.run(check, cwd=copy, check=True)
    with (copy / "weights.safetensors").open("r+b") as file:
        file.seek(-99, os.SEEK_END)
        file.write(b"damage")
    assert b"weights.safetensors" in subprocess.run(check, cwd=copy, capture_output=True).stdout


def test_the_weights_are_safetensors_that_are_mapped(checkpoint, exported):
    stored = safetensors.torch.load_file(exported / "weights.safetensors")
    assert stored["target.head"].equal(sk.load(checkpoint).lm_head.weight.packed.data)
    del stored
    with sk.Engine(exported):
        assert f"{exported}/weights.safetensors" in Path("/proc/self/maps").read_text()


def test_an_export_is_written_whole_or_not_at_all(checkpoint, tmp_path, monkeypatch, capsys):
    def fill_the_disk(tensors, path):
        path.write_text("half")
        raise OSError("No space left on device")

    monkeypatch.setattr("spec_kernels._serving.exporting.write_weights", fill_the_disk)
    monkeypatch.setattr("spec_kernels._serving.exporting.compile_all", lambda jobs: None)
    assert main(["export", str(checkpoint), "-o", str(tmp_path / "new")]) == 1
    assert not list(tmp_path.iterdir())
    assert main(["export", str(checkpoint), "-o", str(checkpoint)]) == 1
    assert "exists already" in capsys.readouterr().err
    make_model("Olmo").save_pretrained(tmp_path)
    assert main(["export", str(tmp_path), "-o", str(tmp_path / "new")]) == 1
    assert "cannot be exported, as there is no compiled pass" in capsys.readouterr().err


def change_manifest(change):
    def apply(folder):
        change(manifest := json.loads((folder / "export.json").read_text()))
        (folder / "export.json").write_text(json.dumps(manifest))

    return apply


def cut_short(name):
    def apply(folder):
        for path in folder.glob(name):
            os.truncate(path, path.stat().st_size // 2)

    return apply


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (change_manifest(lambda own: own.update(version=2)), "version 2, and this release reads 1"),
        (change_manifest(lambda own: own["weights"]["target"].pop("norm")), "takes 'norm'"),
        (
            change_manifest(lambda own: own["recipe"]["target"].update(hidden_size=8)),
            "hidden_states",
        ),
        (
            change_manifest(lambda own: own["recipe"]["target"].update(vocabulary=-1)),
            "cannot be -1",
        ),
        (cut_short("export.json"), "cannot open the export"),
        (cut_short("weights.safetensors"), "is cut short"),
        (cut_short("kernels/*.so"), "truncated|damaged"),
    ],
)
def test_a_damaged_export_is_named(exported, tmp_path, damage, message):
    damage(folder := shutil.copytree(exported, tmp_path / "copy"))
    run = generate(folder)
    assert run.returncode == 1
    assert re.search(message, run.stderr), run.stderr
    with pytest.raises((RuntimeError, ValueError), match=message), sk.Engine(folder) as engine:
        engine.submit([1], max_new_tokens=1).result()


def test_a_manifest_from_a_windows_editor_is_the_same(exported, tmp_path):
    file = shutil.copytree(exported, tmp_path / "copy") / "export.json"
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    with sk.Engine(file.parent) as engine:
        assert engine.submit(PROMPT, max_new_tokens=32).result().tokens == read_ids(
            generate(exported)
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--tokens=1,,2"], "--tokens cannot be ''"),
        (["--tokens=99999"], "token 99999 is outside the model's vocabulary"),
        (["--max-new-tokens=99999"], "would pass the model's limit"),
        (["--depth=8"], "depth must be from 0 to 7"),
        (["--top-p=2"], "outside its range"),
        (["--device=tpu"], "--device must be cpu, cuda or sim"),
    ],
)
def test_spec_generate_names_a_mistake(exported, options, message):
    run = generate(exported, *options)
    assert run.returncode == 1
    assert message in run.stderr
