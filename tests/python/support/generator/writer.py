"""What the generators share: lines, names, scopes and chance."""

import contextlib
from dataclasses import dataclass

import numpy as np

import fractile as ft

FILE = "<generated>"


@dataclass
class Case:
    source: str
    # Whether it does something that the manual lets a kernel refuse.
    may_refuse: bool
    # How it may do so.
    refusals = Exception
    runs_on_the_cube = True

    def function(self, ft):
        scope = {"ft": ft, "np": np}
        exec(compile(self.source, FILE, "exec"), scope)
        return scope["kernel"]

    def kernel(self):
        return ft.jit(self.function(ft))

    def calls(self, plain=False):
        """Fresh arguments for each call. With ``plain``, every tensor is a NumPy array."""
        raise NotImplementedError


class Writer:
    # The attributes that hold what is in scope.
    SCOPED = ()

    def __init__(self, random):
        self.random, self.lines, self.depth, self.names = random, [], 1, 0

    def choose(self, *options):
        return self.random.choice(options)

    def number(self, least, most):
        return self.random.randint(least, most)

    def one_in(self, count):
        return self.random.randrange(count) == 0

    def name(self, prefix):
        self.names += 1
        return f"{prefix}{self.names}"

    def emit(self, line):
        self.lines.append("    " * self.depth + line)

    @contextlib.contextmanager
    def nested(self, *header):
        outside = {name: getattr(self, name).copy() for name in self.SCOPED}
        for line in header:
            self.emit(line)
        self.depth += 1
        yield
        self.depth -= 1
        vars(self).update(outside)

    def source(self, parameters, results):
        returned = "".join(f"{result}, " for result in results)
        return "\n".join([f"def kernel({parameters}):", *self.lines, f"    return ({returned})\n"])
