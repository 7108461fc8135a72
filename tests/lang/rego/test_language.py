"""Rego's semantics, case by case from the language reference."""

import textwrap

import pytest

from ostiary.lang.rego.values import UNDEFINED, show
from ostiary.model.errors import BudgetExceeded, EvalError, SourceError
from tests.support.rego import evaluate

INPUT = {
    "sites": [
        {"name": "prod", "servers": [{"name": "web-0", "port": 80}, {"name": "db-0", "port": 5432}]},
        {"name": "dev", "servers": [{"name": "web-1", "port": 80}]},
    ],
    "labels": {"b": "2", "a": "1"},
    "off": False,
    "nothing": None,
}


def result(rules, *libraries, data=None):
    value = evaluate(textwrap.dedent(rules), *libraries, given=INPUT, data=data)
    return "undefined" if value is UNDEFINED else show(value)


CASES = {
    "a missing field is undefined": ("p := input.missing", "undefined"),
    "false is a value": ("p := input.off", "false"),
    "a false line fails the body": ("p { input.off }", "undefined"),
    "null holds": ("p { input.nothing }", "true"),
    "assigning false holds": ("p { x := input.off; x == false }", "true"),
    "not of undefined": ("p { not input.missing }", "true"),
    "not of an undefined comparison": ("p { not input.missing == 1 }", "true"),
    "inequality with undefined": ("p { input.missing != 1 }", "undefined"),
    "not of a call on undefined": ("p { not is_string(input.missing) }", "undefined"),
    "not of a failing built-in": ("p { not startswith(1, 2) }", "true"),
    "not of an undefined function": ("f(x) { x > 1 }\np { not f(0) }", "true"),
    "a built-in's error is undefined": ("p := 1 / 0", "undefined"),
    "true is not one": ("p := [1 == true, count({1, true, 1.0}), {1: 2} == {true: 2}]", "[false, 2, false]"),
    "types are ordered": (
        'p := sort([{1}, {"a": 1}, [1], "a", 1, true, null])',
        '[null, true, 1, "a", [1], {"a": 1}, {1}]',
    ),
    "precedence": ("p := [1 + 2 * 3 - 4 % 3, 2 -1, 1 + 1 == 2, 1 in [1] in [true]]", "[6, 1, true, true]"),
    "decimal arithmetic": (
        "p := [0.1 + 0.2, 7 / 2, 1.5 * 2, -7 % 2, 1e21 + 1]",
        "[0.3, 3.5, 3, -1, 1000000000000000000001]",
    ),
    "set operators": (
        "p := [({1, 2} | {3}), {1, 2} & {2}, {1, 2} - {2}, set()]",
        "[{1, 2, 3}, {2}, {1}, set()]",
    ),
    "a union as an item": ("p := [{1} | {2}, 3]", "[{1, 2}, 3]"),
    "raw strings": ('p := [`a\\b`, "\\u00e9\\n"]', '["a\\\\b", "é\\n"]'),
    "default": ("default p := 1\np := 2 if input.off", "1"),
    "default function": ("default f(_) := 0\nf(x) := x if x > 0\np := [f(2), f(-2)]", "[2, 0]"),
    "else": ("p := 1 if input.off else := 2 if input.missing else := 3", "3"),
    "v0 else": ("f(x) = 1 { x > 5 } else = 2 { x > 1 }\np = [f(9), f(2)]", "[1, 2]"),
    "else after an undefined value": ("p := input.missing if true else := 2", "2"),
    "several bodies": ("p[x] { x := 1 } { x := 2 }", "{1, 2}"),
    "a v0 set": ("p[name] { name := input.sites[_].servers[_].name }", '{"db-0", "web-0", "web-1"}'),
    "a v1 set": ("p contains site.name if some site in input.sites", '{"dev", "prod"}'),
    "an empty set": ("p[x] { x := input.missing }", "set()"),
    "with if, brackets make an object": ('p[x] if x := "a"', '{"a": true}'),
    "a partial object": ("p[s.name] := count(s.servers) if some s in input.sites", '{"dev": 1, "prod": 2}'),
    "a reference head": (
        'q.a.b := 1\nq.c[k] := 2 if k := "x"\nq.d[k] := 1 if k := input.no\np := q',
        '{"a": {"b": 1}, "c": {"x": 2}, "d": {}}',
    ),
    "sets under variable keys": (
        "p[v.port] contains v.name if v := input.sites[_].servers[_]",
        '{80: {"web-0", "web-1"}, 5432: {"db-0"}}',
    ),
    "constant and variable keys together": ('p.a := 1\np[k] := 2 if k := "b"', '{"a": 1, "b": 2}'),
    "a pattern as a set's key": (
        'q[{"k": 1, "v": "a"}]\nq[{"k": 2, "v": "b"}]\np[v] { q[{"k": 2, "v": v}] }',
        '{"b"}',
    ),
    "function patterns": ('f([a, _], "x") := a\nf(_, "y") := 0\np := [f([1, 2], "x"), f(5, "y")]', "[1, 0]"),
    "a repeated parameter": ("f(x, x) := 1\np := [[v | v := f(1, 1)], [v | v := f(1, 2)]]", "[[1], []]"),
    "an output argument": ("f(x) = y { y := x + 1 }\np = z { f(1, y); plus(y, 1, z) }", "3"),
    "a function with no arguments": ("f() := 1\np := [f(), f]", "[1, 1]"),
    "unification both ways": ('p = [x, y] { [x, "b"] = ["a", y] }', '["a", "b"]'),
    "unification across parts": ("p = x { [x, y] = [y, 1] }", "1"),
    "object patterns need every key": ('p { {"a": x} = input.labels }', "undefined"),
    "destructuring": ('p := b if { {"a": _, "b": b} := input.labels }', '"2"'),
    "lines are reordered": ("p = z { z = y + 1; y > 0; y = x; x = 1 }", "2"),
    "a closure waits for the outer variable": ("p = c { c = [1 | input.sites[i]]; i = 1 }", "[1]"),
    "negation waits too": ("p[i] { not input.sites[i].servers[1]; input.sites[i] }", "{1}"),
    "a shared index joins": (
        'p[i] { input.sites[i].servers[j].port == 80; input.sites[i].servers[j].name == "web-1" }',
        "{1}",
    ),
    "objects iterate in order": ("p := [k | input.labels[k]]", '["a", "b"]'),
    "comprehensions": ('p := [{x | some x in [1, 1]}, {v: k | some k, v in ["a"]}]', '[{1}, {"a": 0}]'),
    "a comprehension's own variable": ("p := [x, y] if { x := 1; y := [x | x := 2] }", "[1, [2]]"),
    "a variable may hide a rule": ("q := 1\np := q if q := 2", "2"),
    "some may hide a rule": ("i := 5\np[i] { some i; input.sites[i] }", "{0, 1}"),
    "membership": (
        'p := ["1" in input.labels, ("a", "1" in input.labels), 1 in "1", (0, 1 in {1})]',
        "[true, true, false, false]",
    ),
    "not in": ('p if not "x" in {"a"}', "true"),
    "some with a pattern": ('p contains x if some {"a": x} in [{"a": 1}, {"b": 2}]', "{1}"),
    "every": ("p if every s in input.sites { some v in s.servers; v.port == 80 }", "true"),
    "every fails on one": ("p if every i, s in input.sites { s.servers[1]; i >= 0 }", "undefined"),
    "every of nothing": ("p if every x in [] { false }", "true"),
    "every of undefined": ("p if every x in input.missing { true }", "undefined"),
    "every of a scalar": ("p if every x in input.off { true }", "undefined"),
    "with input": (
        'q := input.a.b\np := [x, y] if { x := q with input.a.b as 1; y := q with input as {"a": {"b": 2}} }',
        "[1, 2]",
    ),
    "with a rule": ("q := 1\nr := q + 1\np := [a, r] if a := r with q as 5", "[6, 2]"),
    "with data": ("p := x if x := data.cfg.n with data.cfg.n as 3", "3"),
    "with a function": (
        "q := count([1])\ng(x) := count(x) + 1\n"
        "p := [a, b] if { a := q with count as 7; b := q with count as g }",
        "[7, 2]",
    ),
    "not walk": (
        'p[x] { x := [1, 2][_]; not walk({"a": [1]}, [["a", 0], x]) }',
        "{2}",
    ),
    "walk": ('p[path] { walk(input.sites[1], [path, "web-1"]) }', '{["servers", 0, "name"]}'),
    "a reference into a call": ('p := split("a/b", "/")[1]', '"b"'),
    "a negative index": ("p := [1][-1]", "undefined"),
    "keywords as v0 names": ('p = [in, contains("ab", "a"), input.labels.with] { in := 1 } else = 0', "0"),
    "a brace after if may open a term": ("p if {1} == {1}", "true"),
    "imports of input": ("import input.labels as l\nimport rego.v1\np := l.a", '"1"'),
    "a line that starts with a bracket": ("p := a if {\n  x := [1]\n  [a] := x\n}", "1"),
    "a later item binds an earlier one": ("p[x] { x := [k, input.labels[k]] }", '{["a", "1"], ["b", "2"]}'),
    "a later operand binds an earlier one": ("p[k] { k != input.labels[k] }", '{"a", "b"}'),
    "a head's value binds its key": ("p[k] = input.labels[k]", '{"a": "1", "b": "2"}'),
    "so does a comprehension's": ("p := {k: input.labels[k] | true}", '{"a": "1", "b": "2"}'),
    "a reference into parentheses": ("p[x] { x := ({1} | {2})[_] }", "{1, 2}"),
    "a space in a head": ("p [x] { x := 1 }", "{1}"),
    "a minus sign": ("p := -count([1]) * 3 + 1", "-2"),
    "a repeated key": ('p := {"a": 1, "a": 2}', '{"a": 2}'),
    "quotients stay exact": ("p := [1 / 3 * 3 == 1, 2 / 3 * 3, 0.00001]", "[true, 2, 0.00001]"),
    "template strings": (
        'p := $"{input.labels.a} {input.missing} {[null]} {{1}}"',
        '"1 <undefined> [null] {1}"',
    ),
    "escapes in them": (r'p := [$"\{a} \"\\", $`\n\{{1 + 1}`, $""]', r'["{a} \"\\", "\\n{2", ""]'),
    "templates in templates": ('p := $"{concat("}", [$"{1}", "b"])}"', '"1}b"'),
    "a template waits for its variable": ('p = x { x = $"{y}"; y = 1 }', '"1"'),
    "the new not takes in arguments": (
        "import future.keywords.not\np if not count(input.missing) > 0",
        "true",
    ),
    "the new not takes a body": (
        "import future.keywords.not\n"
        'p contains n if { some n in ["dev", "z"]; not { some s in input.sites; s.name == n } }',
        '{"z"}',
    ),
    "print": ('p { print("seen", input.missing) }', "true"),
    "policy text stays text": ('p := {"__class__": "\\"); import os #"}.__class__', '"\\"); import os #"'),
}


@pytest.mark.parametrize(("rules", "expected"), CASES.values(), ids=CASES)
def test_evaluation(rules, expected):
    assert result(rules) == expected


def test_libraries_are_reached_by_import_or_by_path():
    library = "package lib.text\nloud(x) := upper(x)\nmark := `!`"
    imports = "import data.lib.text\nimport data.lib.text.loud\n"
    rules = imports + "p := [loud(`a`), text.mark, data.lib.text.loud(`b`), text]"
    assert result(rules, library) == '["A", "!", "B", {"mark": "!"}]'


def test_a_replaced_package_hides_its_rules_but_not_its_functions():
    library = "package lib.x\na := 1\nb := 2\nf(x) := a + x"
    rules = "import data.lib.x\nq := [x, x.f(1)]\np := [found, q] if found := q with x as {`a`: 5}"
    assert result(rules, library) == '[[{"a": 5}, 6], [{"a": 1, "b": 2}, 2]]'


def test_base_data_is_read_beside_rules():
    assert result("p[name] { data.inventory[name] }", data={"inventory": {"a": 1}}) == '{"a"}'


@pytest.mark.parametrize(
    "rules",
    [
        pytest.param("p := 1\np := 2", id="complete rule"),
        pytest.param('p := $"{input.sites[_].name}"', id="template string"),
        pytest.param("p := input.sites[_].name", id="two solutions"),
        pytest.param("f(_) := 1\nf(_) := true\np { not f(1) }", id="function under not"),
        pytest.param("p[k] := s.name if { k := 1; some s in input.sites }", id="partial object"),
        pytest.param("p := {1: s | some s in input.sites}", id="object comprehension"),
    ],
)
def test_conflicting_values_are_an_error(rules):
    with pytest.raises(EvalError, match="eval_conflict_error"):
        result(rules)


@pytest.mark.parametrize(
    ("rules", "problem"),
    [
        ("p { x > 1 }", "var x is unsafe"),
        ("p[x] { true }", "var x is unsafe"),
        ("p { not input.a[i] }", "var i is unsafe"),
        ("p { x = y }", "is unsafe"),
        ("p { x := 1; x := 2 }", "var x is assigned above"),
        ("p { q }\nq { p }", "data.t.p -> data.t.q -> data.t.p"),
        ("p := 1\nunused { opa.runtime() }", "opa.runtime is not defined, or is not a supported built-in"),
        ('p := startwith("a", "b")', 'did you mean "startswith"'),
        ("p := count(1, 2)", r"count takes 1 argument\(s\), not 2"),
        ("f(x) := x\np := f", "is a function; call it"),
        ("p := 1\np[x] { x := 1 }", "conflicting rules data.t.p"),
        ("default p := 1\ndefault p := 2", "multiple default rules"),
        ("p { input.a := 1 }", "only a variable or a pattern can be assigned"),
        ('p := "a\\d"', "bad escape"),
        ("p { true", "not the end"),
        ('p := $"a {1} b', "has no end"),
        ('p := $"{y}"', "var y is unsafe"),
        ("import future.keywords.xor\np := 1", "keyword xor is not supported"),
        ("q := {}\np { true with q.a as 1 }", "cannot replace a part of the rule"),
        ("p { true with data.t as {} }", "is recursive"),
        pytest.param("p := " + "-" * 500 + "x", "nested over 40 deep", id="signs"),
        pytest.param("p := " + "[" * 35 + "x" + ", 1]" * 35, "var x is unsafe", id="nested reordering"),
        ("p { 1 2 }", r'not "2"\n\| p { 1 2 }\n\|       \^'),
        ("q := 1", 'no rule named "p"'),
        pytest.param("p := " + "[" * 500, "nested over 40 deep", id="nesting"),
        pytest.param("p := " + "[x | " * 35 + "?", "unexpected", id="nested retries"),
        pytest.param("p := " + "[x | " * 19 + ")", "expected", id="nested retries in the parser"),
        pytest.param("p { input" + "[_]" * 30 + " }", "iterates in over 18 places", id="loops"),
    ],
)
def test_faults_are_found_at_load(rules, problem):
    with pytest.raises(SourceError, match=problem):
        result(rules)


DOUBLING = "f0(x) := x\n" + "".join(f"f{n + 1}(x) := f{n}(x) + f{n}(x)\n" for n in range(40))


@pytest.mark.parametrize(
    "rules",
    [
        pytest.param("r := numbers.range(1, 2000)\np { r[_] + r[_] < 0 }", id="loops"),
        pytest.param("p { not numbers.range(1, 1000000000000) }", id="under not"),
        pytest.param(DOUBLING + "p := f40(1)", id="calls"),
        pytest.param(
            "g(x) := concat(x, [x, x, x, x, x, x])\np := " + "g(" * 30 + "`a`" + ")" * 30, id="strings"
        ),
        pytest.param("g(x) := x * x\np := " + "g(" * 35 + "9" + ")" * 35, id="numbers"),
    ],
)
def test_a_runaway_rule_is_stopped_by_its_budget(rules):
    with pytest.raises(BudgetExceeded):
        result(rules)
