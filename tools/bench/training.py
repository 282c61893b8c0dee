"""Generated gradients against hand-written ones and PyTorch, and training steps of whole models."""

import copy
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch.nn import functional

import fractile as ft
from bench.models import pretrained
from bench.resnet import ResNet18
from bench.timing import Case, Contest, check, timer


@ft.jit
def _layer(x: Any, w: Any, b: Any) -> Any:
    return ft.relu(x @ w + b)


@ft.jit
def _layer_backward(g: Any, y: Any, x: Any, w: Any, b: Any) -> Any:
    live = ft.where(y > 0, g, 0)
    return live @ w.T, x.T @ live, ft.sum(live, 0)


@ft.jit
def _norm(x: Any, w: Any, b: Any) -> Any:
    centred = x - ft.mean(x, 1, keepdim=True)
    return centred * ft.rsqrt(ft.mean(centred * centred, 1, keepdim=True) + 1e-5) * w + b


@ft.jit
def _norm_backward(g: Any, y: Any, x: Any, w: Any, b: Any) -> Any:
    centred = x - ft.mean(x, 1, keepdim=True)
    scale = ft.rsqrt(ft.mean(centred * centred, 1, keepdim=True) + 1e-5)
    normal, scaled = centred * scale, g * w
    along = ft.mean(scaled * normal, 1, keepdim=True)
    dx = (scaled - ft.mean(scaled, 1, keepdim=True) - normal * along) * scale
    return dx, ft.sum(g * normal, 0), ft.sum(g, 0)


@ft.jit
def _rnn(x: Any, w: Any, u: Any) -> Any:
    h, states = ft.zeros((x.shape[1], u.shape[0])), ft.empty((*x.shape[:2], u.shape[0]))
    for t in ft.loop(x.shape[0]):
        h[...] = ft.tanh(x[t] @ w + h @ u)
        states[t] = h
    return states


@ft.jit
def _rnn_backward(g: Any, states: Any, x: Any, w: Any, u: Any) -> Any:
    dh, inner = ft.zeros(states.shape[1:]), ft.empty_like(states)
    for t in ft.loop(x.shape[0] - 1, -1, -1):
        inner[t] = (dh + g[t]) * (1 - states[t] * states[t])
        dh[...] = inner[t] @ u.T

    def rows(own: Any) -> Any:
        return ft.reshape(own, (-1, own.shape[-1]))

    return inner @ w.T, rows(x).T @ rows(inner), rows(states[:-1]).T @ rows(inner[1:])


def _eager_rnn(x: Any, w: Any, u: Any) -> Any:
    states = [x.new_zeros(x.shape[1], len(u))]
    for row in x:
        states.append(torch.tanh(torch.addmm(row @ w, states[-1], u)))
    return torch.stack(states[1:])


# The kernel, its hand-written gradient, PyTorch's lines, and the shapes of the arguments.
_KERNELS: dict[str, tuple[Any, Any, Any, list[tuple[int, ...]]]] = {
    "fused layer": (
        _layer,
        _layer_backward,
        lambda x, w, b: torch.addmm(b, x, w).relu(),
        [(256, 768), (768, 3072), (3072,)],
    ),
    "layer norm": (
        _norm,
        _norm_backward,
        lambda x, w, b: functional.layer_norm(x, w.shape, w, b),
        [(4096, 1024), (1024,), (1024,)],
    ),
    "RNN": (_rnn, _rnn_backward, _eager_rnn, [(64, 32, 128), (128, 256), (256, 256)]),
    "attention": (
        ft.ops.attention,
        None,
        functional.scaled_dot_product_attention,
        [(1, 12, 1024, 64)] * 3,
    ),
}


def _kernel_contest(name: str, by_hand: bool) -> Contest:
    kernel, backward, eager, shapes = _KERNELS[name]
    torch.manual_seed(0)
    # Sums of these are exact, so that all contenders take the same side of a ReLU.
    plain = [torch.randint(-8, 9, shape) / 128 for shape in shapes]
    leaves, g = [x.clone().requires_grad_() for x in plain], torch.randn_like(eager(*plain))

    def through(function: Any) -> Any:
        return torch.autograd.grad(function(*leaves), leaves, g)

    peer: Callable[[], Any] = (
        (lambda: backward(g, kernel(*plain), *plain)) if by_hand else partial(through, eager)
    )
    for ours, theirs in zip(through(kernel), peer(), strict=True):
        check(name, ours.numpy(), theirs.numpy(), 1e-4)
    label = "by hand" if by_hand else "eager"
    return Contest({f"vs {label}": timer(partial(through, kernel))}, {label: timer(peer)})


def gradient_cases(threads: int) -> Iterator[Case]:
    for name, (_, backward, _, _) in _KERNELS.items():
        for by_hand in (True, False)[backward is None :]:
            yield Case(name, partial(_kernel_contest, name, by_hand))


def _minilm() -> tuple[Any, Callable[[Any], Any]]:
    model = pretrained("sentence-transformers/all-MiniLM-L6-v2", "ForSequenceClassification")
    tokens, labels = torch.randint(1000, 20000, (8, 64)), torch.randint(2, (8,))
    return model, lambda own: functional.cross_entropy(own(tokens).logits, labels)


def _resnet() -> tuple[Any, Callable[[Any], Any]]:
    images, labels = torch.randn(16, 3, 224, 224), torch.randint(1000, (16,))
    return ResNet18(), lambda own: functional.cross_entropy(own(images), labels)


MODELS = {"MiniLM 8x64": _minilm, "ResNet-18, batch 16": _resnet}


def stepper(model: Any, loss_of: Callable[[Any], Any], backend: str | None) -> Callable[[], float]:
    """A step of SGD on a copy of the model."""
    own = copy.deepcopy(model).train()
    optimiser = torch.optim.SGD(own.parameters(), 1e-3)
    loss: Callable[[], Any] = partial(loss_of, own)
    loss = torch.compile(loss, backend=backend) if backend else loss

    def step() -> float:
        optimiser.zero_grad()
        (value := loss()).backward()
        optimiser.step()
        return float(value.detach())

    return step


def _step_contest(name: str, peer: str) -> Contest:
    torch.manual_seed(0)
    torch.compiler.reset()
    model, loss_of = MODELS[name]()
    ours, theirs = (
        stepper(model, loss_of, own) for own in ("fractile", peer if peer != "eager" else None)
    )
    if not 0.5 < ours() / theirs() < 2:
        raise SystemExit(f"the loss of {name} is wrong")
    return Contest({f"vs {peer}": timer(ours)}, {peer: timer(theirs)})


def step_cases(peer: str, threads: int) -> Iterator[Case]:
    for name in MODELS:
        yield Case(name, partial(_step_contest, name, peer))
