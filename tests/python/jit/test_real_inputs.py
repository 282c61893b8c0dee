"""What people really pass, and what they really call things, works or is told why not."""

import json
from xml.etree import ElementTree

import numpy as np
import pytest
import torch

import fractile as ft
from support.checks import assert_same, raises_here, reference
from support.kernels import Config, by_views, check_matmul, matmul, run
from support.operands import ints

pytestmark = pytest.mark.usefixtures("kind")


def test_numpy_scalars_as_sizes():
    def kernel(x, n, axis):
        t = ft.zeros((n, x.shape[1]), np.float32)
        for i in ft.loop(np.int32(0), n, np.uint8(2)):
            t[i : i + n // 2] += x[np.int64(1)] * np.float32(2)
        return ft.sum(ft.reshape(t, np.array([2, n // 2, 3])), axis), ft.arange(n)

    x = ints(2, 3)
    sums, numbers = run(kernel, x, np.int64(4), np.int8(0))
    assert_same(sums, np.tile(4 * x[1], (2, 1)))
    assert_same(numbers, np.arange(4))
    sizes = ft.Tensor([np.int64(2), np.int32(3)], np.float32)
    assert_same(ft.jit(lambda x: x + 1).compile(sizes)(x), x + 1)
    image = ints(1, 2, 6, 6)
    y = ft.ops.conv2d(
        image, image, stride=np.int64(2), padding=[np.int64(1)] * 2, groups=np.int8(1)
    )
    assert y.shape == (1, 1, 2, 2)


@pytest.mark.parametrize("listed", [tuple, list, torch.Size, lambda x: list(np.array(x))])
def test_any_sequence_of_sizes(listed):
    a, out = ints(40, 40), np.empty((40, 40), np.float32)
    by_views(a, a, out, Config(*[listed([32, 32])] * 4))
    assert_same(out, reference(a, a))


def test_keyword_arguments():
    a, b, out = ints(3, 4), ints(4, 5), ints(3, 5)
    for call in (matmul, matmul.compile(out=out, a=a, b=b), matmul.profile):
        out.fill(np.nan)
        call(b=b, out=out, a=a)
        assert_same(out, reference(a, b))
    assert_same(ft.ops.matmul(b=b, a=a), out)


@torch.no_grad()
def test_parameters_are_plain_data():
    layer, x = torch.nn.Linear(4, 5), torch.ones(3, 4)
    y = ft.ops.matmul(x, layer.weight, bias=layer.bias, b_trans=True)
    assert type(y) is torch.Tensor and not y.requires_grad
    torch.testing.assert_close(y, layer(x).detach())
    torch.testing.assert_close(ft.ops.matmul(x, ft.prepack(layer.weight.T)), y - layer.bias.data)


def test_read_only_and_memory_mapped_arrays(tmp_path):
    np.save(tmp_path / "a.npy", a := ints(20, 20))
    check_matmul(
        np.load(tmp_path / "a.npy", mmap_mode="r"),
        np.frombuffer(a.tobytes(), a.dtype)[:, None][:20],
    )
    out = np.memmap(tmp_path / "out", np.float32, "w+", shape=(20, 20))
    matmul(a, a, out)
    assert_same(np.fromfile(tmp_path / "out", np.float32).reshape(20, 20), reference(a, a))
    with raises_here(ft.ArgumentError, "'out' is read-only"):
        matmul(a, a, np.load(tmp_path / "a.npy", mmap_mode="r"))  # here


def test_misaligned_arrays():
    records = np.zeros((20, 20), [("tag", "u1"), ("value", "f4")])
    shifted = np.ndarray((20, 20), np.float32, bytearray(1601), 1)
    records["value"] = shifted[...] = a = ints(20, 20)
    check_matmul(records["value"], shifted)
    matmul(a, a, records["value"])
    matmul(a, a, shifted)
    assert_same(records["value"], reference(a, a))
    assert_same(shifted, reference(a, a))
    assert not records["tag"].any()


@pytest.mark.parametrize(
    ("a", "message"),
    [
        (ints(2, 2).astype(">f4"), r"byte-swapped.*a.astype\(np.float32\)"),
        (torch.ones(2, 2, device="meta"), r"on the device meta.*a.cpu\(\)"),
        (np.ones((2, 2), np.longdouble), r"float128.*a.astype\(np.float32\)"),
        ([[1.0, 2.0], [3.0, 4.0]], "list"),
    ],
)
def test_what_cannot_be_used_says_why(a, message):
    with pytest.raises(ft.Error, match=f"(?s){message}"):
        matmul(a, ints(2, 2), ints(2, 2))


ODD = "a \"b\" 'c' <é> & \\ {0} */"


def test_odd_names_stay_text(kind, tmp_path):
    source = f"""
def f(größe, i: ft.Scalar):
    for j in ft.loop(2, name={ODD!r}, idx_name={ODD!r}):
        größe[i + j] += größe[0] @ größe
"""
    names = {"ft": ft}
    exec(compile(source, f"{ODD}.py", "exec"), names)
    names["f"].__name__ = ODD
    kernel, x = ft.jit(names["f"]), ints(4, 4)
    with pytest.raises(ft.ExecutionError) as caught:
        kernel(x, 9)
    assert str(caught.value).startswith(f"{ODD}.py:4: ")
    if kind == "interpret":
        return
    compiled, expected = kernel.compile(x, 1), x.copy()
    assert compiled.explain().startswith(ODD) and f"loop '{ODD}'" in compiled.explain()
    compiled(expected, 1)
    ft.compile_ir(compiled.ir("layout" if kind == "cube" else "tile"))(x, 1)
    assert_same(x, expected)
    if kind == "cube":
        report = kernel.profile(x, 1)
        report.save_trace(path := tmp_path / 'a "é".json')
        trace = json.loads(path.read_text())
        assert ODD in trace["otherData"]["kernel"] and json.dumps(ODD)[1:-1] in str(
            json.dumps(trace["traceEvents"])
        )
        assert f"{ODD}.py:4" in "".join(ElementTree.fromstring(report.svg()).itertext())
