"""Generation's memory follows the tokens that it makes."""

import subprocess
import sys
from pathlib import Path

import pytest

import spec_kernels as sk
from mtp_heads import save_with_head
from test_hybrid import DENSE, make_pair
from test_speculation import BATCH, TREE, accelerated, sibling

SHORT_ANSWERS = """
import resource
import psutil
import spec_kernels as sk
from random_models import VOCABULARY, draw_tokens, make_model

model = sk.accelerate(make_model("Llama", max_position_embeddings=1 << 30))
sk.generate(model, draw_tokens(8, 5), max_new_tokens=2)
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + (1 << 28),) * 2)
ends = {"eos_token_id": list(range(VOCABULARY)), "max_new_tokens": 1 << 29}
assert sk.generate(model, draw_tokens(8, 5), **ends).counts.tolist() == [1] * 8
"""


def test_a_short_answer_takes_little_whatever_it_might_have_been():
    subprocess.run([sys.executable, "-c", SHORT_ANSWERS], cwd=Path(__file__).parent, check=True)


@pytest.mark.parametrize("draft", ["sibling", "self", "tree", "mtp"])
def test_growing_changes_no_bit_and_no_draft(draft, tmp_path):
    model = accelerated()
    if draft == "mtp":
        model = sk.load(save_with_head(*make_pair(DENSE), tmp_path))
    options = {"sibling": {"draft": sibling()}, "tree": {"draft": sibling(), "tree": TREE}}
    options = options.get(draft, {"draft": draft}) | BATCH | {"max_new_tokens": 150, "depth": 3}
    sk.generate(model, **options, cache_bytes=0)
    grown, whole = (sk.generate(model, **options, logprobs=True) for _ in range(2))
    assert grown.sequences.equal(whole.sequences)
    assert grown.logprobs.equal(whole.logprobs)
    assert grown.stats.accepted == whole.stats.accepted
