"""Ready kernels, written in the language. Each runs on every target and inside other kernels."""

from fractile.ops._attention import attention
from fractile.ops._conv import conv, conv_transpose
from fractile.ops._conv2d import conv2d, conv2d_bn1
from fractile.ops._conv2d_backprop import conv2d_backprop_filter, conv2d_backprop_input
from fractile.ops._matmul import matmul
from fractile.ops._pools import avg_pool, max_pool
from fractile.ops._quantise import dequant, dequant_s16, quant, requant, requant_s16
from fractile.ops._rows import group_norm, layer_norm, log_softmax, rms_norm, softmax
from fractile.ops._scale_words import pack_scale

__all__ = [
    "attention",
    "avg_pool",
    "conv",
    "conv2d",
    "conv2d_backprop_filter",
    "conv2d_backprop_input",
    "conv2d_bn1",
    "conv_transpose",
    "dequant",
    "dequant_s16",
    "group_norm",
    "layer_norm",
    "log_softmax",
    "matmul",
    "max_pool",
    "pack_scale",
    "quant",
    "requant",
    "requant_s16",
    "rms_norm",
    "softmax",
]
