"""A call with a poor tiling, for tuning to improve, and the command that manages its record."""

import subprocess
import sys

import numpy as np

import fractile as ft
from support.checks import assert_same, reference
from support.kernels import tiled
from support.operands import ints

A = ints(64, 64, dtype=np.float16)
ARGS = (A, A, np.zeros((64, 64), np.float32), [16, 16], [16, 16], [16, 16])


def command(*words, succeeds=True):
    done = subprocess.run(
        [sys.executable, "-m", "fractile", *map(str, words)], capture_output=True, text=True
    )
    assert (done.returncode == 0) == succeeds and "Traceback" not in done.stderr, done.stderr
    return done.stdout if succeeds else done.stderr


def seconds():
    """Of a kernel that has not been called yet."""
    report = ft.jit(tiled.__wrapped__).profile(*ARGS)
    assert_same(ARGS[2], reference(A, A))
    return report.seconds
