"""A kernel as one C file, and the library that is built from that to run it here."""

import re

from fractile import _core
from fractile._export import toolchain
from fractile._export.interface import Interface, dtype_constant, prefix_for
from fractile._export.loader import map_library
from fractile._targets.target import Target
from fractile._types.dtypes import DataType, name_of
from fractile._types.errors import ExecutionError

_RUNTIME = ("Vectors.h", "Work.h", "Overlap.h", "Launch.h")
_END = "/* The end of what Fractile exported. */"


def is_source(data: bytes) -> bool:
    """Whether it is one that ``c_source`` wrote, with nothing added before or after."""
    title = rb"/\* The kernel .*, exported by Fractile\. \*/\s"
    return bool(re.match(title, data)) and data.rstrip().endswith(_END.encode())


def _braced(items: list[str] | list[int]) -> str:
    shown = ["ANY_NUMBER" if item == _core.DYNAMIC else str(item) for item in items]
    return f"{{{', '.join(shown) or 0}}}"


def _tables(program: _core.Program) -> str:
    """The ``struct signature`` of runtime/c/Launch.h."""
    parameters = [
        f"{_core.c_literal(name.encode(errors='surrogateescape'))}, "
        f"{dtype_constant(DataType(dtype))}, {len(axes)}, {str(reads).lower()}, "
        f"{str(writes).lower()}, {_braced([_braced(axis) for axis in axes or [[]]])}"
        for (name, dtype, axes, *_), (reads, writes) in zip(
            program.parameters(), _core.accesses(program)[0], strict=True
        )
    ]
    results = [
        f"{dtype_constant(DataType(dtype))}, {len(order) if argument is None else -1}, "
        f"{_braced(order)}, {_braced(blocks)}"
        for argument, dtype, order, blocks in _core.result_types(program)
    ]

    def table(kind: str, rows: list[str]) -> str:
        lines = "".join(f"\n    {{{row}}}," for row in rows or ["0"])
        return f"static const struct {kind} {kind}s[] = {{{lines}\n}};"

    names = _braced([f'"{name_of(dtype)}"' for dtype in sorted(DataType, key=lambda d: d.value)])
    return f"""\
{table("parameter", parameters)}
{table("result", results)}
static const char *const dtype_names[] = {names};
static const struct signature signature = {{
    kernel, dtype_names, {len(parameters)}, {len(results)}, parameters, results}};

static fractile_status call(const fractile_tensor *arguments, fractile_tensor *returned) {{
  fractile_tensor used[{max(len(parameters), 1)}] = {{{{0}}}};
  return launch(&signature, arguments, used, returned);
}}
"""


def c_source(interface: Interface, program: _core.Program) -> str:
    runtime = ((toolchain.SDK / "runtime/c" / name).read_text() for name in _RUNTIME)
    kernel = "/* The kernel. */\n\n" + _core.parts(program)[0].decode()
    entry_points = interface.entry_points("get_fault", "set_threads")
    return "\n".join(
        [interface.header(), *runtime, kernel, _tables(program), entry_points, _END, ""]
    )


def show_source(name: str, target: Target, program: _core.Program) -> str:
    return c_source(Interface.of_kernel(prefix_for(name), name, target, program), program)


def make_runnable(program: _core.Program, target: Target) -> _core.Program:
    """Builds a program that is C source. So running one needs a compiler, and export does not."""
    if _core.needs_building(program):
        symbol = (
            "const fractile_interface fractile_library = "
            "{FRACTILE_ABI_VERSION, call, get_fault, set_threads};\n"
        )
        library = toolchain.build(show_source("kernel", target, program) + symbol)
        try:
            _core.attach(program, map_library(library))
        except OSError as error:
            raise ExecutionError._at(f"cannot load what the C compiler built: {error}") from None
    return program
