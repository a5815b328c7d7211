"""Write LLVM's textual IR with Python's operators.

    y = x * x + 1.0    # with `x` a Register, appends an fmul and an fadd to x's function

A Register has an element type and a number of lanes, so one piece of Python serves scalars and
vectors of any width. A Python number beside a Register becomes a constant of the same type.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple, TypeAlias

Operand: TypeAlias = "Register | float"


class Type(NamedTuple):
    element: str  # "double", "float", "i64", "i32" or "i1"
    lanes: int = 1

    def __str__(self) -> str:
        return self.element if self.lanes == 1 else f"<{self.lanes} x {self.element}>"

    @property
    def is_float(self) -> bool:
        return self.element in ("double", "float")

    @property
    def bits(self) -> int:
        return {"double": 64, "float": 32}.get(self.element) or int(self.element[1:])

    def of(self, element: str) -> Type:
        return Type(element, self.lanes)


INDEX = Type("i64")


class Function:
    """The text of one function, as it is being written."""

    def __init__(self, header: str, *, has_fma: bool) -> None:
        self.has_fma = has_fma  # whether `Register.fma` rounds once or twice
        self.float_flags = ""
        self.lines = [f"define {header} {{", "entry:"]
        self.declarations: set[str] = set()
        self.block = "entry"
        self._numbers = count()

    def __str__(self) -> str:
        return "\n".join([*self.lines, "}"])

    def fresh(self) -> str:
        return f"v{next(self._numbers)}"

    def do(self, instruction: str) -> None:
        self.lines.append(instruction)

    def let(self, type: Type, instruction: str) -> Register:
        name = f"%{self.fresh()}"
        self.lines.append(f"{name} = {instruction}")
        return Register(self, type, name)

    def begin(self, block: str) -> None:
        self.block = block
        self.do(f"{block}:")

    def constant(self, type: Type, number: Operand) -> Register:
        if isinstance(number, Register):
            return number
        if type.element == "float":
            (number,) = struct.unpack("f", struct.pack("f", number))
        text = "0x" + struct.pack(">d", number).hex() if type.is_float else str(int(number))
        if type.lanes > 1:
            text = "<" + ", ".join([f"{type.element} {text}"] * type.lanes) + ">"
        return Register(self, type, text)

    def call(self, name: str, result: Type, *arguments: Register) -> Register:
        types = ", ".join(str(argument.type) for argument in arguments)
        self.declarations.add(f"declare {result} @{name}({types})")
        return self.let(result, f"call {result} @{name}({', '.join(map(str, arguments))})")

    def call_at(self, address: Register, *words: Register) -> None:
        """Call the function at `address`, which takes 64-bit words and returns nothing."""
        target = self.let(INDEX, f"inttoptr {address} to void ({', '.join(['i64'] * len(words))})*")
        self.do(f"call void {target.name}({', '.join(map(str, words))})")

    def vector(self, scalars: Sequence[Register]) -> Register:
        """One Register with `scalars` as its lanes."""
        if len(scalars) == 1:
            return scalars[0]
        result = Register(self, Type(scalars[0].type.element, len(scalars)), "undef")
        for lane, scalar in enumerate(scalars):
            result = self.let(result.type, f"insertelement {result}, {scalar}, i32 {lane}")
        return result

    def repeat(
        self,
        stop: Operand,
        step: int,
        body: Callable[[Register, list[Register]], Sequence[Register] | None],
        carried: Sequence[Register] = (),
    ) -> list[Register]:
        """`for i in range(0, stop, step): carried = body(i, carried)`, where stop > 0."""
        before, top, after = self.block, self.fresh(), self.fresh()
        self.do(f"br label %{top}")
        self.begin(top)
        initial = [self.constant(INDEX, 0), *carried]
        first_phi = len(self.lines)
        index, *current = [self.let(start.type, f"phi {start.type}") for start in initial]
        results = list(body(index, current) or ())
        following = index + step
        for line, (start, end) in enumerate(zip(initial, [following, *results]), first_phi):
            self.lines[line] += f" [{start.name}, %{before}], [{end.name}, %{self.block}]"
        self.do(f"br {following < stop}, label %{top}, label %{after}")
        self.begin(after)
        return results

    def when(self, condition: Register, body: Callable[[], object]) -> None:
        """`if condition: body()`"""
        inside, after = self.fresh(), self.fresh()
        self.do(f"br {condition}, label %{inside}, label %{after}")
        self.begin(inside)
        body()
        self.do(f"br label %{after}")
        self.begin(after)

    def between(
        self, start: Operand, stop: Register, step: int, body: Callable[[Register], object]
    ) -> None:
        """`for i in range(start, stop, step): body(i)`, which may be no turns at all."""

        def turn(i: Register, _: object) -> None:
            body(i + start)

        self.when(stop > start, lambda: self.repeat(stop - start, step, turn))

    def until(self, body: Callable[[Register], Register]) -> None:
        """`for i in count(): if body(i): break`"""
        before, top, after = self.block, self.fresh(), self.fresh()
        self.do(f"br label %{top}")
        self.begin(top)
        phi, index = len(self.lines), self.let(INDEX, "phi i64")
        is_done, following = body(index), index + 1
        self.lines[phi] += f" [0, %{before}], [{following.name}, %{self.block}]"
        self.do(f"br {is_done}, label %{after}, label %{top}")
        self.begin(after)

    def patch(self, needed: Register, usual: Register, rare: Callable[[], Register]) -> Register:
        """`rare()` in the lanes where `needed`, else `usual`. It runs only if a lane needs it."""
        mask = needed.reinterpret(Type(f"i{needed.type.lanes}"))
        before, detour, after = self.block, self.fresh(), self.fresh()
        self.do(f"br {mask.differs(0)}, label %{detour}, label %{after}")
        self.begin(detour)
        patched = needed.select(rare(), usual)
        sources = f"[{usual.name}, %{before}], [{patched.name}, %{self.block}]"
        self.do(f"br label %{after}")
        self.begin(after)
        return self.let(usual.type, f"phi {usual.type} {sources}")


def _arithmetic(on_floats: str, on_integers: str) -> Callable[[Register, Operand], Register]:
    def method(self: Register, other: Operand) -> Register:
        name = f"{on_floats}{self.function.float_flags}" if self.type.is_float else on_integers
        return self.function.let(self.type, f"{name} {self}, {self.like(other).name}")

    return method


def _comparison(on_floats: str, on_integers: str) -> Callable[[Register, Operand], Register]:
    def method(self: Register, other: Operand) -> Register:
        test = f"fcmp {on_floats}" if self.type.is_float else f"icmp {on_integers}"
        return self.function.let(self.type.of("i1"), f"{test} {self}, {self.like(other).name}")

    return method


@dataclass(frozen=True, slots=True, eq=False)
class Register:
    function: Function
    type: Type
    name: str

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def like(self, number: Operand) -> Register:
        return self.function.constant(self.type, number)

    __add__ = __radd__ = _arithmetic("fadd", "add")
    __sub__ = _arithmetic("fsub", "sub")
    __mul__ = __rmul__ = _arithmetic("fmul", "mul")
    __truediv__ = _arithmetic("fdiv", "sdiv")
    __and__ = _arithmetic("", "and")
    __or__ = _arithmetic("", "or")
    __xor__ = _arithmetic("", "xor")
    __lshift__ = _arithmetic("", "shl")
    __rshift__ = _arithmetic("", "lshr")
    __lt__ = _comparison("olt", "slt")
    __le__ = _comparison("ole", "sle")
    __gt__ = _comparison("ogt", "sgt")
    __ge__ = _comparison("oge", "sge")
    equals = _comparison("oeq", "eq")
    differs = _comparison("une", "ne")

    def __rsub__(self, other: float) -> Register:
        return self.like(other) - self

    def __rtruediv__(self, other: float) -> Register:
        return self.like(other) / self

    def __neg__(self) -> Register:
        return self.function.let(self.type, f"fneg {self}")

    def __abs__(self) -> Register:
        return self.intrinsic("fabs")

    def intrinsic(self, name: str, *others: Operand) -> Register:
        vector = f"v{self.type.lanes}" if self.type.lanes > 1 else ""
        full_name = f"llvm.{name}.{vector}f{self.type.bits}"
        return self.function.call(full_name, self.type, self, *map(self.like, others))

    def fma(self, factor: Operand, addend: Operand) -> Register:
        """self * factor + addend, in one instruction where the CPU has one."""
        return self.intrinsic("fmuladd", factor, addend)

    def select(self, if_true: Operand, if_false: Operand) -> Register:
        """Lane by lane, choose by this mask. At least one of the two is a Register."""
        model = if_true if isinstance(if_true, Register) else if_false
        assert isinstance(model, Register)
        choices = f"{model.like(if_true)}, {model.like(if_false)}"
        return self.function.let(model.type, f"select {self}, {choices}")

    def convert(self, instruction: str, element: str) -> Register:
        type = self.type.of(element)
        return self.function.let(type, f"{instruction} {self} to {type}")

    def reinterpret(self, type: Type) -> Register:
        return self.function.let(type, f"bitcast {self} to {type}")

    def lane(self, index: int) -> Register:
        if self.type.lanes == 1:
            return self
        return self.function.let(Type(self.type.element), f"extractelement {self}, i32 {index}")

    def shuffle(self, lanes: Sequence[int], other: Register | None = None) -> Register:
        """Pick `lanes` from this vector's lanes followed by `other`'s."""
        if len(lanes) == 1:
            return self.lane(lanes[0])
        picks = f"<{len(lanes)} x i32> <{', '.join(f'i32 {lane}' for lane in lanes)}>"
        type = Type(self.type.element, len(lanes))
        return self.function.let(type, f"shufflevector {self}, {other or self}, {picks}")

    def spread(self, lanes: int) -> Register:
        """This scalar in each of `lanes` lanes."""
        if lanes == 1:
            return self
        type = Type(self.type.element, lanes)
        first = self.function.let(type, f"insertelement {type} undef, {self}, i32 0")
        return first.shuffle([0] * lanes)

    def libm(self, name: str, *others: Register) -> Register:
        """The C library's function `name`, one lane at a time."""
        name += "f" if self.type.element == "float" else ""
        scalar = Type(self.type.element)
        return self.function.vector(
            [
                self.function.call(name, scalar, *(x.lane(lane) for x in (self, *others)))
                for lane in range(self.type.lanes)
            ]
        )
