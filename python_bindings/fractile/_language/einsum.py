"""``ft.einsum``."""

import itertools
import math
import re
from collections.abc import Iterable
from typing import NamedTuple, NoReturn

from fractile._language import reductions
from fractile._language.creation import arange
from fractile._language.elementwise import in_dtype
from fractile._language.index import Size, bounds, require_equal
from fractile._language.matmul import matmul
from fractile._language.promotion import promote
from fractile._language.shapes import permute, reshape
from fractile._language.sizes import differ, is_one
from fractile._language.tile import Tile, as_tile, show
from fractile._types.dtypes import DataType, is_float, is_fp8, working_dtype
from fractile._types.errors import OperandError

_TERM = re.compile(r"([a-zA-Z]*)(\.\.\.)?([a-zA-Z]*)")
_GUESS = 1024


class _Term(NamedTuple):
    """A letter for each axis. Those of an ellipsis are other characters."""

    tile: Tile
    labels: str

    def ordered(self, labels: Iterable[str]) -> Tile:
        """With its axes in that order, and one of size 1 for each label that it lacks."""
        wanted = list(labels)
        order = [self.labels.index(label) for label in wanted if label in self.labels]
        tile = self.tile if order == sorted(order) else permute(self.tile, order)
        return tile[(*(slice(None) if label in self.labels else None for label in wanted), ...)]


def _refuse(equation: object, problem: str) -> NoReturn:
    raise OperandError._at(
        f"einsum {equation!r}: {problem}", "Write a letter for each axis, as in 'bij,bjk->bik'."
    )


def _dots(count: int) -> str:
    """They are numbered from the end, as broadcasting lines them up."""
    return "".join(chr(0x100 + number) for number in reversed(range(count)))


def _parse(equation: object, tiles: list[Tile]) -> tuple[list[str], str]:
    if not isinstance(equation, str):
        _refuse(equation, "the first argument must be a string")
    left, arrow, right = "".join(equation.split()).partition("->")
    *written, output = parts = [_TERM.fullmatch(part) for part in (*left.split(","), right)]
    if output is None or None in parts:
        _refuse(equation, "only letters, commas, one `...` to a term and one `->` may appear")
    if len(written) != len(tiles):
        _refuse(equation, f"it has {len(written)} terms for {len(tiles)} operands")
    inputs = []
    for term, tile in zip(filter(None, written), tiles, strict=True):
        spare = tile.ndim - len(term[1] + term[3])
        if spare < 0 or (spare and not term[2]):
            _refuse(equation, f"'{term[0]}' does not fit an operand of shape {show(tile.shape)}")
        inputs.append(term[1] + _dots(spare) + term[3])
    every = "".join(inputs)
    dots = _dots(len({label for label in every if not label.isascii()}))
    if not arrow:
        return inputs, dots + "".join(
            sorted(c for c in every if c.isascii() and every.count(c) == 1)
        )
    if dots and not output[2]:
        _refuse(equation, "the output lacks the `...` of the operands")
    for label in (letters := output[1] + output[3]):
        if label not in every or letters.count(label) > 1:
            _refuse(equation, f"'{label}' must be in an operand, and once in the output")
    return inputs, output[1] + dots + output[3]


def _sizes(equation: object, terms: list[_Term]) -> dict[str, Size]:
    sizes: dict[str, Size] = {}
    for tile, labels in terms:
        for label, size in zip(labels, tile.shape, strict=True):
            known = sizes.setdefault(label, size)
            if is_one(known):
                sizes[label] = size
            elif not is_one(size):
                name = f"'{label}'" if label.isascii() else "an axis of `...`"
                if differ(known, size):
                    _refuse(equation, f"{name} has the sizes {known} and {size}")
                require_equal(known, size, f"einsum: {name} has the sizes {{0}} and {{1}}")
    return sizes


def _plain(term: _Term, sizes: dict[str, Size]) -> _Term:
    """Without the axes that are broadcast, and with a repeated label's diagonal."""
    tile, labels = term
    stays = [
        not is_one(size) or is_one(sizes[c]) for c, size in zip(labels, tile.shape, strict=True)
    ]
    tile = tile[(*(slice(None) if own else 0 for own in stays), ...)]
    labels = "".join(itertools.compress(labels, stays))
    for label in dict.fromkeys(labels):
        if (count := labels.count(label)) > 1:
            order = sorted(range(len(labels)), key=lambda axis: labels[axis] != label)
            tile = permute(tile, order)[(arange(sizes[label]),) * count]
            labels = label + labels.replace(label, "")
    return _Term(tile, labels)


def _summed(term: _Term, kept: str) -> _Term:
    axes = [axis for axis, label in enumerate(term.labels) if label not in kept]
    tile = reductions.sum(term.tile, axes) if axes else term.tile
    return _Term(tile, "".join(label for label in term.labels if label in kept))


def _contract(a: _Term, b: _Term, kept: str, sizes: dict[str, Size], dtype: DataType) -> _Term:
    """One matmul over views, where there is a sum of floats to take."""
    a, b = _summed(a, kept + b.labels), _summed(b, kept + a.labels)
    shared = [label for label in a.labels if label in b.labels]
    batch = [label for label in dict.fromkeys(kept) if label in shared]
    depth = [label for label in shared if label not in kept]
    rows, columns = ([label for label in term.labels if label not in shared] for term in (a, b))
    labels = "".join(batch + rows + columns)
    if (
        not depth
        or not (rows or columns)
        or not is_float(a.tile.dtype)
        or not is_float(b.tile.dtype)
    ):
        every = labels + "".join(depth)
        left, right = (in_dtype(term.ordered(every), dtype) for term in (a, b))
        return _summed(_Term(left * right, every), kept)

    def matrices(term: _Term, *sides: list[str]) -> Tile:
        shape = [
            *(sizes[label] for label in batch),
            *(math.prod(sizes[c] for c in side) for side in sides),
        ]
        tile = term.ordered(itertools.chain(batch, *sides))
        return tile if all(len(side) == 1 for side in sides) else reshape(tile, shape)

    product = matmul(matrices(a, rows, depth), matrices(b, depth, columns), dtype)
    is_plain = len(rows) == len(columns) == 1
    return _Term(
        product if is_plain else reshape(product, [sizes[label] for label in labels]), labels
    )


def einsum(subscripts: str, *operands: object, optimize: object = False) -> Tile:
    """NumPy's ``einsum``. The operands always go pair by pair, the cheapest first."""
    tiles = [as_tile(operand, "an operand of ft.einsum", beside=operands) for operand in operands]
    inputs, output = _parse(subscripts, tiles)
    terms = list(map(_Term, tiles, inputs))
    sizes, dtype = _sizes(subscripts, terms), promote(tiles)
    terms = [_plain(term, sizes) for term in terms]
    working = working_dtype(dtype) if is_float(dtype) and not is_fp8(dtype) else dtype

    def work(pair: tuple[int, int]) -> int:
        labels = set(terms[pair[0]].labels + terms[pair[1]].labels)
        return math.prod(
            size if type(size := sizes[c]) is int else min(bounds(size)[1], _GUESS) for c in labels
        )

    while len(terms) > 1:
        first, second = min(itertools.combinations(range(len(terms)), 2), key=work)
        b, a = terms.pop(second), terms.pop(first)
        kept = output + "".join(term.labels for term in terms)
        terms.insert(first, _contract(a, b, kept, sizes, working))
    return in_dtype(_summed(terms[0], output).ordered(output), dtype)
