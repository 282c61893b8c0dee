"""Opens the pickles of the first release, which is how users stored prepacked weights.

A pickle names each class by its module, and those modules have since moved into this folder.
"""

import sys

from fractile._types import annotations, blocked, dtypes, storage

for _module in (annotations, blocked, dtypes, storage):
    sys.modules[_module.__name__.replace("_types.", "_")] = _module
