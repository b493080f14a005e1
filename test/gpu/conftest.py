from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import pytest
import torch

import simulated_gpu
import spec_kernels as sk
from spec_kernels._jit import cache


class Gpu:
    memory = "cuda"
    device = "cuda"
    is_real = True

    def capture(self, step: Callable[[], Any]) -> Callable[[], Any]:
        """Returns a function that replays `step` as a CUDA graph and gives its outputs."""
        step()  # Loads the library.
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            outputs = step()

        def replay() -> Any:
            graph.replay()
            return outputs

        return replay

    def expect_form(self, is_split: bool, num_calls: int) -> AbstractContextManager[None]:
        """Only the simulator counts launches."""
        return nullcontext()


class Simulator:
    memory = "cpu"
    device = "sim"
    is_real = False
    capture = staticmethod(simulated_gpu.capture)

    @contextmanager
    def expect_form(self, is_split: bool, num_calls: int) -> Iterator[None]:
        before = sk.simulator_counts()["launches"]
        yield
        assert (sk.simulator_counts()["launches"] - before > num_calls) == is_split


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--simulator", action="store_true", help="run on the PTX simulator")
    parser.addoption("--cubins", action="store_true", help="compile cubins beside the PTX")


@pytest.fixture(scope="session")
def machine(request: pytest.FixtureRequest) -> Gpu | Simulator:
    return Simulator() if request.config.getoption("--simulator") else Gpu()


@pytest.fixture(autouse=True)
def tensors_on_gpu(machine: Gpu | Simulator) -> Iterator[None]:
    """A fixture of a wider scope runs before this, and so may call the CPU's kernels."""
    with nullcontext() if machine.is_real else simulated_gpu.tensors_on_gpu():
        yield


@pytest.fixture(autouse=True)
def cubins(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> None:
    """The package itself compiles PTX alone, so these libraries must stay out of its cache."""
    if not request.config.getoption("--cubins"):
        return
    compile_source, folder = (
        cache.compile_source,
        Path(cache.cache_folder(), "cubins"),
    )

    def assemble(source: str, flags: list[str]) -> bytes:
        library = compile_source(source, [flag for flag in flags if flag != "--ptxas=none"])
        assert library.count(b"\x7fELF") > 1, "the library has no cubin"
        return library

    monkeypatch.setattr(cache, "compile_source", assemble)
    monkeypatch.setenv("SPEC_KERNELS_CACHE", str(folder))
