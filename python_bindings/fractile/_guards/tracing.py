"""Traces a kernel as often as it takes to know that one trace stands for the call."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from fractile._guards.reads import Reads
from fractile._types.errors import CompileError, Place


class Traced(NamedTuple):
    text: str
    reads: Reads

    @property
    def why_not_lasting(self) -> str | None:
        """Why each call needs a trace of its own, if it does."""
        if self.reads.unseen:
            return f"it depends on {self.reads.unseen}"
        return self.reads.changed and f"it changes '{self.reads.changed}', which it also reads"


# For each kind of call, its last trace if that went on changing what it read.
Unsettled = dict[str, Traced]


def trace_until_sure(
    once: Callable[[], Traced],
    unsettled: Unsettled,
    kind: str,
    constants: Mapping[str, object],
    place: Place,
) -> Traced:
    """A trace that changes what it reads may be filling a cache, which a second trace shows, or
    be counting or drawing, which must never change the kernel."""
    first = unsettled.get(kind)
    if first is None or not first.reads.still_hold(constants):
        first = once()
        if not first.reads.changed:
            return first
    second = once()
    if second.text != first.text:
        unsettled[kind] = first._replace(reads=second.reads)
        name = first.reads.changed or second.reads.changed
        raise CompileError._at(
            f"this kernel changes '{name}', which it also reads, so its calls would "
            "not all do the same",
            "Draw or count outside the kernel, and pass the value as an ft.Scalar.",
            place,
        )
    unsettled.pop(kind, None)
    if second.reads.changed:
        unsettled[kind] = second
    return second
