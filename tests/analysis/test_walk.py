from ostiary.analysis.walk import cel_nodes, find, walk
from ostiary.ir.bindings import Binding
from ostiary.ir.expressions import Cel, Constant
from ostiary.model.errors import Origin
from tests.analysis.rules import cel


def test_expressions_are_found_with_their_fields():
    found = {each.source: each.origin.path for each in find(cel("variables.a", a="true"), Cel)}
    assert found == {"variables.a": "spec.validations[0].expression", "true": "spec.variables[0].expression"}


def test_a_node_without_an_origin_has_the_nearest_one():
    origin = Origin("policy.yaml", 3, "Policy p", "spec")
    binding = Binding("a", Constant([1]), origin)
    assert list(walk({"key": (binding,)})) == [(binding, origin), (Constant([1]), origin)]


def test_syntax_comes_in_the_order_of_the_text():
    kinds = [type(node).__name__ for node, _ in cel_nodes(cel("object.a == 1"))]
    assert kinds == ["Operation", "Select", "Name", "Literal"]
