"""Damages valid ``tile`` and ``cube`` text in small ways, many of which still parse."""

import contextlib
import random
import re

import numpy as np

import fractile as ft
from support.kernels import Config, by_views, tiled
from support.operands import fenced, ints

NUMBERS = ["0", "1", "2", "3", "-1", "15", "16", "17", "64", "100", "-7"]
HUGE = [str(2**31), str(2**40), str(2**62), str(2**63 - 1), str(-(2**63))]
# A token may become any other of its kind that is in the text.
KINDS = [
    r"%\w+",
    r"(?<=x|<| )(?:f32|f16|bf16|u?i\d+)\b",
    r"\b(?:tile|cube|arith)\.\w+",
    r"(?<=[ <(])[a-z][a-z_0-9]*\b",
]


@ft.jit
def mixed(x: ft.Tensor([ft.DYNAMIC, ft.STATIC]), w, at, n: ft.Scalar):
    total = ft.zeros((4, 24))
    for i in ft.loop(0, x.shape[0] - 3, 4):

        @ft.when(i < n)
        def _(i=i):
            total[...] += ft.reshape(x[i : i + 4, ::-1] @ w, (4, 24))

    return ft.exp(total - ft.amax(total, 1, keepdim=True)), x[at]


def seeds():
    """Each is text, the target that it is for, and arguments that suit it."""
    a, out = ints(40, 40, dtype=np.float16), ints(40, 40)
    x, w = ints(1, 16, 6, 7, dtype=np.float16), ints(16, 16, 3, 3, dtype=np.float16)
    nz, bytes_ = ft.format_cast(a, ft.Format.NZ), a.astype(np.int8)
    calls = [
        (by_views, [a, nz, out], {"cfg": Config([16, 32], split_k=True)}),
        (tiled, [bytes_, bytes_, out.astype(np.int32)], {}),
        (mixed, [ints(9, 20), ints(20, 24), np.int32([1, 0]), 5], {}),
        (ft.jit(lambda x, w: ft.ops.conv2d(x, w, padding=1, act="relu")), [x, w], {}),
    ]
    for kernel, args, constants in calls:
        with ft.target("cube"):
            compiled = kernel.compile(*args, **constants)
        for target, stage in [("cpu", "tile"), ("cube", "tile"), ("cube", "layout")]:
            yield re.sub(r' loc\("[^"]*":\d+:\d+\)', "", compiled.ir(stage)), target, args


def _replace(rng, text, pattern, choose):
    """One match, or else all that are like it, which keeps types in step."""
    if not (found := list(re.finditer(pattern, text))):
        return text
    one, new = rng.choice(found), choose(found)
    if rng.random() < 0.3:
        return re.sub(pattern, lambda match: new if match[0] == one[0] else match[0], text)
    return text[: one.start()] + new + text[one.end() :]


def mutate(rng, text):
    how = rng.randrange(10)
    if how < 4:
        numbers = HUGE if how == 0 else NUMBERS
        return _replace(rng, text, r"(?<![%a-wyz_\d])-?\d+", lambda _: rng.choice(numbers))
    if how < 8:
        return _replace(rng, text, rng.choice([*KINDS, KINDS[0]]), lambda all: rng.choice(all)[0])
    lines = text.splitlines()
    line = lines.pop(rng.randrange(len(lines)))
    for _ in range(rng.randrange(3)):
        lines.insert(rng.randrange(len(lines)), line)
    return "\n".join(lines)


def mutants(seed, count):
    rng, originals = random.Random(seed), list(seeds())
    for _ in range(count):
        text, target, args = rng.choice(originals)
        for _ in range(rng.choice([1, 1, 2])):
            text = mutate(rng, text)
        yield text, target, args


def attempt(text, target, args):
    """Gives whether it compiled. One with a huge number may rightly run for ever."""
    try:
        with ft.target(target):
            compiled = ft.compile_ir(text)
    except ft.CompileError:
        return False
    if not any(number in text for number in HUGE):
        with contextlib.suppress(ft.Error):
            compiled(*(x if isinstance(x, int) else fenced(x) for x in args))
    return True
