"""What an engine needs of its model, wherever that comes from."""

from dataclasses import dataclass
from typing import Any, Protocol

from spec_kernels import _native
from spec_kernels._serving.ticket import Ticket
from spec_kernels._types.sampling import Sampling


@dataclass(frozen=True)
class Defaults:
    """What the model's generation config says."""

    sampling: Sampling
    stop_tokens: list[int]


class Backend(Protocol):
    shape: _native.Shape

    @property
    def defaults(self) -> Defaults: ...

    @property
    def vocabulary(self) -> int: ...

    def start(self, tickets: dict[int, Ticket], **options: Any) -> _native.Engine:
        """Makes an engine of the model as it is now. Its callbacks look requests up."""

    def is_stale(self) -> bool:
        """Whether the model has changed since `start`."""

    def find_tokenizer(self) -> Any:
        """Returns one of transformers' tokenizers, for a grammar."""
