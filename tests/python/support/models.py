"""Small models of the families that compile whole, with random weights."""

import runpy

import torch
import transformers
from torch import nn
from torch.nn import functional
from torch.utils import _pytree as pytree

from support import ROOT

GENERATION = runpy.run_path(str(ROOT / "docs/examples/models/generate.py"))
SIZES = {
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "intermediate_size": 48,
    "vocab_size": 100,
}


def built(kind, attention=None, head=transformers.AutoModel, **sizes):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, use_cache=False, **sizes)
    return head.from_config(config, attn_implementation=attention).eval()


def small_llama():
    head = transformers.AutoModelForCausalLM
    return built("llama", head=head, num_key_value_heads=2, initializer_range=0.3, **SIZES)


class Function(nn.Module):
    """Calls ``function(*layers, *inputs)``."""

    def __init__(self, function, *layers):
        super().__init__()
        self.function, self.layers = function, nn.ModuleList(layers)
        self.eval()

    def forward(self, *inputs):
        return self.function(*self.layers, *inputs)


class Memory(nn.Module):
    """Keeps the rows that it is given, and looks each token up after it has written."""

    def __init__(self):
        super().__init__()
        self.table = nn.Parameter(torch.arange(12.0).view(4, 3))
        self.register_buffer("rows", torch.ones(6, 3))
        self.register_buffer("used", torch.zeros((), dtype=torch.int64))

    def forward(self, x, token):
        self.rows.index_copy_(0, self.used + torch.arange(x.shape[0]), x)
        self.used += x.shape[0]
        return {
            "sum": self.rows.sum(0) + functional.embedding(token, self.table),
            "used": self.used,
        }


MEMORY_EXAMPLE = {
    "args": (torch.zeros(2, 3), torch.tensor(0)),
    "dynamic_shapes": ({0: torch.export.Dim("rows", min=1, max=6)}, None),
}


def assert_matches(actual, expected, tolerance=1e-4):
    """To a part of the largest value."""
    for own, theirs in zip(*map(pytree.tree_leaves, (actual, expected)), strict=True):
        most = tolerance * theirs.abs().max().item() if theirs.is_floating_point() else 0
        torch.testing.assert_close(own, theirs, rtol=0, atol=most)
