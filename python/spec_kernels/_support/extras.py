"""Says what to install for the functions that need more than NumPy."""

import sys
from collections.abc import Sequence
from importlib.util import find_spec


def require_extra(user: str, extra: str, modules: Sequence[str]) -> None:
    """Raises ImportError unless `user` can import these modules of an extra."""
    for name in modules:
        if not (sys.modules.get(name) or find_spec(name)):
            raise ImportError(
                f"{user} needs {' and '.join(modules)}: pip install 'spec-kernels[{extra}]'",
                name=name,
            )


def require_models(user: str, modules: Sequence[str] = ("torch", "transformers")) -> None:
    require_extra(user, "models", modules)
