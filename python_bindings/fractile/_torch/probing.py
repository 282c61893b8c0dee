"""Tries an exported program beside its module, where ``torch.export`` is blind.

It traces as if each dynamic size were 2 or more, so it misses an ``if`` on such a size, and it
takes for a constant any state that is not in a buffer.
"""

import copy
import itertools
from collections.abc import Sequence
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind
from torch.utils import _pytree as pytree

from fractile._types.logs import warn_once

# With more sizes than this, those that are equal in the example change together.
_MOST_APART = 4

Sizes = dict[Any, int]


def spare_copy(module: torch.nn.Module) -> torch.nn.Module | None:
    """It shares the weights, and whatever was computed from them."""
    held = (x for own in module.modules() for x in vars(own).values() if torch.is_tensor(x))
    shared = [*module.parameters(), *(x for x in held if not x.is_leaf)]
    try:
        return copy.deepcopy(module, {id(x): x for x in shared})
    except (TypeError, RuntimeError, copy.Error) as error:
        warn_once(f"the module cannot be copied, so torch.export's program is trusted: {error}")
        return None


def _resized(example: Any, fake: Any, sizes: Sizes, is_first: bool) -> Any:
    """A later call takes the end of the example, where positions reach what the state holds."""

    def sized(own: Any, given: int) -> int:
        if not isinstance(own, torch.SymInt) or sizes.keys().isdisjoint(own.node.expr.free_symbols):
            return given
        return int(own.node.shape_env.optimization_hint(own.node.expr.subs(sizes)))

    if not isinstance(example, torch.Tensor):
        return sized(fake, example)
    counts = zip(map(sized, fake.shape, example.shape), example.shape, strict=True)
    key = tuple(slice(n) if is_first else slice(max(given - n, 0), None) for n, given in counts)
    part = example[key].clone()
    if part.is_floating_point():
        # Examples are often all zeros or ones, on which different branches may agree.
        part += torch.rand(part.shape, generator=torch.Generator().manual_seed(len(sizes)))
    return part


class Probe:
    def __init__(self, module: torch.nn.Module, program: ExportedProgram) -> None:
        self._module, self._program = module, program
        nodes = program.graph.find_nodes(op="placeholder")
        self._inputs = list(zip(program.graph_signature.input_specs, nodes, strict=True))

    def _arguments(self, sizes: Sizes, is_first: bool) -> list[Any]:
        fakes = (n.meta.get("val") for spec, n in self._inputs if spec.kind is InputKind.USER_INPUT)
        examples = pytree.tree_leaves(self._program.example_inputs)
        return [_resized(x, fake, sizes, is_first) for x, fake in zip(examples, fakes, strict=True)]

    @torch.no_grad()
    def agrees(self, *calls: Sizes) -> bool | None:
        """Over these calls in turn, from the first state. None if the module itself raises."""
        program, module = self._program, spare_copy(self._module)
        held = {**program.state_dict, **program.constants}
        state = {
            spec.target: held[spec.target]
            if spec.kind is InputKind.PARAMETER
            else copy.deepcopy(held[spec.target])
            for spec, _ in self._inputs
            if spec.kind is not InputKind.USER_INPUT
        }
        assert module is not None
        for i, sizes in enumerate(calls):
            try:
                args, kwargs = program.call_spec.in_spec.unflatten(self._arguments(sizes, i == 0))
                expected = pytree.tree_leaves(module(*args, **kwargs))
            except Exception:
                return None
            given = iter(self._arguments(sizes, i == 0))
            inputs = [
                state[spec.target] if spec.target in state else next(given)
                for spec, _ in self._inputs
            ]
            try:
                actual = list(program.graph_module.forward(*inputs))
                for pair in zip(_comparable(actual), _comparable(expected), strict=True):
                    _assert_alike(*pair)
            except Exception:
                return False
        return True

    def allows(self, sizes: Sizes, has_state: bool) -> bool:
        """A prompt and a next token may differ only once the state holds something."""
        return bool(self.agrees(sizes)) and not (has_state and self.agrees({}, sizes) is False)

    def small_sets(self, alike: Sequence[list[Any]], has_state: bool) -> list[frozenset[Any]]:
        """The sets of symbols that may be 1 together. ``alike`` groups those of one value."""
        symbols = [symbol for group in alike for symbol in group]
        units = [[own] for own in symbols] if len(symbols) <= _MOST_APART else alike
        counts = range(1, len(units) + 1) if len(units) <= _MOST_APART else (1, len(units))
        choices = (own for count in counts for own in itertools.combinations(units, count))
        sets = (frozenset(itertools.chain(*own)) for own in choices)
        return [
            frozenset(),
            *(own for own in sets if self.allows(dict.fromkeys(own, 1), has_state)),
        ]


def _comparable(results: list[Any]) -> list[Any]:
    return [x for x in results if not isinstance(x, str)]


def _assert_alike(actual: Any, expected: Any) -> None:
    """The module may take a fused path, which rounds otherwise than the traced one."""
    slack = 0.0
    if torch.is_tensor(expected) and expected.is_floating_point() and expected.numel():
        largest = expected.double().nan_to_num(0, 0, 0).abs().max().item()
        slack = largest * max(8 * torch.finfo(expected.dtype).eps, 1e-4)
    torch.testing.assert_close(actual, expected, equal_nan=True, rtol=0, atol=slack)
