"""``torch.compile(model, backend="fractile")``."""

import collections
import functools
import operator
from collections.abc import Iterable, Mapping
from typing import Any

import torch
from torch import fx
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch._subclasses.fake_tensor import unset_fake_temporarily

from fractile._torch.aten.importer import name_of_op
from fractile._torch.aten.substitutes import SUBSTITUTES
from fractile._torch.calls import NativeCall
from fractile._torch.segments import ANY_ORDER, Cutter, is_image, is_number, is_view
from fractile._torch.stages import first_nodes
from fractile._types.errors import ArgumentError
from fractile._types.logs import log


def _census(ops: Iterable[tuple[fx.Node, str]]) -> str:
    """Views cost nothing, so they go uncounted."""
    counts = collections.Counter(
        (name_of_op(node), why)
        for node, why in ops
        if node.op == "call_function" and node.target is not operator.getitem
        if not is_view(node) and (why or not is_number(node))
    )
    listed = (f"{op} x{n}{why and f' ({why})'}" for (op, why), n in counts.most_common())
    return ", ".join(listed) or "nothing"


class CompiledGraph:
    """PyTorch passes it a list of the inputs, which it empties."""

    def __init__(
        self,
        module: fx.GraphModule,
        _: object = None,
        freeze: bool = False,
        is_training: bool = False,
    ) -> None:
        module.graph.eliminate_dead_code()
        self.calls: list[NativeCall] = []

        def wrap(part: fx.GraphModule) -> NativeCall:
            self.calls.append(NativeCall(part, freeze, is_training))
            return self.calls[-1]

        with unset_fake_temporarily():
            cutter = Cutter(module, wrap, first_nodes(module.graph) if is_training else set())
            self._forward, self.kept = cutter.cut().forward, cutter.kept
        self._is_reported, self._boxed_call = False, True

    def __call__(self, inputs: list[Any]) -> Any:
        results = self._forward(inputs)
        if not self._is_reported:
            self._report()
        return results

    def _report(self) -> None:
        self._is_reported = True
        ops = [(node, call.problem) for call in self.calls for node in call.module.graph.nodes]
        count = sum(not call.problem for call in self.calls)
        log.info(
            "fractile: in %d native call%s, %d kernels take %s; PyTorch keeps %s",
            count,
            "s" * (count != 1),
            sum(call.kernels for call in self.calls),
            _census(own for own in ops if not own[1]),
            _census([*self.kept.items(), *(own for own in ops if own[1])]),
        )


def _partition(module: fx.GraphModule, inputs: Any, *, num_fwd_outputs: int, **options: Any) -> Any:
    """Only the backward graph sees what is saved, so an image may stay in the order that it has."""
    forward, backward = min_cut_rematerialization_partition(
        module, inputs, num_fwd_outputs=num_fwd_outputs, **options
    )
    results: Any = [*forward.graph.output_node().args[0]]  # type: ignore[misc]
    for number in range(num_fwd_outputs, len(results)):
        node = results[number]
        while node.target is torch.ops.aten.detach.default:
            node = node.args[0]
        is_computed = node.op == "call_function" and not is_view(node)
        if is_image(node) and is_computed and node not in results[:num_fwd_outputs]:
            results[number], node.meta[ANY_ORDER] = node, True
    forward.graph.output_node().args = (tuple(results),)
    for node in backward.graph.find_nodes(op="placeholder"):
        node.meta = node.meta | {ANY_ORDER: is_image(node)}
    return forward, backward


def compile_graph(
    module: fx.GraphModule,
    example_inputs: list[Any],
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
) -> Any:
    """The one option is ``freeze``. The modes are Inductor's, and mean nothing here."""
    settings = dict(options or {})
    freeze = bool(settings.pop("freeze", False))
    if settings:
        raise ArgumentError(f"the back end's one option is 'freeze', not {next(iter(settings))!r}")
    backend = aot_autograd(
        fw_compiler=functools.partial(CompiledGraph, is_training=True),
        inference_compiler=functools.partial(CompiledGraph, freeze=freeze),
        keep_inference_input_mutations=True,
        decompositions=SUBSTITUTES,
        partition_fn=_partition,
    )
    return backend(module, example_inputs)
