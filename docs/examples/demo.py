"""Runs one kernel on the CPU, beside NumPy, and on the emulated cube."""

import time
import timeit

import numpy as np

import fractile as ft


@ft.jit
def layer(x, w, bias):
    return ft.relu(ft.matmul(x, w, ft.DT_FP32) + bias)


def main() -> None:
    size = 1024
    x, w = np.random.default_rng(0).standard_normal((2, size, size)).astype(np.float16)
    x32, w32, bias = x.astype(np.float32), w.astype(np.float32), np.ones(size, np.float32)
    expected = np.maximum(x32 @ w32 + bias, 0)

    def show(name: str, seconds: float) -> None:
        print(f"  {name:24}{seconds * 1e3:8.3f} ms {2 * size**3 / seconds / 1e9:9,.0f} GFLOP/s")

    print(f"relu(x @ w + bias), {size} cubed, with x and w in fp16\n")
    start = time.perf_counter()
    np.testing.assert_allclose(layer(x, w, bias), expected, atol=1e-3, rtol=1e-3)
    took = time.perf_counter() - start
    print(f"On {ft.get_num_threads()} CPU threads it matches NumPy, {took:.2f} s after the call.")
    for name, call in {
        "Fractile": lambda: layer(x, w, bias),
        "NumPy, from fp32": lambda: np.maximum(x32 @ w32 + bias, 0),
    }.items():
        time.sleep(0.25)  # Lets the other's threads stop spinning.
        show(name, min(timeit.repeat(call, number=1, repeat=20)))

    with ft.target("cube"):
        np.testing.assert_allclose(layer(x, w, bias), expected, atol=1e-3, rtol=1e-3)
        report = layer.profile(x, w, bias)
    print("\nOn the emulated cube it matches NumPy too.")
    show("Fractile, modelled", report.seconds)
    print(f"  That is {report.peak_share:.0%} of the chip's peak, bound by {report.bound}.")


if __name__ == "__main__":
    main()
