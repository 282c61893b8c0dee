"""Python that a trace cannot honour is refused, with its line and a remedy."""

import contextlib
import csv
import itertools
import logging

import numpy as np
import pytest

import fractile as ft
from support.checks import assert_same, raises_here
from support.operands import ints


def run(function):
    """Calls a kernel on a [4, 5] tensor, which an error must leave untouched."""
    x = ints(4, 5)
    try:
        ft.jit(function)(x)
    except ft.Error:
        assert_same(x, ints(4, 5))
        raise
    return x


@pytest.mark.parametrize(
    "use",
    [
        lambda i: 1 if i == 0 else 2,
        lambda i: not i,
        lambda i: range(i),
        lambda i: int(i),
        lambda i: min(i, 2),
        lambda i: [1, 2, 3, 4][i],
        lambda i: {0: 1}[i],
        lambda i: i in (1, 2),
        lambda i: 0 < i < 3,
    ],
)
def test_python_cannot_look_at_an_index(use):
    def kernel(x):
        for i in ft.loop(4):
            x[i] = 0
            use(i)

    line = use.__code__.co_firstlineno
    with pytest.raises(ft.CompileError, match=rf"(?s)py:{line}: .*known at run time.*ft.minimum"):
        run(kernel)


def test_python_cannot_look_at_data():
    def kernel(x):
        if x[0, 0]:  # here
            x[...] = 0

    with raises_here(ft.CompileError, "a tile's data is only known at run time"):
        run(kernel)


@pytest.mark.parametrize("how", ["break", "return"])
def test_leaving_a_loop(how):
    def kernel(x):
        for i in ft.loop(4):  # here
            x[i] = 0
            if how == "return":
                return
            break
        x[0] = 1

    with raises_here(ft.CompileError, "left early"):
        run(kernel)


def indices():
    yield from ft.loop(4)


@pytest.mark.parametrize(
    "consume",
    [
        lambda: zip(ft.loop(4), [5, 5, 6, 6], strict=True),
        lambda: itertools.islice(ft.loop(4), 3),
        lambda: len([0 for _ in ft.loop(4)]),
        lambda: len([0 for _ in range(1) for _ in ft.loop(4)]),
        lambda: {j: [0 for _ in range(2)] for j in range(1) for _ in ft.loop(4) for _ in range(1)},
        lambda: sum(1 for _ in range(1) for _ in ft.loop(4)),
        lambda: list(indices()),
    ],
)
def test_only_a_for_statement_may_iterate(consume):
    with pytest.raises(ft.CompileError, match="directly by a `for` statement"):
        run(lambda x: consume())


def test_a_loop_can_be_iterated_again():
    def kernel(x):
        rows = ft.loop(4)
        for i in rows:
            for j in rows:
                x[i, j] = 1
        for i in rows:
            x[i, 4] = 1

    assert (run(kernel) == 1).all()


def test_a_refusal_cannot_be_swallowed():
    def kernel(x):
        for i in ft.loop(4):
            with contextlib.suppress(Exception):
                x[i] = [1, 2, 3, 4][i]  # here

    with raises_here(ft.CompileError, "only known at run time"):
        run(kernel)


def test_a_tiling_set_late_in_a_loop():
    def kernel(x):
        for _ in ft.loop(4):  # here
            x[:, :4] = x @ x.T
            ft.set_cube_tile_shapes([16, 16], [16, 16], [16, 16])

    with raises_here(ft.CompileError, "Set the tile shapes before the loop"):
        run(kernel)


def test_using_a_value_after_its_loop():
    def kernel(x):
        for i in ft.loop(4):
            row = x[i]
        x[0] = row  # here

    with raises_here(ft.CompileError, "is used after it"):
        run(kernel)


def test_carrying_a_tile_by_rebinding():
    def kernel(x):
        acc = x[:, :4]
        for _ in ft.loop(3):
            acc = acc @ x[:, :4]  # here

    with raises_here(ft.CompileError, r"rebinding a Python name.*acc\[...\] ="):
        run(kernel)


def test_carrying_a_number():
    def kernel(x):
        offset = 0
        for _ in ft.loop(4):  # here
            x[offset] = 0
            offset += 1  # noqa: SIM113

    with raises_here(ft.CompileError, "'offset' changes from one iteration"):
        run(kernel)


def make_counter():
    calls = 0

    def count():
        nonlocal calls
        calls += 1
        return calls

    return count


@pytest.mark.parametrize(
    "make", [make_counter, lambda: itertools.count().__next__, lambda: iter(range(9)).__next__]
)
def test_hidden_state_that_matters_only_late(make):
    def kernel(x):
        count = make()
        for i in ft.loop(4):  # here
            x[i] = int(count() > 2)

    with raises_here(ft.CompileError, "changes from one iteration"):
        run(kernel)


SIGNS = [1, 1, -1, -1]


def _signs():
    for sign in SIGNS:  # noqa: UP028
        yield sign


@pytest.mark.parametrize(
    "make",
    [
        lambda: itertools.cycle(SIGNS),
        lambda: itertools.chain(SIGNS),
        lambda: iter(np.float32(SIGNS)),
        lambda: np.float32(SIGNS).flat,
        lambda: np.nditer(np.float32(SIGNS)),
        lambda: map(float, SIGNS),
        lambda: reversed(SIGNS),
        lambda: iter(dict(enumerate(SIGNS)).values()),
        lambda: (row[0] for row in csv.reader(map(str, SIGNS))),
        _signs,
    ],
)
def test_advancing_an_iterator_in_a_loop(make):
    def kernel(x):
        signs = make()
        for i in ft.loop(4):  # here
            x[i] = float(next(signs))

    with raises_here(ft.CompileError, "'signs' changes from one iteration"):
        run(kernel)


def test_a_loop_may_log_and_read_an_iterator_made_outside():
    log = logging.getLogger("kernel")

    def kernel(x):
        signs = enumerate(SIGNS)
        for row, sign in signs:
            for i in ft.loop(row + 1):
                log.warning("row %s", row)
                print(sign)
                x[row, i] = sign

    assert_same(np.tril(run(kernel)), np.tril(np.outer(SIGNS, np.ones(5))))


def test_state_in_a_loop_that_may_not_run():
    def kernel(x):
        for i in ft.loop(4):
            value = [1]
            for _ in ft.loop(i):  # here
                value[0] = 2
            x[i] = value[0]

    with raises_here(ft.CompileError, "may run zero times, and changes 'value'"):
        run(kernel)


def test_temporaries_may_be_reused():
    def kernel(x):
        for i in ft.loop(2):
            row, width = x[i], 5
            row[:width] = 1
        for i in ft.loop(2, 4):
            for j in ft.loop(i):
                row, pick = x[i], (lambda t, j=j: t[j : j + 1])
                pick(row).move(2)

    expected = ints(4, 5)
    expected[:2], expected[2, :2], expected[3, :3] = 1, 2, 2
    assert_same(run(kernel), expected)


def test_sizes_fold_where_they_can():
    sizes = []

    def kernel(x):
        for i in ft.loop(2):
            sizes[:] = (i * 2 + 2) - i * 2, x[i * 2 : i * 2 + 2].shape, np.int64(4) * i // 2 - 2 * i

    run(kernel)
    assert sizes == [2, (2, 5), 0]


def test_a_tile_from_another_call():
    kept = []
    run(kept.append)
    with raises_here(ft.CompileError, "comes from another kernel"):
        run(lambda x: x.move(kept[0]))  # here


OUTER = ints(4, 5)


def each(body):
    for i in ft.loop(4):
        body(i)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x @ x, r"matmul of \[4, 5\] by \[4, 5\]: 5 columns do not match 4 rows"),
        (lambda x: x[:2, None] @ x[:3, :, None], "batch axes do not broadcast"),
        (lambda x: x[0, 0] @ x, "at least one axis"),
        (lambda x: ft.matmul(x[0], x, a_trans=True), "a_trans needs two axes"),
        (lambda x: ft.matmul(x, x.T, ft.DT_INT32), "cannot give int32"),
        (lambda x: ft.matmul(x, x.T, np.complex64), "complex64"),
        (lambda x: ft.matmul(x, x.T, "pink"), "pink is not a supported dtype"),
        (lambda x: x.move(x.T), r"cannot write shape \[5, 4\] to shape \[4, 5\]"),
        (lambda x: x[0, 0].move(1), "a value read from a tensor"),
        (lambda x: x[4], "index 4 is out of range"),
        (lambda x: x[0, 0, 0], "too many indices"),
        (lambda x: x[..., ...], "at most one"),
        (lambda x: x[{0, 1}], "cannot be indexed with set"),
        (lambda x: x[0.5:], "must be an integer"),
        (lambda x: x[::0], "step cannot be 0"),
        (lambda x: x[(None,) * 15], "at most 16 axes"),
        (lambda x: ft.loop(0, 4, 0), "step cannot be 0"),
        (lambda x: ft.loop(2.5), "must be an integer"),
        (lambda x: each(lambda i: i // 0), "divided by zero"),
        (lambda x: each(lambda i: x[i / 2]), "Divide indices with `//`"),
        (lambda x: each(lambda i: x[i * 2**60 :].move(0)), "may overflow"),
        (lambda x: ft.set_cube_tile_shapes([0, 16], [16, 16], [16, 16]), "m: a tile size.*not 0"),
        (lambda x: ft.set_cube_tile_shapes([16, 16], [16, -16], [16, 16]), "k: a tile size"),
        (lambda x: ft.set_cube_tile_shapes([16, 16], [16, 16], 16), r"n must be \[L0 size"),
        (lambda x: ft.set_vec_tile_shapes(8, 0), "a tile size is a positive"),
        (lambda x: 3, "returns None, a tile or a tuple of tiles"),
    ],
)
def test_bad_operations(function, message):
    line = function.__code__.co_firstlineno
    with pytest.raises(ft.CompileError, match=rf"(?s)test_tracing.py:{line}: .*{message}"):
        run(function)


def test_floats_and_integers_do_not_mix():
    x, n = ints(2, 2), ints(2, 2, dtype=np.int32)
    with pytest.raises(ft.CompileError, match="cannot write int32 to float32"):
        ft.jit(lambda x, n: x.move(n))(x, n)
    with pytest.raises(ft.CompileError, match="'b' is int32"):
        ft.jit(lambda x, n: x @ n)(x, n)
    with pytest.raises(ft.CompileError, match="300 does not fit int8"):
        ft.jit(lambda n: n.move(300))(n.astype(np.int8))


@pytest.mark.parametrize(
    ("key", "message"),
    [
        (lambda i: i + 1, "index 4 is out of range for an axis of size 4"),
        (lambda i: 2 - i, "index -1 is out of range"),
        (lambda i: slice(2 - i, None), "the slice bound -1 is negative"),
        (lambda i: 0 // (3 - i), "divided by zero"),
    ],
)
def test_run_time_errors_come_before_any_write(target, key, message):
    def kernel(x):
        x[...] = 0
        for i in ft.loop(4):
            x[key(i)] = 1

    with pytest.raises(ft.ExecutionError, match=rf"test_tracing.py:\d+: .*{message}"):
        run(kernel)
    assert not run(lambda x: x.move(0)).any()


def test_only_a_compile_time_one_broadcasts():
    def kernel(x):
        for i in ft.loop(2):
            x[:2] = x[2 + i :]  # here

    with raises_here(ft.ExecutionError, "size 1 into one of size 2"):
        run(kernel)


def test_the_language_needs_a_kernel():
    with raises_here(ft.CompileError, "ft.loop can be used only inside a kernel"):
        ft.loop(3)  # here


def test_kernels_inline_and_keep_their_tiling():
    @ft.jit
    def inner(x: ft.Tensor([ft.STATIC, 5])):
        ft.set_cube_tile_shapes([16, 16], [32, 32], [48, 48])
        return x @ x.T

    outer = ft.jit(lambda x: inner(x) @ x)
    x = ints(4, 5)
    assert_same(outer(x), x @ x.T @ x)
    assert outer.compile(x).ir("tile").count("#tile.cube_tiles") == 1
    with pytest.raises(ft.ArgumentError, match=r"'x' has shape \[5, 4\]"):
        outer(x.T)
