"""A call on torch tensors that require grad.

It runs a kernel that also returns what the gradient needs. The gradient's program is settled in the
same trace, so nothing that changes before ``backward()`` can reach it.
"""

import functools
import sys
import threading
from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np

from fractile._gradients.derivative import Derivative
from fractile._gradients.player import at
from fractile._gradients.program import Var, leaves
from fractile._gradients.recorder import Held
from fractile._guards.tracing import Traced
from fractile._jit.derived import Derived
from fractile._jit.dispatch import Args, Argument, Entry, Kwargs
from fractile._jit.kernel import Kernel
from fractile._jit.operands import Choice
from fractile._language.index import maximum
from fractile._language.sizes import as_size
from fractile._targets.choice import resolve_target, target
from fractile._types.annotations import Scalar, Tensor
from fractile._types.autograd import dead_end_because, require_no_leaf, torch_tensor_of
from fractile._types.blocked import Blocked
from fractile._types.dtypes import as_dtype, name_of
from fractile._types.errors import AutogradError, CompileError, Place, user_place
from fractile._types.quantized import Quantized
from fractile._types.storage import Format
from fractile._types.tensors import describe, from_bits, is_torch, stands_for_tensor


class _Backward(Kernel):
    """Takes what was saved, the cotangents, and the dynamic sizes."""

    def __init__(self, name: str, place: Place, derivative: Derivative) -> None:
        def backward(*values: Annotated[Any, Tensor | Scalar]) -> Any:
            given = len(derivative.saved), len(self._vars)
            sizes = [maximum(as_size(size, "a size"), 0) for size in values[given[1] :]]
            gradients = derivative.backward(values[: given[0]], values[given[0] : given[1]], sizes)
            return tuple(+own if any(own is x for x in values) else own for own in gradients)

        backward.__name__ = f"{name}_backward"
        super().__init__(backward, None, {})
        self._vars, self._place = [*derivative.saved, *derivative.cotangents], place

    def _follow(self, arguments: list[Argument]) -> object:
        with at(self._place):
            return super()._follow(arguments)

    def _choices(self, arguments: list[Argument]) -> Mapping[str, Choice]:
        return {
            own.name: tuple(None if type(size) is int else () for size in var.shape)
            if stands_for_tensor(own.value)
            else var.dtype
            for own, var in zip(arguments, self._vars, strict=False)
        }


class _Plan:
    """How one trace's results are handed to the caller and to ``backward()``."""

    def __init__(
        self, kernel: Kernel, derivative: Derivative, owners: list[int], count: int
    ) -> None:
        """``owners`` has the argument behind each parameter, and ``count`` the results."""
        parameters = dict(zip(derivative.program.parameters, owners, strict=True))
        self.results = derivative.results[:count]
        # All that the forward kernel returns.
        self.made = [
            var
            for var in dict.fromkeys([*self.results, *derivative.saved])
            if var not in parameters
        ]
        self.written = [parameters[var] for var in derivative.results[count:]]
        self.arguments, self.saved, self.are_active = (
            parameters,
            derivative.saved,
            derivative.are_active,
        )
        self.sizes = [(owners[own[0]], own[1]) for own in derivative.program.sizes if own]
        self.backward, self.is_tuple = _Backward(kernel._name, kernel._place, derivative), False


class _Launch(threading.local):
    """The call that this thread is making."""

    arguments: list[Argument]
    plan: _Plan
    # The values of the arguments that are saved, as they were before the call.
    kept: dict[int, Any]

    def begin(self, plan: _Plan) -> None:
        """Nothing has been written yet."""
        self.plan, values = plan, [own.value for own in self.arguments]
        written = [torch_tensor_of(values[i]) for i in plan.written]
        for i, tensor in zip(plan.written, written, strict=True):
            if tensor is not None and tensor.requires_grad:
                require_no_leaf(self.arguments[i].name, tensor)
        touched = {own.untyped_storage()._cdata for own in written if own is not None}
        numbers = (plan.arguments[var] for var in plan.saved if var in plan.arguments)
        self.kept = {i: _protected(values[i], touched) for i in numbers if i not in plan.written}


def _protected(x: Any, touched: set[int]) -> Any:
    """PyTorch notices a later write to a tensor, but not this call's, and none to an array."""
    if is_torch(x):
        return x.clone() if x.untyped_storage()._cdata in touched else x
    return np.array(x) if isinstance(x, np.ndarray) else x


_launch = _Launch()


class _Forward(Derived):
    _wanted: tuple[int, ...]

    def _trace(
        self, arguments: list[Argument], choices: Mapping[str, Choice] | None = None
    ) -> Traced:
        return super()._trace(self._primal._settled(arguments), choices)

    def _specialise(self, arguments: list[Argument]) -> Entry:
        entry = super()._specialise(arguments)
        if entry.program is None:
            return entry
        plan, log = _launch.plan, entry.on_launch or (lambda: None)

        def on_launch() -> None:
            log()
            _launch.begin(plan)

        return entry._replace(on_launch=on_launch)

    def _derive(self, arguments: list[Argument]) -> object:
        kernel = self._record(arguments)
        owners = {
            var.words if isinstance(var, Held) else var: i
            for i, own in enumerate(kernel.arguments)
            for var in leaves(own)
            if isinstance(var, Var | Held)
        }
        if any(var.tile.format is not Format.ND for var in kernel.results):
            raise CompileError._at(
                "a result in a blocked layout has no gradient", place=self._place
            )
        derivative = Derivative(kernel, [kernel.arguments[i] for i in self._wanted], writes=True)
        plan = _Plan(self, derivative, list(owners.values()), len(kernel.results))
        plan.is_tuple = kernel.is_tuple
        _launch.begin(plan)
        return tuple(map(derivative.forward(kernel.given, plan.made).tile, plan.made))


@functools.cache
def _functions() -> tuple[Any, Any]:
    """They only tell autograd of what has been computed."""
    torch = sys.modules["torch"]

    class Results(torch.autograd.Function):  # type: ignore[misc, name-defined]
        @staticmethod
        def forward(context: Any, call: "_Call", *sources: Any) -> Any:
            outputs, saved = call.hand_over()
            context.call = call
            context.save_for_backward(*saved)
            pairs = zip(outputs, call.are_active, strict=True)
            context.mark_non_differentiable(*(own for own, is_active in pairs if not is_active))
            return tuple(outputs)

        @staticmethod
        def backward(context: Any, *cotangents: Any) -> Any:
            return None, *context.call.gradients(context.saved_tensors, cotangents)

    class Overwrite(torch.autograd.Function):  # type: ignore[misc, name-defined]
        @staticmethod
        def forward(context: Any, tensor: Any, contents: Any) -> Any:
            context.mark_dirty(tensor)
            return tensor

        @staticmethod
        def backward(context: Any, g: Any) -> Any:
            return torch.zeros_like(g) if context.needs_input_grad[0] else None, g

    return Results, Overwrite


class _Call:
    """One call, from when its kernel has run."""

    def __init__(self, name: str, where: str, plan: _Plan, values: list[Any], made: Any) -> None:
        self._name, self._target, self._plan, self._place = name, where, plan, user_place()
        tensors = dict(zip(plan.made, made, strict=True))
        self._sizes = [_shape(values[i])[axis] for i, axis in plan.sizes]
        # The results that are new, and stand-ins for the written tensors.
        self.new = [var for var in dict.fromkeys(plan.results) if var in tensors]
        self.written = [i for i in plan.written if is_torch(values[i])]
        self._outputs = [*map(tensors.get, self.new), *(values[i].detach() for i in self.written)]
        activity = dict(zip([*plan.results, *plan.written], plan.are_active, strict=True))
        self.are_active = [activity[own] for own in (*self.new, *self.written)]
        self._shapes = [
            _shape(tensors[var] if var in tensors else values[plan.arguments[var]])
            for var in plan.results
        ]
        self._shapes += [_shape(values[i]) for i in plan.written]

        def saved(var: Var) -> Any:
            if var in tensors:
                return tensors[var]
            number = plan.arguments[var]
            own = _launch.kept[number] if number in _launch.kept else _copy(values[number])
            return Blocked(own.data, _shape(own), own.format) if isinstance(own, Quantized) else own

        self._saved = list(map(saved, plan.saved))

    def hand_over(self) -> tuple[list[Any], list[Any]]:
        """The outputs and the saved tensors, which only autograd may hold from now on."""
        outputs, tensors = self._outputs, list(filter(is_torch, self._saved))
        self._outputs, self._saved = [], [None if is_torch(own) else own for own in self._saved]
        return outputs, tensors

    def gradients(self, tensors: Any, given: Any) -> tuple[Any, ...]:
        torch, plan, rest = sys.modules["torch"], self._plan, iter(tensors)
        saved = [next(rest) if own is None else own for own in self._saved]
        found = dict(zip([*self.new, *self.written], given, strict=True))
        cotangents = [
            found.pop(key) if key in found else _zeros(shape, var)
            for key, shape, var in zip(
                [*plan.results, *plan.written],
                self._shapes,
                plan.backward._vars[len(saved) :],
                strict=True,
            )
        ]
        if not all(map(torch._C._has_storage, cotangents)):
            raise AutogradError._at(
                f"the gradient of {self._name} takes one cotangent at a time, not a batch",
                "Leave out vectorize=True or is_grads_batched=True.",
                self._place,
            )
        with target(self._target), torch.no_grad():
            gradients = plan.backward(*saved, *cotangents, *self._sizes)
        gradients = tuple(own if is_torch(own) else _as_torch(own) for own in gradients)
        if not torch.is_grad_enabled():
            return gradients
        return _without_gradient(self._name, self._place, gradients)


def _shape(x: Any) -> tuple[int, ...]:
    return tuple(x.shape) if is_torch(x) else describe("x", x).shape if stands_for_tensor(x) else ()


def _copy(x: Any) -> Any:
    return x.detach().clone() if is_torch(x) else np.array(x) if isinstance(x, np.ndarray) else x


def _zeros(shape: tuple[int, ...], var: Var) -> Any:
    torch = sys.modules["torch"]
    return torch.zeros((), dtype=getattr(torch, name_of(var.dtype)), device="cpu").expand(shape)


def _as_torch(array: Any) -> Any:
    return from_bits(array.view(f"u{array.itemsize}"), as_dtype(array.dtype), as_torch=True)


def _without_gradient(name: str, place: Place, gradients: tuple[Any, ...]) -> tuple[Any, ...]:
    """Under ``create_graph``, they raise if they are differentiated in turn."""

    def refuse(_: object) -> None:
        raise AutogradError._at(f"the gradient of {name} has no gradient of its own", place=place)

    return tuple(_refusing(own.requires_grad_().clone(), refuse) for own in gradients)


def _refusing(tensor: Any, refuse: Any) -> Any:
    tensor.register_hook(refuse)
    return tensor


def call_with_gradient(kernel: Kernel, args: Args, kwargs: Kwargs) -> object:
    """``NotImplemented`` leaves the call to the kernel itself, whose results then raise in
    ``backward()``."""
    torch, arguments = sys.modules["torch"], kernel._bind(args, kwargs)
    values = [own.value for own in arguments]
    tensors = {i: torch_tensor_of(x) for i, x in enumerate(values) if stands_for_tensor(x)}
    wanted = tuple(i for i, x in tensors.items() if x is not None and x.requires_grad)
    is_plain = next(iter(tensors.values())) is not None and all(is_torch(values[i]) for i in wanted)
    if not is_plain or isinstance(kernel, Derived):
        return NotImplemented
    if wanted not in kernel._forwards:
        kernel._forwards[wanted] = _Forward.of(kernel)
        kernel._forwards[wanted]._wanted = wanted
    _launch.arguments = arguments
    try:
        with torch.no_grad():
            made = kernel._forwards[wanted](*args, **kwargs)
        call = _Call(
            kernel._name, resolve_target(kernel._target).name, plan := _launch.plan, values, made
        )
    except CompileError as error:
        dead_end_because(error)
        return NotImplemented
    finally:
        vars(_launch).clear()
    results, overwrite = _functions()
    outputs = results.apply(call, *(values[i] for i in wanted))
    for i, contents in zip(call.written, outputs[len(call.new) :], strict=True):
        if contents.requires_grad or values[i].requires_grad:
            overwrite.apply(values[i], contents)
    new = dict(zip(call.new, outputs, strict=False))
    returned = tuple(
        new[var] if var in new else values[plan.arguments[var]] for var in plan.results
    )
    return returned if plan.is_tuple else next(iter(returned), None)
