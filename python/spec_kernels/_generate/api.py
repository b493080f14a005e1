"""`sk.generate`."""

from typing import Any

from spec_kernels._arrays import Array
from spec_kernels._extras import require_models
from spec_kernels._generate.config import drop_modalities, read_config, settle_lengths
from spec_kernels._generate.drafts import check_draft
from spec_kernels._generate.encoders import read_paired_prompts
from spec_kernels._generate.prompts import Prompts, read_prompts, to_tensor
from spec_kernels._generate.results import Generation, Listener, ends_streamer
from spec_kernels._generate.running import Choices, make_job, run
from spec_kernels._generate.statistics import Meter, Statistics
from spec_kernels._generate.tokenizers import find_tokenizer
from spec_kernels._host import check_model, position_limit
from spec_kernels._sampling import Sampling
from spec_kernels._tree import Tree


def _read_inputs(model: Any, config: Any, inputs: Array, mask: Array, start: Array) -> Prompts:
    def read(name: str, value: Array) -> Array:
        if value is None:
            return None
        tensor, copies = to_tensor(name, value), config.num_return_sequences or 1
        return tensor.repeat_interleave(copies, 0) if copies > 1 else tensor

    if inputs is None:
        raise TypeError(f"generate needs the prompts, as {model.main_input_name}")
    inputs, mask = read("input_ids", inputs), read("attention_mask", mask)
    if model.config.is_encoder_decoder:
        return read_paired_prompts(model, config, inputs, mask, read("decoder_input_ids", start))
    if start is not None:
        raise ValueError(f"decoder_input_ids is for an encoder-decoder, not {type(model).__name__}")
    return read_prompts(model, inputs, mask)


@ends_streamer("streamer")
def generate(
    model: Any,
    input_ids: Array = None,
    *,
    draft: Any = "ngram",
    max_new_tokens: int | None = None,
    depth: Any = "auto",
    sampling: Sampling | None = None,
    seed: int | Array | None = None,
    attention_mask: Array = None,
    tree: Tree | None = None,
    drafting: str = "coupled",
    logprobs: bool | str = False,
    json_schema: Any = None,
    grammar: Any = None,
    tokenizer: Any = None,
    on_tokens: Listener | None = None,
    streamer: Any = None,
    input_features: Array = None,
    decoder_input_ids: Array = None,
    logits_processor: Any = None,
    stopping_criteria: Any = None,
    prefix_allowed_tokens_fn: Any = None,
    generation_config: Any = None,
    **options: Any,
) -> Generation:
    """Continues each prompt with exactly the distribution of `model`, drafted by `draft`.

    Args:
        model: A transformers language model, accelerated or not. It is left unchanged.
        input_ids: [B, length]. For an encoder-decoder, the encoder's input.
        draft: A model with the same tokenizer, "self" for an int4 copy of `model`, "ngram" to look
            drafts up in the text so far, "mtp" for the multi-token-prediction head in the model's
            checkpoint, a `Drafter`, or None for plain decoding.
        depth: "auto" to choose for each sequence at each step, a number, or a `DepthTable`.
        sampling: Applies at every position, and to a draft model too. It replaces the sampling
            options and the search of the `generation_config`.
        seed: An int (row b uses seed + b), one per row, or None for fresh ones.
        attention_mask: [B, length], 0 where a prompt is padded.
        tree: The shape of the drafts, by default a chain. `depth` then counts its levels.
        drafting: How a draft model draws. With "coupled" (the target's own noise) or "greedy", a
            seed gives the tokens of plain decoding. "sampled" keeps their law, and accepts more.
        logprobs: "raw" (or True) for the model's own, or "processed" for those after all options.
        json_schema: A dict, JSON text or a pydantic class that the output follows.
        grammar: An `xgrammar.CompiledGrammar`, in place of `json_schema`.
        tokenizer: For `json_schema` and `stop_strings`. By default the one beside the model.
        on_tokens: Is called with an `Emitted` for each sequence after each step.
        streamer: One of transformers', for a batch of one.
        input_features: Whisper's, in place of `input_ids`.
        decoder_input_ids, logits_processor, stopping_criteria, prefix_allowed_tokens_fn,
            generation_config: As for transformers' `generate`.
        options: Fields of a `GenerationConfig`, such as `min_new_tokens` or `stop_strings`.
    """
    require_models("sk.generate")
    import torch

    meter = Meter(Statistics())
    check_model("model", model)
    check_draft(draft, drafting, model)
    if input_ids is not None and input_features is not None:
        raise TypeError("give input_ids or input_features, not both")
    config = read_config(model, generation_config, drop_modalities(options), sampling is not None)
    inputs = input_features if input_ids is None else input_ids
    prompts = _read_inputs(model, config, inputs, attention_mask, decoder_input_ids)
    width = prompts.ids.shape[1]
    settle_lengths(config, width, max_new_tokens, position_limit(model))

    ends = config.eos_token_id
    config._eos_token_tensor = None
    if ends is not None:
        config._eos_token_tensor = torch.as_tensor(ends, device=model.device).long().reshape(-1)
    source: Array = (prompts.encoder_inputs or {}).get(model.main_input_name, prompts.ids)
    config.num_beams = 1
    processors = model._get_logits_processor(
        generation_config=config,
        input_ids_seq_length=width,
        encoder_input_ids=source.to(model.device),
        prefix_allowed_tokens_fn=prefix_allowed_tokens_fn,
        logits_processor=logits_processor,
        device=model.device,
    )
    if config.stop_strings is not None:
        tokenizer = find_tokenizer(model, tokenizer, "stop_strings")
    criteria = model._get_stopping_criteria(config, stopping_criteria or [], tokenizer)

    choices = Choices(
        draft=draft,
        depth=depth,
        tree=tree,
        drafting=drafting,
        seed=seed,
        json_schema=json_schema,
        grammar=grammar,
        on_tokens=on_tokens,
        streamer=streamer,
        sampling=sampling,
        logprobs=logprobs,
        tokenizer=tokenizer,
    )
    job = make_job(model, prompts, config, processors, criteria, choices)
    return run(job, config, streamer, meter)
