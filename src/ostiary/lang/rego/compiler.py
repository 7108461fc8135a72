"""Compiles Rego modules into a Program for one rule. It reads the scope names `input` and `data`."""

from collections.abc import Callable, Sequence
from functools import lru_cache

from msgspec import Struct

from ostiary.lang.program import Clue, Program
from ostiary.lang.rego.catalog import CatalogEntry, build_catalog
from ostiary.lang.rego.parser import parse
from ostiary.lang.rego.rules import RuleLinker
from ostiary.lang.rego.runtime import Query
from ostiary.lang.rego.tree import Source, strings_in
from ostiary.lang.rego.values import UNDEFINED, show
from ostiary.lang.scope import Scope
from ostiary.model.errors import SourceError
from ostiary.model.values import Json


class CompiledRego(Struct, frozen=True):
    """The program gives a Rego value, or UNDEFINED."""

    program: Program
    data_paths: frozenset[tuple[str | None, ...]]  # the base data that it reads; None is any key
    input_paths: frozenset[tuple[str | None, ...]]  # likewise, under `input`
    strings: frozenset[str]  # every constant string and key in the modules


@lru_cache(maxsize=256)
def compile_rego(modules: tuple[str, ...], rule: str) -> CompiledRego:
    """Compile a rule of the first module's package. Every rule is checked; a fault raises SourceError.

    The cache lets all of a template's constraints share one program.
    """
    sources = _parsed(modules)
    linker = RuleLinker(build_catalog(sources))
    entry = _entry(linker.root, sources[0], rule)
    for each in linker.root.rules():
        linker.function_of(each)
    reads = frozenset({"input", "data"} if linker.data_paths else {"input"})
    program = Program(_linked(linker, entry), modules[0], reads, lambda scope: _trace(modules, rule, scope))
    strings = frozenset(strings_in(tuple(source.definitions for source in sources)))
    return CompiledRego(program, frozenset(linker.data_paths), frozenset(linker.input_paths), strings)


def _parsed(modules: tuple[str, ...]) -> list[Source]:
    sources = [parse(text) for text in modules]
    if not any("rego.metadata." in text for text in modules):
        return sources
    from ostiary.lang.rego.annotations import with_annotations

    return with_annotations(sources)


def _entry(root: CatalogEntry, source: Source, rule: str) -> CatalogEntry:
    path = (*source.package, rule)
    entry, used = root.descend(path)
    if used < len(path) or entry.arity:
        raise SourceError(
            f'the module has no rule named "{rule}"; add one', source.text, source.text.find("package")
        )
    return entry


def _linked(linker: RuleLinker, entry: CatalogEntry) -> Callable[[Scope], Json]:
    compute = linker.module.link(linker.function_of(entry))
    return lambda scope: compute(Query(scope, {}))


def _trace(modules: tuple[str, ...], rule: str, scope: Scope) -> Sequence[Clue]:
    """Run each definition of the rule alone, to show which gave what."""
    sources = _parsed(modules)
    root = build_catalog(sources)
    entry = _entry(root, sources[0], rule)
    clues = []
    for definition, source in list(entry.definitions):
        entry.definitions = [(definition, source)]
        value = _linked(RuleLinker(root), entry)(scope)
        line = source.text.count("\n", 0, definition.at) + 1
        if value is not UNDEFINED and value != {}:
            clues.append(Clue(f"{rule} at line {line} of the Rego", show(value)))
    return clues
