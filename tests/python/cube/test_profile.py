"""``kernel.profile``, and the cycle model behind it. Modelled times are deterministic."""

import itertools
import json
from xml.etree import ElementTree

import numpy as np
import pytest

import fractile as ft
from support.checks import assert_same
from support.kernels import tiled
from support.operands import ints, squares
from support.processes import run_python

KIB = 1024


def modelled(size, *tiling):
    return tiled.profile(*squares(size), *tiling, compute=False)


# fp16 matmul with the vendor's library on a 910B2, as reported at
# https://github.com/zzc0721/torch-performance-test-data/issues/109.
@pytest.mark.parametrize(("size", "measured_us"), [(2048, 68.4), (4096, 437), (8192, 3600)])
def test_the_model_is_near_measured_times(cube, size, measured_us):
    report = modelled(size)
    assert report.seconds * 1e6 == pytest.approx(measured_us, rel=0.15)
    assert report.seconds == pytest.approx(report.cycles / 1.8e9, rel=1e-4)
    assert report.bound == "M"


def test_poor_tilings_show_as_slower(chip):
    tiling = [128, 128], [64, 256], [256, 256]
    good = modelled(1024, *tiling)
    text = tiled.compile(*squares(1024), *tiling).ir("tile")
    text = text.replace("split_k = false", "split_k = false, double_buffer = false")
    assert ft.compile_ir(text).profile(*squares(1024), compute=False).cycles > 1.3 * good.cycles
    tiny = modelled(1024, *[[16, 16]] * 3)
    assert tiny.cycles > 20 * good.cycles and tiny.bound == "MTE2"


def test_what_bounds_other_kernels(cube):
    assert modelled(16).bound == "launch"
    wide = ft.Tensor([8192, 8192], ft.DT_FP16)
    row = ft.Tensor([16, 8192], ft.DT_FP16)
    assert tiled.profile(row, wide, row, compute=False).bound == "HBM"


def test_l2_keeps_what_fits(cube):
    assert modelled(2048).bytes_moved["HBM"] == 2 * 2048 * 2048 * 2
    twice = ft.jit(lambda x: (ft.sum(x, 0), ft.sum(x, 1)))
    for rows, trips in [(4096, 1), (2**15, 2)]:
        report = twice.profile(ft.Tensor([rows, 4096], ft.DT_FP16), compute=False)
        assert report.bytes_moved["HBM"] == pytest.approx(trips * rows * 4096 * 2, rel=0.2)


def test_buffers_and_bytes(cube):
    report = modelled(2048)
    assert report.buffers == {
        "L1": 384 * KIB,
        "L0A": 32 * KIB,
        "L0B": 64 * KIB,
        "L0C": 128 * KIB,
        "UB": 0,
    }
    assert report.bytes_moved["GM to L1"] == 128 * (128 + 256) * 2048 * 2
    assert report.bytes_moved["L0C to GM"] == 2048 * 2048 * 2
    assert 0.7 < report.pipes["M"] < 1 and report.pipes["V"] == 0
    assert all(word in str(report) for word in ("modelled", "MTE2", "L0C", "kernels.py"))


def test_computing_changes_no_timing(chip):
    a, out = ints(200, 200, dtype=np.float16), np.full((200, 200), -1, np.float32)
    alone = tiled.profile(a, a, out, compute=False)
    assert (out == -1).all()
    assert tiled.profile(a, a, out).cycles == alone.cycles
    assert_same(out, a.astype(np.float32) @ a)


@pytest.mark.parametrize("trips", [1, 64])
def test_helpers_cost_what_they_would_inline(cube, trips):
    def body(a, out, i):
        out[i] = a[i] @ a[i]

    def inline(a, out):
        for i in ft.loop(trips):
            out[i] = a[i] @ a[i]

    def helped(a, out):
        for i in ft.loop(trips):
            body(a, out, i)

    x = ft.Tensor([64, 128, 128], ft.DT_FP16)
    first, second = (ft.jit(f).profile(x, x, compute=False) for f in (inline, helped))
    assert first.cycles == second.cycles and first.pipes == second.pipes


@ft.jit
def two_lines(a, out):
    out[...] = a @ a
    a[...] = 0


def test_time_by_line(cube):
    first, second = two_lines.profile(*squares(512)[:2], compute=False).lines.items()
    line = two_lines.__wrapped__.__code__.co_firstlineno + 2
    assert (first[0], second[0]) == (f"{__file__}:{line}", f"{__file__}:{line + 1}")
    assert first[1].keys() == {"MTE2", "MTE1", "M", "FIX"} and second[1].keys() == {"V", "MTE3"}


def test_fused_steps_keep_their_lines(cube):
    @ft.jit
    def fused(a, out):
        scaled = a * 2
        out[...] = ft.exp(scaled)

    lines = fused.profile(*squares(512)[:2], compute=False).lines
    line = fused.__wrapped__.__code__.co_firstlineno + 2
    assert lines.keys() == {f"{__file__}:{line}", f"{__file__}:{line + 1}"}


def test_the_trace_is_the_timeline(cube, tmp_path):
    report = two_lines.profile(*squares(512)[:2], compute=False)
    report.save_trace(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    names = {event["args"]["name"] for event in events if event["ph"] == "M"}
    assert {"cube core 0", "vector core 0", "MTE2", "M", "V"} <= names
    spans = sorted((e["tid"], e["ts"], e["ts"] + e["dur"]) for e in events if e["ph"] == "X")
    assert max(end for *_, end in spans) == pytest.approx(report.seconds * 1e6, abs=1e-3)
    assert all(a[0] != b[0] or a[2] <= b[1] + 1e-9 for a, b in itertools.pairwise(spans))
    labels = [text.text for text in ElementTree.fromstring(report._repr_svg_()).findall("{*}text")]
    assert labels[:4] == ["cube MTE2", "cube MTE1", "cube M", "cube FIX"]


def test_the_phases_and_the_shares(cube):
    report = two_lines.profile(*squares(2048)[:2], compute=False)
    first, second = report.phases
    assert first.lines + second.lines == list(report.lines)
    assert (first.cores, second.cores) == (first.cube_cores, second.vector_cores) == (24, 48)
    assert first.seconds + second.seconds == pytest.approx(report.seconds - 5e-6 - 1000 / 1.8e9)
    assert report.peak_share == pytest.approx(2 * 2048**3 / report.seconds / 353.9e12, rel=1e-3)
    assert report.hbm_share == pytest.approx(2048**2 * 2 / report.seconds / 1.6e12)
    assert "phases         2, with 1 barrier across" in str(report)


def test_a_copy_costs_what_its_bursts_do(cube):
    x = ft.Tensor([1024, 4096], ft.DT_FP16)
    dense, *others = (
        ft.jit(lambda x, turn: turn(x) + 1).profile(x, turn, compute=False).seconds
        for turn in (lambda x: x[:, :2048], lambda x: x[:, ::2], lambda x: x[:, 2047::-1])
    )
    assert min(others) > 2 * dense


@pytest.mark.parametrize(("size", "exact_cores"), [(512, 24), (4096, 1), (2**14, 0)])
def test_the_pictures_cover_a_run_of_any_length(cube, tmp_path, size, exact_cores):
    report = modelled(size)
    report.save_trace(tmp_path / "trace.json")
    trace = json.loads((tmp_path / "trace.json").read_text())
    spans = [event for event in trace["traceEvents"] if event["ph"] == "X"]
    assert len({s["pid"] for s in spans if "summary" not in s["name"]}) == exact_cores
    assert trace["otherData"]["complete"] == (size == 512)
    busy = sum(s["dur"] for s in spans if s["name"].endswith("mmad"))
    cores = report.phases[0].cores
    assert busy == pytest.approx(report.pipes["M"] * cores * report.seconds * 1e6, rel=0.01)

    drawing = ElementTree.fromstring(report.svg())
    bars = [bar for bar in drawing.findall("{*}rect") if "mmad" in "".join(bar.itertext())]
    width = sum(float(bar.get("width")) for bar in bars)
    assert width / 800 == pytest.approx(report.pipes["M"], abs=0.05)
    assert ("Too many instructions" in report.svg()) == (size > 512)


def test_timing_a_large_problem_takes_little_memory():
    program = """
        import resource, fractile as ft
        x = ft.Tensor([8192, 8192], ft.DT_FP16)
        kernel = ft.jit(lambda a, b: a @ b, target="cube")
        kernel.compile(x, x)
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        kernel.profile(x, x, compute=False)
        print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)
    """
    assert int(run_python(program, prelude=False)) < 100 * KIB


def test_on_the_cpu():
    a, out = ints(64, 64), np.empty((64, 64), np.float32)
    report = tiled.profile(a, a, out)
    assert report.seconds > 0 and "measured" in str(report)
    assert_same(out, a @ a)
    with pytest.raises(ft.ArgumentError, match="needs a cycle model"):
        modelled(64)
    with pytest.raises(ft.ArgumentError, match="holds no data"):
        tiled.profile(*squares(64))
