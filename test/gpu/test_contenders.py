"""A timing means something only if the contenders do the same work."""

from importlib.util import find_spec

import pytest
import torch
from attention_contenders import SHAPES, Layer, assert_agree
from contenders import CONTESTS, DEPTH, VOCABULARY, Step
from linear_cases import LINEAR_CASES
from linear_stacks import Stack

# Request 0 accepts every draft, and request 1 rejects its third.
CHAINS = [[10, 11, 12, 13, 14], [10, 11, 99, -1, -1]]
EXPECTED = {
    "draft": ([10, 10], 2),
    "match": (CHAINS, 8),
    "rejection": (CHAINS, 15),
    "top-p": (CHAINS, 15),
}


each_contest = pytest.mark.parametrize("contest", CONTESTS, ids=lambda contest: contest.name)


@pytest.fixture
def step(machine):
    target = torch.zeros(2, DEPTH + 1, VOCABULARY, device=machine.memory)
    for row in range(DEPTH + 1):
        target[:, row, 10 + row] = 60
    draft = target[:, :DEPTH].clone()
    target[1, 2, 99] = 120
    step = Step(target.roll(1, -1), draft.roll(1, -1))
    step.advance(target, draft)
    return step


@each_contest
def test_pytorch_agrees_where_the_outcome_is_certain(contest, step, machine):
    tokens, rows = EXPECTED[contest.name]
    assert machine.capture(lambda: contest.ours(step))().tolist() == tokens
    assert contest.pytorch(step).tolist() == tokens
    assert contest.bytes_needed(step) == rows * VOCABULARY * 2


@pytest.mark.parametrize("shape", SHAPES)
def test_each_form_of_sdpa_agrees(shape, machine):
    torch.manual_seed(0)
    layer = Layer(2, 20, SHAPES[shape], machine.memory)
    ours = layer.ours()
    for form in layer.sdpa_forms():
        assert_agree(ours, form())


def test_torchs_linear_agrees_on_every_copy(machine):
    case = LINEAR_CASES[0]
    layer = case.outputs, case.inputs, case.format
    stack = Stack(*layer, machine.memory, 6 * case.outputs * case.inputs)
    x = stack.make_inputs(5)
    assert len(stack.ours(x)) == len(stack.cublas(x)) == 3
    stack.assert_agree(x)


@pytest.mark.skipif(
    not (find_spec("flashinfer") and torch.cuda.is_available()), reason="needs FlashInfer and a GPU"
)
@each_contest
def test_flashinfer_agrees_where_the_outcome_is_certain(contest, step):
    tokens, _ = EXPECTED[contest.name]
    for setting in contest.flashinfer_settings:
        assert setting(step).tolist() == tokens
