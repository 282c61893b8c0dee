"""Runs the benchmark: ``python tools/bench --help``."""

import os
import sys
from pathlib import Path

# These force an old, slow kernel on OpenBLAS, which reads them when NumPy is imported.
for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(variable, None)
sys.path[0] = str(Path(__file__).resolve().parent.parent)

from bench.cli import main  # noqa: E402

main()
