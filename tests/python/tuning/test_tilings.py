"""A kernel's tilings are legal, forcing one takes effect, and none changes the result."""

import itertools
import pickle
import random

import pytest

import fractile as ft
from support.calls import CALLS, outputs
from support.checks import assert_close, raises_here
from support.kernels import matmul, tiled
from support.operands import ints, squares


def sample(tilings, count):
    listed = list(tilings)
    assert len(set(listed)) == len(listed) > 1
    return random.Random(0).sample(listed, min(count, len(listed)))


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("on", ["cpu", "cube:910", "cube:910b", "cube:950"])
def test_a_sample_of_each_space_is_right(name, on):
    kernel, args, kwargs = CALLS[name]()
    with ft.target("interpret"):
        expected = outputs(kernel(*args, **kwargs))
    with ft.target(on):
        for tiling in sample(kernel.tilings(*args, **kwargs), 8):
            actual = outputs(kernel.with_tiling(tiling)(*args, **kwargs))
            for own, other in zip(actual, expected, strict=True):
                assert_close(own, other)


def test_the_first_tiling_is_the_default(compiled_target):
    default = next(matmul.tilings(*squares(200)))
    forced = matmul.with_tiling(default).compile(*squares(200))
    last = "c" if compiled_target == "c" else "llvm"
    assert forced.ir(last) == matmul.compile(*squares(200)).ir(last)


def test_tilings_are_lazy():
    before = ft.cache_info().compiles
    tilings = matmul.tilings(*squares(4096))
    assert iter(tilings) is tilings
    assert len(list(itertools.islice(tilings, 5))) == 5
    assert ft.cache_info().compiles == before


def test_a_forced_tiling_is_obeyed_on_the_cpu():
    tiling = ft.Tiling(scheme="outer", transposed=False, mr=3, nr=16, kc=32, pack_lhs=True)
    said = matmul.with_tiling(tiling).compile(*squares(256)).explain()
    assert "keeps 3 x 16 sums" in said and "blocks of 32 in K" in said


def test_a_forced_tiling_overrides_the_kernels_own(cube):
    own = {"m": [512, 512], "k": [512, 512], "n": [512, 512]}
    with pytest.raises(ft.CapacityError):
        tiled.compile(*squares(256), **own)
    tiling = ft.Tiling(m_l0=32, m_l1=64, k_l0=16, k_l1=64, n_l0=48, n_l1=48, split_k=2)
    said = tiled.with_tiling(tiling).compile(*squares(256), **own).explain()
    assert "m = [32, 64], k = [16, 64], n = [48, 48]; K is split 2 ways" in said


def test_a_tiling_prints_and_round_trips(kind):
    tiling = next(matmul.tilings(*squares(64)))
    assert ft.Tiling.from_json(tiling.to_json()) == tiling == eval(repr(tiling))
    assert pickle.loads(pickle.dumps(tiling)) == tiling


@pytest.mark.parametrize(
    ("on", "fields", "error", "message"),
    [
        ("cpu", {"kk": 4}, ft.CompileError, "kk"),
        ("cpu", {"kc": 0}, ft.CompileError, "kc"),
        ("cpu", {"kc": "deep"}, ft.CompileError, "kc"),
        ("cpu", {"scheme": "inner"}, ft.CompileError, "scheme"),
        ("cpu", {"mr": 8, "nr": 128}, ft.CompileError, "registers"),
        ("cube", {"m_l0": 20}, ft.CompileError, "multiples of the fractal"),
        ("cube", {"m_l0": 272, "k_l0": 128}, ft.CapacityError, "L0A"),
    ],
)
def test_an_illegal_tiling_is_refused(on, fields, error, message):
    with ft.target(on), pytest.raises(error, match=message):
        matmul.with_tiling(ft.Tiling(**fields)).compile(*squares(512))


def test_a_field_is_an_integer_a_bool_or_a_string():
    with raises_here(ft.ArgumentError, "'kc' must be an integer"):
        ft.Tiling(kc=1.5)  # here


@pytest.mark.parametrize("text", ["", "[1]", '{"kc": null}', "[" * 100_000])
def test_bad_json_is_refused(text):
    with pytest.raises(ft.ArgumentError, match="tiling"):
        ft.Tiling.from_json(text)


def test_with_tiling_takes_a_tiling():
    with raises_here(ft.ArgumentError, "takes an ft.Tiling, not dict"):
        matmul.with_tiling({"kc": 64})  # here


def test_a_tiling_belongs_to_a_whole_kernel():
    inner = matmul.with_tiling(ft.Tiling(kc=16))

    def outer(a, out):
        inner(a, a, out)  # here

    with raises_here(ft.CompileError, "has a tiling forced"):
        ft.jit(outer)(ints(4, 4), ints(4, 4))


@pytest.mark.parametrize("trips", [1, 64])
def test_the_cost_model_sees_into_helpers(trips, cube):
    def helper(a, b, out, i):
        out[i] = a[i] @ b

    def inline(a, b, out):
        for i in ft.loop(trips):
            out[i] = a[i] @ b

    def helped(a, b, out):
        for i in ft.loop(trips):
            helper(a, b, out, i)

    a, b = ft.Tensor([64, 96, 96], ft.DT_FP16), ft.Tensor([96, 96], ft.DT_FP16)
    first, second = (ft.jit(f).profile(a, b, a, compute=False) for f in (inline, helped))
    assert first.cycles == second.cycles > 0
