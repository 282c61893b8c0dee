"""Compiles a PyPTO-style fp16 matmul, checks it against NumPy, and times the two."""

import time
from dataclasses import dataclass

import numpy as np

import fractile as ft


@dataclass
class Config:
    view: list[int]
    m_tile: list[int]
    k_tile: list[int]
    n_tile: list[int]


@ft.jit
def matmul_by_views(
    a: ft.Tensor([ft.STATIC, ft.STATIC], ft.DT_FP16),
    b: ft.Tensor([ft.STATIC, ft.STATIC], ft.DT_FP16),
    out: ft.Tensor([ft.STATIC, ft.STATIC], ft.DT_FP32),
    cfg: Config,
) -> None:
    ft.set_cube_tile_shapes(cfg.m_tile, cfg.k_tile, cfg.n_tile)
    rows, cols = cfg.view
    for i in ft.loop(0, out.shape[0], rows, name="rows"):
        for j in ft.loop(0, out.shape[1], cols, name="columns"):
            out[i : i + rows, j : j + cols] = ft.matmul(
                a[i : i + rows, :], b[:, j : j + cols], out_dtype=ft.DT_FP32
            )


def main() -> None:
    size = 1024
    a, b = np.random.default_rng(0).standard_normal((2, size, size)).astype(np.float16)
    a32, b32 = a.astype(np.float32), b.astype(np.float32)
    out, expected = np.empty((2, size, size), np.float32)
    cfg = Config(view=[128, 256], m_tile=[64, 64], k_tile=[64, 64], n_tile=[64, 64])

    start = time.perf_counter()
    compiled = matmul_by_views.compile(a, b, out, cfg)
    print(f"Compiled in {(time.perf_counter() - start) * 1e3:.0f} ms.\n{compiled.explain()}\n")

    contenders = {
        "Fractile, fp16 inputs": lambda: matmul_by_views(a, b, out, cfg),
        "NumPy, fp32 inputs": lambda: np.matmul(a32, b32, out=expected),
    }
    best = dict.fromkeys(contenders, float("inf"))
    for _ in range(4):
        for name, call in contenders.items():
            time.sleep(0.25)  # Lets the other's threads stop spinning.
            for _ in range(5):
                start = time.perf_counter()
                call()
                best[name] = min(best[name], time.perf_counter() - start)

    np.testing.assert_allclose(out, expected, atol=1e-3, rtol=1e-3)
    print(f"{size} x {size} x {size} on {ft.get_num_threads()} threads matches NumPy.")
    for name, seconds in best.items():
        print(f"  {name:22}{seconds * 1e3:7.1f} ms {2 * size**3 / seconds / 1e9:6.0f} GFLOP/s")


if __name__ == "__main__":
    main()
