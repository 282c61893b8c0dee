"""A frozen model packs each weight once, and always gives what its present weights do."""

import copy
import gc
import weakref

import pytest
import torch
from torch import nn

import fractile as ft


@pytest.fixture(autouse=True)
def packs(monkeypatch):
    """Weak references to the packs that are made."""
    made, prepack = [], ft.prepack

    def watched(weight, filter):
        made.append(weakref.ref((pack := prepack(weight)).data))
        return pack

    monkeypatch.setattr(ft, "prepack", watched)
    torch.compiler.reset()
    torch.manual_seed(0)
    with torch.no_grad():
        yield made


def frozen(model):
    return torch.compile(model, backend="fractile", options={"freeze": True})


def check(ours, model, rows=3):
    x = torch.randn(rows, 8, dtype=next(model.parameters()).dtype)
    tolerance = 1e-5 if x.dtype is torch.float32 else 1e-2
    torch.testing.assert_close(ours(x), model(x), rtol=tolerance, atol=tolerance)


def step(layer, **options):
    with torch.enable_grad():
        layer(torch.ones(8)).sum().backward()
    torch.optim.AdamW(layer.parameters(), lr=1, **options).step()


CHANGES = {
    "load_state_dict": lambda layer: layer.load_state_dict(nn.Linear(8, 8).state_dict()),
    "assign": lambda layer: layer.load_state_dict(nn.Linear(8, 8).state_dict(), assign=True),
    "a step": step,
    "a fused step": lambda layer: step(layer, fused=True),
    "data.copy_": lambda layer: layer.weight.data.copy_(torch.randn(8, 8)),
    "one element": lambda layer: layer.weight.data[5, 3].add_(9),
    "data =": lambda layer: setattr(layer.weight, "data", torch.randn(8, 8)),
    "another view": lambda layer: setattr(layer.weight, "data", layer.weight.data.T),
    "half": lambda layer: layer.half(),
    "half and back": lambda layer: layer.half().float(),
    "numpy": lambda layer: layer.weight.detach().numpy().fill(2),
    "a kernel": lambda layer: ft.jit(lambda w: w.move(w * 2))(layer.weight.data),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_is_seen(change, packs):
    layer = nn.Linear(8, 8)
    check(ours := frozen(layer), layer)
    assert len(packs) == 1
    CHANGES[change](layer)
    check(ours, layer)
    check(frozen(layer), layer)


@pytest.mark.parametrize("share", ["numpy", "processes"])
def test_memory_that_others_can_write_is_not_packed(share, packs, caplog, monkeypatch):
    monkeypatch.setattr("fractile._types.logs._reported", set())
    layer = nn.Linear(8, 8)
    alias = layer.weight.detach().numpy() if share == "numpy" else layer.share_memory().weight.data
    check(ours := frozen(layer), layer)
    alias[...] = 2
    check(ours, layer)
    assert not packs and caplog.text.count("copy.deepcopy(model)") == 1


def test_each_model_has_one_pack_for_all_shapes(packs):
    layers = [nn.Linear(8, 8), nn.Linear(8, 8)]
    models = list(map(frozen, layers))
    for rows in (3, 3, 5, 1, 40):
        for ours, layer in zip(models, layers, strict=True):
            check(ours, layer, rows)
    assert len(packs) == 2


class Tied(nn.Linear):
    def forward(self, x):
        return (super().forward(x).relu() @ self.weight) * self.weight[0].sum()


def test_tied_weights_change_together():
    layer = Tied(8, 8)
    ours = frozen(layer)
    for _ in range(3):
        check(ours, layer)
        layer.weight.data.copy_(torch.randn(8, 8))


def test_weights_in_one_storage_change_together(packs):
    model, flat = (
        nn.Sequential(*(nn.Linear(8, 8, bias=False) for _ in range(2))),
        torch.randn(2, 8, 8),
    )
    model[0].weight.data, model[1].weight.data = flat
    ours = frozen(model)
    for count in (2, 4):
        check(ours, model), check(ours, model)
        assert len(packs) == count
        flat.normal_()


def test_a_frozen_model_copies_and_runs_under_inference_mode():
    with torch.inference_mode():
        layer = nn.Linear(8, 8)
        check(ours := frozen(layer), layer)
        twin = copy.deepcopy(layer)
        layer.weight.mul_(2)
        check(ours, layer), check(frozen(twin), twin)


def test_an_input_is_not_packed(packs):
    product, x = frozen(torch.mm), torch.randn(3, 8)
    torch.testing.assert_close(product(x.T, x), x.T @ x)
    assert not packs


def test_packs_go_with_their_weights(packs):
    layer = nn.Linear(8, 8)
    check(ours := frozen(layer), layer)
    check(ours, layer.half())
    gc.collect()
    assert [pack() is None for pack in packs] == [True, False]
    del ours, layer
    gc.collect()
    assert packs[1]() is None
