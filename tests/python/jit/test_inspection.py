"""``compile``, ``ir``, ``explain``, ``compile_ir``, the targets and the debug options."""

import os
import platform

import numpy as np
import pytest

import fractile as ft
from support.checks import assert_same, raises_here
from support.kernels import Config, by_views, matmul
from support.operands import ints
from support.processes import run_python

FOREIGN = "cpu:neoverse-n1" if platform.machine() == "x86_64" else "cpu:x86-64-v3"


def spec(*shape, dtype=ft.DT_FP32):
    return ft.Tensor(shape, dtype)


def test_compiled_takes_only_tensors_of_any_strides():
    compiled = by_views.compile(spec(20, 9), spec(9, 30), spec(20, 30), cfg=Config([8, 8]))
    a, b, out = ints(20, 9), ints(9, 30), np.empty((20, 30), np.float32)
    before = ft.cache_info().compiles
    compiled(a, b, out=out)
    assert ft.cache_info().compiles == before
    assert_same(out, a @ b)
    for other in (np.asfortranarray(a[::-1]), a[::-1], ft.format_cast(a[::-1], ft.Format.NZ)):
        out.fill(np.nan)
        compiled(other, b, out)
        assert_same(out, a[::-1] @ b)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([ints(2, 3)], r"shape \[2, 3\], but .* compiled for float32 and \[2, 2\]"),
        ([ints(2, 2, dtype=np.float16)], "has dtype float16"),
        ([3], "must be a tensor"),
        ([], "missing a required argument: 'x'"),
    ],
)
def test_compiled_checks_its_arguments(arguments, message):
    compiled = ft.jit(lambda x: x.T).compile(spec(2, 2))
    with raises_here(ft.ArgumentError, message):
        compiled(*arguments)  # here


def test_stand_ins_must_be_complete():
    with pytest.raises(ft.ArgumentError, match="leaves a size or the dtype open"):
        ft.jit(lambda x: x.T).compile(spec(ft.STATIC, 2))


def test_stages():
    half = spec(512, 512, dtype=ft.DT_FP16)
    with ft.target("cpu:x86-64-v3"):
        compiled = by_views.compile(half, half, spec(512, 512), Config())
    assert "tile.matmul" in compiled.ir("tile") and "kernels.py" in compiled.ir("tile")
    assert "tile.mma" in compiled.ir("tiled") and "tile.alloc" not in compiled.ir("tiled")
    assert "tile.alloc" in compiled.ir("layout")
    assert "fmuladd.v8f32" in compiled.ir("llvm")
    assert "vfmadd231ps" in compiled.ir("asm")
    with pytest.raises(ft.ArgumentError, match="unknown stage 'ptx'"):
        compiled.ir("ptx")


def test_code_does_not_grow_with_the_view():
    x = spec(4096, 4096, dtype=ft.DT_FP16)
    texts = {by_views.compile(x, x, x, Config([v, v])).ir("asm") for v in (16, 128, 4096)}
    assert len({len(text.splitlines()) for text in texts}) == 1


def test_explain():
    # What is packed depends on the CPU.
    @ft.jit(target="cpu:znver5")
    def kernel(a, b, out):
        for i in ft.loop(0, 400, 100, name="gaps"):
            out[i : i + 90] = ft.matmul(a[i : i + 90], b, ft.DT_FP32)
        for i in ft.loop(1, 400, name="shift"):
            out[i] = out[i - 1]

    half = ft.Tensor([400, 400], ft.DT_FP16)
    text = kernel.compile(half, half, spec(400, 400)).explain()
    assert "loop 'gaps' is parallel" in text and "loop 'gaps' is shared among threads" in text
    assert "packed once, ahead of loop 'gaps'" in text
    assert "loop 'shift' stays serial: it writes 'out'" in text
    text = by_views.compile(spec(400, 9), spec(9, 400), spec(400, 400), Config()).explain()
    assert text.count("is merged") == 2


def test_explain_counts_the_matmuls_on_a_line():
    x = spec(64, 64)
    text = ft.jit(lambda a, b, c: (a @ b) * (a @ c)).compile(x, x, x).explain()
    (plan,) = (line for line in text.splitlines() if "sums in" in line)
    assert plan.endswith("(2 times)")


def test_explain_names_an_operand_that_the_cube_stores():
    x = spec(64, 64)
    text = ft.jit(lambda a, b: a @ ft.exp(b), target="cube").compile(x, x).explain()
    assert "compute the matmul's right operand first" in text and "left operand first" not in text


def test_tile_text_round_trips(compiled_target):
    @ft.jit
    def kernel(a, out):
        for i in ft.loop(0, 20, 8, name='r"ows é', idx_name="i j"):
            out[i : i + 8] = a[i : i + 8] @ a.T
        return out, a[0, 0]

    a, out = ints(20, 9), np.empty((20, 20), np.float32)
    compiled = ft.compile_ir(kernel.compile(a, out).ir("tile"))
    for operand in (a, np.asfortranarray(a)):
        out.fill(np.nan)
        same, corner = compiled(operand, out)
        assert same is out and corner == a[0, 0]
        assert_same(out, a @ a.T)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "one func.func"),
        ("\nnonsense", "<tile text>:2: "),
        ("func.func @f(%x: f32) { return }", "arguments are tiles"),
        ("\nmodule attributes {a.b = array<index: 1>} {}", ":2: an array needs an element type"),
        ("!i = index\nmodule attributes {a.b = array< // c\n!i: 1>} {}", ":3: an array needs"),
        ('module attributes {a.b = "\\"array<index"} {} // array<index', "one func.func"),
    ],
)
def test_bad_text(text, message):
    with pytest.raises(ft.CompileError, match=message):
        ft.compile_ir(text)


def test_which_target_wins(monkeypatch):
    def target_of(kernel):
        return kernel.compile(spec(1)).explain().splitlines()[0].removeprefix("<lambda> on ")

    bare, declared = ft.jit(lambda x: x), ft.jit(target="cpu:x86-64-v2")(lambda x: x)
    monkeypatch.delenv("FRACTILE_TARGET", raising=False)
    assert target_of(bare) == "cpu:"
    bare(ints(1))
    monkeypatch.setenv("FRACTILE_TARGET", FOREIGN)
    assert (target_of(bare), target_of(declared)) == (f"{FOREIGN}:", "cpu:x86-64-v2:")
    with pytest.raises(ft.ExecutionError, match="cannot run code for"):
        bare(ints(1))
    with ft.target("cpu"):
        assert target_of(declared) == "cpu:"
        bare(ints(1))


@pytest.mark.parametrize("name", [FOREIGN, "cpu:bdver4"])
def test_code_that_the_host_cannot_run_is_refused(name):
    out = np.full((4, 4), -1, np.float32)
    with ft.target(name), raises_here(ft.ExecutionError, f"cannot run code for '{name}'.*lacks"):
        matmul(ints(4, 4), ints(4, 4), out)  # here
    assert (out == -1).all()


@pytest.mark.parametrize("name", ["gpu", "cpu:", "cpu:nonsense", "cpu:i386", 3])
def test_unknown_targets(name):
    with raises_here(ft.ArgumentError, "target"):
        ft.target(name)  # here


def test_debug_options(capsys):
    options = {"compile_debug_mode": 1, "runtime_debug_mode": 1}
    kernel = ft.jit(debug_options=options)(lambda x: x @ x)
    kernel(ints(3, 3))
    kernel(ints(3, 3))
    printed = capsys.readouterr().out
    for stage in ("tile", "tiled", "layout", "llvm", "asm"):
        assert printed.count(f"// <lambda>: {stage}\n") == 1
    assert printed.count("fractile: launch <lambda>(x: float32[3, 3])") == 2
    with pytest.raises(ft.ArgumentError, match="unknown debug option 'verbose'"):
        ft.jit(debug_options={"verbose": 1})


@pytest.mark.parametrize(
    ("variables", "expected"),
    [({"FRACTILE_NUM_THREADS": "3", "OMP_NUM_THREADS": "5"}, 3), ({"OMP_NUM_THREADS": "5,2"}, 5)],
)
def test_default_threads(variables, expected):
    base = {name: value for name, value in os.environ.items() if "NUM_THREADS" not in name}
    assert run_python("print(ft.get_num_threads())", env=base | variables) == str(expected)


@pytest.mark.parametrize("count", [0, -1, 1.5, 10**6])
def test_bad_thread_counts(count):
    with pytest.raises(ft.ArgumentError, match="number of threads"):
        ft.set_num_threads(count)
