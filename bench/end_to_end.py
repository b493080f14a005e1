"""Greedy generation on real weights, beside transformers and llama.cpp."""

import argparse
import logging
import statistics
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
import transformers

import spec_kernels as sk
from end_to_end_contenders import (
    Contender,
    Prompt,
    Run,
    with_llama_cpp,
    with_llama_cpp_encoder,
    with_ours,
    with_transformers,
)
from end_to_end_prompts import PROMPTS
from machine import print_machine
from timing import print_table

PLAIN = "ours, plain"


@dataclass(frozen=True)
class Pair:
    target: str
    sibling: str | None
    workloads: tuple[str, ...] = tuple(PROMPTS)


PAIRS = {
    "gpt2": Pair("openai-community/gpt2", "distilbert/distilgpt2"),
    "bart": Pair("facebook/bart-large-cnn", None, ("summary",)),
    "t5": Pair("google/flan-t5-base", "google/flan-t5-small"),
    "smollm2": Pair("HuggingFaceTB/SmolLM2-1.7B-Instruct", "HuggingFaceTB/SmolLM2-135M-Instruct"),
}

# By contender and by workload.
Runs = dict[str, dict[str, list[Run]]]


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


def _median(runs: list[Run], read: Callable[[Run], float]) -> float:
    return statistics.median(map(read, runs))


def _describe_repetition(prompt: list[int], tokens: list[int]) -> str:
    """Gives the shares of the output's 4-grams that copy the prompt, and that repeat its own."""
    given, grams = (
        list(zip(*(own[i:] for i in range(4)), strict=False)) for own in (prompt, tokens)
    )
    copied = sum(gram in given for gram in grams)
    repeated = len(grams) - copied - len(set(grams) - set(given))
    return ", ".join(f"{count / max(len(grams), 1):.0%}" for count in (copied, repeated))


def report(title: str, runs: Runs, prompts: Mapping[str, Prompt]) -> None:
    def rate(name: str, workload: str) -> float:
        return _median(runs[name][workload], lambda run: run.count / run.seconds)

    def describe_steps(name: str, workload: str) -> str:
        def read(run: Run) -> float:
            return run.stats.tokens_per_second if run.stats else 0

        own, plain = runs[name][workload], runs[PLAIN][workload]
        assert own[0].stats
        gain, host = _median(own, read) / _median(plain, read), _median(own, lambda r: r.host_share)
        return f"{gain:.2f}x, {own[0].stats.tokens_per_step:.1f}, {host:.0%}"

    texts = {workload: list(runs[PLAIN][workload][0].tokens or ()) for workload in prompts}
    given = {workload: prompt.ids[0].tolist() for workload, prompt in prompts.items()}
    rows = [
        ["tokens in, out", *(f"{len(given[w])}, {len(texts[w])}" for w in prompts), "", ""],
        ["copied, repeated", *(_describe_repetition(given[w], texts[w]) for w in prompts), "", ""],
    ]
    for name, own in runs.items():
        rates = [rate(name, workload) for workload in prompts]
        rates.append(statistics.geometric_mean(rates))
        same = sum(own[workload][0].tokens == texts[workload] for workload in prompts)
        matches = "" if name.startswith("llama") else f"{same} of {len(prompts)}"
        rows.append([name, *(f"{value:.1f}" for value in rates), matches])
    header = ["", *prompts, "geometric mean", "texts as ours, plain"]
    print_table(f"{title}: tokens a second, prompt included", header, rows)

    ours = [name for name in runs if name.startswith("ours")]
    rows = [[name, *(describe_steps(name, workload) for workload in prompts)] for name in ours]
    title = (
        "After the target's prompt: speed over plain, tokens a step, and time outside our kernels"
    )
    print_table(title, ["", *prompts], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--pairs", nargs="+", choices=PAIRS, default=PAIRS)
    add("--weights", help="our target's, by default the checkpoint's own type")
    add("--tokens", type=int, default=96, help="the most new tokens")
    add("--rounds", type=int, default=3)
    add("--llama-cpp", type=Path, metavar="FOLDER", help="a build, with the GGUF files in it")
    add("--only-ours", action="store_true")
    arguments = parser.parse_args()

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    logging.getLogger("spec_kernels").setLevel(logging.ERROR)
    print_machine()
    for pair in map(PAIRS.__getitem__, arguments.pairs):
        prompts = make_prompts(pair, arguments.tokens)
        contenders = {} if arguments.only_ours else list_transformers(pair, prompts["summary"])
        contenders |= list_llama_cpp(pair, arguments.llama_cpp and arguments.llama_cpp.resolve())
        contenders |= list_ours(pair, arguments.weights)
        report(pair.target, race(contenders, prompts, arguments.rounds), prompts)


if __name__ == "__main__":
    main()
