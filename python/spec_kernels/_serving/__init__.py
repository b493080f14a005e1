"""An engine for requests that come and go. Importing this imports no torch."""

from spec_kernels._serving.engine import Engine
from spec_kernels._serving.request import Answer, Request

__all__ = ["Answer", "Engine", "Request"]
