"""``ft.autotune`` picks among the user's constants, and is not fooled."""

import numpy as np
import pytest

import fractile as ft
from support.autotuned import check, make
from support.checks import compiling_at_most, raises_here
from support.processes import run_python

pytestmark = pytest.mark.usefixtures("cache")


def test_the_fastest_wins_and_is_remembered(cube):
    kernel = make(tile=[16, 64, 32])
    assert "m = [64, 64]" in check(kernel)
    with compiling_at_most(0):
        check(make(tile=[16, 64, 32]))


def test_a_value_that_is_passed_is_not_tuned(cube):
    assert "m = [16, 16]" in check(make(tile=[64, 32]), tile=16)


@pytest.mark.parametrize("shares", [[1, 2], [2, 1]])
@pytest.mark.parametrize("on", ["cpu", "cube"])
def test_a_candidate_that_writes_half_is_rejected(shares, on, caplog):
    with ft.target(on):
        check(make(tile=[32], share=shares))
    assert "share=2: 8192 of 16384 elements of an output are not written" in caplog.text


def test_a_candidate_that_does_not_compile_is_skipped(cube, caplog):
    assert "m = [32, 32]" in check(make(tile=[512, 32]))
    assert "tile=512" in caplog.text and "L0A" in caplog.text


def test_if_none_compiles_the_error_is_raised(cube):
    with pytest.raises(ft.CapacityError, match="L0A"):
        check(make(tile=[512, 1024]))


def test_the_first_call_runs_once(kind):
    @ft.autotune(rows=[8, 16, 64])
    @ft.jit
    def accumulate(a, b, c, rows):
        for i in ft.loop(0, c.shape[0], rows):
            c[i : i + rows] += a[i : i + rows] @ b

    a, b, c = (np.ones(shape, np.float32) for shape in [(40, 32), (32, 48), (40, 48)])
    accumulate(a, b, c)
    assert (c == 33).all()


def test_a_second_process_makes_no_trials():
    program = """
        from support.autotuned import check, make
        with ft.target("cube"):
            check(make(tile=[16, 64, 32]))
        print(*ft.cache_info())
    """
    assert [run_python(program), run_python(program)] == ["3 0", "0 1"]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"tile": 16}, "takes a list"),
        ({"tile": []}, "no values"),
        ({"size": [1]}, "no parameter 'size'"),
        ({"out": [np.ones(1, np.float32)]}, "passed at run time"),
    ],
)
def test_bad_values(values, message):
    with pytest.raises(ft.ArgumentError, match=message):
        make(**values)


def test_it_goes_above_jit():
    with raises_here(ft.ArgumentError, "above @ft.jit"):
        ft.autotune(n=[1])(lambda n: None)  # here
