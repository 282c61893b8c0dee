"""A scan and a sort in steps that each take whole tiles, for the cube's vector cores."""

from fractile._language import index
from fractile._language.control import loop
from fractile._language.creation import arange, full
from fractile._language.elementwise import apply_in, cast
from fractile._language.functions import where
from fractile._language.index import Size, bounds
from fractile._language.shapes import along
from fractile._language.sizes import as_size
from fractile._language.tile import Tile
from fractile._types.dtypes import DataType, width_of


def _doublings(size: Size) -> Size:
    """How often 1 must be doubled to reach ``size``."""
    powers = (2**bit for bit in range(max(bounds(size)[1] - 1, 0).bit_length()))
    return sum(index.minimum(index.maximum(size - power, 0), 1) for power in powers)


def _two_to(exponent: Size) -> Size:
    if type(exponent) is int:
        return 1 << exponent
    power = as_size(apply_in(DataType.DT_INT64, "shl", 1, exponent), "a power", saturate=True)
    return index.maximum(power, 1)


def scan(function: str, x: Tile, axis: int) -> Tile:
    """After each step, an element has taken in twice as many of those before it."""
    totals: Tile = +x
    for level in loop(_doublings(x.shape[axis]), name="scan"):
        later = along(totals, axis, slice(_two_to(level), None))
        earlier = along(totals, axis, slice(later.shape[axis]))
        later[...] = apply_in(x.dtype, function, earlier, later)
    return totals


def sort(keys: Tile) -> Tile:
    """A bitonic network. Each step orders the two halves pair by pair and weaves them together,
    which turns the bits of every position by one place. So all steps have the same views."""
    length = keys.shape[-1]
    bits = index.maximum(_doublings(length), 1)
    half = _two_to(bits - 1)
    work = full((*keys.shape[:-1], 2 * half), 2 ** (8 * width_of(keys.dtype) - 1) - 1, keys.dtype)
    work[..., :length] = keys
    for stage in loop(1, bits + 1, name="merges"):
        for turn in loop(bits, name="steps"):
            low, high = work[..., :half], work[..., half:]
            # The bit that says which way this block is sorted. The last merge has none.
            bit = index.maximum(stage + turn - bits, 0) + (stage // bits) * bits
            falls = cast((arange(half) >> bit) & 1, DataType.DT_BOOL)
            swaps = ((high < low) ^ falls) & (stage + turn >= bits)
            first, second = where(swaps, high, low), where(swaps, low, high)
            work[..., 0::2], work[..., 1::2] = first, second
    result = full(keys.shape, 0, keys.dtype)
    result[...] = work[..., :length]
    return result
