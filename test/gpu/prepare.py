"""Builds the GPU check's bundle: all that run.py needs on a machine with no MLIR and no network."""

import argparse
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path

from run import unpack

ROOT = Path(__file__).resolve().parents[2]
MAX_BUNDLE_BYTES = 60 << 20


def copy_tests(bundle: Path) -> None:
    unwanted = shutil.ignore_patterns("__pycache__", ".*")
    for folder in "test/gpu", "test/python":
        shutil.copytree(ROOT / folder, bundle / folder, ignore=unwanted)
    for path in "examples/step.mlir", "examples/step/weights.mlir", "build/bin/step-example":
        shutil.copy(ROOT / path, bundle / "test/gpu")
    (bundle / "test/Inputs").mkdir()
    shutil.copy(ROOT / "test/Inputs/stack.mlir", bundle / "test/Inputs")


def archive_peers(archive: Path) -> None:
    """The suite compares our functions with the engines' own, which it would download."""
    sys.path.append(str(ROOT))
    from harness.peers.releases import FLASHINFER, SGLANG, VLLM

    folders = [ROOT / "harness", *(release.fetch() for release in (FLASHINFER, SGLANG, VLLM))]
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as members:
        for path in (path for folder in folders for path in sorted(folder.rglob("*"))):
            if path.is_file() and "__pycache__" not in path.parts:
                members.write(path, path.relative_to(ROOT))


def run_reference(wheel: Path, folder: Path) -> None:
    """It is the wheel's own, which may be older or newer than the checkout's build."""
    with tempfile.TemporaryDirectory() as site:
        unpack(wheel, Path(site))
        sys.path.insert(0, site)
        from expectations import record_expectations

        record_expectations(folder)


def check_size(bundle: Path) -> float:
    """Returns it in MiB."""
    size = sum(path.stat().st_size for path in bundle.rglob("*") if path.is_file())
    if size > MAX_BUNDLE_BYTES:
        sys.exit(f"the bundle takes {size / 2**20:.1f} MiB, of {MAX_BUNDLE_BYTES >> 20} at most")
    return size / 2**20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", type=Path, help="a folder that does not exist yet")
    parser.add_argument("wheel", type=Path, help="from scripts/wheel.sh")
    options = parser.parse_args()
    if (bundle := options.bundle).exists():
        parser.error(f"{bundle} exists")
    if options.wheel.suffix != ".whl" or not options.wheel.is_file():
        parser.error(f"{options.wheel} is no wheel")

    bundle.mkdir(parents=True)
    shutil.copy(options.wheel, bundle)
    check_size(bundle)
    copy_tests(bundle)
    archive_peers(bundle / "peers.zip")
    run_reference(options.wheel, bundle / "test/gpu")
    print(f"The bundle takes {check_size(bundle):.1f} MiB")


if __name__ == "__main__":
    main()
