"""Write one LLVM function as text. (llvmlite's own builder takes ten times as long.)"""

import struct
from collections.abc import Iterator
from contextlib import contextmanager


def vector_type(width: int, element: str = "double") -> str:
    return element if width == 1 else f"<{width} x {element}>"


def literal(value: float, width: int = 1) -> str:
    bits = "0x" + struct.pack(">d", value).hex()
    return bits if width == 1 else f"<{', '.join([f'double {bits}'] * width)}>"


class Writer:
    def __init__(self, header: str, declarations: dict[str, str]) -> None:
        self._lines, self._count = [f"define {header} {{", "entry:"], 0
        self._locals: list[str] = []
        self.declarations = declarations
        """By name, all that the module needs beside this function."""

    def __str__(self) -> str:
        return "\n".join([*self._lines[:2], *self._locals, *self._lines[2:], "}"])

    def __call__(self, instruction: str) -> str:
        """The name of its result."""
        self._count += 1
        self._lines.append(f"%v{self._count} = {instruction}")
        return f"%v{self._count}"

    def do(self, statement: str) -> None:
        self._lines.append(statement)

    def local(self, kind: str, value: str | None = None) -> str:
        """The address of a variable, which LLVM then keeps in a register."""
        self._locals.append(f"%local{len(self._locals)} = alloca {kind}")
        address = f"%local{len(self._locals) - 1}"
        if value:
            self.store(value, address, kind)
        return address

    def at(self, base: str, index: str | int, kind: str = "double") -> str:
        return self(f"getelementptr inbounds {kind}, ptr {base}, i64 {index}")

    def load(self, address: str, kind: str = "double") -> str:
        return self(f"load {kind}, ptr {address}, align {4 if kind == 'i32' else 8}")

    def store(self, value: str, address: str, kind: str = "double") -> None:
        self.do(f"store {kind} {value}, ptr {address}, align {4 if kind == 'i32' else 8}")

    def splat(self, value: str, width: int, element: str = "double") -> str:
        if width == 1:
            return value
        kind = vector_type(width, element)
        first = self(f"insertelement {kind} poison, {element} {value}, i32 0")
        return self(f"shufflevector {kind} {first}, {kind} poison, <{width} x i32> zeroinitializer")

    def call(self, name: str, result: str, *arguments: tuple[str, str], flags: str = "") -> str:
        """A function that is defined elsewhere; each argument is a type and a value."""
        self.declarations.setdefault(
            name, f"declare {result} @{name}({', '.join(kind for kind, _ in arguments)})"
        )
        text = f"call {flags} {result} @{name}({', '.join(map(' '.join, arguments))})"
        return self(text) if result != "void" else self.do(text) or ""  # type: ignore[func-returns-value]

    def intrinsic(self, name: str, width: int, *arguments: str) -> str:
        kind, suffix = vector_type(width), "f64" if width == 1 else f"v{width}f64"
        return self.call(
            f"llvm.{name}.{suffix}", kind, *((kind, argument) for argument in arguments)
        )

    def by_lane(self, name: str, width: int, arguments: list[str], *extra: tuple[str, str]) -> str:
        """A function of single doubles, on each lane of vectors."""
        if width == 1:
            return self.call(name, "double", *(("double", x) for x in arguments), *extra)
        kind, result = vector_type(width), "poison"
        for lane in range(width):
            lanes = [self(f"extractelement {kind} {x}, i32 {lane}") for x in arguments]
            value = self.by_lane(name, 1, lanes, *extra)
            result = self(f"insertelement {kind} {result}, double {value}, i32 {lane}")
        return result

    @contextmanager
    def loop(self, stop: str, step: int = 1, start: str = "0") -> Iterator[str]:
        counter = self.local("i64", start)
        label = counter[1:]
        self.do(f"br label %{label}.test\n{label}.test:")
        index = self.load(counter, "i64")
        is_inside = self(f"icmp slt i64 {index}, {stop}")
        self.do(f"br i1 {is_inside}, label %{label}.body, label %{label}.end")
        self.do(f"{label}.body:")
        yield index
        self.store(self(f"add nsw i64 {index}, {step}"), counter, "i64")
        self.do(f"br label %{label}.test\n{label}.end:")

    @contextmanager
    def when(self, condition: str) -> Iterator[None]:
        label = f"if{len(self._lines)}"
        self.do(f"br i1 {condition}, label %{label}.then, label %{label}.end\n{label}.then:")
        yield
        self.do(f"br label %{label}.end\n{label}.end:")
