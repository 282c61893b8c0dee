"""One run of a graph's ops as a native call."""

import weakref
from collections.abc import Sequence
from typing import Any

from torch import fx

from fractile._models.plan import Plan
from fractile._targets.choice import resolve_target
from fractile._targets.target import Target
from fractile._torch import freezing
from fractile._torch.aten.importer import Importer, memory_order
from fractile._torch.aten.recording import Fakes
from fractile._torch.aten.values import Value
from fractile._torch.graph import views
from fractile._torch.graph.nodes import Graph, Node, UnsupportedError
from fractile._torch.planning.scheduling import Scheduler
from fractile._torch.segments import ANY_ORDER, expected_order, in_order
from fractile._types.errors import Error
from fractile._types.logs import warn_once


def _own_order(x: Node) -> list[int]:
    return views.inverse(x.args[1]) if x.op is views.PERMUTE else list(range(x.ndim))


class _Compiled:
    """For one target and one set of frozen weights."""

    def __init__(
        self, module: fx.GraphModule, target: Target, args: Sequence[Any], frozen: list[int]
    ) -> None:
        self.marks = freezing.Marks([args[i] for i in frozen])
        self.frozen, self.kernels = frozen, 0
        self.passed: list[int] = []
        self.plan: Plan | None = None
        self.problem = ""
        try:
            scheduler = Scheduler(self._graph_of(module, args), target)
            self.plan, self.kernels = scheduler.plan("a graph"), len(scheduler.calls)
            self._constants = scheduler.constants
        except (UnsupportedError, Error) as error:
            self.problem = str(error).partition("\n")[0].rpartition(": ")[2]

    def _graph_of(self, module: fx.GraphModule, args: Sequence[Any]) -> Graph:
        importer, inputs = Importer(Fakes(module.graph)), []
        keys = dict(zip(self.frozen, self.marks.keys, strict=True))
        for i, node in enumerate(module.graph.find_nodes(op="placeholder")):
            if i in keys:
                inputs.append(importer.known(node.name, freezing.snapshot(args[i]), keys[i]))
                continue
            order = memory_order(importer.fakes.ours(args[i])) if node.meta.get(ANY_ORDER) else None
            inputs.append(importer.argument(node.name, node.meta["val"], order=order))
            self.passed += [i] * (len(importer.graph.arguments) > len(self.passed))
        results: list[Value] = importer.run(module, inputs)
        if importer.problems:
            raise UnsupportedError(importer.problems[0][1])
        pairs = zip(results, module.graph.output_node().all_input_nodes, strict=True)
        return importer.finish(
            (
                own := x.cell.read(),
                _own_order(own) if node.meta.get(ANY_ORDER) else memory_order(x.like) or [],
            )
            for x, node in pairs
        )


class NativeCall:
    """It compiles when it is first called, since only then are the weights at hand."""

    __name__ = __qualname__ = "fractile"

    def __init__(self, module: fx.GraphModule, freeze: bool, is_training: bool) -> None:
        self.module, self._is_training = module, is_training
        written = {node.args[0] for node in module.graph.nodes if node.is_impure() and node.args}
        self._may_freeze = [
            i
            for i, node in enumerate(module.graph.find_nodes(op="placeholder"))
            if freeze and node not in written and freezing.is_static(node.meta["val"])
        ]
        self._plain: dict[Target, _Compiled] = {}
        # A frozen one belongs to the memory of its weights, and is found by their addresses.
        self._frozen: weakref.WeakValueDictionary[object, _Compiled] = weakref.WeakValueDictionary()
        self._weights: list[int] = []
        self.kernels, self.problem = 0, ""

    def _find(self, args: Sequence[Any]) -> _Compiled:
        target = resolve_target(None)
        weights = [args[i] for i in self._weights]
        compiled = self._frozen.get((target, *map(freezing.address_of, weights)))
        if compiled and compiled.frozen == self._weights and compiled.marks.hold_for(weights):
            return compiled
        self._weights = [i for i in self._may_freeze if freezing.may_freeze(args[i])]
        if not self._weights:
            compiled = self._plain.get(target) or _Compiled(self.module, target, args, [])
            self._plain[target] = compiled
        else:
            weights = [args[i] for i in self._weights]
            compiled = _Compiled(self.module, target, args, self._weights)
            self._frozen[(target, *map(freezing.address_of, weights))] = compiled
            compiled.marks.keep((self, target), compiled)
        self.kernels, self.problem = compiled.kernels, compiled.problem
        return compiled

    def _in_pytorch(self, args: Sequence[Any]) -> Any:
        given = (
            in_order(x, expected_order(node)) if node.meta.get(ANY_ORDER) else x
            for x, node in zip(args, self.module.graph.find_nodes(op="placeholder"), strict=True)
        )
        return self.module.forward(*given)

    def __call__(self, *args: Any) -> Any:
        compiled = self._find(args)
        if compiled.plan is None:
            return self._in_pytorch(args)
        try:
            return compiled.plan.run([args[i] for i in compiled.passed], True)
        except Error as error:
            refusal = str(error)
        finally:
            # The rest of a training step has a use for the memory.
            if self._is_training:
                compiled.plan.session.trim()
        # Nothing has been written, so eager can raise its own error.
        results = self._in_pytorch(args)
        warn_once(f"PyTorch ran a graph that its kernels refused: {refusal}")
        return results
