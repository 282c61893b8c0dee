"""Kernels take part in autograd, and never let ``backward()`` succeed without a gradient."""

import gc
import warnings
import weakref

import numpy as np
import pytest
import torch
from torch.autograd import forward_ad

import fractile as ft
from support.checks import compiling_at_most, raises_here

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


def both_ways(x):
    ft.jit(lambda a, b: b.move(a.T * b))(y := x + 0, y)
    return y


X = [[3.0, 1.0], [0.5, 2.0]]


@pytest.mark.parametrize(
    "function",
    [
        *(
            square,
            ft.ops.softmax,
            written,
            written_through_a_view,
            in_place,
            overwritten,
            both_ways,
        ),
        lambda x: ft.jit(lambda x: (ft.argmax(x), x, x + 1, x + 1))(x)[2],
        lambda x: ft.ops.matmul(x, ft.prepack(np.float32(X)), alpha=0.5),
        lambda x: ft.ops.matmul(x, ft.quantize(np.float32(X))),
        lambda x: ft.autotune(n=[1, 2])(ft.jit(lambda x, n: x * x))(x),
    ],
)
def test_gradients_are_those_of_small_changes(kind, function):
    x = torch.tensor(X, requires_grad=True)
    with warnings.catch_warnings(action="ignore"):
        assert torch.autograd.gradcheck(function, x, eps=1e-2, atol=1e-2)


def test_a_gradient_passes_through_the_rounding_of_activations(kind):
    x, w = torch.tensor(X, requires_grad=True), ft.quantize(torch.tensor(X), activations="int8")
    (x @ w).sum().backward()
    torch.testing.assert_close(x.grad, w.dequantize().sum(1).expand(2, 2))


def bits(x):
    return ft.bitcast(ft.bitcast(x, ft.DT_INT32) + 1, ft.DT_FP32)


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (profiled, "Only a kernel that is called"),
        (lambda x: square.compile(x)(x), "Only a kernel that is called"),
        (lambda x: ft.ops.matmul(torch.ones(2, 2), ft.prepack(x)), "plain torch tensors"),
        (lambda x: ft.vjp(square)(x, x), "Only a kernel"),
        (ft.jit(bits), r"py:\d+: a bitcast has no gradient"),
    ],
)
def test_without_a_rule_backward_raises(kind, function, reason):
    x = torch.tensor(X, requires_grad=True)
    y = function(x)
    with torch.no_grad():
        assert y.requires_grad and torch.equal(y, function(x))
    with pytest.raises(RuntimeError, match=f"(?s)test_autograd.py.*has no gradient.*{reason}"):
        (y + x).sum().backward()


def test_a_second_derivative_raises():
    x = torch.tensor(X, requires_grad=True)
    with raises_here(RuntimeError, "no gradient of its own"):
        y = square(x)  # here
        (first,) = torch.autograd.grad((y + x * x).sum(), x, create_graph=True)
        first.sum().backward()


def test_backward_sees_what_the_call_saw(kind):
    gain, array, x = [2.0], np.float32(X), torch.ones(2, 2, requires_grad=True)
    y = ft.jit(lambda x, w: x * w * gain[0])(x, array)
    gain[0], array[...] = 5.0, 0
    for _ in range(2):
        assert torch.equal(
            torch.autograd.grad(y.sum(), x, retain_graph=True)[0], 2 * torch.tensor(X)
        )
    y = square(other := x + 0)
    other.add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def test_only_what_is_needed_is_computed(capsys):
    kernel = ft.jit(lambda x, w: x @ w, debug_options={"runtime_debug_mode": 1})
    x, w = torch.ones(2, 3), torch.ones(3, 4, requires_grad=True)
    y = kernel(x, w)
    assert [own.data_ptr() for own in y.grad_fn.saved_tensors] == [x.data_ptr()]
    y.sum().backward()
    assert (w.grad == 2).all() and capsys.readouterr().out.count("launch") == 1


def test_dynamic_sizes_and_scalars_compile_once():
    @ft.jit
    def kernel(x: ft.Tensor([ft.DYNAMIC, 3]), gain: ft.Scalar, count: ft.Scalar):
        state = ft.zeros((3,))
        for i in ft.loop(ft.minimum(count, x.shape[0])):
            state[...] = ft.sin(state + x[i] * gain)
        return state * ft.mean(x, 0)

    for step, (rows, gain, count) in enumerate([(4, 0.5, 3), (7, 2.0, 9), (2, 1.5, 0)]):
        x, state = torch.randn(rows, 3, requires_grad=True), torch.zeros(3)
        for row in x[:count]:
            state = torch.sin(state + row * gain)
        with compiling_at_most(0 if step else 2):
            actual = torch.autograd.grad(kernel(x, gain, count).sum(), x)
        torch.testing.assert_close(actual, torch.autograd.grad((state * x.mean(0)).sum(), x))


@pytest.mark.parametrize("backend", ["fractile", "aot_eager"])
def test_under_torch_compile(backend):
    torch.compiler.reset()
    x = torch.tensor(X, requires_grad=True)
    torch.compile(lambda x: written(square(x + 1)).sin(), backend=backend)(x).sum().backward()
    torch.testing.assert_close(x.grad, ((x + 1) ** 2).cos() * 2 * (x + 1))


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


@pytest.mark.parametrize("hidden", [-1e4, -1e9, torch.finfo(torch.float32).min])
def test_attention_to_keys_that_a_finite_mask_hides(kind, hidden):
    q, k, v = (torch.randn(1, n, 8, requires_grad=True) for n in (3, 40, 40))
    mask = torch.tensor([[hidden], [0], [hidden]]).expand(3, 40)
    ft.ops.attention(q, k, v, mask=mask).sum().backward()
    torch.testing.assert_close(v.grad.sum(1), torch.full((1, 8), 3.0))


def test_a_beta_of_zero_has_a_gradient(kind):
    ones, beta = torch.ones(2, 2), torch.zeros((), requires_grad=True)
    ft.ops.matmul(ones, ones, c=3 * ones, beta=beta).sum().backward()
    assert beta.grad == 12


def test_a_kernel_with_a_rule_gives_the_same_with_and_without_a_gradient(kind):
    same = ft.jit(lambda x: x[:])
    same.defvjp(lambda args, result, cotangent: (-cotangent,))

    @ft.jit
    def kernel(x):
        y = same(hidden := x * 1)
        hidden[0] = 0
        return y * 1

    assert kernel(torch.ones(2)).tolist() == [1, 1]
    assert kernel(torch.ones(2, requires_grad=True)).tolist() == [1, 1]


def test_a_batch_of_cotangents_is_refused():
    with pytest.raises(ft.Error, match="one cotangent at a time"):
        torch.autograd.functional.jacobian(square, torch.ones(2), vectorize=True)


@pytest.mark.parametrize("requires_grad", [False, True])
def test_a_first_call_keeps_no_tensor_until_a_collection(requires_grad):
    def call():
        x = torch.ones(3, 3, requires_grad=requires_grad)
        y = ft.jit(lambda x: ft.exp(x) @ x.T)(x)
        if requires_grad:
            y.sum().backward()
        return weakref.ref(x), weakref.ref(y)

    gc.disable()
    try:
        assert [own() for own in call()] == [None, None]
    finally:
        gc.enable()
