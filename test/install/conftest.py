import pytest
from installing import BUILD, PIP, ROOT, Installation, run


def pytest_addoption(parser):
    parser.addoption("--cold", action="store_true", help="compile the git URL from nothing")


@pytest.fixture(scope="session")
def distributions(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(ROOT / "scripts/wheel.sh", folder)
    return folder


@pytest.fixture(scope="session")
def wheel(distributions):
    [path] = distributions.glob("*.whl")
    return path


@pytest.fixture(scope="session")
def from_wheel(wheel, tmp_path_factory):
    return Installation.create(tmp_path_factory.mktemp("wheel"), wheel)


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    """A repository of the checkout as it is, committed or not."""
    folder = tmp_path_factory.mktemp("repository")
    git = ["git", f"--git-dir={folder}", f"--work-tree={ROOT}"]
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    run("git", "init", "--bare", folder)
    run(*git, "add", "--all", cwd=ROOT)
    run(*git, *author, "commit", "--no-gpg-sign", "--no-verify", "--message=Snapshot")
    return folder


@pytest.fixture(scope="session")
def from_git(repository, tmp_path_factory, pytestconfig):
    home, url = tmp_path_factory.mktemp("git"), f"git+{repository.as_uri()}"
    if pytestconfig.getoption("cold"):
        return Installation.create(home, url)

    # pip clones the URL and follows its pyproject.toml, but the C++ comes from the checkout, where
    # it is compiled already. test_the_sources_are_complete shows that the clone has the same.
    settings = [
        f"-Cbuild-dir={BUILD}",
        f"-Ccmake.source-dir={ROOT}",
        "-Ccmake.define.SPEC_BUILD_TESTS=ON",
    ]
    try:
        run(*PIP, "wheel", "--no-build-isolation", "--no-deps", *settings, "-w", home, url)
    finally:
        run("cmake", "-DSPEC_SELF_CONTAINED=OFF", BUILD)
    return Installation.create(home, *home.glob("*.whl"))


@pytest.fixture(scope="session")
def moved_prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved here")
