"""The targets that end in C source, with the tiles of the host or of a named CPU."""

from fractile._targets.cpu import Cpu


class C(Cpu):
    kind = "c"
    is_source = True
    stages = ("tile", "tiled", "layout", "c")
