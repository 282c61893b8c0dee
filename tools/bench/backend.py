"""Pretrained models through ``torch.compile``, against eager PyTorch in fp32.

The weights are downloaded from the Hugging Face hub.
"""

import copy
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import torch

from bench.resnet import ResNet18
from bench.timing import Case, Contest, check, timer

# With the error that is allowed, over the largest logit of fp32.
_DTYPES = {
    "fp32": (torch.float32, 1e-4),
    "fp16": (torch.float16, 1e-2),
    "bf16": (torch.bfloat16, 6e-2),
}
_PROMPT, _STEPS = 128, 8

# Takes a model and its dtype, and gives the call to time, which gives logits.
Workload = Callable[[Any, torch.dtype], Callable[[], torch.Tensor]]


@cache
def _gpt2() -> Any:
    import transformers

    transformers.utils.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    return transformers.AutoModelForCausalLM.from_pretrained("openai-community/gpt2")


@cache
def _resnet() -> Any:
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    model = ResNet18()
    model.load_state_dict(load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")))
    return model.eval()


def _tokens(count: int) -> torch.Tensor:
    return torch.randint(50257, (1, count), generator=torch.Generator().manual_seed(0))


def _prompt(model: Any, _: torch.dtype) -> Callable[[], torch.Tensor]:
    tokens = _tokens(_PROMPT)
    return lambda: model(tokens).logits


def _decode(model: Any, _: torch.dtype) -> Callable[[], torch.Tensor]:
    """Some tokens after the prompt, one at a time, with a cache that grows."""
    prompt, rest = torch.split(_tokens(_PROMPT + _STEPS), _PROMPT, 1)
    past = model(prompt).cache

    def run() -> torch.Tensor:
        own = copy.deepcopy(past)
        return torch.cat([model(t, cache=own).logits for t in torch.split(rest, 1, 1)])

    return run


def _images(batch: int, model: Any, dtype: torch.dtype) -> Callable[[], torch.Tensor]:
    images = torch.randn(batch, 3, 224, 224, generator=torch.Generator().manual_seed(0))
    return partial(model, images.to(dtype))


@torch.no_grad()
def _contest(load: Callable[[], Any], workload: Workload, freeze: bool = False) -> Contest:
    torch.compiler.reset()
    eager = torch.no_grad()(workload(load(), torch.float32))
    ours = {}
    for name, (dtype, tolerance) in _DTYPES.items():
        model = copy.deepcopy(load()).to(dtype)
        compiled = torch.compile(model, backend="fractile", options={"freeze": freeze})
        with torch._dynamo.config.patch(recompile_limit=16, fail_on_recompile_limit_hit=True):
            call = torch.no_grad()(workload(compiled, dtype))
            call()
            check(name, call().float().numpy(), eager().numpy(), tolerance)
        ours[name] = timer(call)
    return Contest(ours, {"eager fp32": timer(eager)})


def cases(threads: int) -> Iterator[Case]:
    for freeze in (False, True):
        for name, workload in {"prompt": _prompt, "decoding": _decode}.items():
            title = f"GPT-2 {name}{', frozen' * freeze}"
            yield Case(title, partial(_contest, _gpt2, workload, freeze))
    for batch in (1, 8):
        images = partial(_images, batch)
        yield Case(f"ResNet-18, batch {batch}", partial(_contest, _resnet, images))
