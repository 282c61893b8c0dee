"""Kernels as users write them. ``records-1.json`` holds what the first release tuned of each."""

import numpy as np

import fractile as ft

Rows = ft.Tensor([ft.DYNAMIC, ft.STATIC])
Any = ft.Tensor([ft.DYNAMIC, ft.DYNAMIC])


@ft.jit
def blocks(a, b, out):
    for i in ft.loop(0, out.shape[0], 32):
        for j in ft.loop(0, out.shape[1], 48):
            out[i : i + 32, j : j + 48] = ft.matmul(a[i : i + 32], b[:, j : j + 48], ft.DT_FP32)


@ft.jit
def fused(x: Rows, w, bias, gain: ft.Scalar):
    y = ft.gelu(x @ w + bias)
    return ft.silu(y) * y * (gain / 2) + ft.sigmoid(y) * gain**-0.5


@ft.jit
def quantised(a: Any, b: Any, scale):
    return ft.matmul(a, b, ft.DT_FP32) * scale, a @ b + 1


@ft.jit
def long_product(a, b):
    return ft.matmul(a, b, ft.DT_INT64)


@ft.jit
def experts(x: Rows, w, offsets, out: Rows, width: ft.Scalar):
    for g in ft.loop(w.shape[0]):
        rows = slice(offsets[g], offsets[g] + width * 2 - 1)

        @ft.when(~(offsets[g + 1] <= offsets[g]) & ~(g == width // 2))
        def _(g=g, rows=rows):
            out[rows] = x[rows] @ w[g]


@ft.jit
def attend(q, k, v):
    scores = ft.matmul(q, k, ft.DT_FP32, b_trans=True) * ft.rsqrt(q.shape[1])
    weights = ft.exp(scores - ft.amax(scores, 1, keepdim=True))
    return ft.cast(weights / ft.sum(weights, 1, keepdim=True), v.dtype) @ v


@ft.jit
def normed(x: Rows, w):
    centred = x - ft.mean(x, -1, keepdim=True)
    y = centred * ft.rsqrt(ft.mean(centred**2, -1, keepdim=True) + 1e-5) @ w
    return ft.sum(y, 0), ft.argmax(y, 1)


@ft.jit
def joined(a: Rows, b: Rows, table, tokens, positions):
    for i in ft.loop(a.shape[0]):
        positions[i] = i * 2
    return ft.concatenate([a[1:], b, table[tokens]]) @ table.T


@ft.jit
def windows(image, w):
    return ft.relu(w @ ft.unfold(image, 3, padding=1))


@ft.autotune(rows=[16, 64])
@ft.jit
def accumulate(a, b, c, rows):
    for i in ft.loop(0, c.shape[0], rows):
        c[i : i + rows] += a[i : i + rows] @ b


def _ones(*shape, dtype=np.float16):
    return np.ones(shape, dtype)


A, BYTES, IMAGE = _ones(64, 64), _ones(64, 64, dtype=np.int8), _ones(1, 16, 8, 8)
LONG, SUMS = _ones(16, 34000, dtype=np.uint8), _ones(64, 64, dtype=np.float32)

CALLS = {
    "blocks": (blocks, A, A.T, SUMS),
    "fused": (fused, A, ft.format_cast(A, ft.Format.NZ), A[0], 2.0),
    "quantised": (quantised, BYTES, BYTES, SUMS[0]),
    "long_product": (long_product, LONG, LONG.T),
    "experts": (experts, A, _ones(2, 64, 64), np.int32([0, 32, 64]), A.copy(), 8),
    "attend": (attend, A, A, A),
    "normed": (normed, A, A),
    "joined": (joined, A, A, A, np.int32([1, 2]), np.zeros(64, np.int32)),
    "windows": (windows, IMAGE, _ones(16, 144)),
    "ops.matmul": (ft.ops.matmul, A, A),
    "ops.matmul of bytes": (ft.ops.matmul, BYTES, BYTES),
    "ops.conv2d": (ft.ops.conv2d, IMAGE, _ones(16, 16, 3, 3)),
    "ops.conv2d_bn1": (ft.ops.conv2d_bn1, IMAGE, _ones(16, 16, 3, 3)),
    "ops.conv2d_backprop_input": (
        ft.ops.conv2d_backprop_input,
        IMAGE,
        _ones(16, 16, 1, 1),
        IMAGE.shape,
    ),
    "ops.conv2d_backprop_filter": (ft.ops.conv2d_backprop_filter, IMAGE, IMAGE, (16, 16, 1, 1)),
    "ops.attention": (ft.ops.attention, A, A, A),
    "ops.softmax": (ft.ops.softmax, A),
    "ops.layer_norm": (ft.ops.layer_norm, A),
    "ops.rms_norm": (ft.ops.rms_norm, A),
    "ops.quant": (ft.ops.quant, A, 0.5),
    "ops.requant": (ft.ops.requant, _ones(64, 64, dtype=np.int32), int(ft.ops.pack_scale(0.5))),
}
