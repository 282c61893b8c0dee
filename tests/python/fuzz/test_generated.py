"""Generated kernels do what NumPy does with the same lines, on every kind of target.

``make fuzz`` runs many more. A fault that it finds is kept as a test beside its feature.
"""

import collections
import dataclasses
import random

import pytest

from support.generator import KERNELS, SEED, generate, pipeline, plain
from support.generator.trial import Trial
from support.targets import WIDE_VECTORS, host_runs

SHARDS = 2
CPUS = ["cpu", "cpu", "cpu:x86-64", "cpu:x86-64-v3", WIDE_VECTORS]
# The cube shares most passes with the CPU, so half the kernels spare its compilation.
CUBES = [["cube:910b"], ["cube:950"], [], []]


@pytest.mark.parametrize("generate", [generate, plain])
@pytest.mark.parametrize("shard", range(SHARDS))
def test_targets_agree_with_numpy(shard, generate):
    cpus, verdicts, faults = list(filter(host_runs, CPUS)), collections.Counter(), []
    first = (SEED * SHARDS + shard) * 2**32
    with Trial() as trial:
        for number in range(first, first + KERNELS // SHARDS):
            case, choose = generate(number), random.Random(number).choice
            targets = ["interpret", choose(cpus), *choose(CUBES) * case.runs_on_the_cube]
            counts, fault = trial.judge(case, targets)
            verdicts += counts
            if fault:
                faults.append(f"{generate.__name__}({number}) {fault}\n{case.source}")
    print(f"{KERNELS // SHARDS} kernels, with calls: {dict(verdicts)}")
    faults.sort(key=len)
    assert not faults, f"{len(faults)} kernels disagree. The shortest:\n\n" + "\n".join(faults[:10])
    assert verdicts["refused"] <= verdicts["same"] / 5
    assert generate is plain or 0 < verdicts["both raise"] < verdicts["same"]


@pytest.mark.parametrize("chip", ["cube:910", "cube:910b", "cube:950"])
def test_pipelines_agree_with_numpy(chip):
    verdicts, faults, first = collections.Counter(), [], SEED * 2**32
    with Trial() as trial:
        for number in range(first, first + KERNELS // 4):
            case = pipeline(number)
            if chip == "cube:910" and case.dtype == "DT_FP32":
                continue
            counts, fault = trial.judge(case, [chip])
            verdicts += counts
            if fault:
                faults.append(f"pipeline({number}) {fault}\n{case.source}")
    assert not faults, f"{len(faults)} kernels disagree. The shortest:\n\n{min(faults, key=len)}"
    assert verdicts["refused"] <= verdicts["same"] / 3 and not verdicts["both raise"]


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("whole[0] = ft.Scalar is None", "Arrays are not equal"),
        ("whole[0] = 1 // (ft.Scalar is not None)", "no error, where NumPy raises"),
        ("whole[0] = int(n)", "NumPy gives values"),
        ("ft.Scalar is None or __import__('os').kill(__import__('os').getpid(), 9)", "a crash"),
    ],
)
def test_a_fault_is_noticed(line, complaint):
    source = f"def kernel(x, y, z, at, whole, real, n: ft.Scalar, m):\n    {line}\n    return ()"
    case = dataclasses.replace(generate(1), source=source, may_refuse=False)
    with Trial() as trial:
        assert complaint in trial.judge(case, ["cpu"])[1]
