"""The tree of documents under `data` that a set of modules defines."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ostiary.lang.rego.names import resolve
from ostiary.lang.rego.tree import Definition, Source
from ostiary.model.errors import SourceError


@dataclass(eq=False)
class CatalogEntry:
    """A package or a rule. A rule with variables in its head may have rules beneath it too."""

    path: tuple[str, ...]
    definitions: list[tuple[Definition, Source]] = field(default_factory=list)
    children: "dict[str, CatalogEntry]" = field(default_factory=dict)

    @property
    def arity(self) -> int | None:
        """The number of parameters, for a function."""
        parameters = self.definitions[0][0].parameters if self.definitions else None
        return None if parameters is None else len(parameters)

    @property
    def name(self) -> str:
        return ".".join(self.path)

    def descend(self, names: Sequence[str]) -> "tuple[CatalogEntry, int]":
        """Follow names until a rule, or until they leave the tree. Returns how many were followed."""
        entry, used = self, 0
        while used < len(names) and not entry.definitions and names[used] in entry.children:
            entry, used = entry.children[names[used]], used + 1
        return entry, used

    def documents(self) -> "Iterator[CatalogEntry]":
        """The packages and rules from here down that have a value, as a function does not."""
        if not self.arity:
            yield self
        for child in self.children.values():
            yield from child.documents()

    def rules(self) -> "Iterator[CatalogEntry]":
        if self.definitions:
            yield self
        for child in self.children.values():
            yield from child.rules()


def build_catalog(sources: Sequence[Source]) -> CatalogEntry:
    names: dict[tuple[str, ...], set[str]] = {}
    for source in sources:
        names.setdefault(source.package, set()).update(each.path[0] for each in source.definitions)
    root = CatalogEntry(("data",))
    for source in sources:
        for definition in source.definitions:
            entry = root
            for name in source.package + definition.path:
                entry = entry.children.setdefault(name, CatalogEntry((*entry.path, name)))
            entry.definitions.append((resolve(definition, source, names[source.package]), source))
    for entry in root.rules():
        _check_agreement(entry)
    return root


def _check_agreement(entry: CatalogEntry) -> None:
    first = entry.definitions[0][0]
    defaults = 0
    for definition, source in entry.definitions:
        defaults += definition.is_default
        problem = ""
        if _form(definition) != _form(first):
            problem = f"conflicting rules {entry.name} found; give each form of rule its own name"
        elif defaults > 1:
            problem = f"multiple default rules {entry.name} found; keep one"
        elif entry.children and not definition.keys:
            problem = f"rule {entry.name} conflicts with the rules beneath it; rename one"
        if problem:
            raise SourceError(problem, source.text, definition.at)


def _form(definition: Definition) -> object:
    if definition.parameters is not None:
        return len(definition.parameters)
    return "object" if definition.keys else "set" if definition.is_set else "value"
