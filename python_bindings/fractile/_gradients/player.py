"""Plays a program on the active back end."""

import contextlib
import operator
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from fractile._gradients.program import VIEWS, Program, Step, Var, mapped
from fractile._gradients.recorder import Held, with_words
from fractile._language import index
from fractile._language.backend import backend
from fractile._language.index import Condition, Index, Size
from fractile._language.tile import Tile
from fractile._types.errors import Place

_OPS = {
    "muli": operator.mul,
    "floordivsi": operator.floordiv,
    "minsi": index.minimum,
    "maxsi": index.maximum,
    **{f"s{name}": getattr(operator, name) for name in ("lt", "le", "gt", "ge")},
    **{name: getattr(operator, name) for name in ("eq", "ne", "xor")},
    "and": operator.and_,
    "or": operator.or_,
}


@contextlib.contextmanager
def at(place: Place | None) -> Iterator[None]:
    """What is emitted meanwhile has this line."""
    active = backend()
    before, active.fixed_place = active.fixed_place, place
    try:
        yield
    finally:
        active.fixed_place = before


class Player:
    """Views are made where they are used, of whichever tile their root then stands for."""

    def __init__(self, program: Program, tiles: dict[Var, Tile], sizes: Sequence[Size]) -> None:
        self.program, self.tiles, self._sizes = program, tiles, sizes
        self.numbers: dict[str, Any] = {}
        self._views: dict[Var, tuple[Tile, Tile]] = {}

    def inside(self, step: Step, number: Size | None = None) -> "Player":
        """For one run of a body. Nothing that it makes is seen afterwards."""
        inner = Player(self.program, dict(self.tiles), self._sizes)
        inner.numbers, inner._views = dict(self.numbers), dict(self._views)
        if step.symbol:
            inner.numbers[step.symbol] = number
        return inner

    def _number(self, name: str) -> Any:
        if name not in self.numbers:
            own = self.program.symbols[name]
            assert not isinstance(own, Step)
            self.numbers[name] = (
                self._sizes[own] if isinstance(own, int) else _OPS[own[0]](*self.value(own[1:]))
            )
        return self.numbers[name]

    def view(self, step: Step, x: Tile) -> Tile:
        """The same view of another tile."""
        own: Tile = getattr(backend(), step.name)(x, *self.value(step.args[1:]))
        return own

    def tile(self, var: Var) -> Tile:
        if not var.parent or not var.step:
            return self.tiles[var]
        parent = self.tile(var.parent)
        # The interpreter's reshape may be a copy.
        if self._views.get(var, [None])[0] is not parent or var.root.writes:
            with at(var.step.place):
                self._views[var] = parent, self.view(var.step, parent)
        return self._views[var][1]

    def _one(self, x: Any) -> Any:
        if isinstance(x, Index):
            return sum((self._number(a.value.name) * k for a, k in x._terms.items()), x._constant)
        if isinstance(x, Condition):
            return self._number(x._value.name)
        if isinstance(x, Held):
            return with_words(x.weights, self.tile(x.words))
        return self.tile(x) if isinstance(x, Var) else x

    def value(self, recorded: Any) -> Any:
        return mapped(self._one, recorded)

    def when(self, step: Step, body: Any) -> None:
        condition = self.value(step.args[0])
        with at(step.place):
            if isinstance(condition, Condition):
                backend().when(condition, lambda: body(self.inside(step)))
            elif condition:
                body(self.inside(step))

    def repeat(self, step: Step, body: Any, is_reversed: bool = False) -> None:
        """``body`` takes the player for one iteration, and its number."""
        count, options = self.value(step.args)

        def iteration(number: Size) -> None:
            own = count - 1 - number if is_reversed else number
            body(self.inside(step, own), own)

        with at(step.place):
            if index.bounds(count)[1] > 0:
                backend().repeat(count, options._replace(stages=None), iteration)

    def play(self, steps: Sequence[Step], chosen: Collection[Step] | None = None) -> None:
        for step in steps:
            if step.name in (*VIEWS, "rule") or (chosen is not None and step not in chosen):
                continue
            if step.name == "repeat":
                self.repeat(step, lambda own, _, body=step.body: own.play(body, chosen))
            elif step.name == "when":
                self.when(step, lambda own, body=step.body: own.play(body, chosen))
            else:
                with at(step.place):
                    self._primitive(step, self.value(step.args))

    def _primitive(self, step: Step, args: Any) -> None:
        if step.name == "check":
            condition, message, shown, fault = args
            index.require(condition, message, *shown, fault=fault)
            return
        result = getattr(backend(), step.name)(*args)
        if step.result:
            self.tiles[step.result] = result
        elif step.symbol:
            self.numbers[step.symbol] = result
