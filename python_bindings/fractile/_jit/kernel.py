"""``ft.jit``, and the kernels that it makes."""

import contextlib
import functools
import numbers
import operator
import os
import sys
import types
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Executor
from inspect import unwrap
from typing import Any, overload

from fractile import _core
from fractile._cache.programs import get_tuned_program
from fractile._export.source import make_runnable
from fractile._gradients.program import leaves, mapped
from fractile._guards.reads import Reads
from fractile._guards.tracing import Traced, Unsettled, trace_until_sure
from fractile._interpret.call import interpret
from fractile._jit.compiled import Compiled, show_stage
from fractile._jit.dispatch import (
    Args,
    Argument,
    Cached,
    Entry,
    Kwargs,
    forget_calls,
    require_data,
    unbind,
)
from fractile._jit.interpreted import Interpreted
from fractile._jit.operands import Choice, as_parameter, is_operand
from fractile._jit.threads import standard_float_mode
from fractile._language.backend import Rule, backend
from fractile._language.calls import Parameter
from fractile._language.elementwise import apply_in
from fractile._language.index import RunTime
from fractile._language.promotion import as_term, dtype_of, is_weak
from fractile._language.tile import Tile
from fractile._language.weights import QuantizedTile
from fractile._profile.report import Report
from fractile._targets.choice import checked_target, resolve_target
from fractile._targets.target import Target
from fractile._trace.function import trace_function
from fractile._trace.kernel_text import apply_tiling
from fractile._tuning.operands import Snapshot
from fractile._tuning.result import TuningResult
from fractile._tuning.space import Space
from fractile._tuning.trials import Job
from fractile._tuning.tuner import Tuner
from fractile._types.annotations import is_number, read_annotations, signature_of
from fractile._types.dtypes import DataType, is_float, working_dtype
from fractile._types.errors import ArgumentError, CompileError, Place, user_frame, user_place
from fractile._types.quantized import Quantized
from fractile._types.tiling import Tiling

_DEBUG_OPTIONS = ("compile_debug_mode", "runtime_debug_mode")


def _blank(cls: type["Kernel"]) -> "Kernel":
    return cls.__new__(cls)


class Kernel(Cached):
    """A function under ``@ft.jit``. Calling it compiles what is needed, and runs it."""

    def __init__(
        self, function: Callable[..., Any], target: str | None, debug: Mapping[str, int]
    ) -> None:
        functools.update_wrapper(self, function, updated=())
        self._annotations = read_annotations(function, user_frame().f_locals)
        super().__init__(
            getattr(function, "__name__", "kernel"),
            signature_of(function),
            [name for name, annotation in self._annotations.items() if annotation.takes_scalars],
            any(annotation.varies for annotation in self._annotations.values()),
        )
        self._function = function
        self._target = target
        self._debug = debug
        self._tiling: Tiling | None = None
        # The kernel that `with_tiling` made this one from.
        self._origin: Kernel | None = None
        code = getattr(unwrap(function), "__code__", None)
        self._place = Place(code.co_filename, code.co_firstlineno) if code else user_place()
        self._unsettled: Unsettled = {}
        self._rule: Rule | None = None
        # What autograd runs in its place, for each choice of the arguments that need a gradient.
        self._forwards: dict[tuple[int, ...], Any] = {}

    def __repr__(self) -> str:
        return f"<ft.Kernel {self._name} at {self._place}>"

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> str | tuple[Any, ...]:
        """Pickles by name, as a function does, or else as its function and options."""
        name = getattr(self, "__qualname__", self._name)
        with contextlib.suppress(AttributeError):
            if operator.attrgetter(name)(sys.modules.get(self.__module__)) is self:
                return name
        if self._origin:
            return Kernel.with_tiling, (self._origin, self._tiling)
        return _blank, (type(self),), self.__getstate__()

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_unsettled": {}, "_forwards": {}}

    def compile(self, /, *args: Any, **kwargs: Any) -> Compiled:
        """Compiles for these arguments. ``ft.Tensor(shape, dtype)`` may stand for an array."""
        return self._compile(self._bind(args, kwargs))

    def profile(self, /, *args: Any, compute: bool = True, **kwargs: Any) -> Report:
        """Runs once and reports the time; see ``Compiled.profile``."""
        arguments = self._bind(args, kwargs)
        operands = [arguments[i].value for i in self._operands(arguments)]
        return self._compile(arguments).profile(*operands, compute=compute)

    def tilings(self, /, *args: Any, **kwargs: Any) -> Iterator[Tiling]:
        """The legal tilings for these arguments on the current target, from the default on.

        Where a kernel has several parts, each tiling differs from the default in one of them.
        """
        target, text = resolve_target(self._target), self._text(self._bind(args, kwargs))
        if not target.compiles:
            return iter([Tiling()])
        return iter(Space(apply_tiling(self._tiling or Tiling(), text), target))

    def with_tiling(self, tiling: Tiling) -> "Kernel":
        """This kernel with a tiling forced, over its ``set_*_tile_shapes`` and any tuning."""
        if not isinstance(tiling, Tiling):
            raise ArgumentError._at(
                f"with_tiling takes an ft.Tiling, not {type(tiling).__name__}",
                "Use ft.Tiling(**fields) or ft.Tiling.from_json(text).",
            )
        forced = self._copy(type(self))
        forced._tiling, forced._origin = tiling, self._origin or self
        return forced

    def defvjp(self, rule: Rule) -> Rule:
        """Registers ``rule(args, results, cotangents)``, which gives a gradient or None for each
        argument. It stands for this kernel's own lines wherever they are differentiated."""
        if not callable(rule):
            raise ArgumentError._at(f"defvjp takes a function, not {rule!r}")
        try:
            signature_of(rule).bind("args", "results", "cotangents")
        except TypeError as error:
            raise ArgumentError._at(
                f"a rule takes (args, results, cotangents), and this one cannot: {error}"
            ) from None
        self._rule = rule
        forget_calls()
        return rule

    def tune(
        self, /, *args: Any, budget_s: float = 30, executor: Executor | None = None, **kwargs: Any
    ) -> TuningResult:
        """Searches the tilings on copies of the arguments. Later calls use the winner."""
        if not isinstance(budget_s, numbers.Real) or not 0 <= budget_s <= 1e9:
            raise ArgumentError._at(f"budget_s is a number of seconds, not {budget_s!r}")
        if executor is not None and not isinstance(executor, Executor):
            raise ArgumentError._at(
                f"executor is a concurrent.futures.Executor, not {type(executor).__name__}",
                "For Dask, pass client.get_executor().",
            )
        if not (target := resolve_target(self._target)).compiles:
            raise ArgumentError._at("the interpreter has nothing to tune", "Use another target.")
        arguments = self._bind(args, kwargs)
        require_data(arguments)
        text, start = self._text(arguments), self._tiling or Tiling()
        job = Job(
            os.urandom(16), text, target, start, self._snapshots(arguments), _core.get_num_threads()
        )
        try:
            return Tuner(self._name, job, float(budget_s)).run(executor)
        finally:
            forget_calls()

    def _settled(self, arguments: list[Argument]) -> list[Argument]:
        """With the values that the kernel chooses for itself."""
        return arguments

    def _text(self, arguments: list[Argument]) -> str:
        return self._trace(arguments).text

    def _differentiate(self, args: Args, kwargs: Kwargs) -> object:
        # That module needs this one.
        from fractile._jit.autograd import call_with_gradient

        return call_with_gradient(self, args, kwargs)

    def _snapshots(self, arguments: list[Argument]) -> list[Snapshot]:
        operands = self._operands(arguments).items()
        return [Snapshot.of(p.name, arguments[i].value, p.tensor.dtype) for i, p in operands]

    def _choices(self, arguments: list[Argument]) -> Mapping[str, Choice]:
        """By name, the choices that override the annotations."""
        return {}

    def _operands(
        self, arguments: list[Argument], choices: Mapping[str, Choice] | None = None
    ) -> dict[int, Parameter]:
        """Checks the arguments, and gives by position those that are passed at run time."""
        if choices is None:
            choices = self._choices(arguments)
        operands = {}
        for i, argument in enumerate(arguments):
            name, parameter, value = argument
            annotation = self._annotations[parameter.name]
            if is_operand(argument, annotation):
                operands[i] = as_parameter(argument, annotation, choices.get(name))
            else:
                annotation.check_constant(name, value, parameter.default)
        return operands

    def _plan(self, arguments: list[Argument]) -> Args:
        return tuple(operand.plan for operand in self._operands(arguments).values())

    def _compile(self, arguments: list[Argument]) -> Compiled:
        target, operands = resolve_target(self._target), self._operands(arguments)
        defaults = {
            operand.name: arguments[i].parameter.default
            for i, operand in operands.items()
            if operand.is_scalar and arguments[i].value is arguments[i].parameter.default
        }
        if not target.compiles:
            run = functools.partial(self._run_in_numpy, arguments, operands)
            parameters = list(operands.values())
            trace = functools.partial(self._text, arguments)
            return Interpreted(self._name, target, parameters, defaults, run, trace)
        text = self._trace(arguments).text
        self._build(text, target)
        return Compiled(self._name, text, target, defaults, self._tiling)

    def _specialise(self, arguments: list[Argument]) -> Entry:
        target, on_launch = resolve_target(self._target), None
        if self._debug.get("runtime_debug_mode"):
            operands = ", ".join(map(str, self._operands(arguments).values()))
            line = f"fractile: launch {self._name}({operands}) on {target}"
            on_launch = functools.partial(print, line, flush=True)
        if not target.compiles:
            return Entry(None, on_launch=on_launch)
        traced = self._trace(arguments)
        program = make_runnable(self._build(traced.text, target), target)
        return Entry(program, traced.reads.guards, on_launch=on_launch, traced=traced)

    def _build(self, text: str, target: Target) -> _core.Program:
        if not self._debug.get("compile_debug_mode"):
            return get_tuned_program(text, target, self._tiling)
        # The traced text comes first, since it is wanted most when compiling fails.
        print(f"// {self._name}: tile\n{text}")
        program = get_tuned_program(text, target, self._tiling)
        for stage in target.stages[1:]:
            print(f"// {self._name}: {stage}\n{show_stage(stage, self._name, target, program)}")
        sys.stdout.flush()
        return program

    def _call(
        self, arguments: list[Argument], positions: Iterable[int], tiles: list[Tile]
    ) -> object:
        """Calls the function with tiles for the arguments at these positions."""
        passed = list(arguments)
        for i, tile in zip(positions, tiles, strict=True):
            name, _, given = passed[i]
            own = (
                QuantizedTile.checked(name, tile, given._scheme)
                if isinstance(given, Quantized)
                else tile
            )
            passed[i] = passed[i]._replace(value=own)
        return self._follow(passed)

    def _follow(self, arguments: list[Argument]) -> object:
        args, kwargs = unbind(arguments)
        if not self._rule:
            return self._function(*args, **kwargs)
        values = tuple(argument.value for argument in arguments)

        roots = {id(x._root()) for x in leaves(values) if isinstance(x, Tile)}

        def owned(x: Any) -> Any:
            """A view of an argument would mean one thing with a gradient, and another without."""
            return +x if isinstance(x, Tile) and id(x._root()) in roots else x

        def run() -> object:
            return mapped(owned, self._function(*args, **kwargs))

        return backend().by_rule(run, values, self._rule)

    def _guarded(self) -> list[object]:
        """What its traces depend on, beside the function and the arguments."""
        return []

    def _trace(
        self, arguments: list[Argument], choices: Mapping[str, Choice] | None = None
    ) -> Traced:
        operands = self._operands(arguments, choices)
        constants = {a.name: a.value for i, a in enumerate(arguments) if i not in operands}
        call = functools.partial(self._call, arguments, operands)
        kind = resolve_target(self._target).kind

        def once() -> Traced:
            reads = Reads(self._function, constants, self._guarded())
            trace = functools.partial(
                trace_function, self._name, self._place, list(operands.values()), call, reads, kind
            )
            return Traced(reads.watch(Kernel._call.__code__, trace), reads)

        with standard_float_mode():
            return trace_until_sure(once, self._unsettled, repr(operands), constants, self._place)

    def _run_in_numpy(
        self, arguments: list[Argument], operands: dict[int, Parameter], values: list[Any]
    ) -> object:
        call = functools.partial(self._call, arguments, operands)
        return interpret(self._name, self._place, list(operands.values()), values, call)

    def _interpret(self, args: Args, kwargs: Kwargs) -> object:
        arguments = self._bind(args, kwargs)
        operands = self._operands(arguments)
        return self._run_in_numpy(arguments, operands, [arguments[i].value for i in operands])

    def _inlined(self, argument: Argument) -> Argument:
        """Checks an argument from another kernel, and gives a number its annotated dtype."""
        name, parameter, value = argument
        annotation = self._annotations[parameter.name]
        is_tile = isinstance(value, Tile)
        if annotation.takes_scalars and (
            value.ndim == 0 if is_tile else isinstance(value, RunTime) or is_number(value)
        ):
            term = as_term(value)
            dtype = annotation.scalar_dtype(name, is_float(dtype_of(term)))
            # A tile has no more digits to keep.
            if is_tile and dtype is DataType.DT_FP64 and is_float(value.dtype):
                dtype = working_dtype(value.dtype)
            # An integer stays as it is, so that it can still be a compile-time index.
            if dtype is dtype_of(term) and (is_tile or dtype is DataType.DT_INT64):
                return argument
            is_narrowed = is_weak(term) and dtype is DataType.DT_FP32
            number = backend().narrow(value) if is_narrowed else apply_in(dtype, "copy", term)
            number._is_number = True
            return argument._replace(value=number)
        if is_tile or isinstance(value, QuantizedTile):
            shape = tuple(size if isinstance(size, int) else None for size in value.shape)
            annotation.check_tensor(name, shape, value.dtype)
        elif not _core.is_tensor(value):
            annotation.check_constant(name, value, parameter.default)
        return argument

    def _inline(self, args: Args, kwargs: Kwargs) -> object:
        active = backend("a kernel")
        if self._tiling:
            raise CompileError._at(
                f"{self._name} has a tiling forced, and a tiling belongs to a whole kernel",
                "Call it without, and use with_tiling on the kernel that calls it.",
            )
        callers_tiling = active.tiling
        try:
            return self._call(list(map(self._inlined, self._bind(args, kwargs))), [], [])
        finally:
            active.tiling = callers_tiling


@overload
def jit(
    function: Callable[..., Any],
    /,
    *,
    target: str | None = None,
    debug_options: Mapping[str, int] | None = None,
) -> Kernel: ...
@overload
def jit(
    *, target: str | None = None, debug_options: Mapping[str, int] | None = None
) -> Callable[[Callable[..., Any]], Kernel]: ...
def jit(
    function: Callable[..., Any] | None = None,
    /,
    *,
    target: str | None = None,
    debug_options: Mapping[str, int] | None = None,
) -> Kernel | Callable[[Callable[..., Any]], Kernel]:
    """Makes a kernel of a function.

    ``debug_options`` may set ``compile_debug_mode`` to 1, to print the IR of each stage, and
    ``runtime_debug_mode`` to 1, to log each launch.
    """
    if target is not None:
        checked_target(target)
    debug = dict(debug_options or {})
    if unknown := [option for option in debug if option not in _DEBUG_OPTIONS]:
        raise ArgumentError._at(
            f"unknown debug option {unknown[0]!r}", f"Use {' or '.join(_DEBUG_OPTIONS)}."
        )

    def decorate(function: Callable[..., Any]) -> Kernel:
        if not callable(function):
            raise ArgumentError._at(
                f"ft.jit takes a function, not {function!r}", "Pass options by keyword."
            )
        return Kernel(function, target, debug)

    return decorate if function is None else decorate(function)
