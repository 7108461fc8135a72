"""JSONPatch operations in CEL, and the places that they point to."""

from collections.abc import Sequence

from msgspec import Struct

from ostiary.backends.cel.expressions.values import Value
from ostiary.backends.cel.text.code import NO_ITEMS, Code, add, branch, call, literal
from ostiary.backends.cel.text.syntax import parsed
from ostiary.lang.cel.tree import ListLiteral
from ostiary.model.patch import escape_token


class Pointer(Struct, frozen=True):
    parts: tuple[str | Code, ...] = ()

    def __str__(self) -> str:
        return "".join(map(str, self.parts))

    def to(self, step: Value | str | int) -> "Pointer":
        if not isinstance(step, Value) or step.is_constant:
            return Pointer(
                (*self.parts, "/" + escape_token(str(step.constant if isinstance(step, Value) else step)))
            )
        return Pointer(
            (*self.parts, "/", call("string" if step.kind == "integer" else "jsonpatch.escapeKey", step.code))
        )

    @property
    def code(self) -> Code:
        merged: list[str | Code] = []
        for part in self.parts:
            if merged and isinstance(part, str) and isinstance(merged[-1], str):
                merged[-1] += part
            else:
                merged.append(part)
        return add(*(literal(part) if isinstance(part, str) else part for part in merged or [""]))


def operation(name: str, path: Pointer, value: Code | None = None, source: Pointer | None = None) -> Code:
    """A list of one operation."""
    fields = {"op": literal(name), "from": source and source.code, "path": path.code, "value": value}
    return Code("[JSONPatch{" + ", ".join(f"{key}: {code}" for key, code in fields.items() if code) + "}]")


def when(test: Code, operations: Code) -> Code:
    return branch(test, operations, NO_ITEMS)


def in_turn(lists: Sequence[Code]) -> Code:
    """Join lists of operations, writing neighbouring literals as one."""
    merged: list[Code] = []
    for each in (each for each in lists if each is not NO_ITEMS):
        if merged and _is_literal(each) and _is_literal(merged[-1]):
            merged[-1] = Code(f"{merged[-1].text[:-1]}, {each.text[1:]}")
        else:
            merged.append(each)
    return add(*merged)


def _is_literal(operations: Code) -> bool:
    return isinstance(parsed(operations.text), ListLiteral)
