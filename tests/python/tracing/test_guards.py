"""Whatever a trace read, a change to it takes effect; and what it did not read costs nothing."""

import cProfile
import sys
import types

import numpy as np
import pytest
import torch

import fractile as ft
from fractile._guards.reads import Reads

PRELUDE = """
import collections, contextvars, ctypes, dataclasses, enum, functools, itertools, logging, math
import operator, os, random, sys, threading, time, types, weakref
import numpy as np, torch
import fractile as ft
GAIN = 2
def given(): return None
"""


class Program:
    """A module with a kernel that writes ``read``. Its ``c`` is what ``given()`` gives."""

    def __init__(self, setup, read, monkeypatch):
        module = types.ModuleType("notebook")
        monkeypatch.setitem(sys.modules, "notebook", module)
        monkeypatch.setenv("FRACTILE_TEST_GAIN", "2")
        self.scope, self.traces = vars(module), 0
        self.run(f"{PRELUDE}{setup}\n@ft.jit\ndef kernel(out, c): out[...] = {read}")

        def counted(*arguments):
            self.traces += 1
            return Reads(*arguments)

        monkeypatch.setattr("fractile._jit.kernel.Reads", counted)

    def run(self, source):
        exec(source, self.scope)

    def __call__(self):
        self.scope["kernel"](out := np.zeros(1, np.float32), self.scope["given"]())
        return out[0]

    def is_cached(self):
        before = self.traces
        self()
        return self.traces == before


def case(setup, read, change="GAIN = 3"):
    return pytest.param(setup, read, change, id=f"{read}, {change}".replace("\n", " "))


GUARDED = [
    case("class W:\n def __matmul__(s, x): return x * GAIN\ngiven = W", "c @ 1"),
    case("class W:\n def __len__(s): return GAIN", "len(W())"),
    case(
        "@dataclasses.dataclass\nclass D:\n g: int = 1\n def __post_init__(s): s.g *= GAIN", "D().g"
    ),
    case("@functools.singledispatch\ndef f(k): ...\nf.register(int, lambda k: GAIN)", "f(1)"),
    case("@dataclasses.dataclass\nclass D: g: int = 2\ngiven = lambda: D", "c.g", "D.g = 3"),
    case("class A: g = 2\nclass B(A): pass\ngiven = B", "c.g", "B.g = 3"),
    case("class A: g = [2]\nclass B(A): pass\ngiven = B", "c.g[0]", "A.g[0] = 3"),
    case("class A: pass\ngiven = A", "2 if c else 3", "A.__bool__ = lambda s: False"),
    case("class A: pass\na = A()", "getattr(a, 'g', 2)", "a.g = 3"),
    case("class A: fast = 2\ngiven = lambda: 'st'", "getattr(A, 'fa' + c)", "A.fast = 3"),
    case("class A: pass\na = A(); a.xy = 2", "getattr(a, 'x' + chr(121))", "a.xy = 3"),
    case("class A: pass\na = A(); a.g = 2", "sum(vars(a).values())", "a.g = 3"),
    case("class A: pass\na = A(); a.g = 2; F = '{0.g}'", "int(F.format(a))", "a.g = 3"),
    case("class A: pass\na = A(); a.g = 2; get = operator.attrgetter('g')", "get(a)", "a.g = 3"),
    case("class A: pass\na = A(); a.g = 2; get = getattr", "get(a, 'g')", "a.g = 3"),
    case(
        "class A:\n __match_args__ = ('g',)\na = A(); a.g = 2\n"
        "def f():\n match a:\n  case A(n): return n",
        "f()",
        "a.g = 3",
    ),
    case(
        "class A:\n def __getattr__(s, n): return s.__dict__['_' + n]\na = A(); a._g = 2",
        "a.g",
        "a._g = 3",
    ),
    case("def f(): ...\nf.g = 2\ngiven = lambda: f", "c.g", "f.g = 3"),
    case("def f(n=2): return n", "f()", "f.__defaults__ = (3,)"),
    case("def f(): return 2", "f()", "f.__code__ = (lambda: 3).__code__"),
    case("k = ft.jit(lambda: 1)", "getattr(k, 'g', 2)", "k.g = 3"),
    case("D = dataclasses.make_dataclass('D', ['g']); d = D(2)", "d.g", "d.g = 3"),
    case("D = dataclasses.make_dataclass('D', ['g']); d = D(2); given = lambda: d", "c.g", "d.g=3"),
    case("T = type('T', (), {'__module__': 'numpy', 'g': 2})", "T.g", "T.g = 3"),
    case("class S: __slots__ = ('g',)\ns = S(); s.g = 2", "s.g", "s.g = 3"),
    case("local = threading.local(); local.g = 2", "local.g", "local.g = 3"),
    case("v = contextvars.ContextVar('v', default=2)", "v.get()", "v.set(3)"),
    case("class C(ctypes.Structure): _fields_ = [('g', ctypes.c_int)]\ns = C(2)", "s.g", "s.g = 3"),
    case("n = ctypes.c_double(2); given = lambda: n", "c.value", "n.value = 3"),
    case("class E(enum.Enum): A = [2]", "E.A.value[0]", "E.A.value[0] = 3"),
    case("class A: g = 2\na = A(); r = weakref.ref(a)", "r().g", "a.g = 3"),
    case(
        "d = collections.defaultdict(lambda: 2)",
        "d.default_factory()",
        "d.default_factory = lambda: 3",
    ),
    case("d = {'g': 2}; p = types.MappingProxyType(d)", "p['g']", "d['g'] = 3"),
    case("@functools.cache\ndef f(): return [2]", "f()[0]", "f()[0] = 3"),
    case(
        "@functools.lru_cache\ndef f(): return GAIN\nf()", "f()", "GAIN = 3; f.cache_clear(); f()"
    ),
    case("class A: pass\na, b = A(), A(); given = lambda: a", "2 + (c is b)", "a = b"),
    case("class A: pass\na, b = A(), A(); T = {a: 2, b: 3}; given = lambda: a", "T[c]", "a = b"),
    case("def f(): return globals()['GA' + 'IN'.strip()]", "f()"),
    case("", "eval('GAIN')"),
    case("", "int(os.environ['FRACTILE_TEST_GAIN'])", "os.environ['FRACTILE_TEST_GAIN'] = '3'"),
    case("", "int(os.getenv('FRACTILE_TEST_GAIN'))", "os.environ['FRACTILE_TEST_GAIN'] = '3'"),
    case("t = torch.tensor([2.0], dtype=torch.float64)", "float(t[0])", "t[0] = 3"),
    case("log = logging.Logger('own', 2)", "log.getEffectiveLevel()", "log.setLevel(3)"),
    case(
        "m = torch.nn.Sequential(torch.nn.Linear(1, 1))\n"
        "m[0].bias.data.fill_(2); given = lambda: m",
        "c[0].bias.item()",
        "m[0].bias.data.fill_(3)",
    ),
    case(
        "class M(torch.nn.Module):\n def forward(s, x): return x * s.g\nm = M(); m.g = 2",
        "m(1)",
        "m.g = 3",
    ),
    case("", "GAIN + 0 * float(np.finfo(np.float32).eps) * math.sqrt(np.prod([1, 2]))"),
    case(
        "@dataclasses.dataclass\nclass D: g: int; h: int\nd = D(2, 0)",
        "dataclasses.replace(d, h=1).g",
        "d.g = 3",
    ),
    case(
        "log = logging.getLogger('own')",
        "log.warning('%s', GAIN) or print(GAIN, file=sys.stderr) or GAIN",
    ),
    case(
        "seen = []\ncalls = 0\ndef f():\n global calls; calls += 1; seen.append(1); return GAIN",
        "f()",
    ),
    case("memo = {}\ndef f(): return memo.setdefault(GAIN, GAIN)", "f()"),
    case("", "GAIN + 0 * np.random.default_rng(0).random()"),
    case("", "GAIN if GAIN else time.time()"),
]


@pytest.mark.parametrize(("setup", "read", "change"), GUARDED)
def test_a_change_takes_effect_and_nothing_else_traces(setup, read, change, monkeypatch):
    program = Program(setup, read, monkeypatch)
    assert program() == 2 and program.is_cached()
    program.run(change)
    assert program() == 3 and program.is_cached()


UNGUARDED = [
    case(
        "open('gain', 'w').write('2')", "int(open('gain').read())", "open('gain', 'w').write('3')"
    ),
    case("", "2 + os.path.exists('flag')", "open('flag', 'w').close()"),
    case("", "2 + sum(map(os.access, ['flag'], [0]))", "open('flag', 'w').close()"),
    case("big = np.full(2**20, 2)", "int(big[5])", "big[5] = 3"),
    case("n = ctypes.c_int(2); p = ctypes.pointer(n)", "p[0]", "n.value = 3"),
    case("", "sys.modules['notebook'].GAIN"),
    case("ft.set_num_threads(2)", "ft.get_num_threads()", "ft.set_num_threads(3)"),
    case(
        "def make():\n n = [2]\n return n, np.frompyfunc(lambda _: n[0], 1, 1)\nn, f = make()",
        "f(0)",
        "n[0] = 3",
    ),
]


@pytest.mark.parametrize(("setup", "read", "change"), UNGUARDED)
@pytest.mark.usefixtures("set_threads")
def test_what_no_guard_covers_is_traced_again(setup, read, change, monkeypatch, tmp_path, caplog):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("fractile._types.logs._reported", set())
    program = Program(setup, read, monkeypatch)
    assert program() == program() == 2
    program.run(change)
    assert program() == 3
    assert caplog.text.count("is traced again at each call") == 1


@pytest.mark.parametrize(
    ("setup", "read"),
    [
        ("rng = np.random.default_rng(0)", "rng.random()"),
        ("", "random.random()"),
        ("", "np.random.rand()"),
        ("steps = itertools.count()", "next(steps)"),
        (
            "class A:\n n = 0\n def step(s): s.n += 1; return s.n\na = A(); given = lambda: a",
            "c.step()",
        ),
        ("class A: n = 0\ndef f(): A.n += 1; return A.n", "f()"),
        ("n = np.zeros(1)\ndef f(): n[0] += 1; return float(n[0])", "f()"),
        ("seen = []\ndef f(): seen.append(1); return len(seen)", "f()"),
    ],
)
def test_a_draw_or_a_count_raises(setup, read, monkeypatch):
    program = Program(setup, read, monkeypatch)
    for _ in range(2):
        with pytest.raises(ft.CompileError, match=r"(?s)which it also reads.*ft\.Scalar"):
            program()


def test_a_count_that_matters_only_late_raises_then(monkeypatch):
    program = Program("def f():\n global GAIN; GAIN += 1; return GAIN > 7", "int(f())", monkeypatch)
    assert [program() for _ in range(4)] == [0] * 4
    for _ in range(3):
        with pytest.raises(ft.CompileError, match="changes 'GAIN'"):
            program()


def test_a_method_of_a_large_module_reads_no_weights(monkeypatch):
    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = torch.nn.ModuleList(torch.nn.Linear(600, 600) for _ in range(3))
            self.table, self.scale, self.steps = np.zeros(2**20), 2.0, 0

        @ft.jit
        def forward(self, x):
            has_bias = self.layers[0].bias is not None
            return x * self.scale * self.layers[1].weight.shape[0] * has_bias

    model, x = Model(), np.ones(1, np.float32)
    assert model(x) == 1200
    model.scale = 3.0
    assert model(x) == 1800
    model.steps += 1
    for name in ("_hooks.read_tensor", "_jit.kernel.Reads"):
        monkeypatch.setattr(f"fractile.{name}", None)
    assert model(x) == 1800


def test_relative_imports_and_modules_named_as_a_library(tmp_path, monkeypatch):
    (tmp_path / "json").mkdir()
    (tmp_path / "json/__init__.py").write_text("def read():\n from . import own\n return own.GAIN")
    (tmp_path / "json/own.py").write_text("GAIN = 2")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "json")
    import json

    kernel = ft.jit(lambda x: x * json.read())
    assert kernel(np.ones(1, np.float32)) == 2
    sys.modules.pop("json.own").GAIN = 3
    sys.modules["json.own"] = json.own
    assert kernel(np.ones(1, np.float32)) == 3
    del sys.modules["json.own"]


def test_a_class_body_reads_a_closure():
    gain = 2

    @ft.jit
    def kernel(x):
        class Local:
            own = gain

        return x * Local.own

    assert kernel(np.ones(1, np.float32)) == 2
    gain = 3
    assert kernel(np.ones(1, np.float32)) == 3


def test_a_profiler_goes_on_through_a_trace():
    def helper():
        return 2

    with cProfile.Profile() as profile:
        ft.jit(lambda x: x * helper())(np.ones(1, np.float32))
        helper()
    assert [e.callcount for e in profile.getstats() if e.code is helper.__code__] == [2]
