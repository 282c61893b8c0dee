"""What follows a product: the activation, and the dtypes that it is computed and stored in."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import fractile as ft
from fractile._language.elementwise import in_dtype
from fractile._language.index import Size
from fractile._language.promotion import as_term, dtype_of
from fractile._language.tile import Tile
from fractile._types.dtypes import DataType, as_dtype, is_float, name_of, working_dtype
from fractile._types.errors import OperandError

# Integers that int32 does not hold.
_WIDE = (DataType.DT_UINT32, DataType.DT_INT64, DataType.DT_UINT64)

# This many products of bytes always fit int32.
_SAFE_DEPTH = (2**31 - 1) // 255**2


def activation(act: object, approximate: bool = False) -> Callable[[Tile], Tile]:
    functions: dict[object, Callable[[Tile], Tile]] = {
        None: lambda x: x,
        "none": lambda x: x,
        "relu": ft.relu,
        "gelu": lambda x: ft.gelu(x, approximate),
        "silu": ft.silu,
        "sigmoid": ft.sigmoid,
    }
    if not isinstance(act, str | None) or act not in functions:
        raise OperandError._at(
            f"act={act!r} is not an activation", f"Use one of {', '.join(map(repr, functions))}."
        )
    return functions[act]


def keeps_integers(act: object) -> bool:
    return act in (None, "none", "relu")


class Precision(NamedTuple):
    working: DataType
    result: DataType

    @classmethod
    def choose(
        cls, operands: DataType, terms: Iterable[object], may_be_exact: bool, out_dtype: object
    ) -> "Precision":
        """``terms`` are all that is applied to the sums."""
        given = [as_term(term) for term in terms if term is not None]
        is_exact = may_be_exact and not any(map(is_float, [operands, *map(dtype_of, given)]))
        sums = ft.DT_INT32 if is_exact else working_dtype(operands)
        default = operands if is_float(operands) else sums
        result = default if out_dtype is None else as_dtype(out_dtype)
        if not is_float(result) and not (is_exact and result in (ft.DT_INT32, ft.DT_INT64)):
            raise OperandError._at(
                f"this product cannot give {name_of(result)}: its sums are {name_of(sums)}",
                "Ask for a float dtype, or narrow int32 sums with ft.ops.requant.",
            )
        if not is_exact:
            return cls(sums, result)
        if result is not ft.DT_INT32:
            return cls(ft.DT_INT64 if given else result, result)
        is_wide = any(isinstance(x, Tile) and not x._is_number and x.dtype in _WIDE for x in given)
        return cls(ft.DT_INT64 if is_wide else sums, result)

    @property
    def is_wide(self) -> bool:
        """Whether integer sums may pass int32."""
        return self.result is not ft.DT_INT32

    def converted_sums(self, sums: Tile, depth: Size) -> Tile:
        """``depth`` is the number of products in each."""
        is_short = isinstance(depth, int) and depth <= _SAFE_DEPTH
        if not self.is_wide and self.working is not ft.DT_INT32 and not is_short:
            # Sums that were only converted would not be checked.
            sums = +sums
        return in_dtype(sums, self.working)

    def converted(self, term: Any) -> Any:
        """A number is left to the arithmetic, which checks that it fits."""
        is_tile = isinstance(term, Tile) and not term._is_number
        return in_dtype(term, self.working) if is_tile else term

    def storable(self, y: Tile) -> Tile:
        """What a write can convert to the result's dtype."""
        return y if is_float(self.result) == is_float(self.working) else ft.cast(y, self.result)
