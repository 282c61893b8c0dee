"""The manual's examples run, and its links lead somewhere."""

import re

import pytest

from support import ROOT, run_python

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(), re.S)


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples(page, tmp_path, cache):
    """A page's blocks are one program, whose own assertions check it."""
    program = "\n".join(examples(page))
    assert "assert" in program
    run_python(f"import os; os.chdir({str(tmp_path)!r})\n{program}", prelude=False)


def test_demo():
    printed = run_python((ROOT / "docs/examples/demo.py").read_text(), prelude=False)
    assert "matches NumPy" in printed and printed.count("GFLOP/s") == 2


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    targets = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
