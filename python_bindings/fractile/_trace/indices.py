"""Writes run-time indices and their conditions as ``arith`` ops."""

from collections.abc import Sequence

from fractile._language.index import Index, Size
from fractile._trace.builder import Trace, Value, current_trace, quote
from fractile._types.errors import OperandError

_LIMIT = 2**61


def emit_index(size: Size) -> str:
    """The name of an SSA value that holds ``size``."""
    trace = current_trace("an index")

    def number(n: int) -> str:
        if abs(n) > _LIMIT:
            raise OperandError._at(f"{n} is too large for an index; indices stay within 2**61")
        return trace.share(f"arith.constant {n} : index").name

    if isinstance(size, int):
        return number(size)
    parts = []
    for atom, factor in size._terms.items():
        name = trace.use(atom.value)
        if factor != 1:
            name = trace.share(f"arith.muli {name}, {number(factor)} : index").name
        parts.append(name)
    total, *rest = parts + ([number(size._constant)] if size._constant else [])
    for part in rest:
        total = trace.share(f"arith.addi {total}, {part} : index").name
    return total


class IndexWriter:
    """The tracer's ``Symbols``."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace

    def calculate(self, op: str, a: Size, b: Size) -> Value:
        return self._trace.share(f"arith.{op} {emit_index(a)}, {emit_index(b)} : index")

    def compare(self, predicate: str, a: Size, b: Size) -> Value:
        operands = f"{emit_index(a)}, {emit_index(b)}"
        return self._trace.share(f"arith.cmpi {predicate}, {operands} : index")

    def truth(self, holds: bool) -> Value:
        return self._trace.share(f"arith.constant {str(holds).lower()}")

    def logical(self, op: str, a: Value, b: Value) -> Value:
        return self._trace.share(f"arith.{op}i {self._trace.use(a)}, {self._trace.use(b)} : i1")

    def as_index(self, condition: Value) -> Value:
        operands = f"{self._trace.use(condition)}, {emit_index(1)}, {emit_index(0)}"
        return self._trace.share(f"arith.select {operands} : index")

    def check(self, condition: Value, message: str, shown: Sequence[Size], fault: str) -> None:
        holds, values = self._trace.use(condition), ", ".join(map(emit_index, shown))
        self._trace.emit(f"tile.check {fault} {holds}, {quote(message)}({values})")

    def require_in_scope(self, index: Index) -> None:
        for atom in index._terms:
            self._trace.use(atom.value)
