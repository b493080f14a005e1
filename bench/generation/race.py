"""Greedy generation on real weights, beside transformers and llama.cpp."""

import logging
from argparse import Namespace
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
import transformers

import spec_kernels as sk
from bench.generation.contenders import (
    Contender,
    Prompt,
    with_llama_cpp,
    with_llama_cpp_encoder,
    with_ours,
    with_transformers,
)
from bench.generation.pairs import PAIRS, Pair
from bench.generation.prompts import PROMPTS
from bench.generation.report import PLAIN, Runs, tabulate
from bench.tables import Table


def _has_encoder(name: str) -> bool:
    return bool(transformers.AutoConfig.from_pretrained(name).is_encoder_decoder)


def _load_stock(name: str, dtype: torch.dtype) -> Any:
    is_paired = _has_encoder(name)
    auto = transformers.AutoModelForSeq2SeqLM if is_paired else transformers.AutoModelForCausalLM
    return auto.from_pretrained(name, dtype=dtype)


def _list_stock_forms(pair: Pair, dtype: torch.dtype) -> dict[str, Contender]:
    model = _load_stock(pair.target, dtype)
    forms = {
        "plain": with_transformers(model),
        "prompt lookup": with_transformers(model, prompt_lookup_num_tokens=7),
    }
    if pair.sibling:
        assistant = _load_stock(pair.sibling, dtype)
        forms["assisted"] = with_transformers(model, assistant_model=assistant)
    return forms


def list_transformers(pair: Pair, prompt: Prompt) -> dict[str, Contender]:
    """Takes each form in its faster type: bf16 can win at one row, and lose at several."""
    types = {"f32": torch.float32, "bf16": torch.bfloat16}
    forms = {name: _list_stock_forms(pair, dtype) for name, dtype in types.items()}

    def measure(contender: Contender) -> float:
        contender(replace(prompt, ids=prompt.ids[:, :4], new_tokens=2))
        run = contender(prompt)
        return run.count / run.seconds

    found = {}
    for form in forms["f32"]:
        rate, name = max((measure(own[form]), name) for name, own in forms.items())
        if rate:
            found[f"transformers, {form}, {name}"] = forms[name][form]
        else:
            print(f"\nLeft out: transformers' {form} gives {pair.target} no tokens.")
    return found


def list_ours(pair: Pair, weights: str | None) -> dict[str, Contender]:
    model = sk.load(pair.target, weights)
    drafts = {PLAIN: None, "ours, ngram": "ngram", "ours, self": "self"}
    if pair.sibling:
        drafts["ours, sibling"] = sk.load(pair.sibling, "int8")
    return {name: with_ours(model, draft) for name, draft in drafts.items()}


def list_llama_cpp(pair: Pair, folder: Path | None) -> dict[str, Contender]:
    target, sibling = (f"{Path(name or '').name}.gguf" for name in (pair.target, pair.sibling))
    if not (folder and (folder / target).exists()):
        return {}
    if _has_encoder(pair.target):
        return {"llama.cpp, plain": with_llama_cpp_encoder(folder, target)}
    lookup = ["ngram-simple", "--spec-ngram-simple-size-m", "7", "--spec-ngram-simple-size-n"]
    # The program needs a drafter. One that looks for 1000 tokens never drafts.
    forms = {"plain": [*lookup, "1000"], "ngram": [*lookup, "3"]}
    if (folder / sibling).exists():
        forms["sibling"] = ["draft-simple", "-md", sibling, "--spec-draft-n-max", "3"]
    return {
        f"llama.cpp, {name}": with_llama_cpp(folder, target, "--spec-type", *options)
        for name, options in forms.items()
    }


def make_prompts(pair: Pair, new_tokens: int) -> dict[str, Prompt]:
    tokenizer, prompts = transformers.AutoTokenizer.from_pretrained(pair.target), {}
    for workload in pair.workloads:
        text = PROMPTS[workload]
        if tokenizer.chat_template:
            messages = [{"role": "user", "content": text}]
            text = tokenizer.apply_chat_template(
                messages, add_generation_prompt=True, tokenize=False
            )
        prompts[workload] = Prompt(text, tokenizer(text, return_tensors="pt").input_ids, new_tokens)
    return prompts


def race(contenders: Mapping[str, Contender], prompts: Mapping[str, Prompt], rounds: int) -> Runs:
    runs: Runs = {name: {workload: [] for workload in prompts} for name in contenders}
    # This compiles, learns costs and faults the weights in.
    first = next(iter(prompts.values()))
    for name, contender in contenders.items():
        contender(replace(first, new_tokens=40 if name.startswith("ours") else 2))
    for _ in range(rounds):
        for workload, prompt in prompts.items():
            for name, contender in contenders.items():
                runs[name][workload].append(contender(prompt))
    return runs


def measure(options: Namespace) -> Iterator[Table]:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    logging.getLogger("spec_kernels").setLevel(logging.ERROR)
    for name in options.pairs:
        pair = PAIRS[name]
        prompts = make_prompts(pair, options.tokens)
        contenders = {} if options.only_ours else list_transformers(pair, prompts["summary"])
        contenders |= list_llama_cpp(pair, options.llama_cpp and options.llama_cpp.resolve())
        contenders |= list_ours(pair, options.weights)
        runs = race(contenders, prompts, options.rounds or 3)
        yield from tabulate(f"generation-{name}", pair.target, runs, prompts)
