"""The kernels of docs/examples against PyTorch. Each side makes its own results."""

from collections.abc import Iterator
from functools import partial

import torch

from bench import examples
from bench.timing import Case, Contest, timer


def _contest(name: str, with_inductor: bool) -> Contest:
    example = examples.load(name)
    arguments = example["arguments"]()
    ours = partial(example["kernel"], *arguments)
    if not max(errors := examples.errors(example, ours(), arguments)) < 1e-4:
        raise SystemExit(f"{name} is wrong: its relative errors are {errors}")
    peers = {"eager": partial(example["reference"], *arguments)}
    if with_inductor:
        torch.compiler.reset()
        peers["Inductor"] = partial(torch.compile(example["reference"]), *arguments)
        peers["Inductor"]()
    return Contest({"ours": timer(ours)}, {key: timer(call) for key, call in peers.items()})


def cases(threads: int, with_inductor: bool = True) -> Iterator[Case]:
    for name in examples.NAMES:
        yield Case(name, partial(_contest, name, with_inductor))


eager_cases = partial(cases, with_inductor=False)
