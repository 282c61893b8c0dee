"""NumPy's names for the keywords that the ops name as PyTorch does."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from fractile._types.errors import BindingError

_Op = TypeVar("_Op", bound=Callable[..., Any])
PYTORCH_KEYWORDS = {"axis": "dim", "keepdims": "keepdim"}


def numpy_keywords(op: _Op) -> _Op:
    """Lets ``op`` take ``axis`` for ``dim``, and ``keepdims`` for ``keepdim``."""

    @functools.wraps(op)
    def renaming(*args: object, **keywords: object) -> object:
        for theirs, ours in PYTORCH_KEYWORDS.items():
            if theirs in keywords and ours in keywords:
                raise BindingError._at(f"ft.{op.__name__} takes {ours} or {theirs}, not both")
        return op(
            *args, **{PYTORCH_KEYWORDS.get(name, name): value for name, value in keywords.items()}
        )

    return cast(_Op, renaming)
