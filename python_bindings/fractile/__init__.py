"""Fractile compiles tile kernels written in Python for a CPU or an emulated cube unit."""

from fractile import frontend
from fractile._annotations import STATIC, Tensor
from fractile._blocked import Blocked, Format, format_cast
from fractile._compiled import Compiled, compile_ir
from fractile._dtypes import DataType
from fractile._errors import ArgumentError, CapacityError, CompileError, Error, ExecutionError
from fractile._kernel import Kernel, jit
from fractile._programs import cache_info
from fractile._report import Report
from fractile._targets import target
from fractile._threads import get_num_threads, set_num_threads
from fractile._trace.index import maximum, minimum
from fractile._trace.loop import loop
from fractile._trace.matmul import matmul
from fractile._trace.tiling import set_cube_tile_shapes, set_vec_tile_shapes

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
    "Tensor",
    "cache_info",
    "compile_ir",
    "format_cast",
    "frontend",
    "get_num_threads",
    "jit",
    "loop",
    "matmul",
    "maximum",
    "minimum",
    "set_cube_tile_shapes",
    "set_num_threads",
    "set_vec_tile_shapes",
    "target",
]
