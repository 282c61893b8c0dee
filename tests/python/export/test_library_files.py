"""``export`` harms no file of the user's, and ``ft.load`` runs only what was exported."""

import errno
import lzma
import os
import platform
import shutil

import pytest

import fractile as ft
from support import STORED
from support.checks import assert_same
from support.commands import output_of
from support.operands import ints
from support.processes import run_python

X = ints(3)


def export(path, n=1):
    ft.jit(lambda x: x + n).compile(X).export(path)
    return path


def contents(folder):
    return {p.name: (p.is_symlink(), p.is_file() and p.read_bytes()) for p in folder.iterdir()}


def stored(name):
    return lzma.decompress((STORED / f"{name}.so.xz").read_bytes())


FOREIGN = {
    "text": lambda path: path.write_text("int mine(void);\n"),
    "empty": lambda path: path.write_text(""),
    "program": lambda path: shutil.copy(shutil.which("ls"), path),
    "pipe": os.mkfifo,
    "dangling link": lambda path: path.symlink_to("nowhere"),
}


@pytest.mark.parametrize("kind", FOREIGN)
@pytest.mark.parametrize("name", ["k.h", "k.so"])
def test_a_file_of_the_users_is_not_replaced(name, kind, tmp_path):
    export(tmp_path / "k.so")
    (tmp_path / name).unlink()
    FOREIGN[kind](tmp_path / name)
    before = contents(tmp_path)
    with pytest.raises(ft.ArgumentError, match=f"'{name}' exists and is not an earlier export"):
        export(tmp_path / "k.so", 2)
    assert contents(tmp_path) == before


def test_a_header_that_the_user_added_to_is_theirs(tmp_path):
    export(tmp_path / "k.so")
    with open(tmp_path / "k.h", "a") as header:
        header.write("int mine(void);\n")
    with pytest.raises(ft.ArgumentError, match="not an earlier export"):
        export(tmp_path / "k.so")


def test_an_export_without_a_checksum_is_replaced_through_a_link(tmp_path):
    (tmp_path / "k.so.1").write_bytes(stored("library-1"))
    (tmp_path / "k.so").symlink_to("k.so.1")
    assert export(tmp_path / "k.so").is_symlink()
    assert_same(ft.load(tmp_path / "k.so.1")(X), X + 1)


@pytest.mark.parametrize("is_first", [False, True])
@pytest.mark.parametrize("failing", ["fsync", "replace"])
@pytest.mark.parametrize("successes", [0, 1])
def test_a_failure_leaves_the_old_set(successes, failing, is_first, tmp_path, monkeypatch):
    if not is_first:
        export(tmp_path / "k.so")
    other, before = ft.jit(lambda a, b: a * b).compile(X, X), contents(tmp_path)
    calls, function = [], getattr(os, failing)

    def fail_once(*args):
        calls.append(args)
        if len(calls) == successes + 1:
            raise OSError(errno.ENOSPC, "No space left")
        function(*args)

    monkeypatch.setattr(os, failing, fail_once)
    with pytest.raises(ft.ArgumentError, match="No space left"):
        other.export(tmp_path / "k.so")
    assert contents(tmp_path) == before


def test_damage_is_refused(tmp_path):
    run_python(f"""
        path = Path({str(export(tmp_path / "k.so"))!r})
        whole = path.read_bytes()
        manifest = whole.index(b"fractile manifest")
        def is_refused(at, new):
            path.write_bytes(whole[:at] + new + whole[at + len(new) :])
            try:
                assert_same(ft.load(path)(ints(3)), ints(3) + 1)
            except ft.ArgumentError:
                return True
            return new == whole[at : at + len(new)]
        for at in [*range(40), *range(48, 58), *range(64, 500), *range(manifest, manifest + 300)]:
            assert is_refused(at, bytes([whole[at] ^ 1])), at
        for at in range(0, len(whole) - 8192, 4096):
            assert is_refused(at, bytes(4096)), at
        # What is left is padding and section headers, which nothing reads.
        for at in range(0, len(whole), 1001):
            is_refused(at, bytes([whole[at] ^ 0x80]))
    """)


@pytest.mark.parametrize("options", [[], ["--strip-unneeded", "-R", ".comment"]])
def test_a_stripped_library_loads(options, tmp_path):
    output_of("strip", *options, export(tmp_path / "k.so"))
    assert_same(ft.load(tmp_path / "k.so")(X), X + 1)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the library is for x86-64")
def test_a_stored_library_with_a_checksum(tmp_path):
    """It is ``return x + 1``, for cpu:x86-64."""
    (tmp_path / "k.so").write_bytes(stored("library-1-checksum"))
    assert_same(ft.load(tmp_path / "k.so")(X), X + 1)


def test_a_descriptor_that_is_reused_names_no_earlier_library(tmp_path):
    paths = [str(export(tmp_path / f"k{n}.so", n)) for n in range(3)]
    run_python(f"""
        import os
        for n, path in enumerate({paths}):
            os.closerange(3, 256)
            assert_same(ft.load(path)(ints(3)), ints(3) + n)
    """)
