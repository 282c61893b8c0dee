"""Loops and chains become one phase. Modelled times are deterministic."""

import numpy as np
import pytest

import fractile as ft
from support.checks import assert_same, reference
from support.operands import ints, reals
from support.whole_kernels import block_sparse, flash, grouped, loop_over_k, plain_attention

product = ft.jit(lambda a, b: a @ b)
copy = ft.jit(lambda x, out: out.move(x))


def halves(*shape):
    return ft.Tensor(list(shape), ft.DT_FP16)


def modelled(kernel, *args, **kwargs):
    return kernel.profile(*args, compute=False, **kwargs)


def seconds(kernel, *args, **kwargs):
    return modelled(kernel, *args, **kwargs).seconds


def attention_operands(heads=3, queries=300, keys=700, width=48):
    q, k, v = (reals(heads, n, width).astype(np.float16) for n in (queries, keys, keys + 1))
    return q, k, v[:, 1:].copy()


@pytest.mark.parametrize("block", [48, 128])
def test_the_stages_never_change_a_result(chip, block):
    q, k, v = attention_operands()
    results = [np.empty(q.shape, np.float32) for _ in range(5)]
    for out, stages in zip(results, [None, 1, 2, 5, 100], strict=True):
        flash(q, k, v, out, block, stages)
        assert_same(out, results[0])
    with ft.target("interpret"):
        assert np.allclose(
            results[0], plain_attention(*(x.astype("f") for x in (q, k, v))), atol=3e-3
        )


def test_more_stages_hide_the_round_trip(cube):
    x = halves(8, 2048, 128)
    one, two, usual = (modelled(flash, x, x, x, x, stages=stages) for stages in (1, 2, None))
    assert one.seconds > 1.5 * two.seconds and two.seconds >= usual.seconds
    assert one.bound == "latency" and usual.bound != "latency"
    assert [phase.cores for phase in usual.phases] == [72]


@pytest.mark.parametrize("stages", [0, -1, 1.5, True, "2"])
def test_bad_stages(stages):
    x = halves(1, 128, 128)
    with pytest.raises(ft.CompileError, match="stages is a positive compile-time integer"):
        flash.compile(x, x, x, x, stages=stages)


@pytest.mark.parametrize("shape", [(12, 1024, 64), (8, 2048, 128), (2, 2048, 256)])
def test_the_spellings_of_attention_are_close(cube, shape):
    x = halves(*shape)
    ready = seconds(ft.ops.attention, x, x, x)
    assert (
        seconds(flash, x, x, x, x) <= 1.3 * ready <= 1.3 * 1.1 * seconds(plain_attention, x, x, x)
    )


def test_causal_work_is_dealt_evenly(cube):
    x = halves(5, 4096, 128)
    full, causal = (seconds(ft.ops.attention, x, x, x, causal=causal) for causal in (False, True))
    assert causal < 0.6 * full


@pytest.mark.parametrize("queries", [1, 40])
@pytest.mark.parametrize("causal", [False, "lower_right"])
def test_few_heads_share_out_their_keys(chip, queries, causal):
    q, k, v = attention_operands(2, queries, 3500, 32)
    arguments = q, k[:1], v[:1]
    options = {"causal": causal, "mask": reals(queries, 3500) > -0.5}
    assert len(ft.ops.attention.profile(*arguments, **options).phases) == 2
    result = ft.ops.attention(*arguments, **options)
    with ft.target("cpu"):
        assert np.allclose(result, ft.ops.attention(*arguments, **options), atol=1e-3)


def test_the_950_takes_its_direct_paths():
    x = halves(8, 1024, 64)
    with ft.target("cube:950"):
        moved = modelled(flash, x, x, x, x).bytes_moved
    assert {"L0C to UB", "UB to L1"} <= moved.keys() and "L0C to GM" not in moved


def test_fused_and_looped_products_cost_about_one_product(cube):
    a, b = halves(8192, 1024), halves(1024, 4096)
    layer = ft.jit(lambda a, b, bias: ft.gelu(a @ b + bias))
    most = 1.15 * seconds(product, a, b)
    assert seconds(layer, a, b, halves(4096)) <= most
    assert seconds(loop_over_k, a, b, halves(8192, 4096)) <= most


def test_a_loop_over_k_is_one_product(compiled_target):
    a, b, out = ints(200, 700), ints(700, 300), np.empty((200, 300), np.float32)
    loop_over_k(a, b, out)
    assert_same(out, reference(a, b))
    assert loop_over_k.compile(a, b, out).explain().count("merged into that statement") == 3


@pytest.mark.parametrize("name", ["softmax", "layer_norm", "rms_norm"])
def test_a_row_is_read_from_hbm_once(cube, name):
    x, row = halves(32768, 4096), halves(4096)
    terms = {"softmax": [], "layer_norm": [row, row], "rms_norm": [row]}[name]
    report, copied = modelled(getattr(ft.ops, name), x, *terms), modelled(copy, x, x)
    assert report.seconds <= 1.4 * copied.seconds and len(report.phases) == 1
    assert report.bytes_moved["UB to GM"] == copied.bytes_moved["UB to GM"]


def test_small_weights_stream_faster(cube):
    quantised = ft.jit(lambda x, w, scale: x @ (ft.cast(w, ft.DT_FP16) * scale))
    x, w = halves(1, 8192), ft.Tensor([8192, 8192], ft.DT_INT8)
    assert seconds(quantised, x, w, halves(8192)) <= 0.9 * seconds(product, x, halves(8192, 8192))


def test_groups_run_together_unless_they_overlap(chip):
    x, w = ints(900, 40, dtype=np.float16), ints(4, 40, 600, dtype=np.float16)
    for starts, phases in [([0, 5, 5, 700, 900], 1), ([0, 500, 100, 300, 900], 4)]:
        out, expected = np.zeros((2, 900, 600), np.float16)
        assert len(grouped.profile(x, w, np.array(starts), out).phases) == phases
        for g in range(4):
            rows = slice(*starts[g : g + 2])
            expected[rows] = reference(x[rows], w[g], np.float16)
        assert_same(out, expected)


def test_uneven_groups_fill_the_chip(cube):
    starts = np.cumsum([0, 5000, 3, 0, 900, 2000, 40, 120, 129])
    report = modelled(
        grouped, halves(8192, 2048), halves(8, 2048, 2048), starts, halves(8192, 2048)
    )
    assert [phase.cube_cores for phase in report.phases] == [24] and report.peak_share > 0.8


def test_a_sparse_product_beats_the_dense_one(cube):
    x, mask = halves(4096, 4096), np.random.default_rng(0).random((32, 32)) < 0.25
    report = modelled(block_sparse, x, x, mask, x)
    assert [phase.cube_cores for phase in report.phases] == [24]
    assert report.seconds < seconds(product, x, x) / 2
    assert report.bytes_moved["L0C to GM"] == 4096 * 4096 * 2


def test_few_iterations_are_split_further(cube):
    x = halves(2, 256, 128)
    assert (
        modelled(flash, x, halves(2, 4096, 128), halves(2, 4096, 128), x).phases[0].cube_cores > 12
    )


def test_tiles_are_ordered_for_l2(cube):
    assert modelled(product, halves(2048, 8192), halves(8192, 12288)).peak_share > 0.95


def test_the_tuner_has_the_stages_and_the_blocks(cube):
    layer, x = ft.jit(lambda a, b: ft.gelu(a @ b)), ints(1024, 1024, dtype=np.float16)
    first = next(iter(layer.tilings(x, x)))
    assert {"stages", "block_rows", "block_columns"} <= dict(first).keys()
    forced = layer.with_tiling(ft.Tiling(stages=1, block_rows=48, block_columns=64))
    said = forced.compile(x, x).explain()
    assert "blocks of up to 48 x 64" in said and "pipeline of 1 stage" in said
    assert_same(forced(x, x), layer(x, x))


def test_explain_says_what_the_cube_does(cube):
    @ft.jit
    def kernel(x, w):
        for _ in ft.loop(3, name="steps"):
            x[...] = ft.tanh(x.T @ w)

    x = halves(8, 1024, 128)
    said = flash.compile(x, x, x, x).explain()
    assert "'queries' is parallel: its iterations are dealt" in said
    assert "'keys' runs in order" in said and "128 x 128 stays in L1" in said
    said = kernel.compile(halves(2048, 2048), halves(2048, 2048)).explain()
    assert "'steps' stays serial, with a phase or more" in said and "fused" not in said
