"""Finds comparisons whose sides can never meet, in any of the languages."""

import re
from collections.abc import Callable
from types import NoneType
from typing import NamedTuple, TypeAlias

from ostiary.analysis.schemas import QUANTITY
from ostiary.analysis.types.survey import Site, Survey
from ostiary.analysis.types.variants import (
    STRING,
    Stated,
    Types,
    Variant,
    classes_of,
    describe,
    items_of,
    written,
)
from ostiary.lang.cel.values import NUMBERS
from ostiary.lang.comparisons import EQUALITIES, SET_OPERATORS
from ostiary.lang.jmespath.functions.standard import to_number
from ostiary.model.duration import parse_duration

Meets: TypeAlias = Callable[[Variant, Variant], bool]

_SIZE = re.compile(r"[0-9.]+(?:[KMGTPE]i|[mkMGT])")


class Side(NamedTuple):
    types: Types
    source: str = ""  # as it is written, unless it is a constant


def same_type(left: Variant, right: Variant) -> bool:
    one, other = classes_of((left,)), classes_of((right,))
    return bool(one & other or (one & NUMBERS and other & NUMBERS))


def check_equality(survey: Survey, left: Side, right: Side, site: Site, meets: Meets = same_type) -> None:
    sides = [
        tuple(each for each in side.types if classes_of((each,)) != {NoneType}) for side in (left, right)
    ]
    if not all(map(classes_of, sides)):
        _check_constants(survey, left, right, site, meets)
        return
    survey.steps.take(len(sides[0]) * len(sides[1]) // 8)
    pairs = [(one, other) for one in sides[0] for other in sides[1] if meets(one, other)]
    # `x == true || x == 'true'` is careful, not wrong.
    excuses = [
        ("compared", one.source, _constant(other))
        for one, other in ((left, right), (right, left))
        if one.source
    ]
    if any(_is_real(one, other, sides) for one, other in pairs):
        survey.excused.update(excuses)
        return
    read = [tuple(each for each in side if not isinstance(each, Stated)) or side for side in sides]
    named = [_named(side, types) for side, types in zip((left, right), read, strict=True)]
    # A comparison with '', or of an object, is a needless test for nothing. The rest of the rule is right.
    are_scalars = all(classes_of(side).isdisjoint((list, dict)) and side != written("") for side in sides)
    is_sure = are_scalars and not pairs and read == [left.types, right.types]
    survey.mismatch(
        site if is_sure else site.lenient, f"{named[0]} never equals {named[1]}", _hint(*read), *excuses
    )


def _constant(side: Side) -> str:
    return "|".join(str(each.value).lower() for each in side.types if isinstance(each, Stated))


def _check_constants(survey: Survey, left: Side, right: Side, site: Site, meets: Meets) -> None:
    """Where a field's type is not known, its default tells what the author takes it for."""
    ones, others = (
        tuple(each for each in side.types if isinstance(each, Stated) and each.value is not None)
        for side in (left, right)
    )
    if ones and others and not any(meets(one, other) for one in ones for other in others):
        problem = f"`{left.source or right.source}` sets {describe(ones)} against {describe(others)}"
        survey.mismatch(site.lenient, problem, "give the default the type of what it is compared with")


def _is_real(one: Variant, other: Variant, sides: list[Types]) -> bool:
    """A default meets a constant only if it is that constant, or if the field has no other type."""
    if not (isinstance(one, Stated) and isinstance(other, Stated)):
        return True
    return one.value == other.value or all(isinstance(each, Stated) for side in sides for each in side)


def _named(side: Side, types: Types) -> str:
    is_constant = not side.source or all(isinstance(each, Stated) for each in types)
    return describe(types) if is_constant else f"`{side.source}`, {describe(types)},"


def _hint(*sides: Types) -> str:
    for constant, other in (sides, sides[::-1]):
        match constant:
            case (Stated(str(text)),) if classes_of(other) <= {bool, int, float}:
                return "leave out the quotes" if text in ("true", "false") or text.isdigit() else ""
            case (Stated(),) if classes_of(other) == {str}:
                return "put it in quotes"
    return ""


def orders_quantities(left: Types, right: Types) -> bool:
    sides = (left, right)
    if not all(str in classes_of(side) or side == ("any",) for side in sides):
        return False
    sizes = (each for side in sides for each in side if isinstance(each, Stated) and each.kind is str)
    return any(QUANTITY in side for side in sides) or any(_SIZE.fullmatch(each.value) for each in sizes)


def check_condition(survey: Survey, key: Side, operator: str, value: Side, site: Site) -> None:
    """Check a condition of `key`, `operator` and `value`. An operator is false for types it cannot convert."""
    if operator in EQUALITIES:
        # A field's text may be a duration, and that equals its seconds.
        may_be_duration = key.types == STRING and classes_of(value.types) <= NUMBERS
        check_equality(survey, key, value, site.lenient if may_be_duration else site, _converts)
        return
    if operator in SET_OPERATORS:
        _check_members(survey, key, value, site)
    useless = {dict} if operator in SET_OPERATORS else {dict, list, bool}
    for side in (key, value):
        if (classes := classes_of(side.types)) and classes <= useless:
            survey.mismatch(
                site.lenient, f"{operator} is always false for {_named(side, side.types).rstrip(',')}"
            )


def _check_members(survey: Survey, key: Side, value: Side, site: Site) -> None:
    """Members are compared as text, so only one that stands out among the others is suspect."""
    members = [each for each in items_of(value.types) if isinstance(each, Stated)]
    odd = [each for each in members if each.kind is not str]
    if odd and len(odd) < len(members) and str in classes_of(key.types) | classes_of(items_of(key.types)):
        survey.mismatch(
            site.lenient,
            f"a list of strings holds {describe((odd[0],))}",
            "if that text is meant, put it in quotes",
        )


def _converts(key: Variant, value: Variant) -> bool:
    """A number equals its text, though not the other way round; and a duration equals its seconds."""
    if same_type(key, value):
        return True
    keys, values = classes_of((key,)), classes_of((value,))
    if keys & NUMBERS and str in values:
        return not isinstance(value, Stated) or to_number(value.value) is not None
    return (
        isinstance(key, Stated) and key.kind is str and bool(values & NUMBERS and parse_duration(key.value))
    )
