"""Constrains the output with xgrammar."""

import functools
from typing import Any

import numpy as np

from spec_kernels._arrays import HostArray, Tensor
from spec_kernels._generation.buffers import Packing
from spec_kernels._generation.schema import rewrite_schema
from spec_kernels._generation.shape import Shape

# In a string of bounded length xgrammar admits control characters, which JSON does not. A pattern
# would say the same, but takes it a hundred times as long to compile.
_LAX_CHARACTER, _JSON_CHARACTER = r"[^\"\\\r\n]", r"[^\0-\x1f\"\\]"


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
    return xgrammar.GrammarCompiler(info)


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


class Grammar:
    """The state of each sequence under a compiled grammar."""

    def __init__(self, compiled: Any, batch: int, vocabulary: int) -> None:
        xgrammar = _import_xgrammar()
        if not isinstance(compiled, xgrammar.CompiledGrammar):
            raise TypeError(f"grammar must be an xgrammar.CompiledGrammar, not {compiled!r}")
        if (size := compiled.tokenizer_info.vocab_size) != vocabulary:
            raise ValueError(f"grammar has a vocab_size of {size}, and the model {vocabulary}")
        self._matchers = [xgrammar.GrammarMatcher(compiled) for _ in range(batch)]
        self.words = -(-vocabulary // 32)

    def fill_masks(self, tokens: HostArray, packing: Packing, shape: Shape) -> HostArray:
        """Returns `accept`'s [T, words]. A row that the grammar cannot reach allows everything."""
        masks = np.full((len(tokens), self.words), -1, np.int32)
        for sequence in packing.counts.nonzero()[0]:
            matcher, (start, end) = self._matchers[sequence], packing.offsets[sequence:][:2]
            matcher.fill_next_token_bitmask(masks, int(start))
            for row in range(1, end - start):
                path = [int(tokens[start + own]) for own in shape.path_to(row)]
                taken = 0
                while taken < len(path) and self._takes(matcher, path[taken]):
                    taken += 1
                if taken == len(path) and not matcher.is_terminated():
                    matcher.fill_next_token_bitmask(masks, int(start + row))
                matcher.rollback(taken)
        return masks

    @staticmethod
    def _takes(matcher: Any, token: int) -> bool:
        return token >= 0 and not matcher.is_terminated() and matcher.accept_token(token)

    def advance(self, sequence: int, tokens: list[int]) -> int | None:
        """Returns how many of the tokens stay, if one of them ends the grammar."""
        matcher = self._matchers[sequence]
        for kept, token in enumerate(tokens, 1):
            matcher.accept_token(token)
            if matcher.is_terminated():
                return kept
        return None


def apply_mask(logits: Tensor, mask: Tensor) -> None:
    """Bans tokens in logits [1, V] in place."""
    import torch

    bits = mask[:, None] >> torch.arange(32, dtype=torch.int32, device=mask.device)
    logits.masked_fill_(bits.view(-1)[: logits.shape[1]] & 1 == 0, -torch.inf)
