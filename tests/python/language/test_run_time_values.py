"""Scalars, dynamic sizes, conditions and indices read from tensors."""

import random

import numpy as np
import pytest
import torch

import fractile as ft
from support.checks import assert_same, compiling_at_most, raises_here, reference
from support.kernels import run
from support.operands import guarded, ints

RNG = np.random.default_rng(0)
Rows = ft.Tensor([ft.DYNAMIC, ft.STATIC])


@ft.jit
def plus(a, b, s: ft.Scalar(ft.DT_FP32)):
    return a @ b + s


@ft.jit
def experts(x: Rows, w, offsets, out: Rows):
    for g in ft.loop(w.shape[0]):
        rows = slice(offsets[g], offsets[g + 1])
        out[rows] = ft.relu(x[rows] @ w[g])


@ft.jit
def any_rows(a: Rows, b, out: Rows):
    for i in ft.loop(0, a.shape[0], 64):
        out[i : i + 64] = a[i : i + 64] @ b


def test_a_matmul_plus_a_scalar(target):
    a, b = ints(33, 20), ints(20, 17)
    with compiling_at_most(1):
        for s in (0.5, -3, np.float16(2), True):
            assert_same(plus(a, b, s=s), reference(a, b) + s)


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_a_mixture_of_experts(target, dtype):
    x, w = ints(70, 24), ints(4, 24, 19)
    with compiling_at_most(1):
        for offsets in ([0, 30, 30, 31, 70], [0, 3, 9, 22, 70]):
            with guarded(70, 19) as out:
                experts(x, w, np.array(offsets, dtype), out)
            owner = np.repeat(range(4), np.diff(offsets))
            assert_same(out, np.maximum(np.einsum("mk,mkn->mn", x, w[owner]), 0))


def test_a_bad_offset_is_found_before_anything_is_written(kind):
    out = np.zeros((70, 19), np.float32)
    with pytest.raises(ft.ExecutionError, match="slice bound -2 is negative"):
        experts(ints(70, 24), ints(2, 24, 19), np.int32([0, 30, -2]), out)
    assert not out.any()


@pytest.mark.parametrize("transposed", [False, True])
def test_one_compilation_serves_every_row_count(target, transposed):
    b = ints(37, 50).T if transposed else ints(50, 37)
    with compiling_at_most(1):
        for m in [*range(20), 64, 65, 200]:
            with guarded(m, 37) as out:
                any_rows(ints(m, 50), b, out)
            assert_same(out, reference(ints(m, 50), b))


def test_every_size_dynamic(target):
    @ft.jit
    def kernel(a: ft.Tensor([ft.DYNAMIC] * 2), b: ft.Tensor([ft.DYNAMIC] * 2)):
        return a @ b / a.shape[1]

    with compiling_at_most(1):
        for m, k, n in [(1, 1, 1), (5, 64, 130), (40, 2, 3), (17, 1024, 17)]:
            assert_same(kernel(ints(m, k), ints(k, n)), reference(ints(m, k), ints(k, n)) / k)


def test_a_run_time_size_of_one_does_not_broadcast(kind):
    def kernel(x: Rows, y: Rows):
        return x + y  # here

    with raises_here(ft.ArgumentError, "broadcast"):
        run(kernel, ints(1, 3), ints(4, 3))


def test_compiled_takes_any_size_and_its_scalars(kind):
    @ft.jit
    def kernel(x: Rows, shift, factor: ft.Scalar = 2.0):
        return x * factor + shift

    compiled = kernel.compile(ft.Tensor([ft.DYNAMIC, 3], ft.DT_FP32), 1)
    assert kernel.compile(ints(2, 3), 1, ft.Scalar(ft.DT_FP32)).ir() == compiled.ir()
    with compiling_at_most(0):
        assert_same(compiled(ints(5, 3)), ints(5, 3) * 2 + 1)
        assert_same(compiled(ints(1, 3), 4), ints(1, 3) * 4 + 1)
        assert compiled.profile(ints(9, 3), 0.5).seconds > 0
    assert_same(compiled(ints(3, 7).T), ints(3, 7).T * 2 + 1)
    with pytest.raises(ft.ArgumentError, match=r"compiled for float32 and \[ft.DYNAMIC, 3\]"):
        compiled(ints(5, 4))


def test_annotations_combine(kind):
    @ft.jit
    def kernel(x, y: ft.Tensor | ft.Scalar | None = None, *rest: ft.Scalar):
        return (x if y is None else x + y) + sum(rest)

    x = torch.ones(3, dtype=torch.int32)
    assert kernel(x).tolist() == [1] * 3 and kernel(x, x).tolist() == [2] * 3
    assert kernel(x, 2).dtype == torch.int32 and kernel(x, 2.5).dtype == torch.float32
    assert kernel(x, None, 3, 4).tolist() == [8] * 3
    assert isinstance(run(lambda s, x: x + s, 1, x), torch.Tensor)


def test_an_inlined_kernel_gives_its_scalar_the_dtype(kind):
    def outer(a, b):
        return plus(a, b, 3), plus(a, b, a[0, 0])

    a = ints(4, 4)
    constant, read = run(outer, a, a)
    assert_same(constant, a @ a + 3)
    assert_same(read, a @ a + a[0, 0])


@pytest.mark.parametrize(
    ("value", "message"),
    [(200, "'s' is 200, which does not fit int8"), (0.5, "real number"), ("1", "must be a number")],
)
def test_bad_scalars(kind, value, message):
    def kernel(x, s: ft.Scalar(ft.DT_INT8)):
        return x + s

    with pytest.raises(ft.ArgumentError, match=message):
        run(kernel, ints(3), value)


def test_huge_indices_clamp_or_raise():
    def head(x, n: ft.Scalar):
        return x[:n] + 0

    def count(x, n: ft.Scalar):
        for i in ft.loop(n, n + 2):
            x[i * i % 3] = 1

    assert run(head, ints(3), 2**63 - 1).shape == (3,)
    with pytest.raises(ft.ExecutionError, match="must stay below"):
        run(count, ints(3), 2**50)
    with pytest.raises(ft.ExecutionError, match="too large for an index"):
        run(count, ints(3), 2**35)


def test_an_index_is_read_at_its_line(kind):
    def kernel(x, at):
        first = at[0]
        at[0] += 1
        x[first] = 5
        x[at[0]] = 6
        x[ft.argmax(x)] += 1

    x = np.zeros(4, np.float32)
    run(kernel, x, np.int16([1]))
    assert x.tolist() == [0, 5, 7, 0]


def test_when(target):
    def kernel(x, limit: ft.Scalar):
        for i in ft.loop(x.shape[0]):

            @ft.when((i % 2 == 1) | (i == 0))
            def _(i=i):
                @ft.when(ft.sum(x[i]) < limit)
                def _():
                    x[i] += 100

        @ft.when(x.ndim == 3)
        def _():
            raise AssertionError

    x = np.arange(12, dtype=np.float32).reshape(6, 2)
    run(kernel, x, 14.0)
    assert (x[:, 0] > 50).tolist() == [True, True, False, True, False, False]


def test_python_state_cannot_leave_a_when():
    def counts(x):
        seen = []

        @ft.when(x[0] > 0)  # here
        def _():
            seen.append(1)

    with raises_here(ft.CompileError, r"may not run, and changes 'seen'.*acc\[...\] ="):
        run(counts, ints(3))


def test_adding_to_an_outer_name_under_when_gets_a_hint(kind):
    def kernel(x):
        acc = ft.zeros(())

        @ft.when(x[0] > 0)
        def _():
            acc += x[0]  # noqa: F823, F841

        return acc

    with pytest.raises(UnboundLocalError, match=r"acc\[\.\.\.\] \+= x"):
        run(kernel, np.ones(1, np.float32))


def test_a_value_cannot_leave_a_when():
    def rebinds(x):
        y = x

        @ft.when(x[0] > 0)
        def _():
            nonlocal y
            y = y + 1

        x[...] = y  # here

    with raises_here(ft.CompileError, r"made in the ft.when.*acc\[...\] ="):
        run(rebinds, ints(3))


def test_a_tile_cannot_be_carried_by_its_name():
    def kernel(x):
        acc = ft.zeros(3)
        for _ in ft.loop(4):
            acc = acc + x  # here
        return acc

    with raises_here(ft.CompileError, r"rebinding a Python name.*acc\[...\] ="):
        run(kernel, ints(3))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x, n: ft.when(x > 0), "one truth value.*ft.where"),
        (lambda x, n: ft.when(n > 0)(lambda: x), "cannot return a value"),
        (lambda x, n: n.move(1), "an ft.Scalar, and cannot be written"),
        (lambda x, n: x[::n], "step must be known at compile time"),
        (lambda x, n: 1 if n else 2, "known at run time.*ft.when"),
        (lambda x, n: range(n), "known at run time.*ft.loop"),
        (lambda x, n: max(x[0], x[1]), "known at run time.*ft.maximum"),
        (lambda x, n: ft.when(n > 0) and 1, "ft.when is a decorator"),
        (lambda x, n: reversed(ft.loop(n)), "negative step"),
        (lambda x, n: len(x), "known at run time"),
        (lambda x, n: (n > 0) and (n < 4), "known at run time"),
    ],
)
def test_errors(function, message):
    def kernel(x: ft.Tensor([ft.DYNAMIC]), n: ft.Scalar):
        function(x, n)

    line = function.__code__.co_firstlineno
    with pytest.raises(ft.CompileError, match=rf"(?s)values.py:{line}: .*{message}"):
        run(kernel, ints(3), 1)


def test_timing_alone_reads_only_the_indices(cube):
    x, w, out = (ft.Tensor(s, ft.DT_FP16) for s in ([4096, 512], [2, 512, 512], [4096, 512]))
    few, many = (experts.profile(x, w, np.int32([0, n, n]), out, compute=False) for n in (8, 4096))
    assert few.cycles < many.cycles
    with pytest.raises(ft.ArgumentError, match="reads indices from it"):
        experts.profile(x, w, ft.Tensor([3], ft.DT_INT32), out, compute=False)
    with pytest.raises(ft.ArgumentError, match="cannot be timed without computing"):
        ft.jit(lambda x: x[ft.argmax(x)]).profile(ints(5), compute=False)


def test_a_computed_number_is_rebound_as_numpy_s_is(kind):
    def kernel(x, p: ft.Scalar):
        low = high = p * 2
        high += 2
        first = total = ft.sum(x[low:high])
        total *= 10
        cell = alias = ft.zeros(())
        cell += first
        return first, total, alias

    assert run(kernel, np.arange(1, 9, dtype=np.float32), 1) == (7, 70, 7)


def test_a_run_time_integer_must_fit_its_tile(kind):
    def kernel(x, s: ft.Scalar):
        return ft.minimum(x, s)  # here

    assert run(kernel, np.int8([-100, 100]), 5).tolist() == [-100, 5]
    with raises_here(ft.ArgumentError, "200 does not fit int8"):
        run(kernel, np.int8([-100, 100]), 200)


def test_a_scalar_of_zero_does_not_divide_an_index(kind):
    def kernel(x, block: ft.Scalar):
        x[3 // block] = 0  # here

    with raises_here(ft.ExecutionError, "divided by zero"):
        run(kernel, ints(4), 0)


def test_a_slice_of_run_time_length_one_does_not_broadcast(kind):
    def kernel(x, n: ft.Scalar):
        return x[:n] + x

    with pytest.raises(ft.ArgumentError, match="broadcast"):
        run(kernel, ints(4), 1)


def test_a_name_is_reused_in_a_loop_that_may_not_run():
    def kernel(x: ft.Tensor([ft.DYNAMIC])):
        for i in ft.loop(x.shape[0]):
            for r in range(2):
                x[i] += r
        for i in ft.loop(x.shape[0]):
            for r in range(3):
                x[i] += r

    x = np.zeros(2, np.float32)
    run(kernel, x)
    assert x.tolist() == [4, 4]


@pytest.mark.parametrize(
    "draw", [lambda: random.random(), lambda: np.random.rand(), lambda: RNG.random()]
)
def test_a_random_draw_changes_from_one_iteration_to_the_next(draw):
    def kernel(x):
        for i in ft.loop(4):  # here
            x[i] = draw() < 1e-9

    with raises_here(ft.CompileError, "changes from one iteration"):
        run(kernel, ints(4))


def test_autograd_sees_a_write(kind):
    w, z = torch.ones(2, requires_grad=True), torch.ones(2)
    y = (w * z).sum()
    run(lambda z: z.move(5), z)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.backward()


def test_autograd_sees_a_write_by_a_profiled_run(target):
    w, z = torch.ones(2, requires_grad=True), torch.ones(2)
    y = (w * z).sum()
    ft.jit(lambda z: z.move(5)).profile(z)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.backward()


def test_autograd_sees_no_write_when_only_time_is_modelled(cube):
    w, z = torch.ones(2, requires_grad=True), torch.ones(2)
    y = (w * z).sum()
    ft.jit(lambda z: z.move(5)).profile(z, compute=False)
    y.backward()
    assert w.grad.tolist() == [1, 1]
