"""Preconditions and deny conditions in CEL."""

import re
from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from ostiary.dialects.classic.conditions import Condition, Conditions
from ostiary.dialects.classic.operators import OPERATORS, is_plain_word, members_of
from ostiary.lang.jmespath.functions.standard import to_number
from ostiary.lang.pattern.scalars import RANGE
from ostiary.model import wildcard
from ostiary.model.duration import parse_duration
from ostiary.tools.migrating import code
from ostiary.tools.migrating.code import (
    FALSE,
    TRUE,
    Code,
    Unconvertible,
    all_of,
    among,
    any_of,
    literal,
    negate,
    relate,
)
from ostiary.tools.migrating.comparisons import (
    as_number,
    equal_texts,
    like,
    like_any,
    like_computed,
    matches_scalar,
    measured,
    samples_for,
    text_of,
)
from ostiary.tools.migrating.functions import has_key
from ostiary.tools.migrating.translator import Translator
from ostiary.tools.migrating.values import ANY, NUMERIC, Value, as_list, condition, constant, over

# For each, whether all of the keys must be in the set, and whether the answer is then turned round.
_SETS = {
    "AnyIn": (False, False),
    "AllIn": (True, False),
    "In": (True, False),
    "AnyNotIn": (True, True),
    "NotIn": (True, True),
    "AllNotIn": (False, True),
}
_ORDERS = {"GreaterThan": ">", "GreaterThanOrEquals": ">=", "LessThan": "<", "LessThanOrEquals": "<="}
_MIRRORED = {">": "<", ">=": "<=", "<": ">", "<=": ">="}
_INTEGER = re.compile(r"0|-?[1-9][0-9]*")
_FOLDED_NOTE = (
    "a condition with the same answer for any value is left out, and so is its error for a missing one"
)
_UNTYPED_NOTE = (
    "is of unknown type and is compared as written; as text it could be a wildcard or a measure; give its CRD"
)


def translate_conditions(translator: Translator, conditions: Conditions) -> list[Code]:
    """Parts that must all hold."""
    either = [_tracked(translator, each) for each in conditions.any]
    steps = [(_in_order(either, decisive=TRUE), any(risky for _, risky in either))] if either else []
    whole = _in_order(steps + [_tracked(translator, each) for each in conditions.all], decisive=FALSE)
    return [] if whole is TRUE else list(whole.operands) if whole.level is code.Level.AND else [whole]


def _tracked(translator: Translator, written: Condition) -> tuple[Code, bool]:
    before = translator.found.risks
    key, value = translator.value(written.key), translator.value(written.value)
    compare = partial(_compare, translator, written.operator)
    found = over(key, lambda left: over(value, partial(compare, left), with_null=True), with_null=True)
    risky = translator.found.risks > before
    if risky and found.code in (TRUE, FALSE):
        translator.note(f"{_FOLDED_NOTE}: {written.source}")
    return found.code, risky


def _in_order(steps: Sequence[tuple[Code, bool]], decisive: Code) -> Code:
    """In CEL a later operand of `&&` or `||` can hide an earlier one's error, which `?:` does not."""
    whole = negate(decisive)
    for test, risky in reversed(steps):
        if not risky or whole is negate(decisive):
            whole = any_of(test, whole) if decisive is TRUE else all_of(test, whole)
        else:
            whole = code.branch(test, TRUE, whole) if decisive is TRUE else code.branch(test, whole, FALSE)
    return whole


def _compare(translator: Translator, operator: str, key: Value, value: Value) -> Value:
    if key.is_constant and value.is_constant:
        return constant(OPERATORS[operator](key.constant, value.constant))
    if "null" in (key.kind, value.kind):
        return constant(key.kind != "null" and operator.startswith("NotEqual"))
    for side, other in ((key, value), (value, key)):
        if other.is_constant:
            written = other.constant if isinstance(other.constant, list) else [other.constant]
            samples = [sample for each in written for sample in samples_for(each)]
            translator.compared(side.item("") if side.kind == "list" else side, *samples)
    if operator in _SETS:
        return condition(_membership(translator, key, value, *_SETS[operator]))
    if operator.removeprefix("Duration") in _ORDERS:
        return condition(
            _order(key, _ORDERS[operator.removeprefix("Duration")], value, operator.startswith("Duration"))
        )
    same = _equals(translator, key, value)
    return condition(negate(same) if operator.startswith("Not") else same)


def _equals(translator: Translator, key: Value, value: Value) -> Code:
    written = value.constant
    if isinstance(written, bool) and key.kind == "boolean":
        return key.code if written else negate(key.code)
    if isinstance(written, str) and not is_plain_word(written):
        if key.kind in NUMERIC:
            number = to_number(written)
            return FALSE if number is None else among(key.code, [number])
        if key.kind not in ("string", ANY):
            return FALSE
        return all_of(*found) if (found := measured(key, "==", written)) else like(text_of(key), written)
    if key.kind == value.kind == "string" and not value.is_constant:
        return equal_texts(key, value)
    if is_plain_word(key.constant) and value.kind == ANY:
        return all_of(relate(code.call("type", value.code), "==", Code("string")), equal_texts(key, value))
    if (
        value.patterned
        and value.kind in ("string", ANY)
        and not value.is_constant
        and key.kind not in NUMERIC
    ):
        return like_computed(key.code, value.code)
    if key.kind in NUMERIC and value.kind in ("string", ANY) and not value.is_constant:
        numeric, parsed = as_number(value)
        return all_of(numeric, relate(code.call("double", key.code), "==", parsed))
    if ANY not in (key.kind, value.kind) and key.kind != value.kind:
        return (
            relate(code.call("dyn", key.code), "==", value.code)
            if {key.kind, value.kind} == set(NUMERIC)
            else FALSE
        )
    if not value.is_constant and {key.kind, value.kind} <= {"string", ANY}:
        translator.note(f"{key.code if key.kind == ANY else value.code} {_UNTYPED_NOTE}")
    return relate(key.code, "==", value.code)


def _order(key: Value, sign: str, value: Value, of_durations: bool) -> Code:
    if key.is_constant:
        return _order(value, _MIRRORED[sign], key, of_durations)
    if value.kind in ("list", "map", "boolean"):
        return FALSE
    bound = value.constant
    if of_durations and value.is_constant and key.kind not in NUMERIC:
        bound = (
            f"{parse_duration(bound)}ns"
            if str(bound).endswith("m")
            else bound
            if isinstance(bound, str)
            else f"{bound}s"
        )
    if value.is_constant and value.kind in NUMERIC and key.kind == "string" and not of_durations:
        # Beside a duration, a number is seconds.
        timed, sized = (measured(key, sign, f"{bound}{unit}") for unit in ("s", ""))
        if timed and sized:
            return code.choose(*timed, all_of(*sized))
    if isinstance(bound, str) and not (of_durations and key.kind in NUMERIC):
        if key.kind in NUMERIC and to_number(bound) is None:
            raise Unconvertible(f'comparing a number with "{bound}" is not converted')
        if found := measured(key, sign, bound):
            return all_of(*found)
    if of_durations or isinstance(bound, str):
        raise Unconvertible("ordering is converted for numbers, and against a fixed quantity or duration")
    if not value.is_constant and not (key.kind in NUMERIC or value.kind in NUMERIC):
        raise Unconvertible(
            "ordering two values that may be quantities, durations or versions is not converted"
        )
    (left_fits, left), (right_fits, right) = as_number(key), as_number(value)
    if not key.kind == value.kind == "integer":
        left = code.call("double", left) if key.kind == "integer" else left
        right = (
            literal(float(bound))
            if value.is_constant
            else code.call("double", right)
            if value.kind == "integer"
            else right
        )
    return all_of(left_fits, right_fits, relate(left, sign, right))


def _membership(translator: Translator, key: Value, value: Value, every: bool, negated: bool) -> Code:
    if "map" in (key.kind, value.kind):
        return FALSE
    keys = as_list(key) if key.kind == ANY and key.label.endswith("s") else key
    words = keys.constant if keys.is_constant and keys.kind == "list" else []
    if words and all(map(is_plain_word, words)) and not (every or value.is_constant or value.keys_of):
        listed = _listed_in(translator, value, constant(words[0]))
        inner, name, member = translator.each_of(listed)
        found = code.some(listed.code, name, _is_listed(inner, member, keys))
    elif keys.is_constant and keys.kind == "list":
        tests = (_is_member(translator, constant(each), value) for each in keys.constant)
        found = all_of(*tests) if every else any_of(*tests)
    elif keys.kind == "list":
        inner, name, item = translator.each_of(keys)
        source = keys.keys_of.code if keys.keys_of else keys.code
        found = (code.every if every else code.some)(source, name, _is_member(inner, item, value))
    else:
        found = _is_member(translator, key, value)
    return negate(found) if negated else found


def _is_member(translator: Translator, item: Value, members: Value) -> Code:
    if members.is_constant:
        return _is_listed(translator, item, members)
    if members.keys_of and item.is_constant and not wildcard.has_wildcard(str(item.constant)):
        return has_key(translator, members.keys_of, item)
    listed = _listed_in(translator, members, item)
    inner, name, member = translator.each_of(listed)
    if item.is_constant:
        test = _is_listed(inner, member, constant([item.constant]))
        exact = test.text == f"{name} == {item.code}"
        return relate(item.code, "in", listed.code) if exact else code.some(listed.code, name, test)
    either_way = [
        like_computed(text_of(text), text_of(pattern))
        for text, pattern in ((item, member), (member, item))
        if _may_be_pattern(pattern)
    ]
    if either_way:
        return code.some(listed.code, name, any_of(*either_way))
    if item.kind == member.kind != ANY:
        return relate(item.code, "in", listed.code)
    return code.some(listed.code, name, relate(text_of(member), "==", text_of(item)))


def _listed_in(translator: Translator, members: Value, item: Value) -> Value:
    """One string may hold a list in JSON, as in a ConfigMap, or be a range."""
    if members.kind not in ("string", ANY) or (
        members.kind == ANY and members.label.endswith("s") and not members.patterned
    ):
        return as_list(members)
    if not is_plain_word(item.constant):
        translator.note(f"{members.code} is not read as a range, even if it has the form of one, like 1-5")
    if members.wildcard_free and not members.patterned:
        return as_list(members)
    text = members.code
    translator.note(f"if {text} starts with [ but is not a list in JSON, that is now an error")
    decoded = code.branch(
        text.call("trim").call("startsWith", literal("[")),
        code.call("json.unmarshal", text),
        code.list_of([text]),
    )
    if members.kind == ANY:
        decoded = code.branch(relate(code.call("type", text), "==", Code("list")), text, decoded)
    return replace(members, code=decoded, type="[]string", path=None, item_path=members.path)


def _may_be_pattern(value: Value) -> bool:
    return value.kind in ("string", ANY) and not value.wildcard_free


def _is_listed(translator: Translator, item: Value, members: Value) -> Code:
    written = members.constant
    if item.is_constant:
        return code.truth(OPERATORS["AnyIn"](item.constant, written))
    if isinstance(written, str) and (ends := RANGE.fullmatch(written)) and not ends[2]:
        return matches_scalar(item, written)
    words = members_of(written) or []
    if item.kind == "boolean":
        listed = (code.truth(OPERATORS["AnyIn"](each, written)) for each in (True, False))
        return code.choose(item.code, *listed)
    if item.kind in ("map", "list"):
        return FALSE
    if item.kind == "integer" and not any(map(wildcard.has_wildcard, words)):
        return among(item.code, [int(word) for word in words if _INTEGER.fullmatch(word)])
    if not (words and _may_be_pattern(item)):
        return like_any(text_of(item), words)
    # Wildcards count on either side: the verb `*` is among any verbs.
    translator.compared(item, "*", *(word[:-1] + "?" for word in words[:1]))
    _, name = translator.fresh("word")
    covered = (
        like_computed(literal(words[0]), text_of(item))
        if len(words) == 1
        else code.some(literal(words), name, like_computed(Code(name), text_of(item)))
    )
    return any_of(like_any(text_of(item), list(filter(wildcard.has_wildcard, words))), covered)
