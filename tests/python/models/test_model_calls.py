"""What a compiled model takes, gives, keeps and refuses."""

import collections
import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch import nn

import fractile as ft
from support.models import MEMORY_EXAMPLE, Function, Memory, assert_matches

X, TOKEN = torch.full((2, 3), 5.0), torch.tensor(1)
AUTO = torch.export.Dim.AUTO


@pytest.fixture(autouse=True)
def inference():
    with torch.no_grad():
        yield


def test_state_lasts_until_it_is_reset(kind):
    model, module = ft.compile_model(compiled := Memory(), **MEMORY_EXAMPLE), Memory()
    for x in (X, X[:1] * 2, X * 3):
        assert_matches(model(x, TOKEN), module(x, TOKEN))
    assert compiled.used == 0 and (compiled.rows == 1).all()
    model.reset()
    assert_matches(model(token=TOKEN, x=X), Memory()(X, TOKEN))


BAD_CALLS = {
    "a shape": ((torch.ones(2, 4), TOKEN), ft.ArgumentError, "'x'"),
    "a rank": ((X[0], TOKEN), ft.ArgumentError, "'x'"),
    "a dtype": ((X.double(), TOKEN), ft.ArgumentError, "'x'.*float64"),
    "a list": ((X.tolist(), TOKEN), ft.ArgumentError, "'x' must be a NumPy array"),
    "a size out of range": ((torch.ones(7, 3), TOKEN), ft.ArgumentError, "axis 0 of 'x' is 7"),
    "too few": ((X,), TypeError, r"compiled for the arguments \(x, token\)"),
    "past the cache": ((torch.ones(5, 3), TOKEN), ft.ExecutionError, "index 6 .* range"),
    "after a write": ((X, torch.tensor(4)), ft.ExecutionError, "index 4 .* range"),
}


def test_a_call_that_fails_leaves_the_state_whole(kind):
    model, module = ft.compile_model(Memory(), **MEMORY_EXAMPLE), Memory()
    model(X, TOKEN), module(X, TOKEN)
    for args, error, message in BAD_CALLS.values():
        with pytest.raises(error, match=message):
            model(*args)
    assert_matches(model(X[:1], TOKEN), module(X[:1], TOKEN))


def test_threads_take_turns_with_state():
    model = ft.compile_model(Memory(), **MEMORY_EXAMPLE)
    with ThreadPoolExecutor(3) as pool:
        for _ in range(50):
            model.reset()
            results = list(pool.map(lambda _: model(X[:1], TOKEN), range(6)))
            found = sorted((own["used"].item(), own["sum"][0].item()) for own in results)
            assert found == [(n, 9 + 4 * n) for n in range(1, 7)]


def test_arrays_of_any_strides_and_a_snapshot_of_the_weights():
    module = nn.Linear(3, 2)
    model, expected = (
        ft.compile_model(module, (np.ones((4, 3), np.float32),)),
        module(x := torch.randn(4, 3)),
    )
    module.weight.zero_()
    for given in (x.numpy(), np.asfortranarray(x), np.repeat(x.numpy(), 2, 1)[:, ::2]):
        assert_matches(torch.from_numpy(model(given)), expected)
    with torch.enable_grad(), pytest.raises(RuntimeError, match="no gradient"):
        model(x.requires_grad_()).sum().backward()


Pair = collections.namedtuple("Pair", "low high")


class Nested(nn.Module):
    def forward(self, pair, extras, count, scale=2.0, missing=None):
        extras["total"].add_(1)
        return [pair.low[:count] * scale, None], pair.high, pair.high, count + 1, "text"


def test_containers_numbers_constants_and_written_inputs():
    args = Pair(torch.ones(5), torch.zeros(2)), {"total": torch.zeros(2)}, 3
    shapes = {
        "pair": Pair(None, None),
        "extras": {"total": None},
        "count": torch.export.Dim.DYNAMIC,
        "scale": None,
    }
    model = ft.compile_model(Nested(), args, {"scale": 0.5}, dynamic_shapes=shapes)
    total = torch.zeros(2)
    (part, nothing), high, _, count, text = model(args[0], {"total": total}, 4)
    assert (part.tolist(), nothing, count, text) == ([0.5] * 4, None, 5, "text")
    assert total.tolist() == [1, 1] and high.data_ptr() != args[0].high.data_ptr()
    with pytest.raises(ft.ArgumentError, match=r"'scale' was compiled in as 0\.5"):
        model(*args, 2.0)
    with pytest.raises(ft.ArgumentError, match="'extras' must be a dict of"):
        model(args[0], {}, 3)
    with pytest.raises(ft.ArgumentError, match="'count' is 6"):
        model(*args[:2], 6)


@pytest.mark.parametrize(
    ("function", "good", "bad"),
    [
        (lambda x: x + 1 if x.shape[0] == 1 else x * 2, 5, 1),
        (lambda x: x + 1 if x.shape[0] % 2 else x * 2, 6, 5),
        (lambda x: x[1] + x, 2, 1),
        (lambda x: x[-1] * 2, 1, 0),
        (lambda x: x.squeeze() * 2, 2, 1),
    ],
)
def test_a_size_that_takes_another_branch_is_refused(function, good, bad):
    model = ft.compile_model(
        Function(function), [torch.ones(4)], dynamic_shapes={"inputs": ({0: AUTO},)}
    )
    assert_matches(model(x := torch.randn(good)), function(x))
    with pytest.raises(ft.ArgumentError, match=f"is {bad}, "):
        model(torch.ones(bad))


class Cached(nn.Module):
    def __init__(self, counts_in_python):
        super().__init__()
        self.register_buffer("total", torch.zeros(()))
        self.calls, self.step = 0, counts_in_python

    def forward(self, x):
        self.calls += self.step
        self.total += x.sum()
        return x.sum() + self.calls if x.shape[0] > 1 else self.total + 0


def test_what_export_cannot_see_is_refused():
    with pytest.raises(ft.CompileError, match=r"(?s)over two calls.*in buffers"):
        ft.compile_model(Cached(True), [torch.zeros(3)])
    model = ft.compile_model(Cached(False), [torch.zeros(3)], dynamic_shapes=[{0: AUTO}])
    with pytest.raises(ft.ArgumentError, match="below 2"):
        model(torch.ones(1))


def test_arguments_that_are_one_tensor():
    model = ft.compile_model(Function(lambda a, b: a.add_(1) - 2 * b), (X.clone(),) * 2)
    assert (model(X.clone(), X * 0) == 6).all()
    with pytest.raises(ft.ArgumentError, match="shares memory"):
        model(*(X.clone(),) * 2)


def test_a_saved_and_functional_program_keeps_its_state_and_its_guards():
    program = torch.export.export(Memory(), **MEMORY_EXAMPLE).run_decompositions()
    model, module = ft.compile_model(program), Memory()
    for _ in range(2):
        assert_matches(model(X, TOKEN), module(X, TOKEN))
    branching = Function(lambda x: x + 1 if x.shape[0] % 3 else x * 2)
    program = torch.export.export(
        branching, (torch.ones(4),), dynamic_shapes={"inputs": ({0: AUTO},)}
    )
    torch.export.save(program, file := io.BytesIO())
    with pytest.raises(ft.ArgumentError, match="is 6, "):
        ft.compile_model(torch.export.load(file))(torch.ones(6))


def test_all_that_cannot_be_compiled_is_listed():
    layers = (
        Function(torch.lgamma),
        Function(lambda x: x[x > 0].sum()),
        nn.Dropout(),
        Function(torch.lgamma),
    )
    with pytest.raises(ft.CompileError) as caught:
        ft.compile_model(nn.Sequential(*layers), [X])
    for line in (
        "lgamma, in 0, 3: it has no lowering",
        "index, in 1: a size",
        "dropout, in 2: .*eval",
    ):
        assert caught.match(line)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"model": torch.relu, "args": [X]}, "takes an nn.Module"),
        ({"args": X}, r"write \(x,\)"),
        ({"args": [X], "quantize": 4}, "'quantize' gives 4"),
        ({"args": [X], "quantize": {"bits": 3}}, "cannot quantise.*'bits' must be 8 or 4"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(ft.ArgumentError, match=message):
        ft.compile_model(**{"model": nn.Linear(3, 2)} | arguments)


def test_a_branch_for_one_token_that_reads_earlier_positions_is_refused():
    class Sums(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("seen", torch.zeros(8))

        def forward(self, x, at):
            self.seen[at] = x
            if x.shape[0] > 1:
                return x.cumsum(0)
            return (self.seen * (torch.arange(8) <= at)).sum()[None]

    length = {0: torch.export.Dim.AUTO}
    model = ft.compile_model(
        Sums(), (torch.ones(3), torch.arange(3)), dynamic_shapes=(length, length)
    )
    assert model(torch.ones(3), torch.arange(3)).tolist() == [1, 2, 3]
    with pytest.raises(ft.ArgumentError, match="is 1"):
        model(torch.ones(1), torch.tensor([3]))
