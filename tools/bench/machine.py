"""The machine under test: its name, its threads and its FMA peak."""

import contextlib
import ctypes
import functools
import os
import platform
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import threadpoolctl
import torch

import fractile as ft


def describe() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    blas = ", ".join(
        f"OpenBLAS {library['version']}, {library['architecture']} kernels"
        for library in threadpoolctl.threadpool_info()
        if library["internal_api"] == "openblas"
    )
    return (
        f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores, "
        f"FMA peak {max(fma_peak(1) for _ in range(5)) / 1e9:.0f} GFLOP/s a core\n"
        f"NumPy {np.__version__} ({blas}), PyTorch {torch.__version__}"
    )


@contextlib.contextmanager
def using_threads(threads: int) -> Iterator[None]:
    ft.set_num_threads(threads)
    torch.set_num_threads(threads)
    with threadpoolctl.threadpool_limits(threads, user_api="blas"):
        yield


@functools.cache
def _fma_loop() -> Callable[[int], float]:
    with tempfile.TemporaryDirectory() as folder:
        library = f"{folder}/peak.so"
        flags = ["-O3", "-march=native", "-ffp-contract=fast", "-shared", "-fPIC", "-o", library]
        source = Path(__file__).with_name("peak.c")
        subprocess.run([os.environ.get("CC", "cc"), *flags, source], check=True)
        function = ctypes.CDLL(library).multiplyAdd
    function.argtypes, function.restype = [ctypes.c_long], ctypes.c_double
    return function


def fma_peak(threads: int) -> float:
    """The fp32 operations a second that this many threads can do just now."""
    loop = _fma_loop()

    def rate(_: int) -> float:
        loop(500_000)
        start = time.perf_counter()
        return loop(3_000_000) / (time.perf_counter() - start)

    with ThreadPoolExecutor(threads) as pool:
        return sum(pool.map(rate, range(threads)))
