"""Orders torch's work on a GPU before the engine's."""

from typing import Any


def wait_for_torch(device: Any) -> None:
    """The engine has a stream of its own."""
    import torch

    if device.type == "cuda":
        torch.cuda.current_stream(device).synchronize()
