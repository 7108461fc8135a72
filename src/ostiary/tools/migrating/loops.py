"""A `foreach` in CEL: the list, and what its body sees of an element."""

from msgspec import Struct
from msgspec.structs import replace

from ostiary.dialects.classic.conditions import read_conditions
from ostiary.dialects.classic.expressions import read_query
from ostiary.model.fields import Field
from ostiary.tools.migrating.code import NO_ITEMS, TRUE, Code, Unconvertible, all_of
from ostiary.tools.migrating.conditions import translate_conditions
from ostiary.tools.migrating.context import with_context
from ostiary.tools.migrating.translator import Translator
from ostiary.tools.migrating.values import ANY, Value, as_list, constant, over


class Loop(Struct, frozen=True):
    items: Value
    translator: Translator
    name: str
    index: str  # empty if nothing reads it
    element: Value
    admitted: Code

    @property
    def names(self) -> str:
        """The variables of a macro over the items."""
        return f"{self.index}, {self.name}" if self.index else self.name

    def concatenate(self, each: Code, *, backwards: bool = False) -> Code:
        if each is NO_ITEMS or self.items.code is NO_ITEMS:
            return NO_ITEMS
        tests = [] if self.admitted is TRUE else [self.admitted]
        lists = self.items.code.call("transformList" if self.index else "map", self.names, *tests, each)
        return (lists.call("reverse") if backwards else lists).call("flatten")


def open_loop(translator: Translator, field: Field, depth: int, *, indexed: bool = False) -> Loop:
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
    admitted = all_of(*translate_conditions(inner, read_conditions(field["preconditions"])))
    return Loop(
        items, inner, name, index if indexed or "elementIndex" in str(field.value) else "", element, admitted
    )
