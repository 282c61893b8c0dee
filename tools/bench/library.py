"""Convolutions of every rank, pools, scans and sorts, against the same call in PyTorch."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import torch
from torch.nn import functional

import fractile as ft
from bench.timing import Case, Contest, check, timer

_Function = Callable[..., Any]

# An input, a filter, and the keywords.
_CONVOLUTIONS: list[tuple[Sequence[int], Sequence[int], dict[str, Any]]] = [
    ((4, 80, 3000), (384, 80, 3), {"padding": 1}),
    ((4, 256, 1024), (256, 256, 5), {"stride": 2, "padding": 2}),
    ((4, 512, 1024), (512, 1, 4), {"groups": 512, "padding": 3}),
    ((4, 64, 56, 56), (64, 64, 3, 3), {"padding": 1}),
    ((4, 3, 128, 128), (32, 3, 5, 5), {"stride": 2}),
    ((2, 16, 16, 32, 32), (32, 16, 3, 3, 3), {"padding": 1}),
    ((2, 3, 16, 64, 64), (32, 3, 3, 5, 5), {"stride": (1, 2, 2)}),
]
_TRANSPOSED: list[tuple[Sequence[int], Sequence[int], dict[str, Any]]] = [
    ((4, 256, 512), (256, 128, 8), {"stride": 4, "padding": 2}),
    ((4, 64, 2048), (64, 64, 3), {"dilation": 2}),
    ((4, 128, 32, 32), (128, 64, 4, 4), {"stride": 2, "padding": 1}),
    ((4, 64, 56, 56), (64, 32, 2, 2), {"stride": 2}),
    ((2, 32, 16, 16, 16), (32, 16, 3, 3, 3), {"stride": 2, "padding": 1, "output_padding": 1}),
]
# An input, and the window, its stride and its padding.
_POOLS = [
    ((16, 64, 4096), (4, 4, 0)),
    ((16, 64, 4096), (3, 1, 1)),
    ((4, 64, 112, 112), (3, 2, 1)),
    ((16, 128, 32, 32), (2, 2, 0)),
    ((16, 512, 7, 7), (7, 1, 0)),
    ((2, 32, 32, 32, 32), (2, 2, 0)),
]
# An input, and the axis.
_ROWS = [((1024, 1024), 1), ((1024, 1024), 0), ((8, 50000), 1), ((32768, 16), 1), ((1 << 20,), 0)]


def _contest(ours: _Function, peer: _Function, *shapes: Sequence[int]) -> Contest:
    operands = [torch.randn(*shape) for shape in shapes]
    result, expected = (each(*operands) for each in (ours, peer))
    if isinstance(result, tuple):
        result, expected = result[0], expected[0]
    check("the result", result.numpy(), expected.numpy(), 1e-4)
    return Contest(
        {"fp32": timer(partial(ours, *operands))}, {"PyTorch": timer(partial(peer, *operands))}
    )


def _case(note: object, ours: _Function, peer: _Function, *shapes: Sequence[int]) -> Case:
    name = f"{'x'.join(map(str, shapes[0]))} {note}"
    return Case(name, partial(_contest, ours, peer, *shapes))


def _convolution_cases(name: str, threads: int) -> Iterator[Case]:
    for x, w, options in _CONVOLUTIONS if name == "conv" else _TRANSPOSED:
        pair = getattr(ft.ops, name), getattr(functional, f"{name}{len(x) - 2}d")
        ours, peer = (partial(each, **options) for each in pair)
        yield _case("x".join(map(str, w[2:])), ours, peer, x, w)


def _pool_cases(name: str, threads: int) -> Iterator[Case]:
    for x, window in _POOLS:
        options = dict(zip(("kernel_size", "stride", "padding"), window, strict=True))
        pair = getattr(ft.ops, name), getattr(functional, f"{name}{len(x) - 2}d")
        ours, peer = (partial(each, **options) for each in pair)
        yield _case(window, ours, peer, x)


def _row_cases(ours: _Function, peer: _Function, threads: int) -> Iterator[Case]:
    for x, dim in _ROWS:
        yield _case(f"along {dim}", partial(ft.jit(ours), dim=dim), partial(peer, dim=dim), x)


SUITES = {
    "conv-ranks": partial(_convolution_cases, "conv"),
    "conv-transpose": partial(_convolution_cases, "conv_transpose"),
    "max-pool": partial(_pool_cases, "max_pool"),
    "avg-pool": partial(_pool_cases, "avg_pool"),
    "cumsum": partial(_row_cases, lambda x, dim: ft.cumsum(x, dim), torch.cumsum),
    "topk": partial(_row_cases, lambda x, dim: ft.topk(x, 8, dim), partial(torch.topk, k=8)),
    "sort": partial(_row_cases, lambda x, dim: (ft.sort(x, dim), ft.argsort(x, dim)), torch.sort),
}
