"""Integer matmuls and prepacked weights, against the fp32 peer and against other int8 code."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import onnxruntime
import torch
from onnx import TensorProto, helper, numpy_helper

import fractile as ft
from bench import kernels
from bench.matmul import Array, fp32_peers, operand
from bench.timing import Case, Contest, check, timer

SHAPES = [(256, 256, 256), (128, 768, 3072), (1024, 1024, 1024)]
WEIGHTS = (4096, 8192)
GROUP = 128


def _bytes(*shape: int, dtype: Any = np.int8) -> Array:
    return np.random.default_rng(shape).integers(0, 256, shape).astype(dtype)


def _product(a: Array, b: Array) -> Array:
    """Exact, since float64 holds every sum."""
    exact: Array = (a.astype(np.float64) @ b.astype(np.float64)).astype(np.int32)
    return exact


def _ours(a: Array, b: Any, expected: Array) -> "partial[None]":
    out = np.empty_like(expected)
    kernels.own_dtype_matmul(a, b, out)
    if not np.array_equal(out, expected):
        raise SystemExit("the integer matmul is wrong")
    return partial(kernels.own_dtype_matmul, a, b, out)


def _against_fp32(m: int, k: int, n: int) -> Contest:
    a, b = _bytes(m, k), _bytes(k, n)
    peers = fp32_peers(operand(m, k), operand(k, n), np.empty((m, n), np.float32))
    timers = {name: timer(call) for name, call in peers.items()}
    return Contest({"int8": timer(_ours(a, b, _product(a, b)))}, timers)


def _with_requant(m: int, k: int, n: int) -> Contest:
    a, b, out = _bytes(m, k), _bytes(k, n), np.empty((m, n), np.int8)
    words, sums = ft.ops.pack_scale(np.full(n, 2**-12), 3), _product(a, b)
    kernels.requantised(a, b, words, out)
    check("requant", out, np.clip(np.rint(sums / 2**12) + 3, -128, 127))
    fused = partial(kernels.requantised, a, b, words, out)
    return Contest({"+ requant": timer(fused)}, {"our int8": timer(_ours(a, b, sums))})


def _session(
    node: Any, a: Array, result: int, constants: dict[str, Array], threads: int
) -> Callable[[], Any]:
    graph = helper.make_graph(
        [node],
        "product",
        [helper.make_tensor_value_info("a", helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)],
        [helper.make_tensor_value_info("y", result, None)],
        [numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    sets = [helper.make_opsetid("", 13), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, ir_version=8, opset_imports=sets)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"]
    )
    return lambda: session.run(None, {"a": a})[0]


def _onnx_runtime(a: Array, b: Array, threads: int) -> Callable[[], Any]:
    """u8 x s8, with constant weights, which it packs ahead."""
    node = helper.make_node("MatMulInteger", ["a", "b"], ["y"])
    return _session(node, a, TensorProto.INT32, {"b": b}, threads)


def _against_library(library: str, threads: int, m: int, k: int, n: int) -> Contest:
    a, b = _bytes(m, k, dtype=np.uint8 if library == "ORT" else np.int8), _bytes(k, n)
    theirs: Callable[[], Any] = partial(torch._int_mm, torch.from_numpy(a), torch.from_numpy(b))
    if library == "ORT":
        theirs = _onnx_runtime(a, b, threads)
    expected = _product(a, b)
    verdict = "exact" if np.array_equal(theirs(), expected) else "WRONG"
    ours = {f"vs {library}": timer(_ours(a, ft.prepack(b) if library == "ORT" else b, expected))}
    return Contest(ours, {f"{library} {verdict}": timer(theirs)})


def integer_cases(threads: int) -> Iterator[Case]:
    contests: list[Callable[..., Contest]] = [_against_fp32, _with_requant]
    contests += [partial(_against_library, name, threads) for name in ("ORT", "_int_mm")]
    for contest in contests:
        for m, k, n in SHAPES:
            yield Case(f"{m}x{k}x{n}", partial(contest, m, k, n))


def _weights(m: int) -> Contest:
    (k, n), out = WEIGHTS, np.empty((m, WEIGHTS[1]), np.float32)
    a, codes = operand(m, k), _bytes(k, n)
    b, packed = codes / np.float32(64), ft.prepack(codes)
    scales = np.full((k // GROUP, n), 1 / 64, np.float32)
    ours = {
        "fp32": partial(kernels.matmul, a, ft.prepack(b), out),
        "fp16": partial(kernels.matmul, a, ft.prepack(b.astype(np.float16)), out),
        "int8 column": partial(kernels.weight_only, a, packed, scales[:1], out),
        "int8 group": partial(kernels.weight_only, a, packed, scales, out),
    }
    expected = a.astype(np.float64) @ b
    for name, call in ours.items():
        out.fill(np.nan)
        call()
        check(name, out, expected)
    ours["int8 x int8"] = _ours(_bytes(m, k), packed, _product(_bytes(m, k), codes))
    return Contest(
        {name: timer(call) for name, call in ours.items()},
        {name: timer(call) for name, call in fp32_peers(a, b, out).items()},
    )


def weight_cases(threads: int) -> Iterator[Case]:
    for m in (1, 4, 16):
        yield Case(f"{m}x{WEIGHTS[0]}x{WEIGHTS[1]}", partial(_weights, m))


def _nibbles(m: int, bits: int, with_onnx: bool, threads: int) -> Contest:
    """ONNX Runtime's accuracy levels 1 and 4 have float and 8-bit activations."""
    (k, n), out = WEIGHTS, np.empty((m, WEIGHTS[1]), np.float32)
    a, codes = operand(m, k), _bytes(k, n, dtype=np.uint8) >> (8 - bits)
    scales, ours, peers = abs(operand(k // 32, n)), {}, {}
    for name, activations in (("float", None), ("int8", "int8")):
        q = ft.Quantized.from_codes(
            codes, scales, 2 ** (bits - 1), bits=bits, activations=activations
        )
        ours[name], b = partial(kernels.matmul, a, q, out), q.dequantize()
        ours[name]()
        check(name, out, a @ b, 2e-2 if activations else 1e-5)
    for level in (1, 4) if with_onnx else ():
        options: dict[str, Any] = {
            "K": k,
            "N": n,
            "bits": bits,
            "block_size": 32,
            "accuracy_level": level,
        }
        node = helper.make_node(
            "MatMulNBits", ["a", "b", "s"], ["y"], domain="com.microsoft", **options
        )
        stored = codes if bits == 8 else codes[::2] | codes[1::2] << 4
        constants = {"b": stored.T.reshape(n, k // 32, -1), "s": scales.T.copy()}
        peers[f"ORT level {level}"] = _session(node, a, TensorProto.FLOAT, constants, threads)
        check("ONNX Runtime", peers[f"ORT level {level}"](), a @ b, 2e-2)
    return Contest(
        {name: timer(call) for name, call in ours.items()},
        {name: timer(call) for name, call in (peers or fp32_peers(a, b, out)).items()},
    )


def quantized_cases(threads: int, with_onnx: bool = False) -> Iterator[Case]:
    for bits in (4, 8):
        for m in (1, 4, 64, 512):
            name = f"{m}x{WEIGHTS[0]}x{WEIGHTS[1]}, {bits} bits"
            yield Case(name, partial(_nibbles, m, bits, with_onnx, threads))
