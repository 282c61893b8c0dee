"""Pretrained models as one native call, against ONNX Runtime and, if it is installed, OpenVINO.

The weights are downloaded from the Hugging Face hub. Every contender is compiled for the one shape.
"""

import copy
import importlib.util
import tempfile
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import onnxruntime
import torch

import fractile as ft
from bench.timing import Case, Contest, check, timer

_MINILM = "sentence-transformers/all-MiniLM-L6-v2"


class _First(torch.nn.Module):
    """Takes tensors by position, and gives the model's first result."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model
        model.config.use_cache = False

    def forward(self, x: torch.Tensor, mask: torch.Tensor | None = None) -> Any:
        return (self.model(x) if mask is None else self.model(x, attention_mask=mask))[0]


def pretrained(name: str, head: str = "") -> Any:
    import transformers

    transformers.utils.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    loader = getattr(transformers, f"AutoModel{head}")
    return copy.deepcopy(loader.from_pretrained(name, dtype=torch.float32))


def _text(batch: int, length: int) -> tuple[torch.Tensor, ...]:
    """A batch is padded, from half the length on."""
    lengths = torch.linspace(length, length // 2, batch)[:, None]
    return torch.randint(1000, 20000, (batch, length)), (torch.arange(length) < lengths).long()


_CASES: dict[str, Callable[[], tuple[Any, tuple[torch.Tensor, ...]]]] = {
    "MiniLM 1x16": lambda: (pretrained(_MINILM), _text(1, 16)),
    "MiniLM 1x128": lambda: (pretrained(_MINILM), _text(1, 128)),
    "MiniLM 8x64": lambda: (pretrained(_MINILM), _text(8, 64)),
    "ResNet-50": lambda: (
        pretrained("microsoft/resnet-50", "ForImageClassification"),
        (torch.randn(1, 3, 224, 224),),
    ),
    "ViT-B/16": lambda: (
        pretrained("google/vit-base-patch16-224", "ForImageClassification"),
        (torch.randn(1, 3, 224, 224),),
    ),
    "Whisper-tiny encoder": lambda: (
        pretrained("openai/whisper-tiny").encoder,
        (torch.randn(1, 80, 3000),),
    ),
    "GPT-2 1x128": lambda: (pretrained("openai-community/gpt2", "ForCausalLM"), _text(1, 128)[:1]),
}


@lru_cache(len(_CASES))
def _prepared(name: str) -> tuple[Any, tuple[torch.Tensor, ...], Any, Any]:
    """The module, its inputs, our model, and a folder with its ONNX file."""
    torch.manual_seed(0)
    model, inputs = _CASES[name]()
    module, folder = _First(model).eval(), tempfile.TemporaryDirectory()
    torch.onnx.export(module, inputs, Path(folder.name, "model.onnx"), verbose=False)
    return module, inputs, ft.compile_model(module, inputs), folder


def _peers(path: Path, arrays: list[Any], threads: int) -> dict[str, Callable[[], Any]]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    feed = {own.name: x for own, x in zip(session.get_inputs(), arrays, strict=True)}
    peers = {"ONNX Runtime": lambda: session.run(None, feed)[0]}
    if importlib.util.find_spec("openvino"):
        settings = {
            "INFERENCE_NUM_THREADS": threads,
            "INFERENCE_PRECISION_HINT": "f32",
            "PERFORMANCE_HINT": "LATENCY",
            "ENABLE_HYPER_THREADING": True,
            "ENABLE_CPU_PINNING": False,
        }
        compiled = importlib.import_module("openvino").Core().compile_model(path, "CPU", settings)
        request = compiled.create_infer_request()
        peers["OpenVINO"] = lambda: request.infer(arrays, share_inputs=True, share_outputs=True)[0]
    return peers


@torch.no_grad()
def _contest(name: str, threads: int) -> Contest:
    module, inputs, model, folder = _prepared(name)
    torch.compiler.reset()
    frozen = torch.no_grad()(torch.compile(module, backend="fractile", options={"freeze": True}))
    arrays, expected = [x.numpy() for x in inputs], module(*inputs).numpy()
    ours: dict[str, Callable[[], Any]] = {
        "model": partial(model, *arrays),
        "frozen": lambda: frozen(*inputs).numpy(),
    }
    peers = _peers(Path(folder.name, "model.onnx"), arrays, threads)
    for own, call in (ours | peers).items():
        check(own, call(), expected, 1e-4)
    return Contest(*({own: timer(call) for own, call in each.items()} for each in (ours, peers)))  # type: ignore[arg-type]


def cases(threads: int) -> Iterator[Case]:
    for name in _CASES:
        yield Case(name, partial(_contest, name, threads))
