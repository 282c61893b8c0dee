"""The number of threads."""

import numbers
import os
import warnings

from fractile import _core
from fractile._errors import ArgumentError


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


def _check_environment() -> None:
    text = os.environ.get("FRACTILE_NUM_THREADS", "").strip()
    if text and not (text.isdecimal() and int(text) > 0):
        warnings.warn(
            f"FRACTILE_NUM_THREADS={text!r} is not a positive integer; using {get_num_threads()}",
            stacklevel=1,
        )


_check_environment()
