"""Which variables a rule may read, and where."""

import re
from collections.abc import Iterator, Set

from ostiary.dialects.classic.expressions import DATA_KEYS, WITHOUT_VARIABLES, expressions_in
from ostiary.documents.fields import Field, suggest
from ostiary.lang.jmespath import tree

_BUILT_IN = frozenset({"request", "images", "serviceAccountName", "serviceAccountNamespace"})
_OF_LOOPS = re.compile(r"element(?:Index)?[0-9]*")
_WITHOUT_TARGET = re.compile(
    r"\.(?:context|preconditions|mutate\.targets\[[0-9]+\]\.(?!context|preconditions))"
)


def check_rule(rule: Field) -> list[str]:
    for entry in _context_entries(rule):
        name = entry["name"].text().partition(".")[0]
        if name in _BUILT_IN or name in ("element", "elementIndex"):
            raise entry["name"].error(f"conflicts with the pre-defined variable {name}; rename it")
    return check_names(rule, {"target"} if rule["mutate"]["targets"].value else set())


def check_names(rule: Field, extra: Set[str]) -> list[str]:
    """Refuse a variable that can only be unknown. Warn of an unknown name among known ones."""
    known = _BUILT_IN | extra | {entry["name"].text().partition(".")[0] for entry in _context_entries(rule)}
    warnings = []
    for field, node in expressions_in(rule):
        place = field.path.removeprefix(rule.path)
        if place.startswith(".verifyImages"):  # An attestation's own fields are variables there.
            continue
        looping = ".foreach[" in place or place == ".validate.message"
        names = {
            name
            for name in tree.names_read(node) or ()
            if name and not (looping and _OF_LOOPS.fullmatch(name))
        }
        reads_target = tree.Name("target") in tree.walk(node)
        if reads_target and "{{" in field.text() and rule["mutate"] and _WITHOUT_TARGET.match(place):
            raise field.error(
                "target is known only in a target's own context and preconditions, and in the patch"
            )
        for name in sorted(names - known):
            if _OF_LOOPS.fullmatch(name):
                raise field.error(f"{name} is known only inside a foreach")
            problem = f'"{name}" is not a built-in variable or a context entry{suggest(name, known)}'
            if isinstance(node, tree.Variable) and _is_path(node.expression):
                raise field.error(problem)
            warnings.append(f"{field.path}: {problem}")
    return warnings


def _is_path(node: tree.Node) -> bool:
    return all(
        isinstance(part, tree.Name | tree.Chain | tree.Field | tree.Literal) for part in tree.walk(node)
    )


def _context_entries(field: Field) -> Iterator[Field]:
    if isinstance(field.value, list):
        for item in field:
            yield from _context_entries(item)
    elif isinstance(field.value, dict):
        for key in field.value:
            if key == "context":
                yield from field[key]
            elif key not in (*DATA_KEYS, *WITHOUT_VARIABLES):
                yield from _context_entries(field[key])
