"""References, and the assertions that tests share."""

import contextlib
import inspect
import re

import numpy as np
import pytest

import fractile as ft


def reference(a, b, dtype=np.float32):
    return (a.astype(np.float64) @ b.astype(np.float64)).astype(np.float32).astype(dtype)


def assert_same(actual, expected):
    assert actual.shape == expected.shape
    np.testing.assert_array_equal(actual.astype(np.float64), expected.astype(np.float64))


def assert_close(actual, expected, tolerance=1e-5):
    expected = np.asarray(expected)
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual.astype(np.float64), expected, tolerance, tolerance)


def largest_temporary(compiled):
    """In elements. One of a run-time size counts as endless."""
    shapes = re.findall(r"tile.alloc(?!.*result).* : <((?:[\d?]+x)*)", compiled.ir("layout"))
    sizes = [[np.inf if n == "?" else int(n) for n in shape.split("x")[:-1]] for shape in shapes]
    return max(map(np.prod, sizes), default=0)


@contextlib.contextmanager
def compiling_at_most(count):
    before = ft.cache_info().compiles
    yield
    assert ft.cache_info().compiles - before <= count


@contextlib.contextmanager
def raises_here(error, message):
    """Expects ``error``, which matches ``message`` and quotes the line marked ``# here``."""
    caller = inspect.currentframe().f_back.f_back
    lines, first = inspect.getsourcelines(caller)
    (line,) = (first + i for i, text in enumerate(lines) if text.rstrip().endswith("# here"))
    with pytest.raises(error, match=re.compile(message, re.S)) as caught:
        yield
    assert str(caught.value).startswith(f"{caller.f_code.co_filename}:{line}: ")
    assert "# here" in str(caught.value)
