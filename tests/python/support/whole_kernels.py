"""Kernels of several statements, as a user would write them."""

import fractile as ft


@ft.jit
def flash(q, k, v, out, block=128, stages=None, places=()):
    def placed(name, tile):
        return ft.place(tile, dict(places)[name]) if name in dict(places) else tile

    for h in ft.loop(q.shape[0], name="heads"):
        for i in ft.loop(0, q.shape[1], block, name="queries"):
            queries = placed("queries", q[h, i : i + block])
            top = ft.full((queries.shape[0], 1), -1e30, ft.DT_FP32)
            total = ft.zeros(top.shape, ft.DT_FP32)
            result = placed("result", ft.zeros(queries.shape, ft.DT_FP32))
            for j in ft.loop(0, k.shape[1], block, name="keys", stages=stages):
                scores = ft.matmul(queries, k[h, j : j + block].T, ft.DT_FP32)
                scores = placed("scores", scores * q.shape[2] ** -0.5)
                new_top = ft.maximum(top, ft.amax(scores, 1, keepdim=True))
                weights, decay = ft.exp(scores - new_top), ft.exp(top - new_top)
                total[...] = total * decay + ft.sum(weights, 1, keepdim=True)
                halves = placed("weights", ft.cast(weights, v.dtype))
                result[...] = result * decay + ft.matmul(halves, v[h, j : j + block], ft.DT_FP32)
                top[...] = new_top
            out[h, i : i + block] = result / total


@ft.jit
def plain_attention(q, k, v):
    return ft.ops.softmax(q @ ft.transpose(k, -1, -2) * q.shape[-1] ** -0.5) @ v


@ft.jit
def loop_over_k(a, b, out):
    for i in ft.loop(0, a.shape[0], 128):
        for j in ft.loop(0, b.shape[1], 256):
            sums = ft.zeros(out[i : i + 128, j : j + 256].shape, ft.DT_FP32)
            for k in ft.loop(0, a.shape[1], 256):
                sums[...] += a[i : i + 128, k : k + 256] @ b[k : k + 256, j : j + 256]
            out[i : i + 128, j : j + 256] = sums


@ft.jit
def grouped(x, w, starts, out):
    for g in ft.loop(w.shape[0], name="groups"):
        rows = slice(starts[g], starts[g + 1])
        out[rows] = x[rows] @ w[g]


@ft.jit
def block_sparse(a, b, mask, out, block=128):
    for i in ft.loop(mask.shape[0]):
        sums = ft.zeros((block, b.shape[1]), ft.DT_FP32)
        for k in ft.loop(mask.shape[1]):

            @ft.when(mask[i, k])
            def _(i=i, k=k, sums=sums):
                depth = slice(k * block, (k + 1) * block)
                sums[...] += a[i * block : (i + 1) * block, depth] @ b[depth]

        out[i * block : (i + 1) * block] = sums
