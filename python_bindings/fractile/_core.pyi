from typing import Any, ClassVar

import numpy as np

# For each axis: its size, stride, block and stride within a block, in elements.
_Layout = list[list[int]]

DYNAMIC: int
MAX_RANK: int
MAX_THREADS: int
SIZE_LIMIT: int

class Kind:
    IDENTITY: ClassVar[Kind]
    FIELDS: ClassVar[Kind]
    SEQUENCE: ClassVar[Kind]
    MAPPING: ClassVar[Kind]
    FROZEN: ClassVar[Kind]
    BOOLEAN: ClassVar[Kind]
    INTEGER: ClassVar[Kind]
    REAL: ClassVar[Kind]
    NUMPY: ClassVar[Kind]
    TORCH: ClassVar[Kind]
    DLPACK: ClassVar[Kind]
    BLOCKED: ClassVar[Kind]

class Status:
    BAD_ARGUMENT: ClassVar[Status]
    BAD_INDEX: ClassVar[Status]
    BAD_SHAPE: ClassVar[Status]
    NO_MEMORY: ClassVar[Status]
    WRONG_HOST: ClassVar[Status]
    CUBE_FAULT: ClassVar[Status]

class Program:
    def __init__(self, text: str, target: str, /) -> None: ...
    def ir(self, stage: str, /) -> str: ...
    def parameters(self) -> list[tuple[str, int, _Layout, bool, bool]]: ...
    def remarks(self) -> list[tuple[str, str, int]]: ...
    def model(self, tensors: list[object], compute: bool, /) -> dict[str, Any]: ...
    def time(self, tensors: list[object], /) -> float: ...
    def relayout(self, layouts: list[list[tuple[int, ...]]], /) -> str: ...

class Dispatcher:
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...

def describe_target(target: str, /) -> str: ...
def is_tensor(value: object, /) -> bool: ...
def kind_of(value: object, /) -> Kind: ...
def scalar_bits(number: object, dtype: int, name: str, /) -> int: ...
def describe_tensor(tensor: object, variation: object, /) -> tuple[int, _Layout] | None: ...
def view_bits(tensor: object, /) -> np.ndarray[Any, Any]: ...
def fingerprint(
    guards: tuple[tuple[object, str, tuple[str, ...]], ...], /
) -> tuple[bytes, tuple[object, ...]]: ...
def get_num_threads() -> int: ...
def set_num_threads(threads: int, /) -> None: ...
