"""Calls of every op that the back end lowers, on awkward operands, and their comparison with eager.

``python -m support.eager_sweep``, in tests/python, tries them all. ``test_torch_agreement.py``
tries a part.
"""

import itertools
import logging
import math
import sys
import warnings
from typing import NamedTuple

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn import functional

from fractile._torch.backend import CompiledGraph

F32, F16, BF16 = FLOATS = torch.float32, torch.float16, torch.bfloat16
DTYPES = (*FLOATS, torch.bool, torch.uint8, torch.int64)
NUMBERS = (0, True, 3, -0.0, 1000.3, 1e-8, 70000, 2**63, -1e39, math.inf, math.nan)
FACTORS = (0, 1e-50, True, 0.5, 70000, 1e39, math.inf, math.nan)
ODD = (0.0, -0.0, 1.0, -1000.5, -60000.0, 2.5, math.inf, -math.inf, math.nan)
TOLERANCES = {F32: 2e-5, F16: 4e-3, BF16: 3e-2}


class T(NamedTuple):
    """Stands for a tensor. An odd one holds infinities, NaN, and integers past a half's range."""

    dtype: torch.dtype
    shape: tuple = (9, 9)
    is_odd: bool = True

    def __repr__(self):
        return f"{'odd ' * self.is_odd}{str(self.dtype).removeprefix('torch.')}{list(self.shape)}"

    def make(self, place):
        count, random = math.prod(self.shape), torch.Generator().manual_seed(place)
        if not self.is_odd:
            return torch.randint(4, self.shape, generator=random).to(self.dtype)
        pool = torch.tensor(ODD if self.dtype in FLOATS else (0, 1, 0, -2, 2049, 70000, 5, 0, 255))
        if not self.shape:
            return torch.tensor(70000.3 if self.dtype in FLOATS else 70000).to(self.dtype)
        # Two operands of 9 by 9 meet in every pair of values, and the second is column-major.
        x = pool[torch.arange(count) % 9].to(self.dtype)
        if place % 2:
            return x.view(self.shape[::-1]).permute(*reversed(range(len(self.shape))))
        return x.view(self.shape)


def tame(dtype, *shape):
    return T(dtype, shape, False)


class Call:
    def __init__(self, function, *args, **kwargs):
        self.function, self.args, self.kwargs = function, args, kwargs

    def __repr__(self):
        return f"{self.function.__name__}{self.args} {self.kwargs}"

    def tensors(self):
        return [x.make(place) for place, x in enumerate(x for x in self.args if isinstance(x, T))]

    def __call__(self, *tensors):
        rest = iter(tensors)
        args = [next(rest) if isinstance(x, T) else x for x in self.args]
        return self.function(*args, **self.kwargs)


def unary():
    names = "abs erf exp log neg reciprocal relu rsqrt sigmoid sqrt tanh clone"
    activations = "silu gelu hardsigmoid hardswish relu6 leaky_relu"
    for dtype in DTYPES:
        x = T(dtype)
        yield from (Call(getattr(torch, name), x) for name in names.split())
        yield from (Call(getattr(functional, name), x) for name in activations.split())
        yield Call(functional.gelu, x, approximate="tanh")
        yield from (Call(torch.pow, x, n) for n in (2, 2.0, 3.0, 0.5, -0.5, -1, -1.0))
        yield from (Call(torch.Tensor.to, x, other) for other in FLOATS)


def binary():
    functions = torch.add, torch.sub, torch.mul, torch.div, torch.maximum, torch.minimum
    for function, a, b in itertools.product(functions, DTYPES, DTYPES):
        for shapes in [((9, 9), (9, 9)), ((9, 9), ()), ((), (9, 9)), ((), ())]:
            yield Call(function, *map(T, (a, b), shapes))
    for a, b, factor in itertools.product(FLOATS, DTYPES, FACTORS):
        yield Call(torch.add, T(a), T(b), alpha=factor)


def numbers():
    functions = torch.add, torch.sub, torch.rsub, torch.mul, torch.div, torch.clamp, torch.clamp_min
    for dtype, number in itertools.product(DTYPES, NUMBERS):
        x, mask = T(dtype), T(torch.bool)
        yield from (Call(function, x, number) for function in (*functions, functional.leaky_relu))
        yield from (Call(function, number, x) for function in (torch.mul, torch.div, torch.sub))
        yield from (Call(f, x, 2.5, alpha=number) for f in (torch.add, torch.rsub))
        yield from (Call(f, x, 2, number) for f in (torch.clamp, functional.hardtanh))
        yield Call(torch.masked_fill, x, mask, number)
        yield Call(torch.where, mask, x, number)


def choices():
    for mask, a, b in itertools.product((torch.bool, torch.uint8, F32), DTYPES, DTYPES):
        yield from (Call(torch.where, T(mask), T(a), T(b, shape)) for shape in [(9, 9), ()])
    for mask, dtype, shape in itertools.product(DTYPES, FLOATS, [(9,), (), (2, 9, 9)]):
        yield Call(torch.masked_fill, T(dtype), T(mask, shape), 2)


def reductions():
    for dtype, shape in itertools.product(DTYPES, [(9, 9), (9, 1), ()]):
        for function, dim in itertools.product(
            (torch.sum, torch.mean), ([], None, 0, -1, [0, 0], 2)
        ):
            yield from (Call(function, T(dtype, shape), dim, keep) for keep in (False, True))
        for dim in (0, -1, 2):
            yield Call(torch.softmax, T(dtype, shape), dim)
            yield Call(torch._softmax, T(dtype, shape), dim, True)


def products():
    for a, b in itertools.product((*DTYPES, torch.int8), repeat=2):
        yield Call(torch.mm, T(a), T(b))
        yield Call(torch.bmm, tame(a, 2, 3, 4), tame(b, 2, 4, 5))
        yield Call(torch.addmm, tame(a, 5), tame(b, 3, 4), tame(b, 4, 5))
        yield Call(torch.baddbmm, tame(a, 5), tame(b, 2, 3, 4), tame(b, 2, 4, 5))
        yield Call(functional.linear, tame(a, 2, 3, 4), tame(b, 5, 4), tame(a, 5))
    for dtype, factor, name in itertools.product(FLOATS, FACTORS, ("alpha", "beta")):
        for function, batch in [(torch.addmm, ()), (torch.baddbmm, (2,))]:
            odd, plain = T(dtype, (*batch, 9, 9)), tame(dtype, *batch, 9, 9)
            yield Call(function, odd, plain, plain, **{name: factor})
            yield Call(function, plain, odd, plain, **{name: factor})
    for shape, beta in itertools.product([(), (3, 1), (4,), (2, 3, 5), (1, 3, 5)], (0, 1)):
        yield Call(torch.addmm, tame(F32, *shape), tame(F32, 3, 4), tame(F32, 4, 5), beta=beta)
        yield Call(torch.addmm, tame(F32, *shape), tame(F32, 1, 4), tame(F32, 4, 1), beta=beta)


def images():
    for a, b in itertools.product(DTYPES, repeat=2):
        yield Call(torch.conv2d, tame(a, 1, 2, 5, 5), tame(b, 3, 2, 2, 2))
        yield Call(torch.conv1d, tame(a, 1, 2, 5), tame(a, 3, 2, 2), tame(b, 3))
    x, w = tame(F32, 1, 2, 5, 5), tame(F32, 4, 2, 2, 2)
    yield from (Call(torch.conv2d, x, w, tame(F32, *s)) for s in [(1,), (), (4, 1), (3,)])
    for name, n in itertools.product(("stride", "padding", "dilation", "groups"), (-1, 0, 2, 5)):
        yield Call(torch.conv2d, x, w, **{name: n})
    for dtype in DTYPES:
        yield Call(functional.max_pool2d, T(dtype, (2, 9, 9)), 2)
    for name, n in itertools.product(("stride", "padding", "dilation"), (-1, 0, 1, 2, 9)):
        yield Call(functional.max_pool2d, T(F32, (2, 9, 9)), 2, **{name: n}, ceil_mode=True)


def norms():
    def batch_norm(x, weight, mean, var, eps=1e-5):
        return torch._native_batch_norm_legit_no_training(x, weight, None, mean, var, 0.1, eps)[0]

    for a, b, c in itertools.product(DTYPES[:4], repeat=3):
        yield Call(torch.layer_norm, tame(a, 3, 4), [4], tame(b, 4), tame(c, 4))
        yield Call(batch_norm, tame(a, 3, 4), tame(b, 4), tame(c, 4), tame(c, 4))
    for dtype, eps in itertools.product(FLOATS, (0, 1e-50, -1, 1e-5, math.inf, math.nan)):
        for x in (T(dtype), tame(dtype, 9, 9), tame(dtype, 9, 1)):
            yield Call(torch.layer_norm, x, x.shape[1:], eps=eps)
            yield Call(batch_norm, x, *[tame(dtype, x.shape[1])] * 3, eps)
    for shape in [(1,), (1, 4)]:
        yield Call(torch.layer_norm, tame(F32, 3, 4), [4], tame(F32, *shape))


def attention():
    attend = functional.scaled_dot_product_attention
    for a, b in itertools.product(DTYPES, repeat=2):
        q, other = tame(a, 1, 2, 9, 4), tame(b, 1, 2, 9, 4)
        yield from (
            Call(attend, q, *rest) for rest in [(other, q), (q, other), (q, q, tame(b, 9, 9))]
        )
    for dtype, causal in itertools.product(FLOATS, (False, True)):
        q, odd = tame(dtype, 1, 2, 9, 4), T(dtype, (1, 2, 9, 4))
        yield from (Call(attend, q, q, q, is_causal=causal, scale=n) for n in (0, -1, 2, math.inf))
        yield from (Call(attend, q, q, q, m, is_causal=causal) for m in (T(dtype), T(torch.bool)))
        # In halves, eager may give 0 for a causal row of NaN, which no kernel should copy.
        for operands in [(q, odd, q), (q, q, odd)] + [(odd, q, q)] * (dtype is F32 or not causal):
            yield Call(attend, *operands, is_causal=causal)


FAMILIES = [unary, binary, numbers, choices, reductions, products, images, norms, attention]


def lowered(call, tensors):
    """As the back end compiles it. None if it takes no op, or if fake tensors refuse the call too.

    Dynamo would take far longer.
    """
    try:
        module = make_fx(lambda *xs: call(*xs), tracing_mode="fake")(*tensors)
    except Exception:
        return None
    graph = CompiledGraph(module)
    return graph if graph.calls else None


def compare(call):
    """Raises where a kernel and eager disagree, and tells whether there was a kernel."""
    tensors = call.tensors()
    if (graph := lowered(call, tensors)) is None:
        return False
    try:
        expected = call(*tensors)
    except Exception as refusal:
        with pytest.raises(type(refusal)):
            graph(list(tensors))
    else:
        near = TOLERANCES.get(expected.dtype, 0)
        actual = graph(list(tensors))
        torch.testing.assert_close(actual, expected, rtol=near, atol=near, equal_nan=True)
    return not any(own.problem for own in graph.calls)


def sweep(calls):
    """Gives how many calls became kernels, and the disagreements."""
    kernels, faults = 0, []
    for call in calls:
        try:
            with warnings.catch_warnings(action="ignore"):
                kernels += compare(call)
        except (Exception, pytest.fail.Exception) as fault:
            faults.append(f"{call}: {' '.join(str(fault).split())}")
    return kernels, faults


if __name__ == "__main__":
    logging.disable()  # Fake tensors log each refusal.
    status = 0
    for family in FAMILIES:
        if family.__name__ in sys.argv[1:] or not sys.argv[1:]:
            kernels, faults = sweep(calls := list(family()))
            print(f"{family.__name__}: {len(calls)} calls, {kernels} kernels", *faults, sep="\n")
            status |= bool(faults)
    sys.exit(status)
