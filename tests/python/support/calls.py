"""A call of each kind of kernel that has tilings."""

import numpy as np

import fractile as ft
from support.operands import full_range, ints, reals

NZ = ft.Format.NZ
F16 = np.float16


@ft.jit
def two_layers(x, w, v):
    return ft.relu(x @ w) @ v


@ft.jit
def vectors_only(x, y):
    return ft.exp(x) * y + 1


def halves(*shape, **options):
    return ints(*shape, dtype=F16, **options)


CALLS = {
    "matmul": lambda: (ft.ops.matmul, [halves(100, 300), halves(300, 83)], {"act": "relu"}),
    "transposed": lambda: (ft.ops.matmul, [ints(70, 37).T, ints(130, 70).T], {}),
    "blocked": lambda: (
        ft.ops.matmul,
        [ft.format_cast(halves(70, 96), NZ), ft.format_cast(halves(96, 80), NZ)],
        {},
    ),
    "int8": lambda: (ft.ops.matmul, [full_range(45, 200), full_range(200, 70)], {}),
    "conv2d": lambda: (ft.ops.conv2d, [halves(2, 40, 9, 23), halves(35, 40, 3, 3)], {"padding": 1}),
    "conv2d_bn1": lambda: (ft.ops.conv2d_bn1, [ints(2, 17, 9, 12), ints(20, 17, 3, 2)], {}),
    "backprop_input": lambda: (
        ft.ops.conv2d_backprop_input,
        [halves(2, 35, 5, 7), halves(35, 20, 3, 3), (2, 20, 11, 15)],
        {"stride": 2},
    ),
    "backprop_filter": lambda: (
        ft.ops.conv2d_backprop_filter,
        [halves(2, 35, 9, 21), halves(2, 20, 11, 23), (35, 20, 3, 3)],
        {},
    ),
    "attention": lambda: (ft.ops.attention, [reals(2, 40, 32, seed=i) for i in range(3)], {}),
    "softmax": lambda: (ft.ops.softmax, [reals(37, 300)], {}),
    "two layers": lambda: (two_layers, [ints(33, 70), ints(70, 90), ints(90, 21)], {}),
    "vectors only": lambda: (vectors_only, [reals(67, 700), reals(700)], {}),
}


def outputs(result):
    return result if isinstance(result, tuple) else (result,)
