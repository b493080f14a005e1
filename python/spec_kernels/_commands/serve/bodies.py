"""The bodies of OpenAI's two requests, as far as we serve them."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from spec_kernels._commands.serve.errors import Refusal
from spec_kernels._native import MAX_TOP_LOGPROBS

if TYPE_CHECKING:
    from spec_kernels._commands.text.codec import Codec

_Count = Annotated[int, Field(ge=0)]
_TopCount = Annotated[int, Field(ge=0, le=MAX_TOP_LOGPROBS)]
_Stop = Annotated[str, Field(min_length=1, max_length=256)]
_MAX_STOPS = 16

# What we do not do, with the values that ask for nothing.
_IDLE_VALUES: dict[str, list[object]] = {
    "n": [1],
    "best_of": [1],
    "echo": [False],
    "suffix": [""],
    "logit_bias": [{}],
    "tools": [[]],
    "tool_calls": [[]],
    "tool_choice": ["none", "auto"],
    "parallel_tool_calls": [False, True],
    "store": [False],
    "modalities": [["text"]],
    "annotations": [[]],
    "include_obfuscation": [False],
}
# These only label a request, and OpenAI's client adds `parsed` to a message.
_LABELS = ("user", "metadata", "safety_identifier", "prompt_cache_key", "service_tier", "parsed")


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _drop_idle_fields(cls, fields: Any) -> Any:
        if not isinstance(fields, dict):
            return fields
        return {
            name: value
            for name, value in fields.items()
            if value is not None and name not in _LABELS and value not in _IDLE_VALUES.get(name, ())
        }


class _StreamOptions(_Strict):
    include_usage: bool = False


class _Schema(_Strict):
    name: str = ""
    description: str = ""
    strict: bool = True
    definition: dict[str, Any] = Field(alias="schema")


class _Format(_Strict):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: _Schema | None = None


class Body(_Strict):
    """The sampling options have `Sampling`'s names, and it checks their ranges."""

    model: str | None = None
    max_tokens: _Count | None = None
    temperature: float | None = None
    top_p: float | None = None
    top_k: int | None = None
    min_p: float | None = None
    frequency_penalty: float | None = None
    presence_penalty: float | None = None
    repetition_penalty: float | None = None
    seed: int | None = None
    stop: _Stop | Annotated[list[_Stop], Field(max_length=_MAX_STOPS)] = []
    ignore_eos: bool = False
    stream: bool = False
    stream_options: _StreamOptions = _StreamOptions()
    response_format: _Format = _Format(type="text")

    @model_validator(mode="after")
    def _read_others_spellings(self) -> "Body":
        """vLLM turns top-k off with -1, and OpenAI takes a top-p of 0 for greedy."""
        self.top_k = 0 if self.top_k == -1 else self.top_k
        if self.top_p == 0:
            self.top_p, self.temperature = None, 0
        return self

    @property
    def stops(self) -> list[str]:
        return [self.stop] if isinstance(self.stop, str) else self.stop

    def find_schema(self) -> dict[str, Any] | None:
        format = self.response_format
        if format.type != "json_schema":
            return {"type": "object"} if format.type == "json_object" else None
        if format.json_schema is None:
            raise Refusal("response_format needs its json_schema", param="response_format")
        return format.json_schema.definition

    def count_new_tokens(self, room: int) -> int | None:
        """Returns None for all that there is room for."""
        raise NotImplementedError

    def count_top_logprobs(self) -> int | None:
        """Returns None if it wants no logprobs at all."""
        raise NotImplementedError

    def encode(self, codec: "Codec") -> list[int]:
        raise NotImplementedError


def _check_unicode(text: str) -> str:
    """JSON can spell half of a surrogate pair, which no tokenizer takes."""
    try:
        text.encode()
    except UnicodeEncodeError:
        raise Refusal("the text has half of a surrogate pair") from None
    return text


class _Part(_Strict):
    type: Literal["text"]
    text: str


class _Message(_Strict):
    role: Literal["system", "developer", "user", "assistant"]
    content: str | list[_Part]
    name: str | None = None

    def describe(self) -> dict[str, str]:
        parts = self.content
        text = parts if isinstance(parts, str) else "\n".join(part.text for part in parts)
        fields = {"role": "system" if self.role == "developer" else self.role, "content": text}
        fields |= {"name": self.name} if self.name else {}
        return {name: _check_unicode(value) for name, value in fields.items()}


class ChatBody(Body):
    messages: Annotated[list[_Message], Field(min_length=1)]
    max_completion_tokens: _Count | None = None
    logprobs: bool = False
    top_logprobs: _TopCount = 0

    def count_new_tokens(self, room: int) -> int | None:
        return self.max_tokens if self.max_completion_tokens is None else self.max_completion_tokens

    def count_top_logprobs(self) -> int | None:
        if self.top_logprobs and not self.logprobs:
            raise Refusal("top_logprobs needs logprobs to be true", param="top_logprobs")
        return self.top_logprobs if self.logprobs else None

    def encode(self, codec: "Codec") -> list[int]:
        return codec.encode_chat([message.describe() for message in self.messages])


class CompletionBody(Body):
    prompt: str | list[int] | list[str] | list[list[int]]
    logprobs: _TopCount | None = None

    def count_new_tokens(self, room: int) -> int | None:
        """OpenAI's default is 16."""
        return max(1, min(16, room)) if self.max_tokens is None else self.max_tokens

    def count_top_logprobs(self) -> int | None:
        return self.logprobs

    def encode(self, codec: "Codec") -> list[int]:
        prompt: Any = self.prompt
        if isinstance(prompt, list) and prompt and not isinstance(prompt[0], int):
            if len(prompt) > 1:
                raise Refusal("several prompts in one request are not supported", param="prompt")
            prompt = prompt[0]
        return codec.encode(_check_unicode(prompt)) if isinstance(prompt, str) else list(prompt)


_BodyT = TypeVar("_BodyT", bound=Body)


def read_body(kind: type[_BodyT], fields: object) -> _BodyT:
    if not isinstance(fields, dict):
        raise Refusal("the body must be a JSON object")
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        # Of the branches of a union, the one that got furthest says most.
        fault = max(error.errors(), key=lambda own: len(own["loc"]))
    steps = [str(step) for step in fault["loc"] if not _is_branch(step)]
    name = ".".join(steps)
    if fault["type"] == "extra_forbidden":
        idle = _IDLE_VALUES.get(steps[-1])
        raise Refusal(
            f"{name} is not supported" + (f", other than {idle[0]}" if idle else ""), param=name
        )
    raise Refusal(f"{name}: {fault['msg']}", param=name)


def _is_branch(step: object) -> bool:
    """pydantic names the branch of a union in an error's path."""
    return isinstance(step, str) and ("[" in step or step in ("str", "constrained-str"))
