import random
from functools import partial

import pytest

from ostiary.lang.jmespath import tree
from ostiary.lang.jmespath.authored import mark_authored
from ostiary.lang.jmespath.compiler import compile_jmespath, compile_node
from ostiary.lang.jmespath.interpreter import interpret
from ostiary.lang.jmespath.templates import parse_template
from ostiary.model.errors import BudgetExceeded, EvalError, SourceError
from ostiary.model.values import equal
from tests.support.classic_policies import scope_of

NAMES = {"n": 2, "key": "b", "map": {"b": "x", "it's": 1}, "quote": "it's", "inner": "{{ n }}", "none": None}


def compile_template(template):
    return compile_node(parse_template(template))


def authored_scope(**names):
    scope = scope_of(**NAMES | names)
    mark_authored(scope.context, NAMES | names)
    return scope


def fill(template, **names):
    value = compile_template(template)(authored_scope(**names))
    assert equal(value, interpret(parse_template(template), authored_scope(**names)))
    return value


@pytest.mark.parametrize(
    ("template", "value"),
    [
        pytest.param("{{ n }}", 2, id="a lone variable keeps its type"),
        pytest.param(
            "{{n}} {{ map }} {{ none }}", '2 {"b":"x","it\'s":1} null', id="others are JSON in text"
        ),
        pytest.param({"k-{{ key }}": ["{{ n }}"]}, {"k-b": [2]}, id="keys and depth"),
        pytest.param("{{ map.{{ key }} }}", "x", id="nested into syntax"),
        pytest.param('{{ map."{{ quote }}" }}', 1, id="nested into a key"),
        pytest.param("{{ length('{{ quote }}') }}", 4, id="a quote in a value stays text"),
        pytest.param("{{ multiply(`{{ n }}`, `3`) }}", 6, id="nested into a literal"),
        pytest.param("{{ none || `{}` }}", {}, id="braces within"),
        pytest.param(r'{{ `"\ud83d\ude00"` }}', "\U0001f600", id="a whole surrogate pair"),
        pytest.param("a {{ inner }}", "a 2", id="a value's own variables"),
        pytest.param("a {{- inner }}", "a {{ n }}", id="shallow"),
        pytest.param("{{ inner }}", "{{ n }}", id="a lone variable is shallow"),
        pytest.param(r"\{{ n }} {{ n }}", "{{ n }} 2", id="escaped"),
        pytest.param(r"\{{ a.{{ key }} }}", "{{ a.b }}", id="escaped around another"),
        pytest.param("{{ map.absent || 'd' }}", "d", id="a default"),
        pytest.param("{{ map.absent || absent }}", None, id="or never misses"),
        pytest.param("{{ map.absent.keys(@) || 'd' }}", "d", id="a missing key ends the path"),
        pytest.param("{{ map.absent[].x }}", None, id="flatten forgives a missing key"),
        pytest.param("{{ keys(none)[?@] }}", None, id="a filter forgives an error"),
        pytest.param("{{ to_string(map.absent) }}", "null", id="a missing argument is null"),
        pytest.param("{{ none.x }}", None, id="null has no keys to miss"),
        pytest.param("{{ 'a' < 'b' }}", None, id="only numbers are ordered"),
    ],
)
def test_variables_are_substituted(template, value):
    assert equal(fill(template), value)


@pytest.mark.parametrize(
    "source",
    [
        *("absent", "map.absent", "map.absent[0].x", "(map.absent).x", "map.absent.[x]", "map.absent.{x: x}"),
        *("map.absent.type(@)", "n && map.absent", "(n && map.absent).type(@)", "(none || map).absent"),
    ],
)
def test_a_missing_key_is_an_error(source):
    with pytest.raises(EvalError, match='Unknown key "absent" in path'):
        fill(f"{{{{ {source} }}}}")


@pytest.mark.parametrize(
    "source",
    [
        *("map.absent[*].x", "map.absent[0:1]", "map.absent[?x]", "map.absent.*", "map.absent && n"),
        *("map.absent | x", "map | absent", "@ | absent", "request | absent", "absent | [0]"),
    ],
)
def test_a_missing_key_is_null_to_a_projection_or_a_pipe(source):
    assert fill(f"{{{{ {source} }}}}") is None
    assert fill(f"{{{{ {source} | not_null(@, 'unset') }}}}") == "unset"


def test_on_delete_a_variable_reads_the_old_object():
    scope = scope_of({"kind": "Pod"}, "DELETE")
    assert compile_template("{{ request.object.kind }}")(scope) == "Pod"
    assert compile_jmespath("request.object.kind").run(scope) is None


@pytest.mark.parametrize(
    ("template", "problem"),
    [
        ("{{ a.[ }}", "incomplete"),
        ("{{ to_uper(a) }}", 'did you mean "to_upper"'),
        ("{{ split(a) }}", "takes 2 arguments, not 1"),
        ("{{ a-b }}", "invalid JMESPath"),
        ("{{ " + "!" * 5000 + "a }}", "nested too deeply"),
        (r'{{ `["\ud800"]` }}', "half of a surrogate pair"),
        (r'{{ map."\udc00" }}', "half of a surrogate pair"),
    ],
    ids=["incomplete", "unknown function", "arity", "hyphen", "depth", "bad literal", "bad key"],
)
def test_a_bad_expression_does_not_compile(template, problem):
    with pytest.raises(SourceError, match=problem):
        compile_template(template)


@pytest.mark.parametrize(
    "text",
    [
        pytest.param("n" + " | [@, @]" * 40 + " | to_string(@)", id="doubling a list"),
        pytest.param("quote" + " | join(@, split(@, ''))" * 9, id="squaring a string"),
        pytest.param("random('(a{1000}){1000}')" + " && random('((a*)*)*b{999}')" * 70, id="random text"),
    ],
)
def test_an_expression_built_at_run_time_is_bounded(text):
    with pytest.raises((BudgetExceeded, EvalError)):
        compile_template("{{ {{ text }} }}")(authored_scope(text=text))


def test_a_value_that_holds_itself_is_an_error():
    with pytest.raises(EvalError, match="nested more than"):
        fill("a {{ again }}", again="{{ again }}")


def test_a_compiled_projection_pays_for_its_items():
    with pytest.raises(BudgetExceeded):
        compile_jmespath("rows[*][*].a").run(scope_of(rows=[[{}] * 2000] * 2000))


def test_the_names_that_a_template_reads():
    assert tree.names_read(parse_template("{{ request.object.kind }} {{ map.absent }}")) == {"request", "map"}
    assert tree.names_read(parse_template("{{ {{ key }} }}")) is None


SHAPES = [
    *("{}.a", "{}.b.a", "{}[0]", "{}[-1]", "{}[1:]", "{}[]", "{}[*].a", "{}.*", "{}[].b[]", "!{}", "({})"),
    *("{}[?{}]", "{} | {}", "{} || {}", "{} && {}", "{} == {}", "{} < {}", "[{}, {}]", "{}.[a, b][]"),
    *("{{ x: {} }}", "length({})", "{}.keys(@)", "to_array({})", "contains({}, {})", "map(&{}, {})"),
]


def some_value(dice, depth):
    if depth == 0 or dice.random() < 0.25:
        return dice.choice([None, True, False, 0, 1, 1.5, "", "a"])
    if dice.random() < 0.5:
        return [some_value(dice, depth - 1) for _ in range(dice.randint(0, 3))]
    return {key: some_value(dice, depth - 1) for key in "ab" if dice.random() < 0.7}


def some_expression(dice, depth):
    if depth == 0 or dice.random() < 0.15:
        return dice.choice(["a", "a", "b", "b", "c", "`1`", "'a'", "`true`", "`null`"])
    return dice.choice(SHAPES).format(some_expression(dice, depth - 1), some_expression(dice, depth - 1))


def outcome(run, names):
    try:
        return [run(scope_of(**names))]
    except EvalError as error:
        return str(error)


def test_code_and_interpreter_agree():
    dice = random.Random(1)
    for _ in range(600):
        template = f"{{{{ {some_expression(dice, 3)} }}}}"
        code, walk = compile_template(template), partial(interpret, parse_template(template))
        for _ in range(8):
            names = {key: some_value(dice, 3) for key in "ab"}
            assert equal(outcome(code, names), outcome(walk, names)), (template, names)
