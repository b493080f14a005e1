"""Each timed kernel, and the same step in PyTorch and in FlashInfer."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from types import ModuleType

import torch

import spec_kernels as sk

VOCABULARY = 151936
DEPTH = 4
TEMPERATURE = 0.8
TOP_P = 0.9

# Its quicker setting. A seed keeps it from reading torch's generator, which a graph forbids.
_FLASHINFER_OPTIONS = {"deterministic": False, "seed": 1, "offset": 0}

Softmax = Callable[[torch.Tensor], torch.Tensor]


def _flashinfer() -> ModuleType:
    from flashinfer import sampling

    return sampling


def _torch_softmax(logits: torch.Tensor) -> torch.Tensor:
    return (logits / TEMPERATURE).softmax(-1, dtype=torch.float32)


def _flashinfer_softmax(logits: torch.Tensor) -> torch.Tensor:
    return _flashinfer().softmax(logits.flatten(0, -2), TEMPERATURE).view(logits.shape)


def _sample(weights: torch.Tensor) -> torch.Tensor:
    """The exponential race of serving engines, since torch.multinomial also checks its input."""
    return (weights / torch.empty_like(weights).exponential_()).argmax(-1)


def _keep_top_p(probs: torch.Tensor) -> torch.Tensor:
    """By a sort, as transformers and vLLM's PyTorch path do it."""
    ranked, ids = probs.sort(-1, descending=True)
    kept = ranked * (ranked.cumsum(-1) - ranked < TOP_P)
    return torch.empty_like(probs).scatter_(-1, ids, kept / kept.sum(-1, keepdim=True))


def _emit(drafts: torch.Tensor, accepted: torch.Tensor, final: torch.Tensor) -> torch.Tensor:
    slots = torch.arange(DEPTH + 1, device=drafts.device)
    tail = torch.where(slots == accepted[:, None], final[:, None], -1)
    return torch.where(slots < accepted[:, None], torch.nn.functional.pad(drafts, (0, 1)), tail)


class Step:
    """One step's inputs. Every method starts from bf16 logits and returns tokens."""

    def __init__(self, target: torch.Tensor, draft: torch.Tensor) -> None:
        self.target, self.draft = target.bfloat16(), draft.bfloat16()
        self.first_draft = self.draft[:, 0].contiguous()
        self.requests = torch.arange(len(target), device=target.device)
        self.positions = torch.zeros_like(self.requests)
        temperature = torch.full((len(target),), TEMPERATURE, device=target.device)
        self.common = {
            "sampling": sk.Sampling(temperature),
            "seeds": self.requests,
            "positions": self.positions,
        }
        top_p = torch.full_like(temperature, TOP_P)
        self.with_top_p = self.common | {"sampling": sk.Sampling(temperature, top_p=top_p)}
        self.tokens, self.top_p_tokens = self._draw(self.common), self._draw(self.with_top_p)
        self.long_tokens, self.long_top_p_tokens = self.tokens.long(), self.top_p_tokens.long()

    def advance(self, target: torch.Tensor, draft: torch.Tensor) -> None:
        """Takes the next step's logits in place, where captured graphs will find them."""
        self.target.copy_(target)
        self.draft.copy_(draft)
        self.first_draft.copy_(draft[:, 0])
        self.positions += DEPTH + 1
        self.long_tokens.copy_(self.tokens.copy_(self._draw(self.common)))
        self.long_top_p_tokens.copy_(self.top_p_tokens.copy_(self._draw(self.with_top_p)))

    def _draw(self, options: dict[str, object]) -> torch.Tensor:
        drawn = [sk.draft(self.draft[:, i], slot=i, **options) for i in range(DEPTH)]
        return torch.stack(drawn, dim=1)

    def _match(self, drawn: torch.Tensor) -> torch.Tensor:
        accepted = (drawn[:, :-1] == self.long_tokens).cumprod(1).sum(1)
        return _emit(self.long_tokens, accepted, drawn[self.requests, accepted])

    def _reject(self, p: torch.Tensor, q: torch.Tensor, tokens: torch.Tensor) -> torch.Tensor:
        ids = tokens[..., None]
        chance, bar = p.gather(2, ids)[..., 0], q.gather(2, ids)[..., 0]
        accepted = (torch.rand_like(bar) * bar < chance).cumprod(1).sum(1)
        rejected = q[self.requests, accepted.clamp(max=DEPTH - 1)] * (accepted < DEPTH)[:, None]
        residual = (p[self.requests, accepted] - rejected).clamp(min=0)
        return _emit(tokens, accepted, _sample(residual))

    def our_draft(self) -> torch.Tensor:
        return sk.draft(self.first_draft, slot=0, **self.common)

    def our_match(self) -> torch.Tensor:
        return sk.accept(self.target, self.tokens, **self.common).tokens

    def our_rejection(self) -> torch.Tensor:
        return sk.accept(self.target, self.tokens, draft_logits=self.draft, **self.common).tokens

    def our_top_p(self) -> torch.Tensor:
        options = {"draft_logits": self.draft, **self.with_top_p}
        return sk.accept(self.target, self.top_p_tokens, **options).tokens

    def torch_draft(self) -> torch.Tensor:
        return _sample(_torch_softmax(self.first_draft))

    def torch_match(self) -> torch.Tensor:
        return self._match(_sample(_torch_softmax(self.target)))

    def torch_rejection(self) -> torch.Tensor:
        p, q = map(_torch_softmax, (self.target, self.draft))
        return self._reject(p, q, self.long_tokens)

    def torch_top_p(self) -> torch.Tensor:
        p, q = (_keep_top_p(_torch_softmax(logits)) for logits in (self.target, self.draft))
        return self._reject(p, q, self.long_top_p_tokens)

    @staticmethod
    def _flashinfer_sample(logits: torch.Tensor, softmax: Softmax | None) -> torch.Tensor:
        rows = logits.flatten(0, -2)
        if softmax:
            drawn = _flashinfer().sampling_from_probs(softmax(rows), **_FLASHINFER_OPTIONS)
        else:
            drawn = _flashinfer().sampling_from_logits(rows / TEMPERATURE, **_FLASHINFER_OPTIONS)
        return drawn.view(logits.shape[:-1])

    @staticmethod
    def _flashinfer_reject(p: torch.Tensor, q: torch.Tensor, tokens: torch.Tensor) -> torch.Tensor:
        return _flashinfer().chain_speculative_sampling(q, tokens, p, **_FLASHINFER_OPTIONS)[0]

    def flashinfer_draft(self, softmax: Softmax | None) -> torch.Tensor:
        return self._flashinfer_sample(self.first_draft, softmax)

    def flashinfer_match(self, softmax: Softmax | None) -> torch.Tensor:
        return self._match(self._flashinfer_sample(self.target, softmax))

    def flashinfer_rejection(self, softmax: Softmax) -> torch.Tensor:
        return self._flashinfer_reject(softmax(self.target), softmax(self.draft), self.tokens)

    def flashinfer_top_p(self, softmax: Softmax) -> torch.Tensor:
        p, q = (
            _flashinfer().top_p_renorm_probs(softmax(rows.flatten(0, 1)), TOP_P).view(rows.shape)
            for rows in (self.target, self.draft)
        )
        return self._flashinfer_reject(p, q, self.top_p_tokens)


Method = Callable[[Step], torch.Tensor]


@dataclass(frozen=True)
class Contest:
    name: str
    ours: Method
    pytorch: Method
    flashinfer: Callable[..., torch.Tensor]
    reads_draft_rows: bool = False

    @property
    def flashinfer_settings(self) -> list[Method]:
        """It has a softmax of its own, and needs none to draw from a single law."""
        softmaxes = [
            _torch_softmax,
            _flashinfer_softmax,
            *([] if self.reads_draft_rows else [None]),
        ]
        return [partial(self.flashinfer, softmax=softmax) for softmax in softmaxes]

    def bytes_needed(self, step: Step) -> int:
        """The size of the rows on our accepted paths."""
        counts = (self.ours(step).view(len(step.requests), -1) >= 0).sum(1)
        rows = counts + counts.clamp(max=DEPTH) if self.reads_draft_rows else counts
        return int(rows.sum()) * step.target[0, 0].nbytes


CONTESTS = [
    Contest("draft", Step.our_draft, Step.torch_draft, Step.flashinfer_draft),
    Contest("match", Step.our_match, Step.torch_match, Step.flashinfer_match),
    Contest("rejection", Step.our_rejection, Step.torch_rejection, Step.flashinfer_rejection, True),
    Contest("top-p", Step.our_top_p, Step.torch_top_p, Step.flashinfer_top_p, True),
]
