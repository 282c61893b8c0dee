"""Runs clang-tidy on each source file of a build, skipping those that passed unchanged.

A file is unchanged if it, its flags, the checks and all of the project's headers are. Passes are
remembered in the user's cache folder.
"""

import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FOLDERS = ("compiler", "dialect", "python_bindings", "runtime", "tests", "tools")
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "fractile-tidy"


def shared_inputs() -> bytes:
    files = [ROOT / ".clang-tidy"]
    for folder in FOLDERS:
        files += sorted(p for p in (ROOT / folder).rglob("*") if p.suffix in (".h", ".td", ".def"))
    version = subprocess.check_output(["clang-tidy", "--version"])
    return version + b"".join(path.read_bytes() for path in files)


def main(build: Path) -> int:
    commands = json.loads((build / "compile_commands.json").read_text())
    shared = shared_inputs()
    CACHE.mkdir(parents=True, exist_ok=True)

    def passes(command: dict[str, str]) -> bool:
        flags = command["command"].replace(str(ROOT), "").encode()
        source = Path(command["file"])
        stamp = CACHE / hashlib.sha256(shared + flags + source.read_bytes()).hexdigest()
        if stamp.exists():
            return True
        run = subprocess.run(
            ["clang-tidy", "--quiet", "-p", build, source], capture_output=True, text=True
        )
        if run.returncode == 0:
            stamp.touch()
        else:
            print(run.stdout or run.stderr, flush=True)
        return run.returncode == 0

    ours = [c for c in commands if not Path(c["file"]).is_relative_to(build.resolve())]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        failures = list(pool.map(passes, ours)).count(False)
    print(f"clang-tidy: {failures} of {len(ours)} files have findings")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
