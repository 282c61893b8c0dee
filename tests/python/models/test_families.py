"""Text, vision and speech models compile whole, and give what eager does."""

import re

import pytest
import torch
from torch import nn
from torch.nn import functional

import fractile as ft
from bench.resnet import ResNet18
from support.checks import compiling_at_most
from support.models import GENERATION, SIZES, Function, assert_matches, built, small_llama

AUTO = torch.export.Dim.AUTO


@pytest.fixture(autouse=True)
def inference():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def padded(batch, length):
    mask = torch.arange(length) < torch.randint(1, length + 1, (batch, 1))
    return {"input_ids": torch.randint(3, 90, (batch, length)), "attention_mask": mask.long()}


@pytest.mark.parametrize(
    ("kind", "attention", "more"),
    [("bert", "sdpa", {}), ("mistral", "eager", {"num_key_value_heads": 2, "sliding_window": 70})],
)
def test_text_of_any_length_compiles_once(kind, attention, more):
    module, example = built(kind, attention, **SIZES, **more), padded(2, 9)
    shapes = {name: {0: AUTO, 1: AUTO} for name in example}
    model = ft.compile_model(module, kwargs=example, dynamic_shapes=shapes)
    with compiling_at_most(0):
        for inputs in (example, padded(1, 1), padded(3, 200)):
            assert_matches(result := model(**inputs), module(**inputs))
    assert type(result) is type(module(**example))
    assert (
        "2 x attention" in model.explain()
        and "float32[32, 32], float32[1, 32]" * (kind == "bert") in model.explain()
    )
    arena, live = map(
        float, re.search(r"arena +([\d.]+) KiB.* ([\d.]+) KiB", model.explain()).groups()
    )
    assert arena <= 1.3 * live


def test_a_resnet_folds_its_norms_and_keeps_one_layout():
    module = ResNet18(8, 10)
    module(torch.randn(4, 3, 32, 48))
    model = ft.compile_model(module.eval(), [x := torch.randn(1, 3, 32, 48)])
    assert_matches(model(x), module(x))
    assert not re.search("copy|rsqrt", model.explain())


def decoder_of_images(first, norm, middle, up, last, x):
    skip = functional.silu(norm(first(x)))
    small = middle(functional.avg_pool2d(skip, 2))
    nearest, linear = (
        functional.interpolate(small, scale_factor=2, mode=m) for m in ("nearest", "bilinear")
    )
    return last(torch.cat([nearest + linear + up(small), skip], 1))


def test_images_of_any_size():
    module = Function(
        decoder_of_images,
        nn.Conv2d(3, 8, 3, padding=1),
        nn.GroupNorm(2, 8),
        nn.Conv2d(8, 8, 3, padding=1, padding_mode="reflect", groups=8),
        nn.ConvTranspose2d(8, 8, 4, 2, 1),
        nn.Conv2d(16, 3, 1),
    )
    shapes = {"inputs": ({2: 2 * torch.export.Dim("height", min=2)},)}
    model = ft.compile_model(module, [torch.randn(1, 3, 12, 8)], dynamic_shapes=shapes)
    assert_matches(model(x := torch.randn(1, 3, 20, 8)), module(x))
    with pytest.raises(ft.ArgumentError, match=r"axis 2 .* is 21, and must be 20"):
        model(torch.randn(1, 3, 21, 8))


def test_speech():
    sizes = {"d_model": 24, "encoder_layers": 1, "decoder_layers": 1, "max_source_positions": 20}
    module = built("whisper", num_mel_bins=8, encoder_ffn_dim=32, **sizes).encoder
    assert_matches(ft.compile_model(module, [x := torch.randn(1, 8, 40)])(x), module(x))


def test_every_target_runs_a_transformer_and_times_it(target):
    layer = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True, dtype=torch.float16).eval()
    model = ft.compile_model(layer, [x := torch.randn(1, 16, 16).half()])
    assert_matches(model(x), layer(x), 1e-2)
    report = model.profile(x)
    assert 0 < report.modules["self_attn"] < report.modules[""] == pytest.approx(report.seconds)
    assert ("modelled" in repr(report)) == target.startswith("cube")


def test_generation_gives_the_tokens_of_eager():
    module, prompt = small_llama(), torch.randint(3, 100, (1, 7))
    decoder = GENERATION["compile_decoder"](module, 20)
    expected = module.generate(prompt, do_sample=False, min_new_tokens=12, max_new_tokens=12)
    for _ in range(2):
        assert list(GENERATION["generate"](decoder, prompt, 12)) == expected[0, 7:].tolist()
    with pytest.raises(ft.ExecutionError, match=r"index_copy_ in model.model.layers.0"):
        decoder(prompt)


def test_quantised_layers_are_those_that_are_chosen():
    module, prompt, options = small_llama(), torch.randint(100, (1, 7)), {"bits": 4, "group": 16}
    decoder = GENERATION["compile_decoder"](
        module, 20, lambda name: options if "mlp" in name else None
    )
    for name, layer in module.named_modules():
        if "mlp." in name and isinstance(layer, nn.Linear):
            layer.weight.copy_(ft.quantize(layer.weight.T, **options).dequantize().T)
    assert_matches(decoder(prompt), module(prompt).logits[:, -1:])
