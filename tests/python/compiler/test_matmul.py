"""One matmul: sizes, dtypes, strides and batches, exact on small integers."""

import itertools

import numpy as np
import pytest
import torch

import fractile as ft
from support.checks import assert_same, reference
from support.kernels import check_matmul, matmul
from support.operands import BF16, FLOATS, guarded, ints

pytestmark = pytest.mark.usefixtures("target")

TRANSPOSITIONS = list(itertools.product([False, True], repeat=2))


def stored(x, transposed):
    """The same matrix, with its last two axes swapped in memory if asked."""
    return x.swapaxes(-1, -2).copy().swapaxes(-1, -2) if transposed else x


@pytest.mark.parametrize(
    ("m", "k", "n"),
    [
        (1, 1, 1),
        (1, 300, 1),
        (1, 67, 301),
        (301, 67, 1),
        (2, 17, 3),
        (5, 15, 63),
        (6, 16, 64),
        (7, 17, 65),
        (23, 1, 47),
        (3, 1100, 530),
        (97, 521, 101),
        (131, 37, 613),
    ],
)
@pytest.mark.parametrize(
    ("dtype", "a_trans", "b_trans"),
    [(np.float32, False, False), (np.float16, True, True), (np.float32, False, True)],
)
def test_sizes(m, k, n, dtype, a_trans, b_trans):
    check_matmul(stored(ints(m, k, dtype=dtype), a_trans), stored(ints(k, n, dtype=dtype), b_trans))


@pytest.mark.parametrize("out_dtype", [np.float32, np.float16])
def test_several_cache_blocks_on_every_axis(out_dtype):
    check_matmul(ints(2203, 601, dtype=BF16), ints(601, 547), out_dtype)


@pytest.mark.parametrize(
    ("a_shape", "b_shape"),
    [((3, 0), (0, 5)), ((0, 4), (4, 5)), ((3, 4), (4, 0)), ((0, 3, 4), (4, 5)), ((0,), (0,))],
)
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_empty_sizes(a_shape, b_shape, dtype):
    check_matmul(ints(*a_shape, dtype=dtype), ints(*b_shape, dtype=dtype), dtype)


@pytest.mark.parametrize("out_dtype", FLOATS)
@pytest.mark.parametrize(
    ("a_dtype", "b_dtype"), [*zip(FLOATS, FLOATS, strict=True), (np.float16, BF16)]
)
def test_dtypes(a_dtype, b_dtype, out_dtype):
    # Sums beyond 2048 round in both half types.
    check_matmul(9 * ints(19, 70, dtype=a_dtype), (7 * ints(70, 35)).astype(b_dtype), out_dtype)


@pytest.mark.parametrize(
    ("a_dtype", "b_dtype", "result"),
    [(np.float16, np.float16, np.float16), (BF16, BF16, BF16), (np.float16, BF16, np.float32)],
)
def test_default_result_dtype(a_dtype, b_dtype, result):
    a, b = ints(4, 5, dtype=a_dtype), ints(5, 6, dtype=b_dtype)
    product = ft.jit(lambda a, b: a @ b)(a, b)
    assert product.dtype == result
    assert_same(product, reference(a, b))


def test_result_rounds_before_it_is_widened():
    a, b = np.float16([[2048, 1]]), np.float16([[1], [1]])
    with guarded(1, 1) as out:
        ft.jit(lambda a, b, out: out.move(a @ b))(a, b, out)
    assert out[0, 0] == 2048


@pytest.mark.parametrize(("a_trans", "b_trans"), TRANSPOSITIONS)
@pytest.mark.parametrize(
    ("a_batch", "b_batch", "m", "k", "n"),
    [(16, 1, 1024, 128, 235), (1, 16, 1024, 128, 235), (16, 1, 3, 16, 1), (1, 16, 3, 16, 1)],
)
def test_broadcast_batches_of_real_values(a_batch, b_batch, m, k, n, a_trans, b_trans):
    @ft.jit
    def kernel(a, b, out):
        ft.set_cube_tile_shapes([64, 64], [64, 64], [64, 64])
        out.move(ft.matmul(a, b, ft.DT_FP32, a_trans=a_trans, b_trans=b_trans))

    rng = np.random.default_rng(0)
    a = rng.standard_normal((a_batch, m, k)).astype(np.float16)
    b = rng.standard_normal((b_batch, k, n)).astype(np.float16)
    with guarded(16, m, n) as out:
        kernel(a.mT.copy() if a_trans else a, b.mT.copy() if b_trans else b, out)
    np.testing.assert_allclose(out, reference(a, b), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize(
    ("a_shape", "b_shape"),
    [
        ((2, 1, 5, 7), (3, 7, 4)),
        ((7,), (7, 4)),
        ((5, 7), (7,)),
        ((7,), (7,)),
        ((7,), (2, 7, 4)),
        ((2, 3, 5, 7), (7,)),
    ],
)
def test_ranks_broadcast_as_in_numpy(a_shape, b_shape):
    check_matmul(ints(*a_shape), ints(*b_shape))


STRIDES = {
    "reversed columns": lambda x: x[:, ::-1].copy()[:, ::-1],
    "reversed rows": lambda x: x[::-1].copy()[::-1],
    "every third": lambda x: x.repeat(3, 0).repeat(3, 1)[::3, ::3],
    "wide pitch": lambda x: np.hstack([x, x])[:, : x.shape[1]],
    "transposed with a pitch": lambda x: np.hstack([x.T, x.T]).copy()[:, : x.shape[0]].T,
    "column-major": np.asfortranarray,
    "one element in": lambda x: np.append(x[0, 0], x)[1:].reshape(x.shape),
    "misaligned": lambda x: np.ndarray(x.shape, x.dtype, bytearray(b"\0" + x.tobytes()), 1),
    "field of a record": lambda x: np.rec.fromarrays([x, x.astype(np.int8)])["f0"],
}


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("layout", STRIDES.values(), ids=STRIDES)
def test_strides(layout, dtype):
    a, b = ints(21, 35, dtype=dtype), ints(35, 37, dtype=dtype)
    out = layout(np.full((21, 37), -1, dtype))
    matmul(layout(a), layout(b), out)
    assert_same(out, reference(a, b))


def test_broadcast_operands():
    check_matmul(np.broadcast_to(ints(9), (5, 9)), np.broadcast_to(ints(9, 1), (9, 20)))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_torch(dtype):
    a, b = ints(9, 33), ints(20, 33)
    weight = torch.nn.Parameter(torch.from_numpy(b).to(dtype))
    product = ft.jit(lambda a, w: a @ w.T)(torch.from_numpy(a).to(dtype), weight)
    assert product.dtype == dtype and product.requires_grad
    assert_same(product.detach().float().numpy(), reference(a, b.T))


@pytest.mark.parametrize("dtype", [np.float16, BF16])
@pytest.mark.parametrize("split_k", [False, True])
def test_sums_are_not_kept_in_half_precision(dtype, split_k):
    @ft.jit
    def kernel(a, b):
        ft.set_cube_tile_shapes([64, 64], [64, 64], [64, 64], enable_split_k=split_k)
        return a @ b

    a, b = np.ones((20, 1026), dtype), np.ones((1026, 40), dtype)
    a[:, 0], a[:, -1], b[0], b[-1] = 1024, -1024, 1024, 1024
    assert_same(kernel(a, b), np.full((20, 40), 1024))


def test_stale_padding_does_not_leak():
    @ft.jit
    def kernel(a, b):
        ft.set_cube_tile_shapes([64, 64], [64, 64], [64, 64])
        return a @ b

    for k, value, expected in [(192, np.nan, np.nan), (136, 1, 136)]:
        product = kernel(np.full((48, k), value, np.float16), np.full((k, 32), value, np.float16))
        assert_same(product, np.full((48, 32), expected))


def test_infinity_stays_in_its_row_and_column():
    a, b = np.ones((13, 19), np.float16), np.ones((19, 21), np.float16)
    a[12, 18] = b[18, 20] = np.inf
    with np.errstate(invalid="ignore"):
        check_matmul(a, b)


def test_long_sums_of_real_values():
    rng = np.random.default_rng(1)
    a, b = rng.random((9, 20000), np.float32), rng.random((20000, 33), np.float32)
    np.testing.assert_allclose(ft.jit(lambda a, b: a @ b)(a, b), reference(a, b), rtol=2e-5)


def test_products_chain():
    a, b, c = ints(9, 17), ints(17, 33), ints(33, 5)
    assert_same(ft.jit(lambda a, b, c: (a @ b) @ c)(a, b, c), reference(a @ b, c))


def test_a_shared_product_reaches_both_users():
    @ft.jit
    def kernel(a, b, plain, turned):
        product = a @ b
        plain[...] = product
        turned[...] = product.T

    a, b = ints(19, 8), ints(8, 23)
    with guarded(19, 23) as plain, guarded(23, 19) as turned:
        kernel(a, b, plain, turned)
    assert_same(plain, a @ b)
    assert_same(turned, (a @ b).T)
