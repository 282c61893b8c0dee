"""The number of threads, and a thread's floating-point mode."""

import contextlib
import ctypes
import numbers
import os
import warnings
from collections.abc import Iterator

from fractile import _core
from fractile._types.errors import ArgumentError

_libm = ctypes.PyDLL("libm.so.6")
_FE_DFL_ENV = ctypes.c_void_p(-1)


def get_num_threads() -> int:
    """The most threads that one call uses."""
    return _core.get_num_threads()


def set_num_threads(n: int) -> None:
    """Sets the most threads that one call uses. Results do not depend on it."""
    if not isinstance(n, numbers.Integral) or not 1 <= n <= _core.MAX_THREADS:
        raise ArgumentError._at(
            f"the number of threads is an integer from 1 to {_core.MAX_THREADS}, not {n!r}"
        )
    _core.set_num_threads(int(n))


@contextlib.contextmanager
def standard_float_mode() -> Iterator[None]:
    """Rounds to nearest and keeps subnormals, for numbers that outlive the caller's mode."""
    own = (ctypes.c_uint64 * 8)()
    _libm.fegetenv(own)
    _libm.fesetenv(_FE_DFL_ENV)
    try:
        yield
    finally:
        _libm.fesetenv(own)


def _check_environment() -> None:
    text = os.environ.get("FRACTILE_NUM_THREADS", "").strip()
    if text and not (text.isdecimal() and int(text) > 0):
        warnings.warn(
            f"FRACTILE_NUM_THREADS={text!r} is not a positive integer; using {get_num_threads()}",
            stacklevel=1,
        )


_check_environment()
