"""Runs transformers models. Importing this imports neither torch nor transformers."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from spec_kernels._models.costs import PassCost, pass_cost
from spec_kernels._models.loading import load
from spec_kernels._models.models import (
    check_generates,
    encode,
    is_mtp,
    is_stateful,
    position_limit,
    rescaling_length,
    vocabulary_size,
)
from spec_kernels._models.report import Acceleration
from spec_kernels._models.wrappers import unwrap
from spec_kernels._support.extras import require_models
from spec_kernels._types.packing import find_format, read_format

if TYPE_CHECKING:
    from spec_kernels._models.stock import StockDecoder

__all__ = [
    "Acceleration",
    "PassCost",
    "accelerate",
    "check_model",
    "encode",
    "explain_no_trees",
    "find_mtp",
    "is_mtp",
    "load",
    "load_mtp",
    "make_stock_decoder",
    "pass_cost",
    "position_limit",
    "quantized_copy",
    "runs_compiled",
    "unwrap",
    "verifies_trees",
    "vocabulary_size",
]


def check_model(role: str, model: Any) -> None:
    """Raises unless the engine can run `model`."""
    from spec_kernels._models.blueprint import has_delta_nets
    from spec_kernels._models.foreign import check_usual_loop, explain_undraftable

    check_generates(role, model)
    if role != "draft":
        check_usual_loop(model)
    if is_mtp(model):
        if role != "draft":
            raise ValueError(f"{role} is an MTP head, which can only be a draft")
        if reason := explain_no_trees(model):
            raise ValueError(f"the MTP head cannot run: {reason}")
    if not is_stateful(model):
        if role == "draft" and (reason := explain_undraftable(model, 0)):
            raise ValueError(f"a {type(model).__name__} cannot be a draft, as {reason}")
        return
    start = f"{role} is a {type(model).__name__}, whose recurrent state"
    if not has_delta_nets(model):
        raise ValueError(f"{start} cannot be rolled back")
    # An accelerated target that has no compiled pass is decoded without drafts.
    if (role == "draft" or not hasattr(model, "acceleration")) and (
        reason := explain_no_trees(model)
    ):
        raise ValueError(f"{start} can be rolled back only in spec_kernels' layers: {reason}")


def runs_compiled(model: Any, longest_prompt: int, max_length: int) -> bool:
    """Whether a target's compiled pass serves texts that grow to `max_length`."""
    from spec_kernels._models.foreign import explain_undraftable

    # LongRoPE rotates every key anew when a text grows past this length.
    is_rescaled = longest_prompt <= rescaling_length(model) < max_length - 1
    return not (is_rescaled or explain_undraftable(model, max_length) or explain_no_trees(model))


def make_stock_decoder(
    model: Any,
    batch: int,
    max_length: int,
    *,
    max_drafts: int,
    encoder_inputs: Mapping[str, Any] | None = None,
    token_types: list[list[int]] | None = None,
    hidden_states: bool = False,
    use_cache: bool = True,
    is_draft: bool = False,
    drafts_callers_code: bool = True,
) -> "StockDecoder":
    """Returns what runs a model's own forward method, once the model has passed `check_model`.

    Args:
        max_length: That of the longest text.
        max_drafts: The most rows after a root.
        encoder_inputs: For an encoder-decoder, whose encoder runs now: `input_ids`,
            `input_features` or `encoder_outputs`, and optionally `attention_mask`, each [B, ...].
            A decoder's tokens are then those from the decoder's start token on. A decoder alone
            may get another model's `encoder_outputs`.
        token_types: Those of each prompt. New tokens have the last one's.
        hidden_states: Whether the model's last hidden states will be read.
        use_cache: If false, a model that may notice the cache reads its whole text in each pass.
        is_draft: Whether it only proposes tokens, so that its passes need not be `generate`'s.
        drafts_callers_code: Whether a model with a hook, or the like, may get drafts after a trial.
    """
    from spec_kernels._models.foreign import (
        explain_callers_code,
        explain_foreign,
        explain_undraftable,
    )
    from spec_kernels._models.stock import StockDecoder
    from spec_kernels._models.stock_inputs import StockInputs

    undraftable = None if is_draft else explain_undraftable(model, max_length)
    if is_stateful(model):
        undraftable = f"its recurrent state cannot be rolled back: {explain_no_trees(model)}"
    foreign = None if is_draft else explain_foreign(model)
    if (
        foreign
        and not (undraftable or drafts_callers_code)
        and (own := explain_callers_code(model))
    ):
        undraftable = f"{own}; if that code treats all positions alike, give depth a number"
    return StockDecoder(
        model,
        StockInputs(model, batch, encoder_inputs, token_types),
        batch,
        0 if is_draft else max_drafts,
        foreign=foreign,
        undraftable=undraftable,
        hidden_states=hidden_states,
        use_cache=use_cache,
    )


def explain_no_trees(model: Any) -> str | None:
    from spec_kernels._models.parity import explain_unverified

    return explain_unverified(model)


def verifies_trees(model: Any) -> bool:
    return not explain_no_trees(model)


def quantized_copy(model: Any, format: str = "int4") -> Any:
    """Returns an accelerated copy that shares all but its linear layers with `model`.

    It is kept for as long as the model is, and made again if the model's weights have changed.
    """
    from spec_kernels._models import conversion

    return conversion.quantized_copy(model, read_format(format))


def find_mtp(model: Any) -> Any:
    from spec_kernels._models import mtp

    return mtp.find_mtp(model)


def load_mtp(model: Any, name_or_path: str | os.PathLike[str] | None = None, **options: Any) -> Any:
    """Returns a multi-token-prediction head, to be the `draft` of an accelerated `model`.

    `draft="mtp"` calls this with its defaults, once. The head is packed as the model is.

    Args:
        name_or_path: The checkpoint that has the head; by default the model's own.
        options: `revision`, `token`, `cache_dir`, `local_files_only`, `subfolder` or `variant`.
    """
    require_models("sk.load_mtp")
    from spec_kernels._models import mtp

    check_generates("model", model := unwrap(model))
    return mtp.load_mtp(model, name_or_path, options)


def accelerate(model: Any, weights: object = None) -> Any:
    """Swaps our kernels into a transformers model, in place, and returns it.

    `model.acceleration` then says which layers were left alone, and whether output is bit-identical
    at any depth and batch. The model still runs and generates, but cannot be trained, saved, cast
    or moved.

    Args:
        weights: A format of `pack`. By default the model's own type, which loses nothing.
    """
    require_models("sk.accelerate")
    from transformers import PreTrainedModel

    from spec_kernels._models.conversion import convert
    from spec_kernels._models.packing import PackingOptions, check_range
    from spec_kernels._models.stand_in import StandIn

    given, model = model, unwrap(model)
    if not isinstance(model, PreTrainedModel):
        raise TypeError(f"model must be a transformers model, not a {type(model).__name__}")
    format = None if weights is None else read_format(weights)
    for weight in model.parameters():
        is_rounded = isinstance(weight, StandIn) and weight.format != find_format(weight.dtype)
        if is_rounded and format not in (None, weight.format):
            raise ValueError(
                f"the weights are packed as {weight.format} already; "
                f"load the model again to pack them as {format}"
            )
    if format:
        check_range(model, format)
    convert(model, PackingOptions(format))
    model.acceleration.announce()
    return given
