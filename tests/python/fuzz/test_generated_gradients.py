"""The gradients of generated kernels are those that PyTorch finds for the same lines."""

import pytest

from support.generator import KERNELS, SEED
from support.gradients import compare, generate

SHARDS = 4


@pytest.mark.parametrize("shard", range(SHARDS))
def test_gradients_agree_with_pytorch(shard):
    faults, first = [], SEED * 2**32
    for number in range(first + shard, first + (KERNELS if SEED else KERNELS // 4), SHARDS):
        try:
            compare(number, ["interpret", *[["cpu"], ["cube"]][number % 2]])
        except Exception as fault:
            faults.append(f"{number}: {fault!r}\n{generate(number)}")
    assert not faults, f"{len(faults)} kernels disagree. The shortest:\n\n{min(faults, key=len)}"
