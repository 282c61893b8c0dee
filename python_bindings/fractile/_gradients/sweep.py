"""Plays a block forward, keeping all that its gradient might need, and then backward.

What turns out not to be needed is pruned afterwards, so no rule has to say what it reads.
"""

import functools
from collections.abc import Callable
from typing import Any

from fractile._gradients import rules
from fractile._gradients.adjoints import Adjoints, holder_of, is_part, is_stable, summed_to
from fractile._gradients.analysis import Analysis, Use
from fractile._gradients.history import History
from fractile._gradients.player import Player, at
from fractile._gradients.products import LateProducts
from fractile._gradients.program import READ_ONLY, VIEWS, Step, Var, mapped, vars_in, walk
from fractile._gradients.recorder import with_flags
from fractile._language.elementwise import in_dtype
from fractile._language.index import Size, require_equal
from fractile._language.sizes import can_broadcast, is_one
from fractile._language.tile import Tile, show
from fractile._types.dtypes import is_float, working_dtype
from fractile._types.errors import CompileError

_Backward = Callable[[Adjoints], None]


def _wide(x: Any, dtype: Any) -> Any:
    if not isinstance(x, Tile):
        return x
    return in_dtype(x, working_dtype(dtype) if is_float(dtype) else dtype)


def _only_gains_a_batch(view: Var) -> bool:
    """Whether it is one matrix, broadcast along new axes alone."""
    if not view.parent or not view.step or view.step.name != "broadcast":
        return False
    shape = view.parent.shape
    return len(shape) == 2 < len(view.shape) and all(
        is_one(own) == is_one(size) for own, size in zip(shape, view.shape[-2:], strict=True)
    )


class Sweep:
    def __init__(
        self,
        analysis: Analysis,
        player: Player,
        region: Step | None,
        known: dict[Var, Tile] | None = None,
        late: LateProducts | None = None,
    ) -> None:
        """``known`` has results that need not be computed again."""
        self._analysis, self._player, self._region = analysis, player, region
        self._known, self._late = known or {}, late
        self._backward: list[tuple[Step, _Backward]] = []

    def forward(self) -> None:
        for step in self._region.body if self._region else self._analysis.program.steps:
            if self._analysis.is_active(step):
                with at(step.place):
                    name = "view" if step.name in VIEWS else step.name
                    self._backward.append((step, getattr(self, f"_{name}", self._computed)(step)))
            else:
                self._play(step)

    def backward(self, adjoints: Adjoints) -> None:
        for step, run in reversed(self._backward):
            with at(step.place):
                run(adjoints)

    def _play(self, step: Step) -> None:
        if step.result in self._known:
            self._player.tiles[step.result] = +self._known[step.result]
        elif step.name != "check" or not self._region:
            self._player.play([step])

    def _is_written(self, root: Var, first: int) -> bool:
        """From this step to the end of the block."""
        end = self._region.end if self._region else float("inf")
        return any(first <= step.number < end for step in root.writes)

    def _kept(self, x: Any, first: int) -> Any:
        """Its value now, which the steps from ``first`` on leave alone."""
        if not isinstance(x, Var) or not self._is_written(x.root, first):
            return self._player.value(x)
        if x.step and x.step.name in READ_ONLY:
            return self._player.view(x.step, self._kept(x.parent, first))
        return +self._player.tile(x)

    def _is_wanted(self, x: Any) -> bool:
        return isinstance(x, Var) and x.root in self._analysis.active

    def _view(self, step: Step) -> _Backward:
        view = step.result
        return lambda adjoints: adjoints.pass_on(view) if view and step.name in READ_ONLY else None

    def _move(self, step: Step) -> _Backward:
        self._play(step)
        (source, dest), term = step.args, self._analysis.terms.get(step)

        def backward(adjoints: Adjoints) -> None:
            if (g := adjoints.read(dest)) is None:
                return
            if not term and not self._analysis.replaces_nothing(step):
                adjoints.clear(dest)
            own, sign = term or (source, 1)
            if self._is_wanted(own):
                adjoints.add(own, g if sign > 0 else -g)

        return backward

    def _computed(self, step: Step) -> _Backward:
        args = mapped(lambda x: self._kept(x, step.number), step.args)
        self._play(step)
        y = self._kept(step.result, step.end)

        def backward(adjoints: Adjoints) -> None:
            g = adjoints.take(step.result) if step.result else None
            if g is not None and any(map(self._is_wanted, vars_in(step.args))):
                late = self._late.put_off(step, self._player, g, args) if self._late else []
                for var, gradient in self._gradients(step, g, y, args):
                    if self._is_wanted(var) and is_float(var.dtype) and var not in late:
                        adjoints.add(var, gradient())

        return backward

    @staticmethod
    def _gradients(step: Step, g: Tile, y: Tile, args: Any) -> list[tuple[Any, Callable[[], Any]]]:
        if step.name == "narrow":
            return [(step.args[0], lambda: g)]
        if step.name in ("reduce", "scan"):
            rule = rules.of_reduction if step.name == "reduce" else rules.of_scan
            return [(step.args[1], functools.partial(rule, g, y, *args))]
        if step.name == "matmul":
            a, b, _ = step.args
            b = b.parent if _only_gains_a_batch(b) else b
            return [
                (var, functools.partial(rules.of_matmul, g, args[0], args[1], side, var.shape))
                for side, var in enumerate((a, b))
            ]
        if args[0] == "bitcast":
            raise CompileError._at(
                "a bitcast has no gradient", "Give the kernel a rule with defvjp.", step.place
            )
        operands = [_wide(x, dtype) for x, dtype in args[1]]
        own = () if args[0] in rules.FLAT else rules.ELEMENTWISE[args[0]]
        return [
            (var, functools.partial(rule, g, _wide(y, y.dtype), *operands))
            for (var, _), rule in zip(step.args[1], own, strict=False)
            if rule
        ]

    def _rule(self, step: Step) -> _Backward:
        rule, given, returned = step.args

        def kept(x: Any) -> Any:
            own = self._kept(x, step.number)
            return (
                with_flags(own._alias(own._value, own.shape), x.tile) if isinstance(x, Var) else own
            )

        args, results = mapped(kept, (given, returned))

        def backward(adjoints: Adjoints) -> None:
            def cotangent(x: Any) -> Tile | None:
                is_real = isinstance(x, Var) and is_float(x.dtype)
                return in_dtype(adjoints.whole(x), x.dtype) if is_real else None

            if not any(map(adjoints.has, vars_in(returned))):
                return
            cotangents = mapped(cotangent, returned)
            # The language's own rules have no lines to show.
            with at(
                step.place
                if str(getattr(rule, "__module__", "")).startswith("fractile._")
                else None
            ):
                gradients = rule(args, results, cotangents)
            gradients = gradients if isinstance(gradients, tuple | list) else [gradients]
            if len(gradients) != len(given):
                raise CompileError._at(
                    f"the rule gives {len(gradients)} gradients for {len(given)} arguments",
                    "Give a gradient or None for each.",
                    step.place,
                )
            for var, x, g in zip(given, args, gradients, strict=True):
                if self._is_wanted(var) and g is not None:
                    adjoints.add(var, _fitted(g, x, step))

        return backward

    def _share(self, region: Step, adjoints: Adjoints) -> bool:
        """Gives memory to the gradients that a body changes. False if it can change none."""
        analysis = self._analysis
        written = [
            root for root in analysis.outer_roots(region) if analysis.writes_in(region, root)
        ]
        if not any(map(adjoints.has, written)):
            return False
        for step in filter(analysis.is_active, walk(region.body)):
            tiles = analysis.reads(step)
            if (
                step.name == "move"
                and step not in analysis.terms
                and not analysis.replaces_nothing(step)
            ):
                tiles = [*tiles, step.args[1]]
            for var in filter(self._is_wanted, tiles):
                holder = _outer_holder(region, var)
                if holder and is_float(holder.dtype):
                    adjoints.store(holder)
        return True

    def _entry_state(self, region: Step, carried: list[Var]) -> dict[Var, Tile]:
        roots = (own for own in self._analysis.outer_roots(region) if own not in carried)
        return {root: self._kept(root, region.number) for root in roots}

    def _resumed(self, region: Step, state: dict[Var, Tile]) -> Player:
        """The body writes again what it wrote, into copies."""
        player = self._player.inside(region)
        for root, tile in state.items():
            player.tiles[root] = +tile if self._analysis.writes_in(region, root) else tile
        return player

    def _again(self, region: Step, player: Player, adjoints: Adjoints, *at_hand: Any) -> None:
        sweep = Sweep(self._analysis, player, region, *at_hand)
        sweep.forward()
        sweep.backward(Adjoints(player, adjoints))

    def _when(self, step: Step) -> _Backward:
        state = self._entry_state(step, [])
        self._play(step)

        def backward(adjoints: Adjoints) -> None:
            if self._share(step, adjoints):
                self._player.when(
                    step, lambda _: self._again(step, self._resumed(step, state), adjoints)
                )

        return backward

    def _repeat(self, step: Step) -> _Backward:
        analysis = self._analysis
        carried = [
            root
            for root in analysis.outer_roots(step)
            if analysis.writes_in(step, root) and analysis.use_of(step, root) is Use.CARRIED
        ]
        state, history = (
            self._entry_state(step, carried),
            History(analysis, self._player, step, carried),
        )
        self._player.repeat(step, history.play_and_log)
        state |= {root: self._kept(root, step.end) for root in history.logged_in_parts}

        def backward(adjoints: Adjoints) -> None:
            def iteration(player: Player, number: Size) -> None:
                known = history.rewind(player, number)
                self._again(step, player, adjoints, known, late)
                history.undo_parts(player, number)

            if self._share(step, adjoints):
                history.explain()
                resumed = self._resumed(step, state)
                late = LateProducts(analysis, history, resumed, step)
                resumed.repeat(step, iteration, is_reversed=bool(carried))
                late.finish(adjoints)

        return backward


def _outer_holder(region: Step, var: Var) -> Var | None:
    """The first gradient outside a body that one of ``var`` reaches."""
    while True:
        holder = holder_of(var)
        is_outer = not region.holds(holder.step)
        if not holder.parent:
            return holder if is_outer else None
        if is_outer and is_part(var) and is_stable(holder):
            return holder
        var = holder.parent


def _fitted(g: object, x: Tile, step: Step) -> Tile:
    """A rule may leave a gradient broadcast."""
    if not isinstance(g, Tile) or g.ndim < x.ndim or not can_broadcast(x.shape, g.shape):
        shown = show(g.shape) if isinstance(g, Tile) else type(g).__name__
        raise CompileError._at(
            f"the rule gives {shown} as the gradient of an argument of shape {show(x.shape)}",
            place=step.place,
        )
    g = summed_to(g, x.shape)
    for own, size in zip(g.shape, x.shape, strict=True):
        require_equal(own, size, "the rule gives a gradient with {0} elements on an axis of {1}")
    return g
