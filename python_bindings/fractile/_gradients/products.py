"""The gradients of the products by fixed weights in a loop that carries state.

Each iteration would add a thin product to all of the weights' gradient. It writes down the two
factors, and one deep product follows the loop. So does one for the loop's inputs, which no
iteration waits for.
"""

from dataclasses import dataclass

from fractile._gradients import rules
from fractile._gradients.adjoints import Adjoints
from fractile._gradients.analysis import Analysis
from fractile._gradients.history import History
from fractile._gradients.player import Player, at
from fractile._gradients.program import READ_ONLY, Step, Var
from fractile._language.backend import backend
from fractile._language.index import Size
from fractile._language.tile import Tile
from fractile._types.dtypes import DataType, working_dtype

# Products with more rows than this are deep enough by themselves.
_MOST_ROWS = 64


@dataclass
class _Product:
    """As ``rows @ weights``. One whose weights are on the left ``is_turned``."""

    rows: Var
    weights: Var
    is_turned: bool
    # Of the rows, and of the result's gradient.
    row_log: Tile
    log: Tile
    # That gradient, in the iteration.
    g: Tile | None = None

    def turned(self, x: Tile) -> Tile:
        return x.T if self.is_turned else x


class LateProducts:
    def __init__(self, analysis: Analysis, history: History, player: Player, loop: Step) -> None:
        """``player`` has the tiles as the loop saw them, since later steps may overwrite them."""
        self._analysis, self._history, self._player, self._loop = analysis, history, player, loop
        self._products: dict[Step, _Product] = {}
        for step in loop.body:
            if step.name == "matmul" and step.result and analysis.is_active(step):
                a, b, _ = step.args
                self._consider(step, step.result, a, b, False)
                self._consider(step, step.result, b, a, True)

    def _is_input(self, var: Var) -> bool:
        """Whether it is a part of a tile from outside, which the loop only reads."""
        loop = self._loop
        return (
            not loop.holds(var.root.step)
            and not self._analysis.writes_in(loop, var.root)
            and not any(view.name in READ_ONLY for view in filter(loop.holds, var.chain()))
            and self._history.is_at_hand(var)
        )

    def _consider(self, step: Step, y: Var, rows: Var, weights: Var, is_turned: bool) -> None:
        def log(var: Var, dtype: DataType) -> Tile:
            shape = self._loop.args[0], *var.shape[:: -1 if is_turned else 1]
            return backend().empty(self._player.value(shape), dtype)

        fixed = rows.shape, [view.args for view in weights.chain()]
        if (
            len(weights.shape) == 2
            and self._is_input(weights)
            and not self._analysis.program.varies_in(self._loop, fixed)
            and not (isinstance(count := rows.shape[is_turned], int) and count > _MOST_ROWS)
            and all(map(self._history.can_afford, (rows, y)))
            and step not in self._products
        ):
            logs = log(rows, rows.dtype), log(y, working_dtype(y.dtype))
            self._products[step] = _Product(rows, weights, is_turned, *logs)

    def put_off(self, step: Step, iteration: Player, g: Tile, operands: list[Tile]) -> list[Var]:
        """Gives the operands of a step whose gradients will follow the loop."""
        if not (own := self._products.get(step)):
            return []
        number = iteration.numbers[str(self._loop.symbol)]
        # The terms of a sum have one gradient.
        for other in self._products.values():
            if other.g is g and other.is_turned == own.is_turned:
                own.log = other.log
                break
        else:
            own.log[number] = own.turned(g)
        own.row_log[number], own.g = own.turned(operands[own.is_turned]), g
        return [own.weights, *filter(self._is_input, [own.rows])]

    def _finish(self, own: _Product, adjoints: Adjoints) -> None:
        weights, active = own.turned(self._player.tile(own.weights)), self._analysis.active

        def gradient(side: int) -> Tile:
            return rules.of_matmul(own.log, own.row_log, weights, side, weights.shape)

        def add(iteration: Player, number: Size) -> None:
            Adjoints(iteration, adjoints).add(own.rows, own.turned(of_rows[number]))

        if own.weights.root in active:
            adjoints.add(own.weights, own.turned(gradient(1)))
        if own.rows.root in active and self._is_input(own.rows):
            of_rows = gradient(0)
            self._player.repeat(self._loop, add)

    def finish(self, adjoints: Adjoints) -> None:
        for step, own in self._products.items():
            if own.g is not None:
                with at(step.place):
                    self._finish(own, adjoints)
