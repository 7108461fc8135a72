"""Every operator of conditions against values of every type, from the policy and from the request."""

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
    if answers == ("pass", "fail") and opposite[0] == "pass":
        return "operands-not-compared"
    key, value = case["key"], case["value"]
    if answers == ("fail", "pass") and case["operator"] == "NotIn" and key == [value]:
        return "notin-own-value"
    if (case["operator"], type(key), value, answers) == ("AnyNotIn", list, "-5-5", ("fail", "pass")):
        return "negative-range"
    if case["operator"] in ("AnyIn", "AllIn", "In", "AnyNotIn", "AllNotIn", "NotIn"):
        if any(each in (2000000, [2000000]) for each in (key, value)):
            return "number-as-float"
    elif isinstance(key, list) and key == value and any(type(item) is int for item in key):
        return "number-as-float"
    if "Inf" in (key, value) and any(each in FAMILIES[2] and each[-1] in "smh" for each in (key, value)):
        return "duration-overflow"
    is_pattern = any(sign in str(requested) for sign in "*?") or (side == "value" and requested in RANGES)
    stricter = answers == ("pass", "fail") and "Not" in case["operator"] and opposite == ("fail", "fail")
    return "requester-pattern" if is_pattern and stricter else ""
