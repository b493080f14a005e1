"""The plugin behind `pytest --device=cuda`: what would run on the simulator runs on a GPU.

Tests keep their arrays on the host. Each launch copies its arguments to the GPU, and copies back
its outputs and whatever it updates.
"""

import inspect
from collections.abc import Callable, Iterator
from itertools import compress
from pathlib import Path
from types import CodeType

import pytest

import spec_kernels as sk
from gpu_memory import Mirror, View, driver_name
from spec_kernels import _arrays, _native
from spec_kernels._jit import calls as calls_module
from spec_kernels._jit import library

_DEVICE_PARAMETERS = ("device", "side")
_SIMULATORS_METERS = ("simulator_counts", "RowMeter")
_CUDA = _arrays.DeviceKind.CUDA
_open_library = _native.Library


class TravellingLibrary:
    """A library on the GPU that takes arrays of the host."""

    calls = 0

    def __init__(self, path: str, kind: int, index: int) -> None:
        self._library = _open_library(path, kind, index)

    def __getattr__(self, name: str) -> object:
        return getattr(self._library, name)

    def plan(self, entry: str, arguments: _native.Tensors, outputs: tuple) -> int:
        with Mirror(_view(arguments, outputs)) as mirror:
            return self._library.plan(entry, _gather(mirror.send()), ())

    def output_shapes(self, entry: str, arguments: _native.Tensors, count: int) -> list:
        with Mirror(_view(arguments, ())) as mirror:
            return self._library.output_shapes(entry, _gather(mirror.send()), count)

    def call(
        self, entry: str, arguments: _native.Tensors, outputs: tuple, _: object, stream: int
    ) -> None:
        views, (inputs, _) = _view(arguments, outputs), self._library.entries()[entry]
        with Mirror(views) as mirror:
            self._library.call(entry, _gather(mirror.send()), (), mirror.make_workspace, stream)
            flags = [is_updated for *_, length, is_updated, _ in inputs for _ in range(length or 1)]
            mirror.fetch([*compress(views, flags), *views[len(flags) :]])
        TravellingLibrary.calls += 1


def _gather(arrays: list[object]) -> _native.Tensors:
    return _native.Tensors({f"array {i}": array for i, array in enumerate(arrays)}, None)


def _view(arguments: _native.Tensors, outputs: tuple) -> list[View]:
    return [View.from_layout(*own) for own in arguments.layouts() + _gather(outputs).layouts()]


def _open(path: str, kind: int, index: int) -> object:
    return (TravellingLibrary if kind == _CUDA else _open_library)(path, kind, index)


def _choose_device(requested: str | None, framework: _arrays.Framework) -> _arrays.Device:
    return _arrays.choose_device("cuda" if requested == "sim" else requested, framework)


def _list_words(code: CodeType) -> Iterator[object]:
    yield from code.co_names
    constants = list(code.co_consts)
    while constants:
        if isinstance(constant := constants.pop(), tuple):
            constants += constant
        else:
            yield from _list_words(constant) if isinstance(constant, CodeType) else [constant]


def _find_words(function: Callable, seen: set[Callable]) -> set[object]:
    """Returns the names and constants of a test, and of the suite's functions that it calls."""
    function = inspect.unwrap(
        getattr(getattr(function, "hypothesis", None), "inner_test", function)
    )
    if function in seen or Path(function.__code__.co_filename).parent != Path(__file__).parent:
        return set()
    seen.add(function)
    words = set(_list_words(function.__code__))
    named = [function.__globals__.get(word) for word in words]
    named += [vars(own).get(word) for own in filter(inspect.ismodule, named) for word in words]
    return words.union(*(_find_words(own, seen) for own in named if inspect.isfunction(own)))


def _read_params(item: pytest.Item) -> dict[str, object]:
    return item.callspec.params if hasattr(item, "callspec") else {}


def _is_for_the_gpu(item: pytest.Item) -> bool:
    params = _read_params(item)
    if names := [name for name in _DEVICE_PARAMETERS if name in params]:
        return params[names[0]] == "sim"
    words = _find_words(item.function, set())
    return "sim" in words and words.isdisjoint(_SIMULATORS_METERS)


def pytest_configure(config: pytest.Config) -> None:
    try:
        _native.device_target(_CUDA, 0)
    except (RuntimeError, ValueError) as error:
        raise pytest.UsageError(f"--device=cuda needs a GPU: {error}") from None
    patches = pytest.MonkeyPatch()
    config.add_cleanup(patches.undo)
    patches.setattr(_native, "Library", _open)
    for module in calls_module, library:
        patches.setattr(module, "choose_device", _choose_device)
    # They must stand still, as beside a real GPU, even if the simulator is the driver.
    patches.setattr(sk, "simulator_counts", sk.simulator_counts().copy)


def pytest_make_parametrize_id(val: object, argname: str) -> str | None:
    return "cuda" if argname in _DEVICE_PARAMETERS and val == "sim" else None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    config.hook.pytest_deselected(items=[item for item in items if not _is_for_the_gpu(item)])
    items[:] = filter(_is_for_the_gpu, items)
    # A `side` stays "sim", by which the engines' tests look up the sizes of their samples.
    for params in map(_read_params, items):
        if "device" in params:
            params["device"] = "cuda"


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    target = _native.device_target(_CUDA, 0)
    terminalreporter.line(f"{TravellingLibrary.calls} calls ran on {target}, by {driver_name()}")
