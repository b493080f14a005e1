"""Checks the `draft` argument against the model."""

from dataclasses import replace
from typing import Any

from spec_kernels import _models
from spec_kernels._generation.encoders import check_source_length
from spec_kernels._generation.job import Job
from spec_kernels._generation.tokenizers import check_shared_tokenizer
from spec_kernels._generation.user_drafter import Drafter

_DRAFTINGS = ("coupled", "greedy", "sampled")


def is_model(draft: Any) -> bool:
    return not (draft is None or isinstance(draft, str | Drafter))


def _check_mtp(head: Any, model: Any) -> None:
    own, other = ((m.get_input_embeddings().embedding_dim, m.dtype) for m in (head, model))
    if own != other:
        raise ValueError(f"the MTP head reads states of {own}, but the model's are of {other}")


def read_draft(draft: Any, drafting: str, model: Any) -> Any:
    """Returns the checked `draft`, and of a model, what its wrappers hold."""
    if drafting not in _DRAFTINGS:
        raise ValueError(f"drafting must be one of {list(_DRAFTINGS)}, not {drafting!r}")
    if isinstance(draft, str) and draft not in ("ngram", "self", "mtp"):
        raise ValueError(
            f"draft={draft!r} is not supported: "
            "give a model, a Drafter, 'ngram', 'self', 'mtp' or None"
        )
    if isinstance(draft, type):
        raise TypeError(f"draft must be an instance, not the class {draft.__name__}")
    if not is_model(draft):
        return draft
    if hasattr(draft, "propose"):
        raise TypeError("a Drafter needs the methods start, observe and propose")
    _models.check_model("draft", draft := _models.unwrap(draft))
    check_shared_tokenizer(draft, model)
    if _models.is_mtp(draft):
        _check_mtp(draft, model)
    if draft.device != model.device:
        raise ValueError(f"the draft model is on {draft.device} and the model on {model.device}")
    has_input = model.config.is_encoder_decoder and draft.main_input_name == model.main_input_name
    if draft.config.is_encoder_decoder and not has_input:
        raise ValueError(
            f"draft is a {type(draft).__name__}, for whose encoder "
            f"a {type(model).__name__} has no input"
        )
    return draft


def _reads_targets_encoder(draft: Any, model: Any) -> bool:
    """Whether `draft` is the decoder of such a model alone, as Distil-Whisper's is used."""
    own, other = draft.config, model.config
    is_alike = own.model_type == other.model_type and own.hidden_size == other.hidden_size
    return is_alike and any(hasattr(module, "encoder_attn") for module in draft.modules())


def _check_takes_trees(role: str, model: Any) -> None:
    if reason := _models.explain_no_trees(model):
        raise ValueError(
            f"tree needs spec_kernels' attention in the {role}, and this {type(model).__name__} "
            f"does not have it: {reason}"
        )


def settle_draft(job: Job) -> None:
    """Checks what depends on the prompts and the shape, and makes the model for a name."""
    if not job.shape.depth:
        return
    if job.draft == "mtp":
        job.draft = _models.find_mtp(job.model)
    job.has_mtp = is_model(job.draft) and _models.is_mtp(job.draft)
    if job.shape.tree:
        if job.draft == "ngram":
            raise ValueError("tree needs a draft model or a Drafter: 'ngram' proposes chains")
        _check_takes_trees("model", job.model)
    inputs = job.prompts.encoder_inputs
    if job.draft == "self":
        job.draft, job.drafts_itself = _models.quantized_copy(job.model), True
    elif not is_model(job.draft):
        return
    elif job.shape.tree:
        _check_takes_trees("draft model", job.draft)
    if inputs is None:
        return
    if job.draft.config.is_encoder_decoder and not job.drafts_itself:
        if job.draft.main_input_name not in inputs:
            raise ValueError(f"the draft model's encoder needs the {job.draft.main_input_name}")
        check_source_length("draft model", job.draft, inputs)
        job.draft_inputs = {name: inputs[name] for name in inputs.keys() - {"encoder_outputs"}}
    elif job.drafts_itself or _reads_targets_encoder(job.draft, job.model):
        job.draft_inputs = _models.encode(job.model, inputs)
        job.prompts = replace(job.prompts, encoder_inputs=job.draft_inputs)
