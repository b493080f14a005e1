"""Puts answers into the forms of OpenAI's two APIs."""

import secrets
import time
from typing import Any

from spec_kernels._commands.serve.follower import Delta, Token
from spec_kernels._commands.text.spelling import spell

# JSON has no infinity, and this is what OpenAI gives a token that is all but impossible.
_LEAST_LOGPROB = -9999.0


def _show(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return "bytes:" + "".join(f"\\x{byte:02x}" for byte in data)


class Replies:
    """The bodies for one request."""

    _PREFIX, _WHOLE, _CHUNK = "cmpl", "text_completion", "text_completion"

    def __init__(self, model: str, tokenizer: Any, has_logprobs: bool) -> None:
        self._tokenizer, self._has_logprobs = tokenizer, has_logprobs
        self._head = {
            "id": f"{self._PREFIX}-{secrets.token_hex(12)}",
            "created": int(time.time()),
            "model": model,
        }

    def _spell(self, token: int) -> str:
        return _show(spell(self._tokenizer, token))

    def _describe_logprobs(self, tokens: list[Token]) -> dict[str, Any]:
        def list_likeliest(token: Token) -> dict[str, float]:
            # Of tokens that are spelt alike, the likeliest stays.
            spelt: dict[str, float] = {}
            for id, logprob in token.likeliest:
                spelt.setdefault(self._spell(id), max(logprob, _LEAST_LOGPROB))
            return spelt

        return {
            "tokens": [self._spell(token.id) for token in tokens],
            "token_logprobs": [max(token.logprob, _LEAST_LOGPROB) for token in tokens],
            "top_logprobs": list(map(list_likeliest, tokens)),
            "text_offset": [token.offset for token in tokens],
        }

    def _describe_text(self, text: str, is_whole: bool) -> dict[str, Any]:
        return {"text": text}

    def make(self, delta: Delta | None, is_whole: bool, usage: object = None) -> dict[str, Any]:
        choices = []
        if delta:
            logprobs = self._describe_logprobs(delta.tokens) if self._has_logprobs else None
            choice = {"index": 0, "logprobs": logprobs, "finish_reason": delta.finish_reason}
            choices.append(choice | self._describe_text(delta.text, is_whole))
        kind = self._WHOLE if is_whole else self._CHUNK
        return self._head | {"object": kind, "choices": choices, "usage": usage}


class ChatReplies(Replies):
    _PREFIX, _WHOLE, _CHUNK = "chatcmpl", "chat.completion", "chat.completion.chunk"
    _has_begun = False

    def _describe_token(self, id: int, logprob: float) -> dict[str, Any]:
        data = spell(self._tokenizer, id)
        return {"token": _show(data), "logprob": max(logprob, _LEAST_LOGPROB), "bytes": list(data)}

    def _describe_logprobs(self, tokens: list[Token]) -> dict[str, Any]:
        content = [
            self._describe_token(token.id, token.logprob)
            | {"top_logprobs": [self._describe_token(*pair) for pair in token.likeliest]}
            for token in tokens
        ]
        return {"content": content, "refusal": None}

    def _describe_text(self, text: str, is_whole: bool) -> dict[str, Any]:
        role, self._has_begun = {} if self._has_begun else {"role": "assistant"}, True
        return {"message" if is_whole else "delta": role | {"content": text}}
