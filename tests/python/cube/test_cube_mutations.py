"""Deleting any flag, barrier or slot that the compiler inserted is reported."""

import re

import numpy as np
import pytest

import fractile as ft
from support.checks import assert_same, reference
from support.kernels import tiled
from support.operands import ints
from support.whole_kernels import flash

pytestmark = pytest.mark.usefixtures("chip")

FLAG = re.compile(r"cube\.(?:set|wait)_flag (\w+ -> \w+), (\d)( \+ )?")

# Each has three trips or more in every loop, and two tiles or more for each of 32 cores.
# `implied` maps a flag or barrier whose loss is harmless to the flag that makes it so.
CASES = {
    "wide tiles": {"size": (576, 300, 576), "tiles": ([64, 64], [32, 96], [64, 64])},
    "small tiles": {"size": (288, 150, 288), "tiles": ([32, 32], [16, 48], [32, 32])},
    "two levels": {"size": (432, 144, 432), "tiles": ([16, 48], [16, 48], [16, 48])},
    "one step of K": {"size": (432, 48, 432), "tiles": ([16, 48], [16, 48], [16, 48])},
    "bypass": {"size": (576, 200, 576), "tiles": ([64, 64],) * 3, "blocked": True},
    "one slot": {
        "size": (288, 150, 288),
        "tiles": ([32, 32], [16, 48], [32, 32]),
        "double_buffer": False,
        # With one slot, an mmad's operands are loaded only after the last mmad has freed L0.
        "implied": {"barrier m": "m -> mte1"},
    },
}


def mutants(text):
    """The text less one barrier, or less every set and wait of one flag."""
    lines = text.splitlines()
    # The ids that an op adds a slot to are one flag, which is primed id by id.
    slotted = {(m[1], int(m[2])) for m in map(FLAG.search, lines) if m and m[3]}
    doomed = {}
    for number, line in enumerate(lines):
        if barrier := re.search(r"cube\.(barrier \w+)", line):
            doomed[barrier[1], number] = {number}
        elif flag := FLAG.search(line):
            first = int(flag[2]) - ((flag[1], int(flag[2]) - 1) in slotted)
            doomed.setdefault((flag[1], first), set()).add(number)
    for (name, _), numbers in doomed.items():
        yield name, "\n".join(line for i, line in enumerate(lines) if i not in numbers)


def check_mutants(text, arguments, expected, implied):
    ft.compile_ir(text)(*arguments)
    assert_same(arguments[-1], expected)
    names = []
    for name, mutant in mutants(text):
        names.append(name)
        if name in implied:
            assert f"wait_flag {implied[name]}" in mutant
            arguments[-1].fill(np.nan)
            ft.compile_ir(mutant)(*arguments)
            assert_same(arguments[-1], expected)
        else:
            with pytest.raises(ft.ExecutionError, match=r"\.py:\d+: race on .* at .*\.py:\d+ and"):
                ft.compile_ir(mutant)(*arguments)
    return names


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_matmuls(case):
    m, k, n = case["size"]
    a, b = ints(m, k, dtype=np.float16), ints(k, n, dtype=np.float16)
    lhs = ft.format_cast(a, ft.Format.NZ) if case.get("blocked") else a
    arguments = (lhs, b, np.empty((m, n), np.float32))
    text = tiled.compile(*arguments, *case["tiles"]).ir("tile")
    if not case.get("double_buffer", True):
        text = text.replace("split_k = false", "split_k = false, double_buffer = false")
    scheduled = ft.compile_ir(text).ir("layout")
    names = check_mutants(scheduled, arguments, reference(a, b), case.get("implied", {}))
    assert {"mte2 -> mte1", "mte1 -> mte2", "m -> mte1", "m -> fix", "fix -> m"} <= set(names)
    assert ("barrier m" in names) == (case["tiles"][0][0] < 64)


def test_a_vector_program():
    x, out = ints(4096, 1024), np.empty((4096, 1024), np.float16)
    text = ft.jit(lambda x, out: out.move(x)).compile(x, out).ir("layout")
    names = check_mutants(text, (x, out), x, {})
    assert sorted(names) == ["mte2 -> v", "mte3 -> v", "v -> mte2", "v -> mte3"]


@ft.jit
def layer(a, b, out):
    out[...] = abs(a @ b) - 1


def pipeline(name):
    """The text and the arguments of a kernel in which each ring goes round on some block."""
    if name == "layer":
        arguments = *(ints(*s, dtype=np.float16) for s in [(2048, 16), (16, 512)]), ints(2048, 512)
        kernel = layer.with_tiling(ft.Tiling(block_rows=64, block_columns=64))
        return kernel.compile(*arguments).ir("layout"), arguments
    q, k = ints(1, 32, 16, dtype=np.float16), ints(1, 32 * 9, 16, dtype=np.float16)
    arguments = q, k, k, np.empty(q.shape, np.float32)
    return flash.compile(*arguments, 32).ir("layout"), arguments


BOTH_LINES = r"(race|deadlock) on .* at \S*\.py:\d+\b.* at \S*\.py:\d+"


@pytest.mark.parametrize("name", ["layer", "flash"])
def test_each_cross_core_set_and_wait_is_needed(name):
    text, arguments = pipeline(name)
    ft.compile_ir(text)(*arguments)
    lines = text.splitlines()
    numbers = [i for i, line in enumerate(lines) if "_cross_flag" in line]
    assert len(numbers) >= 8
    for number in numbers:
        with pytest.raises(ft.ExecutionError, match=BOTH_LINES):
            ft.compile_ir("\n".join(lines[:number] + lines[number + 1 :]))(*arguments)


def test_a_ring_with_too_many_free_slots_races():
    """Sets at the start say how many slots are free."""
    text, arguments = pipeline("layer")
    start = text.index("cube.share")
    head = re.sub(r".*cube.set_cross_flag .*\n", lambda line: line[0] * 2, text[:start])
    with pytest.raises(ft.ExecutionError, match=r"race on (GM|UB|L1): .* need a cross-core flag"):
        ft.compile_ir(head + text[start:])(*arguments)
