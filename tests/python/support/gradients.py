"""Kernels whose lines PyTorch can run too, and the comparison of their gradients."""

import random
import types

import numpy as np
import torch
from torch.nn import functional

import fractile as ft


def _when(condition):
    return lambda body: body() if condition else None


def _tensor(x):
    return x if torch.is_tensor(x) else torch.tensor(x, dtype=torch.float64)


def _reduction(function):
    return lambda x, dim=None, keepdim=False: function(
        x, tuple(range(x.ndim)) if dim is None else dim, keepdim
    )


# `ft` for PyTorch. Views are cloned as they are read, so that autograd bears later writes.
TORCH = types.SimpleNamespace(
    **{
        name: getattr(torch, name)
        for name in [
            "abs",
            "cos",
            "cumprod",
            "cumsum",
            "erf",
            "exp",
            "exp2",
            "expm1",
            "log",
            "log1p",
            "log2",
            "relu",
            "rsqrt",
            "sigmoid",
            "sin",
            "sqrt",
            "stack",
            "tanh",
            "where",
            "concatenate",
            "reshape",
            "broadcast_to",
            "floor",
            "tril",
        ]
    },
    **{
        name: _reduction(getattr(torch, name))
        for name in ("sum", "mean", "amax", "amin", "logsumexp")
    },
    **{name: getattr(functional, name) for name in ("gelu", "silu", "softplus")},
    clip=torch.clamp,
    prod=torch.prod,
    maximum=lambda a, b: torch.maximum(_tensor(a), _tensor(b)),
    minimum=lambda a, b: torch.minimum(_tensor(a), _tensor(b)),
    flip=lambda x, dim: x.flip(dim),
    sort=lambda x, dim: x.sort(dim=dim, stable=True)[0],
    std=lambda x, dim: x.std(dim, correction=0),
    zeros_like=torch.zeros_like,
    unfold=functional.unfold,
    add_at=lambda x, at, y: x.index_add_(0, at, y),
    loop=lambda *bounds: range(*map(int, bounds)),
    when=_when,
    read=torch.clone,
    ops=types.SimpleNamespace(
        softmax=lambda x: x.softmax(-1), layer_norm=lambda x: functional.layer_norm(x, x.shape[-1:])
    ),
)

# Each makes a square of others: A and B.
_FORMS = (
    """
A + B; A - B; A * B; A / (B * B + 1); A @ B / 4; A.T @ B.T / 4; -A.T; A ** 2
(A * A + 1) ** ft.tanh(B); ft.tanh(A); ft.sin(A) * ft.cos(B); ft.exp(ft.tanh(A))
ft.log(A * A + 1); ft.sqrt(A * A + 1); ft.erf(A); ft.rsqrt(A * A + 1)
ft.log1p(A * A) + ft.expm1(ft.sin(B)); ft.exp2(ft.sin(A)) - ft.log2(B * B + 2); ft.sigmoid(A)
ft.silu(A); ft.gelu(A); ft.softplus(A); ft.relu(A); ft.abs(A); ft.clip(A, -0.5, 0.5)
ft.maximum(A, B); ft.minimum(A, 0.5); ft.where(x > 0, A, B); ft.tril(A); +ft.flip(A, 0)
ft.sort(A + x * 9, 1); A * ft.sum(B, 1, keepdim=True) / 4; A - ft.mean(B, 0)
A + ft.amax(B, 1)[:, None]; A * ft.amin(B); A + ft.prod(ft.sin(B), 0)
A - ft.logsumexp(B, 1, True); A * ft.std(B + x, 0); ft.cumsum(A, 0) / 2; ft.cumprod(ft.sin(A), 1)
A * B[1]; A + B[2, 3]; A[at]; A[:, at] * B; A * B[at, at]; ft.concatenate([A[:2], B[2:]])
ft.stack([A, B], 1)[:, 1] * A; ft.reshape(ft.reshape(A.T, (-1,))[::1], A.shape) * 1
ft.broadcast_to(A[0], A.shape) * B; ft.ops.softmax(A); ft.ops.layer_norm(A + x)
ft.reshape(ft.unfold((A * B)[None, None], 3, padding=1)[0, 1], A.shape) * B
""".replace("\n", ";")
    .strip(";")
    .split(";")
)

# Each writes S, with an expression E, another square Q and an index I from 0 to 3.
_WRITES = [
    "S[...] = E",
    "S[...] = ft.read(S) + E",
    "S[I] = (E)[I]",
    "S[I] += (E)[0]",
    "S[I + 1] = ft.read(S)[I] * (E)[I]",
    "S[:, I : I + 2] -= (E)[:, :2]",
    "S[2 * I : 2 * I + 2] = ft.tanh(ft.read(S)[2 * I : 2 * I + 2]) * (E)[0]",
    "S.T[::2] = (E)[::2]",
    "S[order] = E",
    "ft.add_at(S, at, E)",
    "S[...] = ft.tanh(ft.read(S) @ Q / 4) + E",
    "S[I] = ft.tanh(Q.T @ ft.read(S) / 4)[0] * (E)[I]",
]


class _Writer:
    def __init__(self, dice):
        self.dice, self.lines, self.count = dice, [], 0

    def operand(self, names):
        name = self.dice.choice(names)
        return f"ft.read({name})" if name in "st" else name

    def expression(self, names):
        form = self.dice.choice(_FORMS).strip()
        return form.replace("A", self.operand(names)).replace("B", self.operand(names))

    def block(self, names, indices, depth):
        names = list(names)
        for _ in range(self.dice.randint(2, 5 - depth)):
            self.count += 1
            kind, margin = self.dice.random(), "    " * (depth + 1)
            if kind < 0.35:
                self.lines.append(f"{margin}v{self.count} = {self.expression(names)}")
                names.append(f"v{self.count}")
            elif kind < 0.75 or depth == 2:
                write = self.dice.choice(_WRITES).replace("S", self.dice.choice("st"))
                write = write.replace("I", self.dice.choice(indices))
                write = write.replace("Q", self.operand(names))
                self.lines.append(margin + write.replace("E", f"0.5 * ({self.expression(names)})"))
            elif kind < 0.92:
                bounds = self.dice.choice(
                    ["3", "n[0]", "n[1], 4", "3, -1, -1", "0, 4, 2", "n[1] - 1"]
                )
                self.lines.append(f"{margin}for i{self.count} in ft.loop({bounds}):")
                self.block(names, [*indices, *[f"i{self.count}"] * 4], depth + 1)
            else:
                test = self.dice.choice(
                    [f"{self.dice.choice(indices)} > 1", "x[0, 0] > 0", "n[0] > 2"]
                )
                self.lines += [f"{margin}@ft.when({test})", f"{margin}def _():"]
                self.block(names, indices, depth + 1)
        return names


def generate(number):
    """The source of ``kernel(x, y, s, at, order, n)``, which writes ``s``."""
    writer = _Writer(dice := random.Random(number))
    names = writer.block(["x", "y", "s", "t"], ["0", "2"], 0)
    head = "def kernel(x, y, s, at, order, n):\n    t = " + dice.choice(
        ["ft.zeros_like(x)", "y * 1"]
    )
    return "\n".join([head, *writer.lines, f"    return s * t, {writer.expression(names)}"])


def function_of(source, names):
    source = source.replace("ft.read(", "(") if names is ft else source
    exec(compile(source, "<generated>", "exec"), space := {"ft": names})
    return space["kernel"]


def compare(number, targets):
    """Through autograd in float64, and through ``ft.vjp`` on each target."""
    source, draw = generate(number), np.random.default_rng(number)
    floats, cotangents = (list(torch.tensor(draw.normal(size=(n, 5, 5)))) for n in (3, 3))
    integers = [torch.tensor(x) for x in (draw.integers(5, size=5), draw.permutation(5), [3, 1])]

    def gradients(function, cotangents):
        x, y, s = leaves = [own.clone().requires_grad_() for own in floats]
        results = (*function(x, y, written := s * 1, *integers), written)
        total = sum((own * g).sum() for own, g in zip(results, cotangents, strict=False))
        return torch.autograd.grad(total + (x + y + s).sum() * 0, leaves)

    def check(actual, expected, tolerance):
        most = max(own.abs().max().item() for own in expected) + 1
        for own, theirs in zip(actual, expected, strict=True):
            torch.testing.assert_close(own.double(), theirs, rtol=0, atol=tolerance * most)

    kernel, reference = ft.jit(function_of(source, ft)), function_of(source, TORCH)
    # A loop that squares its state can overflow in PyTorch too, which leaves nothing to compare.
    for _ in range(8):
        if all(own.abs().max() < 1e30 for own in gradients(reference, cotangents)):
            break
        floats = [own / 2 for own in floats]
    check(gradients(kernel, cotangents), gradients(reference, cotangents), 1e-9)
    expected = gradients(reference, cotangents[:2])
    for target in targets:
        dtype = torch.float32 if target == "cube" else torch.float64
        arguments = [
            *(own.to(dtype) for own in floats),
            *integers,
            *(g.to(dtype) for g in cotangents[:2]),
        ]
        with ft.target(target):
            check(
                ft.vjp(kernel, (0, 1, 2))(*arguments), expected, 1e-3 if target == "cube" else 1e-9
            )
