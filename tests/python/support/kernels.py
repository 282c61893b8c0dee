"""The kernels that tests share."""

from dataclasses import dataclass, field

import numpy as np

import fractile as ft
from support.checks import assert_same, reference
from support.operands import guarded


def run(function, *args, **kwargs):
    return ft.jit(function)(*args, **kwargs)


@ft.jit
def matmul(a, b, out):
    out[...] = ft.matmul(a, b, out.dtype)


def check_matmul(a, b, dtype=np.float32):
    expected = reference(a, b, dtype)
    with guarded(*expected.shape, dtype=dtype) as out:
        matmul(a, b, out)
    assert_same(out, expected)


@ft.jit
def tiled(a, b, out, m=None, k=None, n=None, split_k=False):
    if m:
        ft.set_cube_tile_shapes(m, k, n, enable_split_k=split_k)
    out[...] = ft.matmul(a, b, out.dtype)


@dataclass
class Config:
    view: list = field(default_factory=lambda: [128, 256])
    m_tile: list = field(default_factory=lambda: [64, 64])
    k_tile: list = field(default_factory=lambda: [64, 64])
    n_tile: list = field(default_factory=lambda: [64, 64])
    a_trans: bool = False
    b_trans: bool = False
    split_k: bool = False


@ft.frontend.jit(debug_options={"compile_debug_mode": 0, "runtime_debug_mode": 0})
def by_views(
    a: ft.Tensor([ft.STATIC, ft.STATIC]),
    b: ft.Tensor([ft.STATIC, ft.STATIC]),
    out: ft.Tensor([ft.STATIC, ft.STATIC]),
    cfg,
):
    ft.set_cube_tile_shapes(cfg.m_tile, cfg.k_tile, cfg.n_tile, enable_split_k=cfg.split_k)
    rows, cols = cfg.view
    for i in ft.loop(0, (out.shape[0] + rows - 1) // rows, 1, name="rows", idx_name="i"):
        for j in ft.loop(0, (out.shape[1] + cols - 1) // cols, 1, name="columns"):
            r, c = slice(i * rows, i * rows + rows), slice(j * cols, j * cols + cols)
            out[r, c] = ft.matmul(
                a[:, r] if cfg.a_trans else a[r, :],
                b[c, :] if cfg.b_trans else b[:, c],
                out.dtype,
                a_trans=cfg.a_trans,
                b_trans=cfg.b_trans,
            )
