"""The targets, and the smaller siblings that draft for them."""

from dataclasses import dataclass

from bench.generation.prompts import PROMPTS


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
