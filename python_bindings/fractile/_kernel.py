"""``ft.jit``, and the kernels that it makes."""

import functools
import inspect
import sys
import types
from collections.abc import Callable, Mapping
from typing import Any, overload

from fractile import _core
from fractile._annotations import read_annotations
from fractile._blocked import Blocked, Format
from fractile._compiled import STAGES, Compiled
from fractile._dispatch import Args, Argument, Cached, Entry, Kwargs, unbind
from fractile._dtypes import name_of
from fractile._errors import ArgumentError, Place, user_frame, user_place
from fractile._guards import Guard, find_guards
from fractile._programs import get_program
from fractile._report import Report
from fractile._targets import checked_target, resolve_target
from fractile._tensors import describe, stands_for_tensor
from fractile._trace.builder import current_trace
from fractile._trace.function import Parameter, trace_function
from fractile._trace.tile import Tile

_DEBUG_OPTIONS = ("compile_debug_mode", "runtime_debug_mode")


class Kernel(Cached):
    """A function under ``@ft.jit``. Calling it compiles what is needed, and runs it."""

    def __init__(
        self, function: Callable[..., Any], target: str | None, debug: Mapping[str, int]
    ) -> None:
        functools.update_wrapper(self, function, updated=())
        super().__init__(getattr(function, "__name__", "kernel"), inspect.signature(function))
        self._function = function
        self._target = target
        self._debug = debug
        self._annotations = read_annotations(function, user_frame().f_locals)
        code = getattr(inspect.unwrap(function), "__code__", None)
        self._place = Place(code.co_filename, code.co_firstlineno) if code else user_place()

    def __repr__(self) -> str:
        return f"<ft.Kernel {self._name} at {self._place}>"

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> str:
        """Pickles by name, as a function does."""
        return str(getattr(self, "__qualname__", self._name))

    def compile(self, /, *args: Any, **kwargs: Any) -> Compiled:
        """Compiles for these arguments. ``ft.Tensor(shape, dtype)`` may stand for an array."""
        return self._compile(self._bind(args, kwargs))

    def profile(self, /, *args: Any, compute: bool = True, **kwargs: Any) -> Report:
        """Runs once and reports the time; see ``Compiled.profile``."""
        arguments = self._bind(args, kwargs)
        tensors = [value for _, _, value in arguments if stands_for_tensor(value)]
        return self._compile(arguments).profile(*tensors, compute=compute)

    def _compile(self, arguments: list[Argument]) -> Compiled:
        text, _, _ = self._trace(arguments)
        target = resolve_target(self._target)
        self._build(text, target)
        return Compiled(self._name, text, target)

    def _specialise(self, arguments: list[Argument]) -> Entry:
        target = resolve_target(self._target)
        text, guards, parameters = self._trace(arguments)
        # Read after the trace, so that a kernel which counts its own traces settles.
        expected, referents = _core.fingerprint(guards)
        on_launch = None
        if self._debug.get("runtime_debug_mode"):
            tensors = ", ".join(
                f"{name}: {name_of(tensor.dtype)}{list(tensor.shape)}"
                for name, tensor, _ in parameters
            )
            line = f"fractile: launch {self._name}({tensors}) on {target}"
            on_launch = functools.partial(print, line, flush=True)
        return Entry(self._build(text, target), guards, expected, on_launch, referents)

    def _build(self, text: str, target: str) -> _core.Program:
        if not self._debug.get("compile_debug_mode"):
            return get_program(text, target)
        # The traced text comes first, since it is wanted most when compiling fails.
        print(f"// {self._name}: tile\n{text}")
        program = get_program(text, target)
        for stage in STAGES[1:]:
            print(f"// {self._name}: {stage}\n{program.ir(stage)}")
        sys.stdout.flush()
        return program

    def _check_constant(self, argument: Argument) -> None:
        name, parameter, value = argument
        self._annotations[parameter.name].check_constant(name, value, parameter.default)

    def _trace(self, arguments: list[Argument]) -> tuple[str, tuple[Guard, ...], list[Parameter]]:
        tensors: dict[int, Parameter] = {}
        constants = []
        for i, (name, parameter, value) in enumerate(arguments):
            if stands_for_tensor(value):
                tensor = describe(name, value)
                self._annotations[parameter.name].check_tensor(name, tensor.shape, tensor.dtype)
                format = value.format if isinstance(value, Blocked) else Format.ND
                tensors[i] = Parameter(name, tensor, format)
            else:
                self._check_constant(arguments[i])
                constants.append(value)

        def call(tiles: list[Tile]) -> object:
            traced = list(arguments)
            for i, tile in zip(tensors, tiles, strict=True):
                traced[i] = traced[i]._replace(value=tile)
            args, kwargs = unbind(traced)
            return self._function(*args, **kwargs)

        roots, parameters = [self._function, *constants], list(tensors.values())
        guards, modules = find_guards(roots), len(sys.modules)
        text = trace_function(self._name, self._place, parameters, call, guards)
        # A module that the kernel imported for the first time was not there to search.
        return text, guards if len(sys.modules) == modules else find_guards(roots), parameters

    def _inline(self, args: Args, kwargs: Kwargs) -> object:
        for argument in self._bind(args, kwargs):
            name, parameter, value = argument
            if isinstance(value, Tile):
                shape = tuple(size if isinstance(size, int) else None for size in value.shape)
                self._annotations[parameter.name].check_tensor(name, shape, value.dtype)
            elif not _core.is_tensor(value):
                self._check_constant(argument)
        trace = current_trace("a kernel")
        callers_tiling = trace.tiling
        try:
            return self._function(*args, **kwargs)
        finally:
            trace.tiling = callers_tiling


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
