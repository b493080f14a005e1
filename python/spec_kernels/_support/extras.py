"""Says what to install for the functions that need more than NumPy."""

import sys
from collections.abc import Sequence
from importlib.util import find_spec


def require_models(user: str, modules: Sequence[str] = ("torch", "transformers")) -> None:
    """Raises ImportError unless `user` can import these modules of the `models` extra."""
    for name in modules:
        if not (sys.modules.get(name) or find_spec(name)):
            raise ImportError(
                f"{user} needs {' and '.join(modules)}: pip install 'spec-kernels[models]'",
                name=name,
            )
