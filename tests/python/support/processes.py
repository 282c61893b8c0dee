"""Running Python in a process of its own."""

import subprocess
import sys
import textwrap

import pytest

from support import TESTS

# Two lines, since tests match the line numbers of what follows.
PRELUDE = (
    "import numpy as np, pytest, fractile as ft; from pathlib import Path\n"
    "from support.checks import *; from support.kernels import *; "
    "from support.operands import *; from support.processes import *\n"
)


def start_python(program, prelude=True, **options):
    return subprocess.Popen(
        [sys.executable, "-c", PRELUDE * prelude + textwrap.dedent(program)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        cwd=TESTS,
        **options,
    )


def finish(process, typed=None, timeout=300):
    """Gives what it prints."""
    try:
        printed, complaints = process.communicate(typed, timeout)
    finally:
        process.kill()
    assert process.returncode == 0, complaints
    return printed.strip()


def run_python(program, typed=None, timeout=300, **options):
    """Runs a program that could crash or hang, and gives what it prints."""
    return finish(start_python(program, **options), typed, timeout)


def need_gnu_openmp():
    """conda gives its name to LLVM's, which binds threads late and never dismisses any."""
    if run_python("print(hasattr(ctypes.CDLL('libgomp.so.1'), 'kmp_get_stacksize'))") == "True":
        pytest.skip("libgomp.so.1 is not GNU's")
