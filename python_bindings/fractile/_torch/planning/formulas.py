"""Writes sizes, and the conditions on them, as the table that the runtime evaluates."""

import functools
from collections.abc import Iterable
from typing import Any

import sympy
from torch.utils._sympy import functions

from fractile._models.schedule import Check, Formula, Size
from fractile._torch.graph.nodes import Argument, Node, UnsupportedError
from fractile._torch.graph.sizes import plain

_FOLDS = {
    **dict.fromkeys([sympy.Add], Formula.ADD),
    **dict.fromkeys([sympy.Mul, sympy.And], Formula.MULTIPLY),
    **dict.fromkeys([sympy.Min, functions.Min], Formula.MIN),
    **dict.fromkeys([sympy.Max, functions.Max, sympy.Or], Formula.MAX),
    **dict.fromkeys([functions.FloorDiv, functions.CleanDiv], Formula.DIVIDE),
    **dict.fromkeys([sympy.Eq], Formula.EQUAL),
    **dict.fromkeys([sympy.Lt], Formula.LESS),
}
_NEGATIONS = {sympy.Ne: sympy.Eq, sympy.Ge: sympy.Lt, sympy.Le: sympy.Gt}


class Formulas:
    def __init__(self, arguments: list[Argument]) -> None:
        self.sizes: list[Size] = []
        self.checks: list[Check] = []
        self._numbers: dict[Any, int] = {}
        self._required: set[Any] = set()
        # How a message names each symbol.
        self._names: dict[Any, str] = {}
        given = []
        for i, (name, value) in enumerate(arguments):
            if isinstance(value, Node):
                given += [
                    (size, Size(Formula.AXIS, i, axis), f"axis {axis} of '{name}'")
                    for axis, size in enumerate(value.shape)
                    if not isinstance(size, int)
                ]
            else:
                given.append((value, Size(Formula.VALUE, i), f"'{name}'"))
        for expected, size, name in sorted(given, key=lambda own: not own[0].is_Symbol):
            self._bind(expected, self._add(size), name)

    def _add(self, size: Size) -> int:
        if size not in self._numbers:
            self._numbers[size] = len(self.sizes)
            self.sizes.append(size)
        return self._numbers[size]

    def _bind(self, expected: Any, actual: int, name: str) -> None:
        """The first size that is linear in a symbol gives it its value."""
        unknown = [own for own in expected.free_symbols if own not in self._names]
        if len(unknown) == 1:
            shift, term = expected.as_independent(unknown[0], as_Add=True)
            factor, symbol = term.as_coeff_Mul()
            if symbol == unknown[0]:
                rest = self._add(Size(Formula.ADD, actual, self.number(-shift)))
                self._numbers[symbol] = self._add(Size(Formula.DIVIDE, rest, self.number(factor)))
                self._names[symbol] = name if expected == symbol else f"a factor of {name}"
        if not unknown or not expected.is_Symbol:
            holds = self._add(Size(Formula.EQUAL, actual, wanted := self.number(expected)))
            texts = [f"{name} is ", ", and must be ", f", as {self._shown(expected)} is"]
            self.checks.append(Check(holds, texts, [actual, wanted]))

    def _fold(self, formula: Formula, terms: Iterable[Any]) -> int:
        return functools.reduce(
            lambda a, b: self._add(Size(formula, a, b)), map(self.number, terms)
        )

    def _compute(self, x: Any) -> int:
        if isinstance(x, int | sympy.Integer | sympy.logic.boolalg.BooleanAtom):
            return self._add(Size(Formula.CONSTANT, int(bool(x) if x in (True, False) else x)))
        if x.is_Mul and (fraction := x.as_numer_denom())[1] != 1:
            return self._fold(Formula.DIVIDE, fraction)
        if type(x) in _FOLDS:
            return self._fold(_FOLDS[type(x)], x.args)
        if isinstance(x, sympy.Gt):
            return self._fold(Formula.LESS, x.args[::-1])
        if type(x) in _NEGATIONS or isinstance(x, sympy.Not):
            opposite = _NEGATIONS[type(x)](*x.args) if type(x) in _NEGATIONS else x.args[0]
            return self._fold(Formula.EQUAL, (opposite, 0))
        if isinstance(x, sympy.Mod | functions.Mod | functions.PythonMod):
            a, b = x.args
            return self.number(a - b * functions.FloorDiv(a, b))
        if isinstance(x, sympy.Pow | functions.PowByNatural) and x.args[1].is_Integer:
            return self._fold(Formula.MULTIPLY, [x.args[0]] * int(x.args[1]))
        if isinstance(x, sympy.Piecewise) and len(x.args) == 2:
            (first, condition), (second, _) = x.args
            change = self._fold(Formula.MULTIPLY, (condition, first - second))
            return self._add(Size(Formula.ADD, change, self.number(second)))
        raise UnsupportedError(f"the size {x} does not follow from the inputs' shapes")

    def number(self, size: Any) -> int:
        """Its place in the table. A condition is 1 or 0."""
        if size not in self._numbers:
            self._numbers[size] = self._compute(size)
        return self._numbers[size]

    def _shown(self, x: Any) -> str:
        names = {own: sympy.Symbol(self._names.get(own, str(own))) for own in x.free_symbols}
        with sympy.evaluate(False):
            return str(x.xreplace(names))

    def require(self, condition: Any) -> None:
        """The symbols are taken to be positive, so only a condition that is left unevaluated is
        checked at 0."""
        if condition in self._required or condition in (True, sympy.true):
            return
        self._required.add(condition)
        symbols = sorted(condition.free_symbols, key=str)
        texts = [f"{', and ' * bool(i)}{self._names.get(own)} is " for i, own in enumerate(symbols)]
        texts.append(f", but the model was compiled for {self._shown(condition)}")
        self.checks.append(Check(self.number(condition), texts, list(map(self.number, symbols))))

    def require_at_least(self, size: Any, least: int) -> None:
        if not isinstance(size := plain(size), int):
            self.require(sympy.Ge(size, least, evaluate=False))
