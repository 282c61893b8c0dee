"""PyTorch's own samples of its ops, compiled and compared with eager.

``python -m support.opinfo [name ...]``, in tests/python, tries all the samples of every op.
"""

import collections
import itertools
import logging
import sys
import warnings

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils import _pytree as pytree

import fractile as ft
from support.eager_sweep import lowered

# Their results are undefined in part, or tell equal elements apart as they please.
_UNDEFINED = (
    "empty",
    "new_empty",
    "resize_",
    "resize_as_",
    "as_strided",
    "jiterator",
    "svd_lowrank",
    "pca_lowrank",
    "nn.functional.max_unpool",
)
_TIES = ("topk", "sort", "argsort", "max.reduction_with_dim", "min.reduction_with_dim")
_TOLERANCES = {torch.float32: 1e-4, torch.float64: 1e-7, torch.float16: 1e-2, torch.bfloat16: 5e-2}

OPS = {op.full_name: op for op in op_db if not op.full_name.startswith(_UNDEFINED)}


class _Module(torch.nn.Module):
    def __init__(self, op, sample):
        super().__init__()
        self.op = op
        self.leaves, self.spec = pytree.tree_flatten(((sample.input, *sample.args), sample.kwargs))
        self.places = [i for i, x in enumerate(self.leaves) if isinstance(x, torch.Tensor)]

    def tensors(self):
        return [self.leaves[i].detach().clone() for i in self.places]

    def forward(self, *tensors):
        given = dict(zip(self.places, tensors, strict=True))
        args, kwargs = self.spec.unflatten([given.get(i, x) for i, x in enumerate(self.leaves)])
        return self.op(*args, **kwargs)


def _through_backend(module):
    if (graph := lowered(module, module.tensors())) is None:
        return None
    result = graph(module.tensors())
    is_random = any(
        torch.Tag.nondeterministic_seeded in getattr(own.target, "tags", ()) for own in graph.kept
    )
    return None if is_random or any(own.problem for own in graph.calls) else result


def through_export(module):
    try:
        model = ft.compile_model(module, module.tensors())
    except ft.CompileError:
        return None
    return model(*module.tensors())


def compare(name, dtype, most=None, route=_through_backend):
    """Gives how many samples were compiled, and the disagreements."""
    op, count, faults = OPS[name], 0, []
    if dtype not in op.supported_dtypes("cpu"):
        return count, faults
    torch.manual_seed(0)
    samples = list(op.sample_inputs("cpu", dtype))
    for sample in samples[:: -(-len(samples) // most) if most and samples else 1]:
        module, near = _Module(op, sample), _TOLERANCES.get(dtype, 1e-4)
        try:
            with warnings.catch_warnings(action="ignore"), torch.no_grad():
                expected = module(*module.tensors())
                if (actual := route(module)) is None:
                    continue
            actual, expected = map(pytree.tree_leaves, (actual, expected))
            kept = 1 if name in _TIES and dtype is not torch.float64 else None
            torch.testing.assert_close(
                actual[:kept], expected[:kept], rtol=near, atol=near, equal_nan=True
            )
            count += 1
        except Exception as fault:
            faults.append(f"{name} {sample.summary()}: {' '.join(repr(fault).split())[:300]}")
    return count, faults


if __name__ == "__main__":
    logging.disable()
    dtypes = [getattr(torch, own[2:]) for own in sys.argv[1:] if own.startswith("--")]
    given = [own for own in sys.argv[1:] if own[0] != "-" and not own.isdigit() and own != "export"]
    names = [name for name in OPS if not given or {name, name.partition(".")[0]} & set(given)]
    most = next((int(own) for own in sys.argv[1:] if own.isdigit()), None)
    route = through_export if "export" in sys.argv else _through_backend
    counts, status = collections.Counter(), 0
    for name, dtype in itertools.product(names, dtypes or [torch.float32]):
        count, faults = compare(name, dtype, most, route)
        counts[name] += count
        if faults:
            print(
                f"{len(faults)} of {len(faults) + count} in {dtype}:",
                *faults[:2],
                sep="\n  ",
                flush=True,
            )
            status = 1
    print(f"{counts.total()} samples of {len(+counts)} ops agree:", *+counts)
    sys.exit(status)
