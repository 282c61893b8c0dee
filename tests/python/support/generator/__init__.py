"""Generated kernels, and their trial against plain NumPy running the same lines.

| Module | Holds |
|---|---|
| `matrices`, `tiles` | Kernels of matmuls, reductions and layouts: statements, and expressions |
| `vectors`, `scalars` | Kernels of aliases, dynamic sizes and Python's numbers |
| `pipelines` | Kernels like attention, whose loops become pipelines on the cube |
| `arrays` | Kernels in plain NumPy: shapes, scans, orders and indices |
| `standin` | What `ft` is to the oracle |
| `trial` | The comparison, in a process that may crash |
"""

import os
import random

from hypothesis import strategies as st

from support.generator.arrays import ArrayWriter
from support.generator.matrices import MatrixWriter
from support.generator.pipelines import PipelineWriter
from support.generator.vectors import VectorWriter

# `make fuzz` sets these.
KERNELS = int(os.environ.get("FRACTILE_FUZZ_KERNELS", "40"))
SEED = int(os.environ.get("FRACTILE_FUZZ_SEED", "0"))


def generate(number):
    """The same case for the same number. The matrices are fewer, since they compile slowly."""
    writer = VectorWriter if number % 4 else MatrixWriter
    return writer(random.Random(number)).case()


def plain(number):
    return ArrayWriter(random.Random(number)).case()


def pipeline(number):
    return PipelineWriter(random.Random(number)).case()


def kernels():
    """For Hypothesis: kernels whose dynamic sizes are all ``case.side``."""
    return st.integers(0, 2**32).map(lambda seed: MatrixWriter(random.Random(seed)).case())
