"""Puts the package's native tools on the PATH, and says where its C and CMake files are."""

import os
import signal
import sys
from functools import partial
from typing import NoReturn

from spec_kernels._cache import COMPILER

PREFIX = COMPILER.parents[1]
CMAKE_FOLDER = PREFIX / "lib" / "cmake" / "SpecKernels"


def _become(name: str) -> NoReturn:
    # Python ignores these signals, and the tool would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    tool = COMPILER.with_name(name)
    try:
        os.execv(tool, [str(tool), *sys.argv[1:]])
    except OSError as error:
        sys.exit(f"{name}: error: cannot run '{tool}': {error.strerror}")


spec_compile = partial(_become, "spec-compile")
spec_lsp_server = partial(_become, "spec-lsp-server")
spec_opt = partial(_become, "spec-opt")
spec_plan = partial(_become, "spec-plan")
spec_run = partial(_become, "spec-run")
