"""An exported library runs from C without Python or LLVM, and loads back into Python."""

import numpy as np
import pytest
import torch

import fractile as ft
from support.checks import assert_same, compiling_at_most, raises_here, reference
from support.commands import PROGRAMS, output_of
from support.operands import ints
from support.processes import run_python

STRICT = ["-Wall", "-Wextra", "-pedantic", "-Werror"]
Rows = ft.Tensor([ft.DYNAMIC, ft.STATIC])


@ft.jit
def plus(a: Rows, b, scalar: ft.Scalar(ft.DT_FP32), out: Rows):
    out[...] = a @ b + scalar


@ft.jit
def batched(a, b):
    return a @ b


def exported(kernel, path, *args):
    kernel.compile(*args).export(path)
    return ft.load(path)


@pytest.mark.parametrize("on", ["cpu", "cpu:x86-64", "cube"])
def test_a_c_program_links_two_libraries(on, tmp_path):
    with ft.target(on):
        plus.compile(ints(9, 130), ints(130, 170), 0, ints(9, 170)).export(tmp_path / "libplus.so")
        batched.compile(ints(3, 150, 130), ints(3, 130, 170)).export(tmp_path / "batched.so")
    link = ["-I.", "-L.", "-lplus", "./batched.so", "-Wl,-rpath,$ORIGIN"]
    output_of("cc", "-std=c99", *STRICT, PROGRAMS / "deploy.c", *link, cwd=tmp_path)
    assert output_of("./a.out", cwd=tmp_path, env={}) == "right\n"
    needed = [
        line.split()[0].lower() for line in output_of("ldd", "a.out", cwd=tmp_path).splitlines()
    ]
    assert "libplus.so" in needed
    assert not [name for name in needed if any(w in name for w in ("llvm", "mlir", "python"))]
    symbols = output_of("nm", "-D", "--defined-only", "batched.so", cwd=tmp_path).split()[2::3]
    assert all(name.startswith(("batched_", "fractile_")) for name in symbols)


def test_the_header_documents_each_argument(tmp_path):
    weights = ft.format_cast(ints(32, 48, dtype=np.float16), ft.Format.NZ)
    plus.compile(ints(9, 32), weights, 0, ints(9, 48)).export(tmp_path / "plus.so.1")
    header = (tmp_path / "plus.h").read_text()
    for line in [
        "arg_a: FRACTILE_FP32, shape [any, 32], read",
        "strides in bytes [128, 4]",
        "axis 1 is in blocks of 16, whose elements are 2 bytes apart",
        "arg_scalar: a scalar, float32",
        "arg_out: FRACTILE_FP32, shape [any, 48], written",
    ]:
        assert line in header
    output_of("c++", "-xc++", "-fsyntax-only", *STRICT, tmp_path / "plus.h")


def test_a_loaded_library_is_like_the_compiled_kernel(compiled_target, tmp_path):
    if compiled_target == "c":
        pytest.skip("it exports source")
    a, b, out = ints(20, 33), ints(33, 17), ints(20, 17)
    compiled = plus.compile(a, b, 0, out)
    compiled.export(str(tmp_path / "k.so"))
    with compiling_at_most(0), ft.target("interpret"):
        loaded = ft.load(tmp_path / "k.so")
        for rows in (20, 3, 0):
            loaded(a[:rows], b, out=out[:rows], scalar=rows)
            assert_same(out[:rows], reference(a[:rows], b) + rows)
    assert (repr(loaded), loaded.explain()) == (repr(compiled), compiled.explain())
    assert loaded.profile(a, b, 0, out).seconds > 0
    loaded(a, np.asfortranarray(b), 1, out)
    assert_same(out, reference(a, b) + 1)


def test_results_of_each_kind(tmp_path):
    @ft.jit
    def several(x, blocked, n: ft.Scalar = 2):
        copy = ft.empty_like(x.T)
        copy[...] = x.T
        twice = ft.empty_like(blocked)
        twice[...] = blocked * 2
        return x, x[:n] + 1, copy, twice

    x = torch.from_numpy(ints(5, 20))
    loaded = exported(several, tmp_path / "k.so", x, blocked := ft.format_cast(x, ft.Format.NZ))
    same, rows, copy, twice = loaded(x, blocked)
    assert same is x and torch.equal(rows, x[:2] + 1) and torch.equal(copy, x.T)
    assert torch.equal(ft.format_cast(twice, ft.Format.ND), 2 * x)


def test_a_fault_names_the_kernels_line(tmp_path):
    @ft.jit
    def pick(x, i: ft.Scalar):
        return x[i] + 1  # here

    loaded = exported(pick, tmp_path / "k.so", x := ints(4, 4), 0)
    with raises_here(ft.ExecutionError, "9"):
        loaded(x, 9)
    assert_same(loaded(x, 1), x[1] + 1)


def test_a_read_only_output_is_refused(tmp_path):
    a, out = ints(4, 4), ints(4, 4)
    loaded = exported(plus, tmp_path / "k.so", a, a, 0, out)
    out.flags.writeable = False
    with pytest.raises(ft.ArgumentError, match="read-only"):
        loaded(a, a, 0, out)


def test_a_new_export_to_the_same_path_takes_effect(tmp_path):
    x = ints(3)
    loaded = [exported(ft.jit(lambda x, n: x + n), tmp_path / "k.so", x, n) for n in (1, 2)]
    for n, each in enumerate(loaded, start=1):
        assert_same(each(x), x + n)


def test_odd_names_stay_text(tmp_path):
    names = {"ft": ft}
    exec(compile("def f(int, é, à): return int + é + à", 'a "b" */ ??/\\.py', "exec"), names)
    names["f"].__name__ = '*/ #error "é" ??/\n\\'
    folder = tmp_path / 'my "é" $(folder), -x'
    folder.mkdir()
    x = ints(3)
    assert_same(exported(ft.jit(names["f"]), folder / "-2 é'.so", x, x, x)(x, x, x), 3 * x)
    output_of("cc", "-std=c99", "-fsyntax-only", *STRICT, folder / "-2 é'.h")


@pytest.mark.parametrize("variables", [{"CC": "no-such-cc"}, {"CC": "", "PATH": ""}])
def test_only_export_needs_a_compiler(variables, tmp_path, monkeypatch):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    compiled = batched.compile(x := ints(2, 2), x)
    assert_same(compiled(x, x), reference(x, x))
    with raises_here(ft.CompileError, "needs a C compiler.*name a compiler in CC"):
        compiled.export(tmp_path / "k.so")  # here
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("name", ["", "no/such/k.so", "k.h"])
def test_a_bad_path(name, tmp_path):
    with raises_here(ft.ArgumentError, "cannot export"):
        batched.compile(ints(2, 2), ints(2, 2)).export(tmp_path / name)  # here


def test_the_interpreter_has_nothing_to_export(tmp_path):
    with ft.target("interpret"), pytest.raises(ft.ArgumentError, match="no code to export"):
        batched.compile(ints(2, 2), ints(2, 2)).export(tmp_path / "k.so")


def test_bad_files_are_refused(tmp_path):
    batched.compile(ints(2, 2), ints(2, 2)).export(tmp_path / "k.so")
    whole = (tmp_path / "k.so").read_bytes()
    (tmp_path / "short.so").write_bytes(whole[:-5000])
    (tmp_path / "later.so").write_bytes(whole.replace(b'{"abi": 1', b'{"abi": 7'))
    printed = run_python(f"""
        for name in ["k.h", "missing.so", "", "short.so", "later.so", ft._core.__file__]:
            try:
                ft.load(Path({str(tmp_path)!r}, name))
            except ft.ArgumentError as error:
                print(str(error).rpartition("': ")[2])
    """)
    assert [line[:14] for line in printed.splitlines()] == [
        *("it is not a li", "No such file o", str(tmp_path)[:14]),
        *("it is cut shor", "it has ABI 7, ", "it is not a li"),
    ]
