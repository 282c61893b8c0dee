"""The benchmark runs and reports. Its figures are not tested."""

import subprocess
import sys
from xml.etree import ElementTree

import pytest

from support import ROOT


def test_one_case(tmp_path):
    pytest.importorskip("onnxruntime")
    chart = tmp_path / "chart.svg"
    options = ["--only", "^64x64x64$", "--rounds", "1", "--threads", "1", "--chart", chart]
    printed = subprocess.check_output(
        [sys.executable, ROOT / "tools/bench", "matmul", *options], text=True
    )
    assert "FMA peak" in printed and printed.count("64x64x64") == 3
    assert len(ElementTree.parse(chart).findall("{*}rect[@x]")) == 3
