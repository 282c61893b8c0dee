"""Installs Fractile into a new virtual environment outside the checkout, and tries it there.

python tools/setup/try_install.py dist/fractile-*.whl
python tools/setup/try_install.py git+file://$PWD
"""

import os
import re
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

_BEYOND_THE_EXAMPLE = """
import pathlib, sys
package = pathlib.Path(ft.__file__).parent
assert package.is_relative_to(sys.prefix) and (package / "_core.pyi").exists()
assert "LLVM" not in pathlib.Path("/proc/self/maps").read_text()
compiled = matmul.compile(a, b, out)
pathlib.Path("kernel.mlir").write_text(compiled.ir())
compiled.export("kernel.so")
ft.load("kernel.so")(a, 2 * b, out)
assert (out == 400).all()
"""


def main(source: str) -> None:
    example = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.S)[0]
    if os.path.exists(source):
        source = os.path.abspath(source)
    with tempfile.TemporaryDirectory() as folder:
        venv.create(folder, with_pip=True)
        variables = os.environ | {"PYTHONPATH": "", "FRACTILE_CACHE_DIR": f"{folder}/cache"}
        for program, *arguments in [
            ["pip", "install", "--quiet", source],
            ["python", "-c", example + _BEYOND_THE_EXAMPLE],
            ["fractile-opt", "kernel.mlir", "--fractile-tiled", "-o", "tiled.mlir"],
            ["fractile-run", "kernel.mlir", "--output=results"],
        ]:
            command = [f"{folder}/bin/{program}", *arguments]
            done = subprocess.run(
                command, cwd=folder, env=variables, capture_output=True, text=True
            )
            if done.returncode != 0:
                sys.exit(f"{program} failed:\n{done.stdout}{done.stderr}")
    print(f"{source} installs, and runs the README's example")


if __name__ == "__main__":
    main(sys.argv[1])
