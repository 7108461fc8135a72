"""Where in a rule the printer is: the names that it can read, and what it has come across."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from ostiary.analysis.schemas import Schemas
from ostiary.backends.cel.destination import Destination
from ostiary.backends.cel.expressions.values import Path, Value, constant, field_of, settled
from ostiary.backends.cel.text.code import TRUE, Code
from ostiary.backends.cel.unprintable import Unprintable
from ostiary.lang.jmespath import tree
from ostiary.lang.jmespath.tree import Node
from ostiary.model.values import Json

_TAKEN = frozenset(
    "object oldObject request variables resource image http json yaml time math type list map string int in "  # noqa: SIM905
    "namespace package var function import let loop return generator optional sets url ip format hash".split()
)


@dataclass
class Findings:
    """What printing a rule has come across."""

    schemas: Schemas
    notes: dict[str, bool] = field(default_factory=dict)  # each with whether an object may fare differently
    fields: dict[Path, str] = field(default_factory=dict)  # each that is read, with its type
    compared: defaultdict[Path, list[Json]] = field(default_factory=lambda: defaultdict(list))
    risks: int = 0  # counts the reads that are errors when a key is missing


class Excused(Struct, frozen=True):
    """Where a missing key of these names is no error, the tests that it is there."""

    names: frozenset[str]
    tests: list[Code]


class PrintScope(Struct, frozen=True):
    found: Findings
    destination: Destination
    names: Mapping[str, Callable[["PrintScope"], Value]]  # each is given the scope that reads it
    variables: dict[str, Code] | None = None  # those to declare; None where there can be none
    taken: frozenset[str] = _TAKEN
    forgiving: bool = False
    filtering: bool = False  # within a projection
    required: dict[str, Code] | None = None  # by name, what a projection reads and must not be missing
    excused: Excused | None = None

    def bind(self, **values: Value) -> Self:
        def giving(value: Value) -> Callable[[PrintScope], Value]:
            return lambda _: value

        return replace(self, names={**self.names, **{name: giving(value) for name, value in values.items()}})

    def fresh(self, hint: str) -> tuple[Self, str]:
        """A name for a macro's variable, and the scope for what is inside the macro."""
        word = re.sub(r"ie$", "y", re.split(r"(?=[A-Z])", hint)[-1].lower())
        word = word if re.fullmatch(r"[a-z]+", word) and word not in _TAKEN else "item"
        name = next(
            name for number in range(1, 99) if (name := word + str(number) * (number > 1)) not in self.taken
        )
        return replace(self, taken=self.taken | {name}), name

    def each_of(self, items: Value) -> tuple[Self, str, Value]:
        inner, name = self.fresh(items.label.removesuffix("s"))
        return inner, name, self._noted(items.item(name))

    def note(self, text: str) -> None:
        self.found.notes[text] = True

    def compared(self, value: Value, *samples: Json) -> None:
        if value.path is not None:
            self.found.compared[value.path] += samples

    def field(self, value: Value, key: Value | str) -> Value:
        key = constant(key) if isinstance(key, str) else key
        if value.type == "Review" and key.constant == "oldObject":
            return self.name("request.oldObject")
        if value.type == "Review" and key.constant == "operation" and "request.operation" in self.names:
            return self.name("request.operation")
        if value.type == "Image" and key.constant not in self.found.schemas.types["Image"]:
            raise Unprintable("of the variable images, only registry, path, name and tag are converted")
        if value.type == "ImageData" and key.constant == "configData":
            key = constant("config")
        return self._noted(field_of(settled(value), key, self.found.schemas.types))

    def _noted(self, value: Value) -> Value:
        if value.path:
            self.found.fields[value.path] = value.type
        return value

    def name(self, name: str) -> Value:
        if name not in self.names:
            raise Unprintable(f"the variable {name} has no counterpart in CEL")
        return self.names[name](self)

    def strict(self, value: Value, read: Node | None = None) -> Value:
        """As `{{ }}` reads it: a missing key is an error. `read` is the expression that gave the value."""
        if value.defined is TRUE:
            return value
        if self.excused and read and self.excused.names & (tree.names_read(read) or self.excused.names):
            self.excused.tests.append(value.defined)
        else:
            self.found.risks += 1
        return replace(value, defined=TRUE, optional=None, total=None)

    def declared(self, name: str, value: Value) -> Value:
        """Make a variable of a value, if there can be one."""
        if self.variables is None or value.present is not TRUE or value.fallback or value.is_constant:
            return value
        if self.variables.setdefault(name, self.destination.checked(value.code)).text != value.code.text:
            return self.declared(name + "Before", value)
        return replace(value, code=Code(f"variables.{name}"), keys_of=None)
