"""The devices that kernels run on."""

from enum import IntEnum
from typing import TypeAlias

DLPACK_CPU, DLPACK_CUDA = 1, 2


class DeviceKind(IntEnum):
    """The runtime's `spec_device_kind`."""

    CPU = 0
    CUDA = 1
    SIM = 2


Device: TypeAlias = tuple[DeviceKind, int]
CPU = DeviceKind.CPU
"""Quicker to look up than an enum's member."""
