"""The command line."""

import argparse
import os
import re
import tempfile
from functools import partial
from pathlib import Path

from bench import (
    backend,
    convolution,
    cube,
    dynamic,
    fusion,
    gallery,
    latency,
    library,
    llama,
    loops,
    machine,
    matmul,
    memory,
    modelled,
    models,
    ops,
    quantised,
    report,
    source,
    streams,
    training,
    tuned,
)
from bench.timing import Row, Suite, measure

SUITES: dict[str, Suite] = {
    "matmul": matmul.cases,
    "deepbench": matmul.deepbench_cases,
    "float64": matmul.float64_cases,
    "small": matmul.small_cases,
    "layers": matmul.layer_cases,
    "batches": matmul.batch_cases,
    "scaling": matmul.scaling_cases,
    "loops": loops.cases,
    "fusion": fusion.cases,
    "ops": ops.cases,
    "gallery": gallery.cases,
    "gallery-eager": gallery.eager_cases,
    **library.SUITES,
    "streams": streams.cases,
    "streams-copy": streams.copy_cases,
    "dynamic": dynamic.cases,
    "int8": quantised.integer_cases,
    "weights": quantised.weight_cases,
    "quantized": quantised.quantized_cases,
    "quantized-onnx": partial(quantised.quantized_cases, with_onnx=True),
    "conv": convolution.forward_cases,
    "conv-random": convolution.random_cases,
    "depthwise": convolution.depthwise_cases,
    "conv-bn1": convolution.bn1_cases,
    "conv-dx": convolution.input_gradient_cases,
    "conv-dw": convolution.filter_gradient_cases,
    "models": models.cases,
    "llama": llama.cases,
    "perplexity": llama.perplexity_cases,
    "backend": backend.cases,
    "gradients": training.gradient_cases,
    "training": partial(training.step_cases, "eager"),
    "training-inductor": partial(training.step_cases, "inductor"),
    "training-memory": memory.cases,
    "calls": latency.call_cases,
    "compile": latency.compile_cases,
    "sharing": latency.sharing_cases,
    "c": source.cases,
    "cube": cube.cases,
    "vendor": modelled.vendor_cases,
    "spellings": modelled.spelling_cases,
    "tuned": tuned.cases,
    "regret": tuned.regret_cases,
}


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tools/bench", description="Times Fractile beside its peers, checking each result."
    )
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)} (default: all)")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2], metavar="N")
    parser.add_argument("--rounds", type=int, default=9, help="turns that each contender gets")
    parser.add_argument("--only", default="", metavar="REGEX", help="keep the cases that match")
    parser.add_argument("--chart", type=Path, metavar="FILE.svg", help="also draw the ratios")
    options = parser.parse_args()
    if unknown := [name for name in options.suites if name not in SUITES]:
        parser.error(f"no suite is called {unknown[0]!r}")
    if min(*options.threads, options.rounds) < 1:
        parser.error("threads and rounds are at least 1")
    return options


def main() -> None:
    options = _parse()
    # The user's tuning records have no part in the figures.
    with tempfile.TemporaryDirectory() as cache:
        os.environ["FRACTILE_CACHE_DIR"] = cache
        _run(options)


def _run(options: argparse.Namespace) -> None:
    print(machine.describe())
    rows: list[Row] = []
    for name in options.suites or SUITES:
        for threads in options.threads:
            with machine.using_threads(threads):
                measured: list[Row] = []
                for case in SUITES[name](threads):
                    if not re.search(options.only, case.name):
                        continue
                    if not measured:
                        report.print_heading(name, threads)
                    for row in measure(case, threads, options.rounds):
                        report.print_row(row)
                        measured.append(row)
                report.print_summary(measured)
                rows += measured
    if options.chart:
        options.chart.write_text(report.chart(rows), encoding="utf-8")
