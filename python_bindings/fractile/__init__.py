"""Fractile compiles tile kernels written in Python for a CPU or an emulated cube unit."""

from fractile import _hooks, frontend  # noqa: F401
from fractile._cache.programs import cache_info
from fractile._jit.autotune import autotune
from fractile._jit.compiled import Compiled, compile_ir
from fractile._jit.kernel import Kernel, jit
from fractile._jit.loaded import load
from fractile._jit.threads import get_num_threads, set_num_threads
from fractile._language import primitives as _primitives
from fractile._language.control import loop, when
from fractile._language.creation import arange, empty_like, full, zeros
from fractile._language.elementwise import bitcast, cast
from fractile._language.functions import (
    abs,
    clip,
    gelu,
    maximum,
    minimum,
    relu,
    rsqrt,
    sigmoid,
    silu,
    where,
)
from fractile._language.matmul import matmul
from fractile._language.primitives import *  # noqa: F403
from fractile._language.reductions import amax, amin, argmax, mean, sum
from fractile._language.shapes import broadcast_to, concatenate, reshape, stack, transpose
from fractile._language.tiling import place, set_cube_tile_shapes, set_vec_tile_shapes
from fractile._language.windows import unfold
from fractile._profile.report import Report
from fractile._targets.choice import target
from fractile._tuning.result import TuningResult
from fractile._types import pickles as _pickles  # noqa: F401
from fractile._types.annotations import DYNAMIC, STATIC, Scalar, Tensor
from fractile._types.blocked import Blocked, format_cast, prepack
from fractile._types.dtypes import DataType
from fractile._types.errors import ArgumentError, CapacityError, CompileError, Error, ExecutionError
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

# The ops are written with the names above.
from fractile import ops  # noqa: E402

__all__ = [
    "DT_BF16",
    "DT_BOOL",
    "DT_FP16",
    "DT_FP32",
    "DT_INT8",
    "DT_INT16",
    "DT_INT32",
    "DT_INT64",
    "DT_UINT8",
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
    "Report",
    "Scalar",
    "Tensor",
    "Tiling",
    "TuningResult",
    "abs",
    "amax",
    "amin",
    "arange",
    "argmax",
    "autotune",
    "bitcast",
    "broadcast_to",
    "cache_info",
    "cast",
    "clip",
    "compile_ir",
    "concatenate",
    "empty_like",
    "format_cast",
    "frontend",
    "full",
    "gelu",
    "get_num_threads",
    "jit",
    "load",
    "loop",
    "matmul",
    "maximum",
    "mean",
    "minimum",
    "ops",
    "place",
    "prepack",
    "relu",
    "reshape",
    "rsqrt",
    "set_cube_tile_shapes",
    "set_num_threads",
    "set_vec_tile_shapes",
    "sigmoid",
    "silu",
    "stack",
    "sum",
    "target",
    "transpose",
    "unfold",
    "when",
    "where",
    "zeros",
]
__all__ += _primitives.MEANINGS
