"""The tilings of one kernel. The compiler says which are legal; this only walks them."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from fractile import _core
from fractile._targets.target import Target
from fractile._types.tiling import Setting, Tiling

Fields = Mapping[str, Setting]


class Point(NamedTuple):
    """A value for each field of a part, and the compiler's rough cost for that."""

    values: tuple[Setting, ...]
    estimate: float


def _frozen(value: Setting | list[int]) -> Setting:
    return tuple(value) if isinstance(value, list) else value


def magnitude(value: Setting) -> int:
    """A size, or the elements of a shape."""
    return math.prod(value) if isinstance(value, tuple) else int(value)


class Part:
    """A matmul, or all the statements without one."""

    def __init__(self, space: _core.TilingSpace) -> None:
        self._space = space
        self.options = {
            name: list(dict.fromkeys(map(_frozen, values))) for name, values in space.options
        }
        self.default = self._point(*space.chosen)

    def _point(self, fields: Fields, estimate: float) -> Point:
        return Point(tuple(_frozen(fields[name]) for name in self.options), estimate)

    def resolve(self, fields: Fields) -> Point | None:
        """What the compiler makes of some fields, or None if no tiling has them."""
        resolved = self._space.resolve(fields)
        return None if resolved is None else self._point(*resolved)

    def nearest(self, point: Point) -> dict[str, Setting]:
        """The options that are nearest to the point's values."""

        def snap(value: Setting, options: list[Setting]) -> Setting:
            if value in options:
                return value
            # 0 is an option that leaves the choice to the compiler, and is near no size.
            sizes = filter(None, options)
            return min(
                sizes, key=lambda size: abs(math.log(magnitude(size) / magnitude(value))), default=0
            )

        pairs = zip(self.options.items(), point.values, strict=True)
        return {name: snap(value, options) for (name, options), value in pairs}

    def points(self) -> Iterator[Point]:
        """All but the default. A start that nothing completes is not followed."""
        names = list(self.options)
        seen = {self.default.values}

        def complete(start: dict[str, Setting]) -> Iterator[Point]:
            name = names[len(start)]
            for option in self.options[name]:
                longer = start | {name: option}
                point = self.resolve(longer)
                if point is None or point.values[: len(longer)] in seen:
                    continue
                seen.add(point.values[: len(longer)])
                yield from [point] if len(longer) == len(names) else complete(longer)

        return complete({})

    def fields(self, point: Point) -> dict[str, Setting]:
        prefix = self._space.prefix
        return {
            prefix + name: value for name, value in zip(self.options, point.values, strict=True)
        }

    def find(self, tiling: Tiling) -> Point | None:
        """Its share of a whole tiling."""
        whole = {name: self._space.prefix + name for name in self.options}
        fields = {name: tiling[key] for name, key in whole.items() if key in tiling}
        if tuple(fields.values()) == self.default.values:
            return self.default
        return self.resolve(fields)


class Space:
    def __init__(self, text: str, target: Target) -> None:
        self.parts = list(map(Part, _core.survey(text, target.name)))
        self._default: dict[str, Setting] = {}
        for part in self.parts:
            self._default |= part.fields(part.default)
        self.default = Tiling(**self._default)

    def varied(self, part: Part, point: Point) -> Tiling:
        """The default, but for one part."""
        return Tiling(**self._default | part.fields(point))

    def changed_parts(self, tiling: Tiling) -> list[Part]:
        return [part for part in self.parts if part.find(tiling) is not part.default]

    def combined(self, tilings: list[Tiling]) -> Tiling:
        """Every change that any of them makes to the default."""
        changes = {n: v for each in tilings for n, v in each.items() if v != self._default.get(n)}
        return Tiling(**self._default | changes)

    def __iter__(self) -> Iterator[Tiling]:
        yield self.default
        for part in self.parts:
            for point in part.points():
                yield self.varied(part, point)
