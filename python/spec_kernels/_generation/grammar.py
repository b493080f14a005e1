"""Constrains the output with xgrammar."""

import functools
from collections.abc import Callable
from typing import Any

from spec_kernels._arrays import HostArray, Tensor
from spec_kernels._generation.schema import rewrite_schema
from spec_kernels._native import Shape

# In a string of bounded length xgrammar admits control characters, which JSON does not. A pattern
# would say the same, but takes it a hundred times as long to compile.
_LAX_CHARACTER, _JSON_CHARACTER = r"[^\"\\\r\n]", r"[^\0-\x1f\"\\]"

# By default xgrammar keeps every grammar that it has compiled.
_CACHE_BYTES = 128 << 20


def _import_xgrammar() -> Any:
    try:
        import xgrammar
    except ImportError as error:
        raise ImportError("json_schema and grammar need xgrammar: pip install xgrammar") from error
    return xgrammar


@functools.lru_cache(maxsize=2)
def _make_compiler(tokenizer: Any, vocabulary: int, ends: tuple[int, ...]) -> Any:
    xgrammar = _import_xgrammar()
    info = xgrammar.TokenizerInfo.from_huggingface(
        tokenizer, vocab_size=vocabulary, stop_token_ids=list(ends) or None
    )
    return xgrammar.GrammarCompiler(info, cache_limit_bytes=_CACHE_BYTES)


def compile_schema(schema: Any, tokenizer: Any, vocabulary: int, ends: list[int]) -> Any:
    enforced = rewrite_schema(schema)
    return compile_rewritten(enforced, _make_compiler(tokenizer, vocabulary, tuple(ends)))


def compile_rewritten(schema: str, compiler: Any) -> Any:
    try:
        # Given free whitespace, a small model can write nothing else.
        grammar = _import_xgrammar().Grammar.from_json_schema(schema, any_whitespace=False)
        if _LAX_CHARACTER in (text := str(grammar)):
            grammar = text.replace(_LAX_CHARACTER, _JSON_CHARACTER)
        return compiler.compile_grammar(grammar)
    except (RuntimeError, ValueError) as error:
        raise ValueError(f"json_schema cannot be compiled: {error}") from None


def read_grammar(
    json_schema: Any,
    grammar: Any,
    get_tokenizer: Callable[[], Any],
    vocabulary: int,
    ends: list[int],
) -> Any:
    """Returns the compiled grammar that two options name, or None."""
    if json_schema is not None:
        if grammar is not None:
            raise ValueError("give json_schema or grammar, not both")
        return compile_schema(json_schema, get_tokenizer(), vocabulary, ends)
    if grammar is None:
        return None
    if not isinstance(grammar, _import_xgrammar().CompiledGrammar):
        raise TypeError(f"grammar must be an xgrammar.CompiledGrammar, not {grammar!r}")
    if (size := grammar.tokenizer_info.vocab_size) != vocabulary:
        raise ValueError(f"grammar has a vocab_size of {size}, and the model {vocabulary}")
    return grammar


class Matcher:
    """The state of one sequence under a compiled grammar."""

    def __init__(self, compiled: Any, shape: Shape) -> None:
        self._matcher, self._shape = _import_xgrammar().GrammarMatcher(compiled), shape

    def fill_masks(self, drafts: list[int], masks: HostArray) -> None:
        """Fills a row for the root and for each draft that the grammar can reach."""
        matcher = self._matcher
        for row in range(len(masks)):
            path, taken = [drafts[own - 1] for own in self._shape.path_to(row)], 0
            while taken < len(path) and self._takes(path[taken]):
                taken += 1
            if taken == len(path) and not matcher.is_terminated():
                matcher.fill_next_token_bitmask(masks, row)
            matcher.rollback(taken)

    def _takes(self, token: int) -> bool:
        matcher = self._matcher
        return token >= 0 and not matcher.is_terminated() and bool(matcher.accept_token(token))

    def advance(self, tokens: list[int]) -> int | None:
        """Returns how many of the tokens stay, if one of them ends the grammar."""
        for kept, token in enumerate(tokens, 1):
            self._matcher.accept_token(token)
            if self._matcher.is_terminated():
                return kept
        return None


def apply_mask(logits: Tensor, mask: Tensor) -> None:
    """Bans tokens in logits [1, V] in place."""
    import torch

    bits = mask[:, None] >> torch.arange(32, dtype=torch.int32, device=mask.device)
    logits.masked_fill_(bits.view(-1)[: logits.shape[1]] & 1 == 0, -torch.inf)
