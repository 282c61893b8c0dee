"""What the bytecode round an ``ft.loop`` says about it."""

import dis
import functools
import inspect
from types import CodeType

_ENDS = ("RETURN_VALUE", "RETURN_CONST", "RAISE_VARARGS", "RERAISE")
_ALWAYS_JUMPS = ("JUMP_FORWARD", "JUMP_BACKWARD", "JUMP_BACKWARD_NO_INTERRUPT")
_COLLECTS = ("LIST_APPEND", "SET_ADD", "MAP_ADD")


@functools.lru_cache(1024)
def is_for_statement(code: CodeType, offset: int) -> bool:
    """Whether the instruction there starts a ``for`` statement of an ordinary function.

    Anything else that iterates, such as ``zip``, ``list`` or a generator, could count the two
    passes or keep state that neither comparison sees.
    """
    if code.co_flags & inspect.CO_GENERATOR or code.co_name.endswith("comp>"):
        return False
    steps = [
        i for i in dis.get_instructions(code) if i.offset >= offset and i.opname != "EXTENDED_ARG"
    ]
    if [step.opname for step in steps[:2]] != ["GET_ITER", "FOR_ITER"]:
        return False
    # A comprehension may be inlined. It then collects into what lies below its iterators.
    ends: list[int] = []
    for step in steps[1:]:
        ends = [end for end in ends if end > step.offset]
        if step.opname == "FOR_ITER" and (ends or step is steps[1]):
            ends.append(step.argval)
        elif ends and step.opname in _COLLECTS and (step.arg or 0) > len(ends):
            return False
    return True


def is_read_after_loop(code: CodeType, offset: int, name: str) -> bool:
    """Follows every path from the end of the ``for`` statement that starts at ``offset``."""
    if name not in code.co_varnames or name in code.co_cellvars or "locals" in code.co_names:
        return True
    instructions = list(dis.get_instructions(code))
    numbers = {instruction.offset: i for i, instruction in enumerate(instructions)}
    head = next(i for i in instructions if i.offset >= offset and i.opname == "FOR_ITER")
    handlers = [entry.target for entry in dis.Bytecode(code).exception_entries]  # type: ignore[attr-defined]
    pending, seen = [numbers[target] for target in (head.argval, *handlers)], set()
    while pending:
        number = pending.pop()
        if number in seen:
            continue
        seen.add(number)
        op, argument = instructions[number].opname, instructions[number].argval
        # One instruction may name two variables.
        if "FAST" in op and name in (argument if isinstance(argument, tuple) else [argument]):
            if "LOAD" in op:
                return True
            continue
        if instructions[number].opcode in dis.hasjrel:
            pending.append(numbers[argument])
        if op not in _ENDS + _ALWAYS_JUMPS:
            pending.append(number + 1)
    return False
