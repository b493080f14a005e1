"""`spec-kernels generate`."""

import io
import json
import re
import sys
from argparse import Namespace
from unittest import mock

import pytest
import torch
import transformers

import spec_kernels as sk
from random_models import make_model
from small_tokenizers import make_byte_fallback, save_tekken
from spec_kernels.__main__ import main
from spec_kernels._commands.generate import comparison, reply
from spec_kernels._commands.text import checkpoint, display

MODEL = "distilbert/distilgpt2"
QUICK = ["--depth=3", "--max-new-tokens=12"]


def test_it_streams_transformers_text_and_marks_the_drafts(capsys):
    prompt = "é 漢字 one two, é 漢字 one two, é"
    assert main(["generate", MODEL, prompt, *QUICK, "--marks=brackets", "--compare"]) == 0
    text, report = capsys.readouterr()
    pipeline = transformers.pipeline("text-generation", MODEL, do_sample=False, max_new_tokens=12)
    expected = pipeline(prompt, return_full_text=False)[0]["generated_text"]
    assert re.sub(r"[][]", "", text) == expected + "\n"
    assert "漢" in text
    assert "[" in text
    assert "Drafter: ngram" in report
    assert "texts match: yes" in report


@pytest.mark.parametrize(
    ("encoding", "written"), [("ascii", "é漢\n".encode()), ("latin-1", b"\xe9\\u6f22\n")]
)
def test_it_writes_text_that_the_locale_lacks(monkeypatch, encoding, written):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(output := io.BytesIO(), encoding))
    tokenizer = transformers.ByT5Tokenizer(extra_ids=0)
    stream = display.TextStream(tokenizer, "none", display.Progress())
    stream(Namespace(tokens=tokenizer.encode("é漢"), accepted=0))
    stream.end()
    assert output.getvalue() == written


def test_it_applies_the_chat_template_to_standard_input(capsys, monkeypatch, tmp_path):
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    tokenizer.chat_template = "{% for m in messages %}{{ m.content * 6 }}{% endfor %}"
    tokenizer.save_pretrained(tmp_path)
    transformers.AutoModelForCausalLM.from_pretrained(MODEL).save_pretrained(tmp_path)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b" red fox")))
    assert main(["generate", str(tmp_path), "-", *QUICK]) == 0
    assert capsys.readouterr().out == " red fox" * 6 + "\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([MODEL, " "], "the prompt is empty"),
        ([MODEL, "caf\udce9"], "the prompt is not UTF-8"),
        (["./nowhere", "Hi"], "there is no folder './nowhere'"),
        ([MODEL, "Hi", "--json-schema", __file__], "is not JSON"),
        ([MODEL, "Hi " * 2000], "limit of 1024 positions"),
        ([MODEL, "Hi", "--system=Be brief"], "--system needs a chat template"),
    ],
)
def test_mistakes_are_named(arguments, message, capsys):
    assert main(["generate", *arguments]) == 1
    text, report = capsys.readouterr()
    assert not text
    assert message in report.splitlines()[-1]


@pytest.fixture
def calls(monkeypatch):
    """Records the calls of `generate`."""
    monkeypatch.setattr(reply, "generate", spy := mock.Mock(wraps=sk.generate))
    return spy.call_args_list


@pytest.fixture
def folder(tmp_path):
    """A model of which most tokens are bytes, so that its text is seldom valid UTF-8."""
    make_model("Llama").save_pretrained(tmp_path)
    make_byte_fallback([*range(10, 42), *range(160, 192), *range(208, 240)]).save_pretrained(
        tmp_path
    )
    return tmp_path


def test_a_prompt_from_windows_is_the_same_prompt(folder, calls, monkeypatch):
    for data in b"a\nt", b"\xef\xbb\xbfa\r\nt":
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        assert main(["generate", str(folder), "-", "--max-new-tokens=1"]) == 0
    assert calls[0].args[1] == calls[1].args[1]


def test_null_is_no_schema(tmp_path, capsys):
    (tmp_path / "schema").write_text("null")
    assert main(["generate", MODEL, "Hi", f"--json-schema={tmp_path}/schema"]) == 1
    assert "is no schema" in capsys.readouterr().err


@pytest.mark.parametrize("prompt", ["a t", "a\n", "a 語"])
def test_invalid_bytes_are_streamed_as_they_decode(folder, prompt, capsys):
    assert main(["generate", str(folder), prompt, "--depth=3", "--max-new-tokens=40"]) == 0
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    ids = tokenizer(prompt, return_tensors="pt").input_ids
    tokens = make_model("Llama").generate(ids, attention_mask=ids >= 0, max_new_tokens=40)
    expected = tokenizer.decode(tokens[0, ids.shape[1] :], skip_special_tokens=True)
    assert "\ufffd" in expected
    assert capsys.readouterr().out == expected + "\n"


def test_mistrals_own_tokenizer_formats_the_chat(tmp_path, calls):
    pytest.importorskip("mistral_common")
    make_model("Mistral", vocab_size=356).save_pretrained(tmp_path)
    save_tekken(tmp_path)
    assert main(["generate", str(tmp_path), "Hi", "--system=Be brief", *QUICK]) == 0
    [[prompt]], tokenizer = calls[0].args[1:], calls[0].kwargs["tokenizer"]
    assert isinstance(tokenizer, transformers.MistralCommonBackend)
    assert tokenizer.decode(prompt) == "<s>[INST]Be brief\n\nHi[/INST]"


def test_a_processors_template_is_applied(folder, calls):
    template = "{% for m in messages %}{{ m.content[0].text }} t{% endfor %}"
    (folder / "chat_template.json").write_text(json.dumps({"chat_template": template}))
    assert main(["generate", str(folder), "a", *QUICK]) == 0
    assert calls[0].args[1] == [calls[0].kwargs["tokenizer"]("a t").input_ids]


@pytest.mark.parametrize(
    ("capability", "hip", "device"),
    [((7, 5), None, "cpu"), ((9, 0), "6.2", "cpu"), ((8, 0), None, "cuda")],
)
def test_a_gpu_is_used_only_if_the_kernels_run_on_it(capability, hip, device, monkeypatch, capsys):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: capability)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "Some GPU")
    monkeypatch.setattr(torch.version, "hip", hip)
    monkeypatch.setattr(checkpoint, "load", load := mock.Mock(side_effect=OSError("far enough")))
    main(["generate", MODEL, "Hi"])
    assert load.call_args.kwargs["device"] == device
    assert ("Using the CPU" in capsys.readouterr().err) == (device == "cpu")


def test_a_large_model_is_not_copied_to_draft_for_itself():
    sizes = {"hidden_size": 4096, "intermediate_size": 16384, "num_hidden_layers": 8}
    with torch.device("meta"):
        model = transformers.LlamaForCausalLM(transformers.LlamaConfig(**sizes))
    model.acceleration = Namespace(weights="f32")
    assert checkpoint.pick_drafter(model) == "ngram"


def test_compare_charges_each_run_what_it_would_take_alone(folder, monkeypatch, capsys):
    """On this clock the kernels that both runs need take 10 s, and a draft model 7 s to load."""
    clock = Namespace(now=0, unpaid=10)

    def load(name, weights, **options):
        clock.now += 7 * (weights == "int8")
        return sk.load(name, **options)

    def generate(*arguments, draft, **options):
        generation = sk.generate(*arguments, draft=draft, **options)
        setup, stream, decoding = clock.unpaid, 100 * bool(draft), 3 if draft else 6
        generation.stats.seconds |= {"setup": setup, "stream": stream}
        clock.now, clock.unpaid = clock.now + setup + stream + decoding, 0
        return generation

    monkeypatch.setattr(comparison, "perf_counter", lambda: clock.now)
    monkeypatch.setattr(checkpoint, "load", load)
    monkeypatch.setattr(reply, "generate", generate)
    assert main(["generate", str(folder), "a", f"--draft={folder}", "--compare", *QUICK]) == 0
    report = capsys.readouterr().err
    assert "plain:       16.00 s" in report
    assert "speculative: 20.00 s, 0.6 tokens/s (0.80x)" in report
