"""The targets that tests run on."""

import numpy as np

import fractile as ft

# It has the register tiles of AVX-512, and runs on any host.
WIDE_VECTORS = "cpu:wide-vectors"
ft._core.imitate_cpu(WIDE_VECTORS, "x86-64-v4")


def host_runs(target):
    try:
        with ft.target(target):
            ft.jit(lambda x: x.move(0))(np.empty(1, np.float32))
    except ft.ExecutionError:
        return False
    return True
