"""NZ operands and results."""

import numpy as np
import pytest
import torch

import fractile as ft
from support.checks import assert_same, reference
from support.kernels import Config, by_views, matmul
from support.operands import BF16, guarded, ints

NZ, ND = ft.Format.NZ, ft.Format.ND


def poisoned(x):
    """``x`` in NZ, with NaN in its padding."""
    blocked = ft.format_cast(x, NZ)
    blocked.data[ft.format_cast(np.ones_like(x), NZ).data == 0] = np.nan
    return blocked


def test_storage_order():
    x = np.zeros((69, 99), np.float16)
    x[20, 50] = 1
    blocked = ft.format_cast(x, NZ)
    assert (blocked.data.shape, blocked.shape, blocked.format) == ((7, 5, 16, 16), (69, 99), 29)
    assert np.flatnonzero(blocked.data).tolist() == [4162]


@pytest.mark.parametrize(
    ("dtype", "c0"), [(np.float32, 8), (np.float16, 16), (BF16, 16), (np.int8, 32), (np.int32, 16)]
)
@pytest.mark.parametrize("shape", [(2, 19, 37), (16, 32), (0, 5), (1, 1)])
def test_round_trip(dtype, c0, shape):
    x = ints(*shape, dtype=dtype)
    blocked = ft.format_cast(x, 29)
    assert blocked.data.shape[-1] == c0 and blocked.data.dtype == dtype
    assert_same(ft.format_cast(blocked, ND), x)


def test_torch_stays_torch():
    x = torch.from_numpy(ints(19, 37)).bfloat16()
    blocked = ft.format_cast(x.T, NZ)
    assert torch.equal(ft.format_cast(blocked, ND), x.T)
    assert torch.equal(ft.jit(lambda x: x.T)(blocked), x)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("view", [[128, 256], [7, 50]])
def test_operands_and_results(target, dtype, transposed, view):
    a, b = ints(69, 99, dtype=dtype), ints(99, 129, dtype=dtype)
    out = poisoned(np.full((69, 129), np.nan, dtype))
    operands = (poisoned(x.T if transposed else x) for x in (a, b))
    by_views(*operands, out, Config(view, a_trans=transposed, b_trans=transposed))
    assert_same(out.data, ft.format_cast(reference(a, b, dtype), NZ).data)


def test_slices_that_start_within_a_block(target):
    @ft.jit
    def kernel(a, b, out):
        for i in ft.loop(3, 40, 13):
            out[i : i + 12, 5:] = a[i : i + 12, 1:] @ b[1:, 5:]

    a, b = ints(41, 35, dtype=np.float16), ints(35, 50, dtype=np.float16)
    out, expected = ft.format_cast(np.ones((41, 50), np.float16), NZ), np.ones((41, 50))
    kernel(poisoned(a), poisoned(b), out)
    for i in range(3, 40, 13):
        expected[i : i + 12, 5:] = a[i : i + 12, 1:] @ b[1:, 5:]
    assert_same(ft.format_cast(out, ND), expected)


def test_batches(target):
    a, b = ints(3, 20, 33, dtype=np.float16), ints(3, 33, 18, dtype=np.float16)
    with guarded(3, 20, 18) as out:
        matmul(poisoned(a), poisoned(b), out)
    assert_same(out, reference(a, b))


def test_unpadded_rows_and_fp32_with_wide_blocks(target):
    a, b = ints(21, 32), ints(32, 48)
    a_nz, b_nz = (
        ft.Blocked(x.reshape(len(x), -1, 16).swapaxes(0, 1).copy(), x.shape, NZ) for x in (a, b)
    )
    out = ft.Blocked(np.full((3, 21, 16), np.nan, np.float32), (21, 48), NZ)
    matmul(a_nz, b_nz, out)
    assert_same(ft.format_cast(out, ND), a @ b)


def test_storage_with_other_strides(target):
    x = ints(40, 37, dtype=np.float16)
    storage = np.asfortranarray(ft.format_cast(x, NZ).data)
    assert_same(ft.jit(lambda x: x[...])(ft.Blocked(storage, x.shape, NZ)), x)


def test_kernels_see_the_format():
    seen = []
    ft.jit(lambda a, b: seen.extend([a.format, b.format]))(poisoned(ints(2, 2)), ints(2, 2))
    assert seen == [NZ, ND]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ft.Blocked(ints(7, 5, 16, 16), (69, 120), NZ), r"\[8, 5, 16, 16\].*\[7, 5, 16"),
        (lambda: ft.Blocked(ints(4, 4), (4, 4), ND), "not a blocked format"),
        (lambda: ft.Blocked([1], (4, 4), NZ), "must be a NumPy array"),
        (lambda: ft.Blocked(ints(4, 4), 4, NZ), "not a list of sizes"),
        (lambda: ft.format_cast(ints(4), NZ), "NZ holds matrices"),
        (lambda: ft.format_cast(ints(4, 4), 77), "77 is not a format"),
        (lambda: ft.format_cast(np.ones((4, 4), complex), NZ), "complex"),
    ],
)
def test_bad_input(make, message):
    with pytest.raises(ft.ArgumentError, match=message):
        make()


def test_storage_reshaped_afterwards_is_refused():
    blocked = ft.format_cast(torch.ones(32, 32), NZ)
    blocked.data.resize_(4)
    with pytest.raises(ft.ArgumentError, match="no longer has the storage"):
        ft.jit(lambda x: x.T)(blocked)


def test_nc1hwc0(kind):
    x = np.arange(2 * 19 * 3 * 5, dtype=np.float32).reshape(2, 19, 3, 5)
    blocked = ft.format_cast(x, ft.Format.NC1HWC0)
    assert ft.Format.NC1HWC0 == 3 and blocked.data.shape == (2, 2, 3, 5, 16)
    assert blocked.data[1, 1, 2, 4, 2] == x[1, 18, 2, 4] and not blocked.data[:, 1, ..., 3:].any()
    assert ft.format_cast(x.astype(np.int8), ft.Format.NC1HWC0).data.shape == (2, 1, 3, 5, 32)
    blocked.data[:, 1, ..., 3:] = np.nan
    ft.jit(lambda t: t[:, 3:].move(t[:, :-3] + ft.sum(t, 1, keepdim=True)))(blocked)
    x[:, 3:] = x[:, :-3] + x.sum(1, keepdims=True)
    assert_same(blocked.data, ft.format_cast(x, ft.Format.NC1HWC0).data)
    with pytest.raises(ft.ArgumentError, match=r"NC1HWC0 holds \[N, C, H, W\] images"):
        ft.format_cast(x[0], ft.Format.NC1HWC0)
