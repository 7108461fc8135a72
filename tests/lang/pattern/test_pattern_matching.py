import random

import pytest

from ostiary.codegen.module import Module
from ostiary.codegen.nodes import load
from ostiary.lang.pattern.compiler import pattern_statements
from ostiary.lang.pattern.matcher import mismatch, outcome
from ostiary.lang.pattern.tree import parse_pattern
from tests.support.classic_policies import yaml

PASS, FAIL, SKIP = True, False, None


def matcher_for(written):
    """Give a function that runs the code, and checks that the walker agrees."""
    module, pattern = Module("test"), parse_pattern(written)
    name, subject = module.fresh(), module.fresh()
    module.define(name, [subject], pattern_statements(module, pattern, load(subject), module.value(())))
    code = module.link(name)

    def checked(value):
        assert code(value) is outcome(pattern, value, ()), (written, value)
        return code(value)

    return checked


def match(written, value):
    return matcher_for(written)(value)


@pytest.mark.parametrize(
    ("pattern", "passing", "failing"),
    [
        ("*", ["", 0, {}], [None]),
        ("?*", ["a", 0, False], ["", None, {}]),
        ("a?c*", ["abc", "a.cd"], ["ac"]),
        ("", [""], ["a", None]),
        (None, [None, "", 0, False], ["a", 1, {}]),
        (True, [True], [1, "true", None]),
        ("false", [False, "false"], [True, 0, None]),
        (2, [2, 2.0, "2"], [True, 2.5, "2.0", None]),
        ("!*:latest", ["a:1"], ["a:latest", None]),
        ("a | b*", ["a", "bc"], ["c"]),
        ("!a & !b", ["c"], ["a", "b"]),
        (">2", [3, "3", 2.5], [2, "x", True, None]),
        (">=2 & <=4 | 9", [2, 4, 9], [1, 5]),
        ("<1Gi", ["1023Mi", 5, None], ["1024Mi"]),
        ("1Gi", ["1024Mi"], ["1G"]),
        ("<=1h", ["60m", "3600s"], ["61m"]),
        (">=1.4.1", [], ["1.10.0", "1.4.0"]),
        ("128Mi-1Gi", ["128Mi", "1Gi"], ["2Gi"]),
        ("-5--1", [-3], [0]),
        ("10!-20", [9, 21], [10, 20]),
        ("a*", [["ab", "ac"], []], [["ab", "b"]]),
        (["1-9"], [[1, 9]], [[1, 10], 1]),
    ],
)
def test_values_are_compared(pattern, passing, failing):
    assert [match({"k": pattern}, {"k": value}) for value in passing] == [PASS] * len(passing)
    assert [match({"k": pattern}, {"k": value}) for value in failing] == [FAIL] * len(failing)


@pytest.mark.parametrize(
    ("pattern", "value", "result"),
    [
        ("{(a): 1, b: 2}", "{a: 1, b: 2}", PASS),
        ("{(a): 1, b: 2}", "{a: 1, b: 3}", FAIL),
        ("{(a): 1, b: 2}", "{a: 0, b: 3}", SKIP),
        ("{(a): 1, b: 2}", "{b: 3}", SKIP),
        ("{(a): 1, (b): 2, c: 3}", "{a: 1, b: 0}", SKIP),
        ("{=(a): {b: 1}}", "{}", PASS),
        ("{=(a): {b: 1}}", "{a: {}}", FAIL),
        ("{X(a): 'null'}", "{b: 1}", PASS),
        ("{X(a): 'null'}", "{a: null}", FAIL),
        ("{^(l): [{a: 1}, {a: 2}]}", "{l: [{a: 2}, {a: 3}, {a: 1}]}", PASS),
        ("{^(l): [{a: 1}, {a: 2}]}", "{l: [{a: 1}]}", FAIL),
        ("{l: [{(a): 1, b: 2}]}", "{l: [{a: 0}, {a: 1, b: 2}]}", PASS),
        ("{l: [{(a): 1, b: 2}]}", "{l: [{a: 0}, {a: 1}]}", FAIL),
        ("{l: [{(a): 1, b: 2}]}", "{l: [{a: 0}]}", SKIP),
        ("{l: [{(a): 1, b: 2}]}", "{l: []}", PASS),
        ("{=(k): [{(a): 1, b: 2}], =(l): [{(a): 1, b: 2}]}", "{k: [{a: 0}], l: [{a: 1}]}", FAIL),
        ("{=(k): [{(a): 1, b: 2}], =(l): [{(a): 1, b: 2}]}", "{k: [{a: 0}], l: [{a: 1, b: 2}]}", PASS),
        ("{=(k): [{(a): 1, b: 2}], =(l): [{(a): 1, b: 2}]}", "{k: [{a: 0}], l: [{a: 0}]}", SKIP),
        ("{(l): [{(a): 1}], b: 2}", "{l: [{a: 0}, {a: 1}]}", FAIL),
        ("{l: [{<(a): 1}], b: 2}", "{l: [{a: 0}, {a: 1}]}", FAIL),
        ("{l: [{<(a): 1}], b: 2}", "{l: [{a: 0}]}", SKIP),
        ("{=(a): 1, z: {=(y): 1}, b: {<(c): 1}}", "{a: 0, b: {c: 0}}", FAIL),
        ("{a: 1, b: {<(c): 1}}", "{a: 0, b: {c: 0}}", SKIP),
        ("{b: {<(c): 1}, z: {X(d): 1}}", "{b: {c: 0}, z: {d: 1}}", FAIL),
        ("{=(a): {<(c): 1}, =(b): 1}", "{a: {c: 0}, b: 0}", SKIP),
        ("{=(a): {(c): 1}, =(b): 1}", "{a: {c: 0}, b: 0}", FAIL),
        ("{l: [{=(a): 1, <(b): 1}]}", "{l: [{a: 0, b: 0}, {a: 1, b: 1}]}", FAIL),
        ("{(a): 1, l: [{<(b): 1}]}", "{a: 0}", SKIP),
        ("{l: [[1], [2]]}", "{l: [[1], [2]]}", PASS),
        ("{l: [[1], [2]]}", "{l: [[1]]}", FAIL),
        ("{metadata: {labels: {'corp/*': '?*'}}}", "{metadata: {labels: {corp/a: x}}}", PASS),
        ("{metadata: {labels: {'corp/*': '?*'}}}", "{metadata: {labels: {other: x}}}", FAIL),
        ("{metadata: {labels: {'=(c*)': x}}}", "{metadata: {labels: {c1: x, c2: z}}}", FAIL),
        ("{metadata: {annotations: {'X(c*)': x}}}", "{metadata: {annotations: {c1: x}}}", FAIL),
        ("{data: {'X(c*)': x}}", "{data: {c1: x}}", PASS),
    ],
)
def test_anchors_pass_fail_or_skip(pattern, value, result):
    assert match(yaml(pattern), yaml(value)) is result


@pytest.mark.parametrize(
    ("pattern", "value", "path"),
    [
        ("{spec: {l: [{a: 1}]}}", "{spec: {l: [{a: 1}, {a: 2}]}}", "/spec/l/1/a/"),
        ("{spec: {a: {b: 1}}}", "{spec: {}}", "/spec/a/"),
        ("{spec: {a: '*'}}", "{spec: {}}", "/spec/"),
        ("{a: 1, b: {=(c): 1}}", "{a: 0, b: {c: 0}}", "/b/c/"),
    ],
)
def test_a_failure_has_kyvernos_path(pattern, value, path):
    assert mismatch(parse_pattern(yaml(pattern)), yaml(value), ()).path == path


def test_lists_may_nest_deeper_than_pythons_loops():
    pattern = value = {"a": 1}
    for _ in range(30):
        pattern, value = {"l": [pattern]}, {"l": [value]}
    assert match(pattern, value) is PASS


def some_pattern(dice, depth):
    if depth == 0 or dice.random() < 0.2:
        return dice.choice([None, True, 1, "*", "?*", "a", "!a", ">0", "0-1", "true | 2"])
    if dice.random() < 0.3:
        return [some_pattern(dice, depth - 1) for _ in range(dice.randint(0, 2))]
    forms = ["{}", "({})", "=({})", "=({})", "X({})", "^({})", "<({})"]
    return {
        dice.choice(forms).format(key): some_pattern(dice, depth - 1) for key in "abc"[: dice.randint(1, 3)]
    }


def shaped_like(dice, pattern):
    if isinstance(pattern, dict) and dice.random() < 0.95:
        return {
            key.strip("=X^<()"): shaped_like(dice, inner)
            for key, inner in pattern.items()
            if dice.random() < 0.8
        }
    if isinstance(pattern, list) and pattern:
        return [shaped_like(dice, pattern[0]) for _ in range(dice.randint(0, 3))]
    return dice.choice([None, True, False, 0, 1, 2, "", "a", "1", {}, []])


def test_code_and_walker_agree():
    dice, seen = random.Random(1), set()
    for _ in range(400):
        pattern = some_pattern(dice, 4)
        match = matcher_for(pattern)
        seen |= {match(shaped_like(dice, pattern)) for _ in range(15)}
    assert seen == {PASS, FAIL, SKIP}
