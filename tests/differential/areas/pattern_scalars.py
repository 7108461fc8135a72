"""A pattern's leaves (wildcards, comparisons, ranges, `|` and `&`) against values of every type."""

import re

from tests.differential.classic_cases import holder, rule, statuses
from tests.differential.comparison import Comparison

WORDS = ["a", "ab", "a*", "*", "?*", "?", "*b", "1*", "true", "false", "", "a b", "1.9.0", "1.10.0"]
MEASURES = ["0", "1", "5", "1.5", "-3", "1024", "1Ki", "1Gi", "1G", "500m", "1m", "60s", "1h", "1e3", "05"]
TYPED = [0, 1, 5, -3, 1.5, 1024, 2000000, True, False, None]
VALUES = [*WORDS, *MEASURES, *TYPED, "1.0", "+5", "A", [], ["a", "ab"], [1, 5], [[1]], {}, {"a": 1}]


def compare(rng, long):
    patterns = [*TYPED, *WORDS] if long else rng.sample([*TYPED, *WORDS], 6)
    patterns += [random_pattern(rng) for _ in range(130 if long else 20)]
    rules = [
        rule(f"r{at}", "ConfigMap", validate={"pattern": {"spec": {"x": each}}})
        for at, each in enumerate(patterns)
    ]
    values = VALUES if long else rng.sample(VALUES, 14)
    resources = [holder("absent"), *(holder(f"o{at}", x=x) for at, x in enumerate(values))]
    for each, resource, theirs, ours in statuses(rules, resources):
        pattern, value = each["validate"]["pattern"]["spec"]["x"], resource["spec"].get("x")
        yield Comparison(
            {"pattern": pattern, "value": value}, theirs, ours, row_of(pattern, value, theirs, ours)
        )


def random_pattern(rng):
    terms = [random_term(rng) for _ in range(rng.choice([1, 1, 1, 2, 2, 3]))]
    text = terms[0] + "".join(rng.choice(["|", " | ", "&", " & "]) + term for term in terms[1:])
    return [text] if rng.random() < 0.1 else text


def random_term(rng):
    if rng.random() < 0.15:
        return rng.choice(["-", "!-"]).join(rng.sample(MEASURES, 2))
    sign = rng.choice(["", "", "!", "!", ">", ">=", "<", "<=", "> ", "! "])
    return sign + rng.choice(WORDS if rng.random() < (0.6 if sign.strip() in "!" else 0.15) else MEASURES)


def row_of(pattern, value, theirs, ours):
    """The program holds the object's numbers as floats, and writes 5 as `5E+00` or `5.000000`."""
    numbers = [item for item in (value if isinstance(value, list) else [value]) if type(item) in (int, float)]
    by_text = any(sign in str(pattern) for sign in "*?")
    as_duration = 0 in numbers and re.search("[0-9][smh]", str(pattern))
    return "number-as-float" if numbers and (by_text or as_duration) else ""
