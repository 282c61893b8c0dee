"""The shape ops, local tiles and gathers."""

import numpy as np
import pytest
import torch

import fractile as ft
from support.checks import assert_same, raises_here
from support.kernels import run
from support.operands import ints

X = np.arange(6 * 4 * 10, dtype=np.float32).reshape(6, 4, 10)


@pytest.mark.parametrize(
    ("view", "shape", "copies"),
    [
        (lambda x: x, (24, 10), False),
        (lambda x: x, (3, 1, -1, 5), False),
        (lambda x: x[1:5, :, 2:8], (16, 2, 3), False),
        (lambda x: x[::-1, 1], (2, 3, 10), False),
        (lambda x: x[:, :, :5], (6, 20), True),
        (lambda x: x.T, -1, True),
        (lambda x: x[:0], (0, 7), False),
    ],
)
def test_reshape(kind, view, shape, copies):
    kernel = ft.jit(lambda x: ft.reshape(view(x), shape) + 1)
    assert_same(kernel(X), view(X).reshape(shape) + 1)
    assert ("reshape copies" in kernel.compile(X).explain()) == (copies and kind != "interpret")


def test_a_reshape_sees_a_write_if_numpy_s_does(kind):
    def kernel(x, reshape):
        view, copy = reshape(x, (24, 10)), reshape(x.T, (24, 10))
        x[...] = 7
        return view + copy

    assert_same(run(kernel, X.copy(), ft.reshape), kernel(X.copy(), np.reshape))


def test_a_write_that_a_reshape_may_or_may_not_see():
    def kernel(x):
        y = x.T + 1
        flat = ft.reshape(y, -1)  # here
        y[...] = 0
        return flat

    with raises_here(ft.CompileError, "reshape after the write"):
        run(kernel, X)


def test_a_reshape_of_what_is_written(kind):
    def kernel(x):
        for i in ft.loop(6):
            x[i] = ft.reshape(x, (4, 6, 10))[:, i] + 1

    x, expected = X.copy(), X.copy()
    for i in range(6):
        expected[i] = expected.reshape(4, 6, 10)[:, i] + 1
    run(kernel, x)
    assert_same(x, expected)


def test_reshapes_of_dynamic_sizes(kind):
    @ft.jit
    def kernel(x: ft.Tensor([ft.DYNAMIC, ft.DYNAMIC, 10])):
        heads = ft.reshape(x, (x.shape[0], x.shape[1], 2, -1))
        assert heads.shape[-1] == 5
        return ft.transpose(heads, 1, 2) * 2, ft.reshape(x, (-1, 5)) * 2

    for x in (X, X[:1].copy(), X[:, :3].copy()):
        heads, rows = kernel(x)
        assert_same(heads, x.reshape(*x.shape[:2], 2, 5).swapaxes(1, 2) * 2)
        assert_same(rows, x.reshape(-1, 5) * 2)


def test_broadcast_and_concatenate(kind):
    def kernel(x, n):
        parts = [x[0], ft.broadcast_to(x[1, :, :1], (-1, 3)), n, x[2, :, :0]]
        return ft.concatenate(parts, -1)

    n = ints(4, 2, dtype=np.int8)
    assert_same(run(kernel, X, n), np.concatenate([X[0], X[1, :, [0, 0, 0]].T, n], -1))


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_stack(kind, axis):
    def kernel(x):
        return ft.stack([x[0], -x[1], x[2] * 2], axis=axis)

    assert_same(run(kernel, X), np.stack([X[0], -X[1], X[2] * 2], axis))


def test_numpy_keywords(kind):
    def kernel(x):
        return ft.concatenate([ft.amax(x, axis=1, keepdims=True), x], axis=1)

    assert_same(run(kernel, X), np.concatenate([X.max(1, keepdims=True), X], 1))


def test_one_keyword_under_both_names():
    with pytest.raises(TypeError, match="takes dim or axis, not both"):
        run(lambda x: ft.sum(x, dim=0, axis=0), X)


def test_unary_plus_copies(kind):
    def kernel(x):
        copy = +x
        copy[0] = 0
        return copy + x

    assert_same(run(kernel, X.copy()), np.concatenate([X[:1], 2 * X[1:]]))


def test_local_tiles_carry_state(target):
    def kernel(x, n: ft.Scalar):
        total, steps = ft.zeros(x.shape[1:], ft.DT_FP32), ft.arange(n)
        for i in ft.loop(x.shape[0]):
            total += x[i] * ft.full((10,), i, ft.DT_FP16)
            steps[...] = steps * 2
        return total, steps

    total, steps = run(kernel, X, 5)
    assert_same(total, np.einsum("ijk,i", X, np.arange(6)))
    assert steps.dtype == np.int64 and steps.tolist() == [0, 64, 128, 192, 256]


def doubled(x, dtype=None):
    y = ft.empty_like(x, dtype=dtype)
    y[...] = x * 2
    return y


def test_empty_like_keeps_the_memory_order(kind):
    x = torch.arange(120.0).reshape(2, 3, 4, 5).contiguous(memory_format=torch.channels_last)
    y = run(doubled, x)
    assert y.stride() == x.stride() and torch.equal(y, x * 2)
    y = run(lambda x: doubled(x.T), X)
    assert y.flags.f_contiguous and (y == X.T * 2).all()


@pytest.mark.parametrize("dims", [[...], [ft.DYNAMIC] * 3])
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_empty_like_keeps_the_format(kind, dims, dtype):
    def kernel(x: ft.Tensor(dims)):
        return doubled(x, dtype)

    y = run(kernel, ft.format_cast(X, ft.Format.NZ))
    assert (y.format, y.shape) == (ft.Format.NZ, X.shape)
    assert_same(y.data, ft.format_cast((X * 2).astype(dtype), ft.Format.NZ).data)


@pytest.mark.parametrize(
    "pick",
    [
        lambda x, i: x[i],
        lambda x, i: x[1:, i[0], ::2],
        lambda x, i: x[..., i],
        lambda x, i: x[2, i],
        lambda x, i: x[2, :, i],
        lambda x, i: (x + 1)[None, i % 2],
        lambda x, i: x[i[:0]],
    ],
)
def test_gathers(kind, pick):
    indices = np.int32([[3, 0, 3], [1, 2, 0]])
    assert_same(run(pick, X, indices), pick(X, indices))


@pytest.mark.parametrize("bad", [6, -1])
def test_a_gather_out_of_range_writes_nothing(kind, bad):
    def kernel(x, indices, out):
        out[...] = 1
        out[...] = x[indices]  # here

    out = np.zeros((2, 4, 10), np.float32)
    with raises_here(ft.ExecutionError, f"index {bad} is out of range"):
        run(kernel, X, np.int64([0, bad]), out)
    assert not out.any()


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: ft.reshape(x, (7, -1)), "numbers of elements differ"),
        (lambda x: ft.reshape(x, (-1, -1)), "only one size may be -1"),
        (lambda x: ft.reshape(x, -1)[0:2].move(0), "a reshape, and cannot be written"),
        (lambda x: ft.broadcast_to(x, (2, 6, 4, 10)).move(0), "a broadcast, and cannot be written"),
        (lambda x: ft.broadcast_to(x, (4, 10)), "cannot broadcast"),
        (lambda x: ft.concatenate([x, x[0]]), "cannot concatenate"),
        (lambda x: ft.concatenate([]), "one tile or more"),
        (lambda x: ft.stack([x, x[:2]]), "cannot stack"),
        (lambda x: ft.transpose(x, 0, 3), "axis 3 is out of range"),
        (lambda x: ft.zeros((2, -1)), "negative size"),
        (lambda x: x[x > 0], "cannot be indexed with bool.*ft.where"),
    ],
)
def test_errors(kind, function, message):
    line = function.__code__.co_firstlineno
    with pytest.raises(ft.CompileError, match=rf"(?s)test_shapes.py:{line}: .*{message}"):
        run(function, X.copy())
