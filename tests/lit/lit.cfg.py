import os
import sys

import lit.formats

config.name = "fractile"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".test"]
config.test_source_root = os.path.dirname(__file__)
config.test_exec_root = f"{config.build_root}/tests/lit"
config.substitutions += [
    ("%python", sys.executable),
    ("%build", config.build_root),
    ("%root", config.source_root),
]
config.environment["FRACTILE_VERIFY_PASSES"] = "1"
for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS"):
    # A report must not pass for the failure that `not` expects.
    config.environment[name] = f"{os.environ.get(name, '')}:abort_on_error=1"
config.environment["PATH"] = os.pathsep.join(
    [
        f"{config.build_root}/bin",
        config.llvm_tools,
        f"{config.llvm_tools}/../libexec/llvm",  # Where conda-forge keeps FileCheck.
        config.environment["PATH"],
    ]
)
