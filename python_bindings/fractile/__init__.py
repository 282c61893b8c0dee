"""Fractile compiles tile kernels written in Python for a CPU or an emulated cube unit."""

from fractile import _hooks, frontend, random  # noqa: F401
from fractile._cache.programs import cache_info
from fractile._jit.autotune import autotune
from fractile._jit.compiled import Compiled, compile_ir
from fractile._jit.derived import grad, vjp
from fractile._jit.kernel import Kernel, jit
from fractile._jit.threads import get_num_threads, set_num_threads
from fractile._language import primitives as _primitives
from fractile._language.arranging import flip, pad, repeat, roll, split, tril, triu
from fractile._language.control import loop, when
from fractile._language.creation import (
    arange,
    empty,
    empty_like,
    eye,
    full,
    full_like,
    ones,
    ones_like,
    zeros,
    zeros_like,
)
from fractile._language.einsum import einsum
from fractile._language.elementwise import bitcast, cast
from fractile._language.functions import (
    abs,
    clip,
    gelu,
    isfinite,
    isinf,
    isnan,
    maximum,
    minimum,
    relu,
    rsqrt,
    sigmoid,
    sign,
    silu,
    softplus,
    where,
)
from fractile._language.lookups import add_at, take, take_along_axis
from fractile._language.matmul import matmul
from fractile._language.ordering import argsort, sort, topk
from fractile._language.primitives import *  # noqa: F403
from fractile._language.reductions import amax, amin, argmax, argmin, mean, prod, sum
from fractile._language.scans import cumprod, cumsum
from fractile._language.shapes import (
    broadcast_to,
    concatenate,
    expand_dims,
    permute,
    reshape,
    squeeze,
    stack,
    swapaxes,
    transpose,
)
from fractile._language.statistics import all, any, logsumexp, std, var
from fractile._language.tiling import place, set_cube_tile_shapes, set_vec_tile_shapes
from fractile._language.windows import unfold
from fractile._models.entry import compile_model
from fractile._models.library import load
from fractile._models.model import Model
from fractile._profile.report import Report
from fractile._targets.choice import target
from fractile._tuning.result import TuningResult
from fractile._types import pickles as _pickles  # noqa: F401
from fractile._types.annotations import DYNAMIC, STATIC, Scalar, Tensor
from fractile._types.blocked import Blocked, format_cast, prepack
from fractile._types.dtypes import DataType
from fractile._types.errors import ArgumentError, CapacityError, CompileError, Error, ExecutionError
from fractile._types.quantized import Quantized, quantize
from fractile._types.storage import Format
from fractile._types.tiling import Tiling

DT_FP32 = DataType.DT_FP32
DT_FP16 = DataType.DT_FP16
DT_BF16 = DataType.DT_BF16
DT_INT8 = DataType.DT_INT8
DT_UINT8 = DataType.DT_UINT8
DT_INT16 = DataType.DT_INT16
DT_INT32 = DataType.DT_INT32
DT_UINT32 = DataType.DT_UINT32
DT_INT64 = DataType.DT_INT64
DT_UINT64 = DataType.DT_UINT64
DT_BOOL = DataType.DT_BOOL
DT_FP64 = DataType.DT_FP64
DT_UINT16 = DataType.DT_UINT16
DT_FP8_E4M3 = DataType.DT_FP8_E4M3
DT_FP8_E5M2 = DataType.DT_FP8_E5M2

max, min = amax, amin

# The ops are written with the names above.
from fractile import ops  # noqa: E402

__all__ = [
    "DT_BF16",
    "DT_BOOL",
    "DT_FP8_E4M3",
    "DT_FP8_E5M2",
    "DT_FP16",
    "DT_FP32",
    "DT_FP64",
    "DT_INT8",
    "DT_INT16",
    "DT_INT32",
    "DT_INT64",
    "DT_UINT8",
    "DT_UINT16",
    "DT_UINT32",
    "DT_UINT64",
    "DYNAMIC",
    "STATIC",
    "ArgumentError",
    "Blocked",
    "CapacityError",
    "CompileError",
    "Compiled",
    "DataType",
    "Error",
    "ExecutionError",
    "Format",
    "Kernel",
    "Model",
    "Quantized",
    "Report",
    "Scalar",
    "Tensor",
    "Tiling",
    "TuningResult",
    "abs",
    "add_at",
    "all",
    "amax",
    "amin",
    "any",
    "arange",
    "argmax",
    "argmin",
    "argsort",
    "autotune",
    "bitcast",
    "broadcast_to",
    "cache_info",
    "cast",
    "clip",
    "compile_ir",
    "compile_model",
    "concatenate",
    "cumprod",
    "cumsum",
    "einsum",
    "empty",
    "empty_like",
    "expand_dims",
    "eye",
    "flip",
    "format_cast",
    "frontend",
    "full",
    "full_like",
    "gelu",
    "get_num_threads",
    "grad",
    "isfinite",
    "isinf",
    "isnan",
    "jit",
    "load",
    "logsumexp",
    "loop",
    "matmul",
    "max",
    "maximum",
    "mean",
    "min",
    "minimum",
    "ones",
    "ones_like",
    "ops",
    "pad",
    "permute",
    "place",
    "prepack",
    "prod",
    "quantize",
    "random",
    "relu",
    "repeat",
    "reshape",
    "roll",
    "rsqrt",
    "set_cube_tile_shapes",
    "set_num_threads",
    "set_vec_tile_shapes",
    "sigmoid",
    "sign",
    "silu",
    "softplus",
    "sort",
    "split",
    "squeeze",
    "stack",
    "std",
    "sum",
    "swapaxes",
    "take",
    "take_along_axis",
    "target",
    "topk",
    "transpose",
    "tril",
    "triu",
    "unfold",
    "var",
    "vjp",
    "when",
    "where",
    "zeros",
    "zeros_like",
]
__all__ += _primitives.MEANINGS
