"""What is refused at load, what the message says, and where its caret points."""

import pytest

from ostiary.lang.cel.compiler import compile_cel
from ostiary.lang.cel.environment import KYVERNO, PATCHES, Environment
from ostiary.model.errors import SourceError

ENVIRONMENT = Environment(frozenset({"object", "variables.replicas"}), KYVERNO + PATCHES)


def refusal(source, environment=ENVIRONMENT, **options):
    with pytest.raises(SourceError) as caught:
        compile_cel(source, environment, **options)
    return caught.value


# In each source, § marks the place of the caret.
@pytest.mark.parametrize(
    ("marked", "problem"),
    [
        ("object.a §= 1", "unexpected '='; compare with =="),
        ("object.a §and object.b", "write &&"),
        ("size(object.a§", "ends early; a ')' is missing"),
        ("object.a == §'open", "this string is not closed"),
        ("§", "the expression is empty"),
        ("§namespace == 'a'", "'namespace' is a reserved word"),
        (r"object.a.matches(§'a\.b')", "double the backslash, or use a raw string"),
        (r"§'\ud800'", "is not a Unicode character"),
        ("§9223372036854775808", "does not fit in 64 bits"),
        ("§objet.spec", "undeclared reference to 'objet'; did you mean \"object\"?"),
        ("§variables.replica > 1", 'did you mean "variables.replicas"?'),
        ("§replicas > 1", 'did you mean "variables.replicas"?'),
        ("§variables.later", "only those defined before it"),
        ("object.a.all(x, x) && §x", "undeclared reference to 'x'"),
        ("object.a.§startswith('x')", 'did you mean "startsWith"?'),
        ("object.a.§length()", 'did you mean "size"?'),
        ("resource.§Gett('v1')", 'did you mean "resource.'),
        ("§resorce.fetch('v1')", "undeclared reference to 'resorce'"),
        ("§contains(object.a, 'x')", "it is a method: write x.contains(...)"),
        ("object.a.§quantity()", "it is not a method: write quantity(x)"),
        ("object.a.§split()", "split takes 1 or 2 arguments, not 0"),
        ("math.§greatest()", "takes at least 1 argument, not 0"),
        ("object.a.§all(x)", "all takes 2 or 3 arguments, not 1"),
        ("object.a.all(§x.y, true)", "expected the name of a new variable"),
        ("object.a.all(x, §x, true)", "duplicate variable name: x"),
        ("§has(object['a'])", "has takes one field"),
        ("object.a.matches(§'(')", "error parsing regexp"),
        ("object.a.findAll(§'a' + '(?=b)')", "error parsing regexp"),
        ("duration(§'7d')", "type conversion error"),
        ("§'%q'.format([object.a])", "unrecognized formatting clause"),
        ("'n: ' §+ size(object.a)", "'+' applied to '(string, int)'; convert with string(...)"),
        ("size(object.a) §== '1'", "'==' applied to '(int, string)'"),
        ("size(object.a) §< '1'", "'<' applied to '(int, string)'"),
        ("object.a && §size(object.b)", "expected bool, but this is int"),
        ("object.a.all(x, §x + 'a')", "expected bool, but this is string"),
        ("'abc'.§a", "type 'string' does not support field selection"),
        ("quantity(object.a) §> quantity('1')", "applied to '(kubernetes.Quantity, kubernetes.Quantity)'"),
        ("[?§1]", "expected optional_type, but this is int"),
        ("JSONPatch{§paht: '/a'}", "JSONPatch has no field 'paht'; did you mean \"path\"?"),
    ],
)
def test_a_fault_is_named_and_pointed_at(marked, problem):
    error = refusal(marked.replace("§", ""))
    assert problem in error.problem
    assert error.offset == marked.index("§")


def test_the_caret_is_drawn_under_the_faulty_line():
    assert str(refusal("object.a &&\n  objet.b")).endswith("|   objet.b\n|   ^")


@pytest.mark.parametrize("value", ['object{"name": "a"}', 'Object{"name": "a"}', 'object{name: "a"}'])
def test_a_miswritten_object_shows_forms_that_compile(value):
    problem = refusal(f"[JSONPatch{{op: 'add', path: '/a', value: {value}}}]").problem
    forms = [line.strip() for line in problem.splitlines() if line.startswith("  ")]
    assert len(forms) == 2
    for form in forms:
        compile_cel(form, ENVIRONMENT, gives=("map",))


def test_objects_and_kyvernos_functions_need_their_libraries():
    plain = Environment(frozenset({"object"}))
    assert "only a mutation can build objects" in refusal("Object{}", plain).problem
    assert "undeclared reference" in refusal("image('a')", plain).problem


def test_a_result_of_an_evidently_wrong_type_is_refused():
    assert refusal("size(object)", gives=("bool",)).problem == "the expression must give bool, but gives int"
    assert compile_cel("object.a", ENVIRONMENT, gives=("bool",)).reads == {"object"}


@pytest.mark.parametrize(
    ("source", "problem"),
    [
        pytest.param("1" + " " * 100_000, "the limit is 100,000", id="length"),
        pytest.param("!" * 99_000 + "true", "nests more than 150 deep", id="negations"),
        pytest.param("[" * 49_000 + "]" * 49_000, "nests more than 150 deep", id="lists"),
        pytest.param("object" + ".a" * 49_000, "nests more than 150 deep", id="fields"),
        pytest.param("object" + ".size()" * 14_000, "nests more than 150 deep", id="calls"),
        pytest.param("object.all(x, " * 200 + "x" + ")" * 200, "nests more than 150 deep", id="macros"),
        pytest.param("'" + "\\'" * 49_000, "not closed", id="open string"),
        pytest.param("'''" + "\\\\" * 49_000, "not closed", id="open long string"),
        pytest.param("9" * 99_000, "does not fit", id="digits"),
        pytest.param("'\ud800'", "not valid Unicode", id="lone surrogate"),
    ],
)
def test_a_monstrous_expression_is_refused(source, problem):
    assert problem in refusal(source).problem
