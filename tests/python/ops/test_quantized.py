import pickle

import numpy as np
import pytest
import safetensors.numpy
import torch

import fractile as ft
from support import STORED
from support.checks import assert_same, largest_temporary
from support.operands import reals
from support.targets import WIDE_VECTORS

product = ft.jit(lambda x, q: x @ q)


def rounded(x, group):
    """As ``activations="int8"`` has it."""
    parts = np.split(x, range(group, x.shape[-1], group), -1)
    scales = [abs(part).max(-1, keepdims=True) / np.float32(127) for part in parts]
    return np.concatenate(
        [np.rint(p / np.where(s, s, 1)) * s for p, s in zip(parts, scales, strict=True)], -1
    )


def assert_product(actual, x, q):
    x = rounded(x, q._scheme.group) if q._scheme.activations else x
    weights = q.dequantize().astype(np.float64)
    assert actual.dtype == np.float32 and actual.shape == (x @ weights).shape
    assert (abs(actual - x @ weights) <= 1e-6 * (abs(x) @ abs(weights))).all()


@pytest.mark.parametrize("activations", [None, "int8"])
@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize(
    ("m", "k", "n", "group"),
    [(1, 256, 80, 32), (3, 150, 37, 64), (21, 77, 19, 5), (70, 600, 50, None)],
)
def test_a_product_is_that_with_the_floats(target, m, k, n, group, bits, activations):
    x, w = reals(m, k), reals(k, n, seed=1)
    w[:64, 3] = w[:, 5] = x[0, :64] = 0
    q = ft.quantize(w, bits, group, activations)
    assert_product(product(x, q), x, q)


@pytest.mark.parametrize("instruction", [None, "vpdpbusd", "usdot", "sdot", "psignb"])
@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize("has_zeros", [False, True])
@pytest.mark.parametrize("on", ["cpu", WIDE_VECTORS])
def test_extreme_codes_and_zero_points(on, instruction, bits, has_zeros):
    rng, most = np.random.default_rng(0), 2**bits - 1
    codes, x = rng.choice([0, most], (512, 40)), rng.choice(np.float32([-3, 3]), (5, 512))
    codes[:, 0], codes[:, 1], x[0], x[1] = 0, most, 3, -3
    zeros = rng.integers(1, most, (4, 40)) if has_zeros else 2 ** (bits - 1)
    kernel = product.with_tiling(ft.Tiling(instruction=instruction)) if instruction else product
    for activations in ["int8"] if instruction else [None, "int8"]:
        q = ft.Quantized.from_codes(codes, reals(4, 40), zeros, bits=bits, activations=activations)
        assert_same(
            q.dequantize(),
            (
                (
                    codes.reshape(4, 128, 40) - np.reshape(zeros, (-1, 1, np.size(zeros) // 4 or 1))
                ).astype(np.float32)
                * reals(4, 40)[:, None]
            ).reshape(512, 40),
        )
        with ft.target(on):
            assert_product(kernel(x, q), x, q)


def test_rounding():
    w = np.float32([[127, 4], [-0.5, -16], [1.5, 15.9], [63.4, 0]])
    assert ft.quantize(w).dequantize()[:, 0].tolist() == [127, 0, 2, 63]
    assert ft.quantize(w, 4).dequantize()[:, 1].tolist() == [4, -16, 14, 0]
    assert ft.quantize(reals(4096, 64), 4, 32).nbytes < 4096 * 64 * 5.01 / 8


def test_every_way_to_multiply(kind):
    x, q = reals(2, 6, 64), ft.quantize(reals(2, 64, 20), 4, 32)

    @ft.jit
    def kernel(x: ft.Tensor([2, ft.DYNAMIC, 64]), q, which: ft.Scalar):
        return ft.matmul(x, q), ft.ops.matmul(x, q), x[0, 0] @ q[which], q.dequantize()

    *whole, one, floats = kernel(x, q, 1)
    for actual in (*whole, x @ q, ft.ops.matmul(torch.tensor(x), q).numpy()):
        assert_product(actual, x, q)
    np.testing.assert_allclose(one, x[0, 0] @ q.dequantize()[1], atol=1e-5)
    assert_same(floats, q.dequantize())


@pytest.mark.parametrize("activations", [None, "int8"])
@pytest.mark.parametrize("rows", [1, 64])
def test_the_floats_are_never_stored(rows, activations):
    q = ft.quantize(reals(1024, 2048), 4, 32, activations)
    assert largest_temporary(product.compile(reals(rows, 1024), q)) < 2**19


@pytest.mark.parametrize("bits", [4, 8])
def test_saving(bits, tmp_path):
    codes = np.arange(35 * 7).reshape(35, 7) % 2**bits
    q = ft.Quantized.from_codes(codes, reals(3, 7), codes[:3], bits=bits, activations="int8")
    q.save(tmp_path / "q.safetensors")
    for copy in ft.Quantized.load(tmp_path / "q.safetensors"), pickle.loads(pickle.dumps(q)):
        assert repr(copy) == repr(q)
        assert_same(copy.dequantize(), q.dequantize())


def test_a_file_of_version_1():
    expected = (np.arange(15).reshape(5, 3) - 8) * np.float32([[1, 2, 3]] * 4 + [[4, 5, 6]])
    assert_same(ft.Quantized.load(STORED / "quantized-1.safetensors").dequantize(), expected)


def test_other_files(tmp_path):
    safetensors.numpy.save_file({"codes": np.ones(3)}, tmp_path / "other")
    (tmp_path / "cut").write_bytes((STORED / "quantized-1.safetensors").read_bytes()[:-3])
    for name in ("other", "cut", "missing"):
        with pytest.raises(ft.ArgumentError, match=f"cannot load .*{name}"):
            ft.Quantized.load(tmp_path / name)


def test_compiled_code_refuses_another_scheme():
    x, w = reals(1, 64), reals(64, 16)
    with pytest.raises(ft.ArgumentError, match="'q' is not quantised in the way"):
        product.compile(x, ft.quantize(w))(x, ft.quantize(w, activations="int8"))


W, CODES = reals(8, 4), np.ones((8, 4), np.int8)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ft.quantize(W * np.nan), "'w' holds a NaN"),
        (lambda: ft.quantize(W[0]), "'w' must be"),
        (lambda: ft.quantize(CODES), "'w' must hold floats"),
        (lambda: ft.quantize(W, 3), "'bits'"),
        (lambda: ft.quantize(W, group=0), "'group'"),
        (lambda: ft.quantize(W, activations="int4"), "'activations'"),
        (lambda: ft.Quantized.from_codes(CODES, W.T, bits=8), "'scales' has shape"),
        (lambda: ft.Quantized.from_codes(CODES, W[0], W, bits=8), "'zero_points'"),
        (lambda: ft.Quantized.from_codes(CODES * 16, W[0], bits=4), "'codes' holds 16"),
        (lambda: product(W, ft.quantize(W)), "K does not match"),
        (lambda: ft.jit(lambda x, q: x + q)(W, ft.quantize(W)), "dequantize"),
        (lambda: ft.ops.matmul(W, ft.quantize(W), b_trans=True), "not transposed"),
        (lambda: ft.prepack(ft.quantize(W)), "quantised already"),
    ],
)
def test_errors(call, message):
    with pytest.raises(ft.ArgumentError, match=message):
        call()
