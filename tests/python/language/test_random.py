import numpy as np

import fractile as ft
from support.checks import assert_same


@ft.jit
def draw(function, shape, seed: ft.Scalar, offset: ft.Scalar = 0):
    return function(seed, shape, offset)


def test_a_block_is_that_part_of_the_whole_on_every_target(target):
    with ft.target("interpret"):
        whole = draw(ft.random.uniform, (1000,), 2**40 + 5, 2**32 - 500)
    assert_same(
        draw(ft.random.uniform, (7, 30), 2**40 + 5, 2**32 - 100), whole[400:610].reshape(7, 30)
    )


def test_the_distributions():
    uniform, other = (draw(ft.random.uniform, (2**18,), seed) for seed in (0, 1))
    assert uniform.min() >= 0 and uniform.max() < 1
    assert abs(np.histogram(uniform, 16, (0, 1))[0] / 2**14 - 1).max() < 0.03
    assert abs(np.corrcoef([uniform, other, np.roll(uniform, 1)]) - np.eye(3)).max() < 0.01
    normal = draw(ft.random.normal, (2**18,), 0).astype(np.float64)
    assert np.allclose([np.mean(normal**n) for n in (1, 2, 3, 4)], [0, 1, 0, 3], atol=0.05)
