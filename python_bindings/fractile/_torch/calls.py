"""One run of a graph's ops as a native call."""

import weakref
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import fx

from fractile._targets.choice import resolve_target
from fractile._targets.target import Target
from fractile._torch import freezing
from fractile._torch.aten.importer import Importer, memory_order
from fractile._torch.aten.recording import Fakes
from fractile._torch.aten.values import Value
from fractile._torch.graph.nodes import UnsupportedError
from fractile._torch.planning.scheduling import Scheduler
from fractile._types.errors import Error
from fractile._types.logs import warn_once


class _Compiled:
    """For one target and one set of frozen weights."""

    def __init__(
        self, module: fx.GraphModule, target: Target, frozen: dict[int, torch.Tensor]
    ) -> None:
        self.marks = freezing.Marks(list(frozen.values()))
        self.frozen, self.kernels = list(frozen), 0
        self.passed: list[int] = []
        self.run: Callable[[Sequence[Any], bool], list[Any]] | None = None
        self.problem = ""
        try:
            self._compile(module, target, frozen)
        except (UnsupportedError, Error) as error:
            self.problem = str(error).partition("\n")[0].rpartition(": ")[2]

    def _compile(
        self, module: fx.GraphModule, target: Target, frozen: dict[int, torch.Tensor]
    ) -> None:
        importer, inputs = Importer(Fakes(module.graph)), []
        keys = dict(zip(frozen, self.marks.keys, strict=True))
        for i, node in enumerate(module.graph.find_nodes(op="placeholder")):
            if i in frozen:
                inputs.append(importer.known(node.name, freezing.snapshot(frozen[i]), keys[i]))
                continue
            inputs.append(importer.argument(node.name, node.meta["val"]))
            self.passed += [i] * (len(importer.graph.arguments) > len(self.passed))
        results: list[Value] = importer.run(module, inputs)
        if importer.problems:
            raise UnsupportedError(importer.problems[0][1])
        graph = importer.finish((x.cell.read(), memory_order(x.like) or []) for x in results)
        scheduler = Scheduler(graph, target)
        plan = scheduler.plan("a graph")
        self.run, self.kernels = plan.run, len(scheduler.calls)
        self._constants = scheduler.constants


class NativeCall:
    """It compiles when it is first called, since only then are the weights at hand."""

    __name__ = __qualname__ = "fractile"

    def __init__(self, module: fx.GraphModule, freeze: bool) -> None:
        self.module = module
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
            compiled = self._plain.get(target) or _Compiled(self.module, target, {})
            self._plain[target] = compiled
        else:
            weights = [args[i] for i in self._weights]
            compiled = _Compiled(
                self.module, target, dict(zip(self._weights, weights, strict=True))
            )
            self._frozen[(target, *map(freezing.address_of, weights))] = compiled
            compiled.marks.keep((self, target), compiled)
        self.kernels, self.problem = compiled.kernels, compiled.problem
        return compiled

    def __call__(self, *args: Any) -> Any:
        compiled = self._find(args)
        if compiled.run is None:
            return self.module.forward(*args)
        try:
            return compiled.run([args[i] for i in compiled.passed], True)
        except Error as error:
            refusal = str(error)
        # Nothing has been written, so eager can raise its own error.
        results = self.module.forward(*args)
        warn_once(f"PyTorch ran a graph that its kernels refused: {refusal}")
        return results
