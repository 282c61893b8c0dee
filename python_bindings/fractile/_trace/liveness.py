"""Whether Python may still read the value that a loop leaves in a local variable."""

import dis
from types import CodeType

_ENDS = ("RETURN_VALUE", "RETURN_CONST", "RAISE_VARARGS", "RERAISE")
_ALWAYS_JUMPS = ("JUMP_FORWARD", "JUMP_BACKWARD", "JUMP_BACKWARD_NO_INTERRUPT")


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
