"""A model as a library, a header and a file of weights."""

import shutil
import subprocess

import pytest
import safetensors.torch
import torch

import fractile as ft
from support import TESTS
from support.damage import DAMAGE
from support.models import MEMORY_EXAMPLE, Function, Memory, assert_matches
from support.processes import run_python

X, TOKEN = torch.full((2, 3), 5.0), torch.tensor(1)


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    ft.compile_model(Memory(), **MEMORY_EXAMPLE).export(folder / "memory.so")
    return folder


@pytest.fixture
def folder(exported, tmp_path):
    return shutil.copytree(exported, tmp_path / "copy")


def test_it_loads_without_torch_or_a_compiler(folder):
    program = f"""
        import os, sys, numpy as np
        os.environ["PATH"] = ""
        import fractile as ft
        first, second = (ft.load({str(folder / "memory.so")!r}) for _ in range(2))
        x, token = np.full((2, 3), 5, np.float32), np.array(1)
        first(x, token)
        print(first(x, token=token).sum.tolist(), second(x, token)["used"])
        is_timed = first.profile(x, token).seconds > 0
        print("torch" in sys.modules, ft.cache_info().compiles, is_timed)
    """
    assert run_python(program, prelude=False) == "[25.0, 26.0, 27.0] 2\nFalse 0 True"
    weights = safetensors.torch.load_file(folder / "memory.safetensors")
    assert any("table" in name and torch.equal(x, Memory().table) for name, x in weights.items())


def test_sessions_in_c_share_the_weights(folder):
    shutil.copy(TESTS / "support/programs/sessions.c", folder)
    build = "cc -std=c11 -Wall -Wextra -Werror sessions.c ./memory.so -o main && ./main"
    printed = subprocess.run(
        build, shell=True, cwd=folder, check=True, capture_output=True, text=True
    )
    assert printed.stdout.split() == ["17", "25", "17", "33", "refused", "17"]


@pytest.mark.parametrize("damage", ["empty", "halve", "flip", "delete", "pipe", "last", "other"])
def test_bad_weights_are_refused(folder, damage):
    path = folder / "memory.safetensors"
    if damage == "other":
        (other := Memory()).table.data += 1
        ft.compile_model(other, **MEMORY_EXAMPLE).export(folder / "other.so")
        (folder / "other.safetensors").replace(path)
    elif damage == "last":
        path.write_bytes(path.read_bytes()[:-1] + b"\x55")
    else:
        DAMAGE[damage](path)
    with pytest.raises(ft.ArgumentError, match=r"cannot use the weights .*memory\.safetensors"):
        ft.load(folder / "memory.so")


def test_it_replaces_only_an_earlier_export(folder):
    model, loaded = ft.compile_model(Memory(), **MEMORY_EXAMPLE), ft.load(folder / "memory.so")
    model.export(folder / "memory.so")
    assert_matches(dict(loaded(X, TOKEN)), model(X, TOKEN))
    safetensors.torch.save_file({"mine": X}, folder / "model.safetensors")
    with pytest.raises(ft.ArgumentError, match="not an earlier export"):
        model.export(folder / "model.so")
    assert not (folder / "model.h").exists()


@pytest.mark.parametrize(
    ("name", "dtype"), [("cpu", torch.float64), ("cpu", torch.bfloat16), ("cube", torch.float16)]
)
def test_packed_and_quantised_weights(tmp_path, name, dtype):
    layers = (torch.nn.Linear(32, 32) for _ in range(2))
    module, x = (
        Function(lambda a, b, x: b(a(x).relu()), *layers).to(dtype),
        torch.randn(3, 32).to(dtype),
    )
    with ft.target(name):
        model = ft.compile_model(module, [x], quantize={"layers.0": {"bits": 8}}.get)
    model.export(tmp_path / "lib layers.so")
    assert torch.equal(ft.load(tmp_path / "lib layers.so")(x), model(x))
    assert_matches(model(x), module(x), 3e-2)
