"""Reads preconditions and deny conditions."""

from msgspec.structs import replace

from ostiary.dialects.classic.expressions import read_message, read_template
from ostiary.dialects.classic.provenance import is_requested, requested_names, with_requested_parts_quoted
from ostiary.documents.fields import Field
from ostiary.ir.bindings import Condition
from ostiary.ir.comparisons import EMPTY_ANY, Compare, Comparisons
from ostiary.ir.expressions import JmesPath
from ostiary.lang.comparisons import EQUALITIES, NEGATED, OPERATORS, SET_OPERATORS
from ostiary.lang.jmespath import tree
from ostiary.lang.jmespath.values import brief
from ostiary.model.values import Json
from ostiary.model.wildcard import Wild

_BY_LOWER_CASE = {name.lower(): name for name in OPERATORS}
_NO_CONDITIONS = Comparisons()
_NEVER = Compare(JmesPath(tree.Literal(True)), "Equals", JmesPath(tree.Literal(False)), EMPTY_ANY)


def read_conditions(field: Field, *, granting: bool = False) -> Comparisons:
    """Read `any` and `all`, or the older plain list, which means `all`.

    Most conditions bring a rule to bear when they hold. Those that are `granting` let something happen: an
    exception, a trusted attestation, a cleanup.
    """
    if not field:
        return _NO_CONDITIONS
    if isinstance(field.value, list):
        return Comparisons((), tuple(_read_condition(item, granting) for item in field), origin=field.origin)
    field.only("any", "all")
    either, every = (tuple(_read_condition(item, granting) for item in field[key]) for key in ("any", "all"))
    if field["any"].value == []:
        either = (replace(_NEVER, origin=field["any"].origin),)
    return Comparisons(either, every, origin=field.origin)


def read_v2_conditions(field: Field) -> Comparisons:
    """Read those of an exception or a cleanup policy, where an empty `any` is as good as none."""
    conditions = read_conditions(field, granting=True)
    either = tuple(each for each in conditions.any if each.source != EMPTY_ANY)
    return replace(conditions, any=either, all_first=True)


def as_gate(conditions: Comparisons, name: str = "preconditions") -> tuple[Condition, ...]:
    """As the engine tests them before an effect."""
    return (Condition(name, conditions, conditions.origin),) if conditions else ()


def _read_condition(field: Field, granting: bool) -> Compare:
    field.only("key", "operator", "value", "message")
    written = field["operator"].required().text()
    name = _BY_LOWER_CASE.get(written.lower()) or field["operator"].choice(OPERATORS)
    source = f"{_shown(field['key'].value)} {name} {_shown(field['value'].value)}"
    key, value = read_template(field["key"]), read_template(field["value"])
    condition = Compare(key, name, value, source, read_message(field["message"]), origin=field.origin)
    a_match_lets_in = (name in SET_OPERATORS or name in EQUALITIES) and (name in NEGATED) is not granting
    return _without_requested_patterns(condition, field) if a_match_lets_in else condition


def _without_requested_patterns(condition: Compare, field: Field) -> Compare:
    sides, is_set = condition.operands, condition.operator in SET_OPERATORS
    key_is_fixed, value_is_fixed = (isinstance(side, tree.Literal) for side in sides)
    if value_is_fixed and (key_is_fixed or not is_set):
        return condition
    names = requested_names(field)
    wild = Wild(*(not is_requested(names, side) for side in sides))
    key, value = (
        with_requested_parts_quoted(names, side, listed=is_set) if has_patterns else side
        for side, has_patterns in zip(sides, (wild.key and is_set, wild.value), strict=True)
    )
    return replace(condition, wild=wild, quoted=None if (key, value) == sides else (key, value))


def _shown(value: Json) -> str:
    return value if isinstance(value, str) and value else brief(value)
