"""A `foreach` in CEL: the list, and what its body sees of an element."""

from msgspec import Struct
from msgspec.structs import replace

from ostiary.backends.cel.checks.conditions import print_conditions
from ostiary.backends.cel.expressions.context import with_bindings
from ostiary.backends.cel.expressions.printer import Printer
from ostiary.backends.cel.expressions.values import ANY, Value, as_list, constant, over
from ostiary.backends.cel.text.code import NO_ITEMS, TRUE, Code, all_of, every, some
from ostiary.backends.cel.text.syntax import reads_name
from ostiary.ir.loops import Iteration


class PrintedLoop(Struct, frozen=True):
    items: Value
    printer: Printer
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


def open_loop(printer: Printer, iteration: Iteration, *, passes_over: bool = False) -> PrintedLoop:
    """With `passes_over`, an element that lacks a key which the preconditions read is left out."""
    found = printer.read(iteration.items).lenient()
    items = (over(found, _listed) if found.fallback else _listed(found)).or_else([])
    inner, name, element = printer.each_of(items)
    inner, index = inner.fresh("i")
    inner = inner.bind(
        **dict.fromkeys(iteration.element_names, element),
        **dict.fromkeys(iteration.index_names, Value(Code(index), "integer")),
    )
    inner = with_bindings(inner, iteration.bindings, declare=False)
    excused = iteration.per_element_names if passes_over else frozenset()
    admitted = all_of(*print_conditions(inner, iteration.preconditions, excused))
    return PrintedLoop(items, inner, name, index, element, admitted)


def _listed(value: Value) -> Value:
    if value.kind == ANY:
        return replace(value, type="[]any")
    return constant([]) if value.kind == "null" else as_list(value)
