"""Loops that carry state and multiply by fixed weights, whose gradients follow the loop."""

import pytest
import torch

import fractile as ft
from support.checks import assert_close

STEPS = {
    "plain": lambda h, x, w, u, t: x[t] @ w + h @ u,
    "weights on the left": lambda h, x, w, u, t: (w.T @ x[t].T + u @ h.T).T,
    "shared weights": lambda h, x, w, u, t: (h @ u) * (h @ u.T) + x[t] @ w + x[0] @ w,
    "a square of the weights": lambda h, x, w, u, t: h @ (u @ u) + (x[t] * 2) @ w,
    "parts of the weights": lambda h, x, w, u, t: h[:, :3] @ u[1:4] + x[t // 2, :, 1:] @ w[1:],
    "weights that vary": lambda h, x, w, u, t: (h[:, :2] @ x[t]) @ w + u[0],
    "a product that is not used": lambda h, x, w, u, t: (h @ u, h + x[t] @ w + u[1])[1],
}


@pytest.mark.parametrize("name", STEPS)
@pytest.mark.parametrize("count", [0, 1, 5])
def test_gradients_are_those_of_pytorch(kind, name, count):
    step = STEPS[name]

    @ft.jit
    def ours(x, w, u, h0, count: ft.Scalar):
        h = +h0
        for t in ft.loop(count):
            h[...] = ft.tanh(step(h, x, w, u, t))
        return h

    torch.manual_seed(0)
    leaves = [torch.randn(s).requires_grad_() for s in [(5, 2, 3), (3, 4), (4, 4), (2, 4)]]
    h, g = leaves[3], torch.randn(2, 4)
    for t in range(count):
        h = torch.tanh(step(h, *leaves[:3], t))
    expected = torch.autograd.grad(h, leaves, g, materialize_grads=True)
    found = torch.autograd.grad(ours(*leaves, count), leaves, g)
    for own, theirs in zip(found, expected, strict=True):
        assert_close(own.numpy(), theirs.numpy(), 1e-4)


def test_the_backward_loop_has_only_the_product_that_it_waits_for():
    def loss(x, w, u):
        h = ft.zeros((2, 4))
        for t in ft.loop(5):
            h[...] = ft.tanh(x[t] @ w + h @ u)
        return ft.sum(h)

    shapes = [(5, 2, 3), (3, 4), (4, 4)]
    text = ft.grad(loss, (0, 1, 2)).compile(*(ft.Tensor(s, ft.DT_FP32) for s in shapes)).ir("tile")
    products = [line for line in text.splitlines() if "tile.matmul" in line]
    assert [line.startswith("    ") for line in products] == [True] * 3 + [False] * 3


@pytest.mark.parametrize("outer", [ft.loop, range])
@pytest.mark.parametrize("term", [lambda w, h: w @ h, lambda w, h: h @ w, lambda w, h: h @ h.T])
def test_weights_that_are_overwritten_after_the_loop(kind, outer, term):
    @ft.jit
    def ours(x, w):
        h, z = +x, ft.zeros_like(x)
        for _ in outer(2):
            for _j in ft.loop(2):
                z[...] = ft.tanh(z + term(w, h))
            h[...] = z * z
        return z

    torch.manual_seed(0)
    leaves = [torch.randn(3, 3).requires_grad_() for _ in range(2)]
    (h, w), z, g = leaves, 0, torch.randn(3, 3)
    for _ in range(2):
        for _j in range(2):
            z = torch.tanh(z + term(w, h))
        h = z * z
    expected = torch.autograd.grad(z, leaves, g, materialize_grads=True)
    for own, theirs in zip(torch.autograd.grad(ours(*leaves), leaves, g), expected, strict=True):
        assert_close(own.numpy(), theirs.numpy(), 1e-4)


def test_a_count_that_only_the_compiler_finds_to_be_constant(kind):
    def loss(x, u, loop=ft.loop, tanh=ft.tanh):
        m = u * 1
        for t in loop(1, 2):
            for _ in loop(t):
                m[...] = 0.9 * m + 0.1 * tanh(x[t // 2].T @ x[0])
        return m.sum()

    x, u = torch.randn(2, 5, 48, requires_grad=True), torch.randn(48, 48, requires_grad=True)
    expected = torch.autograd.grad(loss(x, u, range, torch.tanh), (x, u))
    for own, theirs in zip(ft.grad(loss, (0, 1))(x.detach(), u.detach()), expected, strict=True):
        assert_close(own.numpy(), theirs.numpy(), 1e-4)
