"""What a program's gradient has to follow, and what its loops carry."""

import enum
from collections.abc import Collection, Iterator
from typing import Any

from fractile._gradients.program import VIEWS, Program, Step, Var, vars_in, walk
from fractile._language.index import Index, bounds
from fractile._types.errors import CompileError

# Their gradients need no operand, and those of the last two only the result.
_LINEAR = ("add", "sub", "neg", "copy", "convert")
_BY_RESULT = ("tanh", "exp")


class Use(enum.Enum):
    """How a loop uses a root that it writes."""

    # Each iteration keeps to its own part of it, or only adds to it.
    APART = enum.auto()
    CARRIED = enum.auto()


def _spelling(x: Any) -> Any:
    """Equal for views and indices that are the same."""
    if isinstance(x, Index):
        return frozenset((atom.value.name, k) for atom, k in x._terms.items()), x._constant
    if isinstance(x, Var):
        return x.root, *map(_view_spelling, x.chain())
    return x


def _view_spelling(step: Step) -> Any:
    def flat(x: Any) -> Any:
        if isinstance(x, slice):
            return "slice", flat((x.start, x.stop, x.step))
        return tuple(map(flat, x)) if isinstance(x, tuple | list) else _spelling(x)

    return step.name, flat(step.args[1:])


class Analysis:
    def __init__(self, program: Program, wanted: Collection[Var], results: list[Var]) -> None:
        self.program, steps = program, list(walk(program.steps))
        self._users: dict[Var, list[Step]] = {}
        for step in steps:
            for var in vars_in(step.args) if step.name not in VIEWS else ():
                self._users.setdefault(var.root, []).append(step)
        self._results = {var.root for var in results}
        self._refuse_stale_reshapes(steps)
        # For each move that is `dest += term` or `dest -= term`, the term and its sign.
        self.terms = {step: term for step in steps if (term := self._term_of(step, steps))}
        self._sums = {step.args[0].step for step in self.terms}
        # The roots that depend on what is wanted, and those of them that do so from the start.
        self.active, self._born_active = set(wanted), set(wanted)
        while self._spread(steps):
            pass

    def _refuse_stale_reshapes(self, steps: list[Step]) -> None:
        """A reshape may be a copy, which later writes do not reach."""
        for step in (own for own in steps if own.name not in VIEWS):
            for view in (own for var in vars_in(step.args) for own in var.chain()):
                source = view.args[0]
                is_dense = not source.parent and source.step and len(source.step.args) != 3
                if view.name != "reshape" or is_dense:
                    continue
                end = next((own.end for own in step.around if own not in view.around), step.number)
                if any(view.number < own.number < end for own in source.root.writes):
                    raise CompileError._at(
                        "this reads a reshape of a tile that was written after the reshape, which "
                        "has no gradient",
                        "Reshape it after the write, or copy it with +x.",
                        step.place,
                    )

    def _term_of(self, step: Step, steps: list[Step]) -> tuple[Any, int] | None:
        if step.name != "move" or step.is_covered:
            return None
        source, dest = step.args
        own = source.step
        if not own or own.name != "apply" or own.args[0] not in ("add", "sub") or own.is_covered:
            return None
        if self._users[source] != [step] or source in self._results or own.around != step.around:
            return None
        if any(other.name == "move" for other in steps if own.number < other.number < step.number):
            return None
        operands = [x for x, _ in own.args[1]]
        for i in (0, 1)[: 1 + (own.args[0] == "add")]:
            if isinstance(operands[i], Var) and _spelling(operands[i]) == _spelling(dest):
                return operands[1 - i], 1 if own.args[0] == "add" else -1
        return None

    def reads(self, step: Step) -> list[Var]:
        """Not what it writes, nor what it only adds to."""
        if step in self._sums:
            return []
        if step.name == "move":
            return vars_in(self.terms[step] if step in self.terms else step.args[0])
        return (
            []
            if step.name in VIEWS
            else vars_in(step.args[:2] if step.name == "rule" else step.args)
        )

    @staticmethod
    def _made(step: Step) -> list[Var]:
        if step.name == "rule":
            return vars_in(step.args[2])
        return [step.args[1].root] if step.name == "move" else vars_in(step.result)

    def _spread(self, steps: list[Step]) -> bool:
        count = len(self.active)
        for step in steps:
            if not step.is_covered and any(var.root in self.active for var in self.reads(step)):
                self.active.update(self._made(step))
                self._born_active.update(self._made(step) if step.name != "move" else ())
        return len(self.active) > count

    def is_active(self, step: Step) -> bool:
        """Whether it has any part in the gradient."""
        if step.is_covered or step in self._sums:
            return False
        return any(var.root in self.active for var in self._made(step)) or any(
            map(self.is_active, step.body)
        )

    def outer_roots(self, region: Step) -> list[Var]:
        """Those that a body reads or writes, and that are made outside it."""
        roots = (var.root for step in walk(region.body) for var in vars_in(step.args))
        return [root for root in dict.fromkeys(roots) if not region.holds(root.step)]

    @staticmethod
    def writes_in(region: Step, root: Var) -> list[Step]:
        return list(filter(region.holds, root.writes))

    def reads_in(self, region: Step, root: Var) -> list[Var]:
        steps = filter(region.holds, self._users.get(root, ()))
        found = [var for step in steps for var in self.reads(step) if var.root is root]
        moves = (step for step in self.terms if region.holds(step))
        return found + [var for step in moves for var in self.reads(step) if var.root is root]

    def _owned_intervals(self, loop: Step, var: Var) -> Iterator[Any]:
        """The spelling of each interval of an axis that no other iteration has."""
        for step in var.chain():
            if step.name == "subscript":
                for axis, entry in enumerate(own for own in step.args[1] if own is not None):
                    start = entry.start if isinstance(entry, slice) else entry
                    length = self._length(entry)
                    if isinstance(start, Index) and length and self._pace(loop, start) >= length:
                        yield _spelling(step.args[0]), axis, _spelling(start)
            if step.name not in ("subscript", "permute") or self.program.varies_in(loop, step.args):
                return

    def _length(self, entry: Any) -> int | None:
        if not isinstance(entry, slice):
            return 1
        if entry.step < 1 or entry.start is None or entry.stop is None:
            return None
        stops = [entry.stop]
        if isinstance(entry.stop, Index) and not entry.stop._constant:
            [(atom, factor), *others] = entry.stop._terms.items()
            own = self.program.symbols[atom.value.name]
            if factor == 1 and not others and isinstance(own, tuple) and own[0] == "minsi":
                stops += own[1:]
        return max(min(bounds(stop - entry.start)[1] for stop in stops), 1)

    def _pace(self, loop: Step, start: Index) -> int:
        """How far it moves from one iteration to the next, if that is a constant."""
        rest = {atom: k for atom, k in start._terms.items() if atom.value.name != loop.symbol}
        paces = [abs(k) for atom, k in start._terms.items() if atom not in rest]
        return 0 if self.program.varies_in(loop, Index(rest)) else sum(paces)

    def _are_apart(self, loop: Step, tiles: list[Var]) -> bool:
        return bool(set.intersection(*(set(self._owned_intervals(loop, var)) for var in tiles)))

    def use_of(self, loop: Step, root: Var) -> Use:
        writes, reads = self.writes_in(loop, root), self.reads_in(loop, root)
        only_adds = not reads and all(step in self.terms for step in writes)
        is_apart = only_adds or self._are_apart(loop, reads + [step.args[1] for step in writes])
        return Use.APART if is_apart else Use.CARRIED

    def replaces_nothing(self, move: Step) -> bool:
        """Whether all that it overwrites is without a gradient, so that none need be cleared."""
        root = move.args[1].root
        if root in self._born_active or root.writes[0] is not move:
            return False
        loops = (own for own in move.around if own.name == "repeat" and not own.holds(root.step))
        return all(
            self._are_apart(loop, [step.args[1] for step in self.writes_in(loop, root)])
            for loop in loops
        )

    def costly_results(self, steps: list[Step]) -> list[Var]:
        """What is kept of each product of a block, in place of computing it again: the last value
        on the way from it that no gradient needs an operand of."""
        found: dict[Var, None] = {}
        for var in (step.result for step in steps if step.name == "matmul" and step.result):
            while len(users := self._users.get(var, [])) == 1 and not var.writes:
                own = users[0]
                function = own.args[0] if own.name == "apply" and own in steps else None
                if function not in (*_LINEAR, *_BY_RESULT) or not own.result or own in self._sums:
                    break
                var = own.result
                if function in _BY_RESULT:
                    break
            found[var] = None
        return list(found)
