"""Running C compilers and what they build."""

import subprocess
from pathlib import Path

PROGRAMS = Path(__file__).parent / "programs"


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
