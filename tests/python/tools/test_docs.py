"""The manual's examples run, and its links lead somewhere."""

import re
import subprocess

import pytest

from support import ROOT
from support.processes import run_python

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page, language="python"):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.S)


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples(page, tmp_path, cache):
    """A page's blocks are one program, whose own assertions check it."""
    program = "\n".join(examples(page))
    assert "assert" in program
    run_python(f"import os; os.chdir({str(tmp_path)!r})\n{program}", prelude=False)


def test_demo():
    printed = run_python((ROOT / "docs/examples/demo.py").read_text(), prelude=False)
    assert printed.count("matches NumPy") == 2 and printed.count("GFLOP/s") == 3


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    targets = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("page", [p for p in PAGES if examples(p, "c")], ids=lambda page: page.name)
def test_c_examples(page, tmp_path):
    """Each is followed by the command that builds and runs it."""
    program = "\n".join(examples(page))
    run_python(f"import os; os.chdir({str(tmp_path)!r})\n{program}", prelude=False)
    for source, command in zip(examples(page, "c"), examples(page, "sh"), strict=True):
        (tmp_path / "main.c").write_text(source)
        subprocess.run(command, shell=True, cwd=tmp_path, check=True)
