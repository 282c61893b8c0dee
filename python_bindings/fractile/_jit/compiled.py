"""A kernel compiled for fixed shapes, dtypes and constants."""

import inspect
import keyword
from collections import Counter
from collections.abc import Mapping
from typing import Any

from fractile import _core
from fractile._cache.files import PathLike
from fractile._cache.programs import get_tuned_program
from fractile._core import Kind
from fractile._export.source import make_runnable, show_source
from fractile._export.writer import write_export
from fractile._jit.dispatch import Args, Argument, Cached, Entry, Kwargs, require_data
from fractile._language.calls import Parameter
from fractile._profile.report import Report
from fractile._targets.choice import resolve_target
from fractile._targets.target import Target
from fractile._trace.kernel_text import remarks_in
from fractile._types.annotations import DYNAMIC, Annotation, Scalar, Tensor, is_number
from fractile._types.autograd import link
from fractile._types.dtypes import name_of
from fractile._types.errors import ArgumentError, CompileError, Place
from fractile._types.tensors import (
    Description,
    describe,
    from_bits,
    scalar_array,
    stands_for_tensor,
)
from fractile._types.tiling import Tiling


def _signature(names: list[str], defaults: Mapping[str, object]) -> inspect.Signature:
    """Only the last parameters can keep their defaults."""
    required = max((i + 1 for i, name in enumerate(names) if name not in defaults), default=0)
    values = [inspect.Parameter.empty] * required + [defaults[name] for name in names[required:]]
    usable = all(name.isidentifier() and not keyword.iskeyword(name) for name in names)
    if not usable or len(set(names)) < len(names):
        names = [f"arg{i}" for i in range(len(names))]
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    return inspect.Signature(
        [
            inspect.Parameter(name, kind, default=value)
            for name, value in zip(names, values, strict=True)
        ]
    )


def _fits(given: Description, expected: Description) -> bool:
    """Whether code for the one layout is right for the other."""
    return all(
        a[2:] == b[2:] and (b.stride in (a.stride, _core.DYNAMIC) or a.is_one_block)
        for a, b in zip(given.axes, expected.axes, strict=True)
    )


def _for_model(argument: Argument, expected: Parameter, steers: bool) -> object:
    """An array for a number, and a shape for an ``ft.Tensor``."""
    name, _, value = argument
    if is_number(value):
        dtype = expected.tensor.dtype
        return from_bits(scalar_array(name, value, dtype), dtype, as_torch=False)
    if not isinstance(value, Tensor):
        return value
    if steers or DYNAMIC in value._dims:
        why = "the kernel reads indices from it" if steers else "the time depends on its sizes"
        raise ArgumentError._at(f"argument '{name}' is {value!r}, but {why}", "Pass an array.")
    return value._dims


def show_stage(stage: str, name: str, target: Target, program: _core.Program) -> str:
    return show_source(name, target, program) if stage == "c" else program.ir(stage)


class Compiled(Cached):
    """What ``kernel.compile`` and ``ft.compile_ir`` give. Call it with the tensors and the
    run-time scalars, in order.

    Tensors whose strides differ from those it was compiled for compile a variant.
    """

    def __init__(
        self,
        name: str,
        text: str,
        target: Target,
        defaults: Mapping[str, object] | None = None,
        tiling: Tiling | None = None,
    ) -> None:
        self._text, self._tiling = text, tiling
        self._adopt(name, target, get_tuned_program(text, target, tiling), defaults or {})

    def _adopt(
        self, name: str, target: Target, program: _core.Program, defaults: Mapping[str, object]
    ) -> None:
        self._program = program
        parameters = [
            Parameter(own, Description.from_core(dtype, axes), is_scalar=is_scalar)
            for own, dtype, axes, is_scalar, _ in program.parameters()
        ]
        self._declare(name, target, parameters, defaults)

    def _declare(
        self, name: str, target: Target, parameters: list[Parameter], defaults: Mapping[str, object]
    ) -> None:
        self._target, self._defaults = target, defaults
        self._expected = [
            p._replace(variation=tuple(() if n == _core.DYNAMIC else None for n in p.tensor.shape))
            for p in parameters
        ]
        signature = _signature([p.name for p in parameters], defaults)
        scalars = [n for n, p in zip(signature.parameters, parameters, strict=True) if p.is_scalar]
        varies = bool(scalars) or any(_core.DYNAMIC in p.tensor.shape for p in parameters)
        super().__init__(name, signature, scalars, varies)

    def __repr__(self) -> str:
        return f"<ft.Compiled {self._name}{self._signature} for {self._target.name!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Compiled, (self._name, self._text, self._target, self._defaults, self._tiling)

    def ir(self, stage: str = "tile") -> str:
        """The text of the stage "tile", "tiled", "layout", and then "llvm" and "asm", or "c"."""
        if stage not in self._target.stages:
            raise ArgumentError._at(
                f"unknown stage {stage!r} on the target '{self._target}'",
                f"Use {', '.join(self._target.stages)}.",
            )
        return show_stage(stage, self._name, self._target, self._program)

    def explain(self) -> str:
        """Says what was merged, packed and made parallel, and why a loop stayed serial."""
        remarks = remarks_in(self._text) + self._program.remarks()
        counts = Counter(sorted(remarks, key=lambda remark: remark[1:]))
        lines = [
            f"  {Place(file, line)}: {text}{f' ({count} times)' if count > 1 else ''}"
            for (text, file, line), count in counts.items()
        ]
        return "\n".join([f"{self._name} on {self._target}:", *(lines or ["  plain moves only"])])

    def export(self, path: PathLike) -> None:
        """Writes a C header, and a shared library that needs neither Python nor LLVM; or on the
        target "c", one file of source."""
        if not self._target.compiles:
            raise ArgumentError._at("the interpreter has no code to export", "Use another target.")
        write_export(path, self._name, self._target, self.ir(), self.explain(), self._defaults)

    def profile(self, /, *args: Any, compute: bool = True, **kwargs: Any) -> Report:
        """Runs once, and reports the time: measured on the CPU, modelled on the cube.

        On the cube, ``compute=False`` gives the timing alone and touches no tensor, so
        ``ft.Tensor(shape, dtype)`` may stand for an array.
        """
        self._require_model(compute)
        arguments = self._bind(args, kwargs)
        if compute:
            require_data(arguments)
        program = self._choose(arguments)
        operands = [
            _for_model(argument, expected, steers)
            for argument, expected, (*_, steers) in zip(
                arguments, self._expected, program.parameters(), strict=True
            )
        ]
        if compute:
            pairs = zip(arguments, _core.accesses(program)[0], strict=True)
            link(self._name, [(name, value, *access) for (name, _, value), access in pairs])
        title = f"{self._name} on {self._target}"
        return self._target.profile(title, program, operands, bool(compute))

    def _require_model(self, compute: bool) -> None:
        if not compute and not self._target.is_modelled:
            raise ArgumentError._at(
                "compute=False needs a cycle model, and the CPU has none", 'Use ft.target("cube").'
            )

    def _describe_one(self, argument: Argument, expected: Parameter) -> Description:
        name, _, value = argument
        dtype, shape = expected.tensor.dtype, expected.tensor.shape
        if expected.is_scalar and is_number(value):
            Annotation(Scalar(dtype)).scalar_dtype(name, _core.kind_of(value) == Kind.REAL)
            return expected.tensor
        if not stands_for_tensor(value):
            kind = "number" if expected.is_scalar else "tensor"
            raise ArgumentError._at(
                f"argument '{name}' must be a {kind}, not {type(value).__name__}"
            )
        given = describe(name, value)
        tensor = (
            describe(name, value, expected.variation) if len(given.shape) == len(shape) else given
        )
        if (tensor.dtype, tensor.shape) != (dtype, shape):
            sizes = [DYNAMIC if size == _core.DYNAMIC else size for size in shape]
            raise ArgumentError._at(
                f"argument '{name}' has dtype {name_of(given.dtype)} and shape "
                f"{list(given.shape)}, but {self._name} was compiled for "
                f"{name_of(dtype)} and {sizes}"
            )
        return tensor

    def _describe(self, arguments: list[Argument]) -> list[Description]:
        """Checks the arguments."""
        return list(map(self._describe_one, arguments, self._expected))

    def _plan(self, arguments: list[Argument]) -> Args:
        self._describe(arguments)
        pairs = zip(arguments, self._expected, strict=True)
        return tuple(p.variation if stands_for_tensor(a.value) else p.plan for a, p in pairs)

    def _choose(self, arguments: list[Argument]) -> _core.Program:
        given = self._describe(arguments)
        if all(map(_fits, given, (expected.tensor for expected in self._expected))):
            return make_runnable(self._program, self._target)
        text = _core.relayout(self._text, [list(tensor.axes) for tensor in given])
        return make_runnable(get_tuned_program(text, self._target, self._tiling), self._target)

    def _specialise(self, arguments: list[Argument]) -> Entry:
        return Entry(self._choose(arguments))

    def _inline(self, args: Args, kwargs: Kwargs) -> object:
        raise CompileError._at(
            "a Compiled cannot be called inside a kernel", "Call the kernel that it came from."
        )


def compile_ir(text: str) -> Compiled:
    """Compiles the text of a kernel in the ``tile`` or ``cube`` dialect, for the current target."""
    if not isinstance(text, str):
        raise ArgumentError._at(f"compile_ir takes text, not {type(text).__name__}")
    if not (target := resolve_target(None)).compiles:
        raise ArgumentError._at("the interpreter runs Python, not IR", "Use another target.")
    return Compiled("kernel", text.removeprefix("\ufeff"), target)
