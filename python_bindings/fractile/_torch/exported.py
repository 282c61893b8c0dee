"""``ft.compile_model``, on what ``torch.export`` gives."""

import inspect
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import sympy
import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind
from torch.utils import _pytree as pytree

from fractile._models.compiled import CompiledModel
from fractile._models.model import Surface
from fractile._models.outlines import Parameters, filled
from fractile._targets.choice import resolve_target
from fractile._torch.aten.importer import Importer, memory_order
from fractile._torch.aten.recording import Fakes
from fractile._torch.aten.values import Like, Value
from fractile._torch.graph import sizes
from fractile._torch.graph.nodes import Graph, Node, UnsupportedError, number
from fractile._torch.outlining import Leaf, names_in, outline_of
from fractile._torch.planning.scheduling import Scheduler
from fractile._torch.planning.weights import Quantize
from fractile._torch.probing import Probe, spare_copy
from fractile._torch.rehearsal import hint
from fractile._types.errors import ArgumentError, CompileError

_MOST_MODULES = 4
_OPTIONS = {"bits", "group", "activations"}


def _as_examples(values: Any) -> Any:
    """Of one tensor that is given twice, ``torch.export`` would make one input."""
    seen: set[int] = set()

    def example(x: Any) -> Any:
        if isinstance(x, np.ndarray):
            return torch.tensor(x)
        is_repeated = isinstance(x, torch.Tensor) and id(x) in seen
        seen.add(id(x))
        return x.detach().clone() if is_repeated else x

    return pytree.tree_map(example, values)


def _export(model: Any, args: Any, kwargs: Any, dynamic_shapes: Any) -> ExportedProgram:
    if isinstance(model, ExportedProgram):
        if (args, kwargs, dynamic_shapes) != (None, None, None):
            raise ArgumentError._at("an exported program has its examples and its shapes already")
        return model
    if not isinstance(model, torch.nn.Module):
        raise ArgumentError._at(
            f"compile_model takes an nn.Module or an exported program, not {type(model).__name__}"
        )
    if not isinstance(args, tuple | list | None) or (args is None and kwargs is None):
        raise ArgumentError._at("'args' is a tuple of example inputs", "For one, write (x,).")
    args, kwargs = _as_examples((tuple(args or ()), dict(kwargs or {})))
    try:
        with torch.no_grad():
            return torch.export.export(model, args, kwargs, dynamic_shapes=dynamic_shapes)
    except Exception as error:
        raise CompileError._at(
            f"torch.export cannot capture {type(model).__name__}: {error}"
        ) from error


def _chooser(quantize: Any) -> Quantize:
    def choose(layer: str) -> Mapping[str, Any] | None:
        options = quantize(layer) if callable(quantize) else quantize
        if options is not None and not (
            isinstance(options, Mapping) and options.keys() <= _OPTIONS
        ):
            raise ArgumentError._at(
                f"'quantize' gives {options!r}, which is not None or a dict of bits, group and "
                "activations"
            )
        return options

    if not callable(quantize):
        choose("")
    return choose


def _argument_names(
    model: Any, program: ExportedProgram, count: int
) -> tuple[list[str], list[str]]:
    """Those of the example's positional arguments, and those that a call may give by position."""
    signature = program.module_call_graph[0].signature
    names = list((signature and signature.forward_arg_names) or map("arg{}".format, range(count)))
    if isinstance(model, ExportedProgram):
        return names[:count], names
    parameters = inspect.signature(model.forward).parameters.values()
    positional = [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
    return names[:count], names[:count] + positional[count:]


def _refuse(name: str, problems: list[tuple[Any, str]]) -> CompileError:
    places: dict[tuple[str, str], dict[str, None]] = {}
    for source, reason in problems:
        places.setdefault((source.op, reason), {})[source.module or name] = None
    lines = [f"{name} has ops that cannot be compiled:"]
    for (op, reason), modules in places.items():
        more = f" and {len(modules) - _MOST_MODULES} more" * (len(modules) > _MOST_MODULES)
        lines.append(f"  {op}, in {', '.join(list(modules)[:_MOST_MODULES])}{more}: {reason}")
    remedy = 'torch.compile(model, backend="fractile") leaves such ops to PyTorch.'
    return CompileError._at("\n".join(lines), remedy)


class _Reader:
    """Reads one program into a graph."""

    def __init__(self, model: Any, program: ExportedProgram) -> None:
        self._program, self._importer = program, Importer(Fakes(program.graph))
        self.name = "model" if model is program else type(model).__name__
        in_spec = program.call_spec.in_spec
        self._leaves = [Leaf("value", None) for _ in range(in_spec.num_leaves)]
        args, kwargs = in_spec.unflatten(self._leaves)
        names, self._positional = _argument_names(model, program, len(args))
        self._arguments = dict(zip(names, args, strict=True)) | kwargs
        self.example: list[list[int]] = []

    def _user_input(self, name: str, leaf: Leaf, example: Any) -> Any:
        arguments = self._importer.graph.arguments
        like = self._importer.fakes.ours(example)
        order = (
            (memory_order(like) or list(range(example.ndim))) if isinstance(like, Like) else None
        )
        count, value = len(arguments), self._importer.argument(name, example, order)
        leaf.outline = "value", value
        if len(arguments) > count:
            is_tensor = isinstance(value, Value)
            leaf.outline = "tensor" if is_tensor else "number", count
            self.example.append(list(map(hint, example.shape if is_tensor else [example])))
        return value

    def _inputs(self) -> dict[str, Any]:
        """By the names that the program's outputs have for them."""
        program, inputs = self._program, {}
        held = {**program.state_dict, **program.constants}
        names = (own for name, value in self._arguments.items() for own in names_in(name, value))
        leaves = zip(names, self._leaves, strict=True)
        nodes = program.graph.find_nodes(op="placeholder")
        for spec, node in zip(program.graph_signature.input_specs, nodes, strict=True):
            if spec.kind is InputKind.USER_INPUT:
                inputs[node.name] = self._user_input(*next(leaves), node.meta.get("val"))
            elif isinstance(x := held.get(spec.target), torch.Tensor) and node.users:
                key = self, x.const_data_ptr(), x.stride()  # type: ignore[attr-defined]
                inputs[str(spec.target)] = self._importer.known(str(spec.target), x, key)
            else:
                inputs[spec.target or node.name] = None
        return inputs

    def read(self) -> tuple[Graph, Parameters, list[Leaf]]:
        """Gives a leaf for each of the module's results too."""
        importer, inputs = self._importer, self._inputs()
        results = importer.run(self._program.graph_module, list(inputs.values()))
        if importer.problems:
            raise _refuse(self.name, importer.problems)
        outputs: dict[Node, int] = {}
        leaves, writes = [], []
        for spec, x in zip(self._program.graph_signature.output_specs, results, strict=True):
            if spec.kind is not OutputKind.USER_OUTPUT:
                writes += [(inputs[spec.target].cell, x.cell.read())] if spec.target else []
            elif isinstance(x, Value | sympy.Basic):
                kind, node = (
                    ("tensor", x.cell.read()) if isinstance(x, Value) else ("number", number(x))
                )
                leaves.append(Leaf(kind, outputs.setdefault(node, len(outputs))))
            else:
                leaves.append(Leaf("value", x))
        for cell, node in writes:
            cell.write(node)
        graph = importer.finish((node, list(range(node.ndim))) for node in outputs)
        _require_separate_state(graph)
        outlines = {name: outline_of(value) for name, value in self._arguments.items()}
        return graph, Parameters(self._positional, outlines), leaves

    def add_guards(self, graph: Graph, probe: Probe | None) -> None:
        """All that PyTorch assumed of the sizes, while it exported and while we decomposed."""
        program, shapes = self._program, self._importer.fakes.mode.shape_env
        if shapes is None:
            return
        if not probe and program._guards_code:
            # Once a program has been saved, some are only in this function.
            specs = zip(program.graph_signature.input_specs, program.graph.nodes, strict=False)
            fakes = [node.meta["val"] for spec, node in specs if spec.kind is InputKind.USER_INPUT]
            getattr(program.module(), "_guards_fn", lambda *_: None)(*fakes)
        dims = [n for _, x in graph.arguments for n in (x.shape if isinstance(x, Node) else [x])]
        symbols = {own for size in dims for own in getattr(size, "free_symbols", ())}
        least, ranges, alike = {}, [], defaultdict(list)
        for symbol in sorted(symbols, key=str):
            own = shapes.var_to_range[symbol]
            declared = program.range_constraints.get(symbol, own)
            least[symbol] = int(max(own.lower, declared.lower, -(2**62)))
            if own.lower == 2 and declared.lower <= 2:
                least[symbol] = int(declared.lower == 1)
                alike[shapes.optimization_hint(symbol)].append(symbol)
            if (most := min(own.upper, declared.upper)).is_Integer and most < 2**62:
                ranges.append(sympy.Le(symbol, most, evaluate=False))
        if probe:
            graph.small_symbols = [own for group in alike.values() for own in group]
            graph.may_be_small = probe.small_sets(list(alike.values()), bool(graph.updates))
            for group in alike.values():
                for symbol in (own for own in group if not least[own]):
                    choices = dict.fromkeys([(symbol,), tuple(group)])
                    trials = (
                        probe.allows(dict.fromkeys(own, 0), bool(graph.updates)) for own in choices
                    )
                    least[symbol] = int(not any(trials))
        ranges += [sympy.Ge(symbol, size, evaluate=False) for symbol, size in least.items()]
        graph.guards[:0] = ranges + [
            sizes.from_torch(shapes.replace(own.expr)) for own in shapes.guards
        ]


def _require_separate_state(graph: Graph) -> None:
    owners: dict[int, Node] = {}
    for node, (name, tensor) in graph.known.items():
        other = owners.setdefault(tensor.untyped_storage()._cdata, node)
        if other is not node and graph.updates.keys() & {node, other}:
            raise CompileError._at(
                f"'{name}' and '{graph.known[other].name}' share memory that the model writes",
                "Give each its own, with clone().",
            )


def compile_model(
    model: Any, args: Any, kwargs: Any, dynamic_shapes: Any, quantize: Any
) -> CompiledModel:
    target, choose = resolve_target(None), _chooser(quantize)
    spare = spare_copy(model) if isinstance(model, torch.nn.Module) else None
    program = _export(model, args, kwargs, dynamic_shapes)
    reader, probe = _Reader(model, program), None if spare is None else Probe(spare, program)
    try:
        graph, parameters, leaves = reader.read()
        if probe and probe.agrees({}, {}) is False:
            raise CompileError._at(
                f"over two calls, {reader.name} does not do what torch.export traced",
                "Keep all that changes from call to call in buffers, and write them in place.",
            )
        reader.add_guards(graph, probe)
        scheduler = Scheduler(graph, target, choose)
        plan = scheduler.plan(reader.name)
    except UnsupportedError as error:
        raise CompileError._at(f"{reader.name} cannot be compiled: {error}") from error
    out_spec = program.call_spec.out_spec
    returned, outlines = outline_of(out_spec.unflatten(leaves)), [leaf.outline for leaf in leaves]

    def rebuild(results: list[Any]) -> Any:
        return out_spec.unflatten([filled(own, results) for own in outlines])

    surface = Surface(reader.name, plan.schedule.signature, parameters, returned, scheduler.calls)
    return CompiledModel(surface, plan, reader.example, rebuild)
