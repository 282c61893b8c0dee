"""Ready kernels, written in the language. Each runs on every target and inside other kernels."""

from fractile.ops._attention import attention
from fractile.ops._conv2d import conv2d, conv2d_bn1
from fractile.ops._conv2d_backprop import conv2d_backprop_filter, conv2d_backprop_input
from fractile.ops._matmul import matmul
from fractile.ops._quantise import dequant, dequant_s16, quant, requant, requant_s16
from fractile.ops._rows import layer_norm, rms_norm, softmax
from fractile.ops._scale_words import pack_scale

__all__ = [
    "attention",
    "conv2d",
    "conv2d_backprop_filter",
    "conv2d_backprop_input",
    "conv2d_bn1",
    "dequant",
    "dequant_s16",
    "layer_norm",
    "matmul",
    "pack_scale",
    "quant",
    "requant",
    "requant_s16",
    "rms_norm",
    "softmax",
]
