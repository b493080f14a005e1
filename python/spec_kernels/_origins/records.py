"""What the draft ops of this process have done lately."""

import threading
import weakref
from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy import ndarray

from spec_kernels._arrays import NUMPY, Array, ArrayLike, HostArray, is_torch_tensor
from spec_kernels._origins.laws import Law, add_rank, read_on_host
from spec_kernels._origins.probes import Probe, take_probe, view_rows

_INT64 = np.dtype(np.int64)

# A generation of records ends at 16 MiB, 128 steps or 2048 draws, whichever comes first.
_GENERATION_BYTES, _STEP_BYTES, _DRAW_BYTES = 16 << 20, 128 << 10, 8 << 10
_MAX_CHOICES = _MAX_DRAWS = 32
_SEED_STRIDE = 0x2545F4914F6CDD1D


class Place:
    """Stands for an array on a GPU, whose values the host would have to wait for."""

    def __init__(self, array: Any) -> None:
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
        if not isinstance(other, Place) or self._key != other._key:
            return False
        return self._owner() is other._owner() is not None


Noise: TypeAlias = tuple[bytes | Place, bytes | Place]
"""Names a step by its seeds and its positions, as int64."""
HostNoise: TypeAlias = tuple[bytes, bytes]


def _identify(name: str, value: Any) -> bytes | Place:
    values = value if type(value) is ndarray else read_on_host(NUMPY.adopt(name, value))
    if values is None:
        return Place(value)
    return (values if values.dtype is _INT64 else values.astype(_INT64)).tobytes()


def name_step(seeds: ArrayLike, positions: ArrayLike) -> Noise:
    return _identify("seeds", seeds), _identify("positions", positions)


class Draw(NamedTuple):
    """One token for each request of a step."""

    slot: int
    tokens: bytes | None
    """As int32, or None if the step is on a GPU."""
    law: tuple[tuple[str, Any], ...]
    probe: Probe | None


Draws: TypeAlias = dict[Draw, int]
"""How often each was made since the step's last `accept`."""


class _Ledger:
    """Keeps two generations of steps. It needs no lock, as a race can only lose a record."""

    def __init__(self) -> None:
        self.generations: tuple[dict[Noise, Draws], ...] = ({}, {})
        self._size = 0

    def add(self, noise: Noise, draw: Draw) -> None:
        if self._size >= _GENERATION_BYTES:
            self.generations, self._size = ({}, self.generations[0]), 0
        steps = self.generations[0]
        if (draws := steps.get(noise)) is None:
            draws = steps.setdefault(noise, {})
            self._size += max(_STEP_BYTES, 4 * len(draw.tokens or b""))
        if (times := draws.get(draw)) is None:
            # No part of a law is longer than the tokens.
            self._size += max(_DRAW_BYTES, len(draw.tokens or b"") * max(1, len(draw.law)))
        draws[draw] = (times or 0) + 1

    def find_step(self, noise: Noise) -> list[Draws]:
        return [draws for steps in self.generations if steps and (draws := steps.get(noise))]

    def take_step(self, noise: Noise) -> Draws:
        """Returns a step's draws, and counts anew. They stay on record, to vouch for drafts."""
        found: Draws = {}
        for draws in self.find_step(noise):
            counts = draws.copy()
            draws.update(dict.fromkeys(counts, 0))
            found = (
                counts | {d: n + counts.get(d, 0) for d, n in found.items()} if found else counts
            )
        return found

    def knows_a_seed(self, noise: HostNoise) -> bool:
        """Is false only if no request of this step has been part of another."""
        seeds = (own for steps in self.generations for own, _ in steps.copy() if type(own) is bytes)
        known = np.frombuffer(b"".join(seeds), np.int64)
        return not set(known.tolist()).isdisjoint(np.frombuffer(noise[0], np.int64).tolist())

    def list_draws(self) -> list[Draw]:
        steps = [draws for own in self.generations for draws in own.copy().values()]
        return [draw for draws in steps for draw in draws.copy()]

    def find_request(
        self, noise: HostNoise, request: int
    ) -> Iterator[tuple[HostNoise, Draws, HostArray]]:
        """Yields each step on the host that the request was part of, and its rows there."""
        seed, position = (words[8 * request : 8 * request + 8] for words in noise)
        for steps in self.generations:
            for (seeds, positions), draws in steps.copy().items():
                if type(seeds) is not bytes or type(positions) is not bytes:
                    continue
                if (seeds, positions) == noise:
                    yield noise, draws, np.array([request])
                elif position in positions and seed in seeds:
                    is_own = _hash_requests((seeds, positions)) == _hash_requests((seed, position))
                    yield (seeds, positions), draws, is_own.nonzero()[0]


def _hash_requests(noise: HostNoise) -> HostArray:
    seeds, positions = (np.frombuffer(words, np.int64) for words in noise)
    return seeds * _SEED_STRIDE + positions


def find_rows(step: HostNoise, requests: HostNoise) -> HostArray:
    """Returns the row of `step` that has each request's seed and position, or -1."""
    have, wanted = _hash_requests(step), _hash_requests(requests)
    if step == requests:
        return np.arange(len(wanted))
    order = have.argsort()
    rows = order.take(have.searchsorted(wanted, sorter=order), mode="clip")
    return np.where(have[rows] == wanted, rows, -1)


class Choice(NamedTuple):
    op: str
    rows: int
    tokens: HostArray | Place
    """[rows, K]"""


class _SinceAccept(threading.local):
    """What a thread has done since its last `accept`. Choices have no noise to be found by."""

    def __init__(self) -> None:
        self.choices: deque[Choice] = deque(maxlen=_MAX_CHOICES)
        self.draws: deque[Draw] = deque(maxlen=_MAX_DRAWS)


LEDGER, SINCE_ACCEPT = _Ledger(), _SinceAccept()


def record_draw(
    seeds: ArrayLike,
    positions: ArrayLike,
    slot: int,
    tokens: Array,
    law: Law,
    is_distinct: bool = False,
    logits: object = None,
) -> None:
    """`tokens` is [B], or [B, K] for siblings."""
    noise = name_step(seeds, positions)
    count = 1 if tokens.ndim == 1 else tokens.shape[1]
    drawn = rows = None
    if type(noise[0]) is type(noise[1]) is bytes and (drawn := read_on_host(tokens)) is not None:
        rows = view_rows(logits)
    for rank in range(count):
        own = probe = None
        if drawn is not None:
            column = drawn if drawn.ndim == 1 else drawn[:, rank]
            own, probe = column.tobytes(), take_probe(rows, noise[1], column, law)
        shaped = add_rank(law, rank) if is_distinct else law
        draw = Draw(slot + rank, own, tuple(shaped.items()), probe)
        LEDGER.add(noise, draw)
        SINCE_ACCEPT.draws.append(draw)


def record_choice(op: str, tokens: Array) -> None:
    chosen = read_on_host(tokens)
    kept = Place(tokens) if chosen is None else chosen.copy()
    SINCE_ACCEPT.choices.append(Choice(op, tokens.shape[0], kept))
