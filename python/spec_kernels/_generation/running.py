"""What `generate` and `custom_generate` do once they have read their arguments."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from spec_kernels._arguments.tree import Tree
from spec_kernels._arrays import HostArray, Tensor
from spec_kernels._generation.depths import read_shape
from spec_kernels._generation.drafts import settle_draft
from spec_kernels._generation.grammar import read_grammar
from spec_kernels._generation.job import Batch, Job
from spec_kernels._generation.processors import fuse, interleave, make_edits, simplify
from spec_kernels._generation.prompts import Prompts, check_room, read_seeds
from spec_kernels._generation.results import Generation, Listener, make_stream_tap
from spec_kernels._generation.statistics import Meter
from spec_kernels._generation.stopping import Stopping
from spec_kernels._generation.tokenizers import find_tokenizer
from spec_kernels._models import vocabulary_size
from spec_kernels._support.limits import MAX_CONTEXT, check_integer
from spec_kernels._types.codes import Finish, Status
from spec_kernels._types.sampling import Sampling, check_sampling


@dataclass(frozen=True, eq=False, kw_only=True)
class Choices:
    """The arguments that transformers does not have, which `generate` describes."""

    draft: Any
    depth: Any
    tree: Tree | None
    drafting: str
    seed: int | Tensor | None
    json_schema: Any
    grammar: Any
    on_tokens: Listener | None
    streamers: list[Any]
    cache_bytes: int | None
    sampling: Sampling | None = None
    logprobs: bool | str = False
    tokenizer: Any = None
    scores: list[Tensor] | None = None
    """A list that the last processor fills, for the criteria to read."""


def read_cache_bytes(given: object) -> int | None:
    return None if given is None else check_integer("cache_bytes", given, 0, 2**63 - 1)


def _find_padding(config: Any) -> int:
    given = (own for own in (config.pad_token_id, config.eos_token_id) if own is not None)
    return next((int(token) for own in given for token in np.ravel(own)), 0)


def make_job(
    model: Any, prompts: Prompts, config: Any, processors: Any, criteria: Any, choices: Choices
) -> Job:
    """Raises for whatever cannot be done, before any model runs."""
    if choices.logprobs not in (False, True, "raw", "processed"):
        raise ValueError(
            f"logprobs must be False, True, 'raw' or 'processed', not {choices.logprobs!r}"
        )
    (batch, width), vocabulary = prompts.ids.shape, vocabulary_size(model)
    if choices.on_tokens is not None and not callable(choices.on_tokens):
        raise TypeError(f"on_tokens must be a function of an Emitted, not {choices.on_tokens!r}")
    if choices.streamers:
        criteria = [*criteria, make_stream_tap(choices.streamers)]
    stopping = Stopping(criteria, vocabulary, prompts.ids.device)
    max_new_tokens = max(0, stopping.max_length - width)
    check_room(model, prompts, max_new_tokens)
    # A model may have no limit, and a caller then give any large number.
    max_new_tokens = min(max_new_tokens, MAX_CONTEXT - width)
    processors = simplify(processors, prompts)
    if choices.sampling is None:
        sampling, processors = fuse(processors, bool(config.do_sample))
    else:
        check_sampling(choices.sampling)
        sampling, processors = interleave(choices.sampling, processors, config, batch)
    job = Job(
        model=model,
        prompts=prompts,
        max_new_tokens=max_new_tokens,
        sampling=sampling,
        seeds=read_seeds(choices.seed, batch),
        is_seeded=choices.seed is not None,
        use_cache=config.use_cache is not False,
        stopping=stopping,
        draft=choices.draft,
        drafting=choices.drafting,
        depth=choices.depth,
        shape=read_shape(choices.depth, choices.tree, choices.draft is not None),
        padding=_find_padding(config),
        logprobs=choices.logprobs,
        scores=choices.scores,
        edits=make_edits(processors, prompts, vocabulary, model.device),
        grammar=read_grammar(
            choices.json_schema,
            choices.grammar,
            lambda: find_tokenizer(model, choices.tokenizer, "json_schema"),
            vocabulary,
            stopping.tokens,
        ),
        cache_bytes=read_cache_bytes(choices.cache_bytes),
        on_tokens=choices.on_tokens,
    )
    settle_draft(job)
    return job


def _decode(job: Job, meter: Meter) -> Batch:
    import torch

    from spec_kernels._generation.loop import Loop

    if not (job.max_new_tokens and job.prompts.tokens):
        batch = Batch(job)
        batch.finished[:] = Finish.LENGTH
        return batch
    with torch.no_grad():
        (loop := Loop(job, meter)).run()
    return loop.batch


def _report_failures(job: Job, batch: Batch) -> None:
    if len(failed := batch.status.nonzero()[0]):
        first = failed[0]
        cause = (
            f"sequence {first}: the model's logits after {batch.texts.lengths[first]} tokens "
            f"cannot be sampled: {Status(batch.status[first]).name}"
        )
        if job.grammar and batch.status[first] == Status.NO_ALLOWED_TOKEN:
            cause += "; the grammar needs a token that the vocabulary lacks or another option bans"
        if len(failed) == batch.size:
            raise RuntimeError(cause)
        message = f"{len(failed)} of {batch.size} sequences failed and end early, as did {cause}"
        warnings.warn(message, RuntimeWarning, stacklevel=5)


def run(job: Job, meter: Meter) -> Generation:
    import torch

    ids, meter.stats.device = job.prompts.ids, str(job.model.device)
    batch = _decode(job, meter)
    _report_failures(job, batch)

    counts = batch.texts.lengths - batch.prompt_lens
    is_new = np.arange(counts.max(initial=0)) < counts[:, None]
    new = batch.show(ids.shape[1] + is_new.shape[1])[:, ids.shape[1] :]
    logprobs = np.zeros(is_new.shape, np.float32)
    if job.logprobs:
        logprobs[is_new] = [value for own in batch.logprobs for value in own]

    def export(array: HostArray) -> Tensor:
        return torch.from_numpy(array).to(ids.device)

    return Generation(
        torch.cat([ids.long(), export(new)], dim=1),
        meter.stats,
        export(counts),
        export(batch.finished),
        export(batch.status),
        export(logprobs) if job.logprobs else None,
    )
