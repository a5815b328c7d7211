"""IR for reading and writing memory."""

from __future__ import annotations

from typing import NamedTuple

from .ir import INDEX, Function, Register, Type


class Pointer(NamedTuple):
    function: Function
    element: str
    name: str

    def __str__(self) -> str:
        return f"{self.element}* {self.name}"

    def plus(self, offset: Register | int) -> Pointer:
        if not isinstance(offset, Register) and offset == 0:
            return self
        step = self.function.constant(INDEX, offset)
        address = self.function.let(INDEX, f"getelementptr {self.element}, {self}, {step}")
        return self._replace(name=address.name)

    def load(self, lanes: int = 1) -> Register:
        type = Type(self.element, lanes)
        return self.function.let(type, f"load {type}, {self._to(type)}")

    def load_index(self) -> Register:
        return self.load().convert("zext", "i64")

    def store(self, value: Register) -> None:
        self.function.do(f"store {value}, {self._to(value.type)}")

    def prefetch(self) -> None:
        """Hint that this address will soon be read. It need not be a valid one."""
        function, name = self.function, "@llvm.prefetch.p0i8"
        function.declarations.add(f"declare void {name}(i8*, i32, i32, i32)")
        start = function.let(INDEX, f"bitcast {self} to i8*").name
        function.do(f"call void {name}(i8* {start}, i32 0, i32 3, i32 1)")  # read, keep, data

    def _to(self, type: Type) -> str:
        name = self.name
        if type.lanes > 1:
            name = self.function.let(INDEX, f"bitcast {self} to {type}*").name
        return f"{type}* {name}, align {type.bits // 8}"
