"""What the conformance suite leaves out: error texts, budgets, deep code, and Python's own habits."""

import pytest

from ostiary.lang.cel.compiler import compile_cel
from ostiary.lang.cel.environment import KYVERNO, PATCHES, Environment
from ostiary.lang.cel.values import Uint, to_json
from ostiary.model.errors import BudgetExceeded, EvalError
from ostiary.model.lookups import FactNeeded
from tests.support.cel import evaluate, scope_of, typed

DATA = {
    "o": {
        "t": True,
        "one": 1,
        "s": "abc",
        "nul": None,
        "list": [1, 2],
        "namespace": "shop",
        "x-y.z": 1,
        "__typename__": "kept",
        "__if__": "as written",
        "if": "unescaped",
    }
}


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("o.t == 1 || o.one == true || [o.t] == [1] || 1 in [o.t] || o.t in {1: 1}", False),
        ("{true: 'a', 1: 'b'}.map(k, k)", [True, 1]),
        ("{o.t: 'a', o.one: 'b'}.transformList(k, v, [k, v])", [[True, "a"], [1, "b"]]),
        ("o.missing || o.t", True),
        ("[dyn(1), {}, {'name': 'a', 'x': 1}, {'name': 'b'}, {'name': 'a'}].indexOf({'name': 'a'})", 4),
        ("[0, 1].exists(x, 1 / x == 1)", True),
        ("has(o.nul) && !has(o.nul.x) && !has(o.s.a) && !o.?nul.x.hasValue()", True),
        ("o.list.orValue([])", [1, 2]),
        ("o.?nul.orValue(1)", None),
        ("o.?s.orValue(o.missing)", "abc"),
        ("cel.bind(unused, o.missing, 1)", 1),
        ("cel.bind(x, o.list, cel.bind(x, x + x, x.size()) + x.size())", 6),
        ("o.list.map(o, o + .o.one)", [2, 3]),
        ("o.__namespace__ + o.__typename__ + o.__if__", "shopkeptas written"),
        ("has(o.x__dash__y__dot__z) && o.?x__dash__y__dot__z.hasValue()", True),
        ("'a\\n'.matches('^a$')", False),
        ("[string(1e6), string(123456.0), string(1e-5), string(0.1)]", ["1e+06", "123456", "1e-05", "0.1"]),
        ("[3, 1, 2].sort() + [1, 1.0, 2].distinct() + [[1], [[2]]].flatten(2)", [1, 2, 3, 1, 2, 1, 2]),
        ("['bb', 'a', 'cc'].sortBy(s, -s.size())", ["bb", "cc", "a"]),
        ("lists.range(4).slice(1, 3).reverse()", [2, 1]),
        ("[[1].first(), [].last()].unwrapOpt()", [1]),
        ("{'a': 1, 'b': 2}.transformMapEntry(k, v, v > 1, {v: k})", {2: "b"}),
        (
            "sets.contains([1, 2u], [2.0]) && sets.equivalent(['a', 'a'], ['a']) && !sets.intersects([1], [true])",
            True,
        ),
        ("regex.extract('a=1', '=(.)').value() + regex.extract('a', 'b').orValue('-')", "1-"),
        ("regex.extractAll('a1b22', r'\\d+')", ["1", "22"]),
        (r"regex.replace('é-a é-b é-c', r'(é)-(\w)', r'\2\\\1', 2)", "a\\é b\\é é-c"),
        ("math.sqrt(16) + math.round(0.49999999999999994)", 4.0),
        ("timestamp('0001-01-01T00:00:00Z').getFullYear('-01:00')", 0),
    ],
)
def test_values(source, value):
    assert typed(evaluate(source, DATA)) == typed(value)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("o.missing.x", "no such key: missing"),
        ("o.nul.x", "no such key: x"),
        ("o.a || o.b", "no such key: a"),
        ("o.list[2]", "index out of bounds: 2"),
        ("o.list[-1]", "index out of bounds: -1"),
        ("has(o.list.a)", "unsupported index type 'string' in list"),
        ("o.one + 1.0", "no such overload"),
        ("o.t > 0", "no such overload"),
        ("o.one && true", "no such overload"),
        ("'a' in o.s", "no such overload"),
        ("o.one.size()", "no such overload: size"),
        ("o.one.charAt(0)", "no such overload: charAt(int, int)"),
        ("o.s.all(c, true)", "got 'types.String', expected iterable type"),
        ("o.one / 0", "division by zero"),
        ("9223372036854775807 + o.one", "integer overflow"),
        ("int('1_0')", "type conversion error from 'string' to 'int'"),
        ("double(' 1')", "type conversion error from 'string' to 'double'"),
        ("o.?missing.value()", "optional.none() dereference"),
        ("[1, o.s].sort()", "list elements must have the same type"),
        ("timestamp(0).getHours('../../etc/passwd')", "unknown time zone ../../etc/passwd"),
    ],
)
def test_errors_are_worded_as_cel_go_words_them(source, message):
    with pytest.raises(EvalError) as caught:
        evaluate(source, DATA)
    assert str(caught.value).partition(", in `")[0] == message


def doubling(start, step):
    return f"cel.bind(x, {start}, " + f"cel.bind(x, {step}, " * 40 + "x" + ")" * 41


@pytest.mark.parametrize(
    "source",
    [
        pytest.param("n.all(a, n.all(b, a + b >= 0))", id="nested loops"),
        pytest.param("[1, 2, 3, 4].all(x, " * 14 + "true" + ")" * 14, id="short loops, deeply nested"),
        pytest.param("n.all(a, a in n)", id="searches in a loop"),
        pytest.param("n.map(a, text + 'x') == []", id="copies in a loop"),
        pytest.param("lists.range(9223372036854775807) == []", id="a range"),
        pytest.param("text.replace('', text) == ''", id="a replacement"),
        pytest.param("n.map(a, text).join() == ''", id="a join"),
        pytest.param(doubling("text", "x + x") + " == ''", id="a doubled string"),
        pytest.param(doubling("n", "x + x") + " == []", id="a doubled list"),
        pytest.param(doubling("n", "[x, x]") + ".flatten(99) == []", id="shared parts, flattened"),
        pytest.param(f"'%s'.format([{doubling('text', '[x, x]')}]) == ''", id="shared parts, formatted"),
        pytest.param(doubling("n", "[x, x]") + " == " + doubling("n", "[x, x]"), id="shared parts, compared"),
    ],
)
def test_runaway_cost_ends_the_rule_and_no_operator_absorbs_it(source):
    scope = scope_of({"n": list(range(2000)), "text": "a" * 100_000})
    scope.context.budget = 50_000
    with pytest.raises(BudgetExceeded):
        compile_cel(f"{source} || true", Environment(frozenset({"n", "text"}))).run(scope)


def test_a_large_honest_loop_is_within_the_budget():
    items = [{"name": f"c{number}"} for number in range(50_000)]
    assert evaluate("items.all(c, has(c.name) && c.name.startsWith('c'))", {"items": items}) is True


@pytest.mark.parametrize(
    ("source", "value"),
    [
        pytest.param("[o.one].all(x, " * 70 + "x == 1" + ")" * 70, True, id="loops"),
        pytest.param("[o.one].map(x, " * 140 + "x" + ")" * 140 + " != []", True, id="maps"),
        pytest.param("o.one" + " + o.one" * 140, 141, id="sums"),
        pytest.param("o.one == 0 ? 0 : " * 140 + "1", 1, id="conditionals"),
        pytest.param(" || ".join(["o.list.exists(x, x == 0)"] * 500), False, id="alternatives"),
    ],
)
def test_deep_expressions_run(source, value):
    assert evaluate(source, DATA) == value


def test_a_lookup_is_neither_absorbed_nor_made_for_an_unused_name():
    get = "resource.Get('v1', 'secrets', 'a', 'b')"
    with pytest.raises(FactNeeded):
        evaluate(f"has({get}.data) || true", libraries=KYVERNO)
    assert evaluate(f"cel.bind(secret, {get}, o.t || has(secret.data))", DATA, KYVERNO) is True


@pytest.mark.parametrize(
    ("source", "reads"),
    [
        ("object.a + variables.a.b", {"object", "variables.a"}),
        ("variables.?a.hasValue() || variables['b']", {"variables.a", "variables.b"}),
        ("[1].all(object, object > 0) && 'request' == 'variables.a'", set()),
        ("[1].all(object, .object.a)", {"object"}),
    ],
)
def test_reads_names_exactly_the_scope_names_used(source, reads):
    names = frozenset({"object", "request", "variables.a", "variables.b"})
    assert compile_cel(source, Environment(names)).reads == reads


def test_policy_text_stays_text():
    text = "'); __import__('os') #"
    assert evaluate(f'{{"{text}": o.s}}["{text}"] + {{"__class__": o.s}}.__class__', DATA) == "abcabc"


def test_objects_and_patches_are_plain_maps():
    source = "Object{spec: Object.spec{?a: o.?missing, __namespace__: jsonpatch.escapeKey('a/~b')}}"
    assert evaluate(source, DATA, PATCHES) == {"spec": {"namespace": "a~1~0b"}}


def test_values_become_the_json_that_go_would_write():
    value = evaluate(
        "[1u, 3.0, 0.5, b'a', duration('1m'), timestamp(0), optional.of({'a': optional.none()})]"
    )
    assert typed(to_json(value)) == typed([1, 3, 0.5, "YQ==", "60s", "1970-01-01T00:00:00Z", {"a": None}])


@pytest.mark.parametrize("value", [{Uint(1): 1}, [float("nan")], evaluate("quantity('1')")])
def test_a_value_with_no_json_form_is_an_error(value):
    with pytest.raises(EvalError):
        to_json(value)
