"""Generates text with a Hugging Face model: one native call for each token, and 4-bit weights.

python generate.py HuggingFaceTB/SmolLM2-135M-Instruct "The capital of France is"
"""

import sys

import torch
import transformers

import fractile as ft


class Decoder(torch.nn.Module):
    """Takes the next tokens, and gives the last one's logits. The cache is in buffers, so it is
    the compiled model's state."""

    def __init__(self, model, room):
        super().__init__()
        self.model, config = model, model.config
        self.cache = transformers.StaticCache(config=config, max_cache_len=room)
        heads = getattr(config, "num_key_value_heads", config.num_attention_heads)
        width = getattr(config, "head_dim", config.hidden_size // config.num_attention_heads)
        self.cache.early_initialization(1, heads, width, model.dtype, "cpu")
        for i, layer in enumerate(self.cache.layers):
            for name in ("keys", "values", "cumulative_length"):
                self.register_buffer(f"{name}{i}", getattr(layer, name))

    def forward(self, tokens):
        return self.model(tokens, cache=self.cache, use_cache=True, logits_to_keep=1).logits


def compile_decoder(model, room, quantize=None):
    """One compilation serves the prompt and each later token."""
    return ft.compile_model(
        Decoder(model, room).eval(),
        (torch.zeros(1, 4, dtype=torch.int64),),
        dynamic_shapes=({1: torch.export.Dim("tokens", min=1, max=room)},),
        quantize=quantize,
    )


def generate(decoder, tokens, count):
    decoder.reset()
    for _ in range(count):
        tokens = decoder(tokens).argmax(-1)
        yield tokens.item()


if __name__ == "__main__":
    name, prompt = sys.argv[1:]
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    decoder = compile_decoder(model, 512, {"bits": 4, "group": 32, "activations": "int8"})
    tokens = generate(decoder, tokenizer(prompt, return_tensors="pt").input_ids, 40)
    print(prompt + tokenizer.decode(list(tokens)))
