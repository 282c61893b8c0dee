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
def own_dtype_matmul(a: Any, b: Any, out: Any) -> None:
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


@ft.jit
def copy(x: Any, out: Any) -> None:
    out[...] = x


@ft.jit
def plain_attention(q: Any, k: Any, v: Any) -> Any:
    return ft.ops.softmax(q @ ft.transpose(k, -1, -2) * q.shape[-1] ** -0.5) @ v


@ft.jit
def flash_attention(q: Any, k: Any, v: Any, out: Any) -> None:
    for h in ft.loop(q.shape[0]):
        for i in ft.loop(0, q.shape[1], 128):
            queries = q[h, i : i + 128]
            top = ft.full((queries.shape[0], 1), -1e30, ft.DT_FP32)
            total = ft.zeros(top.shape, ft.DT_FP32)
            result = ft.zeros(queries.shape, ft.DT_FP32)
            for j in ft.loop(0, k.shape[1], 128):
                scores = ft.matmul(queries, k[h, j : j + 128].T, ft.DT_FP32) * q.shape[2] ** -0.5
                new_top = ft.maximum(top, ft.amax(scores, 1, keepdim=True))
                weights, decay = ft.exp(scores - new_top), ft.exp(top - new_top)
                total[...] = total * decay + ft.sum(weights, 1, keepdim=True)
                halves = ft.cast(weights, v.dtype)
                result[...] = result * decay + ft.matmul(halves, v[h, j : j + 128], ft.DT_FP32)
                top[...] = new_top
            out[h, i : i + 128] = result / total


@ft.jit
def loop_over_k(a: Any, b: Any, out: Any) -> None:
    for i in ft.loop(0, a.shape[0], 128):
        for j in ft.loop(0, b.shape[1], 256):
            sums = ft.zeros(out[i : i + 128, j : j + 256].shape, ft.DT_FP32)
            for k in ft.loop(0, a.shape[1], 256):
                sums[...] += a[i : i + 128, k : k + 256] @ b[k : k + 256, j : j + 256]
            out[i : i + 128, j : j + 256] = sums


@ft.jit
def grouped(x: Any, w: Any, starts: Any, out: Any) -> None:
    for g in ft.loop(w.shape[0]):
        rows = slice(starts[g], starts[g + 1])
        out[rows] = x[rows] @ w[g]


@ft.jit
def block_sparse(a: Any, b: Any, mask: Any, out: Any) -> None:
    for i in ft.loop(mask.shape[0]):
        rows, sums = slice(i * 128, (i + 1) * 128), ft.zeros((128, b.shape[1]), ft.DT_FP32)
        for k in ft.loop(mask.shape[1]):

            @ft.when(mask[i, k])
            def _(rows: slice = rows, k: Any = k, sums: Any = sums) -> None:
                depth = slice(k * 128, (k + 1) * 128)
                sums[...] += a[rows, depth] @ b[depth]

        out[rows] = sums
