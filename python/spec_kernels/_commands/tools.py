"""Puts the package's native tools on the PATH, and says where its C and CMake files are."""

import os
import signal
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import NoReturn

from spec_kernels._commands.planner.hub import resolve_hub_names
from spec_kernels._jit.cache import COMPILER

PREFIX = COMPILER.parents[1]
CMAKE_FOLDER = PREFIX / "lib" / "cmake" / "SpecKernels"


def _become(name: str, prepare: Callable[[Sequence[str]], list[str]] = list) -> NoReturn:
    try:
        arguments = prepare(sys.argv[1:])
    except (ImportError, OSError) as error:
        sys.exit(f"{name}: error: {error}")
    # Python ignores these signals, and the tool would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    tool = COMPILER.with_name(name)
    try:
        os.execv(tool, [str(tool), *arguments])
    except OSError as error:
        sys.exit(f"{name}: error: cannot run '{tool}': {error.strerror}")


spec_compile = partial(_become, "spec-compile")
spec_lsp_server = partial(_become, "spec-lsp-server")
spec_opt = partial(_become, "spec-opt")
spec_plan = partial(_become, "spec-plan", resolve_hub_names)
spec_run = partial(_become, "spec-run")
spec_translate = partial(_become, "spec-translate")
spec_generate = partial(_become, "spec-generate")
