"""Compiled code on disk is reused, bounded, and never trusted when damaged."""

import os
import stat

import pytest

from support import finish, run_python, start_python

PROGRAM = """
    check_matmul(ints(33, 20), ints(20, 17))
    with ft.target("cube"):
        check_matmul(ints(33, 20), ints(20, 17))
    print(*ft.cache_info())
"""


def entries(cache):
    return [path for path in (cache / "code").rglob("*") if path.is_file()]


def test_a_second_process_compiles_nothing(cache):
    assert [run_python(PROGRAM), run_python(PROGRAM)] == ["2 0", "0 2"]
    modes = {stat.S_IMODE(path.stat().st_mode) for path in [cache, *cache.rglob("*")]}
    assert modes == {0o700, 0o600}


def test_a_loaded_kernel_explains_itself_and_names_lines(cache):
    program = """
        kernel = ft.jit(lambda x, i: x[i[0]] @ x)
        print(kernel.compile(ints(4, 4), np.array([9])).explain())
        try:
            kernel(ints(4, 4), np.array([9]))
        except ft.ExecutionError as error:
            print(error)
    """
    first = run_python(program)
    assert "<string>:4: the matmul" in first and "9" in first
    assert run_python(program) == first


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 4
    path.write_bytes(data)


DAMAGE = {
    "empty": lambda path: path.write_bytes(b""),
    "halve": lambda path: os.truncate(path, path.stat().st_size // 2),
    "flip": flip_a_bit,
    "delete": os.unlink,
    "outdate": lambda path: path.write_bytes(path.read_bytes().replace(b"code 1", b"code 0", 1)),
    "pipe": lambda path: (path.unlink(), os.mkfifo(path)),
}


def test_races_and_damage(cache):
    for process in [start_python(PROGRAM) for _ in range(4)]:
        assert sum(map(int, finish(process).split())) == 2
    for damage in DAMAGE.values():
        assert len(entries(cache)) == 2
        for path in entries(cache):
            damage(path)
        assert run_python(PROGRAM) == "2 0"
    assert run_python(PROGRAM) == "0 2"


def test_an_entry_under_another_name_is_a_miss(cache):
    run_python(PROGRAM)
    first, second = entries(cache)
    second.write_bytes(first.read_bytes())
    assert run_python(PROGRAM) == "1 1"


TUNING = """
    with ft.target("cube"):
        a, poor = ints(64, 64), dict(m=[16, 16], k=[16, 16], n=[16, 16])
        result = tiled.tune(a, a, a.copy(), budget_s=0.5, **poor)
        assert tiled.profile(a, a, a.copy(), **poor).seconds == result.best_seconds
        assert result.best_seconds < result.default_seconds
"""


@pytest.mark.parametrize("how", ["a file", "read-only"])
def test_a_folder_that_cannot_be_written(how, cache):
    cache.write_text("") if how == "a file" else cache.mkdir(0o500)
    assert run_python(PROGRAM + TUNING) == "2 0"


def test_code_that_others_could_write_is_not_run(cache):
    run_python(PROGRAM)
    (cache / "code").chmod(0o777)
    assert run_python(PROGRAM) == "2 0"


def test_an_edited_helper_takes_effect(cache, tmp_path):
    program = f"""
        import sys
        sys.dont_write_bytecode = True
        sys.path.append({str(tmp_path)!r})
        import helpers
        print(ft.jit(lambda x: helpers.change(x))(np.ones(1, np.float32))[0])
    """
    for body, expected in [("x + 2", "3.0"), ("x - 2", "-1.0")]:
        (tmp_path / "helpers.py").write_text(f"def change(x): return {body}")
        assert run_python(program) == expected


def test_code_is_evicted_and_records_are_not(cache, monkeypatch):
    run_python(TUNING)
    for i, digit in enumerate("0123456789abcdef" * 4):
        (old := cache / "code" / digit / f"{digit}{i}").parent.mkdir(0o700, exist_ok=True)
        old.write_bytes(bytes(1 << 20))
        os.utime(old, (i, i))
    monkeypatch.setenv("FRACTILE_CACHE_MIB", "1")
    run_python("for n in range(1, 130): ft.jit(lambda x: x + n)(ints(1))")
    assert 0 < sum(path.stat().st_size for path in entries(cache)) <= 1 << 20
    assert len(list(cache.glob("tuning/*.json"))) == 1
