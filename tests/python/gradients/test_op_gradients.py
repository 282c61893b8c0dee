"""The gradients of functions at their kinks, of the ready ops, and of the gallery."""

import pytest
import torch
from torch.nn import functional

import fractile as ft
from bench import examples
from fractile import ops
from support.checks import largest_temporary


def compare(ours, theirs, *tensors, tolerance=1e-9):
    leaves = [x.clone().requires_grad_() for x in tensors]
    g = torch.randn_like(expected := theirs(*leaves))
    actual = torch.autograd.grad(ours(*leaves), leaves, g)
    expected = torch.autograd.grad(expected, leaves, g)
    torch.testing.assert_close(actual, expected, rtol=tolerance, atol=tolerance, equal_nan=True)


def normal(*shapes):
    torch.manual_seed(0)
    return [torch.randn(shape, dtype=torch.float64) for shape in shapes]


KINKS = {
    "relu": (ft.relu, torch.relu),
    "abs": (ft.abs, torch.abs),
    "sign": (ft.sign, torch.sign),
    "clip": (lambda x: ft.clip(x, 0, 2), lambda x: x.clamp(0, 2)),
    "bounds": (lambda x: ft.clip(x[0], x[1], x[2]), lambda x: x[0].clamp(x[1], x[2])),
    "maximum": (lambda x: ft.maximum(x[0], x[1]), lambda x: torch.maximum(x[0], x[1])),
    "amin": (lambda x: ft.amin(x, 1), lambda x: x.amin(1)),
    "prod": (lambda x: ft.prod(x, 1), lambda x: x.prod(1)),
    "cumprod": (lambda x: ft.cumprod(x, 1), lambda x: x.cumprod(1)),
    "power": (lambda x: abs(x[0]) ** abs(x[1]), lambda x: abs(x[0]) ** abs(x[1])),
    "mod": (lambda x: x[0] % (x[1] + 0.7), lambda x: x[0] % (x[1] + 0.7)),
    "std": (lambda x: ft.std(x[:, :2], 1), lambda x: x[:, :2].std(1, correction=0)),
    "far out": (
        lambda x: (
            ft.sigmoid(x * 900) + ft.softplus(x * 900) + ft.gelu(x * 90, True) + ft.silu(x * 900)
        ),
        lambda x: (
            (y := x * 900).sigmoid()
            + functional.softplus(y)
            + functional.gelu(x * 90, approximate="tanh")
            + functional.silu(y)
        ),
    ),
    "topk": (lambda x: ft.topk(x[2], 2)[0], lambda x: x[2].topk(2)[0]),
    "max_pool": (
        lambda x: ops.max_pool(x[None, None], 2, 1, 1),
        lambda x: functional.max_pool2d(x[None, None], 2, 1, 1),
    ),
}


@pytest.mark.parametrize("name", KINKS)
def test_ties_and_kinks_follow_pytorch(name):
    x = torch.tensor([[0, 0, 2, -1, 2, 1], [0, 1, 2, -1, 3, 2], [1, 1, 3, 2, -2, 1.0]])
    ours, theirs = KINKS[name]
    compare(ft.jit(lambda x: ours(x)), theirs, x, tolerance=1e-4)


def same(ours, theirs, *shapes, **options):
    return lambda *x: ours(*x, **options), lambda *x: theirs(*x, **options), shapes


IMAGE = (2, 4, 9, 8)
OPS = {
    "softmax": same(ops.softmax, torch.softmax, (3, 5, 4), dim=1),
    "log_softmax": same(ops.log_softmax, torch.log_softmax, (3, 5), dim=-1),
    "layer_norm": (
        ops.layer_norm,
        lambda x, w, b: functional.layer_norm(x, [5], w, b),
        [(2, 3, 5), 5, 5],
    ),
    "rms_norm": (ops.rms_norm, lambda x, w: functional.rms_norm(x, [5], w, 1e-6), [(3, 5), 5]),
    "group_norm": (
        lambda x, w, b: ops.group_norm(x, 2, w, b),
        lambda x, w, b: functional.group_norm(x, 2, w, b),
        [IMAGE, 4, 4],
    ),
    "matmul": (
        lambda a, b, c: ops.matmul(a, b, bias=c, act="gelu"),
        lambda a, b, c: functional.gelu(a @ b + c),
        [(2, 3, 4), (4, 5), 5],
    ),
    "conv2d": same(
        ops.conv2d, torch.conv2d, IMAGE, (6, 2, 3, 2), 6, stride=2, padding=(1, 2), groups=2
    ),
    "depthwise": same(ops.conv2d, torch.conv2d, IMAGE, (4, 1, 3, 3), dilation=2, groups=4),
    "conv1d": same(ops.conv, torch.conv1d, (2, 3, 11), (4, 3, 3), stride=3),
    "conv3d": same(ops.conv, torch.conv3d, (1, 2, 4, 5, 4), (3, 2, 2, 3, 2), padding=1, stride=2),
    "transposed": same(
        ops.conv_transpose, torch.conv_transpose2d, IMAGE, (4, 3, 3, 3), 3, stride=2, padding=1
    ),
    "conv2d_bn1": (
        lambda x, w: ops.conv2d_bn1(x, w)[1],
        lambda x, w: torch.conv2d(x, w).square().mean((0, 2, 3)),
        [IMAGE, (3, 4, 2, 2)],
    ),
    "max_pool": same(
        ops.max_pool,
        functional.max_pool2d,
        IMAGE,
        kernel_size=(4, 3),
        stride=2,
        padding=1,
        ceil_mode=True,
    ),
    "avg_pool": same(
        ops.avg_pool, functional.avg_pool2d, IMAGE, kernel_size=3, stride=2, padding=1
    ),
}


@pytest.mark.parametrize("name", OPS)
def test_ops(name):
    ours, theirs, shapes = OPS[name]
    compare(ours, theirs, *normal(*shapes))


AT = torch.arange(150)


@pytest.mark.parametrize(
    ("options", "seen"),
    [
        ({}, AT >= 0),
        ({"causal": True, "window": 20}, (AT[:70, None] >= AT) & (AT[:70, None] - 20 < AT)),
        ({"mask": AT[:70, None] % 2 > AT % 3}, AT[:70, None] % 2 > AT % 3),
        ({"lengths": torch.tensor([9, 80])}, torch.tensor([9, 80]).view(2, 1, 1, 1) > AT),
    ],
)
def test_attention(options, seen):
    compare(
        lambda *x: ops.attention(*x, **options),
        lambda *x: functional.scaled_dot_product_attention(
            *x, seen.expand(2, 1, 70, 150), enable_gqa=True
        ),
        *normal((2, 4, 70, 8), (2, 2, 150, 8), (2, 2, 150, 6)),
    )


def test_the_mask_the_scale_and_the_sums_of_attention(kind):
    def ours(q, k, mask, scale):
        out, lse = ops.attention(q, k, k, mask=mask, scale=scale, return_lse=True)
        return out + lse[..., None]

    def theirs(q, k, mask, scale):
        scores = q @ k.mT * scale + mask
        return scores.softmax(-1) @ k + scores.logsumexp(-1, keepdim=True)

    q, k, mask, scale = (x.float() for x in normal((3, 5, 4), (1, 7, 4), (1, 7), ()))
    compare(lambda *x: ours(*x, 0.3), lambda *x: theirs(*x, 0.3), q, k, mask, tolerance=1e-4)
    if kind != "cube":
        compare(ft.jit(ours), theirs, q, k, mask, scale, tolerance=1e-4)


def test_attention_saves_no_scores():
    x = ft.Tensor([2, 4096, 16], ft.DT_FP32)
    gradient = ft.vjp(lambda q, k, v: ops.attention(q, k, v), (0, 1, 2))
    assert largest_temporary(gradient.compile(x, x, x, x)) <= 2 * 4096 * 16


@pytest.mark.parametrize("name", examples.NAMES)
def test_the_gallery(name):
    example = examples.load(name)
    given = example["arguments"](*example["SMALL"])
    arguments = [
        x.double().requires_grad_() if torch.is_tensor(x) and x.is_floating_point() else x
        for x in given
    ]

    def call(*leaves):
        copies = [x.clone() if torch.is_tensor(x) else x for x in leaves]
        results = example["kernel"](*copies)
        found = [*(results if isinstance(results, tuple) else [results]), *copies]
        return tuple(x for x in found if torch.is_tensor(x) and x.is_floating_point())

    assert torch.autograd.gradcheck(call, arguments, fast_mode=True)
