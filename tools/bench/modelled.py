"""The cube's modelled times: against the vendor's published ones, and spelling against spelling."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import fractile as ft
from bench import kernels
from bench.timing import Case, Contest

_TIMINGS = Path(__file__).parent / "shapes" / "cube-timings.json"
_DTYPES = {"fp16": ft.DT_FP16, "bf16": ft.DT_BF16, "int8": ft.DT_INT8}

_product = ft.jit(lambda a, b: a @ b)
_sum = ft.jit(lambda a, b: a + b)
_gelu_layer = ft.jit(lambda a, b, bias: ft.gelu(a @ b + bias))
_weight_only = ft.jit(lambda x, w, scales: x @ (ft.cast(w, x.dtype) * scales))
_swiglu = ft.jit(lambda x, width: ft.silu(x[:, :width]) * x[:, width:])

# A kernel with its arguments.
Run = Callable[[], ft.Report]


def _run(kernel: Any, *args: Any, **kwargs: Any) -> Run:
    return partial(kernel.profile, *args, compute=False, **kwargs)


def _halves(*shape: int) -> ft.Tensor:
    return ft.Tensor(list(shape), ft.DT_FP16)


def _published_run(row: dict[str, Any]) -> Run:
    def tensor(*names: str) -> ft.Tensor:
        return ft.Tensor([row[name] for name in names], _DTYPES[row["dtype"]])

    match row["op"]:
        case "attention_prefill" | "attention_decode":
            queries = tensor("batch", "heads", "seq_q", "head_dim")
            keys = tensor("batch", "kv_heads", "seq_kv", "head_dim")
            return _run(ft.ops.attention, queries, keys, keys, causal=row.get("causal", False))
        case "matmul" | "matmul_int8":
            return _run(_product, tensor("m", "k"), tensor("k", "n"))
        case "grouped_matmul":
            starts = np.linspace(0, row["m_total"], row["groups"] + 1, dtype=np.int64)
            x, out = tensor("m_total", "k"), tensor("m_total", "n")
            return _run(kernels.grouped, x, tensor("groups", "k", "n"), starts, out)
        case "conv2d":
            x, w = tensor("n", "c_in", "h", "w"), tensor("c_out", "c_in", "kh", "kw")
            return _run(ft.ops.conv2d, x, w, stride=row["stride"], padding=row["pad"])
        case "softmax":
            return _run(ft.ops.softmax, tensor("rows", "cols"))
        case "add":
            return _run(_sum, tensor("rows", "cols"), tensor("rows", "cols"))
        case "swiglu":
            return _run(_swiglu, tensor("rows", "cols_in"), row["cols_out"])
    raise SystemExit(f"no kernel is known for {row['op']}")


def _against_published(row: dict[str, Any]) -> Contest:
    with ft.target(row["target"]):
        seconds = _published_run(row)().seconds
    return Contest(
        {row["target"]: lambda: seconds}, {"measured": lambda: row["microseconds"] / 1e6}
    )


def vendor_cases(threads: int) -> Iterator[Case]:
    for row in json.loads(_TIMINGS.read_text(encoding="utf-8"))["timings"] if threads == 1 else []:
        sizes = [str(row[key]) for key in row if type(row[key]) is int and key != "microseconds"]
        name = f"{row['op'].removeprefix('attention_')} {'x'.join(sizes)}"
        yield Case(name, partial(_against_published, row))


def _against_spelling(ours: Run, name: str, peer: Run) -> Contest:
    with ft.target("cube"):
        seconds, peer_seconds = ours().seconds, peer().seconds
    return Contest({"cube:910b": lambda: seconds}, {name: lambda: peer_seconds})


def _spellings() -> Iterator[tuple[str, Run, str, Run]]:
    for shape in [(12, 1024, 64), (32, 4096, 128)]:
        x, name = _halves(*shape), "x".join(map(str, shape))
        ready = _run(ft.ops.attention, x, x, x)
        yield f"flash {name}", _run(kernels.flash_attention, x, x, x, x), "ops.attention", ready
        yield f"attention {name}", ready, "three ops", _run(kernels.plain_attention, x, x, x)
    a, b = _halves(8192, 1024), _halves(1024, 4096)
    bare = _run(_product, a, b)
    yield "a loop over K", _run(kernels.loop_over_k, a, b, _halves(8192, 4096)), "a @ b", bare
    yield "gelu(a @ b + bias)", _run(_gelu_layer, a, b, _halves(4096)), "a @ b", bare
    x, row = _halves(32768, 4096), _halves(4096)
    copy = _run(kernels.copy, x, x)
    yield "softmax", _run(ft.ops.softmax, x), "a copy", copy
    yield "layer_norm", _run(ft.ops.layer_norm, x, row, row), "a copy", copy
    yield "rms_norm", _run(ft.ops.rms_norm, x, row), "a copy", copy
    x, w, codes = _halves(1, 8192), _halves(8192, 8192), ft.Tensor([8192, 8192], ft.DT_INT8)
    yield (
        "GEMV, int8 weights",
        _run(_weight_only, x, codes, _halves(8192)),
        "fp16",
        _run(_product, x, w),
    )
    x, mask = _halves(4096, 4096), np.random.default_rng(0).random((32, 32)) < 0.25
    yield (
        "a quarter of the blocks",
        _run(kernels.block_sparse, x, x, mask, x),
        "dense",
        _run(_product, x, x),
    )


def spelling_cases(threads: int) -> Iterator[Case]:
    for name, ours, peer_name, peer in _spellings() if threads == 1 else []:
        yield Case(name, partial(_against_spelling, ours, peer_name, peer))
