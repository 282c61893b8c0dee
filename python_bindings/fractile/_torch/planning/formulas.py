"""Writes sizes, and the conditions on them, as the table that the runtime evaluates."""

import functools
from collections.abc import Collection, Iterable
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
}
# Whether each has its operands swapped, and its result negated. Sympy must not rewrite them, since
# it takes every size to be positive.
_RELATIONS = {
    sympy.Eq: (Formula.EQUAL, False, False),
    sympy.Ne: (Formula.EQUAL, False, True),
    sympy.Lt: (Formula.LESS, False, False),
    sympy.Ge: (Formula.LESS, False, True),
    sympy.Gt: (Formula.LESS, True, False),
    sympy.Le: (Formula.LESS, True, True),
}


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
        if type(x) in _RELATIONS:
            formula, is_swapped, is_negated = _RELATIONS[type(x)]
            holds = self._fold(formula, x.args[::-1] if is_swapped else x.args)
            return self._add(Size(Formula.EQUAL, holds, self.number(0))) if is_negated else holds
        if isinstance(x, sympy.Not):
            return self._fold(Formula.EQUAL, (x.args[0], 0))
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
        if isinstance(x, sympy.Eq | sympy.Ne):
            return f"{self._shown(x.lhs)} {x.rel_op} {self._shown(x.rhs)}"
        with sympy.evaluate(False):
            return str(x.xreplace(names))

    def _check(self, holds: int, symbols: Iterable[Any], why: str) -> None:
        listed = sorted(symbols, key=self._names.__getitem__)
        texts = [f"{', and ' * bool(i)}{self._names[own]} is " for i, own in enumerate(listed)]
        self.checks.append(Check(holds, [*texts, why], list(map(self.number, listed))))

    def require(self, condition: Any) -> None:
        """The symbols are taken to be positive, so only a condition that is left unevaluated is
        checked at 0."""
        if condition not in self._required and condition not in (True, sympy.true):
            self._required.add(condition)
            why = f", but the model was compiled for {self._shown(condition)}"
            self._check(self.number(condition), condition.free_symbols, why)

    def require_among(self, allowed: Collection[frozenset[Any]], symbols: Collection[Any]) -> None:
        """Those of the symbols that are below 2 must be one of these sets."""
        each = [
            self._fold(
                Formula.MULTIPLY,
                ((sympy.Lt if x in small else sympy.Ge)(x, 2, evaluate=False) for x in symbols),
            )
            for small in allowed
        ]
        holds = functools.reduce(lambda a, b: self._add(Size(Formula.MAX, a, b)), each)
        why = ", but with those sizes below 2 the module does not do what torch.export traced"
        self._check(holds, symbols, why)

    def require_at_least(self, size: Any, least: int) -> None:
        if not isinstance(size := plain(size), int):
            self.require(sympy.Ge(size, least, evaluate=False))
