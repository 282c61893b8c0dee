"""The back end compiles both halves of a training step."""

import copy
import logging
import re

import pytest
import torch
import transformers
from torch import nn
from torch.nn import functional

from bench.resnet import ResNet18
from bench.training import stepper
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
