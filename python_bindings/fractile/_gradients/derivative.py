"""A kernel's gradient as two programs, and the values that pass from the first to the second."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

from fractile._gradients.adjoints import Adjoints
from fractile._gradients.analysis import Analysis
from fractile._gradients.player import Player, at
from fractile._gradients.program import VIEWS, Program, Step, Var, mapped, vars_in, walk
from fractile._gradients.recorder import Recorder
from fractile._gradients.sweep import Sweep
from fractile._language.backend import backend
from fractile._language.calls import results_of
from fractile._language.elementwise import in_dtype
from fractile._language.index import Size
from fractile._language.tile import Tile, show
from fractile._types.dtypes import is_float, name_of, width_of
from fractile._types.errors import CompileError, Place

# These are computed again, where their operands are at hand.
_CHEAP = ("apply", "constant", "integers", "narrow", "index")


def _bytes(var: Var) -> str:
    sizes = [size for size in var.shape if isinstance(size, int)]
    rest = " times each dynamic size" * (len(sizes) < len(var.shape))
    count = math.prod(sizes) * width_of(var.dtype)
    return f"{name_of(var.dtype)}{show(var.shape)}, {count:,} bytes{rest}"


class Recording:
    """A kernel's function, on the active back end's tiles. Nothing of it runs."""

    def __init__(
        self, run: Callable[[list[Any]], object], values: Sequence[Any], place: Place
    ) -> None:
        if getattr(backend(), "follows_rules", False):
            raise CompileError._at(
                "a gradient has no gradient of its own",
                "Write the first derivative as a kernel, and differentiate that.",
            )
        recorder = Recorder(follows_rules=True)
        mirrors = mapped(recorder.mirror, list(values))
        self.arguments = mapped(recorder.var, mirrors)
        with recorder.recording():
            returned = run(mirrors)
            self.results: list[Var] = list(map(recorder.var, results_of(returned, place)))
        self.is_tuple, self.place = isinstance(returned, tuple | list), place
        self.program, self.given, self.sizes = (
            recorder.program,
            recorder.given,
            recorder.given_sizes,
        )


class Derivative:
    """``forward`` gives the results. ``backward`` takes their cotangents, and those of the written
    parameters if ``writes``, and gives the gradients of the ``wanted`` parameters."""

    def __init__(self, kernel: Recording, wanted: Sequence[Var], writes: bool) -> None:
        analysis, recorder = Analysis(kernel.program, wanted, kernel.results), Recorder(False)
        tiles = dict(
            zip(kernel.program.parameters, map(recorder.mirror, kernel.given), strict=True)
        )
        sizes = [
            tiles[kernel.program.parameters[owner[0]]].shape[owner[1]]
            if owner
            else recorder.mirror(size)
            for owner, size in zip(kernel.program.sizes, kernel.sizes, strict=True)
        ]
        written = [var for var in tiles if var.writes]
        ends = kernel.results + written * writes
        with recorder.recording(), at(kernel.place):
            tiles |= {} if writes else {var: +tiles[var] for var in written}
            player = Player(kernel.program, tiles, sizes)
            (sweep := Sweep(analysis, player, None)).forward()
            results, adjoints = list(map(player.tile, ends)), Adjoints(player)
            self._turn = recorder.add("rule", None, (), ()).number
            cotangents = list(map(recorder.placeholder, results))
            for var, g in zip(ends, cotangents, strict=True):
                adjoints.add(var, g if var.root in analysis.active else None)
            sweep.backward(adjoints)
            gradients = [in_dtype(adjoints.whole(var), var.dtype) for var in wanted]
        self.program: Program = recorder.program
        self.sizes = recorder.given_sizes
        self.results, self.cotangents, self.gradients = mapped(
            recorder.var, (results, cotangents, gradients)
        )
        # Whether each of the results, and of the written parameters, has a gradient.
        self.are_active = [var.root in analysis.active and is_float(var.dtype) for var in ends]
        costly = map(player.tile, analysis.costly_results(kernel.program.steps))
        self._kept = {var.root for var in (*map(recorder.var, costly), *self.results)}
        # What the second program reads of the first one's: parameters, results and others.
        self.saved: list[Var] = []
        self._second = self._live(self.gradients, self._is_at_hand)
        self._second |= {step for step in self._remarks() if self._is_explained(step)}

    def _remarks(self) -> Iterable[Step]:
        return (step for step in walk(self.program.steps) if step.name == "remark")

    def _is_explained(self, remark: Step) -> bool:
        return self._second.issuperset(remark.around)

    def _is_cheap(self, step: Step | None) -> bool:
        if not step or step.name not in _CHEAP or (step.result and step.result.writes):
            return False
        writes = (own for var in vars_in(step.args) for own in var.root.writes)
        return step.result not in self._kept and all(own.number < step.number for own in writes)

    def _is_at_hand(self, root: Var) -> bool:
        """Notes what the second program is given."""
        if root in self.cotangents:
            return True
        if (root.step and root.step.number > self._turn) or self._is_cheap(root.step):
            return False
        self.saved.append(root)
        return True

    def _live(
        self, needed: Any, is_given: Callable[[Var], bool], always: Iterable[Step] = ()
    ) -> set[Step]:
        live: set[Step] = set()
        seen: set[Var] = set()
        steps, values = list(always), [needed]
        while steps or values:
            if values:
                roots, sources = self.program.needs(values.pop())
                steps += sorted(sources, key=lambda step: step.number)
                for root in (own for own in roots if own not in seen):
                    seen.add(root)
                    steps += [] if is_given(root) else [*filter(None, [root.step]), *root.writes]
            elif (step := steps.pop()) not in live:
                live.add(step)
                steps += step.around
                values.append(step.args)
        return live

    def _explain(self) -> None:
        for var in self.saved:
            if var.step:
                backend().remark(f"saved for the gradient: {_bytes(var)}", var.step.place)
        for step in self.program.steps:
            is_again = step.number < self._turn and step in self._second and step.name not in VIEWS
            if is_again and step.result and step.result.shape:
                backend().remark(f"recomputed for the gradient: {_bytes(step.result)}", step.place)

    def forward(self, given: Sequence[Tile], results: Collection[Var]) -> Player:
        """Computes these, and what is saved. Its checks stay, and its writes to parameters."""
        player = Player(
            self.program, dict(zip(self.program.parameters, given, strict=True)), self.sizes
        )
        first = [step for step in self.program.steps if step.number < self._turn]
        checks = [step for step in walk(first) if step.name == "check"]
        needed = [*results, *self.saved, *(var for var in self.program.parameters if var.writes)]
        self._explain()
        player.play(first, self._live(needed, lambda _: False, checks))
        return player

    def backward(
        self, saved: Sequence[Tile], cotangents: Sequence[Tile], sizes: Sequence[Size]
    ) -> list[Tile]:
        tiles = dict(zip([*self.saved, *self.cotangents], [*saved, *cotangents], strict=True))
        (player := Player(self.program, tiles, sizes)).play(self.program.steps, self._second)
        return list(map(player.tile, self.gradients))
