"""``torch.compile(backend="fractile")`` gives what eager PyTorch does."""

import copy
import logging
import re

import pytest
import torch
from torch import nn
from torch.nn import functional

import fractile as ft
from bench.resnet import ResNet18
from support.checks import compiling_at_most
from support.processes import run_python

TOLERANCES = {torch.float32: 2e-5, torch.float16: 4e-3, torch.bfloat16: 3e-2}


@pytest.fixture(autouse=True)
def fresh(caplog):
    torch.compiler.reset()
    torch.manual_seed(0)
    caplog.set_level(logging.INFO, "fractile")
    with torch.no_grad():
        yield


def compiled(model, **options):
    return torch.compile(model, backend="fractile", **options)


def kept(caplog):
    """The ops that stayed with PyTorch."""
    lines = re.findall(r"kernels take .*; PyTorch keeps (.*)", caplog.text)
    assert lines
    return set(re.findall(r"(\w+) x\d", " ".join(lines)))


def assert_near(actual, expected, dtype=torch.float32):
    assert actual.dtype == dtype
    tolerance = TOLERANCES[dtype] * expected.abs().max().item()
    torch.testing.assert_close(actual.double(), expected.double(), rtol=0, atol=tolerance)


def check(function, *inputs, **options):
    actual, expected = compiled(function, **options)(*inputs), function(*inputs)
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-4, equal_nan=True)
    return actual, expected


def test_it_is_registered_without_an_import():
    program = """
        import torch
        print(torch.compile(lambda x: x @ x, backend="fractile")(torch.ones(2, 2)).sum().item())
        import fractile
        print(fractile.cache_info().compiles)
    """
    assert run_python(program, prelude=False).split() == ["8.0", "1"]


def small_gpt2():
    transformers = pytest.importorskip("transformers")
    sizes = {"n_layer": 2, "n_embd": 48, "n_head": 3, "vocab_size": 101}
    config = transformers.GPT2Config(**sizes, bos_token_id=0, eos_token_id=0)
    return transformers.GPT2LMHeadModel(config).eval()


@pytest.mark.parametrize(("dtype", "freeze"), [(torch.float32, False), (torch.bfloat16, True)])
def test_a_small_gpt2_with_decoding(dtype, freeze, caplog):
    model = small_gpt2().to(dtype)
    exact = copy.deepcopy(model).float()
    ours = compiled(model, options={"freeze": freeze})
    pasts = [None, None]
    for step, length in enumerate([20, 1, 1, 1, 1]):
        tokens = torch.randint(101, (1, length))
        with compiling_at_most(0 if step > 2 else 20):
            outputs = [m(tokens, cache=p) for m, p in zip([ours, exact], pasts, strict=True)]
        assert_near(outputs[0].logits, outputs[1].logits, dtype)
        pasts = [output.cache for output in outputs]
    assert not [op for op in kept(caplog) if re.search("mm|attention|norm|tanh", op)]


@pytest.mark.parametrize(
    ("dtype", "layout"),
    [(torch.float32, torch.contiguous_format), (torch.float16, torch.channels_last)],
)
def test_a_small_resnet(dtype, layout, caplog):
    model = ResNet18(8, 10)
    model(torch.randn(4, 3, 32, 48))  # Gives the norms some statistics.
    model = model.eval().to(dtype, memory_format=layout)
    x = torch.randn(2, 3, 32, 48).to(dtype, memory_format=layout)
    assert_near(compiled(model)(x), copy.deepcopy(model).float()(x.float()), dtype)
    assert kept(caplog) == set()


EPILOGUES = {
    "arithmetic": lambda y: torch.sub(2 - y, y * y, alpha=3) / 7 + (-y).abs().add(1).reciprocal(),
    "powers": lambda y: y**2 + y**3 + (y * y + 1) ** -0.5 + (y * y + 1).log().sqrt(),
    "activations": lambda y: functional.silu(y) + y.sigmoid() + y.tanh() + y.erf() + y.relu(),
    "gelu": lambda y: functional.gelu(y) - 2 * functional.gelu(y, approximate="tanh"),
    "hard": lambda y: functional.hardswish(y) + functional.hardsigmoid(y) + functional.relu6(y),
    "clamps": lambda y: y.clamp(-1, 2) + y.clamp(max=0) + functional.leaky_relu(y, 0.2),
    "rms norm": lambda y: functional.rms_norm(y, y.shape[-1:], eps=1e-6),
    "layer norm": lambda y: functional.layer_norm(y, y.shape[-1:]),
    "softmax": lambda y: y.softmax(1),
    "rounding": lambda y: (y * 0 + 1000.3).half().float().sum(-1) / 33 + y.mean(2),
}


@pytest.mark.parametrize("name", EPILOGUES)
def test_what_follows_a_linear_layer_is_taken(name, caplog):
    layer = nn.Linear(24, 33)
    check(lambda x: EPILOGUES[name](layer(x)), torch.randn(2, 7, 24))
    assert kept(caplog) == set()


def test_masks_and_batches():
    def attend(q, k, v, mask):
        scores = torch.baddbmm(mask.float(), q, k.mT, beta=0.5, alpha=0.25)
        return scores.masked_fill(mask, -torch.inf).softmax(-1) @ v

    check(attend, *torch.randn(3, 4, 9, 16), torch.ones(9, 9).triu(1).bool())


@pytest.mark.parametrize(
    "options", [{"is_causal": True}, {"attn_mask": torch.eye(5, 11).bool(), "scale": 0.3}]
)
def test_attention(options, caplog):
    def attend(q, k, v):
        y = functional.scaled_dot_product_attention(q, k, v, enable_gqa=True, **options)
        return y.transpose(1, 2).reshape(2, 5, -1)

    check(attend, torch.randn(2, 5, 4, 8).transpose(1, 2), *torch.randn(2, 2, 2, 11, 8))
    assert not [op for op in kept(caplog) if "attention" in op]


@pytest.mark.parametrize(
    "layer, shape",
    [
        (nn.Conv1d(4, 6, 3, stride=2, padding=1), (2, 4, 19)),
        (nn.Conv2d(6, 6, 3, padding=(0, 2), dilation=2, groups=6), (1, 6, 9, 12)),
        (nn.Conv2d(4, 6, (2, 3), groups=2, padding="valid"), (4, 8, 7)),
        (nn.ConvTranspose2d(4, 6, 3, stride=2), (1, 4, 5, 6)),
        (nn.Conv3d(2, 3, 2), (1, 2, 4, 5, 6)),
    ],
)
def test_convolutions(layer, shape, caplog):
    check(layer, torch.randn(shape))
    assert kept(caplog) == set()


@pytest.mark.parametrize(
    "layer",
    [
        nn.MaxPool2d(2),
        nn.MaxPool2d((3, 2), (2, 1), (1, 0), dilation=(1, 2)),
        nn.MaxPool2d(3, 3, 1, ceil_mode=True),
    ],
)
def test_max_pooling(layer, caplog):
    x = torch.randn(2, 5, 9, 20) - 3
    x[0, 1, 2, 3] = torch.nan
    for each in (x, x.to(memory_format=torch.channels_last), x[0], x[..., :3, :5].half()):
        actual, expected = check(layer, each)
        assert actual.stride() == expected.stride()
    assert kept(caplog) == set()


def test_the_rest_stays_with_pytorch_and_the_log_says_why(caplog):
    def function(x, empty):
        return (x @ x).lgamma() @ x, x @ torch.fft.fft(x).real, empty.sum(0), x[x > 2] + 1

    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        check(function, torch.rand(5, 5), torch.rand(0, 5))
    assert "mm" not in kept(caplog)
    for reason in ["lgamma x1 (it has no lowering)", "sum x1 (an operand is empty)", "complex64"]:
        assert reason in caplog.text


def test_a_graph_that_is_wholly_supported_is_one_call(caplog):
    layer = nn.TransformerEncoderLayer(16, 2, 24, batch_first=True).eval()
    check(lambda x: layer(x).cumsum(1).double().topk(2), torch.randn(2, 5, 16))
    assert re.search(r"in 1 native call, .*PyTorch keeps nothing", caplog.text)


def test_a_bad_index_raises_as_in_eager():
    with pytest.raises(IndexError):
        compiled(nn.Embedding(4, 3))(torch.tensor([4]))


@pytest.mark.parametrize("freeze", [False, True])
def test_int8_weights_are_never_stored_as_floats(freeze, caplog):
    codes = nn.Parameter(torch.randint(-128, 128, (48, 32), dtype=torch.int8), False)
    scales = nn.Parameter(torch.rand(48, 1) / 100)
    x = torch.randn(3, 32)
    check(lambda x: functional.linear(x, codes.float() * scales), x, options={"freeze": freeze})
    assert "1 kernels take" in caplog.text


def test_strides_and_aliases_are_as_in_eager():
    def function(x, w):
        y = functional.conv2d(x, w).relu()
        z = y.flatten(2).mT.reshape(-1, 5) @ w[:, :, 0, 0]
        return y, z, z.view(-1), z.view(2, -1) * 2

    x = torch.randn(2, 4, 6, 7).to(memory_format=torch.channels_last)
    actual, expected = check(function, x, torch.randn(5, 4, 3, 3))
    assert [y.stride() for y in actual] == [y.stride() for y in expected]
    assert actual[1].data_ptr() == actual[2].data_ptr()


def test_an_input_that_is_changed_in_place():
    def function(x, w):
        y = x @ w
        x.add_(1)
        return y + x

    x, w = torch.randn(2, 6, 6)
    other = x.clone()
    assert_near(compiled(function)(x, w), function(other, w))
    assert torch.equal(x, other)


def test_dynamic_sizes_compile_once():
    model = nn.Sequential(nn.Linear(16, 40), nn.GELU(), nn.LayerNorm(40), nn.Linear(40, 8))

    def function(x):
        return model(x) / x.shape[1] + 1

    ours = compiled(function, dynamic=True)
    for step, shape in enumerate([(3, 20), (4, 33), (2, 100)]):
        x = torch.randn(*shape, 16)
        with compiling_at_most(0 if step else 8):
            assert_near(ours(x), function(x))


def test_weights_changed_in_place_are_seen():
    layer, x = nn.Linear(32, 48, bias=False), torch.randn(3, 32)
    ours = compiled(layer)
    before = ours(x)
    layer.weight.data.mul_(2)
    assert_near(ours(x), 2 * before)


def test_gradients_are_right():
    model = nn.Sequential(
        nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Flatten(), nn.Linear(64, 9),
        nn.LayerNorm(9), nn.GELU(), nn.Linear(9, 2),
    )  # fmt: skip
    x = torch.randn(5, 3, 6, 6, requires_grad=True)
    before = ft.cache_info().compiles
    with torch.enable_grad():
        actual, expected = (
            torch.autograd.grad(m(x).square().sum(), [x, *model.parameters()])
            for m in (compiled(model, options={"freeze": True}), model)
        )
    assert ft.cache_info().compiles > before
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-4)


def test_under_inference_mode_and_on_the_cube(cube):
    layer = nn.Linear(16, 16)
    with torch.inference_mode():
        check(lambda x: layer(x).relu(), torch.randn(4, 16))


def test_an_unknown_option():
    with pytest.raises(Exception, match="one option is 'freeze', not 'frozen'"):
        compiled(torch.relu, options={"frozen": True})(torch.ones(1))
