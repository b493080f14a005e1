"""Speculative generation with transformers models. Importing this imports no torch."""

from spec_kernels._generation.api import generate
from spec_kernels._generation.custom import custom_generate
from spec_kernels._generation.results import Emitted, Generation
from spec_kernels._generation.statistics import Statistics
from spec_kernels._generation.user_drafter import Drafter

__all__ = ["Drafter", "Emitted", "Generation", "Statistics", "custom_generate", "generate"]
