"""A cached call never runs a stale kernel, and never compiles without need."""

import collections
import dataclasses
import enum
import functools
import gc
import sys
import types
import weakref

import numpy as np
import pytest

import fractile as ft
from support.checks import assert_same
from support.kernels import Config, by_views, matmul
from support.operands import ints
from support.processes import run_python


def filled(kernel, *args):
    out = np.zeros(1, np.float32)
    kernel(out, *args)
    return out[0]


def compiles(action):
    before = ft.cache_info().compiles
    action()
    return ft.cache_info().compiles - before


def test_a_repeated_call_neither_traces_nor_compiles():
    traces = []

    @ft.jit
    def kernel(x, cfg):
        traces.append(x.shape)
        x[: cfg.view[0]] = 1

    assert compiles(lambda: [kernel(ints(300), Config()) for _ in range(3)]) == 1
    assert len(traces) == 1


def test_pitches_share_one_compilation():
    def call(pitch):
        a, out = ints(11, pitch)[:, :11], np.empty((11, 11), np.float32)
        matmul(a, a, out)
        assert_same(out, a @ a)

    assert compiles(lambda: [call(pitch) for pitch in (12, 13, 64)]) == 1


def test_a_mutated_dataclass_takes_effect():
    a, out, cfg = ints(8, 8), np.empty((8, 8), np.float32), Config([4, 4])
    by_views(a, a, out, cfg)
    cfg.a_trans = True
    by_views(a, a, out, cfg)
    assert_same(out, a.T @ a)
    cfg.view[0] = 3
    assert compiles(lambda: by_views(a, a, out, cfg)) == 1
    cfg.view[0] = 4
    assert compiles(lambda: by_views(a, a, out, cfg)) == 0


def test_equal_constants_of_other_types_differ():
    kernel = ft.jit(lambda out, c: out.move(len(repr(c))))
    constants = [1, 1.0, True, "1", np.int8(1), (1,), [1], 0.0, -0.0, 2**70, -(2**70), None]
    assert [filled(kernel, c) for c in constants * 2] == [len(repr(c)) for c in constants * 2]


class Mode(enum.Enum):
    A = 1
    B = 2


@dataclasses.dataclass(slots=True)
class Slotted:
    value: object


class Plain:
    def __init__(self, value):
        self.value, self.cycle = value, self


Pair = collections.namedtuple("Pair", "value other")


@pytest.mark.parametrize(
    ("holder", "unwrap"),
    [
        (lambda x: {"k": x}, lambda c: c["k"]),
        (lambda x: collections.OrderedDict(k=x), lambda c: c["k"]),
        (lambda x: collections.deque([x]), lambda c: c[0]),
        (lambda x: Pair(x, Mode.A), lambda c: c.value),
        (lambda x: types.SimpleNamespace(value=x), lambda c: c.value),
        (Slotted, lambda c: c.value),
        (Plain, lambda c: c.value),
        (lambda x: lambda: x, lambda c: c()),
        (lambda x: functools.partial(tuple, x), lambda c: c()),
    ],
)
def test_containers_are_keyed_by_value(holder, unwrap):
    kernel = ft.jit(lambda out, c: out.move(unwrap(c)[0]))
    inner = [1]
    constant = holder(inner)
    assert filled(kernel, constant) == 1
    inner[0] = 2
    assert filled(kernel, constant) == 2
    assert compiles(lambda: filled(kernel, holder([2]))) == 0


def test_mutable_defaults():
    default = [1]
    kernel = ft.jit(lambda out, c=default: out.move(c[0]))
    assert filled(kernel) == 1
    default[0] = 2
    assert filled(kernel) == 2


def test_closure_variables():
    value = 1
    kernel = ft.jit(lambda out: out.move(value))
    assert filled(kernel) == 1
    value = 2
    assert filled(kernel) == 2


PROGRAM = """
VALUE = 1
TABLE = np.ones(3)
class Settings:
    scale = 1
    def get(self):
        return self.scale * VALUE
def helper():
    return sum(VALUE for _ in range(1))
def imported():
    from notebook import VALUE
    return VALUE
inner = ft.jit(lambda: helper())
settings = Settings()
"""


@pytest.mark.parametrize(
    ("read", "change"),
    [
        ("VALUE", "VALUE = 2"),
        ("helper()", "VALUE = 2"),
        ("helper()", "def helper(): return 2"),
        ("inner()", "VALUE = 2"),
        ("settings.get()", "VALUE = 2"),
        ("settings.get()", "settings.scale = 2"),
        ("settings.get()", "Settings.scale = 2"),
        ("Settings().get()", "Settings.get = lambda self: 2"),
        ("module.helper()", "VALUE = 2"),
        ("module.VALUE", "VALUE = 2"),
        ("getattr(module, 'VALUE')", "VALUE = 2"),
        ("imported()", "VALUE = 2"),
        ("float(TABLE[1])", "TABLE[1] = 2"),
        ("TABLE.shape[0] // 3", "TABLE = np.ones(6)"),
        ("len('x')", "len = lambda _: 2"),
    ],
)
def test_globals(read, change, monkeypatch):
    module = types.ModuleType("notebook")
    monkeypatch.setitem(sys.modules, "notebook", module)
    scope = vars(module)
    scope.update(ft=ft, np=np, module=module)
    exec(f"{PROGRAM}\n@ft.jit\ndef kernel(out): out[...] = {read}", scope)
    assert filled(scope["kernel"]) == 1
    exec(change, scope)
    assert filled(scope["kernel"]) == 2


def test_a_redefined_kernel_without_a_source_file():
    program = """
        for value in (1, 2):
            exec(f"@ft.jit\\ndef kernel(out): out[...] = {value}")
            out = np.zeros(1, np.int32)
            kernel(out)
            print(out[0])
    """
    assert run_python(program).split() == ["1", "2"]


def test_kernels_are_collected():
    scope = {"ft": ft}
    exec("@ft.jit\ndef kernel(out): out[...] = int(kernel is not None)", scope)
    assert filled(scope["kernel"]) == 1
    reference = weakref.ref(scope["kernel"])
    del scope
    gc.collect()
    assert reference() is None
