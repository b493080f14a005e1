"""Says what to install for the functions that need more than NumPy."""

import sys
from importlib.util import find_spec


def require_models(user: str) -> None:
    """Raises ImportError unless the `models` extra is installed. `user` is what needs it."""
    for name in ("torch", "transformers"):
        if not (sys.modules.get(name) or find_spec(name)):
            raise ImportError(
                f"{user} needs torch and transformers: pip install 'spec-kernels[models]'",
                name=name,
            )
