"""The back end that writes a program. It is a tracer, whose text is dropped."""

import copy
import dataclasses
import functools
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from fractile import _core
from fractile._gradients.program import Program, Step, Var, leaves, mapped, vars_in
from fractile._guards.reads import Reads
from fractile._language.backend import (
    LoopOptions,
    Rule,
    active_backend,
    backend,
    from_another_kernel,
)
from fractile._language.index import Atom, Condition, Index, Size, bounds
from fractile._language.integers import RunTimeInt
from fractile._language.tile import Tile, Weights
from fractile._trace.builder import Scope, Value
from fractile._trace.indices import IndexWriter
from fractile._trace.tracer import Tracer
from fractile._types.errors import CompileError, Place, source_place, user_place

_PRIMITIVES = (
    *("apply", "reduce", "scan", "sort", "constant", "narrow", "matmul", "move", "empty"),
    *("integers", "subscript", "permute", "broadcast", "reshape", "unfold", "index"),
)


class Held:
    """Quantised weights among the arguments of a rule."""

    def __init__(self, weights: Any, words: Var) -> None:
        self.weights, self.words = weights, words


def with_words(weights: Any, words: Tile) -> Any:
    own = copy.copy(weights)
    own._words = words
    return own


def with_flags(tile: Tile, like: Tile) -> Tile:
    """With what decides how it promotes."""
    tile._is_number, tile._is_weak = like._is_number, like._is_weak
    tile._is_computed = like._is_computed
    return tile


class _Symbols(IndexWriter):
    def __init__(self, recorder: "Recorder") -> None:
        super().__init__(recorder)
        self._recorder = recorder

    def _noted(self, value: Value, *definition: Any) -> Value:
        self._recorder.program.symbols[value.name] = definition
        return value

    def calculate(self, op: str, a: Size, b: Size) -> Value:
        return self._noted(super().calculate(op, a, b), op, a, b)

    def compare(self, predicate: str, a: Size, b: Size) -> Value:
        return self._noted(super().compare(predicate, a, b), predicate, a, b)

    def truth(self, holds: bool) -> Value:
        return self._noted(super().truth(holds), "and", holds, True)

    def logical(self, op: str, a: Value, b: Value) -> Value:
        return self._noted(super().logical(op, a, b), op, Condition(a), Condition(b))

    def as_index(self, condition: Value) -> Value:
        return self._noted(super().as_index(condition), "muli", Condition(condition), 1)

    def check(self, condition: Value, message: str, shown: Sequence[Size], fault: str) -> None:
        self._recorder.add("check", Condition(condition), message, tuple(shown), fault)


class Recorder(Tracer):
    """It ``follows_rules`` while it records what is to be differentiated."""

    def __init__(self, follows_rules: bool) -> None:
        outer = backend("a gradient")
        reads = outer.reads if isinstance(outer, Tracer) else Reads(mapped, {})
        super().__init__(user_place(), reads, sys._getframe(1))
        self.target_kind, self.follows_rules, self._outer = outer.target_kind, follows_rules, outer
        self.program = Program()
        # The caller's own, for each of `program.parameters` and of `program.sizes`.
        self.given: list[Tile] = []
        self.given_sizes: list[Size] = []
        self._mirrors: dict[object, Size] = {}
        self._vars: dict[int, Var] = {}
        self._around: list[Step] = []
        self._count = self._depth = self._rules = 0

    @contextmanager
    def recording(self) -> Iterator[None]:
        token = active_backend.set(self)
        try:
            yield
        finally:
            active_backend.reset(token)
        if self.refusal:
            raise self.refusal
        self.require_innermost(self.scopes[0])

    def _mirror_size(self, size: Size, owner: tuple[int, int] | None) -> Size:
        if type(size) is int:
            return size
        key = (*size._terms.items(), size._constant) if isinstance(size, Index) else object()
        if key not in self._mirrors:
            unknown = 0 if owner else 1 - _core.SIZE_LIMIT, _core.SIZE_LIMIT - 1
            atom = Atom(self.new_value(), *(bounds(size) if isinstance(size, Index) else unknown))
            self.program.symbols[atom.value.name] = len(self.given_sizes)
            self.program.sizes.append(owner)
            self.given_sizes.append(size)
            self._mirrors[key] = Index({atom: 1})
        return self._mirrors[key]

    def mirror(self, x: Any) -> Any:
        """What stands here for an argument from the back end outside."""
        if isinstance(x, Weights):
            return with_words(x, self.mirror(x._words))  # type: ignore[attr-defined]
        if isinstance(x, Index | RunTimeInt):
            return self._mirror_size(x, None)
        if not isinstance(x, Tile):
            return x
        number = len(self.given)
        shape = tuple(self._mirror_size(n, (number, axis)) for axis, n in enumerate(x.shape))
        tile = dataclasses.replace(x, _shape=shape)
        tile._value = self.new_value()._replace(pitches=tuple(self._outer.pitches(x)))
        self.given.append(x)
        self.program.parameters.append(self._define(tile, None))
        return tile

    def placeholder(self, like: Tile) -> Tile:
        """A tile that whoever plays the program will give."""
        tile = Tile(self.new_value(), like.shape, like.dtype)
        self._define(tile, None)
        return tile

    def _define(self, tile: Tile, step: Step | None) -> Var:
        # Equal constants share a value, and each needs a `Var` in its own scope.
        tile._value = tile._value._replace()
        var = self._vars[id(tile._value)] = Var(dataclasses.replace(tile), step)
        return var

    def var(self, x: Any) -> Any:
        if isinstance(x, Weights):
            return Held(x, self.var(x._words))  # type: ignore[attr-defined]
        if not isinstance(x, Tile):
            return x
        if id(x._value) not in self._vars:
            raise from_another_kernel("this tile")
        return self._vars[id(x._value)]

    def add(self, name: str, *args: Any, place: Place | None = None) -> Step:
        """A primitive that another one calls is left out."""
        where = place or self.fixed_place or source_place()
        step = Step(
            name,
            () if self._depth else mapped(self.var, args),
            where,
            self._count,
            (*self._around,),
            self._rules > 0,
        )
        self._count = step.end = self._count + 1
        if not self._depth and not self.is_repeat:
            (self._around[-1].body if self._around else self.program.steps).append(step)
            if name == "move":
                step.args[1].root.writes.append(step)
        return step

    def _primitive(self, name: str, *args: Any, **last: Any) -> Any:
        args = (*args, *last.values())
        self._depth += 1
        try:
            result = getattr(super(), name)(*args)
        finally:
            self._depth -= 1
        is_same = (
            isinstance(result, Tile)
            and isinstance(args[0], Tile)
            and result._value is args[0]._value
        )
        if self._depth or is_same:
            return result
        step = self.add(name, *args)
        if isinstance(result, Tile):
            step.result = self._define(result, step)
        elif isinstance(result, Index):
            self._name(step, next(iter(result._terms)).value)
        return result

    def _name(self, step: Step, value: Value) -> None:
        step.symbol = value.name
        if not self.is_repeat:
            self.program.symbols[value.name] = step

    def symbols(self, what: str) -> IndexWriter:
        return _Symbols(self)

    def place(self, x: Tile, buffer: str) -> None:
        pass

    def remark(self, text: str, place: Place) -> None:
        self.add("remark", text, place)

    def open_loop(self, scope: Scope, count: Size, options: LoopOptions) -> Index:
        step = self.add("repeat", count, options, place=scope.place)
        self._around.append(step)
        number = super().open_loop(scope, count, options)
        self._name(step, next(iter(number._terms)).value)
        return number

    def close_scope(self, scope: Scope) -> list[str]:
        lines = super().close_scope(scope)
        self._around.pop().end = self._count
        return lines

    def when(self, condition: Any, body: Callable[[], None]) -> None:
        if isinstance(condition, Tile):
            condition = self.index(condition.astype("bool").astype("int32"), saturate=True)
        test = condition != 0 if isinstance(condition, Index) else condition
        self._around.append(self.add("when", test))
        super().when(test, body)

    def by_rule(self, run: Callable[[], Any], args: Sequence[Any], rule: Rule) -> Any:
        if not self.follows_rules or self._rules:
            return run()
        start = self._count
        self._rules += 1
        returned, roots = run(), []

        def owned(x: Any) -> Any:
            """A root that the call made, and that no other result has."""
            if not isinstance(x, Tile):
                return x
            var = self.var(x)
            if var.parent or not var.step or var.step.number < start or var in roots:
                x = with_flags(self.apply("copy", [(x, x.dtype)], x.shape, x.dtype), x)
            roots.append(self.var(x))
            return x

        returned = mapped(owned, returned)
        self._rules -= 1
        given = mapped(self.var, args)
        if any(own.root.writes and own.root.writes[-1].number >= start for own in vars_in(given)):
            raise CompileError._at(
                "a kernel that has a rule for its gradient cannot write to its arguments",
                "Return its results.",
            )
        for x in leaves(args):
            if isinstance(x, Tile):
                with_flags(self.var(x).tile, x)
        self.add("rule", rule, args, returned)
        return returned


for _name in _PRIMITIVES:
    setattr(Recorder, _name, functools.partialmethod(Recorder._primitive, _name))
