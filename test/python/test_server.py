"""The real `openai` client against the real server."""

import contextlib
import http.client
import json
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import openai
import pytest
import torch
import transformers
from prometheus_client.parser import text_string_to_metric_families

from exports import WITHOUT_TORCH, export, save_chat_model
from spec_kernels.__main__ import main

SECRET = "my secret words"
ENDLESS = {"max_tokens": 30_000, "extra_body": {"ignore_eos": True}}


@contextlib.contextmanager
def serving(model, *options, has_torch=True, key="none"):
    """Yields a client. The log must hold no prompt and no traceback."""
    start = ["-m", "spec_kernels"] if has_torch else ["-c", WITHOUT_TORCH]
    command = [sys.executable, *start, "serve", str(model), "--port=0", "--name=tiny", *options]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as server:
        try:
            lines = []
            while not (found := re.search(r"Serving at (\S+)", line := server.stdout.readline())):
                assert line, "".join(lines)
                lines.append(line)
            trusting = openai.DefaultHttpxClient(trust_env=False)
            with openai.OpenAI(
                base_url=found[1], api_key=key, max_retries=0, http_client=trusting
            ) as client:
                yield client
        finally:
            server.terminate()
        log = server.stdout.read()
    assert SECRET not in log
    assert "Traceback" not in log, log


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    return save_chat_model(tmp_path_factory.mktemp("checkpoint"))


@pytest.fixture(scope="module")
def client(checkpoint):
    options = f"--draft={checkpoint}", "--depth=3", "--max-batch=16"
    with serving(checkpoint, *options) as client:
        yield client


def chat(client, text=SECRET, **options):
    given = {"model": "tiny", "messages": [{"role": "user", "content": text}], "max_tokens": 24}
    return client.chat.completions.create(**given | options)


def send(client, method, path, body=None, **headers):
    place = urlsplit(str(client.base_url))
    with contextlib.closing(http.client.HTTPConnection(place.hostname, place.port)) as connection:
        connection.request(method, path, body, headers)
        response = connection.getresponse()
        return response.status, response.read().decode()


def read_metrics(client, **headers):
    families = text_string_to_metric_families(send(client, "GET", "/metrics", **headers)[1])
    return {sample.name: sample.value for family in families for sample in family.samples}


def wait_until_idle(client, **headers):
    """Returns how many tokens the server has made."""
    for _ in range(600):
        metrics = read_metrics(client, **headers)
        if not (metrics["vllm:num_requests_running"] or metrics["vllm:num_requests_waiting"]):
            return metrics["vllm:generation_tokens_total"]
        time.sleep(0.05)
    pytest.fail("the server is still busy")


def test_a_chat_is_transformers_with_its_logprobs_and_usage(client, checkpoint):
    tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint)
    messages = [{"role": "system", "content": "Be brief"}, {"role": "user", "content": "Grüße"}]
    prompt = tokenizer.apply_chat_template(
        messages, add_generation_prompt=True, return_tensors="pt"
    )
    model, length = transformers.AutoModelForCausalLM.from_pretrained(checkpoint), len(prompt[0])
    ids = model.generate(**prompt, max_new_tokens=24)
    best = model(ids).logits[0, length - 1 : -1].log_softmax(1).topk(3).values

    first, second = (
        chat(client, messages=messages, logprobs=True, top_logprobs=3) for _ in range(2)
    )
    (choice,) = first.choices
    assert choice.message.content == tokenizer.decode(ids[0, length:], skip_special_tokens=True)
    assert (choice.message.role, choice.finish_reason) == ("assistant", "length")
    found = [[own.logprob for own in token.top_logprobs] for token in choice.logprobs.content]
    torch.testing.assert_close(torch.tensor(found), best, atol=2e-4, rtol=0)
    assert second.choices == first.choices
    usage = second.usage
    assert (usage.prompt_tokens, usage.completion_tokens, usage.total_tokens) == (
        length,
        24,
        length + 24,
    )
    assert usage.prompt_tokens_details.cached_tokens == length - 1


def test_a_stream_is_the_whole_answer_and_a_stop_string_cuts_both(client):
    options = {"temperature": 1, "seed": 4, "max_tokens": 80}
    text = chat(client, **options).choices[0].message.content
    assert text != chat(client, **options | {"seed": 5}).choices[0].message.content
    stop = re.findall("[ -~]{2}", text)[3]
    for stops, expected in ([], text), (["never", stop], text.partition(stop)[0]):
        whole = chat(client, stop=stops, **options)
        *chunks, last = chat(
            client, stop=stops, stream=True, stream_options={"include_usage": True}, **options
        )
        assert "".join(own.choices[0].delta.content for own in chunks) == expected
        assert whole.choices[0].message.content == expected
        assert chunks[0].choices[0].delta.role == "assistant"
        assert chunks[-1].choices[0].finish_reason == whole.choices[0].finish_reason
        assert last.usage.completion_tokens == whole.usage.completion_tokens
    assert whole.choices[0].finish_reason == "stop"


def test_the_bytes_of_the_logprobs_spell_the_answer(client):
    (choice,) = chat(client, logprobs=True, temperature=1, seed=0).choices
    tokens = [own for own in choice.logprobs.content if not own.token.startswith("<")]
    assert any(own.token.startswith("bytes:\\x") for own in tokens)
    data = b"".join(bytes(own.bytes) for own in tokens)
    assert data.decode(errors="replace") == choice.message.content


def test_a_parsed_message_can_be_sent_back(client):
    said = {"role": "assistant", "content": "{}", "parsed": {}}
    assert chat(client, messages=[said, {"role": "user", "content": "More"}]).choices


def test_options_that_ask_for_nothing_leave_a_greedy_model_greedy(client):
    expected = chat(client).choices[0].message.content
    for options in {"top_p": 1}, {"top_k": -1}, {"top_p": 0, "temperature": 1}:
        assert chat(client, extra_body=options).choices[0].message.content == expected


def test_completions_take_a_text_or_ids(client, checkpoint):
    ids = transformers.AutoTokenizer.from_pretrained(checkpoint).encode("Hello")
    whole, by_ids = (
        client.completions.create(model="tiny", prompt=own, logprobs=2) for own in ("Hello", [ids])
    )
    assert whole.choices == by_ids.choices
    assert len(whole.choices[0].logprobs.token_logprobs) == whole.usage.completion_tokens == 16
    chunks = client.completions.create(model="tiny", prompt=["Hello"], stream=True)
    assert "".join(own.choices[0].text for own in chunks) == whole.choices[0].text
    assert [model.id for model in client.models.list()] == ["tiny"]


def test_an_answer_follows_its_response_format(client):
    schema = {"type": "object", "properties": {"n": {"enum": [1, 22]}}, "required": ["n"]}
    format = {
        "type": "json_schema",
        "json_schema": {"name": "n", "schema": schema | {"additionalProperties": False}},
    }
    for seed in range(3):
        choice = chat(client, response_format=format, temperature=1, seed=seed).choices[0]
        assert json.loads(choice.message.content)["n"] in (1, 22)
    assert (
        chat(client, response_format={"type": "json_object"}).choices[0].message.content[0] == "{"
    )


REFUSED = [
    ({"n": 2}, "n is not supported, other than 1"),
    ({"tools": [{"type": "function", "function": {"name": "f"}}]}, "tools is not supported"),
    ({"logit_bias": {"1": 5}}, "logit_bias is not supported"),
    ({"extra_body": {"colour": 1}}, "colour is not supported"),
    ({"messages": [{"role": "tool", "content": SECRET}]}, "messages.0.role"),
    (
        {"messages": [{"role": "user", "content": [{"type": "image_url"}]}]},
        "messages.0.content.0.type",
    ),
    ({"messages": []}, "messages"),
    ({"text": "refuse"}, "template refuses"),
    ({"temperature": -1}, "temperature must be finite and 0 or more"),
    ({"max_tokens": 10**30}, "would pass the model's limit"),
    ({"seed": 10**30 * -1}, "seed"),
    ({"stop": [""]}, "stop.0"),
    ({"logprobs": True, "top_logprobs": 21}, "top_logprobs"),
    (
        {
            "response_format": {
                "type": "json_schema",
                "json_schema": {"name": "", "schema": {"contains": {}}},
            }
        },
        "contains",
    ),
]


@pytest.mark.parametrize(("options", "message"), REFUSED, ids=[message for _, message in REFUSED])
def test_what_it_does_not_do_is_refused_by_name(client, options, message):
    with pytest.raises(openai.BadRequestError) as refusal:
        chat(client, **options)
    assert message in refusal.value.body["message"]


@pytest.mark.parametrize(
    ("path", "body", "headers", "status"),
    [
        ("completions", '{"prompt": "' + SECRET, {}, 400),
        ("completions", "[" * 100_000, {}, 400),
        ("completions", b'{"prompt": "\xff"}', {}, 400),
        ("completions", '{"prompt": "\\ud800"}', {}, 400),
        ("completions", '{"prompt": [-1]}', {}, 400),
        ("completions", '{"prompt": "a", "temperature": NaN}', {}, 400),
        ("completions", '{"prompt": "a", "model": "other"}', {}, 404),
        ("completions", None, {"Content-Length": str(1 << 30)}, 413),
        ("completions", '{"prompt": "a"}', {"Host": "example.com"}, 403),
        ("completions", '{"prompt": "a"}', {"Origin": "https://example.com"}, 403),
        ("embeddings", "{}", {}, 404),
    ],
    ids=range(11),
)
def test_a_bad_call_gets_an_error_in_openais_form(client, path, body, headers, status):
    found, text = send(client, "POST", f"/v1/{path}", body, **headers)
    assert found == status
    assert json.loads(text)["error"]["message"]


def test_32_clients_at_once_each_get_the_text_that_they_get_alone(client):
    def ask(number):
        options = {"temperature": number % 3 / 2, "seed": number, "max_tokens": 20 + 5 * number}
        text = SECRET * (1 + number % 7) + str(number % 5)
        if number % 8 == 3:
            with chat(client, text, stream=True, **ENDLESS) as stream:
                next(stream)
        elif number % 8 == 5:
            with pytest.raises(openai.BadRequestError):
                chat(client, **REFUSED[number // 8][0])
        if number % 2:
            return chat(client, text, **options).choices[0].message.content
        return "".join(
            own.choices[0].delta.content for own in chat(client, text, stream=True, **options)
        )

    before = wait_until_idle(client)
    with ThreadPoolExecutor(32) as pool:
        together = list(pool.map(ask, range(32)))
    # Had nobody cancelled the four that left, each would have made 30,000 tokens.
    assert wait_until_idle(client) - before < 30_000
    assert together == list(map(ask, range(32)))
    assert len(set(together)) > 25

    metrics = read_metrics(client)
    drafts, tokens, accepted = (
        metrics[f"vllm:spec_decode_num_{name}_total"]
        for name in ("drafts", "draft_tokens", "accepted_tokens")
    )
    assert drafts < accepted <= tokens <= 3 * drafts


def test_an_export_is_served_without_torch_behind_a_key_and_a_bounded_queue(checkpoint, tmp_path):
    folder, key = (
        export(checkpoint, tmp_path / "export", "--draft=none"),
        {"Authorization": "Bearer k"},
    )
    options = "--api-key=k", "--max-batch=1", "--max-queue=1", "--max-body-bytes=1000"
    with serving(folder, *options, has_torch=False, key="k") as client:
        assert send(client, "GET", "/health")[0] == 200
        assert send(client, "GET", "/metrics")[0] == 401
        with pytest.raises(openai.AuthenticationError):
            chat(client.with_options(api_key="wrong"))
        assert send(client, "POST", "/v1/completions", iter([b" " * 600] * 2), **key)[0] == 413

        first, second = (chat(client, stream=True, **ENDLESS) for _ in range(2))
        with first, second, pytest.raises(openai.RateLimitError):
            chat(client)
        before = wait_until_idle(client, **key)
        # A client that leaves before a whole answer is ready.
        with pytest.raises(openai.APITimeoutError):
            chat(client, timeout=0.2, **ENDLESS)
        assert before < wait_until_idle(client, **key) < 30_000
        assert chat(client).usage.completion_tokens == 24


def test_a_server_that_stops_tells_the_clients_that_it_cuts_off(checkpoint):
    body = json.dumps({"prompt": "a", "max_tokens": 30_000, "ignore_eos": True})
    with contextlib.ExitStack() as stack:
        with serving(checkpoint, "--max-batch=1", "--draft=none") as client:
            place, waiting = urlsplit(str(client.base_url)), []
            for _ in range(20):
                waiting.append(own := http.client.HTTPConnection(place.hostname, place.port))
                stack.callback(own.close)
                own.request("POST", "/v1/completions", body)
            while read_metrics(client)["vllm:num_requests_waiting"] < 10:
                time.sleep(0.01)
        assert waiting[-1].getresponse().status == 503


def test_any_address_but_loopback_needs_a_key(checkpoint, capsys, monkeypatch):
    monkeypatch.delenv("SPEC_KERNELS_API_KEY", raising=False)
    assert main(["serve", str(checkpoint), "--host=0.0.0.0"]) == 1
    assert "so give --api-key" in capsys.readouterr().err
