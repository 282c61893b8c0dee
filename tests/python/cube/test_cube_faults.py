"""The emulator refuses hand-written programs that the chip could get wrong."""

import numpy as np
import pytest

import fractile as ft
from support.checks import assert_same
from support.operands import ints

pytestmark = pytest.mark.usefixtures("cube")

PRELUDE = """\
!gm = !tile.tile<4x8xf32>
!ub = !cube.buffer<4x8xf32, ub>
func.func @kernel(%x: !gm, %y: !gm) {
  %c0 = arith.constant 0 : index  %c4 = arith.constant 4 : index  %c8 = arith.constant 8 : index
  %cores = arith.constant CORES : index  %local = tile.alloc : !gm
  cube.phase vector on %cores {
  ^bb0(%core: index):
    %ub = cube.alloc at 0 : !ub
"""
# The first step is on line 9.
LOAD = "cube.copy %x to %ub : !gm to !ub"
STORE = "cube.copy %ub[%c0, %c0, %c4, %c8] to %y : !ub to !gm"
SET, WAIT = "cube.set_flag mte2 -> mte3, 0", "cube.wait_flag mte2 -> mte3, 0"
BACK = ["cube.set_flag mte3 -> mte2, 0", "cube.wait_flag mte3 -> mte2, 0"]


def run(*steps, cores=1):
    x, y = ints(4, 8), np.zeros((4, 8), np.float32)
    text = PRELUDE.replace("CORES", str(cores)) + "\n".join(steps) + "\n  }\n  return\n}"
    ft.compile_ir(text)(x, y)
    return y


@pytest.mark.parametrize(
    "steps",
    [
        [LOAD, SET, WAIT, STORE],
        [WAIT, STORE, LOAD, SET],  # A pipe waits while the others go on.
        [LOAD, "cube.barrier mte2", LOAD, SET, WAIT, STORE],
        [LOAD, SET, WAIT, STORE, *BACK, LOAD, SET, WAIT, STORE],
    ],
)
def test_good_programs(steps):
    assert_same(run(*steps), ints(4, 8))


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        (
            [LOAD, STORE],
            "race on UB: the write by MTE2 .*:9 and the read by MTE3 .*:10 need a flag",
        ),
        ([SET, LOAD, WAIT, STORE], "race on UB: .*:10 and .*:12"),
        ([LOAD, LOAD], "race on UB: .*:9 and .*:10 need a barrier"),
        ([LOAD, SET, WAIT, STORE, STORE], "race on GM: .*:12 and .*:13 need a barrier"),
        ([LOAD, SET, WAIT, STORE, "cube.barrier mte2", LOAD], "the read by MTE3 .*:12 and .*:14"),
        ([WAIT], "deadlock on core 0: nothing ends the wait at .*:9 for flag 0 from MTE2 to MTE3"),
        ([WAIT, *BACK, SET], "deadlock .* the wait at .*:11 .*, or the wait at .*:9"),
        ([SET, SET], ":10: double set: .* from .*:9"),
        ([SET, WAIT, SET, WAIT], ":11: double set: .* from .*:9"),
        ([SET], ":9: leftover flag"),
        ([STORE], ":9: MTE3 reads unwritten memory in UB"),
        ([LOAD.replace("%x", "%local")], ":9: MTE2 reads unwritten memory in GM"),
        ([STORE.replace("[%c0", "[%c4")], ":9: indices 4 to 7 are out of range for a 4 x 8 tile"),
        ([STORE.replace("%c4, %c8", "%c8, %c8")], ":9: .*size 8 .* size 4"),
        (
            ["%far = cube.slot %ub[%c4] : !ub", LOAD.replace("%ub", "%far")],
            ":9: slot 4 is out of range",
        ),
        (["cube.set_flag mte2 -> mte3, 7 + %c4"], "there is no flag 11"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_faults(steps, message):
    with pytest.raises(ft.ExecutionError, match=message):
        run(*steps)


def test_cores_that_write_the_same_elements():
    with pytest.raises(ft.ExecutionError, match=r"race on GM: .*core 0 .*:12 and .*core 1 .*:12"):
        run(LOAD, SET, WAIT, STORE, cores=2)


def test_a_core_does_not_inherit_the_last_one_s_buffers():
    first_only = "%first = arith.cmpi eq, %core, %c0 : index scf.if %first {"
    read = (
        "%other = cube.alloc at 128 : !ub cube.copy %ub[%c0, %c0, %c4, %c8] to %other : !ub to !ub"
    )
    flags = ["cube.set_flag mte2 -> v, 0", "cube.wait_flag mte2 -> v, 0"]
    with pytest.raises(ft.ExecutionError, match="V reads unwritten memory in UB"):
        run(first_only, LOAD, "}", *flags, read, cores=2)


def test_cube_text_needs_a_cube_target():
    with ft.target("cpu"), pytest.raises(ft.CompileError, match="needs a cube target"):
        run(LOAD)


BLOCK = """\
!gm = !tile.tile<16x16xf32>
func.func @kernel(%x: !gm, %y: !gm) {
  %c0 = arith.constant 0 : index  %c1 = arith.constant 1 : index  %c2 = arith.constant 2 : index
  %c16 = arith.constant 16 : index  %local = tile.alloc : !gm
  cube.phase block on %c1 {
  ^bb0(%block: index):
    %sums = cube.alloc at 0 : <16x16xf32, l0c>  %ub = cube.alloc at 0 : <16x16xf32, ub>
"""
# The first step is on line 8.
PRODUCE = (
    "cube.fill %sums[%c16, %c16] : <16x16xf32, l0c> with 3.0 : f32 cube.set_flag m -> fix, 0 "
    "cube.wait_flag m -> fix, 0 cube.fixpipe %sums[%c0, %c0, %c16, %c16] to %local "
    ": <16x16xf32, l0c> to !gm"
)
FETCH = "cube.copy %local to %ub : !gm to !cube.buffer<16x16xf32, ub>"
KEEP = (
    f"{FETCH} {SET} {WAIT} "
    "cube.copy %ub[%c0, %c0, %c16, %c16] to %y : !cube.buffer<16x16xf32, ub> to !gm"
)
READY, AWAIT = "cube.set_cross_flag fix, 3", "cube.wait_cross_flag 3"


def on(unit, step, cores=1):
    return f"cube.on {unit} of %c{cores} {{ ^bb0(%half: index): {step} }}"


def run_block(*steps):
    y = np.zeros((16, 16), np.float32)
    ft.compile_ir(BLOCK + "\n".join(steps) + "\n  }\n  return\n}")(y.copy(), y)
    return y


def test_a_vector_core_waits_while_the_cube_core_goes_on():
    steps = on("vector", AWAIT, 2), on("vector", KEEP), on("cube", PRODUCE), on("cube", READY)
    assert (run_block(*steps) == 3).all()


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        (
            [on("cube", PRODUCE), on("vector", FETCH)],
            "race on GM: .*FIX of cube core 0 .*:8 and .*vector core 0 .*:9 need a cross-core flag",
        ),
        (
            [on("cube", f"{PRODUCE} {READY}"), on("vector", f"{AWAIT} {KEEP}", 2)],
            "race on GM: .*vector core 0 .*:9 and .*vector core 1 .*:9",
        ),
        (
            [on("cube", PRODUCE), on("vector", AWAIT)],
            r"deadlock on block 0: .*vector core 0 at .*:9 .* flag 3 "
            r"\(cube core 0 has ended at .*:8",
        ),
        # The cube core needs a set from both.
        ([on("vector", "cube.set_cross_flag v, 3"), on("cube", AWAIT)], "deadlock .*cube core 0"),
        ([on("cube", READY), on("vector", AWAIT)], "the set at .*:8 is left over"),
        ([on("cube", f"{READY} " * 16), on("vector", f"{AWAIT} " * 16, 2)], "counts to 15"),
        ([on("vector", f"{AWAIT} " * 16, 2), on("cube", f"{READY} " * 16)], "counts to 15"),
        ([on("cube", "%i = cube.fetch %c0 : i64")], "this core's share has no step 0"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_faults_in_a_block(steps, message):
    with pytest.raises(ft.ExecutionError, match=message):
        run_block(*steps)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (FETCH, "must be in a cube.on"),
        (on("cube", FETCH), "uses UB, which a cube core of the 910b lacks"),
        (on("vector", PRODUCE), "uses L0C, which a vector core"),
        (on("cube", READY, 2), "cores from 1 to 1"),
    ],
)
def test_each_core_of_a_block_keeps_to_its_own(step, message):
    with pytest.raises(ft.CompileError, match=message):
        run_block(step)
