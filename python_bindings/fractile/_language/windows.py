"""``ft.unfold``, and the geometry of sliding windows."""

import numbers
from collections.abc import Sequence
from typing import Any, NamedTuple

from fractile._language.backend import Digit, backend
from fractile._language.creation import new_shape
from fractile._language.index import Size, require
from fractile._language.tile import Tile, as_tile, show
from fractile._types.errors import OperandError

# Keeps every index of an unfold far from overflow.
_LIMIT = 2**24

_AXES = ("depth", "height", "width")


class Slide(NamedTuple):
    """How a window slides along one axis of an image."""

    taps: int
    stride: int
    dilation: int
    before: int
    after: int

    @property
    def reach(self) -> int:
        """The elements from the first tap to the last, both included."""
        return (self.taps - 1) * self.dilation + 1

    def padded(self, size: Size) -> Size:
        return size + self.before + self.after

    def positions(self, size: Size) -> Size:
        return (self.padded(size) - self.reach) // self.stride + 1


def spread(what: str, name: str, value: object, rank: int, least: int, sides: int = 1) -> list[int]:
    """An integer for each side of each axis, from one, one for each axis, or all of them."""
    given: list[Any] = list(value) if isinstance(value, Sequence) else [value]
    count = rank * sides
    if len(given) not in (1, rank, count) or not all(
        isinstance(n, numbers.Integral) for n in given
    ):
        axes = f"({', '.join(axis[0] for axis in _AXES[-rank:])})"
        forms = (
            f"an integer or {axes}" if sides == 1 else f"an integer, {axes} or all {count} sides"
        )
        raise OperandError._at(f"{what}: {name} must be {forms} at compile time, not {value!r}")
    if not all(least <= n <= _LIMIT for n in given):
        raise OperandError._at(f"{what}: {name} must be from {least} to {_LIMIT}, not {value!r}")
    return [int(n) for n in given for _ in range(count // len(given))]


def as_slides(
    what: str,
    image: Sequence[Size],
    kernel_size: object,
    stride: object,
    padding: object,
    dilation: object,
) -> list[Slide]:
    """Checks a geometry for an image of these sizes. ``what`` opens each message."""
    rank = len(image)
    sides = spread(what, "padding", padding, rank, -_LIMIT, sides=2)
    slides = list(
        map(
            Slide,
            spread(what, "the kernel size", kernel_size, rank, 1),
            spread(what, "stride", stride, rank, 1),
            spread(what, "dilation", dilation, rank, 1),
            sides[::2],
            sides[1::2],
        )
    )
    for name, size, slide in zip(_AXES[-rank:], image, slides, strict=True):
        problem = (
            f"{what}: the output is empty, since a window spans {slide.reach} and the padded "
            f"{name} is {{0}}"
        )
        padded = slide.padded(size)
        if isinstance(padded, int) and padded < slide.reach:
            raise OperandError._at(problem.format(padded))
        require(padded >= slide.reach, problem, padded, fault="shape")
    return slides


def windows_of(image: Tile, slides: Sequence[Slide]) -> Tile:
    """``[..., C * taps, positions]``, where the slides go along the last axes."""
    first = image.ndim - len(slides)
    *whole, channel = [Digit(axis, 1, size) for axis, size in enumerate(image.shape[:first])]
    plane = list(enumerate(slides, start=first))
    taps = [Digit(axis, slide.dilation, slide.taps) for axis, slide in plane]
    pixels = [Digit(axis, s.stride, s.positions(image.shape[axis])) for axis, s in plane]
    offsets = [0] * first + [-slide.before for slide in slides]
    axes = [*([digit] for digit in whole), [channel, *taps], pixels]
    result = backend().unfold(image, offsets, axes, new_shape(map(Digit.product, axes)))
    result._why_read_only = "an unfold"
    return result


def unfold(
    x: object, kernel_size: object, stride: object = 1, padding: object = 0, dilation: object = 1
) -> Tile:
    """The windows of ``[N, C, H, W]`` or ``[C, H, W]``, as a read-only view of shape
    ``[N, C * Kh * Kw, OH * OW]``, or that without N.

    ``padding`` is a number, ``(h, w)`` or ``(top, bottom, left, right)``. If negative, it crops.
    """
    backend("ft.unfold")
    image = as_tile(x, "the operand of ft.unfold")
    what = f"unfold of {show(image.shape)}"
    if image.ndim not in (3, 4):
        raise OperandError._at(f"{what}: the shape must be [N, C, H, W] or [C, H, W]")
    slides = as_slides(what, image.shape[-2:], kernel_size, stride, padding, dilation)
    return windows_of(image, slides)
