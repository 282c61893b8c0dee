"""One convolution's geometry, and its sums as a product with unfolded windows."""

import functools
import math
import numbers
import operator
from collections.abc import Sequence
from dataclasses import dataclass

import fractile as ft
from fractile._language.elementwise import in_dtype
from fractile._language.index import Size, require, require_equal
from fractile._language.matmul import sums_of_products
from fractile._language.sizes import differ, is_one
from fractile._language.tile import Shape, Tile, show
from fractile._language.windows import Slide, as_slides, windows_of
from fractile._types.dtypes import is_float, name_of, working_dtype
from fractile._types.errors import OperandError
from fractile.ops._images import is_channels_last

# A depthwise filter of more taps is a product like any other.
_MOST_UNROLLED = 81


def require_multipliable(**tiles: Tile) -> None:
    (first, a), (second, b) = tiles.items()
    are_bytes = all(tile.dtype in (ft.DT_INT8, ft.DT_UINT8) for tile in (a, b))
    if not are_bytes and not (is_float(a.dtype) and is_float(b.dtype)):
        raise OperandError._at(
            f"a convolution takes floats or 8-bit integers, not {name_of(a.dtype)} in '{first}' "
            f"with {name_of(b.dtype)} in '{second}'",
            "Convert one first.",
        )


@dataclass(frozen=True)
class Convolution:
    input_shape: Shape
    filter_shape: Shape
    slides: Sequence[Slide]
    groups: int

    @classmethod
    def check(
        cls,
        x: Shape,
        w: Shape,
        stride: object,
        padding: object,
        dilation: object,
        groups: object,
        rank: int = 2,
    ) -> "Convolution":
        what = f"convolution of an input {show(x)} with a filter {show(w)}"
        if len(x) != rank + 2 or len(w) != rank + 2:
            raise OperandError._at(f"{what}: they must be [N, C, H, W] and [Co, Ci, Kh, Kw]")
        if not isinstance(groups, numbers.Integral) or groups < 1:
            raise OperandError._at(f"{what}: groups must be an integer from 1, not {groups!r}")
        count = int(groups)
        for side, size in (("input", x[1]), ("output", w[0])):
            problem = f"{what}: groups={count} does not divide the {{0}} {side} channels"
            if differ(size % count, 0):
                raise OperandError._at(problem.format(size))
            require(size % count == 0, problem, size, fault="shape")
        problem = f"{what}: the input has {{0}} channels, and the filter takes {{1}}"
        problem += f" in {count} groups" if count > 1 else ""
        if differ(x[1], w[1] * count):
            raise OperandError._at(problem.format(x[1], w[1] * count))
        require_equal(x[1], w[1] * count, problem)
        return cls(x, w, as_slides(what, x[2:], w[2:], stride, padding, dilation), count)

    @property
    def output_shape(self) -> Shape:
        plane = map(Slide.positions, self.slides, self.input_shape[2:])
        return (self.input_shape[0], self.filter_shape[0], *plane)

    @property
    def depth(self) -> Size:
        """The products in each sum."""
        return self.filter_shape[1] * math.prod(slide.taps for slide in self.slides)

    @property
    def is_stencil(self) -> bool:
        """Whether each channel has a small filter of its own, and nothing to multiply by."""
        taps = math.prod(slide.taps for slide in self.slides)
        is_depthwise = is_one(self.filter_shape[1]) and is_one(self.filter_shape[0] // self.groups)
        return is_depthwise and len(self.slides) == 2 and taps <= _MOST_UNROLLED

    @property
    def _padding(self) -> list[int]:
        return [side for slide in self.slides for side in (slide.before, slide.after)]

    def windows(self, x: Tile) -> Tile:
        """``[N, groups, Ci, Kh, Kw, OH, OW]``."""
        taps, stride, dilation, _, _ = zip(*self.slides, strict=True)
        shape = (x.shape[0], self.groups, self.filter_shape[1], *taps, *self.output_shape[2:])
        return ft.reshape(ft.unfold(x, taps, stride, self._padding, dilation), shape)

    def sums(
        self, x: Tile, w: Tile, top: Size = 0, height: Size | None = None, is_wide: bool = False
    ) -> Tile:
        """The output as ``sums_of_products`` gives it, or some rows of it. ``x`` may be some of
        the images."""
        if len(self.slides) != 2:
            return self._sums_in_any_rank(x, w, is_wide)
        height = self.output_shape[2] if height is None else height
        if self.is_stencil:
            return self._stencil(x, w, top, height)
        by_group = (self.groups, w.shape[0] // self.groups, *w.shape[1:])
        filters = ft.reshape(w, by_group)
        return multiply(filters, self.windows(x)[..., top : top + height, :], is_wide)

    def _sums_in_any_rank(self, x: Tile, w: Tile, is_wide: bool) -> Tile:
        windows = windows_of(x, self.slides)
        product = sums_of_products(
            ft.reshape(w, (self.groups, w.shape[0] // self.groups, self.depth)),
            ft.reshape(windows, (x.shape[0], self.groups, self.depth, windows.shape[-1])),
            is_wide,
        )
        return ft.reshape(product, self.output_shape)

    def _stencil(self, x: Tile, w: Tile, top: Size, height: Size) -> Tile:
        (rows, columns), width = self.slides, self.output_shape[3]
        dtype = working_dtype(x.dtype, w.dtype) if is_float(x.dtype) else ft.DT_INT32
        plane = map(Slide.padded, self.slides, x.shape[2:])
        whole = ft.reshape(ft.unfold(x, 1, padding=self._padding), (*x.shape[:2], *plane))
        first = top * rows.stride
        padded = whole[:, :, first : first + (height - 1) * rows.stride + rows.reach]
        if x.format is ft.Format.ND and not is_channels_last(x):
            # Vectors cross the edges here. The compiler makes the copy plane by plane.
            padded, part = ft.empty_like(padded, dtype=dtype), padded
            padded[...] = part
        weights = ft.zeros((rows.taps, columns.taps, w.shape[0]), dtype)
        weights[...] = ft.transpose(w[:, 0].T, 0, 1)

        def term(i: int, j: int) -> Tile:
            taken = padded[..., i * rows.dilation :, j * columns.dilation :]
            taken = taken[..., :: rows.stride, :: columns.stride][..., :height, :width]
            product: Tile = in_dtype(taken, dtype) * weights[i, j, :, None, None]
            return product

        terms = (term(i, j) for i in range(rows.taps) for j in range(columns.taps))
        return functools.reduce(operator.add, terms)


def multiply(filters: Tile, windows: Tile, is_wide: bool = False) -> Tile:
    """``[groups, Co, Ci, Kh, Kw]`` by ``Convolution.windows``, as an image."""
    images, groups, channels, rows, columns, height, width = windows.shape
    depth = channels * rows * columns
    product = sums_of_products(
        ft.reshape(filters, (*filters.shape[:2], depth)),
        ft.reshape(windows, (images, groups, depth, height * width)),
        is_wide,
    )
    return ft.reshape(product, (images, groups * filters.shape[1], height, width))
