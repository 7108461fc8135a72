"""Resolves what a rule says about its own text: `$(./../path)` references, and `{{ @ }}`."""

import posixpath
import re
from collections.abc import Callable, Iterator

import orjson

from ostiary.dialects.classic.expressions import WITHOUT_VARIABLES
from ostiary.documents.fields import Field
from ostiary.ir.edits.templates import EDITED
from ostiary.ir.policy import Note
from ostiary.lang.jmespath.values import scalar_text
from ostiary.lang.pattern.tree import CONDITIONS, split_anchor
from ostiary.model.values import Json

Path = tuple[str | int, ...]

_REFERENCE = re.compile(r"\\(\$\([^ ]+?\))|\$\(([<>]=?|!|)(\.{0,2}/(?:[^ ()]|\([^ ()]*\))*+)\)")
_NOT_A_PATH = re.compile(r"(?<!\\)\$\(\w+\)")
_CURRENT = re.compile(r"(?<!\\)\{\{ *@ *\}\}")


def _map_strings(value: Json, change: Callable[[str, Path], Json], path: Path = ()) -> Json:
    if isinstance(value, dict):
        return {key: _map_strings(item, change, (*path, key)) for key, item in value.items()}
    if isinstance(value, list):
        return [_map_strings(item, change, (*path, at)) for at, item in enumerate(value)]
    return change(value, path) if isinstance(value, str) else value


def resolve_references(rule: Field) -> Field:
    """A reference is a path. Anything else in `$( )`, such as a container's variable, is left alone."""

    def resolve(text: str, path: Path) -> str:
        if "$(" not in text or any(key in path[:2] for key in WITHOUT_VARIABLES):
            return text
        return _REFERENCE.sub(lambda found: found[1] or found[2] + _referred(rule, path, found[3]), text)

    return rule.holding(_map_strings(rule.value, resolve))


def note_other_references(field: Field) -> Iterator[Note]:
    """Find each `$(NAME)` that is not escaped. Once resolved, it looks like one that was."""
    if "$(" not in str(field.value):
        return
    if isinstance(field.value, dict):
        for key in field.value:
            yield from note_other_references(field[key]) if key not in WITHOUT_VARIABLES else ()
    elif isinstance(field.value, list):
        for item in field:
            yield from note_other_references(item)
    elif _NOT_A_PATH.search(field.value):
        yield Note("reference-not-a-path", field.origin)


def _referred(rule: Field, path: Path, reference: str) -> str:
    steps = [split_anchor(str(step))[1].replace("/", "\0") for step in path]
    # An absolute path starts at the rule, or at any part of it that encloses the reference.
    starts = range(len(steps)) if reference.startswith("/") else [len(steps)]
    for start in starts:
        found = rule.value
        for step in posixpath.normpath("/".join([*steps[:start], reference]).lstrip("/")).split("/"):
            found = _child(found, step.replace("\0", "/"))
        if isinstance(found, str | int | float):
            return scalar_text(found)
    place = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
    raise Field(rule.document, rule.path + place, None).error(
        f"$({reference}) leads to no value in this rule; mend the path, or write \\$( to keep the text"
    )


def _child(value: Json, step: str) -> Json:
    if isinstance(value, list):
        return value[int(step)] if step.isdecimal() and int(step) < len(value) else None
    if isinstance(value, dict):
        return next(
            (item for key, item in value.items() if split_anchor(key)[1] == split_anchor(step)[1]), None
        )
    return None


def resolve_current(overlay: Field, root: str, *, patching: bool = False) -> Json:
    """In a pattern or a patch, make `{{ @ }}` read the same place of the object that `root` names."""

    def resolve(text: str, path: Path) -> str:
        if "@" not in text:
            return text
        if patching and _is_in_selected_item(overlay.value, path):
            return _CURRENT.sub(f'{{{{ "{EDITED}" }}}}', text)
        steps = (
            f"[{step}]" if isinstance(step, int) else "." + orjson.dumps(split_anchor(step)[1]).decode()
            for step in path
        )
        variable = "{{ " + root + "".join(steps) + " }}"
        return _CURRENT.sub(lambda _: variable, text)

    return _map_strings(overlay.value, resolve)


def _is_in_selected_item(overlay: Json, path: Path) -> bool:
    """Such an item of a patch stands for every item that its anchors select, whatever their positions."""
    selected = False
    for step in path:
        if isinstance(step, int):
            item = overlay[step]
            selected = isinstance(item, dict) and any(split_anchor(key)[0] in CONDITIONS for key in item)
        elif split_anchor(step)[0] in CONDITIONS or any("{{" in key for key in overlay):
            return False
        overlay = overlay[step]
    return selected
