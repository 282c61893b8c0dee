"""What users stored with a release keeps working. The files in ``stored`` are never edited."""

import lzma
import platform
from pathlib import Path

import numpy as np
import pytest

import fractile as ft
from support import assert_same, ints, reference, tiled
from test_records import ARGS, command

STORED = Path(__file__).parent / "stored"


def test_tile_text_of_version_1(compiled_target):
    compiled = ft.compile_ir((STORED / "tile-1.mlir").read_text())
    a, b = ints(20, 40, dtype=np.float16)[:, :33], ints(17, 33, dtype=np.float16)
    out, row = compiled(a, ft.format_cast(b, ft.Format.NZ), np.empty((20, 17), np.float32))
    expected = reference(a[:, ::-1], b.T)
    expected[1:, 6] = expected[:, 3] = a[0, 0]
    assert_same(out, expected)
    assert_same(row, b[None, 1])


def test_tuning_records_of_version_1(cache, cube):
    command("cache", "import", STORED / "tuning-1.json")
    said = ft.jit(tiled.__wrapped__).compile(*ARGS).explain()
    assert "m = [32, 32], k = [64, 64], n = [16, 16]" in said


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the library is for x86-64")
def test_a_library_of_version_1(tmp_path):
    """It is ``return a @ b + s``, with any number of rows, for cpu:x86-64."""
    library = tmp_path / "library-1.so"
    library.write_bytes(lzma.decompress((STORED / "library-1.so.xz").read_bytes()))
    loaded = ft.load(library)
    a, b = ints(11, 7), ints(7, 3, dtype=np.float16)
    assert_same(loaded(a, b), reference(a, b) + 2)
    assert_same(loaded(a[::2], b, s=5), reference(a[::2], b) + 5)
