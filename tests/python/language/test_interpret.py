"""The interpreter is a debugger: Python sees real values, line by line."""

import numpy as np
import pytest

import fractile as ft
from support.checks import compiling_at_most
from support.kernels import run
from support.operands import ints
from support.processes import run_python


@pytest.fixture(autouse=True)
def _interpret():
    with ft.target("interpret"):
        yield


def test_python_sees_each_iteration(capsys):
    def kernel(x):
        for i in ft.loop(3):
            if x[i] > 1:
                print(i, x[i:], float(x[i]), np.asarray(x).sum())

    with compiling_at_most(0):
        run(kernel, np.float16([1, 2, 0]))
    assert capsys.readouterr().out == "1 <tile float16[2]\n[2. 0.]> 2.0 3.0\n"


def test_pdb():
    program = """
        @ft.jit(target="interpret")
        def kernel(x):
            y = x * 21
            breakpoint()
            return y
        kernel(np.int32([2]))
    """
    assert "[42]" in run_python(program, typed="p y\nc\n")


def test_what_was_never_written_shows():
    assert np.isnan(run(lambda x: ft.empty_like(x), ints(3))).all()


def test_an_exception_leaves_the_arguments_alone():
    def kernel(x):
        x[...] = 9
        raise KeyError

    x = ints(3)
    with pytest.raises(KeyError):
        run(kernel, x)
    assert (x == ints(3)).all()


def test_it_has_no_stages_but_the_traced_one():
    compiled = ft.jit(lambda x: x + 1).compile(ints(3))
    assert "tile.apply add" in compiled.ir("tile") and "NumPy" in compiled.explain()
    with pytest.raises(ft.ArgumentError, match="no stage 'asm'"):
        compiled.ir("asm")
    with pytest.raises(ft.ArgumentError, match="runs Python, not IR"):
        ft.compile_ir(compiled.ir("tile"))
