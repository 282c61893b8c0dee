"""Kernels and compiled kernels go to other processes."""

import copy
import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest

import fractile as ft
from support.checks import assert_same
from support.kernels import matmul
from support.operands import ints

X = ints(5, 3)


def scale(x: ft.Tensor([ft.DYNAMIC, 3]), gain: ft.Scalar = 2.0, shift=0):
    return x * gain + shift


def made():
    kernel = ft.jit(scale)
    kernel(X)
    tuned = ft.autotune(shift=[0])(kernel)
    return [kernel, kernel.compile(X), kernel.with_tiling(ft.Tiling()), tuned]


@pytest.mark.parametrize("clone", [lambda x: pickle.loads(pickle.dumps(x)), copy.deepcopy])
def test_a_copy_does_the_same(kind, clone):
    for thing in made():
        assert_same(clone(thing)(X[:4]), X[:4] * 2)
        assert_same(clone(thing)(X, 3.0), X * 3)


def test_a_kernel_with_a_name_goes_by_it():
    assert pickle.loads(pickle.dumps((matmul, ft.ops.matmul))) == (matmul, ft.ops.matmul)


def test_in_a_process_pool(tmp_path):
    things = made()
    things[1].export(tmp_path / "scale.so")
    things += [ft.load(tmp_path / "scale.so"), ft.compile_ir(things[1].ir())]
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        for thing in things:
            assert_same(pool.submit(thing, X, np.float32(2)).result(), X * 2)
