"""The gradients that have been gathered so far, root by root.

One is a plain value while whole tiles add to it, which lets the compiler fuse. It gets memory, in
the shape of its root, when a part of it is added to or cleared, or a loop adds to it.
"""

from fractile._gradients import rules
from fractile._gradients.player import Player
from fractile._gradients.program import READ_ONLY, Step, Var
from fractile._language.backend import backend
from fractile._language.creation import zeros
from fractile._language.elementwise import in_dtype
from fractile._language.reductions import sum
from fractile._language.shapes import reshape
from fractile._language.sizes import is_one, is_whole_axis
from fractile._language.tile import Shape, Tile
from fractile._types.dtypes import is_float, working_dtype
from fractile._types.storage import Storage


def summed_to(g: Tile, shape: Shape) -> Tile:
    """Undoes a broadcast."""
    extra = g.ndim - len(shape)
    if extra < 0:
        return g[(None,) * -extra]
    axes = [
        i
        for i in range(g.ndim)
        if not is_one(g.shape[i]) and (i < extra or is_one(shape[i - extra]))
    ]
    g = sum(g, axes, keepdim=True) if axes else g
    return g[(*[0] * extra, ...)] if extra else g


def _keeps_all(step: Step) -> bool:
    """Whether each element of the operand is in the view once."""
    if step.name != "subscript":
        return step.name == "permute"
    entries = (entry for entry in step.args[1] if entry is not None)
    pairs = zip(entries, step.args[0].shape, strict=True)
    return all(
        is_whole_axis(entry) or (type(entry) is int and is_one(size)) for entry, size in pairs
    )


def holder_of(var: Var) -> Var:
    """The root, or the read-only view, in whose memory the gradient of a part lies."""
    while var.parent and var.step and var.step.name not in READ_ONLY:
        var = var.parent
    return var


def is_part(var: Var) -> bool:
    return not all(map(_keeps_all, var.chain()[len(holder_of(var).chain()) :]))


def is_stable(view: Var) -> bool:
    """Whether it shows the same from when it is made."""
    assert view.step
    return all(step.number < view.step.number for step in view.root.writes)


class Adjoints:
    def __init__(self, player: Player, outer: "Adjoints | None" = None) -> None:
        self._player = player
        self._values: dict[Var, Tile] = dict(outer._values) if outer else {}
        self._stored: set[Var] = set(outer._stored) if outer else set()
        # Their memory is seen outside this body, and must stay the same.
        self._outer = set(self._values)

    def has(self, holder: Var) -> bool:
        return holder in self._values

    def store(self, holder: Var) -> None:
        if holder in self._stored:
            return
        pitches, shape = (
            backend().pitches(self._player.tile(holder)),
            self._player.value(holder.shape),
        )
        order = sorted(range(len(shape)), key=lambda axis: -pitches[axis])
        storage = Storage(tuple(order), (1,) * len(shape)) if not holder.parent else None
        memory = backend().empty(shape, working_dtype(holder.dtype), storage)
        memory[...] = self._values.get(holder, 0)
        self._values[holder] = memory
        self._stored.add(holder)

    def _part(self, var: Var) -> Tile:
        if var is holder_of(var):
            return self._values[var]
        assert var.parent and var.step
        return self._player.view(var.step, self._part(var.parent))

    def _through(self, step: Step, g: Tile) -> Tile:
        """The gradient of a view's operand, where the view shows all of it."""
        shape, *args = self._player.value((step.args[0].shape, *step.args[1:]))
        if step.name == "permute":
            return backend().permute(g, sorted(range(g.ndim), key=args[0].__getitem__))
        if step.name == "subscript":
            back = (0 if e is None else e if isinstance(e, slice) else None for e in args[0])
            return g[(*back, ...)]
        if step.name == "broadcast":
            return summed_to(g, shape)
        return reshape(g, shape) if step.name == "reshape" else rules.of_unfold(g, shape, *args[:2])

    def add(self, var: Var, g: Tile | None) -> None:
        if g is None or not is_float(var.dtype):
            return
        g, holder = in_dtype(g, working_dtype(var.dtype)), holder_of(var)
        if is_part(var) or holder in self._stored:
            self.store(holder)
            part = self._part(var)
            part[...] = part + g
            if holder.parent and not is_stable(holder):
                self.pass_on(holder)
        elif var.parent and var.step:
            self.add(var.parent, self._through(var.step, g))
        else:
            self._values[var] = self._values[var] + g if var in self._values else g

    def pass_on(self, view: Var) -> None:
        """Adds what a read-only view has gathered to its operand."""
        if (g := self.take(view)) is not None:
            assert view.parent and view.step
            self.add(view.parent, self._through(view.step, g))

    def take(self, holder: Var) -> Tile | None:
        """When nothing more can add to it."""
        self._stored.discard(holder)
        return self._values.pop(holder, None)

    def read(self, var: Var) -> Tile | None:
        """As it is now."""
        if var.root not in self._values:
            return None
        return +self._part(var) if var.root in self._stored else self._part(var)

    def clear(self, var: Var) -> None:
        if not is_part(var) and var.root not in self._outer:
            self.take(var.root)
        elif var.root in self._values:
            self.store(var.root)
            self._part(var)[...] = 0

    def whole(self, root: Var) -> Tile:
        g = self.take(root)
        return zeros(self._player.value(root.shape), working_dtype(root.dtype)) if g is None else g
