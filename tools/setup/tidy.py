"""Runs clang-tidy on each source file of a build, skipping those that passed unchanged.

A file is unchanged if it, its flags, the checks and the project's headers that it includes are.
Passes are remembered in the user's cache folder.
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "fractile-tidy"


def with_headers(source: Path, build: Path) -> bytes:
    """The text of a file, and of all that it includes from the project and from its build."""
    files = [source]
    for path in files:
        for name in re.findall(r'#include "(.*)"', path.read_text()):
            places = (folder / name for folder in (path.parent, ROOT, build))
            files += [place for place in places if place.is_file() and place not in files][:1]
    return b"".join(path.read_bytes() for path in files)


def sources(build: Path) -> Iterator[tuple[Path, list[str]]]:
    """Each file of ours and its flags. The build compiles a folder as one unit that includes its
    files, and here each must stand alone."""
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        flags, unit = words[1 : words.index("-o")], Path(entry["file"])
        if unit.parent.name == "Unity":
            yield from ((Path(f), flags) for f in re.findall(r'#include "(.*)"', unit.read_text()))
        elif not unit.is_relative_to(build.resolve()):
            yield unit, flags


def main(build: Path) -> int:
    version = subprocess.check_output(["clang-tidy", "--version"])
    shared = version + (ROOT / ".clang-tidy").read_bytes()
    CACHE.mkdir(parents=True, exist_ok=True)

    def passes(job: tuple[Path, list[str]]) -> bool:
        source, flags = job
        portable = " ".join(flags).replace(str(ROOT), "").encode()
        stamp = CACHE / hashlib.sha256(shared + portable + with_headers(source, build)).hexdigest()
        if stamp.exists():
            return True
        run = subprocess.run(
            ["clang-tidy", "--quiet", source, "--", *flags], capture_output=True, text=True
        )
        if run.returncode == 0:
            stamp.touch()
        else:
            print(run.stdout or run.stderr, flush=True)
        return run.returncode == 0

    ours = list(sources(build))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        failures = list(pool.map(passes, ours)).count(False)
    print(f"clang-tidy: {failures} of {len(ours)} files have findings")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
