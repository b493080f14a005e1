"""Checks the `draft` argument against the model."""

from dataclasses import replace
from typing import Any

from spec_kernels import _models
from spec_kernels._generation.encoders import check_source_length
from spec_kernels._generation.job import Job
from spec_kernels._generation.tokenizers import check_shared_tokenizer
from spec_kernels._generation.user_drafter import Drafter
from spec_kernels._native import Shape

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


def resolve_draft(draft: Any, model: Any, shape: Shape) -> tuple[Any, str]:
    """Returns the drafter, with a model in place of its name, and its kind."""
    if not shape.depth:
        return None, "none"
    if draft == "mtp":
        draft = _models.find_mtp(model)
    if shape.is_tree:
        if draft == "ngram":
            raise ValueError("tree needs a draft model or a Drafter: 'ngram' proposes chains")
        _check_takes_trees("model", model)
    if draft == "self":
        return _models.quantized_copy(model), "copy"
    if not is_model(draft):
        return draft, "ngram" if draft == "ngram" else "host"
    if shape.is_tree:
        _check_takes_trees("draft model", draft)
    return draft, "head" if _models.is_mtp(draft) else "model"


def settle_draft(job: Job) -> None:
    """Also checks what depends on the prompts."""
    job.draft, job.drafter = resolve_draft(job.draft, job.model, job.shape)
    if (inputs := job.prompts.encoder_inputs) is None or not is_model(job.draft):
        return
    is_copy = job.drafter == "copy"
    if job.draft.config.is_encoder_decoder and not is_copy:
        if job.draft.main_input_name not in inputs:
            raise ValueError(f"the draft model's encoder needs the {job.draft.main_input_name}")
        check_source_length("draft model", job.draft, inputs)
        job.draft_inputs = {name: inputs[name] for name in inputs.keys() - {"encoder_outputs"}}
    elif is_copy or _reads_targets_encoder(job.draft, job.model):
        job.draft_inputs = _models.encode(job.model, inputs)
        job.prompts = replace(job.prompts, encoder_inputs=job.draft_inputs)
