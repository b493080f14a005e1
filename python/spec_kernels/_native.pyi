from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

# The name, DLPack's code and bits for its elements and for any packed weights, each dimension's
# symbol and offset, the length of a list, whether it is updated, and whether it may have rows that
# belong to no request.
_Type: TypeAlias = tuple[int, int]
_Argument: TypeAlias = tuple[str, _Type, _Type, list[tuple[str, int]], int, bool, bool]

class LibraryError(RuntimeError): ...

class Tensors:
    def __init__(
        self, named: dict[str, object], lender: tuple[type, Callable[[Any], object]] | None, /
    ) -> None: ...
    def signature(self, static_dims: bytes, /) -> bytes: ...
    def shape(self, index: int, /) -> list[int]: ...
    def dtype(self, index: int, /) -> tuple[int, int]: ...
    def layouts(self) -> list[tuple[int, bytes]]: ...
    def has_misaligned_rows(self, index: int, /) -> bool: ...
    def has_gapped_rows(self, index: int, /) -> bool: ...

class Library:
    def __init__(self, path: str, kind: int, index: int, /) -> None: ...
    def target(self) -> str: ...
    def source(self) -> str: ...
    def entries(self) -> dict[str, tuple[list[_Argument], list[_Argument]]]: ...
    def output_shapes(self, entry: str, inputs: Tensors, count: int, /) -> list[list[int]]: ...
    def plan(self, entry: str, arguments: Tensors, outputs: tuple[object, ...], /) -> int: ...
    def call(
        self,
        entry: str,
        arguments: Tensors,
        outputs: tuple[object, ...],
        allocate: Callable[[tuple[int, ...]], object],
        stream: int,
        /,
    ) -> None: ...

class BoundCall:
    def __init__(
        self,
        library: Library,
        entry: str,
        inputs: Tensors,
        outputs: tuple[object, ...],
        allocate: Callable[[tuple[int, ...]], object],
        /,
    ) -> None: ...
    def __call__(self, stream: int, /) -> None: ...

def kernel_seconds() -> float: ...
def device_target(kind: int, index: int, /) -> str: ...
def depth_for_batch(ranges: tuple[tuple[int, int, int], ...], batch: int, /) -> int: ...
def view_in_numpy(value: object, /) -> Any: ...
def simulator_counts() -> dict[str, int]: ...

USUAL_DEPTH: int
MAX_TOP_LOGPROBS: int

class Shape:
    def __init__(self, parents: Sequence[int], depth: int, /) -> None: ...
    parents: list[int]
    depths: list[int]
    depth: int
    is_tree: bool
    def path_to(self, row: int, /) -> list[int]: ...

class Emission:
    id: int
    tokens: list[int]
    accepted: int
    logprobs: list[float]
    top_tokens: list[int]
    top_logprobs: list[float]
    cached_tokens: int
    is_last: bool
    finished: int
    status: int

class Cache: ...
class Costs: ...

class Resources:
    @staticmethod
    def gather(
        recipe: str,
        kind: int,
        index: int,
        target_weights: dict[str, object],
        draft_weights: dict[str, object],
        lender: tuple[type, Callable[[Any], object]] | None,
        load_part: Callable[[str, int], Library],
        /,
    ) -> Resources: ...
    @staticmethod
    def open(folder: str, kind: int, index: int, /) -> Resources: ...

class Engine:
    def __init__(
        self,
        resources: Resources,
        host: object,
        shape: Shape,
        depths: Sequence[tuple[int, int, int]],
        *,
        max_batch: int,
        cache_bytes: int | None,
        assumes_costs: bool = ...,
        is_one_batch: bool = ...,
        is_in_step: bool = ...,
        target_cache: Cache | None = ...,
        draft_cache: Cache | None = ...,
        costs: Costs | None = ...,
    ) -> None: ...
    is_busy: bool
    max_length: int
    def prepare(self, in_full: bool) -> None: ...
    def prepare_all(self) -> None: ...
    def submit(
        self,
        id: int,
        prompt: list[int],
        max_new_tokens: int,
        sampling: tuple[float, ...],
        seed: int,
        stop_tokens: list[int],
        logprobs: bool,
        top_logprobs: int = ...,
        fill_masks: Callable[[list[int], Any], None] | None = ...,
        source: list[int] = ...,
    ) -> None: ...
    def cancel(self, id: int, /) -> None: ...
    def statistics(self) -> dict[str, Any]: ...
    def step(self) -> list[Emission]: ...
    def lap(self, phase: int, /) -> None: ...
    def load_hidden(self, id: int, first: int, rows: Tensors, /) -> None: ...
    def retire(self) -> tuple[Cache | None, Cache | None, Costs | None]: ...
