"""transformers' own caches, for sequences that advance at different paces.

A cache has one length for its whole batch. So before a pass, the sequences that take part are
padded on the left until their contexts end together.
"""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch
from transformers.cache_utils import DynamicCache, EncoderDecoderCache


@dataclass(eq=False)
class Place:
    """Where a sequence's keys and values are."""

    cache: Any = None
    batch: int = 1
    row: int = 0
    start: int = 0
    length: int = 0
    columns: int = 0
    """How many the whole cache has."""


def _own_layers(cache: Any) -> list[Any]:
    return list(getattr(cache, "self_attention_cache", cache).layers)


def _has_keys(layer: Any) -> bool:
    return getattr(layer, "keys", None) is not None and layer.keys.numel() > 0


def holds_keys(cache: Any) -> bool:
    return any(map(_has_keys, _own_layers(cache)))


def _fork_cache(cache: Any) -> Any:
    """A layer that is updated or cropped gets new tensors, so the old ones can be shared."""
    twin = copy.copy(cache)
    if isinstance(cache, EncoderDecoderCache):
        twin.self_attention_cache = _fork_cache(cache.self_attention_cache)
    else:
        twin.layers = [copy.copy(layer) for layer in cache.layers]
    return twin


def fork(places: list[Place]) -> list[Place]:
    """Returns places whose passes leave these as they are."""
    twins = {id(place.cache): place.cache for place in places}
    twins = {key: _fork_cache(cache) for key, cache in twins.items()}
    return [replace(place, cache=twins[id(place.cache)]) for place in places]


def _is_whole_batch(places: list[Place]) -> bool:
    first = places[0]
    return first.batch == len(places) and all(
        place.cache is first.cache and place.row == row for row, place in enumerate(places)
    )


def _stack(places: list[Place], index: int, part: str) -> torch.Tensor:
    width = max(place.length for place in places)
    stacked = None
    for row, place in enumerate(places):
        if place.length:
            held = getattr(_own_layers(place.cache)[index], part)[place.row]
            if stacked is None:
                stacked = held.new_zeros(len(places), len(held), width, held.shape[-1])
            stacked[row, :, -place.length :] = held.narrow(1, place.start, place.length)
    return stacked


def _put(cache: Any, index: int, keys: torch.Tensor, values: torch.Tensor) -> None:
    """An update makes the layer. It may also round what it gets, which has been done already."""
    cache.update(keys[..., :1, :], values[..., :1, :], index)
    cache.layers[index].keys, cache.layers[index].values = keys, values


def _merge_cross_attention(places: list[Place]) -> Any:
    if _is_whole_batch(places) and places[0].length:
        return places[0].cache.cross_attention_cache
    merged = DynamicCache()
    # The model fills an empty cache from the encoder's output.
    if all(place.length for place in places):
        layers = zip(*(place.cache.cross_attention_cache for place in places), strict=True)
        for index, held in enumerate(layers):
            rows = [(k[p.row], v[p.row]) for p, (k, v, _) in zip(places, held, strict=True)]
            _put(merged, index, *map(torch.stack, zip(*rows, strict=True)))
    return merged


def _merge(places: list[Place], cache: Any) -> None:
    longest = max(places, key=lambda place: place.length)
    for index, layer in enumerate(_own_layers(longest.cache)):
        if _has_keys(layer):
            _put(cache, index, _stack(places, index, "keys"), _stack(places, index, "values"))


def align(
    places: list[Place], lengths: list[int], make_empty: Callable[[], Any], reads_encoder: bool
) -> Any:
    """Moves the sequences into one cache, and returns it.

    Their cached tokens then end together. If they have none, their texts of `lengths` do.
    """
    width = max(place.length for place in places)
    if width and _is_whole_batch(places) and all(p.start + p.length == width for p in places):
        if extra := places[0].columns - width:
            for layer in filter(_has_keys, _own_layers(places[0].cache)):
                layer.crop(-extra)
        return places[0].cache
    cache = make_empty()
    if width:
        _merge(places, cache)
    if reads_encoder:
        cache = EncoderDecoderCache(cache, _merge_cross_attention(places))
    for row, (place, length) in enumerate(zip(places, lengths, strict=True)):
        place.cache, place.batch, place.row = cache, len(places), row
        place.start = width - place.length if width else max(lengths) - length
    return cache
