"""``ft.vjp`` and ``ft.grad``, and what they share with the kernels that autograd runs."""

import inspect
import numbers
from collections.abc import Mapping, Sequence
from typing import Any, Self

from fractile._gradients.derivative import Derivative, Recording
from fractile._gradients.player import at
from fractile._gradients.program import Var
from fractile._guards.tracing import Traced
from fractile._jit.dispatch import Args, Argument, Kwargs
from fractile._jit.kernel import Kernel, jit
from fractile._jit.operands import Choice
from fractile._language.backend import active_backend, backend
from fractile._language.creation import full
from fractile._language.elementwise import in_dtype
from fractile._language.index import require_equal
from fractile._language.sizes import differ, is_one
from fractile._language.tile import Shape, Tile, as_tile, show
from fractile._types.annotations import Annotation, Tensor
from fractile._types.dtypes import DataType, is_float, name_of
from fractile._types.errors import ArgumentError, BindingError, Error, OperandError
from fractile._types.tensors import describe, stands_for_tensor

# The keyword of a cotangent is this and its number.
_COTANGENT = "cotangent "
_ANY_NAME = inspect.Parameter("cotangents", inspect.Parameter.VAR_KEYWORD)


class Derived(Kernel):
    """It takes the arguments of another kernel, and records that one's lines."""

    @classmethod
    def of(cls, primal: Kernel) -> Self:
        own = primal._copy(cls)
        own._derive_from(primal)
        return own

    def _derive_from(self, primal: Kernel) -> None:
        self._primal = primal
        self._tiling = self._origin = self._rule = None

    def _bind(self, args: Args, kwargs: Kwargs) -> list[Argument]:
        return self._primal._bind(args, kwargs)

    def _choices(self, arguments: list[Argument]) -> Mapping[str, Choice]:
        return self._primal._choices(arguments)

    def _guarded(self) -> list[object]:
        return [self._primal._rule] if self._primal._rule else []

    def _follow(self, arguments: list[Argument]) -> object:
        with at(self._place):
            return self._derive(arguments)

    def _derive(self, arguments: list[Argument]) -> object:
        raise NotImplementedError

    def _record(self, arguments: list[Argument]) -> Recording:
        def run(values: list[Any]) -> object:
            given = [own._replace(value=x) for own, x in zip(arguments, values, strict=True)]
            return self._primal._call(given, [], [])

        return Recording(run, [argument.value for argument in arguments], self._place)


def in_shape(name: str, g: Tile, shape: Shape, dtype: DataType) -> Tile:
    """Checks a tile's shape, and gives it the sizes that are known at compile time."""
    if g.ndim != len(shape) or any(map(differ, g.shape, shape)):
        raise OperandError._at(f"{name} has shape {show(g.shape)}, and must have {show(shape)}")
    if is_float(g.dtype) != is_float(dtype):
        raise OperandError._at(f"{name} holds {name_of(g.dtype)}, and must hold {name_of(dtype)}")
    for own, size in zip(g.shape, shape, strict=True):
        require_equal(own, size, f"{name} has an axis of size {{0}}, which must be {{1}}")
    is_alike = all(
        (type(a) is int) == (type(b) is int) for a, b in zip(g.shape, shape, strict=True)
    )
    return g if is_alike else backend().reshape(g, shape)


class _Counter(Derived):
    """Its trace finds out how many tiles the kernel returns."""

    count = 0

    def _derive(self, arguments: list[Argument]) -> object:
        vars(self)["count"] = len(self._record(arguments).results)
        return None


class Gradient(Derived):
    _argnums: int | tuple[int, ...]
    _takes_cotangents: bool
    # By the form of a call, how many of its last positional arguments are cotangents.
    _counts: dict[object, int]

    def __reduce__(self) -> tuple[Any, ...]:
        if self._origin:
            return Kernel.with_tiling, (self._origin, self._tiling)
        return vjp if self._takes_cotangents else grad, (self._primal, self._argnums)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        args, kwargs = self._by_keyword(args, kwargs)
        return super().__call__(*args, **kwargs)

    def _count_results(self, args: Args, kwargs: Kwargs) -> int:
        counter = _Counter.of(self._primal)
        if active_backend.get():
            counter(*args, **kwargs)
        else:
            counter._trace(counter._bind(args, kwargs))
        return counter.count

    def _count_cotangents(self, args: Args, kwargs: Kwargs) -> int:
        """Where the kernel has defaults, only its results tell them from its own arguments."""
        fitting: list[int] = []
        for count in range(len(args), 0, -1):
            try:
                self._primal._bind(args[:-count], kwargs)
            except BindingError:
                continue
            if all(isinstance(x, Tile) or stands_for_tensor(x) for x in args[-count:]):
                fitting.append(count)
        if len(fitting) == 1:
            return fitting[0]
        for count in fitting[::-1]:
            try:
                if self._count_results(args[:-count], kwargs) == count:
                    return count
            except Error:
                if count == fitting[0]:
                    raise
        raise BindingError._at(
            f"{self._name}() takes the arguments of {self._primal._name}, and then a tensor for "
            "each tile that it returns"
        )

    def _by_keyword(self, args: Args, kwargs: Kwargs) -> tuple[Args, Kwargs]:
        if not self._takes_cotangents or f"{_COTANGENT}0" in kwargs:
            return args, kwargs
        form = (*map(type, args), *kwargs)
        if form not in self._counts:
            self._counts[form] = self._count_cotangents(args, kwargs)
        first = len(args) - self._counts[form]
        return args[:first], kwargs | {f"{_COTANGENT}{i}": g for i, g in enumerate(args[first:])}

    def _bind(self, args: Args, kwargs: Kwargs) -> list[Argument]:
        args, kwargs = self._by_keyword(args, kwargs)
        own = {name: x for name, x in kwargs.items() if not name.startswith(_COTANGENT)}
        cotangents = [Argument(name, _ANY_NAME, x) for name, x in kwargs.items() if name not in own]
        return self._primal._bind(args, own) + cotangents

    @staticmethod
    def _split(arguments: list[Argument]) -> tuple[list[Argument], list[Argument]]:
        count = sum(own.parameter is not _ANY_NAME for own in arguments)
        return arguments[:count], arguments[count:]

    def _choices(self, arguments: list[Argument]) -> Mapping[str, Choice]:
        """If any size of the arguments is dynamic, so are those of the cotangents."""
        own, cotangents = self._split(arguments)
        choices = dict(self._primal._choices(own))
        operands = self._primal._operands(own, choices).values()
        if any(limits is not None for operand in operands for limits in operand.variation or ()):
            choices |= {name: ((),) * len(describe(name, g).shape) for name, _, g in cotangents}
        return choices

    def _trace(
        self, arguments: list[Argument], choices: Mapping[str, Choice] | None = None
    ) -> Traced:
        own, cotangents = self._split(arguments)
        return super()._trace(self._primal._settled(own) + cotangents, choices)

    def _wanted(self, arguments: list[Argument], kernel: Recording) -> list[Var]:
        found = []
        for number in (self._argnums,) if isinstance(self._argnums, int) else self._argnums:
            if not -len(arguments) <= number < len(arguments):
                raise ArgumentError._at(
                    f"argnums has {number}, and there are {len(arguments)} arguments"
                )
            var = kernel.arguments[number]
            if not isinstance(var, Var) or not is_float(var.dtype):
                raise ArgumentError._at(
                    f"argument '{arguments[number].name}' has no gradient",
                    "Only a tensor of floats has, or an ft.Scalar that is a float.",
                )
            found.append(var)
        return found

    def _seeds(self, results: list[Var], cotangents: list[Argument]) -> list[Any]:
        name = self._primal._name
        if self._takes_cotangents and len(cotangents) != len(results):
            raise OperandError._at(
                f"{name} returns {len(results)} tiles, and {len(cotangents)} cotangents are given"
            )
        if self._takes_cotangents:
            return [as_tile(own.value, own.name) for own in cotangents]
        if (
            len(results) != 1
            or not all(map(is_one, results[0].shape))
            or not is_float(results[0].dtype)
        ):
            shapes = ", ".join(name_of(own.dtype) + show(own.shape) for own in results) or "nothing"
            raise OperandError._at(
                f"ft.grad takes a kernel that returns one float, and {name} returns {shapes}",
                "Sum the result, or use ft.vjp.",
            )
        return [full(results[0].shape, 1, results[0].dtype)]

    def _derive(self, arguments: list[Argument]) -> object:
        own, cotangents = self._split(arguments)
        kernel = self._record(own)
        wanted, seeds = self._wanted(own, kernel), self._seeds(kernel.results, cotangents)
        derivative = Derivative(kernel, list(dict.fromkeys(wanted)), writes=False)
        player = derivative.forward(kernel.given, [var.shape for var in derivative.cotangents])
        seeds = [
            in_shape(f"{_COTANGENT}{i}", g, player.value(var.shape), var.dtype)
            if is_float(var.dtype)
            else g
            for i, (g, var) in enumerate(zip(seeds, derivative.cotangents, strict=True))
        ]
        found = derivative.backward(
            list(map(player.tile, derivative.saved)), seeds, derivative.sizes
        )
        by_var = dict(zip(dict.fromkeys(wanted), found, strict=True))
        gradients = tuple(+in_dtype(by_var[var], var.dtype) for var in wanted)
        return gradients[0] if isinstance(self._argnums, int) else gradients


def _gradient(kernel: Any, argnums: Any, name: str) -> Kernel:
    if not isinstance(kernel, Kernel):
        if not inspect.isfunction(kernel):
            raise ArgumentError._at(f"ft.{name} takes a kernel, not {type(kernel).__name__}")
        kernel = jit(kernel)
    if isinstance(kernel, Gradient):
        raise ArgumentError._at(
            "a gradient has no gradient of its own",
            "Write the first derivative as a kernel, and differentiate that.",
        )
    listed: Sequence[Any] = argnums if isinstance(argnums, Sequence) else [argnums]
    if not listed or not all(
        isinstance(n, numbers.Integral) and not isinstance(n, bool) for n in listed
    ):
        raise ArgumentError._at(
            f"argnums is the position of an argument, or a tuple, not {argnums!r}"
        )
    own = Gradient.of(kernel)
    own._argnums = tuple(map(int, listed)) if listed is argnums else int(argnums)
    own._takes_cotangents, own._counts = name == "vjp", {}
    own._name = f"{kernel._name}_{name}"
    vars(own).update(__name__=own._name, __qualname__=own._name, __module__=__name__)
    own._annotations = {**kernel._annotations, _ANY_NAME.name: Annotation(Tensor)}
    return own


def vjp(kernel: Any, argnums: int | Sequence[int] = 0) -> Kernel:
    """The kernel that takes ``kernel``'s arguments, and then a cotangent for each tile that it
    returns, and gives the gradient of the argument at ``argnums``, or a tuple for a tuple. It
    writes to none of them."""
    return _gradient(kernel, argnums, "vjp")


def grad(kernel: Any, argnums: int | Sequence[int] = 0) -> Kernel:
    """``vjp`` for a kernel that returns one number, without the cotangent."""
    return _gradient(kernel, argnums, "grad")
