"""A `foreach` in CEL: the list, and what its body sees of an element."""

from msgspec import Struct
from msgspec.structs import replace

from ostiary.dialects.classic.conditions import read_conditions
from ostiary.dialects.classic.expressions import read_query
from ostiary.documents.fields import Field
from ostiary.tools.migrating.cel_syntax import reads_name
from ostiary.tools.migrating.code import NO_ITEMS, TRUE, Code, Unconvertible, all_of, every, some
from ostiary.tools.migrating.conditions import translate_conditions
from ostiary.tools.migrating.context import with_context
from ostiary.tools.migrating.translator import Translator
from ostiary.tools.migrating.values import ANY, Value, as_list, constant, over


class Loop(Struct, frozen=True):
    items: Value
    translator: Translator
    name: str
    index: str
    element: Value
    admitted: Code

    def is_indexed(self, *body: Code) -> bool:
        return any(reads_name(each, self.index) for each in body)

    def _names(self, *body: Code) -> str:
        """The variables of a macro over the items."""
        return f"{self.index}, {self.name}" if self.is_indexed(*body) else self.name

    def every(self, test: Code) -> Code:
        return every(self.items.code, self._names(test), test)

    def some(self, test: Code) -> Code:
        return some(self.items.code, self._names(test), test)

    def concatenate(self, each: Code, *, backwards: bool = False) -> Code:
        if each is NO_ITEMS or self.items.code is NO_ITEMS:
            return NO_ITEMS
        tests = [] if self.admitted is TRUE else [self.admitted]
        macro = "transformList" if self.is_indexed(*tests, each) else "map"
        lists = self.items.code.call(macro, self._names(*tests, each), *tests, each)
        return (lists.call("reverse") if backwards else lists).call("flatten")


def open_loop(translator: Translator, field: Field, depth: int, *, passes_over: bool = False) -> Loop:
    """With `passes_over`, an element that lacks a key which the preconditions read is left out."""

    def listed(value: Value) -> Value:
        if value.kind == ANY:
            return replace(value, type="[]any")
        return constant([]) if value.kind == "null" else as_list(value)

    found = translator.value(read_query(field["list"])).lenient()
    items = over(found, listed) if found.fallback else listed(found)
    items = items.or_else([])
    inner, name, element = translator.each_of(items)
    if field["elementScope"].flag(False) and element.kind not in ("map", ANY):
        raise Unconvertible("elementScope is true, but the elements are not objects")
    inner, index = inner.fresh("i")
    position = Value(Code(index), "integer")
    inner = inner.bind(
        **{
            "element": element,
            f"element{depth}": element,
            "elementIndex": position,
            f"elementIndex{depth}": position,
        }
    )
    inner = with_context(inner, field["context"], declare=False)
    own = [
        "element",
        *(f"element{level}" for level in range(depth + 1)),
        *(entry["name"].text() for entry in field["context"]),
    ]
    excused = frozenset(own if passes_over else ())
    admitted = all_of(*translate_conditions(inner, read_conditions(field["preconditions"]), excused))
    return Loop(items, inner, name, index, element, admitted)
