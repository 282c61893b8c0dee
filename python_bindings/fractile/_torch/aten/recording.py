"""Runs a decomposition on fake tensors, and writes down the ops that it calls."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import sympy
import torch
from torch import fx
from torch._decomp import decomposition_table
from torch._dispatch.python import enable_python_dispatcher
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols
from torch.utils._python_dispatch import TorchDispatchMode

from fractile._torch.aten.rules import DECOMPOSITIONS, need
from fractile._torch.aten.values import Like, mapped
from fractile._torch.graph import sizes
from fractile._torch.graph.nodes import UnsupportedError
from fractile._types.dtypes import BY_NAME

_SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)
_DTYPES = {getattr(torch, name) for name in BY_NAME if not name.startswith("float8")}


class Fakes:
    """Turns PyTorch's fake tensors and symbolic numbers into ours, and back."""

    def __init__(self, graph: fx.Graph) -> None:
        values = [node.meta.get("val") for node in graph.nodes]
        modes = (own.fake_mode for own in values if isinstance(own, FakeTensor))
        self.mode = next(modes, None) or FakeTensorMode()
        self._numbers: dict[Any, Any] = {}

    def _number(self, x: Any) -> Any:
        if not isinstance(x, _SYMBOLIC):
            return x
        need(not free_unbacked_symbols(x), "a size or a Python number depends on a tensor's values")
        own = sizes.from_torch(x.node.expr)
        if own.is_number or own in (sympy.true, sympy.false):
            return x.node.pytype(own)
        own = sizes.plain(own) if isinstance(x, torch.SymInt) else own
        self._numbers[own] = x
        return own

    def ours(self, x: Any) -> Any:
        if not isinstance(x, torch.Tensor):
            return self._number(x)
        need(x.dtype in _DTYPES, f"it has the dtype {x.dtype}")
        need(x.is_cpu, f"it is on the device {x.device}")
        is_plain = x.layout is torch.strided and not x.is_nested and not x.is_neg()
        need(is_plain, "a tensor is sparse, nested or negated")
        return Like(
            tuple(map(self._number, x.shape)), x.dtype, tuple(map(self._number, x.stride()))
        )

    def theirs(self, x: Any) -> Any:
        if isinstance(x, Like):
            shape, strides = mapped(self.theirs, (x.shape, x.strides))
            return torch.empty_strided(shape, strides, dtype=x.dtype, device="cpu")
        return self._numbers[x] if isinstance(x, sympy.Basic) else x


class Slot:
    """A tensor of a recording. The arguments are numbered first, and then the results."""

    def __init__(self, number: int) -> None:
        self.number = number


class Recording(NamedTuple):
    # The op, its arguments and keywords, and what it gives.
    calls: list[tuple[Any, Any, Any, Any]]
    result: Any


class _Recorder(TorchDispatchMode):
    def __init__(self, fakes: Fakes) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._fakes = fakes
        # They are kept, so that no address is used twice.
        self._tensors: list[torch.Tensor] = []
        self._slots: dict[int, Slot] = {}
        self.calls: list[tuple[Any, Any, Any, Any]] = []

    def define(self, x: Any) -> Any:
        if isinstance(x, torch.Tensor):
            self._slots[id(x)] = Slot(len(self._tensors))
            self._tensors.append(x)
        return x

    def use(self, x: Any) -> Any:
        if not isinstance(x, torch.Tensor):
            return self._fakes.ours(x)
        if id(x) in self._slots:
            return self._slots[id(x)]
        constant = x.constant if isinstance(x, FakeTensor) else x
        need(constant is not None, "its decomposition makes a tensor that cannot be followed")
        return constant

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        uses = mapped(self.use, (args, kwargs or {}))
        result = op(*args, **kwargs or {})
        if isinstance(result, torch.Tensor | tuple | list | None):
            self.calls.append((op, *uses, mapped(self._fakes.ours, mapped(self.define, result))))
        return result


def _through_copy(functional: Any, x: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
    return x.copy_(functional(x, *args, **kwargs))


def _not_in_place(op: Any) -> Any:
    name = op.overloadpacket.__name__
    name = f"__{name[3:]}" if name.startswith("__i") else name.removesuffix("_")
    packet = getattr(torch.ops.aten, name, op.overloadpacket)
    return None if packet is op.overloadpacket else getattr(packet, op._overloadname, packet)


def decomposition_of(op: Any) -> Callable[..., Any] | None:
    if own := DECOMPOSITIONS.get(op) or DECOMPOSITIONS.get(op.overloadpacket):
        return own
    if op._can_decompose():
        return op.decompose  # type: ignore[no-any-return]
    if op.namespace == "aten" and op._schema.is_mutable and (plain := _not_in_place(op)):
        is_view = torch.Tag.inplace_view in op.tags
        return plain if is_view else functools.partial(_through_copy, plain)
    return decomposition_table.get(op)


def _listed(argument: Any) -> Any:
    return list(argument) if isinstance(argument, tuple) else argument


def record(fakes: Fakes, function: Callable[..., Any], args: Any, kwargs: Any) -> Recording:
    """Tensors are given as ``Like``."""
    recorder = _Recorder(fakes)
    without_onednn = torch.backends.mkldnn.flags(False, None, None, None)
    with fakes.mode, enable_python_dispatcher(), torch.no_grad(), without_onednn:
        args, kwargs = mapped(lambda x: recorder.define(fakes.theirs(x)), (args, kwargs))
        try:
            with recorder:
                result = function(*map(_listed, args), **kwargs)
        except (RuntimeError, AssertionError, TypeError, ValueError, IndexError) as error:
            raise UnsupportedError(str(error).partition("\n")[0] or "it has no lowering") from error
    need(result is not NotImplemented, "it has no lowering")
    return Recording(recorder.calls, mapped(recorder.use, result))
