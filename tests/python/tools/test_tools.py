"""``fractile-run`` takes generated kernels, the ops and damaged text through every pass.

``make sanitize`` names its own build of the tools in ``FRACTILE_TOOLS``.
"""

import os
import subprocess
import sys
import tokenize
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fractile as ft
from support import mutator
from support.calls import CALLS, outputs
from support.checks import assert_close
from support.generator import kernels

IS_SANITIZED = "FRACTILE_TOOLS" in os.environ
TOOLS = Path(os.environ.get("FRACTILE_TOOLS") or Path(sys.executable).parent)


def run_tool(text, *options, may_refuse=False):
    """Gives whether the tool accepted it."""
    command = [TOOLS / "fractile-run", "-", *options]
    done = subprocess.run(command, input=text, capture_output=True, text=True, timeout=600)
    assert done.returncode in ((0, 1) if may_refuse else (0,)), f"{done.stderr}\n{text}"
    return done.returncode == 0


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


def test_generated_kernels():
    accepted = []

    @settings(max_examples=150 if IS_SANITIZED else 8)
    @given(kernels(), st.sampled_from(["cpu", "cpu:neoverse-n1", "cube:910b", "cube:950"]))
    def attempt(case, on):
        with ft.target("interpret"):
            text = case.kernel().compile(*case.arguments()).ir()
        # The tool's own inputs may be out of range as indices, and it cannot run Arm's code here.
        options = f"--target={on}", f"--dynamic-size={case.side}"
        accepted.append(run_tool(text, *options, may_refuse=True))

    attempt()
    assert sum(accepted) >= len(accepted) / 4


def test_damaged_text():
    count = 600 if IS_SANITIZED else 100
    accepted = sum(
        run_tool(text, f"--target={target}", "--emit=asm", may_refuse=True)
        for text, target, _ in mutator.mutants(0, count)
    )
    assert count / 20 < accepted < count


MATRIX = np.arange(6, dtype=np.float32).reshape(2, 3)
COPY = ft.jit(lambda x: +x, target="interpret")


def read_npy(header, data, version, folder):
    """What NumPy and the tool make of a file; None where they refuse it."""
    size = len(header).to_bytes(2 if version == 1 else 4, "little")
    (path := folder / "x.npy").write_bytes(
        b"\x93NUMPY%c\0" % version + size + header.encode() + data
    )
    text = COPY.compile(MATRIX).ir()
    run_tool(text, f"--input={path}", f"--output={folder}", may_refuse=True)

    def load(path):
        try:
            return np.load(path).tolist()
        except (OSError, ValueError, TypeError, tokenize.TokenError):
            return None

    return load(path), load(folder / "result0.npy")


@pytest.mark.filterwarnings("ignore:Reading `.npy`")
@pytest.mark.parametrize(
    ("header", "version"),
    [
        ("{'descr': '<f4', 'fortran_order' : True, 'shape': (2, 3)}", 1),
        ("{'descr':'>f4','fortran_order':False,'shape':(2,3)}", 2),
        ('{"shape": (2, 3, ), "fortran_order": (True), "descr": "=f4", }  \n', 3),
        ("{u'descr': '|f4', 'fortran_order': False, 'shape': (2L, 3L)}", 1),
        ("{'descr': 'float32', # 'shape': (1,)\n 'fortran_order': False, 'shape': (0x2, +3)}", 1),
        ("{'de' r'scr': \"\"\"\\x3ef\"\"\", 'fortran_order': True, 'shape': ((2), 0b1_1)}", 1),
        ("{'fortran_order': False, 'descr': 'f4', 'shape': (2, 3), 'fortran_order': True}", 1),
    ],
)
def test_npy_headers_are_read_as_numpy_reads_them(header, version, tmp_path):
    theirs, ours = read_npy(header, MATRIX.tobytes(), version, tmp_path)
    assert ours == theirs is not None


@pytest.mark.parametrize(
    ("header", "version"),
    [
        ("{'descr': '<f4', 'shape': (2, 3)}", 1),
        ("{'descr': '<f4', 'fortran_order': 1, 'shape': (2, 3)}", 1),
        ("{'descr': '<f4', 'fortran_order': False, 'shape': [2, 3]}", 1),
        ("{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), 'more': 1}", 1),
        ("{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3)", 1),
        ("{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3)}", 4),
        ("{'descr': 'xf4', 'fortran_order': False, 'shape': (2, 3)}", 1),
    ],
)
def test_npy_headers_that_numpy_refuses(header, version, tmp_path):
    assert read_npy(header, MATRIX.tobytes(), version, tmp_path) == (None, None)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("tool", ["fractile-run", "fractile-opt"])
def test_text_with_a_byte_order_mark(tool, encoding):
    text = COPY.compile(MATRIX).ir()
    plain, marked = (
        subprocess.check_output([TOOLS / tool, "-"], input=data)
        for data in (text.encode(), f"\ufeff{text}".encode(encoding))
    )
    assert marked == plain != b""
