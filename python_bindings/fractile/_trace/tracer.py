"""The backend that writes ``tile`` text."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NoReturn

import numpy as np

from fractile import _core
from fractile._language import index
from fractile._language.backend import Choices, LoopOptions, Rule
from fractile._language.index import Atom, Condition, Index, Size
from fractile._language.tile import Operand, Shape, Tile
from fractile._trace import state, text, views
from fractile._trace.builder import Scope, Trace, Value, quote
from fractile._trace.indices import IndexWriter, emit_index
from fractile._trace.loop import Loop, loop_head
from fractile._trace.text import dynamic_sizes, name_in_ir, scalar_type, tile_type, type_in_ir
from fractile._trace.views import Walk
from fractile._types.dtypes import DataType, name_of
from fractile._types.errors import CompileError, source_place
from fractile._types.storage import Array, Format, Storage


class Tracer(Trace):
    target_kind: str
    follows_rules = False

    subscript = staticmethod(views.subscript)
    permute = staticmethod(views.permute)
    broadcast = staticmethod(views.broadcast)
    unfold = staticmethod(views.unfold)
    pitches = staticmethod(views.pitches)

    def _attribute(self, name: str, keyword: str = "") -> str:
        return f"{keyword} {{{name} = {self.tiling[name]}}}" if name in self.tiling else ""

    def apply(
        self,
        function: str,
        operands: Sequence[tuple[Operand, DataType]],
        shape: Shape,
        dtype: DataType,
    ) -> Tile:
        inputs = list({x._value.name: x for x, _ in operands if isinstance(x, Tile)}.values())
        elements = {tile._value.name: f"%x{i}" for i, tile in enumerate(inputs)}
        body: list[str] = []

        def define(op: str) -> str:
            body.append(f"%y{len(body)} = {op}")
            return f"%y{len(body) - 1}"

        def scalar(x: Operand, wanted: DataType) -> str:
            if not isinstance(x, Tile):
                return define(text.constant(x, wanted))
            name = elements[x._value.name]
            if x.dtype is wanted:
                return name
            return define(text.application("convert", [(name, x.dtype)], wanted))

        scalars = [(scalar(x, wanted), wanted) for x, wanted in operands]
        result = scalars[0][0]
        if function == "flushing_exp":
            plain = text.application("exp", scalars, dtype)
            result = define(plain.replace(" :", " {flushes} :"))
        elif function != "copy":
            result = define(text.application(function, scalars, dtype))
        names = ", ".join(map(name_in_ir, inputs))
        types = ", ".join(f"!tile.tile{type_in_ir(tile)}" for tile in inputs)
        arguments = ", ".join(f"%x{i}: {scalar_type(x.dtype)}" for i, x in enumerate(inputs))
        steps = " ".join([*body, f"tile.yield {result} : {scalar_type(dtype)}"])
        value = self.define(
            f"tile.map({names}{types and f' : {types}'}){dynamic_sizes(shape)}"
            f" -> {tile_type(shape, dtype)}{self._attribute('vec_tiles', ' attributes')}"
            f" {{ {arguments and f'^bb0({arguments}): '}{steps} }}"
        )
        return Tile(value, shape, dtype)

    def reduce(self, function: str, x: Tile, axes: Sequence[int]) -> Tile:
        shape = tuple(1 if axis in axes else size for axis, size in enumerate(x.shape))
        value = self.define(
            f"tile.reduce {function} {name_in_ir(x)} along {list(axes)}"
            f"{self._attribute('vec_tiles')} : {type_in_ir(x)} -> {tile_type(shape, x.dtype)}"
        )
        kept = [axis for axis in range(x.ndim) if axis not in axes]
        walks = [Walk(axis=kept.index(axis) if axis in kept else None) for axis in range(x.ndim)]
        return views.view(Tile(value, shape, x.dtype), walks, tuple(shape[axis] for axis in kept))

    def scan(self, function: str, x: Tile, axis: int) -> Tile:
        types = f"{type_in_ir(x)} -> {type_in_ir(x)}"
        value = self.define(f"tile.scan {function} {name_in_ir(x)} along {axis} : {types}")
        return Tile(value, x.shape, x.dtype)

    def sort(self, keys: Tile) -> Tile:
        value = self.define(
            f"tile.sort {name_in_ir(keys)} : {type_in_ir(keys)} -> {type_in_ir(keys)}"
        )
        return Tile(value, keys.shape, keys.dtype)

    def constant(self, stored: Array, dtype: DataType) -> Tile:
        value = self.share(
            f'tile.data "{stored.tobytes().hex()}" : {tile_type(stored.shape, dtype)}'
        )
        return Tile(value, stored.shape, dtype)

    def narrow(self, x: Tile) -> Tile:
        with self.standing_for(x._value):
            return self.apply("copy", [(x, DataType.DT_FP32)], x.shape, DataType.DT_FP32)

    def matmul(self, a: Tile, b: Tile, dtype: DataType) -> Tile:
        shape = a.shape[:-1] + b.shape[-1:]
        # The compiler widens the sums by itself, when it sees that they are only converted.
        dtype = DataType.DT_INT32 if dtype is DataType.DT_INT64 else dtype
        value = self.define(
            f"tile.matmul {name_in_ir(a)}, {name_in_ir(b)}{self._attribute('cube_tiles')}"
            f" : {type_in_ir(a)}, {type_in_ir(b)} -> {tile_type(shape, dtype)}"
        )
        return Tile(value, shape, dtype)

    def move(self, source: Tile, dest: Tile) -> None:
        self.emit(
            f"tile.move {name_in_ir(source)} to {name_in_ir(dest)}{self._attribute('vec_tiles')}"
            f" : {type_in_ir(source)} to {type_in_ir(dest)}"
        )

    def empty(self, shape: Shape, dtype: DataType, storage: Storage | None = None) -> Tile:
        plain = Storage(tuple(range(len(shape))), (1,) * len(shape))
        order, blocks, format = storage or plain
        fields = f"order = {list(order)}, blocks = {list(blocks)}, format = {int(format)}"
        fields += ", turned = true" if storage and storage.is_turned else ""
        stored = "" if storage in (None, plain) else f" {{storage = #tile.storage<{fields}>}}"
        value = self.define(f"tile.alloc{dynamic_sizes(shape)}{stored} : {tile_type(shape, dtype)}")
        value = value._replace(pitches=views.pitches_in(order))
        return Tile(value, shape, dtype, format, () if format is Format.ND else blocks)

    def integers(self, start: Size, shape: Shape) -> Tile:
        value = self.share("tile.iota : <?xi64>")
        # Its size is a `?` that nothing asks for.
        every = Tile(value, (Index({}),), DataType.DT_INT64, _why_read_only="an index")
        return views.view(every, [Walk(start, 0 if shape else None)], shape)

    def _for_each_slice(
        self, label: str, x: Tile, other: Tile, choices: Choices, body: Callable[[Tile, Tile], None]
    ) -> None:
        """``body`` gets the slice of ``x`` that a position chooses, and its own of ``other``."""
        whole = slice(None, None, 1)

        def visit(position: list[Size]) -> None:
            if len(position) == len(choices.shape):
                entries: list[Any] = [whole] * x.ndim
                for axis, indices in choices.indices.items():
                    entries[axis] = (
                        position[indices]
                        if isinstance(indices, int)
                        else self.index(self.subscript(indices, position), saturate=True)
                    )
                own = [*[whole] * min(choices.indices), *position]
                body(
                    self.subscript(x, entries),
                    self.subscript(other, own + [whole] * (other.ndim - len(own))),
                )
                return
            options = LoopOptions(label, None, None)
            self.repeat(choices.shape[len(position)], options, lambda i: visit([*position, i]))

        visit([])

    def gather(self, x: Tile, choices: Choices) -> Tile:
        result = self.empty(choices.shape_from(x.shape), x.dtype)
        self._for_each_slice("gather", x, result, choices, self.move)
        return result

    def scatter(self, values: Tile, x: Tile, choices: Choices, adds: bool) -> None:
        def write(dest: Tile, own: Tile) -> None:
            self.move(dest + own if adds else own, dest)

        self._for_each_slice("add_at" if adds else "scatter", x, values, choices, write)

    def reshape(self, x: Tile, shape: Shape) -> Tile:
        value = self.define(
            f"tile.reshape {name_in_ir(x)}{dynamic_sizes(shape)}"
            f" : {type_in_ir(x)} -> {tile_type(shape, x.dtype)}"
        )
        return Tile(value, shape, x.dtype)

    def _load(self, x: Tile, dtype: DataType) -> Value:
        converted = self.apply("copy", [(x, dtype)], (), dtype)
        return self.define(
            f"tile.load {name_in_ir(converted)} : {type_in_ir(converted)} -> {scalar_type(dtype)}"
        )

    def index(self, x: Tile, saturate: bool) -> Size:
        limit, limits = _core.SIZE_LIMIT, np.iinfo(name_of(x.dtype))
        if x.dtype is DataType.DT_UINT64:
            x = self.apply("min", [(x, x.dtype), (limit, x.dtype)], (), x.dtype)
        value = self.define(f"tile.index {self._load(x, DataType.DT_INT64).name}")
        number = Index({Atom(value, max(limits.min, -limit), min(limits.max, limit)): 1})
        if limits.max > limit and not saturate:
            message = "an index read from a tensor or a Scalar reaches {0}, and must stay below it"
            index.require(abs(number) < limit, message, limit)
        return number

    def symbols(self, what: str) -> IndexWriter:
        return IndexWriter(self)

    def note_refusal(self, error: CompileError) -> None:
        self.refusal = self.refusal or error

    def peek(self, x: Tile) -> NoReturn:
        index.refuse_control_flow(
            "a tile's data",
            " For math.exp and its kin, use ft.exp. An array that NumPy made cannot hold a tile: "
            "make it with ft.zeros, and look up in it with ft.take.",
        )

    def loop(self, start: Size, stop: Size, step: Size, options: LoopOptions) -> Iterable[Size]:
        return Loop(start, step, index.range_length(start, stop, step), options)

    def repeat(self, count: Size, options: LoopOptions, body: Callable[[Size], None]) -> None:
        bound, scope = emit_index(count), Scope(object(), self.fixed_place or source_place())
        body(number := self.open_loop(scope, count, options))
        self.emit_region(loop_head(number, bound, options), self.close_scope(scope))

    def by_rule(self, run: Callable[[], Any], args: Sequence[Any], rule: Rule) -> Any:
        return run()

    def place(self, x: Tile, buffer: str) -> None:
        self.emit(f"tile.place {name_in_ir(x)} in {quote(buffer)} : {type_in_ir(x)}")

    def when(self, condition: Any, body: Callable[[], None]) -> None:
        if isinstance(condition, Tile):
            condition = Condition(self._load(condition, DataType.DT_BOOL))
        holds = self.use((condition != 0 if isinstance(condition, Index) else condition)._value)
        place, tiling, before = self.fixed_place or source_place(), self.tiling, state.State(self)
        scope = self.open_scope(Scope(body, place, "ft.when"))
        body()
        lines, self.tiling = self.close_scope(scope), tiling
        state.require_unchanged(before.changes(), "this ft.when may not run", place)
        self.emit_region(f"scf.if {holds}", lines, place)
