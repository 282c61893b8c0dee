"""The C that is written for one library: its header, and the source of its entry points."""

import re
from typing import NamedTuple

from fractile import _core
from fractile._export.toolchain import SDK
from fractile._targets.target import Target
from fractile._types.dtypes import DataType, c_type_of, is_half, name_of, width_of
from fractile._types.tensors import Axis, Description

_USES = {
    (True, False): "read",
    (False, True): "written",
    (True, True): "read and written",
    (False, False): "unused",
}


def is_header(data: bytes) -> bool:
    """Whether it is one that ``Interface.header`` wrote, with nothing added before or after."""
    title = rb"/\* The (kernel|model) .*, exported by Fractile\. \*/\s"
    end = rb"_abi_version\(void\);\s+#ifdef __cplusplus\s+}\s+#endif\s+#endif\s*\Z"
    return bool(re.match(title, data) and re.search(end, data))


def identifier(text: str) -> str:
    return re.sub(r"\W", "_", text, flags=re.ASCII)


def prefix_for(stem: str) -> str:
    prefix = identifier(stem)
    return prefix if prefix[:1].isalpha() else f"kernel{prefix}"


def _in_comment(text: str) -> str:
    """Nothing in it can end the comment, start another, or join two lines."""
    printable = "".join(c if c.isprintable() and c != "\\" else "_" for c in text)
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", printable)


def dtype_constant(dtype: DataType) -> str:
    return dtype.name.replace("DT_", "FRACTILE_")


def _listed(numbers: list[int]) -> str:
    return f"[{', '.join('any' if n == _core.DYNAMIC else str(n) for n in numbers)}]"


def _strides(tensor: Description) -> list[str]:
    def in_bytes(axis: Axis) -> int:
        is_free = axis.stride == _core.DYNAMIC or axis.is_one_block
        return _core.DYNAMIC if is_free else axis.stride * width

    width = width_of(tensor.dtype)
    return [
        f"strides in bytes {_listed(list(map(in_bytes, tensor.axes)))}",
        *(
            f"axis {i} is in blocks of {axis.block}, whose elements are {axis.inner * width} "
            "bytes apart"
            for i, axis in enumerate(tensor.axes)
            if axis.block > 1
        ),
    ]


class _Parameter(NamedTuple):
    declaration: str
    lines: list[str]
    # A statement of the entry point.
    code: str


class Operand(NamedTuple):
    name: str
    tensor: Description
    is_scalar: bool
    # Whether it is read, and whether it is written.
    use: tuple[bool, bool]


def kernel_literal(entry: str, target: Target, signature: bytes, features: str) -> str:
    """A ``struct FractileKernel``."""
    texts = map(_core.c_literal, (target.name.encode(), features.encode(), signature))
    return f"{{{entry}, {', '.join(texts)}, {len(signature)}}}"


class Interface:
    """That of a kernel. A model's has more functions, and a handle."""

    _KIND = "kernel"
    _TYPES: tuple[str, ...] = ("fractile.h",)
    _HANDLES: tuple[str, ...] = ()
    _TABLE = "fractile_library"
    _FUNCTIONS: tuple[str, ...] = ("run", "error", "set_threads", "abi_version")
    _RUN_NOTE = "Checks the arguments and runs the kernel. Any thread may call it."

    def __init__(
        self,
        prefix: str,
        name: str,
        target: Target,
        arguments: list[Operand],
        results: list[tuple[DataType, list[int]] | None],
    ) -> None:
        """A result has its dtype and its blocks, unless it is an argument."""
        self.prefix, self._name, self._target = prefix, name, target
        names = [f"arg_{identifier(own.name)}" for own in arguments]
        if len(set(names)) < len(names):
            names = [f"arg{i}" for i in range(len(names))]
        self._counts = len(names), len(results)
        self._arguments = [
            self._argument(i, own._replace(name=names[i])) for i, own in enumerate(arguments)
        ]
        self._results = [self._result(i, *own) for i, own in enumerate(results) if own]

    @staticmethod
    def of_kernel(prefix: str, name: str, target: Target, program: _core.Program) -> "Interface":
        uses = zip(program.parameters(), _core.accesses(program)[0], strict=True)
        arguments = [
            Operand(own, Description.from_core(dtype, axes), is_scalar, use)
            for (own, dtype, axes, is_scalar, _), use in uses
        ]
        results = [
            (DataType(dtype), blocks) if argument is None else None
            for argument, dtype, _, blocks in _core.result_types(program)
        ]
        return Interface(prefix, name, target, arguments, results)

    @staticmethod
    def _argument(i: int, operand: Operand) -> _Parameter:
        name, tensor, is_scalar, use = operand
        dtype = tensor.dtype
        if is_scalar:
            c_type = c_type_of(dtype)
            bits = "the bits of " * is_half(dtype)
            return _Parameter(
                f"{c_type} {name}",
                [f"{name}: {bits}a scalar, {name_of(dtype)}"],
                f"arguments[{i}] = fractile_dense(&{name}, {dtype_constant(dtype)}, 0, NULL);",
            )
        head = f"{name}: {dtype_constant(dtype)}, shape {_listed(list(tensor.shape))}, {_USES[use]}"
        return _Parameter(
            f"const fractile_tensor *{name}",
            [head, *(_strides(tensor) if tensor.axes else ())],
            f"arguments[{i}] = {name} ? *{name} : absent;",
        )

    @staticmethod
    def _result(i: int, dtype: DataType, blocks: list[int]) -> _Parameter:
        lines = [
            f"result{i}: receives a new {dtype_constant(dtype)} tensor of rank {len(blocks)}",
            "free() its data, which is null if the call fails",
        ]
        if max(blocks, default=1) > 1:
            lines.append(f"it is in row-major blocks of {_listed(blocks)}")
        code = f"if (result{i}) *result{i} = results[{i}]; else free(results[{i}].data);"
        return _Parameter(f"fractile_tensor *result{i}", lines, code)

    @property
    def symbols(self) -> list[str]:
        functions = (f"{self.prefix}_{name}" for name in self._FUNCTIONS)
        return [self._TABLE, "fractile_manifest", *functions]

    def _prototype(self) -> str:
        declarations = (p.declaration for p in self._arguments + self._results)
        listed = ",".join(f"\n    {own}" for own in (*self._HANDLES, *declarations))
        return f"fractile_status {self.prefix}_run({listed or 'void'})"

    def _declarations(self) -> str:
        return ""

    def header(self) -> str:
        notes = "".join(
            "\n   " + "\n       ".join(p.lines) for p in self._arguments + self._results
        )
        title = _in_comment(f"The {self._KIND} {self._name} for the target {self._target}")
        types = "\n".join((SDK / "runtime/export" / name).read_text() for name in self._TYPES)
        return f"""\
/* {title}, exported by Fractile. */

{types}
#ifndef FRACTILE_EXPORTED_{self.prefix}_H
#define FRACTILE_EXPORTED_{self.prefix}_H

#ifdef __cplusplus
extern "C" {{
#endif

{self._declarations()}/* {self._RUN_NOTE}
{notes} */
{self._prototype()};

/* Why this thread's last call failed. It is valid until the next call. */
const char *{self.prefix}_error(void);

/* With 0, as at the start: FRACTILE_NUM_THREADS, else OMP_NUM_THREADS, else
   the cores that the process may use. */
void {self.prefix}_set_threads(int threads);

/* The FRACTILE_ABI_VERSION of the library. */
int {self.prefix}_abi_version(void);

#ifdef __cplusplus
}}
#endif

#endif
"""

    @staticmethod
    def _preamble(manifest: bytes) -> str:
        return f"""\
#include "runtime/export/Library.h"
#include <stdlib.h>

/* Exported, so that neither the linker nor strip drops it. */
const char fractile_manifest[] = {_core.c_literal(manifest)};
"""

    def source(self, signature: bytes, features: str, manifest: bytes) -> str:
        """Of a library, which links the runtime."""
        return f"""\
{self._preamble(manifest)}
void fractile_entry0(void);

static const struct FractileKernel kernel =
    {kernel_literal("fractile_entry0", self._target, signature, features)};

static fractile_status call(const fractile_tensor *arguments, fractile_tensor *results) {{
  return fractileCall(&kernel, &{self._target.launcher}, arguments, results);
}}

const fractile_interface fractile_library = {{
    FRACTILE_ABI_VERSION, call, fractileFault, fractileSetThreads}};

{self.entry_points("fractileFault", "fractileSetThreads")}"""

    def entry_points(self, get_fault: str, set_threads: str) -> str:
        """They pass on to the functions of these names, and to ``call``."""
        arguments, results = (max(count, 1) for count in self._counts)
        gather, scatter = (
            "\n  ".join(p.code for p in each) for each in (self._arguments, self._results)
        )
        return f"""\
{self._prototype()} {{
  const fractile_tensor absent = {{.rank = -1}};
  fractile_tensor arguments[{arguments}] = {{absent}}, results[{results}] = {{{{0}}}};
  {gather}
  fractile_status status = call(arguments, results);
  {scatter}
  return status;
}}

const char *{self.prefix}_error(void) {{ return {get_fault}()->text; }}
void {self.prefix}_set_threads(int threads) {{ {set_threads}(threads); }}
int {self.prefix}_abi_version(void) {{ return FRACTILE_ABI_VERSION; }}
"""
