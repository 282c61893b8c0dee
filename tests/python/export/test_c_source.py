"""Exported C builds without a warning, and is right wherever it is built."""

import itertools
import shutil

import numpy as np
import pytest

import fractile as ft
from support.checks import assert_same, reference
from support.commands import PROGRAMS, output_of
from support.operands import ints

STRICT = ["-std=c11", "-Wall", "-Wextra", "-pedantic", "-Werror"]
SANITIZERS = ["-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
Rows = ft.Tensor([..., ft.DYNAMIC, ft.STATIC])

# The compiler with its flags, and what runs the program.
BUILDS = {
    "gcc, sanitized": (["gcc", *SANITIZERS], []),
    "clang, sanitized": (["clang", *SANITIZERS], []),
    "OpenMP": (["gcc", "-O2", "-march=native", "-fopenmp"], []),
    "plain loops": (["gcc", "-O1", "-DFRACTILE_VECTORS=0"], []),
    "riscv64": (["riscv64-linux-gnu-gcc", "-O1", "-static"], ["qemu-riscv64"]),
}


@pytest.fixture(autouse=True)
def in_c():
    with ft.target("c"):
        yield


@ft.jit
def plus(a, b, scalar: ft.Scalar(ft.DT_FP32), out, a_trans=False, b_trans=False):
    out[...] = ft.matmul(a, b, a_trans=a_trans, b_trans=b_trans) + scalar


@pytest.mark.parametrize(("a_trans", "b_trans"), list(itertools.product([False, True], repeat=2)))
@pytest.mark.parametrize(("batch", "m", "k", "n"), [(1, 1024, 128, 235), (3, 33, 70, 45)])
def test_every_build_is_right(batch, m, k, n, a_trans, b_trans, tmp_path):
    rank = 2 if batch == 1 else 3
    shapes = (batch, *(m, k)[:: -1 if a_trans else 1]), (1, *(k, n)[:: -1 if b_trans else 1])
    a, b, out = (ft.Tensor(list(s[-rank:]), ft.DT_FP32) for s in [*shapes, (batch, m, n)])
    plus.compile(a, b, 0.0, out, a_trans, b_trans).export(tmp_path / "kernel.c")
    sizes = {"RANK": rank, "BATCH": batch, "SIZE_M": m, "SIZE_K": k, "SIZE_N": n}
    sizes.update(A_TRANS=int(a_trans), B_TRANS=int(b_trans))
    program = [*(f"-D{name}={n}" for name, n in sizes.items()), PROGRAMS / "from_source.c"]
    present = [b for b in BUILDS.values() if all(map(shutil.which, [b[0][0], *b[1]]))]
    for compiler, runner in present:
        output_of(*compiler, *STRICT, "-I.", *program, "-lm", cwd=tmp_path)
        assert output_of(*runner, "./a.out", cwd=tmp_path).startswith("0 wrong; ")
    if len(present) < len(BUILDS):
        pytest.skip("the builds that this machine has are right, but it lacks some")


def test_the_text_is_the_file_and_has_a_library_s_header(tmp_path):
    @ft.jit
    def kernel(a: Rows, b):
        return a @ b

    compiled = kernel.compile(ints(5, 8), ints(8, 3))
    compiled.export(tmp_path / "kernel.c")
    assert (tmp_path / "kernel.c").read_text() == compiled.ir("c")
    assert (tmp_path / "kernel.h").read_text() in compiled.ir("c")
    for rows in (0, 5, 77):
        assert_same(compiled(ints(rows, 8), ints(8, 3)), reference(ints(rows, 8), ints(8, 3)))


def test_checks_and_overlap_are_as_on_the_cpu():
    x = np.arange(9, dtype=np.float32)
    ft.jit(lambda out, x: out.move(x))(x[1:], x[:-1])
    assert x.tolist() == [0, *range(8)]
    with pytest.raises(ft.ExecutionError, match=r"test_c_source.py:\d+: .*out of"):
        ft.jit(lambda x, at: x[at])(x, np.int32([9]))


def test_names_stay_text(tmp_path):
    source = "def int(double, größe):\n    größe[...] = double[double.shape[0] - 1]\n"
    names = {}
    exec(compile(source, 'a */ #error "??/\\\n.py', "exec"), names)
    x, out = ints(4), np.empty(3, np.float32)
    compiled = ft.jit(names["int"]).compile(x, out)
    compiled.export(tmp_path / "kernel.c")
    output_of("cc", *STRICT, "-c", "kernel.c", cwd=tmp_path)
    compiled(x, out)
    assert (out == x[-1]).all()


def test_only_running_needs_a_compiler(monkeypatch, tmp_path):
    monkeypatch.setenv("CC", "no-such-compiler")
    kernel = ft.jit(lambda x: x * 17)
    kernel.compile(ints(3)).export(tmp_path / "kernel.c")
    with pytest.raises(ft.CompileError, match="needs a C compiler, and CC=no-such-compiler"):
        kernel(ints(3))


def test_source_and_libraries_each_need_their_target(tmp_path):
    kernel = ft.jit(lambda x: x + 1)
    with pytest.raises(ft.ArgumentError, match=r"\.c"):
        kernel.compile(ints(3)).export(tmp_path / "kernel.so")
    with ft.target("cpu"), pytest.raises(ft.ArgumentError, match="target"):
        kernel.compile(ints(3)).export(tmp_path / "kernel.c")
    assert not list(tmp_path.iterdir())
