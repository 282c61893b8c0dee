"""What a loop that carries state writes down, so that it can be run backwards."""

import math

from fractile._gradients.analysis import Analysis
from fractile._gradients.player import Player
from fractile._gradients.program import Step, Var
from fractile._language.backend import backend
from fractile._language.index import Size, bounds
from fractile._language.tile import Tile

# A size that varies from one iteration to the next has room for its greatest value, up to this.
_MOST_ROOM = 4096
# A product is logged, and not computed again, if it is at most so many times the state.
_MOST_SHARE = 8


def _nominal(var: Var) -> int:
    return math.prod(min(bounds(size)[1], _MOST_ROOM) for size in var.shape)


class History:
    """Before each write the part that it replaces, or else all the root as an iteration starts."""

    def __init__(self, analysis: Analysis, player: Player, loop: Step, carried: list[Var]) -> None:
        self._program, self._loop = analysis.program, loop
        self._whole: list[Var] = []
        self._moves: list[Step] = []
        for root in carried:
            writes = analysis.writes_in(loop, root)
            if all(self._can_log_part(step) for step in writes):
                self._moves += writes
            else:
                self._whole.append(root)
        self._moves.sort(key=lambda step: step.number)
        state = [*self._whole, *(step.args[1] for step in self._moves)]
        self._allowance = _MOST_SHARE * sum(map(_nominal, state))
        self._results = list(filter(self.can_afford, analysis.costly_results(loop.body)))
        keys: list[Step | Var] = [*self._whole, *self._moves, *self._results]
        self._logs = {key: self._allocate(player, self._var(key)) for key in keys}

    @staticmethod
    def _var(key: Step | Var) -> Var:
        return key if isinstance(key, Var) else key.args[1]

    @property
    def logged_in_parts(self) -> list[Var]:
        return list(dict.fromkeys(step.args[1].root for step in self._moves))

    def can_afford(self, var: Var) -> bool:
        """To write it down in each iteration."""
        return self._has_room(var) and 0 < _nominal(var) <= self._allowance

    def _has_room(self, var: Var) -> bool:
        varying = [size for size in var.shape if self._program.varies_in(self._loop, size)]
        return self.is_at_hand(var.shape) and all(bounds(own)[1] <= _MOST_ROOM for own in varying)

    def is_at_hand(self, value: object) -> bool:
        """Before anything of an iteration has run."""
        return not any(map(self._loop.holds, self._program.needs(value)[1]))

    def _can_log_part(self, move: Step) -> bool:
        dest = move.args[1]
        is_direct = move.around[-1] is self._loop
        return (
            is_direct and dest.parent is not None and self.is_at_hand(dest) and self._has_room(dest)
        )

    def _allocate(self, player: Player, var: Var) -> Tile:
        varies = self._program.varies_in
        room = [bounds(size)[1] if varies(self._loop, size) else size for size in var.shape]
        return backend().empty(player.value((self._loop.args[0], *room)), var.dtype)

    def _entry(self, player: Player, number: Size, key: Step | Var) -> Tile:
        varies = self._program.varies_in
        sizes = (size if varies(self._loop, size) else None for size in self._var(key).shape)
        return self._logs[key][(number, *map(slice, player.value(tuple(sizes))), ...)]

    def play_and_log(self, player: Player, number: Size) -> None:
        def log(key: Step | Var) -> None:
            backend().move(player.tile(self._var(key)), self._entry(player, number, key))

        for root in self._whole:
            log(root)
        for step in self._loop.body:
            if step in self._logs:
                log(step)
            player.play([step])
            if step.result in self._results:
                log(step.result)

    def undo_parts(self, player: Player, number: Size) -> None:
        for step in reversed(self._moves):
            backend().move(self._entry(player, number, step), player.tile(step.args[1]))

    def rewind(self, player: Player, number: Size) -> dict[Var, Tile]:
        """To the start of an iteration, from its end. Gives the results that were logged."""
        for root in self._whole:
            player.tiles[root] = +self._entry(player, number, root)
        self.undo_parts(player, number)
        return {var: self._entry(player, number, var) for var in self._results}

    def explain(self) -> None:
        how = "backwards, from the state that it saved" if self._logs else "in any order"
        backend().remark(f"the gradient runs this loop again, {how}", self._loop.place)
