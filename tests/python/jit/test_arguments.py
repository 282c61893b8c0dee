"""What a call accepts, what it refuses, and what it returns."""

import numpy as np
import pytest
import torch

import fractile as ft
from support.checks import assert_same, raises_here
from support.kernels import Config, by_views, matmul
from support.operands import ints


@ft.jit
def annotated(
    a: ft.Tensor([ft.STATIC, 4], ft.DT_FP16),
    b: ft.Tensor([..., 4, ft.STATIC], np.float16),
    out: ft.Tensor,
):
    out[...] = a @ b


HALF = np.ones((4, 4), np.float16)


@pytest.mark.parametrize(
    ("a", "message"),
    [
        (
            HALF[None],
            r"argument 'a' has rank 3 .* annotated ft.Tensor\(\[ft.STATIC, 4\], ft.DT_FP16",
        ),
        (HALF[:, :3], r"argument 'a' has shape \[4, 3\]"),
        (HALF.astype(np.float32), "argument 'a' has dtype float32"),
        (HALF.astype(np.longdouble), r"float128.*a\.astype\(np.float32\)"),
        (torch.ones(4, 4).to(torch.float8_e4m3fnuz), r"e4m3fnuz.*a\.float\(\)"),
        (HALF.astype(np.complex64), r"complex64.*a\.real and a\.imag"),
        (HALF.astype(">f2"), "byte-swapped"),
        (np.ma.array(HALF), "cannot honour a mask"),
        (torch.ones(4, 4, device="meta"), "on the device meta"),
        (torch.ones(4, 4).to_sparse(), "no plain strided memory"),
        (torch.ones(4, 4, dtype=torch.complex64).conj().imag, "negated view"),
        (np.ones((1,) * 17, np.float16), "17 axes"),
        (HALF.tolist(), "must be a tensor, not list"),
        (None, "must be a tensor, not NoneType"),
        (ft.Tensor([4, 4], ft.DT_FP16), "holds no data"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_tensors_are_refused(a, message):
    out = np.full((4, 4), -1, np.float32)
    annotated(HALF, HALF, out.copy())
    with raises_here(ft.ArgumentError, message):
        annotated(a, HALF, out)  # here
    assert (out == -1).all()


def test_error_classes():
    assert issubclass(ft.ArgumentError, ValueError) and issubclass(
        ft.CapacityError, ft.CompileError
    )
    assert all(
        issubclass(e, ft.Error) for e in (ft.ArgumentError, ft.CompileError, ft.ExecutionError)
    )


@pytest.mark.parametrize("shape", [(40, 30), (20, 31), (19, 30), (21, 30)])
def test_an_output_of_the_wrong_shape_stays_untouched(shape):
    out = np.full(shape, -1, np.float32)
    with pytest.raises(ft.ArgumentError, match=r"kernels.py:\d+: cannot write"):
        by_views(ints(20, 5), ints(5, 30), out, Config([8, 8]))
    assert (out == -1).all()


def test_unwritable_outputs(target):
    read_only = np.full((4, 8), -1, np.float32)
    read_only.flags.writeable = False
    row = np.full(8, -1, np.float32)
    outputs = [
        read_only,
        np.broadcast_to(row, (4, 8)),
        torch.from_numpy(row).expand(4, 8),
        np.lib.stride_tricks.as_strided(np.full(32, -1, np.float32), (4, 8), (8, 4)),
    ]
    for out in outputs:
        with raises_here(ft.ArgumentError, "'out'.*(read-only|share memory)"):
            matmul(ints(4, 3), ints(3, 8), out)  # here
        assert (out == -1).all()


def test_inputs_that_overlap_the_output_are_read_first(target):
    x = np.ones((96, 96), np.float32)
    matmul(x, x, x)
    assert (x == 96).all()
    buffer = np.ones((144, 96), np.float32)
    matmul(buffer[:96], np.ones((96, 96), np.float32), buffer[48:])
    assert (buffer[48:] == 96).all() and (buffer[:48] == 1).all()
    x = ints(50, 100)
    expected = x[::-1, ::2] @ x[:, 1::2]
    matmul(x[::-1, ::2], x[:, 1::2], x[:, :50])
    assert_same(x[:, :50], expected)


def test_outputs_may_interleave_but_not_overlap():
    @ft.jit
    def fill(x, y):
        x[...], y[...] = 1, 2

    both = np.zeros((4, 6), np.int32)
    with raises_here(ft.ArgumentError, "'x' and 'y', which overlap"):
        fill(both[:, :4], both[:, 3:])  # here
    assert not both.any()
    fill(both[:, :3], both[:, 3:])
    assert both.tolist() == [[1, 1, 1, 2, 2, 2]] * 4
    fill(both[:, ::2], both[:, 1::2])
    assert both.tolist() == [[1, 2] * 3] * 4


def test_arguments_bind_as_in_python():
    @ft.jit
    def kernel(a, /, b, *more, out=None, flip=False, **named):
        for x in (*more, *named.values()):
            b = b @ x
        product = (a.T if flip else a) @ b
        return product if out is None else out.move(product)

    a, b, c = (ints(3, 3, seed=seed) for seed in range(3))
    out = np.empty_like(a)
    assert_same(kernel(a, b), a @ b)
    assert_same(kernel(a, flip=True, b=b), a.T @ b)
    assert_same(kernel(a, b, c, z=a, y=b), a @ b @ c @ a @ b)
    assert kernel(a, b, c, out=out) is None
    assert_same(out, a @ b @ c)
    for call in (lambda: kernel(a), lambda: kernel(a, b, b=b), lambda: kernel(a=a, b=b)):
        with pytest.raises(TypeError) as caught:
            call()
        assert isinstance(caught.value, ft.ArgumentError)


def test_optional_tensors():
    @ft.jit
    def kernel(a, b: ft.Tensor([2, 2]) | None, c: ft.Tensor | None = None):
        return a.T if b is None else a @ b

    a = ints(2, 2)
    assert_same(kernel(a, None), a.T)
    assert_same(kernel(a, a), a @ a)
    with pytest.raises(ft.ArgumentError, match=r"'b' has shape \[2, 1\]"):
        kernel(a, ints(2, 1))


def test_postponed_annotations():
    dtype = ft.DT_FP16

    @ft.jit
    def kernel(x: "ft.Tensor([ft.STATIC], dtype)", n: "Unknown" = 0):  # noqa: F821
        return x[n:]

    with pytest.raises(ft.ArgumentError, match="has dtype float32"):
        kernel(ints(3))


def test_returned_tiles():
    @ft.jit
    def kernel(a, out):
        product = a @ a
        out[...] = product
        return product, out, a[1:], product

    a, out = ints(3, 3), np.empty((3, 3), np.float32)
    product, same, rest, again = kernel(a, out)
    assert same is out and not np.shares_memory(rest, a) and not np.shares_memory(product, again)
    assert product.flags.writeable and product.flags.c_contiguous
    for actual, expected in [(product, a @ a), (out, a @ a), (rest, a[1:]), (again, a @ a)]:
        assert_same(actual, expected)
    assert isinstance(ft.jit(lambda a: (a.T,))(a), tuple)


def test_results_take_the_kind_of_the_first_tensor():
    product = ft.jit(lambda flag, a, b: a @ b)
    assert isinstance(product(0, torch.ones(2, 2), ints(2, 2)), torch.Tensor)
    assert isinstance(product(0, ints(2, 2), torch.ones(2, 2)), np.ndarray)


class Exporter:
    def __init__(self, array, versioned):
        self.array, self.versioned = array, versioned

    def __dlpack__(self, **options):
        if options and not self.versioned:
            raise TypeError("no options")
        return self.array.__dlpack__(**options)


@pytest.mark.parametrize("versioned", [False, True])
def test_dlpack_producers(versioned):
    a, out = ints(5, 5), np.empty((5, 5), np.float32)
    matmul(*(Exporter(x, versioned) for x in (a, a.T, out)))
    assert_same(out, a @ a.T)
    out.flags.writeable = False
    with pytest.raises(ft.ArgumentError, match="'out'"):
        matmul(a, a, Exporter(out, versioned))
