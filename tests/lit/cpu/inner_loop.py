"""Reads assembly, and checks the one-block loop that has the most of an instruction."""

import re
import sys

instruction, least = sys.argv[1], int(sys.argv[2])
loops = re.findall(r"^(\.LBB\w+):\n((?:\t.*\n)*?\t.*\1\n)", sys.stdin.read(), re.MULTILINE)
body = max((body for _, body in loops), key=lambda body: len(re.findall(instruction, body)))
assert len(re.findall(instruction, body)) >= least, body
assert not re.search(r"%rsp|\bsp\b|\bx29\b", body), body
