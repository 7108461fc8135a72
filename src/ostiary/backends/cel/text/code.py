"""CEL source text, built with only the parentheses that it needs, and with constant conditions folded."""

import json
from collections.abc import Callable, Iterable, Sequence
from enum import IntEnum

from msgspec import Struct

from ostiary.model.values import Json

_OPPOSITES = {"==": "!=", "!=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}


class Precedence(IntEnum):
    CHOICE = 0
    OR = 1
    AND = 2
    RELATION = 3
    SUM = 4
    PRODUCT = 5
    NOT = 6
    ATOM = 7


class Code(Struct, frozen=True, eq=False):
    text: str
    level: Precedence = Precedence.ATOM
    opposite: "Callable[[], Code] | None" = None  # says the contrary more plainly than `!`
    operands: "tuple[Code, ...]" = ()  # of `&&` or `||`

    def __str__(self) -> str:
        return self.text

    def at(self, level: Precedence) -> str:
        return self.text if self.level >= level else f"({self.text})"

    def then(self, suffix: str) -> "Code":
        return Code(self.at(Precedence.ATOM) + suffix)

    def call(self, method: str, *arguments: "Code | str") -> "Code":
        return self.then(f".{method}({', '.join(map(str, arguments))})")


TRUE: Code = Code("true", opposite=lambda: FALSE)
FALSE: Code = Code("false", opposite=lambda: TRUE)
NO_ITEMS = Code("[]")


def truth(value: object) -> Code:
    return TRUE if value else FALSE


def call(function: str, *arguments: Code) -> Code:
    return Code(f"{function}({', '.join(map(str, arguments))})")


def literal(value: Json) -> Code:
    if isinstance(value, bool):
        return truth(value)
    if isinstance(value, str):
        text = json.dumps(value, ensure_ascii=False)[1:-1].replace('\\"', '"').replace("'", "\\'")
        visible = (each if each.isprintable() else f"\\U{ord(each):08x}" for each in text)
        return Code(f"'{''.join(visible)}'")
    if isinstance(value, list | dict):
        items = list(value.values() if isinstance(value, dict) else value)
        alike = len(set(map(type, items))) == 1 and not isinstance(items[0], list | dict)
        codes = [Code("dyn(null)") if alike and each is None else literal(each) for each in items]
        return (
            list_of(codes, alike)
            if isinstance(value, list)
            else map_of(list(map(literal, value)), codes, alike)
        )
    return Code(json.dumps(value), Precedence.NOT if str(value).startswith("-") else Precedence.ATOM)


def _of_one_type(items: Sequence[Code], alike: bool) -> list[str]:
    """Kyverno refuses a literal whose items differ in type."""
    return [item.text if alike or len(items) == 1 else f"dyn({item})" for item in items]


def list_of(items: Sequence[Code], alike: bool = True) -> Code:
    return Code(f"[{', '.join(_of_one_type(items, alike))}]") if items else NO_ITEMS


def map_of(keys: Sequence[Code], values: Sequence[Code], alike: bool) -> Code:
    pairs = (
        f"{key.at(Precedence.OR)}: {value}"
        for key, value in zip(keys, _of_one_type(values, alike), strict=True)
    )
    return Code("{" + ", ".join(pairs) + "}")


def negate(code: Code) -> Code:
    return (
        code.opposite()
        if code.opposite
        else Code("!" + code.at(Precedence.ATOM), Precedence.NOT, lambda: code)
    )


def relate(left: Code, sign: str, right: Code) -> Code:
    opposite = (lambda: relate(left, _OPPOSITES[sign], right)) if sign in _OPPOSITES else None
    return Code(f"{left.at(Precedence.SUM)} {sign} {right.at(Precedence.SUM)}", Precedence.RELATION, opposite)


def among(item: Code, members: Sequence[Json]) -> Code:
    if len(members) == 1:
        return relate(item, "==", literal(members[0]))
    return relate(item, "in", literal(list(members))) if members else FALSE


def _joined(parts: Iterable[Code], level: Precedence, neutral: Code) -> Code:
    flat = (inner for part in parts for inner in (part.operands if part.level is level else (part,)))
    kept = tuple({part.text: part for part in flat if part is not neutral}.values())
    if negate(neutral) in kept:
        return negate(neutral)
    if len(kept) <= 1:
        return kept[0] if kept else neutral
    sign, dual = (" && ", any_of) if level is Precedence.AND else (" || ", all_of)
    # An `&&` within `||` gets parentheses too, for the reader.
    text = sign.join(part.at(Precedence.RELATION) for part in kept)
    return Code(text, level, lambda: dual(*map(negate, kept)), kept)


def all_of(*parts: Code) -> Code:
    return _joined(parts, Precedence.AND, TRUE)


def any_of(*parts: Code) -> Code:
    return _joined(parts, Precedence.OR, FALSE)


def choose(test: Code, then: Code, otherwise: Code) -> Code:
    """`test` must be one that cannot be an error, since `&&` and `||` may take the place of `?:`."""
    if then in (TRUE, FALSE):
        return any_of(test, otherwise) if then is TRUE else all_of(negate(test), otherwise)
    if otherwise in (TRUE, FALSE):
        return any_of(negate(test), then) if otherwise is TRUE else all_of(test, then)
    return branch(test, then, otherwise)


def branch(test: Code, then: Code, otherwise: Code) -> Code:
    """Unlike `&&` and `||`, this is an error whenever its test is."""
    if test in (TRUE, FALSE) or then.text == otherwise.text:
        return otherwise if test is FALSE else then
    if test.level is Precedence.NOT:
        return branch(negate(test), otherwise, then)
    text = f"{test.at(Precedence.OR)} ? {then.at(Precedence.OR)} : {otherwise}"
    return Code(text, Precedence.CHOICE, lambda: branch(test, negate(then), negate(otherwise)))


def guarded(test: Code, check: Code) -> Code:
    """`check` where `test` holds. An error in `test` stays one, even if `check` cannot fail."""
    if check is TRUE and test not in (TRUE, FALSE):
        return relate(test, "in", literal([True, False]))
    return branch(test, check, TRUE)


def every(items: Code, name: str, test: Code) -> Code:
    if test is TRUE or items is NO_ITEMS:
        return TRUE
    if test is FALSE:
        return relate(call("size", items), "==", literal(0))
    return Code(items.call("all", name, test).text, opposite=lambda: some(items, name, negate(test)))


def some(items: Code, name: str, test: Code) -> Code:
    if test in (TRUE, FALSE) or items is NO_ITEMS:
        return negate(every(items, name, negate(test)))
    return Code(items.call("exists", name, test).text, opposite=lambda: every(items, name, negate(test)))


def add(*parts: Code) -> Code:
    """Join strings or lists."""
    kept = [part for part in parts if part is not NO_ITEMS]
    if len(kept) <= 1:
        return kept[0] if kept else NO_ITEMS
    return Code(" + ".join(part.at(Precedence.SUM) for part in kept), Precedence.SUM)
