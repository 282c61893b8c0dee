"""The exceptions, and how they point at the user's source."""

import functools
import linecache
import os
import sys
from types import FrameType
from typing import NamedTuple, Self

import numpy as np

_NUMPY = os.path.dirname(np.__file__) + os.sep
# Under torch.compile, a kernel is called through this file.
_DYNAMO = os.path.join("torch", "_dynamo", "eval_frame.py")
_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
# These folders hold kernels, whose lines appear in the IR as a user's do.
_OPS = tuple(os.path.join(_PACKAGE, folder) + os.sep for folder in ("ops", "_torch"))


class Place(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


def is_ours(frame: FrameType) -> bool:
    return frame.f_code.co_filename.startswith(_PACKAGE)


def _is_library(file: str) -> bool:
    return file.startswith((_PACKAGE, _NUMPY)) or file.endswith(_DYNAMO)


def user_frame() -> FrameType:
    """The innermost caller outside this package and the libraries that call it."""
    frame = sys._getframe(1)
    while frame.f_back is not None and _is_library(frame.f_code.co_filename):
        frame = frame.f_back
    return frame


def user_place() -> Place:
    frame = user_frame()
    return Place(frame.f_code.co_filename, frame.f_lineno or 0)


@functools.lru_cache(1024)
def _is_machinery(file: str) -> bool:
    return file.startswith(_PACKAGE) and not file.startswith(_OPS)


def source_place() -> Place:
    """The line of the kernel now running, which may be one of ``ft.ops``. Those keep their own
    lines in the IR, so that one compilation serves every caller."""
    frame = sys._getframe(1)
    while (outer := frame.f_back) and _is_machinery(frame.f_code.co_filename):
        frame = outer
    return Place(frame.f_code.co_filename, frame.f_lineno or 0)


class Error(Exception):
    """The base of Fractile's errors."""

    __module__ = "fractile"

    @classmethod
    def _at(cls, message: str, remedy: str = "", place: Place | None = None) -> Self:
        """An error that quotes the user's line: ``place``, or the one now running."""
        if place is None or place.file.startswith(_PACKAGE):
            place = user_place()
        lines = [f"{place}: {message}"]
        if source := linecache.getline(*place).strip():
            lines.append(f"    {source}")
        if remedy:
            lines.append(f"  {remedy}")
        return cls("\n".join(lines))


class ArgumentError(Error, ValueError):
    """A bad call. Nothing has been written."""

    __module__ = "fractile"


class CompileError(Error):
    """A kernel that cannot be compiled."""

    __module__ = "fractile"


class CapacityError(CompileError):
    """An on-chip buffer overflows."""

    __module__ = "fractile"


class ExecutionError(Error):
    """A kernel stopped while it ran."""

    __module__ = "fractile"


class BindingError(ArgumentError, TypeError):
    """Arguments that do not fit the parameters, as for any Python function."""


class MemberError(CompileError, AttributeError):
    """A tile lacks a method or an attribute of an array."""


class OperandError(ArgumentError, CompileError):
    """An op got what it cannot take. The fault may be the call's or the kernel's."""


class AutogradError(ArgumentError, RuntimeError):
    """A gradient would be lost. PyTorch raises a ``RuntimeError`` for that."""


class SizeError(ArgumentError, ExecutionError):
    """Sizes that had to agree turned out, at run time, not to."""
