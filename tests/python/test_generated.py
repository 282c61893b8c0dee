"""Generated kernels give the interpreter's results on the CPU and on the cube.

``make fuzz`` runs many more. A fault that it finds is kept as a test beside its feature.
"""

import os

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from generator import kernels
from support import assert_same, host_runs

KERNELS = int(os.environ.get("FRACTILE_FUZZ_KERNELS", "40"))
SEED = int(os.environ.get("FRACTILE_FUZZ_SEED", "0"))
SHARDS = 2
CPUS = ["cpu", "cpu", "cpu:x86-64", "cpu:x86-64-v3", "cpu:_avx512_shapes"]


@pytest.mark.parametrize("shard", range(SHARDS))
def test_targets_agree(shard):
    @seed(SEED * SHARDS + shard)
    @settings(max_examples=KERNELS // SHARDS, derandomize=False, database=None)
    @given(
        kernels(), st.sampled_from(list(filter(host_runs, CPUS))), st.sampled_from(["910b", "950"])
    )
    def check(case, cpu, chip):
        expected = case.run("interpret")
        for target in (cpu, f"cube:{chip}"):
            for actual, wanted in zip(case.run(target), expected, strict=True):
                assert actual.dtype == wanted.dtype
                assert_same(actual, wanted)

    check()
