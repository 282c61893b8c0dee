"""Torch tensors that a kernel must refuse, those that it gives, and calls under Dynamo."""

import threading

import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode

import fractile as ft
from support.checks import raises_here

double = ft.jit(lambda x: x * 2)


class Wrapper(torch.Tensor):
    @classmethod
    def __torch_dispatch__(cls, function, types, args=(), kwargs=None):
        return torch.Tensor._make_wrapper_subclass(cls, (200,), (1,), 100)


def resized(size):
    x = torch.ones(300)[100:]
    x.untyped_storage().resize_(size)
    return x


@pytest.mark.parametrize(
    ("make", "remedy"),
    [
        (lambda: resized(0), "freed or shrunk"),
        (lambda: resized(4 * 299), "freed or shrunk"),
        (lambda: torch.Tensor._make_wrapper_subclass(Wrapper, (300,)), "this Wrapper stands for"),
        (lambda: torch.Tensor._make_wrapper_subclass(Wrapper, (300,))[100:], "this Wrapper"),
        (lambda: FakeTensorMode().from_tensor(torch.ones(300)[100:]), "custom_op"),
        (lambda: torch._to_functional_tensor(torch.ones(300)[100:]), "custom_op"),
        (lambda: torch._efficientzerotensor(300)[100:], "a clone"),
    ],
)
def test_a_tensor_without_memory_is_refused(kind, make, remedy):
    with pytest.raises(ft.ArgumentError, match=f"(?s)'x' has no memory of its own.*{remedy}"):
        double(make())


@pytest.mark.parametrize("transform", [torch.func.vmap, torch.func.functionalize, torch.func.grad])
def test_a_tensor_of_torch_func_is_refused(transform):
    with pytest.raises(ft.ArgumentError, match="custom_op"):
        transform(lambda x: double(x[1:]).sum())(torch.ones(3, 300))


def like(x):
    y = ft.empty_like(x)
    y[...] = x
    return y


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.bool])
@pytest.mark.parametrize("shape", [(2, 3, 4), (0, 3, 1)])
def test_results_are_ordinary_tensors(kind, dtype, shape):
    x = torch.arange(torch.Size(shape).numel()).reshape(shape).to(dtype).permute(1, 2, 0)
    for function in (lambda x: +x, like):
        y = ft.jit(function)(x)
        assert torch.equal(y, x) and y._base is None and y.untyped_storage().resizable()
        assert y.numel() == 0 or y.stride() == (x if function is like else x.contiguous()).stride()
        y.resize_(1000)


def test_results_ignore_the_default_device():
    x = torch.ones(2)
    with torch.device("meta"):
        assert double(x).tolist() == [2, 2]


def test_an_error_inside_torch_compile_names_the_users_line():
    kernel = ft.jit(lambda a: a + 1)

    def model(x):
        return kernel(x * 2, x)  # here

    with raises_here(ft.ArgumentError, "too many"):
        torch.compile(model, backend="eager")(torch.ones(4))


def test_kernels_are_cached_while_another_thread_is_in_torch_compile(caplog):
    entered, done = threading.Event(), threading.Event()

    @torch.compiler.disable(recursive=False)
    def wait():
        entered.set()
        done.wait()

    inner = ft.jit(lambda a: a + 1)
    outer = ft.jit(lambda a: inner(a) * 2)
    model = torch.compile(lambda x: (x + 1, wait()), backend="eager")
    thread = threading.Thread(target=model, args=(torch.ones(4),))
    thread.start()
    try:
        entered.wait()
        assert (outer(torch.ones(4)) == 4).all()
    finally:
        done.set()
        thread.join()
    assert "traced again" not in caplog.text


@pytest.mark.parametrize("backend", ["fractile", "eager"])
def test_a_first_call_inside_torch_compile(backend):
    class Layer(torch.nn.Module):
        gain = 2

        @ft.jit
        def scale(self, x):
            return x * self.gain

        def forward(self, x):
            return ft.ops.matmul(kernel(self.scale(x + 1), b=x), x) * 2

    kernel = ft.jit(lambda a, b: ft.relu(a @ b))
    compiled = torch.compile(Layer(), backend=backend)
    for size in (4, 4, 5):
        assert (compiled(torch.ones(size, size)) == 8 * size * size).all()


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: torch.tanh(x), "PyTorch's tanh cannot run inside a kernel"),
        (lambda x: torch.nn.functional.softmax(x, 0), "PyTorch's softmax cannot"),
        (lambda x: torch.cat([x, x]), "PyTorch's cat cannot"),
        (lambda x: torch.ones(2) * x, "Pass each array to the kernel"),
        (lambda x: {"y": x + 1}, "Return the values as a tuple"),
    ],
)
def test_habits_from_pytorch_are_explained(function, message):
    with pytest.raises(ft.CompileError, match=message):
        ft.jit(function)(torch.ones(2))
