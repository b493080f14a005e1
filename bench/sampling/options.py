"""What top-p and the other sampling options cost in one acceptance step on the CPU."""

from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.utils import logging

import spec_kernels as sk
from bench.sampling.steps import (
    DEPTH,
    VOCABULARY,
    Step,
    compare_with_peer,
    draft_step,
    make_step,
    mean_count,
    over,
)
from bench.tables import Row, Table, micros, number, ratio
from bench.timing import interleave

TOP_P = sk.Sampling(top_p=0.9)
SPREADS = {"normal, deviation 3": 3.0, "flat, deviation 1": 1.0, "flat, deviation 0.01": 0.01}
PROMPT = "The history of the printing press begins"


def make_gpt2_steps(count: int) -> list[Step]:
    """Scores a text of GPT-2's own with it and with distilgpt2, and cuts that into steps."""
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    names = ["openai-community/gpt2", "distilbert/distilgpt2"]
    models = [AutoModelForCausalLM.from_pretrained(name) for name in names]
    prompt = AutoTokenizer.from_pretrained(names[0])(PROMPT, return_tensors="pt").input_ids
    length = count * (DEPTH + 1)
    torch.manual_seed(0)
    with torch.inference_mode():
        text = models[0].generate(
            prompt, do_sample=True, min_new_tokens=length, max_new_tokens=length
        )
        target, draft = (m(text).logits[0, -length:].view(count, 1, DEPTH + 1, -1) for m in models)
    return [draft_step(i, target[i], draft[i, :, :DEPTH], TOP_P) for i in range(count)]


def compare_top_p(count: int, rounds: int) -> list[Row]:
    rows: list[Row] = []
    for name, deviation in SPREADS.items():
        for drafter in ["perfect", "good"] if deviation > 0.1 else ["perfect"]:
            steps = [
                make_step(seed, drafter, sampling=TOP_P, deviation=deviation)
                for seed in range(count)
            ]
            rows.append({"Logits": name, "Drafter": drafter, **compare_with_peer(steps, rounds)})
    real = compare_with_peer(make_gpt2_steps(count), rounds)
    return [*rows, {"Logits": "GPT-2's, of 50,257 tokens", "Drafter": "distilgpt2", **real}]


def list_options() -> dict[str, tuple[sk.Sampling, dict[str, Any]]]:
    history = torch.randint(VOCABULARY, (1, 4096))
    allowed = torch.full((1, DEPTH + 1, VOCABULARY // 32), -1, dtype=torch.int32)
    penalties = sk.Sampling(repetition_penalty=1.1, presence_penalty=0.1, frequency_penalty=0.1)
    neutral = sk.Sampling(top_k=[0], top_p=[1.0], min_p=[0.0])
    return {
        "none": (sk.Sampling(), {}),
        "neutral top-k, top-p and min-p, per request": (neutral, {}),
        "top-p 0.9": (TOP_P, {}),
        "top-k 50": (sk.Sampling(top_k=50), {}),
        "top-k 50 and top-p 0.9": (sk.Sampling(top_k=50, top_p=0.9), {}),
        "min-p 0.05": (sk.Sampling(min_p=0.05), {}),
        "a bitmask": (sk.Sampling(), {"allowed": allowed}),
        "three penalties over 4096 tokens": (penalties, {"history": history}),
        "raw logprobs": (sk.Sampling(), {"logprobs": True}),
        "the block rule": (sk.Sampling(), {"rule": "block"}),
    }


def compare_options(count: int, rounds: int) -> list[Row]:
    shared = [make_step(seed, "perfect") for seed in range(count)]
    steps = {
        name: [
            replace(draft_step(seed, step.target, step.draft, sampling), options=options)
            for seed, step in enumerate(shared)
        ]
        for name, (sampling, options) in list_options().items()
    }
    seconds = interleave({name: over(own, Step.ours) for name, own in steps.items()}, rounds)
    return [
        {
            "Option": name,
            "Tokens a step": number(mean_count(steps[name]), 1),
            "Time (µs)": micros(time / count),
            "Relative time": ratio(time / seconds["none"]),
        }
        for name, time in seconds.items()
    ]


def measure(options: Namespace) -> Iterator[Table]:
    count = options.steps or 32
    step = f"One acceptance step of {DEPTH} drafts over {VOCABULARY:,} f32 logits at batch 1"
    yield Table(
        "sampling-top-p", f"{step}, with top-p 0.9.", compare_top_p(count, options.rounds or 3)
    )
    caption = f"{step}, with each option. The drafter is perfect, and the logits' deviation is 3."
    yield Table("sampling-options", caption, compare_options(count, options.rounds or 15))
