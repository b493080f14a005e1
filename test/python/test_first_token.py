"""Generation has all its kernels by its first token, and then asks little of the host."""

import pytest
from torch.overrides import TorchFunctionMode

import spec_kernels as sk
from mtp_heads import save_with_head
from random_models import draw_tokens, make_model
from spec_kernels._jit import calls
from test_hybrid import DENSE, make_pair
from test_speculation import TREE, accelerated, sibling

PROMPTS = draw_tokens(2, 4).repeat(1, 3)
SAMPLED = {"sampling": sk.Sampling(0.1, repetition_penalty=1.1), "seed": 0}
CASES = {
    "ngram": {"draft": "ngram"},
    "a sibling": {"draft": "sibling", "logprobs": True},
    "sampled drafts": {"draft": "sibling", "drafting": "sampled", **SAMPLED},
    "a tree": {"draft": "sibling", "tree": TREE},
    "a processor": {"draft": "self", "logits_processor": [lambda ids, logits: logits]},
    "an MTP head": {"draft": "mtp"},
}


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("depth", [7, "auto"])
def test_no_kernel_is_loaded_after_the_first_token(name, depth, monkeypatch, tmp_path):
    model, options = accelerated(), dict(CASES[name])
    if options["draft"] == "sibling":
        options["draft"] = sibling()
    elif options["draft"] == "mtp":
        model = sk.load(save_with_head(*make_pair(DENSE), tmp_path))
    calls.forget_libraries()

    def forbid(_):
        monkeypatch.setattr(calls, "load_library", lambda source, *_: pytest.fail(source))

    options |= {"max_new_tokens": 80, "on_tokens": forbid}
    assert sk.generate(model, PROMPTS, depth=depth, **options).stats.drafted or depth == "auto"


class Counter(TorchFunctionMode):
    calls = 0

    def __torch_function__(self, function, _, args=(), kwargs=None):
        self.calls += function.__name__ != "__get__"
        return function(*args, **kwargs or {})


def test_a_step_makes_no_torch_call():
    model, marks = sk.accelerate(make_model("Llama")), []
    with Counter() as counter:
        options = {"max_new_tokens": 6, "on_tokens": lambda _: marks.append(counter.calls)}
        sk.generate(model, PROMPTS[:1], draft=accelerated(noise=1.0), depth=2, **options)
    assert len(marks) > 2
    assert 0 < marks[0] == marks[-1]
