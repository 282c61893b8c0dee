"""Damaged text, records and cache files compile or get a diagnostic. Nothing crashes or hangs."""

import itertools
import json
import random

import numpy as np
import pytest

import fractile as ft
from support.checks import assert_same, reference
from support.generator import KERNELS, SEED
from support.kernels import tiled
from support.operands import ints
from support.processes import run_python
from support.records import ARGS, seconds
from support.searches import tune


@pytest.mark.parametrize("shard", range(2))
def test_text(shard, tmp_path):
    """If it fails, the mutant is left in last.mlir."""
    count = 8 * KERNELS
    compiled = run_python(
        f"""
        import faulthandler
        from support import mutator
        compiled = 0
        for text, target, args in mutator.mutants({2 * SEED + shard}, {count}):
            Path({str(tmp_path)!r}, "last.mlir").write_text(f"// {{target}}\\n{{text}}")
            faulthandler.dump_traceback_later(300, exit=True)
            compiled += mutator.attempt(text, target, args)
        print(compiled)
    """,
        timeout=300 + count,
    )
    assert count / 10 < int(compiled) < count


ODD = [None, True, -1, 0, 2**70, 1e400, "", "x", [], {}, [[]], {"m_l0": []}, {"\ud800": 1}]


def damaged(rng, value):
    if not isinstance(value, dict | list) or not value or rng.random() < 0.1:
        return rng.choice(ODD)
    copy = value.copy()
    key = rng.choice(list(copy) if isinstance(copy, dict) else range(len(copy)))
    if rng.random() < 0.2:
        del copy[key]
    else:
        copy[key] = damaged(rng, copy[key])
    return copy


def test_records(cache, cube):
    tune(tiled, *ARGS)
    (path,) = cache.glob("tuning/*.json")
    record, rng = json.loads(path.read_text()), random.Random(SEED)
    for _ in range(min(2 * KERNELS, 600)):
        mutant = damaged(rng, record)
        # The tiling is what reaches the compiler.
        if rng.random() < 0.3:
            mutant = record | {"best": damaged(rng, record["best"])}
        path.write_text(json.dumps(mutant))
        assert seconds() > 0
        assert isinstance(tiled.tune(*ARGS, budget_s=0).best, ft.Tiling)


@pytest.mark.parametrize("target", ["cpu", "cube"])
def test_each_field_of_a_record_with_odd_values(target, cache):
    def layer(a):
        return a @ a, a + a

    a = ints(32, 32, dtype=np.float16)
    with ft.target(target):
        fields = ft.jit(layer).tune(a, budget_s=0).trials[0].tiling
        (path,) = cache.glob("tuning/*.json")
        record = json.loads(path.read_text())
        for name, value in itertools.product(fields, [0, -16, 7, 2**62, True, "x", "\ud800"]):
            path.write_text(json.dumps(record | {"best": {**fields, name: value}}))
            kernel = ft.jit(layer)
            kernel.tune(a, budget_s=0)
            assert_same(kernel(a)[0], reference(a, a).astype(a.dtype))


def test_cache_files(cache):
    hits = run_python(f"""
        import random
        from fractile._cache import programs
        rng, a = random.Random({SEED}), ints(5, 5)
        def call():
            programs._programs.clear()
            assert_same(ft.jit(lambda a: a @ a)(a), reference(a, a))
        call()
        (path,) = Path({str(cache)!r}).glob("code/*/*")
        for _ in range({min(KERNELS, 600)}):
            data = bytearray(path.read_bytes())
            at = rng.choice([rng.randrange(64), rng.randrange(len(data))])
            data[at : at + rng.choice([1, 1, 8, 10**6])] = [data[at] ^ 1] * rng.randint(1, 2)
            path.write_bytes(data)
            call()
        print(ft.cache_info().disk_hits)
    """)
    assert hits == "0"
