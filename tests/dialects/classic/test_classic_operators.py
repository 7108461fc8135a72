import pytest

from ostiary.backends.python.expressions.comparisons import compile_comparisons
from ostiary.dialects.classic.conditions import read_conditions
from ostiary.documents.document import Document
from ostiary.documents.fields import Field
from ostiary.lang.comparisons import OPERATORS
from ostiary.model.errors import EvalError
from tests.support.classic_policies import condition, scope_of

# For each operator, the operands for which it is true, and those for which it is false.
EQUAL = [
    ("a", "a"),
    ("ab", "a*"),
    ("1", "*"),
    (1, 1.0),
    (1, "1"),
    ("1Gi", "1024Mi"),
    ("1h", 3600),
    ([1], [1]),
    (True, True),
]
UNEQUAL = [
    ("a", "b"),
    ("a*", "ab"),
    (True, 1),
    (True, "true"),
    ("1", 1),
    ("123", "abc"),
    ({"a": 1}, {}),
    ("", "a"),
    ("0s", "0"),
]
LESS = [(1, 2), ("9", 10), (1.5, "2"), ("500Mi", "1Gi"), ("59m", "1h"), (59, "1m"), ("1.9.0", "1.10.0")]
LESS += [("5", "6s"), (5, "Inf"), ("1Gi", "1e9999"), ("0", "1h")]
SAME = [(2, 2), ("1Gi", "1024Mi"), ("60s", "1m"), ("1.0.0", "1.0.0")]
UNORDERED = [("a", "b"), (None, 1), ([1], 2), (True, 2)]
MORE = [(right, left) for left, right in LESS]
SHORTER, AS_LONG, LONGER = [("1m", "1h"), (59, "1m")], [("1h", 3600)], [("2h", "1h"), (2, 1)]
INSIDE_OLD = [
    ("a", ["a", "b"]),
    ("trial-x", ["trial-*"]),
    ("A=*", ["A=1"]),
    (1, ["1"]),
    (True, [True]),
    ("a", '["a"]'),
    ('["a","b"]', '["a*"]'),
    ("ab", "a*"),
    (["a", "b"], ["b", "a", "c"]),
]
# `In` and `NotIn` know no ranges, and no wildcards for a list of keys.
INSIDE_NEW = [(5, "1-9"), (["t-1", "t-2"], ["t-*"]), ([1, 9], "1-9"), (["ab"], '["a*"]')]
INSIDE = INSIDE_OLD + INSIDE_NEW
PARTLY = [(["a", "z"], ["a"]), (["t-1", "z"], ["t-*"]), ([1, 10], "1-9"), (["a", "z"], "a")]
OUTSIDE = [
    ("z", ["a"]),
    ("retrial-x", ["trial-*"]),
    ("a", []),
    (10, "1-9"),
    (["y", "z"], ["a", "t-*"]),
    ("z", '["a"]'),
    ("*.example.com", "shop.example.com"),
    ("*", '["a"]'),
    ("ab", '["a*"]'),
]
EMPTY, NULL = [([], ["a"])], [(None, ["a"]), ("a", None), ({}, ["a"])]
TRUTHS = {
    "Equals Equal": (EQUAL, [*UNEQUAL, (None, "a")]),
    "NotEquals NotEqual": (UNEQUAL, [*EQUAL, (None, "a"), (None, True)]),
    "LessThan": (LESS, SAME + MORE + UNORDERED),
    "LessThanOrEquals": (LESS + SAME, MORE + UNORDERED),
    "GreaterThan": (MORE, SAME + LESS + UNORDERED),
    "GreaterThanOrEquals": (MORE + SAME, LESS + UNORDERED),
    "DurationLessThan": (SHORTER, AS_LONG + LONGER + UNORDERED),
    "DurationLessThanOrEquals": (SHORTER + AS_LONG, LONGER + UNORDERED),
    "DurationGreaterThan": (LONGER, AS_LONG + SHORTER + UNORDERED),
    "DurationGreaterThanOrEquals": (LONGER + AS_LONG, SHORTER + UNORDERED),
    "AnyIn": (INSIDE + PARTLY, OUTSIDE + EMPTY + NULL),
    "AllIn": (INSIDE + EMPTY, PARTLY + OUTSIDE + NULL),
    "AnyNotIn": (PARTLY + OUTSIDE, INSIDE + EMPTY + NULL),
    "In": (INSIDE_OLD + EMPTY, PARTLY + OUTSIDE + INSIDE_NEW + NULL),
    "NotIn": (PARTLY + OUTSIDE + INSIDE_NEW, INSIDE_OLD + EMPTY + NULL),
    "AllNotIn": (OUTSIDE + EMPTY, INSIDE + PARTLY + NULL),
}
CASES = {name: truths for names, truths in TRUTHS.items() for name in names.split()}


def program(written):
    return compile_comparisons(read_conditions(Field(Document({}), "conditions", written)))


@pytest.mark.parametrize("operator", OPERATORS)
def test_an_operator_is_the_same_whichever_side_is_constant(operator):
    assert len(OPERATORS) == 18
    for expected, pairs in zip((True, False), CASES[operator], strict=True):
        for key, value in pairs:
            for sides in (("{{ k }}", value), (key, "{{ v }}"), ("{{ k }}", "{{ v }}")):
                found = program([condition(sides[0], operator, sides[1])]).run(scope_of(k=key, v=value))
                assert found is expected, (key, value, sides)


def test_any_and_all_stop_once_decided():
    true, false, broken = (condition(key, "Equals", 1) for key in (1, 2, "{{ absent }}"))
    assert program({"any": [false, true, broken], "all": [true]}).run(scope_of()) is True
    assert program({"any": [true], "all": [false, broken]}).run(scope_of()) is False
    assert program({"any": [false], "all": [true]}).run(scope_of()) is False
    with pytest.raises(EvalError, match="absent"):
        program({"any": [false], "all": [broken]}).run(scope_of())


def test_a_trace_shows_the_deciding_condition_with_its_values():
    test = program([condition(1, "Equals", 1), condition("{{ n }}", "GreaterThan", 5, message="Too few.")])
    (clue,) = test.trace(scope_of(n=3))
    assert (clue.text, clue.seen) == ("{{ n }} GreaterThan 5", "3 GreaterThan 5 is false; Too few.")


@pytest.mark.parametrize(("less", "more"), [(1000, "1Gi"), ("1Ki", 2048), (0, "1M"), ("999k", 1e6)])
def test_a_plain_number_is_ordered_among_quantities(less, more):
    assert OPERATORS["LessThan"](less, more)
    assert OPERATORS["GreaterThan"](more, less)
    assert not OPERATORS["GreaterThanOrEquals"](less, more)
