"""Operands, and memory that shows a stray access."""

import contextlib
import ctypes
import mmap

import ml_dtypes
import numpy as np

import fractile as ft

BF16 = ml_dtypes.bfloat16
FLOATS = [np.float32, np.float16, BF16]


def ints(*shape, dtype=np.float32, seed=0):
    """Small integers, whose sums are exact in any order."""
    return np.random.default_rng([seed, *shape]).integers(-3, 4, shape).astype(dtype)


def reals(*shape, dtype=np.float32, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(dtype)


def full_range(*shape, dtype=np.int8):
    limits = np.iinfo(dtype)
    values = np.random.default_rng(shape).integers(limits.min - 20, limits.max + 21, shape)
    return np.clip(values, limits.min, limits.max).astype(dtype)


def squares(size):
    return [ft.Tensor([size, size], ft.DT_FP16)] * 3


@contextlib.contextmanager
def guarded(*shape, dtype=np.float32):
    """A dense output full of NaN, whose surroundings must stay as they are."""
    size, margin = int(np.prod(shape)), 256
    memory = np.full(size + 2 * margin, -77, dtype)
    out = memory[margin : margin + size].reshape(shape)
    out[...] = np.nan
    yield out
    assert (memory[:margin] == -77).all() and (memory[margin + size :] == -77).all()


def fenced(x, at_end=True):
    """A copy with the same strides, that ends or starts at a page which faults when touched."""
    if isinstance(x, ft.Blocked):
        return ft.Blocked(fenced(x.data, at_end), x.shape, x.format)
    low, high = np.lib.array_utils.byte_bounds(x)
    page = mmap.PAGESIZE
    room = -((low - high) // page) * page
    memory = mmap.mmap(-1, room + 2 * page)
    base = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    for fence in (base, base + page + room):
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(fence), page, 0) == 0
    start = page + (room - (high - low)) * at_end + x.ctypes.data - low
    placed = np.ndarray(x.shape, x.dtype, memory, start, x.strides)
    placed[...] = x
    return placed
