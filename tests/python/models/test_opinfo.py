"""A part of PyTorch's samples for the ops that have rules. ``support/opinfo.py`` runs them all."""

import pytest
import torch

from support.opinfo import compare, through_export

NAMES = """
    add addmm amax argmin baddbmm cat clamp constant_pad_nd cumsum diagonal div.trunc_rounding flip
    fmod gather index_add index_copy index_put index_select linalg.vector_norm log_softmax
    masked_fill matmul max.reduction_with_dim pow repeat roll scatter_add slice_scatter sort topk
    tril unfold var_mean where __getitem__ nn.functional.adaptive_avg_pool2d
    nn.functional.avg_pool2d nn.functional.batch_norm nn.functional.conv1d
    nn.functional.conv_transpose2d nn.functional.group_norm nn.functional.interpolate.bilinear
    nn.functional.layer_norm nn.functional.pad.reflect scatter_reduce.mean scatter_reduce.sum
"""


@pytest.mark.parametrize("name", NAMES.split())
def test_samples(name):
    count, faults = compare(name, torch.float32, most=5, route=through_export)
    assert count and not faults, "\n".join(faults)
