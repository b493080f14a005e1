"""Generation's memory follows the tokens that it makes."""

import pytest

import spec_kernels as sk
from mtp_heads import save_with_head
from random_models import VOCABULARY, draw_tokens, make_model
from spec_kernels._models import bound_passes, paged_cache
from test_hybrid import DENSE, make_pair
from test_speculation import BATCH, TREE, accelerated, sibling


def keep_instances(kind, monkeypatch):
    made, init = [], kind.__init__

    def keep(self, *arguments):
        init(self, *arguments)
        made.append(self)

    monkeypatch.setattr(kind, "__init__", keep)
    return made


def test_a_short_answer_takes_little_whatever_it_might_have_been(monkeypatch):
    caches = keep_instances(paged_cache.PagedCache, monkeypatch)
    model = sk.accelerate(make_model("Llama", max_position_embeddings=1 << 30))
    ends = {"eos_token_id": list(range(VOCABULARY)), "max_new_tokens": 1 << 29}
    assert sk.generate(model, draw_tokens(8, 5), **ends).counts.tolist() == [1] * 8
    pages, _, page_size, _ = caches[-1].arguments["k_cache"][0].shape
    assert pages * page_size <= 8 * 320


@pytest.mark.parametrize("draft", ["sibling", "self", "tree", "mtp"])
def test_growing_changes_no_bit_and_no_draft(draft, monkeypatch, tmp_path):
    model = accelerated()
    if draft == "mtp":
        model = sk.load(save_with_head(*make_pair(DENSE), tmp_path))
    options = {"sibling": {"draft": sibling()}, "tree": {"draft": sibling(), "tree": TREE}}
    options = options.get(draft, {"draft": draft}) | BATCH | {"max_new_tokens": 150, "depth": 3}
    whole = sk.generate(model, **options, logprobs=True)
    monkeypatch.setattr(paged_cache, "_SPARE_TOKENS", 1)
    grown = sk.generate(model, **options, logprobs=True)
    assert grown.sequences.equal(whole.sequences)
    assert grown.logprobs.equal(whole.logprobs)
    assert grown.stats.accepted == whole.stats.accepted


def test_the_buffers_of_passes_are_bounded(monkeypatch):
    """Sequences that leave one by one give the passes many shapes."""
    passes = keep_instances(bound_passes.BoundPasses, monkeypatch)
    monkeypatch.setattr(bound_passes, "_KEPT_ROWS", 100)
    options = {"eos_token_id": list(range(12)), "max_new_tokens": 40, "draft": None}
    counts = sk.generate(accelerated(), draw_tokens(64, 3), **options).counts
    shapes = {int((counts > step).sum()) for step in range(40)}
    assert sum(shapes) > 300
    most = max(passes, key=lambda own: len(own._recent))
    assert 0 < sum(step.rows for step in most._recent.values()) <= 100
