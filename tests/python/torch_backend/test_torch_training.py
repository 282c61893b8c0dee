"""The back end compiles both halves of a training step."""

import copy
import logging
import re

import pytest
import torch
import transformers
from torch import nn
from torch.multiprocessing.reductions import StorageWeakRef
from torch.nn import functional

from bench.resnet import ResNet18
from bench.training import stepper
from fractile._torch.calls import NativeCall
from support.models import SIZES, assert_matches, built


@pytest.fixture(autouse=True)
def fresh(caplog):
    torch.compiler.reset()
    torch.manual_seed(0)
    caplog.set_level(logging.INFO, "fractile")


def text():
    rates = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
    model = built("bert", head=transformers.AutoModelForSequenceClassification, **SIZES, **rates)
    tokens = torch.randint(100, (3, 9))
    return model, lambda own: functional.cross_entropy(
        own(tokens).logits * 50, torch.tensor([0, 1, 1])
    )


def images():
    x = torch.randn(4, 3, 40, 40)
    return ResNet18(4, 5), lambda own: functional.cross_entropy(own(x), torch.arange(4))


@pytest.mark.parametrize("make", [text, images])
def test_the_loss_follows_eager(make, caplog):
    model, loss_of = make()
    ours, eager = stepper(model, loss_of, "fractile"), stepper(model, loss_of, None)
    losses = [(ours(), eager()) for _ in range(20)]
    assert all(a == pytest.approx(b, rel=2e-3) for a, b in losses) and losses[-1] < losses[0]
    assert re.findall("in 1 native call, .* PyTorch keeps (.*)", caplog.text) == ["nothing"] * 2


def test_dropout_follows_the_seed_and_its_gradient_the_mask():
    x = torch.ones(100, 100, requires_grad=True)
    dropout, found = torch.compile(nn.Dropout(0.25), backend="fractile"), []
    for seed in (1, 1, 2):
        torch.manual_seed(seed)
        found.append(y := dropout(x))
        assert torch.equal(torch.autograd.grad(y.sum(), x)[0], y)
    assert torch.equal(*found[:2]) and not torch.equal(*found[1:])
    assert (y == 0).float().mean().item() == pytest.approx(0.25, abs=0.02)
    assert y.max().item() == pytest.approx(4 / 3)


def test_an_op_that_stays_with_pytorch_gets_the_strides_that_it_expects(caplog):
    layers = nn.Sequential(nn.ConvTranspose2d(3, 4, 3, 2), nn.Conv2d(4, 4, 2, groups=2))
    x = torch.randn(2, 3, 5, 6)

    def loss():
        return (layers(x).exp() + 1).flatten(1).lgamma().mean() + layers(x).digamma().clamp(
            0, 1
        ).mean()

    actual, expected = (
        torch.autograd.grad(own(), list(layers.parameters()))
        for own in (torch.compile(loss, backend="fractile"), loss)
    )
    torch.testing.assert_close(actual, expected, rtol=1e-3, atol=1e-3)
    assert "digamma" in caplog.text


@pytest.mark.parametrize("offset", [0, 300])
def test_the_statistics_of_a_convolution_are_right_far_from_zero(offset):
    layers = nn.Sequential(nn.Conv2d(2, 4, 3, bias=False), nn.BatchNorm2d(4, momentum=1))
    x, exact = torch.randn(3, 2, 9, 9) + offset, copy.deepcopy(layers).double()
    torch.compile(layers, backend="fractile")(x), exact(x.double())
    torch.testing.assert_close(
        layers[1].running_var.double(), exact[1].running_var, rtol=1e-4, atol=0
    )


@pytest.mark.parametrize("norm", [nn.LayerNorm(6), nn.GroupNorm(2, 4), nn.BatchNorm2d(4)])
def test_norms_under_autocast(norm):
    layers, x = nn.Sequential(nn.Conv2d(2, 4, 3), norm), torch.randn(3, 2, 8, 8)

    def gradients(model):
        with torch.autocast("cpu"):
            y = model(x)
        return torch.autograd.grad(y.float().exp().sum(), [layers[0].weight, norm.weight])

    assert_matches(gradients(torch.compile(layers, backend="fractile")), gradients(layers), 5e-2)


def mixed():
    """PyTorch keeps an op of each direction, and images that cross stages are also returned."""
    layers = nn.ModuleList(nn.Conv2d(4, 4, 3, padding=1) for _ in range(4))
    x = torch.randn(2, 4, 6, 5)

    def loss(own):
        a = own[0](x).relu()
        b = own[1](a).sigmoid()
        c = own[3](own[2](b) + a)
        return (b + 1).lgamma().mean() + (c.flatten(1) * a.flatten(1)).mean() + b.mT.sum() / 99

    return layers, loss


@pytest.mark.parametrize("make", [text, images, mixed])
def test_stages_give_the_same_gradients(make, caplog, monkeypatch):
    monkeypatch.setattr("fractile._torch.stages._LEAST_BYTES", 1)
    model, loss_of = make()
    actual, expected = (
        torch.autograd.grad(own(model), list(model.parameters()))
        for own in (torch.compile(loss_of, backend="fractile"), loss_of)
    )
    torch.testing.assert_close(actual, expected, rtol=1e-2, atol=1e-3)
    counts = re.findall(r"in (\d+) native calls", caplog.text)
    assert len(counts) == 2 and min(map(int, counts)) > 2


def test_an_image_that_crosses_stages_is_returned_in_eagers_order(monkeypatch):
    monkeypatch.setattr("fractile._torch.stages._LEAST_BYTES", 1)
    first, second = nn.Conv2d(3, 4, 3), nn.Conv2d(4, 4, 3)

    def features(x):
        return (y := first(x).relu()), y[:, 1:], second(y)

    fast = torch.compile(features, backend="fractile")
    for batch in (2, 3, 5):
        x = torch.randn(batch, 3, 8, 7)
        torch.testing.assert_close(fast(x), features(x), check_stride=True)


def test_saved_values_are_freed_during_the_backward_pass(monkeypatch):
    monkeypatch.setattr("fractile._torch.stages._LEAST_BYTES", 1)
    layers = nn.Sequential(*(own for _ in range(6) for own in (nn.Linear(8, 8), nn.Tanh())))
    saved, alive, call = [], [], NativeCall.__call__

    def note(x):
        saved.append(StorageWeakRef(x.untyped_storage()))
        return x

    def count(self, *args):
        alive.append(sum(not own.expired() for own in saved))
        return call(self, *args)

    monkeypatch.setattr(NativeCall, "__call__", count)
    with torch.autograd.graph.saved_tensors_hooks(note, lambda x: x):
        loss = torch.compile(lambda x: layers(x).sum(), backend="fractile")(torch.ones(64, 8))
    alive.clear()
    loss.backward()
    assert alive[-1] <= alive[0] - 4
