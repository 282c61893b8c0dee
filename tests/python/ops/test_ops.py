"""``ft.ops`` against PyTorch in float64."""

import inspect

import numpy as np
import pytest
import torch
from torch.nn import functional
from torch.nn.attention.bias import causal_lower_right

import fractile as ft
from fractile import ops
from support.checks import assert_close, assert_same, compiling_at_most
from support.kernels import run
from support.operands import BF16, ints, reals


def wide(x):
    return torch.from_numpy(x if x.dtype == bool else x.astype(np.float64))


@pytest.mark.parametrize(
    ("act", "options", "function"),
    [
        ("none", {}, lambda y: y),
        ("relu", {}, torch.relu),
        ("gelu", {"fast_act": True}, functional.gelu),
        ("gelu", {"approximate": True}, lambda y: functional.gelu(y, approximate="tanh")),
        ("silu", {}, functional.silu),
        ("sigmoid", {}, torch.sigmoid),
    ],
)
def test_matmul_with_every_term(kind, act, options, function):
    a, b, bias, c, alpha = reals(20, 33), reals(17, 20), reals(17), reals(33, 17), reals(33, 1)
    actual = ops.matmul(
        a,
        b,
        bias=bias,
        c=c,
        alpha=alpha,
        beta=0.5,
        act=act,
        a_scale=2,
        b_scale=4.0,
        a_trans=True,
        b_trans=True,
        **options,
    )
    y = wide(alpha) * (wide(a).T @ wide(b).T) / 8 + wide(bias) + 0.5 * wide(c)
    assert_close(actual, function(y))


@pytest.mark.parametrize(
    ("left", "right"),
    [((5,), (5,)), ((5,), (5, 3)), ((4, 5), (5,)), ((2, 1, 4, 5), (3, 5, 6)), ((0, 5), (5, 2))],
    ids=str,
)
def test_matmul_shapes(kind, left, right):
    a, b = ints(*left), ints(*right)
    assert_same(ops.matmul(a, b, bias=1.5), np.asarray(a @ b + 1.5))


def test_matmul_dtypes_and_outputs(target):
    a, b = np.ones((17, 8), np.float16), np.ones((8, 33), np.float16)
    assert ops.matmul(a, b).dtype == np.float16
    assert ops.matmul(a, b, out_dtype=BF16).dtype == BF16
    c = np.full((17, 33), np.nan, np.float32)
    assert ops.matmul(a, b, c=c, beta=0, out=c) is c and (c == 8).all()
    assert (ops.matmul(a, b, c=c, beta=2, out=c) == 24).all()


def test_an_empty_k_leaves_the_bias(target):
    a, b, bias = ints(3, 0), ints(0, 5), np.arange(-2, 3, dtype=np.float32)
    assert ops.matmul(a, b, bias=bias, act="relu").tolist() == [[0, 0, 0, 1, 2]] * 3


def test_new_numbers_compile_nothing():
    a = ints(6, 6)
    ops.matmul(a, a, alpha=0.5, bias=1.0, c=a, beta=2.0), ops.layer_norm(a)
    with compiling_at_most(0):
        assert_same(ops.matmul(a, a, alpha=1, bias=-2, c=a, beta=0), a @ a - 2)
        assert_close(ops.layer_norm(a, eps=1), functional.layer_norm(wide(a), (6,), eps=1))


def test_200_row_counts():
    b, bias = ints(24, 40), ints(40)
    with compiling_at_most(8):
        for m in range(200):
            a, c = ints(m, 24), ints(m, 40)
            assert_same(ops.matmul(a, b, bias=bias, c=c), a @ b + bias + c)


def test_200_sequence_lengths():
    with compiling_at_most(8):
        for length in range(1, 201):
            q, k, v = reals(3, 2, length, 8)
            for queries in (q, q[:, -1:].copy()):
                expected = functional.scaled_dot_product_attention(
                    *map(wide, (q, k, v)), is_causal=True
                )
                actual = ops.attention(queries, k, v, causal="lower_right")
                assert_close(actual, expected[:, -queries.shape[1] :])


@pytest.mark.parametrize(
    "shape", [(1,), (7, 1), (70, 300), (3, 40, 2, 129), (0, 4), (4, 0)], ids=str
)
def test_softmax_and_norms(kind, shape):
    x, weight, bias = reals(*shape) * 4 + 9, reals(shape[-1]), reals(shape[-1], seed=1)
    for dim in {0, len(shape) - 1}:
        assert_close(ops.softmax(x, dim), wide(x).softmax(dim))
    expected = functional.layer_norm(wide(x), shape[-1:], wide(weight), wide(bias))
    assert_close(ops.layer_norm(x, weight, bias), expected)
    assert_close(
        ops.rms_norm(x, weight), functional.rms_norm(wide(x), shape[-1:], wide(weight), 1e-6)
    )


@pytest.mark.parametrize("width", [1, 7, 768, 5001])
def test_norms_of_constant_rows(kind, width):
    x = np.float32([0, 0.1, 3.3, -1000.1, 3e38, -3e38, 1e-44])[:, None].repeat(width, 1)
    for eps in (1e-5, 1e-12, 1e-45, 0.0):
        assert not ops.layer_norm(x, eps=eps).any()
        assert not ops.rms_norm(x * 0, eps=eps).any()


@pytest.mark.parametrize("width", [0, 1, 300])
def test_layer_norm_of_a_dynamic_width(kind, width):
    def kernel(x: ft.Tensor([2, ft.DYNAMIC])):
        return ops.layer_norm(x, eps=0.0)

    assert_same(run(kernel, np.full((2, width), 0.1, np.float32)), np.zeros((2, width)))


def test_layer_norm_with_large_means_and_outliers(kind):
    x = reals(4, 3000) + np.float32([[1e4], [-1e6], [0], [0]])
    x[2, 0], x[3, -1] = 1e5, -1e5
    expected = functional.layer_norm(torch.from_numpy(x).double(), (3000,))
    errors = abs(ops.layer_norm(x) - expected.numpy()) / np.maximum(abs(expected.numpy()), 1)
    # Rounding the mean to fp32 moves a row by up to half of its last place.
    assert (errors.max(1) < 1e-6 + abs(np.spacing(x.mean(1))) / x.std(1)).all()


def test_rows_of_extreme_halves(target):
    x = np.float16([[60000, 60000, -np.inf, 0], [1000, 1001, 1002, 1003]])
    assert ops.softmax(x).dtype == np.float16
    assert_close(ops.softmax(x), wide(x).softmax(-1), 1e-3)
    assert_close(ops.layer_norm(x[1:]), functional.layer_norm(wide(x[1:]), (4,)), 1e-3)
    assert_close(ops.rms_norm(x[1:]), functional.rms_norm(wide(x[1:]), (4,)), 1e-3)


@pytest.mark.parametrize(("queries", "keys"), [(70, 150), (150, 70)])
@pytest.mark.parametrize("causal", [False, True, "lower_right"])
@pytest.mark.filterwarnings("ignore:Lower right causal bias")
def test_attention_with_grouped_heads(kind, queries, keys, causal):
    q, k, v = reals(2, 4, queries, 16), reals(1, 2, keys, 16), reals(2, 1, keys, 9)
    mask = None
    if causal == "lower_right":
        mask = causal_lower_right(queries, keys)._materialize()
    expected = functional.scaled_dot_product_attention(
        wide(q), wide(k).repeat_interleave(2, 1), wide(v), mask, is_causal=causal is True, scale=0.3
    )
    assert_close(ops.attention(q, k, v, causal=causal, scale=0.3), expected)


@pytest.mark.parametrize("shape", [(70, 90), (2, 1, 90)], ids=str)
@pytest.mark.parametrize("additive", [False, True])
def test_attention_masks(kind, shape, additive):
    q, k, v = reals(2, 70, 16), reals(2, 90, 16), reals(2, 90, 16, seed=1)
    mask = reals(*shape) > 0
    mask[0], mask[1, ..., :80] = False, False
    if additive:
        mask = np.where(mask, reals(*shape), -np.inf).astype(np.float32)
    actual = ops.attention(q, k, v, mask=mask)
    assert_close(actual, functional.scaled_dot_product_attention(*map(wide, (q, k, v, mask))))
    assert not actual[0, 0].any()


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float16, 1e-3), (torch.bfloat16, 1e-2)])
def test_attention_on_a_model_s_own_layout(target, dtype, tolerance):
    q, k, v = torch.from_numpy(reals(1, 80, 3, 2, 32)).to(dtype).permute(2, 0, 3, 1, 4)
    actual = ops.attention(q, k, v)
    expected = functional.scaled_dot_product_attention(q.double(), k.double(), v.double())
    assert actual.dtype == dtype
    assert_close(actual.float().numpy(), expected, tolerance)


def test_attention_without_heads_or_keys(kind):
    q, k = reals(5, 4), reals(6, 4)
    assert_close(ops.attention(q, k, k), (wide(q) @ wide(k).T / 2).softmax(-1) @ wide(k))
    assert_same(ops.attention(q, k[:0], k[:0]), np.zeros((5, 4)))


def test_ops_inside_a_kernel(kind):
    def block(x: ft.Tensor([ft.DYNAMIC, 32]), w):
        h = ops.matmul(ops.rms_norm(x), w, alpha=0.25, act="silu")
        heads = ft.transpose(ft.reshape(h, (x.shape[0], 2, 16)), 0, 1)
        mixed = ft.transpose(ops.attention(heads, heads, heads, causal=True), 0, 1)
        return ops.softmax(x + ft.reshape(mixed, x.shape))

    x, w = reals(70, 32), reals(32, 32)
    heads = functional.silu(functional.rms_norm(wide(x), (32,), eps=1e-6) @ wide(w) / 4)
    heads = heads.reshape(70, 2, 16).transpose(0, 1)
    mixed = functional.scaled_dot_product_attention(heads, heads, heads, is_causal=True)
    assert_close(run(block, x, w), (wide(x) + mixed.transpose(0, 1).reshape(70, 32)).softmax(-1))


def test_ops_are_kernels(cube):
    a = ints(32, 32)
    assert_same(ops.matmul.compile(a, a)(a, a), a @ a)
    assert ops.softmax.profile(ft.Tensor([512, 512], ft.DT_FP16), compute=False).pipes["V"] > 0
    assert str(inspect.signature(ops.softmax).parameters["dim"].default) == "-1"


A = ints(4, 5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ops.matmul(A, A), r"matmul of \[4, 5\] by \[4, 5\]"),
        (
            lambda: ops.matmul(A, A.T, bias=A[0]),
            r"'bias' has shape \[5\], which does not broadcast",
        ),
        (lambda: ops.matmul(A, A.T, c=ints(3, 4)), "'c' has an axis of size 3"),
        (lambda: ops.matmul(A[:1], A.T, c=ints(4, 4)), "'c' has shape"),
        (lambda: ops.matmul(A[:1], A.T, out=ints(4, 4)), r"'out' has shape \[4, 4\]"),
        (lambda: ops.matmul(A, A.T, act="swish"), "act='swish' is not an activation"),
        (lambda: ops.matmul(A, A.T, out_dtype=np.int32), "cannot give int32"),
        (lambda: ops.matmul(A, A.T, alpha="2"), "'alpha' must be a tensor or a number"),
        (lambda: ops.softmax(A, 2), "axis 2 is out of range"),
        (lambda: ops.softmax(A.astype(np.int32)), "'x' must hold floats"),
        (lambda: ops.layer_norm(A, A[0, :4]), "'weight' has shape"),
        (lambda: ops.attention(A, A.T, A.T), "q as wide as k"),
        (lambda: ops.attention(A, A, A[:3]), "'v' has an axis of size 3"),
        (lambda: ops.attention(ints(3, 4, 5), *[ints(2, 4, 5)] * 2), "2 key heads do not divide 3"),
        (lambda: ops.attention(A, A, A, mask=A), "'mask' has"),
        (lambda: ops.attention(A, A, A, causal="upper"), "causal is False, True or"),
    ],
)
def test_errors_name_the_caller_s_line(call, message):
    line = call.__code__.co_firstlineno
    with pytest.raises(ft.ArgumentError, match=rf"(?s)test_ops.py:{line}: .*{message}"):
        call()
