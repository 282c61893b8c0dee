"""Expressions of indices, ``ft.Scalar``s, sizes and tensor elements. Any divisor may be 0."""

from typing import NamedTuple

from support.generator.writer import Writer

# The most that a size is, and that a number grows to. Elements are int32, and must not wrap.
LONGEST, LARGEST = 19, 2**16


class Number(NamedTuple):
    text: str
    bound: int
    is_signed: bool = False
    # To NumPy it is a scalar of its own, which gives 0 where Python's would raise.
    is_element: bool = False


def _made(form, operands, bound, is_signed):
    text = form.format(*(x.text for x in operands))
    return Number(f"({text})", bound, is_signed, any(x.is_element for x in operands))


class ScalarWriter(Writer):
    SCOPED = ("numbers", "vectors")

    def __init__(self, random):
        super().__init__(random)
        self.numbers, self.vectors = [Number("n", 5), Number("m", 3, True)], ["x", "y"]
        # Most kernels keep to what must compile and run, so that a refusal of one is a fault.
        self.is_bold, self.may_refuse = self.one_in(4), False

    def dares(self, count=4):
        """Whether to write something that a kernel may refuse."""
        dares = self.is_bold and self.one_in(count)
        self.may_refuse |= dares
        return dares

    def leaf(self):
        kind = self.choose("named", "named", "latest", "size", "size", "element", "constant")
        if kind == "size":
            # A concatenation may be longer, which only loosens the bound.
            sizes = [f"{name}.shape[0]" for name in self.vectors]
            return Number(self.choose(*sizes, "z.shape[0]", "z.shape[1]"), 2 * LONGEST)
        if kind == "element":
            place = self.choose(self.number(0, 3), f"{self.choose(*self.numbers).text} % 4")
            return Number(f"at[{place}]", 4, is_element=True)
        if kind == "constant":
            return Number(str(value := self.number(1, 4)), value)
        return self.numbers[-1] if kind == "latest" else self.choose(*self.numbers)

    def natural(self, x):
        return _made("abs({})", [x], x.bound, False) if x.is_signed else x

    def below(self, x, limit):
        return _made(f"{{}} % {limit}", [x], limit - 1, False)

    def condition(self, depth=1):
        a, b = self.integer(depth), self.integer(0)
        test = _made(f"{{}} {self.choose('<', '<=', '>', '>=', '==', '!=')} {{}}", (a, b), 1, False)
        if depth and self.one_in(4):
            return _made(f"{{}} {self.choose(*'&|^')} {{}}", (test, self.condition(0)), 1, False)
        # Of Python's booleans `~` gives an integer, where a kernel's conditions are negated.
        return _made("~{}", [test], 1, False) if test.is_element and self.one_in(4) else test

    def division(self, a, b):
        if self.one_in(2):
            return _made("{} // {}", (a, b), a.bound, a.is_signed or b.is_signed)
        return _made("{} % {}", (a, b), b.bound, b.is_signed)

    def arithmetic(self, a, b):
        form, bound = self.choose(
            *((f"{{}} {symbol} {{}}", 2 * (a.bound + b.bound)) for symbol in "+-&|^"),
            *((f"ft.{name}({{}}, {{}})", a.bound + b.bound) for name in ("minimum", "maximum")),
            *[("{} * {}", a.bound * b.bound), ("{} + {}", a.bound + b.bound)],
        )
        return _made(form, (a, b), bound, a.is_signed or b.is_signed or "-" in form)

    def power(self, a, b):
        a, symbol = self.below(a, 7) if a.bound > 7 else a, self.choose("**", "<<", ">>")
        count = self.below(b, 4)
        if symbol != "**" and self.dares():
            count = _made("{} - 1", [count], 3, True)
        return _made(f"{{}} {symbol} {{}}", (a, count), 7**3, a.is_signed)

    def sign(self, a, b):
        if self.one_in(3):
            return _made("ft.where({}, {}, {})", (self.condition(0), a, b), a.bound + b.bound, True)
        return _made(self.choose("-{}", "~{}"), [a], a.bound + 1, True)

    def count(self, a, b):
        """Python's booleans add as integers, and NumPy's as booleans."""
        first, second = self.condition(0), self.condition(0)
        symbol = self.choose(*"++*" if first.is_element or second.is_element else "++*-")
        return _made(f"({{}} {symbol} {{}}) * {{}}", (first, second, a), 2 * a.bound, True)

    def integer(self, depth=2):
        if depth == 0 or self.one_in(5):
            return self.leaf()
        make = self.choose(
            *[self.division, self.arithmetic] * 2, self.choose(self.power, self.sign, self.count)
        )
        x = make(self.integer(depth - 1), self.integer(self.number(0, depth - 1)))
        return self.below(x, 11) if x.bound > LARGEST**0.5 else x

    def index(self, depth=1):
        """A subscript or a slice bound. One that is negative at run time is refused."""
        x = self.integer(depth)
        return x.text if x.is_signed and self.dares() else self.natural(x).text

    def plain(self):
        """A number of Python's."""
        while (x := self.integer(1)).is_element:
            pass
        return x.text

    def real(self):
        """A float, or an integer past 64 bits. Each is exact in fp32, or is rounded once."""
        a, b = self.plain(), self.plain()
        if not self.dares(1):
            return self.choose(f"{a} / {b}", f"{a} * 0.5 - {b}", f"2.0 ** -({a} % 9)")
        return self.choose(
            f"2 ** -({a} % 9)",
            f"({a} % 3) ** ({b} % 3 - 1)",
            f"({a} * 2**40) * ({b} * 2**30)",
            f"(1 << {a} % 5 * 20) % 7",
            f"({a} + 2) ** 30 % 5",
            f"{a} * 1.0 {self.choose('//', '%')} {b}",
        )
