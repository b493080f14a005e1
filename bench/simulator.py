"""The simulator's C API, for the benchmarks that count in it."""

import ctypes
import functools

from spec_kernels._commands.tools import PREFIX


class Tensor(ctypes.Structure):
    """`spec_sim_tensor`."""

    _fields_ = (
        ("name", ctypes.c_char_p),
        ("data", ctypes.c_void_p),
        ("element_size", ctypes.c_int64),
        ("rank", ctypes.c_int32),
        ("flags", ctypes.c_uint32),
        ("shape", ctypes.c_void_p),
        ("strides", ctypes.c_void_p),
    )


@functools.cache
def load_simulator() -> ctypes.CDLL:
    """The library that the package loads, so that `sk.simulator_counts()` sees these launches."""
    library = ctypes.CDLL(str(PREFIX / "lib" / "libspec_simulator.so"))
    library.spec_sim_last_error.restype = ctypes.c_char_p
    return library
