"""``ft.place`` is binding on the cube, and changes no result anywhere."""

import re

import numpy as np
import pytest

import fractile as ft
from support.checks import assert_same
from support.operands import ints, reals
from support.whole_kernels import flash


def attend(**places):
    q, out = reals(2, 300, 64).astype(np.float16), np.empty((2, 300, 64), np.float32)
    report = flash.profile(q, q, q, out, places=tuple(places.items()))
    return out, report.bytes_moved


def test_every_target_gives_the_same(target):
    @ft.jit
    def kernel(a, b):
        sums = ft.place(ft.zeros((40, 50)), "L0C")
        for k in ft.loop(2):
            sums[...] += ft.place(a[k], "L1") @ b
        return ft.place(ft.place(sums + 1, "UB") * 2, "GM") - 1

    a, b = ints(2, 40, 30), ints(30, 50)
    assert_same(kernel(a, b), ((a @ b).sum(0) + 1) * 2 - 1)


def test_a_tile_goes_where_it_is_placed(chip):
    usual, moved = attend()
    in_gm, more = attend(result="GM", queries="L1")
    assert_same(in_gm, usual)
    assert more["UB to GM"] > moved["UB to GM"]
    assert_same(attend(result="UB")[0], usual)


def test_the_950_s_paths_can_be_forced_and_forgone():
    with ft.target("cube:950"):
        direct, moved = attend(scores="UB", weights="L1")
        around, more = attend(scores="GM", weights="GM")
    assert_same(direct, around)
    assert "UB to L1" in moved and "UB to L1" not in more and "L0C to GM" in more


@pytest.mark.parametrize(
    "places", [{"scores": "UB"}, {"weights": "L1"}, {"result": "L0C"}, {"queries": "L0C"}]
)
def test_a_path_that_the_chip_lacks(cube, places):
    with pytest.raises(ft.CompileError, match=r"kernels.py:\d+: .*has no path") as caught:
        attend(**places)
    assert not isinstance(caught.value, ft.CapacityError)


def test_one_product_feeds_the_next_through_l1(chip):
    kernel = ft.jit(lambda x, a, b: ft.place(ft.relu(x @ a), "L1") @ b)
    x, a, b = (ints(*shape, dtype=np.float16) % 2 for shape in [(3000, 40), (40, 200), (200, 9)])
    moved = kernel.profile(x, a, b).bytes_moved
    assert moved["L0C to L1"] == 3000 * 200 * 2 and moved["L0C to GM"] == 3000 * 9 * 2
    with ft.target("interpret"):
        expected = kernel(x, a, b)
    assert_same(kernel(x, a, b), expected)


def test_the_compiler_slices_what_is_placed_and_else_names_a_size(chip):
    @ft.jit
    def softmax(x):
        powers = ft.place(ft.exp(x), "UB")
        return powers / ft.sum(powers, 1, keepdim=True)

    softmax.compile(ft.Tensor([10**5, 4096], ft.DT_FP32))
    with pytest.raises(
        ft.CapacityError, match=r"places.py:\d+: UB needs 400000 bytes .* 1 x 100000"
    ) as caught:
        softmax.compile(ft.Tensor([4096, 10**5], ft.DT_FP32))
    fitting = int(re.search(r"1 x (\d+) fits", str(caught.value))[1])
    assert "stays in UB" in softmax.compile(ft.Tensor([4096, fitting], ft.DT_FP32)).explain()


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (lambda x: ft.place(x, "L0A"), "a buffer is 'L1', 'L0C', 'UB' or 'GM', not 'L0A'"),
        (lambda x: ft.place(3, "UB"), "takes a tile, not int"),
        (lambda x: ft.place(x, "UB").move(1), "cannot be written while it is in use"),
    ],
)
def test_bad_places(cube, body, message):
    with pytest.raises(ft.CompileError, match=message):
        ft.jit(body)(ints(4, 4))
