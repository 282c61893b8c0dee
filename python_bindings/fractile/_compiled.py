"""A kernel compiled for fixed shapes, dtypes and constants."""

import inspect
import keyword
from typing import Any

from fractile import _core
from fractile._annotations import Tensor
from fractile._dispatch import Args, Argument, Cached, Entry, Kwargs, require_data
from fractile._dtypes import name_of
from fractile._errors import ArgumentError, CompileError, Place
from fractile._model import Model
from fractile._programs import get_program
from fractile._report import CubeReport, Report
from fractile._targets import is_cube, resolve_target
from fractile._tensors import Description, describe, stands_for_tensor

STAGES = ("tile", "tiled", "layout", "llvm", "asm")


def _signature(names: list[str]) -> inspect.Signature:
    usable = all(name.isidentifier() and not keyword.iskeyword(name) for name in names)
    if not usable or len(set(names)) < len(names):
        names = [f"arg{i}" for i in range(len(names))]
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    return inspect.Signature([inspect.Parameter(name, kind) for name in names])


def _fits(given: Description, expected: Description) -> bool:
    """Whether code for the one layout is right for the other."""
    return all(
        a[2:] == b[2:] and (b.stride in (a.stride, _core.DYNAMIC) or a.size <= a.block)
        for a, b in zip(given.axes, expected.axes, strict=True)
    )


class Compiled(Cached):
    """What ``kernel.compile`` and ``ft.compile_ir`` give. Call it with the tensors, in order.

    Tensors whose strides differ from those it was compiled for compile a variant.
    """

    def __init__(self, name: str, text: str, target: str) -> None:
        self._target = target
        self._program = get_program(text, target)
        parameters = self._program.parameters()
        self._expected = [Description.from_core(dtype, axes) for _, dtype, axes in parameters]
        super().__init__(name, _signature([name for name, _, _ in parameters]))

    def __repr__(self) -> str:
        return f"<ft.Compiled {self._name}{self._signature} for {self._target!r}>"

    def ir(self, stage: str = "tile") -> str:
        """The text of the stage "tile", "tiled", "layout", "llvm" or "asm"."""
        if stage not in STAGES:
            raise ArgumentError._at(f"unknown stage {stage!r}", f"Use {', '.join(STAGES)}.")
        return self._program.ir(stage)

    def explain(self) -> str:
        """Says what was merged, packed and made parallel, and why a loop stayed serial."""
        remarks = sorted(dict.fromkeys(self._program.remarks()), key=lambda remark: remark[1:])
        lines = [f"  {Place(file, line)}: {text}" for text, file, line in remarks]
        return "\n".join([f"{self._name} on {self._target}:", *(lines or ["  plain moves only"])])

    def profile(self, /, *args: Any, compute: bool = True, **kwargs: Any) -> Report:
        """Runs once, and reports the time: measured on the CPU, modelled on the cube.

        On the cube, ``compute=False`` gives the timing alone and touches no tensor, so
        ``ft.Tensor(shape, dtype)`` may stand for an array.
        """
        arguments = self._bind(args, kwargs)
        title = f"{self._name} on {self._target}"
        tensors = [argument.value for argument in arguments]
        if compute:
            require_data(arguments)
        program = self._specialise(arguments).program
        if is_cube(self._target):
            tensors = [None if isinstance(tensor, Tensor) else tensor for tensor in tensors]
            return CubeReport(title, Model.from_core(program.model(tensors, bool(compute))))
        if not compute:
            raise ArgumentError._at(
                "compute=False needs a cycle model, and the CPU has none", 'Use ft.target("cube").'
            )
        return Report(title, program.time(tensors))

    def _specialise(self, arguments: list[Argument]) -> Entry:
        given = []
        for (name, _, value), expected in zip(arguments, self._expected, strict=True):
            if not stands_for_tensor(value):
                raise ArgumentError._at(
                    f"argument '{name}' must be a tensor, not {type(value).__name__}"
                )
            tensor = describe(name, value)
            if (tensor.dtype, tensor.shape) != (expected.dtype, expected.shape):
                raise ArgumentError._at(
                    f"argument '{name}' has dtype {name_of(tensor.dtype)} and shape "
                    f"{list(tensor.shape)}, but {self._name} was compiled for "
                    f"{name_of(expected.dtype)} and {list(expected.shape)}"
                )
            given.append(tensor)
        if all(map(_fits, given, self._expected)):
            return Entry(self._program)
        text = self._program.relayout([list(tensor.axes) for tensor in given])
        return Entry(get_program(text, self._target))

    def _inline(self, args: Args, kwargs: Kwargs) -> object:
        raise CompileError._at(
            "a Compiled cannot be called inside a kernel", "Call the kernel that it came from."
        )


def compile_ir(text: str) -> Compiled:
    """Compiles the text of a kernel in the ``tile`` or ``cube`` dialect, for the current target."""
    if not isinstance(text, str):
        raise ArgumentError._at(f"compile_ir takes text, not {type(text).__name__}")
    return Compiled("kernel", text.removeprefix("\ufeff"), resolve_target(None))
