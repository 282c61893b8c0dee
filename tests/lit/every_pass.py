"""Fails unless each pass in compiler/<folder>/Passes.td is run by <folder>/<its name>.mlir."""

import re
import sys
from pathlib import Path

root, missing, count = Path(sys.argv[1]), [], 0
for table in root.glob("compiler/*/Passes.td"):
    for flag in re.findall(r'^def \w+ : \w+<"([\w-]+)"', table.read_text(), re.MULTILINE):
        name = re.sub("^(tile|cpu|cube)-", "", flag)
        test = root / "tests/lit" / table.parent.name / f"{name}.mlir"
        count += 1
        if not test.exists() or f"--{flag}" not in test.read_text():
            missing.append(flag)
assert count > 40 and not missing, missing
