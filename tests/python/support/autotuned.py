"""A kernel under ``ft.autotune``, which a second process can import."""

import numpy as np

import fractile as ft
from support.checks import assert_same, reference
from support.operands import ints


def make(**values):
    @ft.autotune(**values)
    @ft.jit
    def kernel(a, b, out, tile, share=1):
        ft.set_cube_tile_shapes([tile] * 2, [tile] * 2, [tile] * 2)
        rows = out.shape[0] // share
        out[:rows] = a[:rows] @ b

    return kernel


def check(kernel, **given):
    a, b, out = ints(128, 128), ints(128, 128, seed=1), np.zeros((128, 128), np.float32)
    kernel(a, b, out, **given)
    assert_same(out, reference(a, b))
    return kernel.compile(a, b, out, **given).explain()
