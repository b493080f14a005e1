"""The decoding loop, in the form that transformers' `generate` calls."""

from typing import Any

from spec_kernels._arrays import Array
from spec_kernels._extras import require_models
from spec_kernels._generate.config import drop_modalities, refuse_unsupported
from spec_kernels._generate.drafts import check_draft
from spec_kernels._generate.encoders import read_source
from spec_kernels._generate.prompts import Prompts, read_prompts, read_tokens
from spec_kernels._generate.results import Listener, ends_streamer
from spec_kernels._generate.running import Choices, make_job, run
from spec_kernels._generate.statistics import Meter, Statistics
from spec_kernels._host import check_model, vocabulary_size
from spec_kernels._tree import Tree

_HARMLESS = ("use_cache", "logits_to_keep", "cache_position")


def _read_inputs(model: Any, ids: Array, source: Array, inputs: dict[str, Any]) -> Prompts:
    """Takes from `inputs` what it reads."""
    mask = inputs.pop("attention_mask", None)
    if not model.config.is_encoder_decoder:
        if (positions := inputs.pop("position_ids", None)) is not None:
            is_real = ids.new_ones(ids.shape).bool() if mask is None else mask.bool()
            if ((positions != is_real.cumsum(1) - 1) & is_real).any():
                raise ValueError("position_ids are not supported, unless they count from 0")
        return read_prompts(model, ids, mask)

    encoded = {"encoder_outputs": inputs.pop("encoder_outputs"), "attention_mask": mask}
    sources = None
    # Given the encoder's outputs alone, transformers makes up ids of -100.
    if source.is_floating_point() == (model.main_input_name != "input_ids") and (
        source.is_floating_point() or source.min() >= 0
    ):
        source = source.repeat_interleave(len(ids) // len(source), 0)
        given, sources = read_source(model, source, mask)
        encoded = given | {"encoder_outputs": encoded["encoder_outputs"]}
    mask = inputs.pop("decoder_attention_mask", None)
    tokens = read_tokens("decoder_input_ids", ids, mask, vocabulary_size(model))
    return Prompts(ids, tokens, encoded, sources)


def _refuse_inputs(inputs: dict[str, Any]) -> None:
    for name, value in drop_modalities(inputs).items():
        is_empty_cache = name in ("cache", "past_key_values") and not (value and value.get_seq_length())
        if value is not None and name not in _HARMLESS and not is_empty_cache:
            raise ValueError(f"{name} is not supported")


@ends_streamer("token_streamer")
def custom_generate(
    model: Any,
    input_ids: Array,
    logits_processor: Any,
    stopping_criteria: Any,
    generation_config: Any,
    *,
    draft: Any = "ngram",
    depth: Any = "auto",
    tree: Tree | None = None,
    drafting: str = "coupled",
    seed: int | Array | None = None,
    json_schema: Any = None,
    grammar: Any = None,
    on_tokens: Listener | None = None,
    token_streamer: Any = None,
    stats: Statistics | None = None,
    inputs_tensor: Array = None,
    **model_inputs: Any,
) -> Any:
    """Speculates inside `model.generate(custom_generate=sk.custom_generate, ...)`.

    Give that call any of these keywords, which `generate` describes. The exceptions are:

    Args:
        seed: By default it comes from torch's generator, so `torch.manual_seed` fixes the output.
        token_streamer: A streamer. transformers does not pass its own `streamer` on.
        stats: A `Statistics` to add to.
        inputs_tensor: Comes from transformers.
    """
    require_models("sk.custom_generate")
    import torch
    from transformers import generation

    meter, config = Meter(stats or Statistics()), generation_config
    check_model("model", model)
    check_draft(draft, drafting, model)
    # Whisper's own `generate` has made a processor of its timestamps.
    refuse_unsupported(config, spared="return_timestamps")
    _refuse_inputs({"inputs_embeds": model_inputs.pop("inputs_embeds", None)})
    prompts = _read_inputs(model, input_ids, inputs_tensor, model_inputs)
    _refuse_inputs(model_inputs)
    if seed is None and config.do_sample:
        seed = torch.randint(2**62, (len(input_ids),))

    choices = Choices(
        draft=draft,
        depth=depth,
        tree=tree,
        drafting=drafting,
        seed=seed,
        json_schema=json_schema,
        grammar=grammar,
        on_tokens=on_tokens,
        streamer=token_streamer,
    )
    job = make_job(model, prompts, config, logits_processor, stopping_criteria, choices)
    sequences = run(job, config, token_streamer, meter).sequences
    if not config.return_dict_in_generate:
        return sequences
    if model.config.is_encoder_decoder:
        return generation.GenerateEncoderDecoderOutput(sequences)
    return generation.GenerateDecoderOnlyOutput(sequences)
