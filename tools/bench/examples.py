"""The kernels of docs/examples, as the benchmark and the tests load them."""

import runpy
from pathlib import Path
from typing import Any

import torch

FOLDER = Path(__file__).parents[2] / "docs/examples"
NAMES = sorted(path.stem for path in FOLDER.glob("*.py") if path.stem != "demo")


def errors(example: dict[str, Any], result: Any, arguments: Any) -> list[float]:
    """That of each result against the reference's, as a share of its greatest element."""

    def compared(each: Any) -> Any:
        own = example["compared"](each, *arguments) if "compared" in example else each
        return own if isinstance(own, tuple) else (own,)

    pairs = zip(compared(result), compared(example["reference"](*arguments)), strict=True)
    return [float((torch.as_tensor(a) - b).abs().max() / b.abs().max()) for a, b in pairs]


def load(name: str) -> dict[str, Any]:
    torch.manual_seed(0)
    return runpy.run_path(str(FOLDER / f"{name}.py"))
