"""Runs the ops on a KV cache on every back end, and builds their inputs."""

import random
from typing import ClassVar

from numbers_harness import Kernels, parse


class CacheKernels(Kernels):
    """These ops have one GPU form."""

    gpu_forms: ClassVar = {"gpu": []}

    def run(self, name, **inputs):
        return super().run(name, show=False, **inputs)

    def results(self, pick):
        """Returns a part of the last case's arrays for each back end, to compare their bits."""
        return {name: repr(pick(parse(text))) for name, text in self.printed.items()}


def array(element, *shape):
    """Returns nested lists of `element(*index)`."""

    def build(*index):
        if len(index) == len(shape):
            return element(*index)
        return [build(*index, i) for i in range(shape[len(index)])]

    return build()


def noise(*shape):
    return array(lambda *_: random.gauss(0, 1), *shape)


def zeros(*shape):
    return array(lambda *_: 0, *shape)


def numbered(pages, page_size, size=2):
    """Returns a cache of one head, in which each slot holds its own index."""
    return array(lambda page, slot, *_: page * page_size + slot, pages, page_size, 1, size)


def flatten(value):
    return [x for item in value for x in flatten(item)] if isinstance(value, list) else [value]


def show(label, value, every=1):
    """Prints each `every`th element, which is one of each head where that is the head size."""
    print(f"{label}:", *(f"{round(x, 4) + 0:.10g}" for x in flatten(value)[::every]))


def compare(label, first, second):
    """Prints the back ends on which two of `CacheKernels.results` differ."""
    print(f"{label} changes:", *[name for name in first if first[name] != second[name]] or ["none"])
