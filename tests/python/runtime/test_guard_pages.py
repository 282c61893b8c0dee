"""Generated code touches nothing outside its tensors. Sanitizers do not see into it, so each
tensor here lies against a page that faults. The generated kernels' tensors do too."""

import pytest

from support.processes import run_python
from support.targets import WIDE_VECTORS


@pytest.mark.parametrize("dtype", ["np.float32", "np.float16", "BF16", "np.int8", "np.uint8"])
def test_matmuls(target, dtype):
    if target == "cube:910" and dtype in ("np.float32", "BF16"):
        pytest.skip("the first 910 has no fp32 or bf16 products")
    run_python(f"""
        import itertools
        result = np.int32 if np.issubdtype({dtype}, np.integer) else {dtype}
        for m, n, k, flip in itertools.product([1, 7], [1, 17], [1, 3, 9], [False, True]):
            a, b = (abs(ints(*shape)).astype({dtype}, "CF"[flip]) for shape in [(m, k), (k, n)])
            for at_end in (True, False):
                out = fenced(np.zeros((m, n), result), at_end)
                with ft.target({target!r}):
                    matmul(fenced(a, at_end), fenced(b, at_end), out)
                assert_same(out, reference(a, b))
    """)


@pytest.mark.parametrize("on", ["cpu", "cpu:x86-64", WIDE_VECTORS, "cube"])
def test_ops(on):
    run_python(f"""
        import support.targets
        x, w, dy = ints(2, 3, 7, 9), ints(5, 3, 3, 3), ints(2, 5, 4, 5)
        last = lambda x: x.transpose(0, 2, 3, 1).copy().transpose(0, 3, 1, 2)
        steps = dict(stride=2, padding=1)
        for op, arrays, options in [
            (ft.ops.conv2d, [x, w], steps),
            (ft.ops.conv2d, [last(x).astype(np.float16), last(w)], dict(padding=1)),
            (ft.ops.conv2d, [x, w[:3, :1].copy()], dict(groups=3, **steps)),
            (ft.ops.conv2d_backprop_input, [dy, w], dict(input_shape=x.shape, **steps)),
            (ft.ops.conv2d_backprop_filter, [dy, last(x)], dict(filter_shape=w.shape, **steps)),
            (ft.ops.attention, [x, x, x], dict(causal=True)),
            (ft.ops.softmax, [x], dict(dim=2)),
            (ft.ops.layer_norm, [x.astype(np.float16), ints(9)], {{}}),
            (ft.ops.quant, [x, ints(9)], {{}}),
            (ft.ops.requant, [x.astype(np.int32), ft.ops.pack_scale(ints(9))], {{}}),
            (ft.ops.matmul, [ints(70, 50), ints(50, 35)], {{}}),
            (ft.ops.matmul, [ints(3, 50), ft.prepack(ints(50, 35, dtype=np.float16))], {{}}),
        ]:
            with ft.target("interpret"):
                expected = op(*arrays, **options)
            for at_end in (True, False):
                with ft.target({on!r}):
                    actual = op(*(fenced(each, at_end) for each in arrays), **options)
                assert_close(actual, expected, 2e-3 if actual.dtype == np.float16 else 1e-5)
    """)
