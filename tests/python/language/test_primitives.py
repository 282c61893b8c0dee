"""One definition of a primitive function serves ``ft``, the tracer and the interpreter."""

import pickle

import numpy as np
import pytest

import fractile as ft
from fractile._interpret.functions import FUNCTIONS
from fractile._language.primitives import MEANINGS
from support.checks import assert_close

X = np.linspace(0.25, 3.75, 15, dtype=np.float32)


@ft.jit
def through(x, function):
    return function(x)


@pytest.mark.parametrize("name", MEANINGS)
def test_each_computes_its_meaning(name, kind):
    """One kernel takes them all, so its cache must tell them apart."""
    assert_close(through(X, getattr(ft, name)), MEANINGS[name](X.astype(np.float64)))


@pytest.mark.parametrize("name", MEANINGS)
def test_each_is_an_ordinary_function(name):
    function = getattr(ft, name)
    assert name in ft.__all__ and function.__name__ == name and function.__doc__
    assert pickle.loads(pickle.dumps(function)) is function


def test_the_interpreter_has_each_row_of_the_table():
    assert set(ft._core.functions()) - set(FUNCTIONS) == {"convert", "bitcast"}
