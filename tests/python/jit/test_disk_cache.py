"""Compiled code on disk is reused, bounded, and never trusted when damaged."""

import os
import stat

import pytest

from fractile._cache import code_cache, files
from support.damage import DAMAGE
from support.processes import finish, run_python, start_python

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
    from support.searches import tune
    with ft.target("cube"):
        a, poor = ints(64, 64), dict(m=[16, 16], k=[16, 16], n=[16, 16])
        result = tune(tiled, a, a, a.copy(), **poor)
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
        (old := cache / "code" / digit / f"{digit}{i:063x}").parent.mkdir(0o700, exist_ok=True)
        old.write_bytes(b"fractile code 1\n" + bytes(1 << 20))
        os.utime(old, (i, i))
    monkeypatch.setenv("FRACTILE_CACHE_MIB", "1")
    run_python("for n in range(1, 130): ft.jit(lambda x: x + n)(ints(1))")
    assert 0 < sum(path.stat().st_size for path in entries(cache)) <= 1 << 20
    assert len(list(cache.glob("tuning/*.json"))) == 1


def test_only_our_files_are_counted_evicted_and_cleared(cache, tmp_path, monkeypatch):
    code_cache.store(key := "a" * 64, b"code")
    entry = (cache / "code/a" / key).read_bytes()
    (elsewhere := tmp_path / "elsewhere").write_bytes(entry)
    theirs = {"main.py": b"print()", "a/backup": entry, f"a/b/{key}": entry, f"b/{key}": entry}
    for digit in "0123456789abcdef":
        theirs[f"{digit}/{digit}{1:063}"] = bytes(1 << 20)
        theirs[f"{digit}/.{digit * 16}.draft"] = b"a letter"
    for name, data in theirs.items():
        (path := cache / "code" / name).parent.mkdir(0o700, parents=True, exist_ok=True)
        path.write_bytes(data)
        os.utime(path, (0, 0))
    (link := cache / f"code/a/a{2:063}").symlink_to(elsewhere)
    os.mkfifo(pipe := cache / f"code/a/a{3:063}")
    for size in (0, 5, len(entry)):
        (cache / f"code/c/.{size:016}.draft").write_bytes(entry[:size])
    assert code_cache.sizes() == [len(entry)]

    monkeypatch.setenv("FRACTILE_CACHE_MIB", "1")
    for n in range(4):
        code_cache.store(f"a{n + 4:063}", bytes(400 << 10))
    assert len(code_cache.sizes()) == 1
    code_cache.clear()
    left = {str(p.relative_to(cache / "code")): p.read_bytes() for p in entries(cache) if p != link}
    assert left == theirs and link.read_bytes() == entry and pipe.is_fifo()


@pytest.mark.parametrize(("xdg", "expected"), [("/x", "/x"), ("x", "/h/.cache"), ("", "/h/.cache")])
def test_where_the_cache_is(xdg, expected, monkeypatch):
    monkeypatch.delenv("FRACTILE_CACHE_DIR")
    monkeypatch.setenv("HOME", "/h")
    monkeypatch.setenv("XDG_CACHE_HOME", xdg)
    assert str(files.cache_root()) == f"{expected}/fractile"


def test_a_user_without_a_home():
    run_python("""
        import os, pwd
        for name in ("FRACTILE_CACHE_DIR", "FRACTILE_CACHE_MIB", "XDG_CACHE_HOME", "HOME"):
            os.environ.pop(name, None)
        pwd.getpwuid = {}.__getitem__
        check_matmul(ints(3, 3), ints(3, 3))
    """)
