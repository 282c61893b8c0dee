"""``fractile-run`` takes generated kernels, the ops and damaged text through every pass.

``make sanitize`` names its own build of the tools in ``FRACTILE_TOOLS``.
"""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fractile as ft
import mutator
from generator import kernels
from support import assert_close
from test_tilings import CALLS, outputs

IS_SANITIZED = "FRACTILE_TOOLS" in os.environ
TOOLS = Path(os.environ.get("FRACTILE_TOOLS") or Path(sys.executable).parent)


def run_tool(text, *options, may_refuse=False):
    command = [TOOLS / "fractile-run", "-", *options]
    done = subprocess.run(command, input=text, capture_output=True, text=True, timeout=120)
    assert done.returncode in ((0, 1) if may_refuse else (0,)), f"{done.stderr}\n{text}"


@pytest.mark.parametrize("on", ["cpu", "cube:950"])
@pytest.mark.parametrize("name", CALLS)
def test_ops(name, on, tmp_path):
    op, args, options = CALLS[name]()
    arrays = [x for x in args if not isinstance(x, tuple)]
    kernel = ft.jit(lambda *tiles: op(*tiles, *args[len(tiles) :], **options), target="interpret")
    inputs = []
    for i, x in enumerate(arrays):
        np.save(path := tmp_path / f"{i}.npy", ft.format_cast(x, ft.Format.ND))
        inputs.append(f"--input={path}")
    run_tool(kernel.compile(*arrays).ir(), f"--target={on}", f"--output={tmp_path}/out", *inputs)
    saved = sorted((tmp_path / "out").iterdir())
    for path, expected in zip(saved, outputs(kernel(*arrays)), strict=True):
        assert_close(np.load(path), expected)


@settings(max_examples=150 if IS_SANITIZED else 5)
@given(kernels(), st.sampled_from(["cpu", "cpu:neoverse-n1", "cube:910b", "cube:950"]))
def test_generated_kernels(case, on):
    with ft.target("interpret"):
        text = case.kernel().compile(*case.arguments()).ir()
    # Its own inputs may be out of range as indices.
    run_tool(text, f"--target={on}", f"--dynamic-size={case.side}", may_refuse=True)


def test_damaged_text():
    for text, target, _ in mutator.mutants(0, 600 if IS_SANITIZED else 20):
        run_tool(text, f"--target={target}", "--emit=asm", may_refuse=True)
