"""The arguments of a call that are passed at run time."""

import bisect
from collections.abc import Mapping

from fractile import _core
from fractile._core import Kind
from fractile._jit.dispatch import Argument
from fractile._language.calls import Parameter
from fractile._types.annotations import Annotation, Scalar, Variation, is_number
from fractile._types.blocked import Blocked
from fractile._types.dtypes import DataType, is_float
from fractile._types.quantized import Quantized
from fractile._types.storage import Format
from fractile._types.tensors import Description, describe, stands_for_tensor

# The dynamic axes of a tensor, or the dtype of a number.
Choice = Variation | DataType


def is_operand(argument: Argument, annotation: Annotation) -> bool:
    value = argument.value
    return stands_for_tensor(value) or (
        annotation.takes_scalars and (is_number(value) or isinstance(value, Scalar))
    )


def _classes(shape: tuple[int, ...], variation: Variation) -> Mapping[int, tuple[int, int | None]]:
    classes = {}
    for axis, limits in enumerate(variation or ()):
        if limits and len(limits) > 1 and shape[axis] > 1:
            number = bisect.bisect_left(limits, shape[axis])
            classes[axis] = (limits[number - 1] + 1, (*limits, None)[number])
    return classes


def as_parameter(argument: Argument, annotation: Annotation, choice: Choice) -> Parameter:
    """Checks an operand. ``choice``, if any, overrides what the annotation says."""
    name, _, value = argument
    if not stands_for_tensor(value):
        stood_for = value._dtype if isinstance(value, Scalar) else None
        is_real = is_float(stood_for) if stood_for else _core.kind_of(value) == Kind.REAL
        dtype = choice if isinstance(choice, DataType) else annotation.scalar_dtype(name, is_real)
        return Parameter(name, Description(dtype, ()), is_scalar=True)
    given = describe(name, value)
    shape = tuple(None if size == _core.DYNAMIC else size for size in given.shape)
    if isinstance(value, Quantized):
        # Its K and N are part of how it is stored.
        annotated = annotation.check_tensor(name, value.shape, value.dtype)
        choice = (
            *(choice if isinstance(choice, tuple) else annotated or [None] * value.ndim)[:-2],
            None,
            None,
        )
    else:
        annotated = annotation.check_tensor(name, shape, given.dtype)
    variation = choice if isinstance(choice, tuple) else annotated
    return Parameter(
        name,
        describe(name, value, variation),
        value.format if isinstance(value, Blocked) else Format.ND,
        variation=variation,
        classes=_classes(given.shape, variation),
    )
