"""``ft`` as the manual defines it, in NumPy alone.

Tiles are arrays and indices are Python's integers, so operators, subscripts and assignments are
not written here. It must import nothing from the package, or it would share its faults.
"""

import builtins
import math
from types import SimpleNamespace

import numpy as np
from ml_dtypes import bfloat16

DT_FP32, DT_FP16, DT_BF16 = np.float32, np.float16, bfloat16
DT_INT8, DT_UINT8, DT_INT32, DT_INT64 = np.int8, np.uint8, np.int32, np.int64
DYNAMIC = STATIC = Scalar = None

arange, concatenate, stack, reshape, full, zeros = (
    *(np.arange, np.concatenate, np.stack, np.reshape, np.full, np.zeros),
)
exp, log, sqrt, sin, cos, tanh = np.exp, np.log, np.sqrt, np.sin, np.cos, np.tanh
round, floor, ceil, trunc, clip = np.round, np.floor, np.ceil, np.trunc, np.clip
erf = np.vectorize(math.erf, [np.float32])


def Tensor(dims):
    return None


def loop(*bounds, stages=None):
    return range(*bounds)


def place(x, buffer):
    return x


def when(condition):
    return lambda body: body() if condition else None


def _of_numbers_too(of_arrays, of_numbers):
    def function(*operands):
        is_numpy = any(isinstance(x, np.ndarray | np.generic) for x in operands)
        return (of_arrays if is_numpy else of_numbers)(*operands)

    return function


minimum = _of_numbers_too(np.minimum, builtins.min)
maximum = _of_numbers_too(np.maximum, builtins.max)
where = _of_numbers_too(np.where, lambda condition, x, y: x if condition else y)


def _reduction(reduce):
    return lambda x, dim=None, keepdim=False: reduce(x, dim, keepdims=keepdim)


sum, mean, amax, amin, argmax = map(_reduction, (np.sum, np.mean, np.amax, np.amin, np.argmax))


def rsqrt(x):
    return 1 / sqrt(x)


def sigmoid(x):
    return 1 / (1 + exp(-x))


def silu(x):
    return x * sigmoid(x)


def gelu(x):
    return x * (1 + erf(x / math.sqrt(2))) / 2


def relu(x):
    return np.maximum(x, x.dtype.type(0))


def _is_integer(dtype):
    return np.dtype(dtype).kind in "biu"


def cast(x, dtype):
    x = np.asarray(x)
    if _is_integer(dtype) and not _is_integer(x.dtype):
        x = np.clip(x.astype(np.float64), np.iinfo(dtype).min, np.iinfo(dtype).max)
    return x.astype(dtype)[()]


def bitcast(x, dtype):
    return x.view(dtype)


def broadcast_to(x, shape):
    own = (1,) * (len(shape) - x.ndim) + x.shape
    return np.broadcast_to(x, [a if b == -1 else b for a, b in zip(own, shape, strict=True)])


def matmul(a, b, out_dtype=None):
    wide = np.int32 if _is_integer(a.dtype) else np.float32
    return (a.astype(wide) @ b.astype(wide)).astype(out_dtype or wide)


def topk(x, k, dim, largest):
    order = np.argsort(-x if largest else x, dim, stable=True).take(range(k), dim)
    return np.take_along_axis(x, order, dim), order


def take(x, indices, axis, fill_value):
    is_outside = (indices < 0) | (indices >= x.shape[axis])
    filling = np.full_like(x.take([0], axis), fill_value)
    return np.concatenate([x, filling], axis).take(np.where(is_outside, -1, indices), axis)


def unfold(x, kernel_size, padding, dilation):
    padded = np.pad(x, [(0, 0), (0, 0), (padding, padding), (padding, padding)])
    reach = (kernel_size - 1) * dilation + 1
    windows = np.lib.stride_tricks.sliding_window_view(padded, (reach, reach), (2, 3))
    taps = windows[..., ::dilation, ::dilation].transpose(0, 1, 4, 5, 2, 3)
    return taps.reshape(len(x), x.shape[1] * kernel_size**2, -1)


def _conv2d(x, w, padding, dilation, out_dtype):
    """Where the padding keeps the image's size."""
    sums = matmul(w.reshape(len(w), -1), unfold(x, w.shape[-1], padding, dilation), out_dtype)
    return sums.reshape(len(x), len(w), *x.shape[2:])


def _requant(x, word):
    """For a word whose offset is not negative."""
    scale, offset = np.uint32(word & 0xFFFFE000).view(np.float32), word >> 37 & 0x1FF
    return cast(np.round(x * scale) + offset, np.int8)


ops = SimpleNamespace(conv2d=_conv2d, requant=_requant)
