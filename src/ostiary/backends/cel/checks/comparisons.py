"""Wildcards, and comparisons of quantities, durations and numbers, in CEL."""

import re
from collections.abc import Sequence

from ostiary.backends.cel.expressions.functions import NUMERAL
from ostiary.backends.cel.expressions.values import NUMERIC, Value
from ostiary.backends.cel.text.code import (
    FALSE,
    TRUE,
    Code,
    add,
    all_of,
    among,
    any_of,
    branch,
    call,
    choose,
    literal,
    negate,
    relate,
    truth,
)
from ostiary.backends.cel.unprintable import Unprintable
from ostiary.lang.comparisons import is_plain_word
from ostiary.lang.jmespath.functions.standard import to_number
from ostiary.lang.jmespath.values import scalar_text
from ostiary.lang.pattern.scalars import ScalarTerm, alternatives_of, scalar_test
from ostiary.model import wildcard
from ostiary.model.duration import parse_duration
from ostiary.model.quantity import parse_quantity
from ostiary.model.values import Json

_WITH_UNITS = r"(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|[uµμ]s|ms|s|m|h))+"
_DURATION = f"^[-+]?(0|{_WITH_UNITS})$"
UNIT_DURATION = f"^[-+]?{_WITH_UNITS}$"
_SIGNS = {"": "==", "!": "!="}


def text_of(value: Value) -> Code:
    """On a list or an object this is an error, so a field of an unexpected type is never let through."""
    return value.code if value.kind == "string" else call("string", value.code)


def like(text: Code, pattern: str) -> Code:
    core = pattern.strip("*")
    if not wildcard.has_wildcard(pattern):
        return relate(text, "==", literal(pattern))
    if core in ("", "?"):
        return (
            TRUE if not core else relate(text, "!=", literal("")) if pattern != "?" else _regex(text, pattern)
        )
    if wildcard.has_wildcard(core):
        return _regex(text, pattern)
    method = (
        "endsWith" if pattern.endswith(core) else "startsWith" if pattern.startswith(core) else "contains"
    )
    return text.call(method, literal(core))


def _regex(text: Code, pattern: str) -> Code:
    regex = re.sub(r"[\\.+()|\[\]{}^$]", r"\\\g<0>", pattern).replace("?", ".").replace("*", ".*")
    return text.call("matches", literal(f"(?s)^{regex}$"))


def like_any(text: Code, patterns: Sequence[str]) -> Code:
    exact = [pattern for pattern in patterns if not wildcard.has_wildcard(pattern)]
    return any_of(among(text, exact), *(like(text, pattern) for pattern in patterns if pattern not in exact))


def like_computed(text: Code, pattern: Code) -> Code:
    """All but the wildcards is quoted, between `\\Q` and `\\E`."""
    quoted = pattern.then(r".replace(r'\E', r'\E\\E\Q').replace('*', r'\E.*\Q').replace('?', r'\E.\Q')")
    return text.call("matches", add(Code(r"r'(?s)^\Q'"), quoted, Code(r"r'\E$'")))


def equal_texts(key: Value, value: Value) -> Code:
    """`Equals` on two strings: the same text or measure, or a match with the value's wildcards."""
    sides = (key.code, value.code)
    same = relate(key.code, "==", value.code) if value.wildcard_free else like_computed(*sides)
    if is_plain_word(key.constant):
        return same
    if key.code.text == value.code.text:
        return relate(key.code, "==", value.code)
    quantities, durations = ([call(name, side) for side in sides] for name in ("quantity", "duration"))
    return any_of(
        same,
        all_of(
            *(call("isQuantity", side) for side in sides),
            relate(quantities[0].call("compareTo", quantities[1]), "==", literal(0)),
        ),
        all_of(
            *(side.call("matches", literal(UNIT_DURATION)) for side in sides),
            relate(durations[0], "==", durations[1]),
        ),
    )


def is_resource_amount(value: Value) -> bool:
    """The API server lets these be nothing but quantities."""
    return bool({"limits", "requests", "hard"} & set(value.path or ()))


def measured(
    value: Value, sign: str, bound: str, durations: str | None = _DURATION
) -> tuple[Code, Code] | None:
    """Whether a value can be measured against a quantity or a duration, and the comparison if so.

    `durations` matches the texts that count as one.
    """
    quantity, text = parse_quantity(bound), text_of(value)
    if value.kind == "duration" and parse_duration(bound) is not None:
        return TRUE, relate(value.code, sign, call("duration", literal(bound)))
    if quantity is not None and value.kind in NUMERIC:
        amount = quantity.amount
        if amount.denominator == 1 and value.kind == "integer":
            return TRUE, relate(value.code, sign, literal(int(amount)))
        return TRUE, relate(call("double", value.code), sign, literal(float(amount)))
    found = None
    if quantity is not None:
        order = call("quantity", text).call("compareTo", call("quantity", literal(bound)))
        found = call("isQuantity", text), relate(order, sign, literal(0))
    # `5m` is both, and is a duration beside another one. A resource's amount never is one.
    if not durations or parse_duration(bound) is None or (found and is_resource_amount(value)):
        return found
    timed = text.call("matches", literal(durations))
    order = relate(call("duration", text), sign, call("duration", literal(bound)))
    return (any_of(timed, found[0]), branch(timed, order, found[1])) if found else (timed, order)


def as_number(value: Value) -> tuple[Code, Code]:
    """Whether a value is a number or the text of one, and that number."""
    if value.kind in NUMERIC:
        return TRUE, value.code
    if value.kind in ("list", "map", "boolean"):
        return FALSE, value.code
    return text_of(value).call("matches", literal(NUMERAL)), call("double", value.code)


def matches_scalar(value: Value, pattern: Json) -> Code:
    """A pattern's leaf, on a value that is present and is not a list."""
    test = scalar_test(pattern)
    if value.is_constant or value.kind == "map":
        return truth(value.is_constant and test(value.constant))
    if value.kind == "boolean":
        return choose(value.code, truth(test(True)), truth(test(False)))
    if pattern is None:
        return among(
            value.code, [""] if value.kind == "string" else [0] if value.kind in NUMERIC else ["", 0, False]
        )
    if isinstance(pattern, bool):
        return among(value.code, [pattern]) if value.kind == "any" else FALSE
    if not isinstance(pattern, str) and value.kind == "string":
        numeric, number = as_number(value)
        if isinstance(pattern, int):
            numeric = value.code.call("matches", literal("^[-+]?[0-9]+$"))
        return all_of(numeric, relate(number, "==", literal(float(pattern))))
    if not isinstance(pattern, str):
        return (
            among(value.code, [pattern])
            if value.kind in NUMERIC
            else among(text_of(value), [scalar_text(pattern)])
        )
    alternatives = alternatives_of(pattern)
    words = [terms[0].operand for terms in alternatives if len(terms) == 1 and _is_word(terms[0])]
    rest = [terms for terms in alternatives if not (len(terms) == 1 and _is_word(terms[0]))]
    if _matches_only_as_written(pattern) and _may_be(value, pattern):
        as_written = relate(value.code, "==", literal(pattern))
    else:
        as_written = FALSE
    by_terms = (all_of(*(_term(value, term) for term in terms)) for terms in rest)
    return any_of(like_any(text_of(value), words), *by_terms, as_written)


def _matches_only_as_written(pattern: str) -> bool:
    """A pattern such as `1-5` also matches its own text, which none of its terms does."""
    return scalar_test(pattern)(pattern) and not any(
        all(term.sign != "outside" and scalar_test(term.sign + term.operand)(pattern) for term in terms)
        for terms in alternatives_of(pattern)
    )


def _may_be(value: Value, text: str) -> bool:
    """The fields that hold no wildcard hold no space or operator either."""
    fits = not value.wildcard_free or re.fullmatch(r"[\w.-]+", text)
    return value.kind in ("string", "any") and not is_resource_amount(value) and bool(fits)


def _is_word(term: ScalarTerm) -> bool:
    return term.sign == "" and parse_quantity(term.operand) is None and parse_duration(term.operand) is None


def _term(value: Value, term: ScalarTerm) -> Code:
    if term.sign == "outside":
        low, high = term.operand.split("!-")
        return any_of(_term(value, ScalarTerm("<", low)), _term(value, ScalarTerm(">", high)))
    if found := measured(value, _SIGNS.get(term.sign, term.sign), term.operand):
        return choose(*found, truth(term.sign == "!"))
    if term.sign not in _SIGNS:
        raise Unprintable(
            f'ordering by "{term.operand}" is not converted; it is no number, quantity or duration'
        )
    return negate(like(text_of(value), term.operand)) if term.sign else like(text_of(value), term.operand)


def samples_for(pattern: Json) -> list[Json]:
    """Values on both sides of what a pattern or an operand says."""
    if not isinstance(pattern, str):
        return [pattern - 1, pattern, pattern + 1] if type(pattern) is int else [pattern]
    found: list[Json] = []
    for term in (term for terms in alternatives_of(pattern) for term in terms):
        for operand in term.operand.split("!-") if term.sign == "outside" else [term.operand]:
            number = to_number(operand)
            found += [
                operand.replace("*", "x").replace("?", "y"),
                *(samples_for(number) if number is not None else []),
            ]
    return found
