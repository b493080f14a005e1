"""What the functions take and return, and how they refuse the rest."""

import re
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch

import spec_kernels as sk
from spec_kernels._arrays import framework_of

ROOT = Path(__file__).parents[2]


def zeros(*shape, dtype=np.float32):
    return np.zeros(shape, dtype)


def accept(**changes):
    arguments = {
        "target_logits": zeros(2, 3, 5),
        "draft_tokens": zeros(2, 2, dtype=int),
        "sampling": sk.Sampling(0),
        "seeds": np.arange(2),
        "positions": np.arange(2),
    }
    return sk.accept(**arguments | changes)


class Producer:
    """An array that speaks nothing but DLPack."""

    def __init__(self, array):
        self.__dlpack_device__ = array.__dlpack_device__
        self._array = array

    def __dlpack__(self, **options):
        return self._array.__dlpack__(**options)


@pytest.mark.parametrize(
    ("convert", "kind"),
    [(np.asarray, np.ndarray), (torch.from_numpy, torch.Tensor), (Producer, np.ndarray)],
)
def test_results_are_of_the_logits_kind(convert, kind):
    result = accept(target_logits=convert(zeros(2, 3, 5)))
    assert isinstance(result.tokens, kind)
    assert result.tokens.tolist() == [[0, 0, 0]] * 2
    assert result.path.tolist() == [[1, 2]] * 2


@pytest.mark.parametrize(
    "changes",
    [
        {"seeds": [1, 2], "positions": (3, 4), "draft_tokens": [[0, 0], [0, 0]]},
        {"seeds": np.array([2**64 - 1, 0], np.uint64)},
        {"seeds": torch.tensor([1, 2], dtype=torch.int32)},
        {"sampling": sk.Sampling([0, 0])},
        {"sampling": sk.Sampling(torch.zeros(2, dtype=torch.float64))},
        {"sampling": sk.Sampling(np.float32(0), top_k=0, top_p=[1.0, 1.0])},
        {"parents": [0, 1]},
        {"parents": Producer(np.arange(2)), "seeds": Producer(np.arange(2))},
        {"sampling": sk.Sampling(0, top_k=np.uint8([1, 2])), "device": "reference"},
        {"allowed": [[[0x80000001]] * 3] * 2, "device": "reference"},
        {"rule": "match", "draft_probs": zeros(2, 2, 5)},
    ],
)
def test_other_spellings(changes):
    assert accept(**changes).counts.tolist() == [3, 3]


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"target_logits": zeros(2, 3, 5, dtype=float)}, TypeError, "but it is float64"),
        ({"target_logits": [[0.0]]}, TypeError, "'target_logits' must be a NumPy array"),
        ({"target_logits": zeros(2, 5)}, ValueError, "must be [B, N+1, V], but it is [2, 5]"),
        ({"target_logits": zeros(2, 3, 0)}, ValueError, "vocabulary size of 'target_logits' must"),
        ({"target_logits": zeros(2, 2, 5)}, ValueError, "'target_logits' gives N = 1"),
        ({"draft_tokens": zeros(2, 2)}, TypeError, "'draft_tokens' must be int32 or int64"),
        ({"draft_tokens": zeros(2, 1025, dtype=int)}, ValueError, "from 0 to 1024, not 1025"),
        ({"draft_logits": zeros(2, 3, 5)}, ValueError, "'draft_logits' must be [B, N, 5]"),
        ({"draft_logits": zeros(2, 2, 5), "draft_probs": zeros(2, 2, 5)}, ValueError, "not both"),
        ({"seeds": np.arange(3)}, ValueError, "'seeds' must be [B]"),
        ({"seeds": 7}, ValueError, "'seeds' must be [B], but it is []"),
        ({"seeds": None}, TypeError, "'seeds' must be an array of numbers"),
        ({"sampling": 0.7}, TypeError, "sampling must be a spec_kernels.Sampling"),
        ({"sampling": sk.Sampling([1, 1, 1])}, ValueError, "'temperature' must be [B]"),
        ({"rule": "best"}, ValueError, "rule must be"),
        ({"rule": "block"}, ValueError, "needs draft_logits or draft_probs"),
        ({"drawn": "sampled, shuffled"}, ValueError, "drawn must be"),
        ({"rule": "rejection"}, ValueError, "needs draft_logits or draft_probs"),
        ({"uniforms": zeros(2, 2)}, ValueError, "uniforms need the rejection rule"),
        ({"parents": [0, 0, 0]}, ValueError, "'parents' must be [N] or [B, N] with N = 2"),
        ({"parents": [0.0, 0.0]}, TypeError, "'parents' must hold integers"),
        ({"parents": sk.Tree([0])}, ValueError, "the Tree has 1"),
        ({"allowed": zeros(2, 3, 2, dtype=np.int32)}, ValueError, "'allowed' must be 1 for a"),
        ({"allowed": zeros(2, 3, 1, dtype=bool)}, TypeError, "'allowed' must be"),
        ({"logit_bias": zeros(6)}, ValueError, "'logit_bias' must be 5 for a"),
        ({"logit_bias": {5: 1.0}}, ValueError, "a token in logit_bias must be from 0 to 4"),
        ({"logit_bias": {1: np.nan}}, ValueError, "must be finite or -inf"),
        ({"prompt_lens": [0, 0]}, ValueError, "prompt_lens needs a history"),
        ({"vocab_size": 6}, ValueError, "vocab_size must be from 1 to 5"),
        ({"draft_logits": zeros(2, 2, 2), "d2t": [1, 4]}, ValueError, "column 1 to id 5"),
        ({"draft_logits": zeros(2, 2, 2), "d2t": [1, 0]}, ValueError, "two columns to id 1"),
        ({"draft_logits": zeros(2, 2, 2), "d2t": [1]}, ValueError, "'d2t' must be 2"),
        ({"draft_logits": zeros(2, 2, 5), "draft_saw": ["top_p"]}, ValueError, "may name"),
        ({"draft_logits": zeros(2, 2, 5), "draft_saw": "allowed"}, ValueError, "argument too"),
        ({"draft_probs": zeros(2, 2, 5), "draft_saw": "allowed"}, ValueError, "for draft_logits"),
        ({"stop_tokens": [5]}, ValueError, "a stop token must be"),
        ({"stop_tokens": [[1], [2, 3]]}, ValueError, "rows of 'stop_tokens' differ in length"),
        ({"draft_logits": zeros(2, 2, 2), "d2t": [True, False]}, TypeError, "numbers, not bool"),
        ({"max_new": -1}, ValueError, "max_new must be 0 or more"),
        ({"max_new": 1.5}, TypeError, "max_new must be an integer"),
        ({"logprobs": "top"}, ValueError, "logprobs must be"),
        ({"max_drafts": 2}, ValueError, "both row_offsets and max_drafts"),
        ({"device": "tpu"}, ValueError, "device must be"),
    ],
)
def test_wrong_arguments(changes, error, message):
    with pytest.raises(error, match=re.escape(message)):
        accept(**changes)


@pytest.mark.parametrize(
    "options",
    [{"temperature": t} for t in (-1, float("nan"), float("inf"), 1e39)]
    + [{"top_p": 1e-50}, {"order": "ours"}, {"order": ["top_p", "top_p"]}, {"order": ["top_z"]}],
)
def test_wrong_sampling(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        sk.Sampling(**options)


@pytest.mark.parametrize("options", [{"top_k": 1.5}, {"top_k": [1.0]}, {"top_p": None}])
def test_sampling_of_a_wrong_type(options):
    with pytest.raises(TypeError, match=next(iter(options))):
        sk.Sampling(**options)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sk.draft_top_k(zeros(1, 5), 0), "count must be from 1 to 1024"),
        (lambda: sk.draft_top_k(zeros(1, 2), 1, d2t=[0, 1]), "d2t needs vocab_size"),
        (lambda: sk.draft_ngram([[1]], [1], depth=1, min_n=2, max_n=1), "max_n must be from 2"),
        (lambda: sk.expand(zeros(1, 2, 5), 2), "'logits' must be [B, 1, V]"),
        (lambda: sk.expand(zeros(1, 1, 5), 2, width=3), "width must be from 1 to 2"),
        (lambda: sk.rerank([[1]], [[0]], [[0.0]], 2, root_positions=[0]), "count must be"),
        (
            lambda: sk.rerank([[1]], [[0, 0]], [[0.0]], 1, root_positions=[0]),
            "but 2 in 'candidate_parents'",
        ),
    ],
)
def test_wrong_arguments_of_draft_ops(call, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        call()


@pytest.mark.parametrize(
    ("slot", "error"), [(-1, ValueError), (1024, ValueError), (0.0, TypeError)]
)
def test_wrong_slot(slot, error):
    with pytest.raises(error, match="slot must be"):
        sk.draft(zeros(1, 5), sampling=sk.Sampling(), seeds=[0], positions=[0], slot=slot)


def test_a_wrong_temperature_fails_its_request_alone():
    result = accept(sampling=sk.Sampling([-1, 0]))
    assert result.status.tolist() == [sk.Status.INVALID_PARAMETER, sk.Status.OK]
    assert result.counts.tolist() == [0, 3]


@pytest.mark.parametrize(("prefix", "enum"), [("REQUEST", sk.Status), ("FINISH", sk.Finish)])
def test_enums_match_the_c_header(prefix, enum):
    header = (ROOT / "runtime/include/spec/request_status.h").read_text()
    found = re.findall(rf"SPEC_{prefix}_(\w+) = (\d+)", header)
    assert found == [(member.name, str(member.value)) for member in enum]


@pytest.mark.parametrize(
    ("driver", "message"),
    [
        ("absent.so", "RuntimeError: no GPU is available"),
        ("libspec_simulator.so", "ValueError: 'logits' must be on cuda:0, but it is on the host"),
    ],
)
def test_cuda_needs_a_gpu_and_its_tensors(driver, message, monkeypatch):
    monkeypatch.setenv("SPEC_CUDA_DRIVER", driver)
    program = (
        "import numpy, spec_kernels as sk; sk.draft(numpy.zeros((1, 5), 'f4'), "
        "sampling=sk.Sampling(), seeds=[0], positions=[0], slot=0, device='cuda')"
    )
    assert (
        message
        in subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    )


def test_logits_are_not_copied():
    logits = zeros(2, 3, 200_000)[..., :100_000]
    accept(target_logits=logits)
    tracemalloc.start()
    accept(target_logits=logits)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < logits[0, 0].nbytes / 10


def test_calls_from_many_threads():
    logits = np.random.default_rng(0).normal(size=(1, 30_000)).astype(np.float32)

    def draw(seed):
        return sk.draft(logits, slot=0, sampling=sk.Sampling(), seeds=[seed], positions=[0])[0]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(draw, range(200))) == [draw(seed) for seed in range(200)]


@pytest.mark.parametrize(
    "disguise",
    [
        lambda logits: logits.astype(logits.dtype.newbyteorder()),
        lambda logits: torch._neg_view(torch.from_numpy(-logits)),
    ],
    ids=["swapped bytes", "lazy negation"],
)
def test_logits_are_read_by_their_values(disguise):
    logits = np.eye(5, dtype=np.float32)[[[1, 2, 3], [4, 0, 0]]]
    result = accept(target_logits=disguise(logits), draft_tokens=[[1, 2], [0, 0]])
    assert result.tokens.tolist() == [[1, 2, 3], [4, -1, -1]]


def test_a_list_of_seeds_may_mix_signs_and_use_all_64_bits():
    options = {"sampling": sk.Sampling(), "positions": [0, 0, 0]}
    listed = sk.draft(zeros(3, 1000), slot=0, seeds=[2**64 - 3, -2, 1], **options)
    assert (
        listed == sk.draft(zeros(3, 1000), slot=0, seeds=np.array([-3, -2, 1]), **options)
    ).all()


def test_ragged_drafts_are_named():
    with pytest.raises(ValueError, match="rows of 'draft_tokens' differ in length"):
        accept(draft_tokens=[[1, 2], [3]])


@pytest.mark.parametrize("device", [torch.device("cpu"), "cpu:0", "sim:0"])
def test_a_device_may_be_spelled_as_in_torch(device):
    assert accept(device=device).counts.tolist() == [3, 3]


def test_cupy_arrays_are_repeated_where_they_are(monkeypatch):
    class OnGpu(Producer):
        shape, device = (3,), mock.Mock(id=0)

    vector = OnGpu(zeros(3))
    vector.__dlpack_device__ = lambda: (2, 0)
    cupy = mock.Mock(ndarray=OnGpu)
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    assert framework_of("logits", vector).repeat(vector, 2) is cupy.broadcast_to.return_value
    cupy.broadcast_to.assert_called_once_with(vector, (2, 3))


def test_gpu_arrays_whose_stream_is_unknown_are_refused():
    logits = Producer(zeros(2, 3, 5))
    logits.__dlpack_device__ = lambda: (2, 0)
    with pytest.raises(TypeError, match=r"on a GPU.*torch\.from_dlpack"):
        accept(target_logits=logits)
