"""A kernel's tilings are legal, forcing one takes effect, and none changes the result."""

import itertools
import pickle
import random

import numpy as np
import pytest

import fractile as ft
from support import assert_close, full_range, ints, matmul, raises_here, reals, squares, tiled

NZ = ft.Format.NZ
F16 = np.float16


@ft.jit
def two_layers(x, w, v):
    return ft.relu(x @ w) @ v


@ft.jit
def vectors_only(x, y):
    return ft.exp(x) * y + 1


def halves(*shape, **options):
    return ints(*shape, dtype=F16, **options)


CALLS = {
    "matmul": lambda: (ft.ops.matmul, [halves(100, 300), halves(300, 83)], {"act": "relu"}),
    "transposed": lambda: (ft.ops.matmul, [ints(70, 37).T, ints(130, 70).T], {}),
    "blocked": lambda: (
        ft.ops.matmul,
        [ft.format_cast(halves(70, 96), NZ), ft.format_cast(halves(96, 80), NZ)],
        {},
    ),
    "int8": lambda: (ft.ops.matmul, [full_range(45, 200), full_range(200, 70)], {}),
    "conv2d": lambda: (ft.ops.conv2d, [halves(2, 40, 9, 23), halves(35, 40, 3, 3)], {"padding": 1}),
    "conv2d_bn1": lambda: (ft.ops.conv2d_bn1, [ints(2, 17, 9, 12), ints(20, 17, 3, 2)], {}),
    "backprop_input": lambda: (
        ft.ops.conv2d_backprop_input,
        [halves(2, 35, 5, 7), halves(35, 20, 3, 3), (2, 20, 11, 15)],
        {"stride": 2},
    ),
    "backprop_filter": lambda: (
        ft.ops.conv2d_backprop_filter,
        [halves(2, 35, 9, 21), halves(2, 20, 11, 23), (35, 20, 3, 3)],
        {},
    ),
    "attention": lambda: (ft.ops.attention, [reals(2, 40, 32, seed=i) for i in range(3)], {}),
    "softmax": lambda: (ft.ops.softmax, [reals(37, 300)], {}),
    "two layers": lambda: (two_layers, [ints(33, 70), ints(70, 90), ints(90, 21)], {}),
    "vectors only": lambda: (vectors_only, [reals(67, 700), reals(700)], {}),
}


def sample(tilings, count):
    listed = list(tilings)
    assert len(set(listed)) == len(listed) > 1
    return random.Random(0).sample(listed, min(count, len(listed)))


def outputs(result):
    return result if isinstance(result, tuple) else (result,)


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("on", ["cpu", "cube:910b", "cube:950"])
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
    assert forced.ir("llvm") == matmul.compile(*squares(200)).ir("llvm")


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
