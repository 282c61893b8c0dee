"""What users stored with a release keeps working. The files in ``stored`` are never edited."""

import json
import lzma
import pickle
import platform
import re

import numpy as np
import pytest

import fractile as ft
from fractile._cache import records
from fractile._tuning import transfer
from stored import kernels_1
from support import STORED
from support.checks import assert_same, reference
from support.kernels import tiled
from support.operands import ints
from support.records import ARGS, command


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


RECORDS = json.loads((STORED / "records-1.json").read_text())["records"]
REWRITTEN = {
    "cpu": ["layer_norm", "rms_norm"],
    "cube": ["attention", "layer_norm", "rms_norm"],
}


@pytest.fixture
def imported(cache, monkeypatch):
    """The records of the first release, on the CPU that they were tuned on."""
    transfer.import_records(STORED / "records-1.json")
    (machine,) = {record["machine"] for record in RECORDS if record["target"] == "cpu"}
    monkeypatch.setattr("fractile._targets.cpu.cpu_model", lambda: machine)


@pytest.mark.parametrize("name", kernels_1.CALLS)
@pytest.mark.parametrize("on", ["cpu", "cube"])
def test_a_record_is_found_for_its_unchanged_kernel(imported, name, on, monkeypatch):
    kernel, *args = kernels_1.CALLS[name]
    found, read = [], records.read
    monkeypatch.setattr(records, "read", lambda key: found.append(read(key)) or found[-1])
    with ft.target(on):
        said = kernel.compile(*args).explain()
    assert all(found) == (kernel.__name__ not in REWRITTEN[on])
    # Another CPU may have too few registers for the stored tiling.
    assert on == "cpu" or ("a tiling is in force" in said) == all(found)


@pytest.mark.parametrize("on", ["cpu", "cube"])
def test_the_winner_of_autotune_is_found(imported, on, monkeypatch):
    monkeypatch.setattr("fractile._jit.autotune.Contest", None)
    with ft.target(on):
        kernels_1.accumulate(kernels_1.A, kernels_1.A, sums := kernels_1.SUMS.copy())
    assert (sums == 65).all()


def test_cache_show_says_which_records_no_longer_apply(imported, cube, cache):
    norm = ft.jit(lambda x: ft.ops.layer_norm(x))
    norm.tune(kernels_1.A, budget_s=0)
    shown = command("cache", "show")
    assert f"tuning records: {len(RECORDS) + 1}" in shown
    assert sorted(re.findall(r"no longer applies, since ft.ops.(\w+)", shown)) == sorted(
        REWRITTEN["cpu"] + REWRITTEN["cube"]
    )
    (path,) = (path for path in cache.glob("tuning/*.json") if "<lambda>" in path.read_text())
    path.write_text(json.dumps(json.loads(path.read_text()) | {"ops": {"softmax": 0}}))
    assert "no longer applies, since ft.ops.softmax" in command("cache", "show")


@pytest.mark.parametrize(
    "field", [{"m_l0": 1.5}, {"m_l0": None}, {"m_l00": 16}, {"op1_k_l1": -4}, {"lhs_bypass": "no"}]
)
def test_an_import_names_a_bad_field(field, cache, tmp_path):
    record = json.loads((STORED / "tuning-1.json").read_text())["records"][0]
    (tmp_path / "mine.json").write_text(json.dumps(record | {"best": record["best"] | field}))
    said = command("cache", "import", tmp_path / "mine.json", succeeds=False)
    assert f'"{next(iter(field))}"' in said and not cache.exists()


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the library is for x86-64")
def test_a_library_of_version_1(tmp_path):
    """It is ``return a @ b + s``, with any number of rows, for cpu:x86-64."""
    library = tmp_path / "library-1.so"
    library.write_bytes(lzma.decompress((STORED / "library-1.so.xz").read_bytes()))
    loaded = ft.load(library)
    a, b = ints(11, 7), ints(7, 3, dtype=np.float16)
    assert_same(loaded(a, b), reference(a, b) + 2)
    assert_same(loaded(a[::2], b, s=5), reference(a[::2], b) + 5)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the library is for x86-64")
def test_a_model_of_version_1(tmp_path):
    """It is ``Memory`` of support/models.py, for cpu:x86-64."""
    (tmp_path / "m.so").write_bytes(lzma.decompress((STORED / "model-1.so.xz").read_bytes()))
    (tmp_path / "m.safetensors").write_bytes((STORED / "model-1.safetensors").read_bytes())
    model, x = ft.load(tmp_path / "m.so"), np.full((2, 3), 5, np.float32)
    model(x, np.array(1))
    assert model(x, token=np.array(1))["sum"].tolist() == [25, 26, 27]


def test_pickles_of_the_first_release():
    stored = pickle.loads((STORED / "values-1.pickle").read_bytes())
    a, weights = ints(3, 5, dtype=np.float16), np.arange(35).reshape(5, 7)
    for name in ("prepacked", "nz"):
        assert_same(ft.ops.matmul(a, stored[name]), reference(a, weights))
    assert (stored["dtype"], stored["format"]) == (ft.DT_BF16, ft.Format(29))
    assert stored["tiling"] == ft.Tiling(kc=8)
    assert repr(stored["tensor"]) == repr(ft.Tensor([ft.DYNAMIC, 3], ft.DT_FP16))
