"""ResNet-50's convolutions at batch 4, against PyTorch in fp32 and the same memory format.

Each side makes its own results. Where the padding differs by side, PyTorch's input is padded
before the timing starts.
"""

import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

import fractile as ft
from bench.matmul import operand
from bench.timing import Case, Contest, check, timer

BATCH = 4
FORMATS = {"NCHW": torch.contiguous_format, "NHWC": torch.channels_last}
LAYERS = json.loads((Path(__file__).parent / "shapes/resnet50-conv.json").read_text())["shapes"]
DEPTHWISE = {"input": [1, 144, 56, 56], "filter": [144, 1, 3, 3], "padding": [1] * 4}


def _random_layers() -> Iterator[dict[str, list[int]]]:
    rng = np.random.default_rng(0)
    for _ in range(20):
        channels, filters = (int(2 ** rng.uniform(low, 8.5)) for low in (1.5, 4))
        size, taps = int(2 ** rng.uniform(3, 6.5)), int(rng.choice([1, 2, 3, 3, 3, 5, 7]))
        yield {
            "input": [1, channels, size, size + int(rng.integers(8))],
            "filter": [filters, channels, taps, taps],
            "stride": [int(rng.choice([1, 1, 2]))] * 2,
            "padding": [int(rng.choice([0, taps // 2]))] * 4,
        }


class _Layer:
    def __init__(self, layer: dict[str, list[int]], format: torch.memory_format) -> None:
        def tensor(*shape: int) -> Tensor:
            return torch.from_numpy(operand(*shape)).contiguous(memory_format=format)

        self.x, self.w = tensor(BATCH, *layer["input"][1:]), tensor(*layer["filter"])
        self.stride, self.groups = layer.get("stride", [1, 1]), self.x.shape[1] // self.w.shape[1]
        top, bottom, left, right = layer["padding"]
        self.options = {"stride": self.stride, "padding": layer["padding"], "groups": self.groups}
        self.padding = [top, left]
        self.padded = functional.pad(self.x, (0, right - left, 0, bottom - top))
        self.dy = tensor(*self.forward().shape)

    def forward(self) -> Tensor:
        return torch.conv2d(self.padded, self.w, None, self.stride, self.padding, 1, self.groups)

    def backward(self, which: int) -> Any:
        wanted = [which == i for i in range(3)]
        geometry = (self.stride, self.padding, [1, 1], False, [0, 0], self.groups)
        backward = torch.ops.aten.convolution_backward
        return backward(self.dy, self.padded, self.w, None, *geometry, wanted)[which]

    def contest(self, ours: dict[str, Callable[[], Any]], peer: Callable[[], Any]) -> Contest:
        def tensors(results: Any) -> Any:
            return results if isinstance(results, tuple) else (results,)

        for name, call in ours.items():
            for result, expected in zip(tensors(call()), tensors(peer()), strict=True):
                part = expected[tuple(map(slice, result.shape))]
                check(name, result.float().numpy(), part.numpy(), 1e-3 if "16" in name else 1e-4)
        flops = 2 * self.dy.numel() * self.w[0].numel()
        return Contest({n: timer(f) for n, f in ours.items()}, {"PyTorch": timer(peer)}, flops)


def _forward(layer: _Layer, name: str) -> Contest:
    ours: dict[str, Callable[[], Any]] = {
        f"{name} {label}": partial(
            ft.ops.conv2d, layer.x.to(dtype), layer.w.to(dtype), **layer.options
        )
        for label, dtype in (("fp32", torch.float32), ("fp16", torch.float16))
    }
    packed = ft.prepack(layer.w, filter=True)
    ours[f"{name} packed"] = partial(ft.ops.conv2d, layer.x, packed, **layer.options)
    return layer.contest(ours, layer.forward)


def _with_statistics(layer: _Layer, name: str) -> Contest:
    def peer() -> tuple[Tensor, ...]:
        y = layer.forward()
        return y, y.square().mean((0, 2, 3)), y.mean((0, 2, 3))

    return layer.contest(
        {name: partial(ft.ops.conv2d_bn1, layer.x, layer.w, **layer.options)}, peer
    )


def _input_gradient(layer: _Layer, name: str) -> Contest:
    op, shape = ft.ops.conv2d_backprop_input, tuple(layer.x.shape)
    ours = partial(op, layer.dy, layer.w, shape, **layer.options)
    return layer.contest({name: ours}, partial(layer.backward, 0))


def _filter_gradient(layer: _Layer, name: str) -> Contest:
    op, shape = ft.ops.conv2d_backprop_filter, tuple(layer.w.shape)
    ours = partial(op, layer.dy, layer.x, shape, **layer.options)
    return layer.contest({name: ours}, partial(layer.backward, 1))


def _cases(
    contest: Callable[[_Layer, str], Contest], layers: list[Any], threads: int
) -> Iterator[Case]:
    def prepare(layer: Any, format: str) -> Contest:
        return contest(_Layer(layer, FORMATS[format]), format)

    for layer in layers:
        (_, channels, size, _), (filters, _, taps, _) = layer["input"], layer["filter"]
        name = f"{channels}x{size}>{filters} {taps}x{taps}/{layer.get('stride', [1])[0]}"
        for format in FORMATS:
            yield Case(f"{name} {format}", partial(prepare, layer, format))


forward_cases = partial(_cases, _forward, LAYERS)
random_cases = partial(_cases, _forward, list(_random_layers()))
depthwise_cases = partial(_cases, _forward, [DEPTHWISE])
bn1_cases = partial(_cases, _with_statistics, LAYERS)
input_gradient_cases = partial(_cases, _input_gradient, LAYERS)
filter_gradient_cases = partial(_cases, _filter_gradient, LAYERS)
