"""``ft.matmul``."""

from __future__ import annotations

from fractile._language import elementwise
from fractile._language import tile as tiles
from fractile._language.backend import backend
from fractile._language.sizes import broadcast_shapes, differ
from fractile._types.dtypes import DataType, as_dtype, is_float, is_fp8, name_of, working_dtype
from fractile._types.errors import OperandError


def can_multiply(dtype: DataType) -> bool:
    return (is_float(dtype) and not is_fp8(dtype)) or dtype in (DataType.DT_INT8, DataType.DT_UINT8)


def _operand(value: object, name: str, transposed: bool, other: object) -> tiles.Tile:
    tile = tiles.as_tile(value, f"operand '{name}' of matmul", beside=[other])
    if tile._is_weak and isinstance(other, tiles.Tile) and not other._is_weak:
        tile = elementwise.cast(tile, other.dtype if is_float(other.dtype) else DataType.DT_FP32)
    if tile.ndim < 1 + bool(transposed):
        need = f"{name}_trans needs two axes" if transposed else "matmul needs at least one axis"
        raise OperandError._at(f"{need}, and '{name}' has shape {tiles.show(tile.shape)}")
    if not can_multiply(tile.dtype):
        raise OperandError._at(
            f"matmul takes floats of 16 bits or more, or 8-bit integers, and '{name}' is "
            f"{name_of(tile.dtype)}",
            f"Cast it first: ft.cast({name}, ft.DT_FP32).",
        )
    last = tile.ndim - 1
    return backend().permute(tile, [*range(last - 1), last, last - 1]) if transposed else tile


def _result_dtype(lhs: DataType, rhs: DataType, out_dtype: object, is_wide: bool) -> DataType:
    if is_float(lhs) != is_float(rhs):
        name, integer, real = ("b", rhs, lhs) if is_float(lhs) else ("a", lhs, rhs)
        raise OperandError._at(
            f"matmul does not mix floats and integers, and '{name}' is {name_of(integer)}",
            f"Cast it first: ft.cast({name}, {real!r}).",
        )
    if not is_float(lhs):
        return DataType.DT_INT64 if is_wide else DataType.DT_INT32
    if out_dtype is None:
        return lhs if lhs is rhs else working_dtype(lhs, rhs)
    dtype = as_dtype(out_dtype)
    if not is_float(dtype):
        raise OperandError._at(f"a matmul of floats cannot give {name_of(dtype)}")
    working = working_dtype(lhs, rhs, dtype)
    return working if working is DataType.DT_FP64 or is_fp8(dtype) else dtype


def _multiply(lhs: tiles.Tile, rhs: tiles.Tile, dtype: DataType, shapes: str) -> tiles.Tile:
    if differ(lhs.shape[-1], rhs.shape[-2]):
        raise OperandError._at(
            f"{shapes}: {lhs.shape[-1]} columns do not match {rhs.shape[-2]} rows",
            "If an operand is stored transposed, pass a_trans=True or b_trans=True.",
        )
    batch = broadcast_shapes(lhs.shape[:-2], rhs.shape[:-2])
    if batch is None:
        raise OperandError._at(f"{shapes}: the batch axes do not broadcast")
    if dtype is DataType.DT_FP64:
        lhs, rhs = (elementwise.in_dtype(x, dtype) for x in (lhs, rhs))
    left, right = (backend().broadcast(x, batch + x.shape[-2:]) for x in (lhs, rhs))
    return backend().matmul(left, right, dtype)


def _product(
    a: object, b: object, out_dtype: object, a_trans: bool, b_trans: bool, is_wide: bool
) -> tiles.Tile:
    backend("ft.matmul")
    lhs = _operand(a, "a", a_trans, b)
    rows = lhs[None, :] if lhs.ndim == 1 else lhs
    if isinstance(b, tiles.Weights) and not b_trans:
        rows, b = b.operands(rows)
    rhs = _operand(b, "b", b_trans, a)
    product = _multiply(
        rows,
        rhs[:, None] if rhs.ndim == 1 else rhs,
        _result_dtype(lhs.dtype, rhs.dtype, out_dtype, is_wide),
        f"matmul of {tiles.show(lhs.shape)} by {tiles.show(rhs.shape)}",
    )
    if out_dtype is not None:
        product = elementwise.in_dtype(product, as_dtype(out_dtype))
    if lhs.ndim > 1 and rhs.ndim > 1:
        return product
    product = product[..., 0 if lhs.ndim == 1 else slice(None), 0 if rhs.ndim == 1 else slice(None)]
    product._is_computed = True
    return product


def matmul(
    a: object, b: object, out_dtype: object = None, *, a_trans: bool = False, b_trans: bool = False
) -> tiles.Tile:
    """NumPy's matmul. Floats sum in fp32 or float64, and 8-bit integers exactly. The sums are
    converted once, to ``out_dtype``. Integers give int32 by default, and raise if a sum does not
    fit it.

    ``a_trans`` and ``b_trans`` swap an operand's last two axes first.
    """
    is_wide = out_dtype is not None and as_dtype(out_dtype) is not DataType.DT_INT32
    return _product(a, b, out_dtype, a_trans, b_trans, is_wide)


def sums_of_products(
    a: tiles.Tile, b: tiles.Tile, is_wide: bool, *, a_trans: bool = False, b_trans: bool = False
) -> tiles.Tile:
    """The sums of a matmul, not rounded. If ``is_wide``, those of integers need not fit int32,
    and the caller must view and convert them and do nothing else."""
    out_dtype = working_dtype(a.dtype, b.dtype) if is_float(a.dtype) else None
    return _product(a, b, out_dtype, a_trans, b_trans, is_wide)
