"""Every operator of conditions against values of every type, from the policy and from the request."""

import json

from ostiary.model.duration import parse_duration
from ostiary.model.quantity import parse_quantity
from tests.differential.classic_cases import condition, holder, rule, statuses
from tests.differential.comparison import Comparison

OPPOSITES = [
    ("Equals", "NotEquals"),
    ("AnyIn", "AllNotIn"),
    ("AllIn", "AnyNotIn"),
    ("In", "NotIn"),
    ("GreaterThan", "LessThanOrEquals"),
    ("LessThan", "GreaterThanOrEquals"),
    ("DurationGreaterThan", "DurationLessThanOrEquals"),
    ("DurationLessThan", "DurationGreaterThanOrEquals"),
]
OPPOSITE = dict(OPPOSITES) | {right: left for left, right in OPPOSITES}
RANGES = ["1-9", "-5-5", "1Ki-2Gi", "1s-2h"]
FAMILIES = [
    ["a", "ab", "A", "", "*", "a*", "?", "*b", "true", "a|b", "!a", True, False, None, {"a": "b"}, {}],
    [0, 1, 5, -3, 60, 1.5, 1024, 2000000, "0", "1", "5", "05", "1.0", "1.5", "-3", "1e3", "2000000", "Inf"],
    [
        "1Ki",
        "1024Mi",
        "1Gi",
        "1G",
        "500m",
        "1m",
        "60s",
        "1h",
        "0s",
        "1h30m",
        "1s",
        "1.9.0",
        "1.10.0",
        "v1.9.0",
    ],
    [*RANGES, "1!-9", '["a","b"]', '["a*"]', "[1,5]", "[]", "[a"],
    [
        [],
        ["a"],
        ["a", "b"],
        ["ab", "z"],
        ["*"],
        ["a*", "5"],
        [""],
        ["1", "5"],
        ["1Gi"],
        ["true"],
        ["2000000"],
    ],
    [[1, 5], [5, 60], [1.5, "a"], [True], [None], [["a"]], [{"a": "b"}], [2000000]],
]
VALUES = [value for family in FAMILIES for value in family]
REQUESTED = "{{ request.object.spec.x }}"
# The same value, by a way on which the policy could have put a wildcard into it.
SHARED = "{{ [request.object.spec.x, '*'][0] }}"


def compare(rng, long):
    forms = [("key", REQUESTED), ("value", REQUESTED), ("key", SHARED), ("value", SHARED)]
    for side, variable in forms if long else forms[:2]:
        written, given = (sample(rng, size) for size in ((4, 5) if long else (1, 1)))
        # The program crashes where `In` has a list of keys that are not all strings.
        old = ("In", "NotIn")
        yield from ask(side, variable, written, given, [each for each in OPPOSITE if each not in old])
        keys = [each for each in (given if side == "key" else written) if is_plain(each)]
        yield from ask(side, variable, *((written, keys) if side == "key" else (keys, given)), old)


def sample(rng, size):
    return [value for family in FAMILIES for value in rng.sample(family, size)]


def is_plain(key):
    return not isinstance(key, list) or all(isinstance(item, str) for item in key)


def ask(side, variable, written, given, operators):
    cases = {
        f"{operator.lower()}-{at}": condition(value, operator, value) | {side: variable}
        for at, value in enumerate(written)
        for operator in operators
        if value is not None
    }
    rules = [
        rule(name, "ConfigMap", validate={"deny": {"conditions": {"all": [each]}}})
        for name, each in cases.items()
    ]
    answers = {
        (each["name"], resource["metadata"]["name"]): (resource["spec"]["x"], theirs, ours)
        for each, resource, theirs, ours in statuses(
            rules, [holder(f"o{at}", x=x) for at, x in enumerate(given)]
        )
    }
    for (name, resource), (x, theirs, ours) in answers.items():
        case = cases[name] | {side: x}
        opposite = answers[f"{OPPOSITE[case['operator']].lower()}-{name.partition('-')[2]}", resource]
        requested = x if variable is REQUESTED else None
        known = "" if theirs == ours else row_of(case, requested, side, (theirs, ours), opposite[1:])
        yield Comparison(case | {variable: side}, theirs, ours, known)


def row_of(case, requested, side, answers, opposite):
    """`answers` are Kyverno's and ours, where "fail" means true; `opposite` are those for the opposite operator."""
    key, operator, value = case["key"], case["operator"], case["value"]
    is_pattern = any(sign in str(requested) for sign in "*?") or (side == "value" and requested in RANGES)
    if answers == ("pass", "fail") and opposite[0] == "pass" and are_unlike(key, operator, value):
        # Of two opposites just one holds here, unless a requester's pattern counts against them in both.
        return "operands-not-compared" if opposite[1] == "pass" or is_pattern else ""
    if answers == ("fail", "pass") and operator == "NotIn" and key == [value]:
        return "notin-own-value"
    if (operator, type(key), value, answers) == ("AnyNotIn", list, "-5-5", ("fail", "pass")):
        return "negative-range"
    if operator.endswith("In"):
        if any(each in (2000000, [2000000]) for each in (key, value)):
            return "number-as-float"
    elif isinstance(key, list) and key == value and any(type(item) is int for item in key):
        return "number-as-float"
    if "Inf" in (key, value) and any(each in FAMILIES[2] and each[-1] in "smh" for each in (key, value)):
        return "duration-overflow"
    stricter = answers == ("pass", "fail") and "Not" in operator and opposite == ("fail", "fail")
    return "requester-pattern" if is_pattern and stricter and not is_listed(key, operator, value) else ""


def are_unlike(key, operator, value):
    """The operands that the row names, so that it excuses no other difference."""
    if operator in ("In", "NotIn"):
        return not (isinstance(value, list) and is_plain(value))
    if operator.endswith("In"):
        listed = decoded(value)
        is_text = isinstance(listed, str | list) and is_plain(listed)
        return value in RANGES or not (isinstance(value, list) or is_text)
    if operator in ("Equals", "NotEquals"):
        return isinstance(key, str) and isinstance(value, str) and measures(key) - measures(value)
    return "Duration" not in operator and measures(key) != measures(value)


def decoded(value):
    try:
        return json.loads(value) if isinstance(value, str) else value
    except ValueError:
        return value


def measures(value):
    if not isinstance(value, str):
        return set()
    return {parse for parse in (parse_quantity, parse_duration) if parse(value) is not None}


def is_listed(key, operator, value):
    """Tell whether the key is among the values to the letter, which needs no pattern."""
    keys, values = (side if isinstance(side, list) else [side] for side in (key, value))
    return (any if operator == "AllNotIn" else all)(each in values for each in keys)
