"""Random programs of views, writes and arithmetic, as models with state, against eager."""

import copy
import os
import random

import pytest
import torch

import fractile as ft

COUNT = int(os.environ.get("FRACTILE_FUZZ_KERNELS", "120")) // 10
SEED = int(os.environ.get("FRACTILE_FUZZ_SEED", "0"))


def _split(x, dice):
    axis = dice(x.ndim)
    return x.unsqueeze(axis) if x.shape[axis] % 2 else x.unflatten(axis, (2, -1))


def _sliced(x, dice):
    part = [slice(1, None), slice(None, None, 2), slice(None, -1), -1, slice(-2, None)][dice(5)]
    return x[(*[slice(None)] * dice(x.ndim), part)]


# Each takes a tensor, another, and a source of small numbers.
STEPS = [
    lambda x, y, dice: x.transpose(dice(x.ndim), dice(x.ndim)),
    lambda x, y, dice: x.movedim(dice(x.ndim), -1),
    lambda x, y, dice: x.flatten(axis := dice(x.ndim - 1), axis + 1),
    lambda x, y, dice: _split(x, dice),
    lambda x, y, dice: _sliced(x, dice),
    lambda x, y, dice: (
        x.unsqueeze(axis := dice(x.ndim)).expand(*x.shape[:axis], 2, *x.shape[axis:]) + 0
    ),
    lambda x, y, dice: x.contiguous(),
    lambda x, y, dice: x + y,
    lambda x, y, dice: x * y.flatten()[-1],
    lambda x, y, dice: (x * 0.5).tanh(),
    lambda x, y, dice: x - x.amax(dice(x.ndim), keepdim=True),
    lambda x, y, dice: x.mean(dice(x.ndim)),
    lambda x, y, dice: x.softmax(dice(x.ndim)),
    lambda x, y, dice: x.cumsum(dice(x.ndim)).flip(dice(x.ndim)),
    lambda x, y, dice: torch.cat([x, -x], dice(x.ndim)),
    lambda x, y, dice: x @ y / 4,
    lambda x, y, dice: (x @ x.mT / 4).softmax(-1) @ x,
    lambda x, y, dice: x.index_select(dice(x.ndim), torch.tensor([0, 0])),
    lambda x, y, dice: x.mul_(0.5),
    lambda x, y, dice: _sliced(x, dice).add_(y.mean()),
    lambda x, y, dice: x.copy_(y.clone()),
    lambda x, y, dice: x.index_fill_(dice(x.ndim), torch.tensor([0]), 0.25),
]


class Program(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.steps, self.weight = [], torch.nn.Parameter(torch.randn(4, 4))
        self.register_buffer("first", torch.randn(2, 4, 4))
        self.register_buffer("second", torch.randn(2, 4, 4))

    def forward(self, x):
        values = [x * 1, x @ self.weight, self.first, self.second, self.weight * 2]
        for step, a, b, seed in self.steps:
            values.append(STEPS[step](values[a], values[b], random.Random(seed).randrange))
        return [own + 0 for own in values[-6:]]


def generate(dice):
    """Keeps the steps that eager takes at both sizes."""
    program = Program()
    while len(program.steps) < 14:
        count = len(program.steps) + 5
        recent = max(dice.randrange(count), dice.randrange(count))
        program.steps.append(
            (dice.randrange(len(STEPS)), recent, dice.randrange(count), dice.random())
        )
        try:
            results = [copy.deepcopy(program)(torch.ones(2, n, 4))[-1] for n in (7, 11)]
        except (RuntimeError, IndexError, ValueError):
            results = []
        if not results or not all(0 < own.numel() < 5000 and own.ndim < 7 for own in results):
            program.steps.pop()
    return program


@pytest.mark.parametrize("number", range(COUNT))
@torch.no_grad()
def test_a_program(number):
    torch.manual_seed(number)
    program, is_dynamic = generate(random.Random(f"{SEED} {number}")), number % 2
    shapes = ({1: torch.export.Dim.AUTO},) if is_dynamic else None
    model = ft.compile_model(program, [torch.ones(2, 7, 4)], dynamic_shapes=shapes)
    for length in (7, 7, 11 if is_dynamic else 7):
        x = torch.randn(2, length, 4)
        try:
            actual = model(x)
        except ft.ArgumentError:
            assert length == 11, "only a size that PyTorch has guarded against is refused"
            return
        torch.testing.assert_close(actual, program(x), rtol=1e-3, atol=1e-3)
