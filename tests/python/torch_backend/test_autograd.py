"""A kernel has no gradient, and never lets ``backward()`` succeed without one."""

import pytest
import torch
from torch.autograd import forward_ad

import fractile as ft

square = ft.jit(lambda x: x * x)
copy = ft.jit(lambda x, out: out.move(x))


def written(x):
    copy(x, out := torch.zeros(2, 2))
    return out


def written_through_a_view(x):
    copy(x, (out := torch.zeros(3, 2))[1:])
    return out[1:]


def in_place(x):
    ft.jit(lambda x: x.move(x * x))(y := x + 0)
    return y


def overwritten(x):
    copy(torch.ones(2), (y := x + 0)[0])
    return y


def profiled(x):
    copy.profile(x, out := torch.zeros(2, 2))
    return out


@pytest.mark.parametrize(
    "function",
    [
        *(square, ft.ops.softmax, written, written_through_a_view, in_place, overwritten, profiled),
        lambda x: square.compile(x)(x),
        lambda x: ft.jit(lambda x: (ft.argmax(x), ft.empty_like(x.T), x + 1))(x)[2],
        lambda x: ft.ops.matmul(torch.ones(2, 2), ft.prepack(x)),
        lambda x: ft.format_cast(ft.format_cast(x, ft.Format.NZ), ft.Format.ND),
    ],
)
def test_backward_raises_and_names_the_remedy(kind, function):
    x = torch.tensor([[3.0, 1.0], [0.0, 2.0]], requires_grad=True)
    y = function(x)
    with torch.no_grad():
        assert y.requires_grad and torch.equal(y, function(x))
    with pytest.raises(RuntimeError, match=r"(?s)test_autograd.py.*has no gradient.*custom_op"):
        (y + x).sum().backward()


def test_what_needs_no_gradient_gets_none(kind):
    x = torch.ones(2, requires_grad=True)
    assert not square(x.detach()).requires_grad and not ft.jit(ft.argmax)(x).requires_grad
    with torch.no_grad():
        assert not square(x).requires_grad
    assert ft.jit(lambda x: x)(x) is x
    square(x)
    (x * 2).sum().backward()
    assert x.grad.tolist() == [2, 2]


@pytest.mark.parametrize("part", [lambda w: w, lambda w: w[1:]])
def test_a_leaf_is_written_only_under_no_grad(kind, part):
    w = torch.ones(2, requires_grad=True)
    with pytest.raises(ft.ArgumentError, match=r"(?s)'out', a leaf.*no_grad"):
        copy(torch.zeros(1), part(w))
    assert w.tolist() == [1, 1]
    with torch.no_grad():
        copy(torch.zeros(1), part(w))
    assert w[1] == 0 and w.is_leaf


def test_a_tangent_is_not_dropped(kind):
    with forward_ad.dual_level():
        assert square(torch.ones(2)).tolist() == [1, 1]
        with pytest.raises(ft.ArgumentError, match="has a tangent"):
            square(forward_ad.make_dual(torch.ones(2), torch.ones(2)))
