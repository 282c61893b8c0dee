"""The kernels under test, written as a user would write them."""

from dataclasses import dataclass, field
from typing import Annotated, Any

import fractile as ft


@dataclass
class Config:
    view: list[int] = field(default_factory=lambda: [128, 256])
    m_tile: list[int] = field(default_factory=lambda: [64, 64])
    k_tile: list[int] = field(default_factory=lambda: [64, 64])
    n_tile: list[int] = field(default_factory=lambda: [64, 64])
    a_trans: bool = False
    b_trans: bool = False
    split_k: bool = False


@ft.jit
def matmul(a: Any, b: Any, out: Any) -> None:
    out[...] = ft.matmul(a, b, ft.DT_FP32)


Rows = Annotated[Any, ft.Tensor([ft.DYNAMIC, ft.STATIC])]


@ft.jit
def any_rows(a: Rows, b: Any, out: Rows) -> None:
    out[...] = ft.matmul(a, b, ft.DT_FP32)


@ft.jit
def fused_linear(a: Any, w: Any, bias: Any, c: Any, out: Any) -> None:
    out[...] = ft.gelu(a @ w.T + bias + c)


@ft.jit
def integer_matmul(a: Any, b: Any, out: Any) -> None:
    out[...] = a @ b


@ft.jit
def requantised(a: Any, b: Any, words: Any, out: Any) -> None:
    out[...] = ft.ops.requant(a @ b, words)


@ft.jit
def weight_only(a: Any, w: Any, scales: Any, out: Any) -> None:
    groups = ft.reshape(ft.cast(w, ft.DT_FP32), (scales.shape[0], -1, w.shape[1]))
    out[...] = a @ ft.reshape(groups * scales[:, None], w.shape)


def _one_view(a: Any, b: Any, out: Any, cfg: Config, i: Any, j: Any) -> None:
    rows = slice(i * cfg.view[0], (i + 1) * cfg.view[0])
    columns = slice(j * cfg.view[1], (j + 1) * cfg.view[1])
    out[rows, columns] = ft.matmul(
        a[:, rows] if cfg.a_trans else a[rows, :],
        b[columns, :] if cfg.b_trans else b[:, columns],
        ft.DT_FP32,
        a_trans=cfg.a_trans,
        b_trans=cfg.b_trans,
    )


@ft.jit
def by_views(a: Any, b: Any, out: Any, cfg: Config) -> None:
    ft.set_cube_tile_shapes(cfg.m_tile, cfg.k_tile, cfg.n_tile, enable_split_k=cfg.split_k)
    for i in ft.loop(-(-out.shape[0] // cfg.view[0])):
        for j in ft.loop(-(-out.shape[1] // cfg.view[1])):
            _one_view(a, b, out, cfg, i, j)


@ft.jit
def by_views_swapped(a: Any, b: Any, out: Any, cfg: Config) -> None:
    for j in ft.loop(-(-out.shape[1] // cfg.view[1])):
        for i in ft.loop(-(-out.shape[0] // cfg.view[0])):
            _one_view(a, b, out, cfg, i, j)


@ft.jit
def by_views_batched(a: Any, b: Any, out: Any, cfg: Config) -> None:
    for batch in ft.loop(out.shape[0]):
        by_views(a[batch], b[batch], out[batch], cfg)
