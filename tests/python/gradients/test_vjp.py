"""``ft.vjp``, ``ft.grad`` and ``defvjp``, without PyTorch."""

import pickle
import re

import numpy as np
import pytest

import fractile as ft
from support.checks import assert_close, compiling_at_most, largest_temporary, raises_here
from support.operands import ints


@ft.jit
def layer(x, w, gain: ft.Scalar = 2.0, bias=None):
    y = x @ w * gain
    return y if bias is None else y + bias


X, W, G = ints(5, 3), ints(3, 4), ints(5, 4)


def test_arguments_and_then_cotangents(target):
    x, w, g = (own.astype(np.float16) for own in (X, W, G))
    dw, dx = ft.vjp(layer, (1, 0))(x, w, g)
    assert dw.dtype == np.float16
    assert_close(dw, 2 * X.T @ G), assert_close(dx, 2 * G @ W.T)


def test_defaults_keywords_and_scalars(kind):
    assert_close(ft.vjp(layer)(X, W, 3.0, G[0], G), 3 * G @ W.T)
    assert_close(ft.vjp(layer, -1)(X, W, G, bias=G[0]), G.sum(0))
    if kind != "cube":
        assert_close(ft.vjp(layer, 2)(X, W, G), (X @ W * G).sum())


def test_it_has_the_methods_of_a_kernel(tmp_path, cache):
    gradient = pickle.loads(pickle.dumps(ft.vjp(layer)))
    compiled = gradient.compile(X, W, 1.0, G)
    compiled.export(tmp_path / "gradient.so")
    assert_close(ft.load(tmp_path / "gradient.so")(X, W, 1.0, G), G @ W.T)
    assert gradient.profile(X, W, G).seconds > 0 and gradient.tune(X, W, G, budget_s=0.1)
    tiling = list(gradient.tilings(X, W, G))[-1]
    assert_close(gradient.with_tiling(tiling)(X, W, G), 2 * G @ W.T)
    assert compiled.ir().count("tile.matmul") == 1


def test_a_gradient_inside_a_kernel(kind):
    @ft.jit
    def descend(w, x):
        for _ in ft.loop(2):
            w -= (
                ft.grad(lambda w, x: ft.sum((x @ w) ** 2))(w, x) / 64
                + ft.vjp(layer, 1)(x, w, x @ w) / 64
            )

    descend(w := W.copy(), X)
    step = np.eye(3) - X.T @ X / 16
    assert_close(w, step @ step @ W)


def test_written_arguments_stay_as_they_are(kind):
    def kernel(x, scratch):
        scratch[1:] = x[:-1] * scratch[1:]
        return ft.sum(scratch * x)

    x, scratch = np.float32([1, 2, 3]), np.float32([4, 5, 6])
    dx, dscratch = ft.grad(kernel, (0, 1))(x, scratch)
    assert (dx.tolist(), dscratch.tolist(), scratch.tolist()) == (
        [14, 23, 12],
        [1, 2, 6],
        [4, 5, 6],
    )


def test_dynamic_rows_compile_once():
    gradient = ft.vjp(ft.ops.rms_norm)
    gradient(X, X)
    with compiling_at_most(0):
        assert abs(gradient(x := ints(9, 3) + 9, x)).max() < 1e-4


def test_a_rule_stands_wherever_the_kernel_is_inlined(kind):
    rounded, slope = ft.jit(lambda x, n: ft.round(x * n)), [1]
    outer = ft.grad(lambda x: ft.sum(rounded(x, 4) * x))
    x = np.float32([0.3, 1.1])
    assert outer(x).tolist() == [1, 4]

    @rounded.defvjp
    def _(args, result, cotangent):
        return cotangent * args[1] * slope[0], None

    for slope[0] in (1, 2):
        assert_close(outer(x), [1, 4] + 4 * slope[0] * x)
        assert_close(ft.vjp(rounded)(x, 4, x), 4 * slope[0] * x)


def test_a_loop_that_carries_nothing_saves_nothing():
    def blocks(x, w):
        out = ft.empty_like(x)
        for i in ft.loop(0, x.shape[0], 64):
            out[i : i + 64] = ft.tanh(ft.tanh(x[i : i + 64] @ w) @ w.T)
        return out

    x, w = ft.Tensor([1000, 8], ft.DT_FP32), ft.Tensor([8, 128], ft.DT_FP32)
    compiled = ft.vjp(blocks).compile(x, w, x)
    assert "again, in any order" in compiled.explain() and "saved for" not in compiled.explain()
    assert largest_temporary(compiled) <= 64 * 128


def test_explain_has_what_is_saved_and_what_is_recomputed():
    said = ft.vjp(lambda x, w: ft.sin(ft.sin(x @ w) * 2), 1).compile(X, W, G).explain()
    for what in ("saved", "recomputed"):
        assert re.search(
            rf"test_vjp.py:\d+: {what} for the gradient: float32\[5, 4\], 80 bytes", said
        )


def test_results_do_not_depend_on_the_threads(set_threads):
    def kernel(table, tokens, w):
        out = ft.empty((tokens.shape[0], w.shape[1]))
        for i in ft.loop(0, tokens.shape[0], 32):
            out[i : i + 32] = ft.ops.layer_norm(table[tokens[i : i + 32]] @ w)
        return out

    draw = np.random.default_rng(0)
    table, w, g = (
        draw.normal(size=shape).astype(np.float32) for shape in [(50, 96), (96, 200), (999, 200)]
    )
    found, tokens = [], draw.integers(50, size=999)
    for threads in (1, 3):
        set_threads(threads)
        found.append([own.tobytes() for own in ft.vjp(kernel, (0, 2))(table, tokens, w, g)])
    assert found[0] == found[1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: ft.vjp(layer)(X, W, G.T),
            r"cotangent 0 has shape \[4, 5\], and must have \[5, 4\]",
        ),
        (lambda: ft.vjp(layer)(X, W), "and then a tensor for each tile"),
        (lambda: ft.vjp(lambda x: (x, x))(X, X), "returns 2 tiles, and 1 cotangents"),
        (lambda: ft.vjp(layer, 3)(X, W, G), "'bias' has no gradient"),
        (lambda: ft.vjp(layer, 4)(X, W, G), "argnums has 4"),
        (lambda: ft.vjp(layer, "x"), "argnums is the position"),
        (lambda: ft.grad(layer)(X, W), r"returns one float, and layer returns float32\[5, 4\]"),
        (lambda: ft.grad(ft.grad(ft.sum)), "no gradient of its own"),
        (
            lambda: ft.grad(lambda x: ft.sum(ft.grad(lambda y: ft.sum(y * y))(x)))(X),
            "no gradient of its own",
        ),
        (lambda: ft.vjp(3), "takes a kernel"),
    ],
)
def test_bad_calls(call, message):
    with pytest.raises(ft.Error, match=message):
        call()


@pytest.mark.parametrize(
    ("rule", "message"),
    [(lambda *_: (), "gives 0 gradients"), (lambda _, y, g: g[0], r"gives \[3\] as")],
)
def test_a_bad_rule_names_the_call(rule, message):
    (inner := ft.jit(lambda x: x + 1)).defvjp(rule)
    with raises_here(ft.CompileError, message):
        ft.grad(lambda x: ft.sum(inner(x)))(X)  # here


@pytest.mark.parametrize("shape", [(3, 4), (2, 3, 4)])
@pytest.mark.parametrize("w", [W[:1], W[:, :1], W[0]])
def test_a_broadcast_operand_of_a_product(kind, shape, w):
    whole = X.sum(0)[:, None] * np.ones(shape)
    axes = [i for i, n in enumerate((1,) * (len(shape) - w.ndim) + w.shape) if n == 1]
    found = ft.grad(lambda x, w: ft.sum(x @ ft.broadcast_to(w, shape)), 1)(X, w)
    assert found.shape == w.shape
    assert_close(found, whole.sum(tuple(axes)).reshape(w.shape))


def test_a_rule_takes_three_arguments():
    with pytest.raises(ft.Error, match=r"a rule takes \(args, results, cotangents\)"):
        ft.jit(lambda x: x).defvjp(lambda result, cotangent: cotangent)


@pytest.mark.parametrize("count", [1, 3])
def test_a_condition_that_spans_the_stages_of_a_pipeline(count):
    """On the cube, a sum passes from the vector cores to a later stage of the cube core in it."""

    def kernel(x, y, s, at, n):
        t = ft.zeros_like(x) + 1
        s[2] = (0.5 * y**2)[2]

        @ft.when(n[0] > 2)
        def _():
            w = ft.rsqrt(y * y + 1)
            either = ft.where(x > 0, w, w)

            @ft.when(n[0] > 2)
            def _():
                s[...] = ft.tanh(s @ w / 4) + 0.5 * (s.T.reshape(-1)[::1].reshape(s.shape) * 1)
                s.T[::2] = (0.5 * (s * ft.amin(either)))[::2]

        return s * t, t * t[at, at]

    x, y, s, *cotangents = np.random.default_rng(0).random((5, 5, 5), np.float32)
    found = []
    for name in ("cube", "interpret"):
        with ft.target(name):
            arguments = x, y, s, np.arange(5), np.array([count, 1]), *cotangents
            found.append(ft.vjp(kernel, (0, 1, 2))(*arguments))
    for own, expected in zip(*found, strict=True):
        assert_close(own, expected, 1e-4)
