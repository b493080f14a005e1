"""Has `spec-translate` turn a config into the IR of a pass, and a list of what that takes."""

import functools
import json
import subprocess
from dataclasses import dataclass

from spec_kernels._jit.cache import COMPILER, CompileError

_TRANSLATOR = COMPILER.with_name("spec-translate")
_REFUSAL = "spec-translate: error: "


class NoPassError(ValueError):
    """Says why a model has no compiled pass, in words that follow "as"."""


@dataclass(frozen=True)
class Argument:
    """`spec/Model/Import.h` describes the fields."""

    name: str
    role: str
    element: str
    shape: list[int | None]
    sources: list[list[str]]
    is_list: bool
    is_transposed: bool
    matrices: int


@dataclass(frozen=True)
class Manifest:
    source: str
    entry: str
    arguments: tuple[Argument, ...]

    def having(self, *roles: str) -> list[Argument]:
        return [argument for argument in self.arguments if argument.role in roles]


@functools.lru_cache(maxsize=256)
def _translate(config: str, flags: tuple[str, ...]) -> Manifest | str:
    command = [str(_TRANSLATOR), "--import-model", "-", "--manifest", *flags]
    try:
        result = subprocess.run(command, input=config, capture_output=True, encoding="utf-8")
    except OSError as error:
        raise CompileError(f"cannot run spec-translate ({error})") from None
    if result.stderr.startswith(_REFUSAL):
        return result.stderr.removeprefix(_REFUSAL).strip()
    if result.returncode:
        raise CompileError(f"spec-translate exited with {result.returncode}:\n{result.stderr}")
    found = json.loads(result.stdout)
    ((entry, arguments),) = found["entries"].items()
    return Manifest(
        found["source"],
        entry,
        tuple(Argument(**fields) for fields in arguments),
    )


def import_model(config: str, *flags: str) -> Manifest:
    """`config` is JSON, and `flags` are `spec-translate`'s for one entry point."""
    if isinstance(found := _translate(config, flags), str):
        raise NoPassError(found)
    return found
