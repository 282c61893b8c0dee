"""Attention with a window, lengths and pages."""

import pytest
import torch

import fractile as ft
from support.checks import assert_close


def expected(q, k, v, lengths, causal, window):
    k, v = (x.double().repeat_interleave(q.shape[1] // x.shape[1], 1) for x in (k, v))
    keys, used = torch.arange(k.shape[2]), lengths[:, None, None, None]
    last = torch.arange(q.shape[2])[:, None] + (used - q.shape[2]) * (causal == "lower_right")
    seen = (keys < used) & ((keys <= last) | (not causal)) & (keys > last - (window or 10**6))
    scores = (q.double() @ k.mT * q.shape[3] ** -0.5).masked_fill(~seen, -torch.inf)
    return scores.softmax(-1).nan_to_num() @ v, scores.logsumexp(-1)


@pytest.mark.parametrize(("queries", "pages"), [(1, 220), (150, 20)])
@pytest.mark.parametrize(("causal", "window"), [(False, None), (True, 9), ("lower_right", 140)])
@pytest.mark.parametrize("is_paged", [False, True])
def test_against_a_mask(kind, queries, pages, causal, window, is_paged):
    torch.manual_seed(0)
    q, table = torch.randn(3, 4, queries, 16), torch.randperm(3 * pages).reshape(3, pages)
    stored, lengths = torch.randn(2, 3 * pages, 2, 10, 16), torch.tensor([10 * pages, 0, 177])
    k, v = (x[table].transpose(1, 2).flatten(2, 3) for x in stored)
    options = {"causal": causal, "window": window, "lengths": lengths, "return_lse": True}
    table[2, 18:] = -1  # Pages past a length are never read.
    options |= {"block_table": table} if is_paged else {}
    actual = ft.ops.attention(q, *(stored if is_paged else (k, v)), **options)
    for own, theirs in zip(actual, expected(q, k, v, lengths, causal, window), strict=True):
        assert_close(own.numpy(), theirs)


def test_a_window_costs_in_proportion(cube):
    q = ft.Tensor([24, 4096, 64], ft.DT_FP16)
    short, long = (
        ft.ops.attention.profile(q, q, q, causal=True, window=w, compute=False).seconds
        for w in (256, 4096)
    )
    assert short < long / 2.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window": 4}, "needs causal"),
        ({"window": 0, "causal": True}, "1 or more"),
        ({"lengths": torch.tensor([3, 6])}, "holds 6, and there are 5 keys"),
        ({"lengths": torch.ones(2)}, "must hold integers"),
        ({"lengths": torch.tensor([3])}, "'lengths' has shape"),
        ({"block_table": torch.tensor([[0], [2]])}, "index 2 is out of range"),
    ],
)
def test_errors(options, message):
    with pytest.raises(ft.Error, match=message):
        ft.ops.attention(*torch.ones(3, 2, 2, 5, 8), **options)
