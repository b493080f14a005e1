"""What the draft ops of this process have done lately."""

import threading
import weakref
from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from spec_kernels._arrays import Array, Framework, is_torch_tensor
from spec_kernels._origins.laws import Law, add_rank, read_on_host

_HOST = Framework()

# A generation of records ends at 16 MiB, 128 steps or 2048 draws, whichever comes first.
_GENERATION_BYTES, _STEP_BYTES, _DRAW_BYTES = 16 << 20, 128 << 10, 8 << 10
_MAX_CHOICES = 32


class Place:
    """Stands for an array on a GPU, whose values the host would have to wait for."""

    def __init__(self, array: Array) -> None:
        if is_torch_tensor(array):
            owner, version = array.untyped_storage(), 0 if array.is_inference() else array._version
            self._key: tuple[object, ...] = (id(owner), array.data_ptr(), array.shape, version)
        else:
            owner, self._key = array, (id(array),)
        # An address is reused once its owner is gone, and a strong reference would keep memory.
        try:
            self._owner: Any = weakref.ref(owner)
        except TypeError:
            self._owner = lambda: owner

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        is_alike = isinstance(other, Place) and self._key == other._key
        return is_alike and self._owner() is other._owner() is not None  # type: ignore[attr-defined]


Noise: TypeAlias = tuple[bytes | Place, bytes | Place]
"""Names a step by its seeds and its positions, as int64."""


def _identify(name: str, value: Any) -> bytes | Place:
    values = read_on_host(_HOST.adopt(name, value))
    return Place(value) if values is None else values.astype(np.int64, copy=False).tobytes()


def name_step(seeds: Array, positions: Array) -> Noise:
    return _identify("seeds", seeds), _identify("positions", positions)


class Draw(NamedTuple):
    """One token for each request of a step."""

    slot: int
    tokens: bytes | None
    """As int32, or None if the step is on a GPU."""
    law: tuple[tuple[str, Any], ...]


Draws: TypeAlias = dict[Draw, int]
"""How often each was made. On a GPU, that counts from the step's last `accept`."""


class _Ledger:
    """Keeps two generations of steps. It needs no lock, as a race can only lose a record."""

    def __init__(self) -> None:
        self.generations: tuple[dict[Noise, Draws], ...] = ({}, {})
        self.has_gpu_steps = False
        self._size = 0

    def add(self, noise: Noise, draw: Draw) -> None:
        if self._size >= _GENERATION_BYTES:
            self.generations, self._size = ({}, self.generations[0]), 0
        steps = self.generations[0]
        if (draws := steps.get(noise)) is None:
            draws = steps.setdefault(noise, {})
            self._size += max(_STEP_BYTES, 4 * len(draw.tokens or b""))
        if (times := draws.get(draw)) is None:
            sizes = (len(words) for _, words in draw.law if words)
            self._size += max(_DRAW_BYTES, len(draw.tokens or b"") + sum(sizes))
        draws[draw] = (times or 0) + 1

    def find_step(self, noise: Noise) -> list[Draws]:
        return [draws for steps in self.generations if (draws := steps.get(noise))]

    def find_request(self, noise: Noise, request: int) -> Iterator[tuple[Draws, Array]]:
        """Yields each step on the host that the request was part of, and its rows there."""
        seed, position = (words[8 * request :][:8] for words in noise if type(words) is bytes)
        for steps in self.generations:
            for (seeds, positions), draws in steps.copy().items():
                if type(seeds) is not bytes or type(positions) is not bytes:
                    continue
                if (seeds, positions) == noise:
                    yield draws, np.array([request])
                elif position in positions and seed in seeds:
                    yield draws, (_holds(seeds, seed) & _holds(positions, position)).nonzero()[0]


def _holds(words: bytes, word: bytes) -> Array:
    return np.frombuffer(words, np.int64) == np.frombuffer(word, np.int64)


class Choice(NamedTuple):
    op: str
    rows: int
    tokens: Array | Place
    """[rows, K]"""


class _SinceAccept(threading.local):
    """What a thread has done since its last `accept`. Choices have no noise to be found by."""

    def __init__(self) -> None:
        self.choices: deque[Choice] = deque(maxlen=_MAX_CHOICES)
        self.has_drawn = False


LEDGER, SINCE_ACCEPT = _Ledger(), _SinceAccept()


def record_draw(
    seeds: Array, positions: Array, slot: int, tokens: Array, law: Law, is_distinct: bool = False
) -> None:
    """`tokens` is [B], or [B, K] for siblings."""
    noise, count = name_step(seeds, positions), tokens.shape[1] if tokens.ndim == 2 else 1
    drawn = read_on_host(tokens) if type(noise[0]) is type(noise[1]) is bytes else None
    LEDGER.has_gpu_steps |= drawn is None
    SINCE_ACCEPT.has_drawn = True
    for rank in range(count):
        own = None if drawn is None else (drawn[:, rank] if count > 1 else drawn).tobytes()
        shaped = add_rank(law, rank if is_distinct else 0)
        LEDGER.add(noise, Draw(slot + rank, own, tuple(shaped.items())))


def record_choice(op: str, tokens: Array) -> None:
    chosen = read_on_host(tokens)
    kept = Place(tokens) if chosen is None else chosen.copy()
    SINCE_ACCEPT.choices.append(Choice(op, tokens.shape[0], kept))
