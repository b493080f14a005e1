"""`sk.generate`."""

from typing import Any

from spec_kernels._arguments.tree import Tree
from spec_kernels._arrays import Tensor
from spec_kernels._generation.callers import check_usual_generate
from spec_kernels._generation.config import (
    drop_modalities,
    read_config,
    refuse_states,
    settle_lengths,
)
from spec_kernels._generation.drafts import read_draft
from spec_kernels._generation.encoders import read_paired_prompts
from spec_kernels._generation.prompts import Prompts, infer_mask, read_prompts, to_tensor
from spec_kernels._generation.results import Generation, Listener, ending
from spec_kernels._generation.running import Choices, make_job, run
from spec_kernels._generation.statistics import Meter, Statistics
from spec_kernels._generation.tokenizers import find_tokenizer
from spec_kernels._models import check_model, position_limit, unwrap
from spec_kernels._support.extras import require_models
from spec_kernels._types.sampling import Sampling


def _read_inputs(model: Any, config: Any, given: dict[str, Tensor]) -> Prompts:
    def read(name: str) -> Tensor:
        if given[name] is None:
            return None
        tensor, copies = to_tensor(name, given[name]), config.num_return_sequences or 1
        return tensor.repeat_interleave(copies, 0) if copies > 1 else tensor

    if given["input_ids"] is None:
        raise TypeError(f"generate needs the prompts, as {model.main_input_name}")
    inputs, mask = read("input_ids"), read("attention_mask")
    is_paired = model.config.is_encoder_decoder
    if given[unread := "token_type_ids" if is_paired else "decoder_input_ids"] is not None:
        raise ValueError(f"a {type(model).__name__} takes no {unread}")
    if is_paired:
        return read_paired_prompts(model, config, inputs, mask, read("decoder_input_ids"))
    mask = infer_mask(model, config, inputs) if mask is None else mask
    return read_prompts(model, inputs, mask, read("token_type_ids"))


def _make_rules(
    model: Any, config: Any, prompts: Prompts, tokenizer: Any, criteria: Any, **given: Any
) -> tuple[Any, Any]:
    """Returns the logits processors and the stopping criteria, as transformers makes them."""
    source: Tensor = (prompts.encoder_inputs or {}).get(model.main_input_name, prompts.ids)
    config.num_beams = 1
    processors = model._get_logits_processor(
        generation_config=config,
        input_ids_seq_length=prompts.ids.shape[1],
        encoder_input_ids=source.to(model.device).long() if source.ndim == 2 else source,
        device=model.device,
        **given,
    )
    if config.stop_strings is not None:
        tokenizer = find_tokenizer(model, tokenizer, "stop_strings")
    return processors, model._get_stopping_criteria(config, criteria or [], tokenizer)


def generate(
    model: Any,
    input_ids: Tensor | None = None,
    *,
    draft: Any = "ngram",
    max_new_tokens: int | None = None,
    depth: Any = "auto",
    sampling: Sampling | None = None,
    seed: int | Tensor | None = None,
    attention_mask: Tensor | None = None,
    tree: Tree | None = None,
    drafting: str = "coupled",
    logprobs: bool | str = False,
    json_schema: Any = None,
    grammar: Any = None,
    tokenizer: Any = None,
    on_tokens: Listener | None = None,
    streamer: Any = None,
    cache_bytes: int | None = None,
    input_features: Tensor | None = None,
    decoder_input_ids: Tensor | None = None,
    token_type_ids: Tensor | None = None,
    logits_processor: Any = None,
    stopping_criteria: Any = None,
    prefix_allowed_tokens_fn: Any = None,
    generation_config: Any = None,
    **options: Any,
) -> Generation:
    """Continues each prompt with exactly the distribution of `model`, drafted by `draft`.

    `sequences` is as transformers returns it, except that Whisper's keep their start tokens. Each
    row of a padded batch gets what its prompt would get alone, and only `max_length` counts the
    padding. A logits processor of yours gets the whole batch, once for each position and in order,
    with logits of 0 for a sequence that has ended.

    Under a `json_schema`, properties come in the schema's order. These keywords are refused:
    `contains`, `uniqueItems` beyond a small `enum`, most fractional uses of `multipleOf`,
    lookarounds in a `pattern`, formats beside an `enum`, external references, and some uses of
    `not`, `oneOf`, `if` and `minProperties`.

    Args:
        model: A transformers language model, accelerated or not. It is left unchanged.
        input_ids: [B, length]. For an encoder-decoder, the encoder's input.
        draft: A model with the same tokenizer, "self" for an int4 copy of `model`, "ngram" to look
            drafts up in the text so far, "mtp" for the multi-token-prediction head in the model's
            checkpoint, a `Drafter`, or None for plain decoding.
        depth: "auto" to choose for each sequence at each step, a number, or a `DepthTable`.
        sampling: Applies at every position, and to a draft model too. It replaces the sampling
            options and the search of the `generation_config`.
        seed: One per row, None for fresh ones, or an int. That is row 0's, and gives each other
            row one that no row of a nearby int has.
        attention_mask: [B, length], 0 where a prompt is padded. By default it is inferred from
            the padding token, as transformers does.
        tree: The shape of the drafts, by default a chain. `depth` then counts its levels.
        drafting: How a draft model draws. With "coupled" (the target's own noise) or "greedy", a
            seed gives the tokens of plain decoding. "sampled" keeps their law, and accepts more.
        logprobs: "raw" (or True) for the model's own, or "processed" for those after all options.
        json_schema: A dict, JSON text or a pydantic class that the output follows.
        grammar: An `xgrammar.CompiledGrammar`, in place of `json_schema`.
        tokenizer: For `json_schema` and `stop_strings`. By default the one beside the model.
        on_tokens: Is called with an `Emitted` for each sequence after each step.
        streamer: As for transformers' `generate`.
        cache_bytes: The most memory that keeps this call's texts for later calls, which then skip
            what they share with them. By default 32,768 tokens' worth, and at most 1 GiB.
        input_features: Whisper's, in place of `input_ids`.
        decoder_input_ids, token_type_ids, logits_processor, stopping_criteria,
            prefix_allowed_tokens_fn, generation_config: As for transformers' `generate`.
        options: Fields of a `GenerationConfig`, such as `min_new_tokens` or `stop_strings`.
    """
    with ending(streamer=streamer) as streamers:
        require_models("sk.generate")
        meter = Meter(Statistics())
        check_model("model", model := unwrap(model))
        check_usual_generate(model)
        draft = read_draft(draft, drafting, model)
        refuse_states(options)
        if input_ids is not None and input_features is not None:
            raise TypeError("give input_ids or input_features, not both")
        config = read_config(
            model, generation_config, drop_modalities(options), sampling is not None
        )
        inputs = {
            "input_ids": input_features if input_ids is None else input_ids,
            "attention_mask": attention_mask,
            "decoder_input_ids": decoder_input_ids,
            "token_type_ids": token_type_ids,
        }
        prompts = _read_inputs(model, config, inputs)
        settle_lengths(config, prompts.ids.shape[1], max_new_tokens, position_limit(model))
        processors, criteria = _make_rules(
            model,
            config,
            prompts,
            tokenizer,
            stopping_criteria,
            prefix_allowed_tokens_fn=prefix_allowed_tokens_fn,
            logits_processor=logits_processor,
        )

        choices = Choices(
            draft=draft,
            depth=depth,
            tree=tree,
            drafting=drafting,
            seed=seed,
            json_schema=json_schema,
            grammar=grammar,
            on_tokens=on_tokens,
            streamers=streamers,
            cache_bytes=cache_bytes,
            sampling=sampling,
            logprobs=logprobs,
            tokenizer=tokenizer,
        )
        job = make_job(model, prompts, config, processors, criteria, choices)
        if streamer is not None:
            streamer.put(prompts.ids.cpu())
        return run(job, meter)
