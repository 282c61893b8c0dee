"""Ready kernels, written in the language. Each runs on every target and inside other kernels."""

from fractile.ops._attention import attention
from fractile.ops._matmul import matmul
from fractile.ops._rows import layer_norm, rms_norm, softmax

__all__ = ["attention", "layer_norm", "matmul", "rms_norm", "softmax"]
