"""A linear layer with its bias, a residual and GELU: against our bare matmul, and PyTorch."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from torch._inductor import utils as inductor

from bench import kernels
from bench.matmul import Array, operand
from bench.timing import Case, Contest, check, timer

SHAPES = [(128, 768, 3072), (1024, 1024, 1024)]


def _layer(a: torch.Tensor, w: torch.Tensor, bias: torch.Tensor, c: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.gelu(torch.nn.functional.linear(a, w, bias) + c)


def _operands(m: int, k: int, n: int) -> tuple[Array, ...]:
    return operand(m, k) / 32, operand(n, k), operand(n), operand(m, n)


def _ours(operands: tuple[Array, ...]) -> "partial[None]":
    out = np.empty_like(operands[-1])
    kernels.fused_linear(*operands, out)
    check("fused", out, _layer(*(torch.from_numpy(x).double() for x in operands)).numpy())
    return partial(kernels.fused_linear, *operands, out)


def _against_bare(m: int, k: int, n: int) -> Contest:
    operands = _operands(m, k, n)
    bare = partial(kernels.matmul, operands[0], operands[1].T, np.empty((m, n), np.float32))
    return Contest({"fused": timer(_ours(operands))}, {"bare matmul": timer(bare)}, 2 * m * k * n)


def _against_torch(m: int, k: int, n: int) -> Contest:
    operands = _operands(m, k, n)
    tensors = list(map(torch.from_numpy, operands))
    torch.compiler.reset()
    compiled = torch.compile(_layer, dynamic=False)
    _, sources = inductor.run_and_get_code(compiled, *tensors)
    if not any("at::vec::" in source for source in sources):
        raise SystemExit("torch.compile did not vectorise here, so it is no fair peer")
    peers = {"PyTorch": partial(_layer, *tensors), "torch.compile": partial(compiled, *tensors)}
    return Contest(
        {"fused": timer(_ours(operands))},
        {name: timer(call) for name, call in peers.items()},
        2 * m * k * n,
    )


def cases(threads: int) -> Iterator[Case]:
    for m, k, n in SHAPES:
        yield Case(f"{m}x{k}x{n}", partial(_against_bare, m, k, n))
        yield Case(f"{m}x{k}x{n}", partial(_against_torch, m, k, n))
