"""Deleting any flag or barrier that the compiler inserted is reported as a race."""

import re

import numpy as np
import pytest

import fractile as ft
from support.checks import assert_same, reference
from support.kernels import tiled
from support.operands import ints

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
