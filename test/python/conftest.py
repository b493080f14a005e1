import os

import pytest


def pytest_addoption(parser):
    parser.addoption(
        "--device",
        choices=["cuda"],
        help="run the simulator's numeric tests on a GPU, and no other",
    )


def pytest_configure(config):
    if config.getoption("--device"):
        config.pluginmanager.import_plugin("on_cuda")


@pytest.fixture(scope="session", autouse=True)
def private_kernel_cache(tmp_path_factory):
    """Tests compile from cold unless they are given a cache, and leave the user's alone."""
    folder = tmp_path_factory.getbasetemp()
    shared = folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder
    os.environ["SPEC_KERNELS_CACHE"] = os.environ.get("SPEC_TEST_CACHE") or str(shared / "kernels")


@pytest.fixture(params=["cpu", "sim"])
def device(request):
    return request.param


@pytest.fixture(params=["peer", "cpu", "sim"])
def side(request):
    """Who answers an engine's call: its own code, or ours on a device."""
    return request.param
