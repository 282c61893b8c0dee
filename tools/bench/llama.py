"""SmolLM2-135M from its PyTorch module, against llama.cpp with the same format in each layer.

``pip install llama-cpp-python`` builds that for this CPU.
"""

import copy
import importlib
import importlib.util
import runpy
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from pydoc_data.topics import topics
from typing import Any

import numpy as np
import torch

from bench.examples import FOLDER
from bench.models import pretrained
from bench.timing import Case, Contest, Timer

_NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
_PROMPT, _STEPS, _ROOM = 128, 32, 512
_FORMATS = {
    "F16": None,
    "Q8_0": {"bits": 8, "group": 32, "activations": "int8"},
    "Q4_0": {"bits": 4, "group": 32, "activations": "int8"},
}


@cache
def _model() -> Any:
    return pretrained(_NAME, "ForCausalLM")


@cache
def _tokens() -> list[int]:
    """Of the chapter on the execution model in Python's own manual."""
    tokenizer = importlib.import_module("transformers").AutoTokenizer.from_pretrained(_NAME)
    return list(tokenizer(" ".join(topics["execmodel"].split())).input_ids[:_ROOM])


@cache
def _ours(format: str) -> Any:
    model = copy.deepcopy(_model()).half() if format == "F16" else _model()
    compile_decoder = runpy.run_path(str(FOLDER / "models/generate.py"))["compile_decoder"]
    return compile_decoder(model, _ROOM, _FORMATS[format])


@cache
def _gguf_file(format: str) -> Any:
    gguf, config = importlib.import_module("gguf"), _model().config
    file = tempfile.NamedTemporaryFile(suffix=".gguf")  # noqa: SIM115
    writer, kind = gguf.GGUFWriter(file.name, "llama"), gguf.GGMLQuantizationType[format]
    for key, value in {
        "context_length": config.max_position_embeddings,
        "embedding_length": config.hidden_size,
        "block_count": config.num_hidden_layers,
        "feed_forward_length": config.intermediate_size,
        "head_count": config.num_attention_heads,
        "head_count_kv": config.num_key_value_heads,
        "layer_norm_rms_eps": config.rms_norm_eps,
        "rope_freq_base": float(config.rope_parameters["rope_theta"]),
        "vocab_size": config.vocab_size,
        "tokenizer_model": "none",
    }.items():
        getattr(writer, f"add_{key}")(value)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, parameter in _model().named_parameters():
        x, own = parameter.detach().numpy(), names.get_name(name, [".weight"])
        if "q_proj" in name or "k_proj" in name:
            # Its RoPE turns neighbours, where this model's turns halves.
            x = x.reshape(-1, 2, config.head_dim // 2, x.shape[1]).swapaxes(1, 2).reshape(x.shape)
        if x.ndim == 1:
            writer.add_tensor(own, x)
        else:
            writer.add_tensor(own, gguf.quantize(x, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return file


class _Theirs:
    """Through the C interface, so that its Python adds nothing."""

    def __init__(self, format: str, threads: int, flash: bool) -> None:
        self._api = api = importlib.import_module("llama_cpp")
        importlib.import_module("llama_cpp._logger").set_verbose(False)
        api.llama_backend_init()
        path, options = _gguf_file(format).name.encode(), api.llama_context_default_params()
        self._model = api.llama_model_load_from_file(path, api.llama_model_default_params())
        options.n_ctx, options.flash_attn_type = _ROOM, int(flash)
        options.n_threads = options.n_threads_batch = threads
        self._context = api.llama_init_from_model(self._model, options)

    def reset(self) -> None:
        self._api.llama_memory_clear(self._api.llama_get_memory(self._context), True)

    def __call__(self, tokens: list[int]) -> Any:
        own = (self._api.llama_token * len(tokens))(*tokens)
        if self._api.llama_decode(self._context, self._api.llama_batch_get_one(own, len(tokens))):
            raise SystemExit("llama.cpp failed")
        logits = self._api.llama_get_logits_ith(self._context, -1)
        return np.ctypeslib.as_array(logits, [_model().config.vocab_size])


def _timer(reset: Callable[[], None], feed: Callable[[list[int]], Any], decodes: bool) -> Timer:
    """Gives the time of the prompt, or that of one token after it."""

    def run() -> float:
        reset()
        start = time.perf_counter()
        feed(_tokens()[:_PROMPT])
        if not decodes:
            return time.perf_counter() - start
        start = time.perf_counter()
        for token in _tokens()[_PROMPT : _PROMPT + _STEPS]:
            feed([token])
        return (time.perf_counter() - start) / _STEPS

    return run


def _feed(model: Any, tokens: list[int]) -> Any:
    return model(np.array([tokens]))[0, -1]


def _contest(format: str, threads: int, decodes: bool) -> Contest:
    model = _ours(format)
    peers = {
        name: _Theirs(format, threads, flash)
        for name, flash in (("llama.cpp", False), ("llama.cpp FA", True))
    }
    return Contest(
        {format: _timer(model.reset, partial(_feed, model), decodes)},
        {name: _timer(own.reset, own, decodes) for name, own in peers.items()},
    )


def _perplexity(reset: Callable[[], None], feed: Callable[[list[int]], Any]) -> float:
    reset()
    logits = torch.tensor(np.array([np.array(feed([own]), np.float32) for own in _tokens()[:-1]]))
    return float(torch.nn.functional.cross_entropy(logits, torch.tensor(_tokens()[1:])).exp())


def cases(threads: int) -> Iterator[Case]:
    if not importlib.util.find_spec("llama_cpp"):
        print("\nllama: left out, since llama-cpp-python is not installed")
        return
    for format in _FORMATS:
        yield Case(f"{format} prompt of {_PROMPT}", partial(_contest, format, threads, False))
        yield Case(f"{format} decoding", partial(_contest, format, threads, True))


def perplexity_cases(threads: int) -> Iterator[Case]:
    """It prints its figures, since they are no times."""

    def contest(format: str) -> Contest:
        model, theirs = _ours(format), _Theirs(format, threads, False)
        ours, peer = (
            _perplexity(model.reset, partial(_feed, model)),
            _perplexity(theirs.reset, theirs),
        )
        print(f"perplexity with {format}: ours {ours:.3f}, llama.cpp's {peer:.3f}")
        return Contest({}, {})

    if importlib.util.find_spec("llama_cpp"):
        yield from (Case(format, partial(contest, format)) for format in _FORMATS)
