"""Checks what a rule writes: patches and generated objects. The API server drops a field that it does not know,
and refuses a value of the wrong type."""

from collections.abc import Sequence
from types import NoneType
from typing import NamedTuple

from msgspec.structs import replace

from ostiary.analysis.schemas import ANY, INT_OR_STRING, QUANTITY
from ostiary.analysis.types.patterns import check_pattern, spelled
from ostiary.analysis.types.survey import Site, Survey
from ostiary.analysis.types.variants import (
    HOLE,
    STRING,
    UNKNOWN,
    BuiltList,
    BuiltMap,
    Stated,
    Types,
    Variant,
    classes_of,
    describe,
    items_of,
    text_of,
    unwrapped,
    values_of,
    written,
)
from ostiary.lang.pattern.patches import ListPatch, ObjectPatch, Patch, ValuePatch
from ostiary.lang.pattern.tree import Anchor
from ostiary.model.patch import split_pointer
from ostiary.model.quantity import parse_quantity

_MAX_DEPTH = 40
_TEXTS = (("metadata",), ("labels", "annotations"))


class PointerStep(NamedTuple):
    key: str | None  # None for an item of a list, or a key that is not known
    optional: bool


def check_written(
    survey: Survey,
    value: Types,
    target: Types,
    name: str,
    site: Site,
    *,
    in_yaml: bool = False,
    depth: int = 0,
) -> None:
    """`name` is the field that gets the value. With `in_yaml`, the value's parts have places of their own."""
    survey.steps.take(1 + len(value))
    if depth > _MAX_DEPTH or not _fits(survey, unwrapped(value), target, name, site):
        return
    inner_site = site if len(value) == 1 else site._replace(conditional=True)
    for variant in unwrapped(value):
        if isinstance(variant, BuiltMap):
            if variant.odd_key:
                survey.mismatch(
                    inner_site.lenient,
                    f'a key in "{name}" is {describe(variant.odd_key)}',
                    "put it in quotes",
                )
            for key, inner in variant.fields.items():
                place = inner_site.within(key) if in_yaml else inner_site
                types = survey.field(target, key, place.lenient).types
                check_written(survey, inner, types, key, place, in_yaml=in_yaml, depth=depth + 1)
        elif isinstance(variant, BuiltList):
            for at, inner in enumerate(variant.items):
                place = inner_site.within(at) if in_yaml else inner_site
                check_written(survey, inner, items_of(target), name, place, in_yaml=in_yaml, depth=depth + 1)


def check_generated(
    survey: Survey, value: Types, site: Site, kind: Types = (), *, in_yaml: bool = False
) -> None:
    """Check whole objects, against `kind` or else each against the kind that it names."""
    for body in value:
        if isinstance(body, BuiltMap):
            if not (kind or body.open) and (lacking := sorted({"apiVersion", "kind"} - body.fields.keys())):
                survey.mismatch(site.lenient, f"a generated object has no {lacking[0]}")
            named = (text_of(body.fields.get(key, UNKNOWN)) for key in ("apiVersion", "kind"))
            target = kind or survey.table.named(*named)
            check_written(survey, _with_texts((body,), 0), target, "the object", site, in_yaml=in_yaml)


def _with_texts(value: Types, depth: int) -> Types:
    """The controller makes a string of each label and annotation."""
    match value:
        case (BuiltMap(fields) as texts,) if depth == len(_TEXTS):
            return (replace(texts, fields=dict.fromkeys(fields, UNKNOWN)),)
        case (BuiltMap(fields, is_open),):
            inner = {key: _with_texts(fields[key], depth + 1) for key in _TEXTS[depth] if key in fields}
            return (BuiltMap(fields | inner, is_open),)
    return value


def _fits(survey: Survey, value: Types, target: Types, name: str, site: Site) -> bool:
    allowed = set(classes_of(target))
    if QUANTITY in target:
        allowed |= {int, float}
    values = [each for each in value if classes_of((each,)) != {NoneType}]
    if not allowed:
        return True
    misfits = [each for each in values if each != ANY and not _is_allowed(each, allowed, target)]
    if len(misfits) < len(values):  # Of several things that it may be, only a constant is surely wrong.
        misfits = [each for each in misfits if isinstance(each, Stated)]
    if not misfits:
        return True
    values = misfits
    wanted = (
        "a quantity"
        if target == (QUANTITY,)
        else "an integer"
        if target == ("integer",)
        else describe(target)
    )
    hint = ""
    if isinstance(values[0], Stated) and not allowed & {list, dict} and QUANTITY not in target:
        hint = (
            "put it in quotes" if str in allowed else "leave out the quotes" if values[0].kind is str else ""
        )
    # What is read from elsewhere may be null, which any field takes.
    is_sure = len(values) == len(value) and not any(isinstance(each, str) for each in values)
    survey.mismatch(
        site if is_sure else site.lenient,
        f'"{name}" must be {wanted}, but gets {describe(tuple(values))}',
        hint,
    )
    return False


def _is_allowed(variant: Variant, allowed: set[type], target: Types) -> bool:
    match variant:
        case Stated(str(text)) if target == (QUANTITY,):
            return parse_quantity(text.strip()) is not None
        case Stated(float(number)) if not number.is_integer():
            return float in allowed
    classes = classes_of((variant,))
    if classes & {int, float} or classes - {str, bool, list, dict}:  # CEL's own become numbers or strings.
        return int in allowed or INT_OR_STRING in target or (str in allowed and not classes <= {int, float})
    return bool(classes & allowed)


def check_merge(
    survey: Survey, patch: Patch, target: Types, name: str, slots: Sequence[Types], site: Site
) -> None:
    survey.steps.take()
    if isinstance(patch, ObjectPatch):
        if not (patch.directive or _fits(survey, written({}), target, name, site)):
            return
        for guard in patch.guards:
            place = site.within(spelled(guard.anchor, guard.key)).probing
            types = survey.field(target, guard.key, place).types
            if guard.pattern is not None:
                check_pattern(survey, guard.pattern, types, guard.key, place.lenient)
        guarded = {guard.key: guard.anchor for guard in patch.guards} | dict.fromkeys(
            patch.defaults, Anchor.ADD
        )
        for key, inner in patch.fields.items():
            place = site.within(spelled(guarded.get(key, Anchor.NONE), key))
            check_merge(survey, inner, survey.field(target, key, place.lenient).types, key, slots, place)
    elif isinstance(patch, ListPatch):
        if _fits(survey, written([]), target, name, site):
            for at, item in enumerate(patch.items):
                check_merge(survey, item, items_of(target), name, slots, site.within(at))
    else:
        value = written(patch.value) if isinstance(patch, ValuePatch) else slots[patch.position]
        if not any(isinstance(each, BuiltMap | BuiltList) for each in value):  # Those may hold anchors.
            check_written(survey, value, target, name, site)


def check_operation(
    survey: Survey, operation: BuiltMap, subject: Types, site: Site, *, makes_parents: bool
) -> list[PointerStep]:
    """Check an operation of a JSON patch, and give the steps of its path that must be there already."""
    verb, pointer, source = (text_of(operation.fields.get(key, UNKNOWN)) for key in ("op", "path", "from"))
    for key in ("op", "path", "from"):
        check_written(survey, operation.fields.get(key, UNKNOWN), STRING, key, site)
    if source.startswith("/"):
        _follow(survey, split_pointer(source), subject, site.lenient, site.lenient)
    if not pointer.startswith("/") or pointer == "/":
        return []
    tokens = split_pointer(pointer)
    forgiven = verb not in ("add", "replace", "remove") or (makes_parents and verb != "replace")
    needs_last = not forgiven and verb == ("replace" if makes_parents else "remove")
    on_the_way = site.probing if verb == "test" else site.lenient if forgiven else site
    target, steps = _follow(
        survey, tokens, subject, on_the_way, on_the_way if needs_last else on_the_way.lenient
    )
    if verb in ("add", "replace") and "value" in operation.fields:
        name = next(
            (each for each in reversed(tokens) if not _is_index(each) and HOLE not in each), "the value"
        )
        check_written(
            survey, operation.fields["value"], target, name, site.lenient if HOLE in pointer else site
        )
    return [] if forgiven else steps if needs_last else steps[:-1]


def _follow(
    survey: Survey, tokens: list[str], types: Types, site: Site, last: Site
) -> tuple[Types, list[PointerStep]]:
    steps = []
    for at, token in enumerate(tokens, 1):
        classes = classes_of(types)
        if HOLE in token or (_is_index(token) and dict not in classes):
            types = (*items_of(types), *values_of(types)) or UNKNOWN
            steps.append(PointerStep(None, False))
            if HOLE in token:  # It may hold several steps.
                site, last = site.lenient, last.lenient
        else:
            read = survey.field(types, token, last if at == len(tokens) else site)
            types = read.types
            steps.append(PointerStep(token, read.optional))
    return types, steps


def _is_index(token: str) -> bool:
    return token == "-" or token.removeprefix("-").isdigit()
