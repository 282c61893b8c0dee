"""Tuning records are the user's data, and ``python -m fractile`` looks after them."""

import json

import pytest

from support.damage import DAMAGE
from support.kernels import tiled
from support.records import ARGS, command, seconds
from support.searches import tune

pytestmark = pytest.mark.usefixtures("cube")


@pytest.fixture
def tuned(cache):
    result = tune(tiled, *ARGS)
    assert seconds() == result.best_seconds < result.default_seconds
    (path,) = cache.glob("tuning/*.json")
    return result, path


def edit(path, **fields):
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


def test_a_record_may_be_edited(tuned):
    result, path = tuned
    edit(path, best=dict(result.trials[2].tiling), note="mine")
    assert seconds() == result.trials[2].seconds
    tiled.tune(*ARGS, budget_s=0)
    assert json.loads(path.read_text())["note"] == "mine"


def test_a_tiling_that_is_not_legal_is_reported_and_ignored(tuned, caplog):
    result, path = tuned
    edit(path, best={"m_l0": 7})
    assert seconds() == result.default_seconds
    assert str(path) in caplog.text and "fractal" in caplog.text


@pytest.mark.parametrize("damage", ["empty", "halve", "flip", "delete", "pipe"])
def test_damage_gives_right_results(damage, tuned):
    result, path = tuned
    DAMAGE[damage](path)
    assert seconds() in (result.default_seconds, result.best_seconds)
    assert tune(tiled, *ARGS).best_seconds == seconds()


def test_an_unreadable_record_is_set_aside(tuned):
    _, path = tuned
    path.write_text("{ my typo")
    tiled.tune(*ARGS, budget_s=0)
    assert [kept.read_text() for kept in path.parent.glob("*.damaged")] == ["{ my typo"]


def test_a_record_from_a_later_release_is_left_alone(tuned, caplog):
    _, path = tuned
    edit(path, format=99)
    before = path.read_text()
    tiled.tune(*ARGS, budget_s=0)
    assert path.read_text() == before and "later release" in caplog.text


def test_export_clear_and_import(tuned, cache, tmp_path):
    result, path = tuned
    before, file = json.loads(path.read_text()), tmp_path / "my records.json"
    shown = command("cache", "show")
    assert "tuning records: 1" in shown and "tiled on cube" in shown
    assert "exported: 1" in command("cache", "export", file)
    command("cache", "clear")
    assert "compiled kernels: 0" in command("cache") and path.exists()
    command("cache", "clear", "--records")
    assert seconds() == result.default_seconds
    for _ in range(2):
        assert "imported: 1" in command("cache", "import", file)
    assert json.loads(path.read_text()) == before and seconds() == result.best_seconds


@pytest.mark.parametrize("text", [None, "", "[]3", '{"records": [{"format": 1, "key": "../x"}]}'])
def test_a_bad_import_says_why(text, cache, tmp_path):
    if text is not None:
        (tmp_path / "bad.json").write_text(text)
    assert "bad.json" in command("cache", "import", tmp_path / "bad.json", succeeds=False)
    assert not cache.exists()


def test_clear_removes_only_records(tuned, tmp_path):
    _, path = tuned
    record = path.read_text()
    theirs = {
        "results.json": "{}",
        "copy.json": record,
        f"{1:032}.json": record,
        f"{2:032}.json": json.dumps({"key": f"{2:032}", "loss": 0.5}),
        f"{3:032}.json": "[not JSON",
        f".{4:016}.draft": "a letter",
    }
    for name, text in {**theirs, f".{5:016}.draft": record[:40]}.items():
        path.with_name(name).write_text(text)
    (elsewhere := tmp_path / "elsewhere").write_text(record.replace(path.stem, f"{6:032}"))
    (link := path.with_name(f"{6:032}.json")).symlink_to(elsewhere)
    assert "tuning records removed: 1" in command("cache", "clear", "--records")
    assert {p.name: p.read_text() for p in path.parent.iterdir() if p != link} == theirs
    assert link.exists()


def test_an_export_replaces_only_an_earlier_one(tuned, tmp_path):
    _, path = tuned
    file = tmp_path / "out.json"
    for text in ["notes", '{"format": 1, "records": [{"name": "A"}]}', path.read_text()]:
        file.write_text(text)
        assert "not an earlier export" in command("cache", "export", file, succeeds=False)
        assert file.read_text() == text
    file.write_text('{"format": 1, "records": []}')
    for _ in range(2):
        command("cache", "export", file)
    assert len(json.loads(file.read_text())["records"]) == 1


def test_info():
    lines = dict(line.split(maxsplit=1) for line in command("info").splitlines())
    assert lines["LLVM"].startswith("22.") and "cube:910b" in lines["Targets"] and lines["CPU"]
