"""What sets an op apart from a user's kernel: it chooses its dynamic axes call by call."""

from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any

from fractile._guards.tracing import Traced
from fractile._jit.dispatch import Argument
from fractile._jit.kernel import Kernel
from fractile._jit.operands import Choice
from fractile._language.backend import backend
from fractile._language.index import require_equal
from fractile._language.sizes import can_broadcast, differ, is_one
from fractile._language.tile import Shape, Tile, show
from fractile._types.annotations import Scalar, Tensor, Variation
from fractile._types.dtypes import DataType, is_float, name_of
from fractile._types.errors import OperandError
from fractile._types.tensors import describe, stands_for_tensor

Input = Annotated[Tile, Tensor]
Optional = Annotated[Tile | None, Tensor | None]
Real = Annotated[Any, Scalar(DataType.DT_FP64)]
Term = Annotated[Any, Tensor | Scalar | None]

# One compilation serves every size from 2 up. A size of 1 must stay static, to broadcast.
ANY = (1,)

# Gives a choice for each operand, from the ranks of the tensors and from all the arguments.
Policy = Callable[[Mapping[str, int], Mapping[str, Any]], Mapping[str, Choice]]

# By op, and then by the kind of target; "" stands for every other kind.
_REVISIONS: dict[str, Mapping[str, int]] = {}


def revisions_on(target: str) -> dict[str, int]:
    """That of each op."""
    kind = target.partition(":")[0]
    return {name: numbers.get(kind, numbers[""]) for name, numbers in _REVISIONS.items()}


class _Op(Kernel):
    def __init__(
        self, function: Callable[..., Any], policy: Policy, revisions: Mapping[str, int]
    ) -> None:
        super().__init__(function, None, {})
        self._policy = policy
        self._plans = {}
        self.__module__ = "fractile.ops"
        _REVISIONS[self._name] = revisions

    def _call(
        self, arguments: list[Argument], positions: Iterable[int], tiles: list[Tile]
    ) -> object:
        active = backend()
        active.note_op(self._name, revisions_on(active.target_kind)[self._name])
        return super()._call(arguments, positions, tiles)

    def _choices(self, arguments: list[Argument]) -> Mapping[str, Choice]:
        ranks = {n: len(describe(n, x).shape) for n, _, x in arguments if stands_for_tensor(x)}
        return self._policy(ranks, {name: value for name, _, value in arguments})

    def _trace(
        self, arguments: list[Argument], choices: Mapping[str, Choice] | None = None
    ) -> Traced:
        try:
            return super()._trace(arguments, choices)
        except OperandError as error:
            vague = error
        # The same error, with the real sizes in its message.
        super()._trace(arguments, {})
        raise vague


def op(policy: Policy, revision: int = 1, **by_kind: int) -> Callable[[Callable[..., Any]], Kernel]:
    """Raise ``revision`` when the op comes to trace otherwise, which ends its tuning records.

    A keyword such as ``cube`` gives another for that kind of target.
    """
    return lambda function: _Op(function, policy, {"": revision, **by_kind})


def static(ranks: Mapping[str, int], values: Mapping[str, Any]) -> Mapping[str, Choice]:
    """The policy that compiles for each shape."""
    return {}


def leading(rank: int, static: int) -> Variation:
    """Every axis varies but the last ``static`` ones."""
    return tuple(ANY if axis < rank - static else None for axis in range(rank))


def require_floats(**tiles: Tile) -> None:
    for name, tile in tiles.items():
        if not is_float(tile.dtype):
            raise OperandError._at(
                f"'{name}' must hold floats, not {name_of(tile.dtype)}", "Convert it first."
            )


def require_shape(name: str, own: Shape, shape: Shape) -> None:
    pairs = list(zip(own, shape, strict=False))
    if len(own) != len(shape) or any(differ(a, b) or is_one(a) != is_one(b) for a, b in pairs):
        raise OperandError._at(f"'{name}' has shape {show(own)}, and must have {show(shape)}")
    _require_at_run_time(name, pairs)


def require_broadcast(name: str, value: object, shape: Shape) -> None:
    own = value.shape if isinstance(value, Tile) else ()
    pairs = [(a, b) for a, b in zip(own[::-1], shape[::-1], strict=False) if not is_one(a)]
    if len(own) > len(shape) or not can_broadcast(own, shape) or any(is_one(b) for _, b in pairs):
        raise OperandError._at(
            f"'{name}' has shape {show(own)}, which does not broadcast to {show(shape)}"
        )
    _require_at_run_time(name, pairs)


def _require_at_run_time(name: str, pairs: list[tuple[Any, Any]]) -> None:
    for own, size in pairs:
        require_equal(own, size, f"'{name}' has an axis of size {{0}} in its shape, not {{1}}")
