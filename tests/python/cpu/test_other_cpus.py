"""Libraries for CPUs that are not this one, run under QEMU."""

import platform
import re
import shutil
import subprocess

import numpy as np
import pytest

import fractile as ft
from support import ROOT
from support.checks import assert_same
from support.commands import PROGRAMS, output_of
from support.kernels import matmul
from support.operands import BF16, full_range, ints

pytestmark = [
    pytest.mark.skipif(platform.machine() != "x86_64", reason="the cross compiler is for x86-64"),
    pytest.mark.xdist_group("qemu"),
]

CODES = {np.float32: 0, np.float16: 1, BF16: 2, np.int8: 3, np.uint8: 4, np.int32: 6}
ARM = ("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "-cpu")


@pytest.fixture(scope="module")
def drivers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drivers")
    for name, compiler in {"arm": "aarch64-linux-gnu-gcc", "x86": "cc"}.items():
        if not shutil.which(compiler):
            pytest.skip(f"{compiler} is not installed; `make test` installs it on Debian")
        include = ROOT / "runtime/export"
        output_of(compiler, "-I", include, PROGRAMS / "multiply.c", "-ldl", "-o", folder / name)
    return folder


def emulate(command, target, a, b, out_dtype, folder, kernel=matmul):
    out = np.empty((len(a), b.shape[1]), out_dtype)
    with ft.target(target):
        kernel.compile(a, b, out).export(folder / "k.so")
    numbers = [*a.shape, b.shape[1], CODES[a.dtype.type], CODES[b.dtype.type], CODES[out_dtype]]
    return subprocess.run(
        [*command, folder / "k.so", *map(str, numbers)],
        input=a.tobytes() + b.tobytes(),
        capture_output=True,
        timeout=600,
    )


@pytest.mark.parametrize("shape", [(1, 67, 35), (37, 129, 1), (69, 99, 129), (130, 601, 203)])
@pytest.mark.parametrize("dtype", [np.float32, np.float16, BF16, np.int8, np.uint8])
def test_neoverse(shape, dtype, drivers, tmp_path, monkeypatch):
    monkeypatch.setenv("CC", "aarch64-linux-gnu-gcc")
    m, k, n = shape
    is_integer = np.issubdtype(dtype, np.integer)
    make, out_dtype = (full_range, np.int32) if is_integer else (ints, dtype)
    a, b = make(m, k, dtype=dtype), make(k, n, dtype=dtype)
    command = [*ARM, "neoverse-n1", drivers / "arm"]
    done = emulate(command, "cpu:neoverse-n1", a, b, out_dtype, tmp_path)
    assert done.returncode == 0, done.stderr
    expected = (a.astype(np.float64) @ b.astype(np.float64)).astype(out_dtype)
    assert_same(np.frombuffer(done.stdout, out_dtype).reshape(m, n), expected)


@pytest.mark.parametrize(
    ("instruction", "left", "right"),
    [
        ("usdot", np.uint8, np.int8),
        ("usdot", np.int8, np.uint8),
        ("usdot", np.int8, np.int8),
        ("sdot", np.uint8, np.int8),
        ("udot", np.int8, np.uint8),
        ("smmla", np.int8, np.int8),
        ("ummla", np.uint8, np.uint8),
        ("usmmla", np.uint8, np.int8),
        ("usmmla", np.int8, np.uint8),
        ("bfdot", BF16, BF16),
        ("bfmmla", BF16, BF16),
    ],
)
def test_each_of_arms_instructions(instruction, left, right, drivers, tmp_path, monkeypatch):
    monkeypatch.setenv("CC", "aarch64-linux-gnu-gcc")
    make, out_dtype = (ints, np.float32) if left is BF16 else (full_range, np.int32)
    a, b = make(37, 133, dtype=left), make(133, 45, dtype=right)
    kernel = matmul.with_tiling(ft.Tiling(instruction=instruction))
    done = emulate(
        [*ARM, "max", drivers / "arm"], "cpu:neoverse-n2", a, b, out_dtype, tmp_path, kernel
    )
    assert done.returncode == 0, done.stderr
    out = np.frombuffer(done.stdout, out_dtype).reshape(37, 45)
    assert_same(out, (a.astype(np.float64) @ b.astype(np.float64)).astype(out_dtype))
    with ft.target("cpu:neoverse-n2"):
        assert instruction in kernel.compile(a, b, out.copy()).ir("asm")


@pytest.mark.parametrize(
    ("emulator", "driver", "target", "missing"),
    [
        ((*ARM, "cortex-a53"), "arm", "cpu:neoverse-n1", "dotprod"),
        (("qemu-x86_64", "-cpu", "Nehalem"), "x86", "cpu:x86-64-v3", "avx2"),
        (("qemu-x86_64", "-cpu", "Haswell"), "x86", "cpu:x86-64-v4", "avx512f"),
    ],
)
def test_a_cpu_that_lacks_features_is_refused(emulator, driver, target, missing, drivers, tmp_path):
    a = ints(8, 8)
    done = emulate([*emulator, drivers / driver], target, a, a, np.float32, tmp_path)
    assert done.returncode == 5
    assert f"built for '{target}'" in done.stderr.decode() and missing in done.stderr.decode()


def test_features_that_cannot_be_checked_are_not_used():
    """This CPU has CSSC, whose scalar `smin` would suit a clamped slice."""
    rows = ft.Tensor([ft.DYNAMIC, 4], ft.DT_FP32)

    @ft.jit(target="cpu:ampere1b")
    def scale(x: rows, out: rows):
        for i in ft.loop(0, out.shape[0], 16):
            out[i : i + 16] = x[i : i + 16] * i

    code = scale.compile(rows, rows).ir("asm")
    assert "csel" in code and not re.search(r"\b[su](min|max)\s+[xw]\d", code)


def test_python_refuses_another_architecture(drivers, tmp_path):
    with ft.target("cpu:neoverse-n1"):
        matmul.compile(*[ints(8, 8)] * 3).export(tmp_path / "k.so")
    with pytest.raises(ft.ExecutionError, match="built for 'cpu:neoverse-n1' on aarch64"):
        ft.load(tmp_path / "k.so")
