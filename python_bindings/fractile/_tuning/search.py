"""Chooses what to try next in one part of a kernel.

The compiler's estimate gives the trend, and a Gaussian process over the fields learns from the
trials where that is wrong. The next point is the one whose time could plausibly be lowest.
"""

import math
import random
from collections.abc import Collection

import numpy as np

from fractile._tuning.space import Part, Point, magnitude
from fractile._types.storage import Array
from fractile._types.tiling import Setting

# The process is fitted to this many of the best trials.
_MOST_FITTED = 150
_LEADERS = 3
_MUTATIONS = 200
# Over this many doublings of a size, what a trial says fades.
_REACH = 2.5
# The standard deviations of optimism, in turn.
_DARING = (0.5, 1.5, 1.0, 2.5)


def _correlation(a: Array, b: Array) -> Array:
    squares = (a * a).sum(1)[:, None] + (b * b).sum(1) - 2 * a @ b.T
    distance = np.sqrt(3 * np.maximum(squares, 0)) / _REACH
    return np.asarray((1 + distance) * np.exp(-distance))


class Search:
    def __init__(self, part: Part, is_modelled: bool, frozen: Collection[str] = ()) -> None:
        """A model has no noise, and its spaces are small enough to list. The ``frozen`` fields
        keep their default values."""
        self.part = part
        self._noise = 1e-4 if is_modelled else 0.05
        self._listed = list(part.points()) if is_modelled else None
        self._listed_features = self._features(self._listed) if self._listed else np.empty(0)
        defaults = zip(part.options, part.default.values, strict=True)
        self._frozen = {name: value for name, value in defaults if name in frozen}
        self._random = random.Random(0)
        self._taken = {part.default.values}
        # The logarithm of each time over the default's.
        self._results: list[tuple[float, Point]] = [(0.0, part.default)]

    @property
    def size(self) -> int:
        """The points other than the default, if they are listed."""
        return len(self._listed or ())

    @property
    def trials(self) -> int:
        return len(self._taken) - 1

    def tell(self, point: Point, ratio: float) -> None:
        self._taken.add(point.values)
        self._results.append((math.log(min(max(ratio, 1e-6), 8)), point))

    def ask(self) -> Point | None:
        """None once there is nothing left."""
        self._results.sort(key=lambda result: result[0])
        pool = self._neighbours() if self._listed is None else self._listed
        is_new = np.array([point.values not in self._taken for point in pool], bool)
        if not is_new.any():
            return None
        features = self._features(pool) if self._listed is None else self._listed_features
        point = pool[int(np.argmin(np.where(is_new, self._bounds(pool, features), np.inf)))]
        self._taken.add(point.values)
        return point

    def _features(self, points: list[Point]) -> Array:
        columns: list[Array] = []
        for i, options in enumerate(self.part.options.values()):
            values = [point.values[i] for point in points]
            if isinstance(options[0], str):
                columns += [
                    np.array([value == word for value in values], float) for word in options
                ]
            elif isinstance(options[0], bool):
                columns.append(np.array(values, float))
            else:
                # A size of 0 leaves the choice to the compiler, and is like no other.
                sizes = np.array(list(map(magnitude, values)), float)
                least = min((magnitude(option) for option in options if option), default=1)
                columns.append(np.log2(np.where(sizes > 0, sizes, least / 4)))
                if isinstance(options[-1], tuple):
                    columns.append(np.log2([v[-1] if isinstance(v, tuple) else 1 for v in values]))
        return np.stack(columns, axis=1)

    def _bounds(self, pool: list[Point], features: Array) -> Array:
        """An optimistic guess at the result of each point."""
        results, points = map(list, zip(*self._results[:_MOST_FITTED], strict=True))
        known = self._features(points)
        trend, wanted = (np.log([point.estimate for point in each]) for each in (points, pool))
        times = np.array(results) - np.mean(results)
        wanted, trend = wanted - trend.mean(), trend - trend.mean()
        # With few trials, the estimate is taken at its word.
        slope = max((trend @ times + 0.1) / (trend @ trend + 0.1), 0.3)
        errors = times - slope * trend
        spread = math.sqrt((errors @ errors + 0.02) / (len(errors) + 1))
        cross = _correlation(known, features)
        inverse = np.linalg.inv(_correlation(known, known) + self._noise * np.eye(len(known)))
        weights = inverse @ cross
        doubt = np.sqrt(np.maximum(1 - (cross * weights).sum(0), 0))
        daring = _DARING[self.trials % len(_DARING)]
        return np.asarray(slope * wanted + errors @ weights - daring * spread * doubt)

    def _neighbours(self) -> list[Point]:
        """Points near the best ones, and what the compiler would build round a few fields."""
        options = self.part.options
        requests: list[dict[str, Setting]] = []
        for _ in range(_MUTATIONS):
            names = self._random.sample(
                list(options), min(self._random.randint(1, 3), len(options))
            )
            change = {name: self._random.choice(options[name]) for name in names}
            _, leader = self._random.choice(self._results[:_LEADERS])
            if self._random.random() < 0.7:
                requests.append(self.part.nearest(leader) | change)
            elif built := self.part.resolve(change):
                requests.append(self.part.nearest(built))
        points = (self.part.resolve(request | self._frozen) for request in requests)
        return list(dict.fromkeys(point for point in points if point))
