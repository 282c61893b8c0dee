"""Prepacked and quantised weights."""

import numpy as np
import pytest
import torch

import fractile as ft
from support.checks import assert_same, largest_temporary, reference
from support.kernels import run
from support.operands import BF16, ints


@ft.jit
def product(a, b):
    return ft.matmul(a, b, ft.DT_FP32)


@ft.jit
def by_column(x, w, scale):
    return x @ (ft.cast(w, x.dtype) * scale)


@ft.jit
def by_group(x, w, scale):
    groups = ft.reshape(ft.cast(w, x.dtype), (scale.shape[0], -1, w.shape[1]))
    return x @ ft.reshape(groups * scale[:, None], w.shape)


@ft.jit
def by_repeated_scale(x, w, scale):
    (groups, n), k = scale.shape, w.shape[0]
    repeated = ft.reshape(ft.broadcast_to(scale[:, None], (groups, k // groups, n)), (k, n))
    return x @ (ft.cast(w, x.dtype) * repeated)


@pytest.mark.parametrize("dtype", [np.float32, np.float16, BF16, np.int8, np.uint8])
@pytest.mark.parametrize(("m", "k", "n"), [(1, 70, 200), (5, 33, 9), (70, 1100, 129)])
def test_prepacked(target, dtype, m, k, n):
    a, b = abs(ints(m, k)).astype(dtype), abs(ints(k, n)).astype(dtype)
    assert_same(product(a, ft.prepack(b)), reference(a, b))


def test_a_prepacked_tensor_is_a_snapshot_and_a_tensor(kind):
    b = torch.from_numpy(ints(2, 20, 70))
    packed, before = ft.prepack(b), b.clone()
    b += 1
    assert packed.shape == b.shape and torch.equal(ft.format_cast(packed, ft.Format.ND), before)
    assert torch.equal(run(lambda p: p[1, 3:, ::2].T + 1, packed), b[1, 3:, ::2].T)
    assert torch.equal(ft.ops.matmul(b[0], packed, b_trans=True), b[0] @ before.mT)
    with pytest.raises(ft.ArgumentError, match=r"\[..., K, N\]"):
        ft.prepack(b[0, 0])


@pytest.mark.parametrize("m", [1, 4, 16])
def test_few_rows_stream_prepacked_weights(m):
    weights = ft.prepack(np.zeros((1024, 1024), np.float16))
    assert "right operand is read in place" in product.compile(ints(m, 1024), weights).explain()


@pytest.mark.parametrize("m", [1, 40])
@pytest.mark.parametrize("layout", [np.asarray, np.asfortranarray, ft.prepack])
@pytest.mark.parametrize(
    ("kernel", "groups"), [(by_column, 1), (by_group, 5), (by_repeated_scale, 32)]
)
def test_weight_only(target, m, layout, kernel, groups):
    x, w, scale = ints(m, 160), ints(160, 75, dtype=np.int8), ints(groups, 75) / 4
    expected = reference(x, w * np.repeat(scale, 160 // groups, 0))
    stored = np.asfortranarray(scale) if layout is np.asfortranarray else scale
    assert_same(kernel(x, layout(w), stored), expected)


@pytest.mark.parametrize("name", ["cpu", "cube"])
@pytest.mark.parametrize("m", [1, 512])
@pytest.mark.parametrize(
    ("kernel", "groups"), [(by_column, 1), (by_group, 32), (by_repeated_scale, 32)]
)
def test_the_float_matrix_is_never_built(name, m, kernel, groups):
    x, scale = ft.Tensor([m, 4096], ft.DT_FP16), ft.Tensor([groups, 8192], ft.DT_FP16)
    with ft.target(name):
        compiled = kernel.compile(x, ft.prepack(np.zeros((4096, 8192), np.int8)), scale)
    assert largest_temporary(compiled) <= 4096 * 8192 // 8


def test_wide_weights_on_the_cube(cube):
    x, w, scale = (
        ints(3, 2048, dtype=np.float16),
        ints(2048, 2100, dtype=np.int8),
        ints(2100, dtype=np.float16),
    )
    assert_same(by_column(x, w, scale), reference(x, w * scale, np.float16))
