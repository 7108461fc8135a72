import pytest

from tests.dialects.gatekeeper.test_constraints import ALWAYS, PODS, PROD, SCHEMA, constraint, template, thing
from tests.support.command import ostiary, write

SOME, NONE = {"violations": "yes"}, {"violations": "no"}
CONFLICT = 'violation[{"msg": "no"}] { x }\nx = 1\nx = 2'


@pytest.fixture
def verify(tmp_path):
    def run(rules, *assertions, subject=None, inventory=(), test=(), **spec):
        write(tmp_path / "template.yaml", template(rules, SCHEMA))
        write(tmp_path / "constraint.yaml", constraint(**spec))
        write(tmp_path / "object.yaml", subject or thing())
        files = [write(tmp_path / "inventory.yaml", *inventory).name] if inventory else []
        case = {"object": "object.yaml", "inventory": files, "assertions": list(assertions)}
        whole = {"template": "template.yaml", "constraint": "constraint.yaml", "cases": [case]} | dict(test)
        suite = {"apiVersion": "test.gatekeeper.sh/v1alpha1", "kind": "Suite", "tests": [whole]}
        return ostiary("test", write(tmp_path / "suite.yaml", suite))

    return run


def review(**request):
    return {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}


def test_violations_that_differ_only_in_details_count_apart(verify):
    rules = 'violation[{"msg": "no", "details": d}] { d := [1, 2][_] }'
    assert verify(rules, {"violations": 2}).code == 0
    assert verify(rules, {"violations": 1}).code == 1


def test_a_case_needs_an_assertion(verify):
    done = verify(ALWAYS)
    assert (done.code, "is required" in done.out + done.err) == (1, True)


def test_an_error_is_a_violation_that_is_warned_of_and_never_a_pass(verify):
    done = verify(CONFLICT, SOME)
    assert (done.code, "is an evaluation error" in done.out + done.err) == (0, True)
    assert verify(CONFLICT, NONE).code == 1
    assert verify(CONFLICT, NONE | {"message": "another"}).code == 1


def test_only_the_constraints_own_fault_makes_it_invalid(verify):
    assert verify(ALWAYS, SOME, test={"invalid": True}, parameters={"mode": "c"}).code == 0
    assert verify("violation[", SOME, test={"invalid": True}).code == 1
    assert verify(ALWAYS, SOME, test={"invalid": True, "constraint": "absent.yaml"}).code == 1


def test_a_namespace_selector_needs_the_namespace_in_the_inventory(verify):
    match = {"namespaceSelector": PROD}
    assert verify(ALWAYS, NONE, match=match, inventory=[thing("Namespace", name="shop")]).code == 0
    assert verify(ALWAYS, NONE, match=match).code == 1
    assert verify(ALWAYS, {"message": "missing Namespace"}, match=match).code == 0


@pytest.mark.parametrize(
    ("subject", "condition"),
    [
        (thing(namespace=None), 'not r.namespace; r.operation == ""; r.kind.kind == "Pod"'),
        (
            review(namespace="lab", name="given", object=thing(namespace=None)),
            'r.namespace == "lab"; r.name == "given"',
        ),
        (review(operation="UPDATE", subResource="status", object=thing()), 'r.subResource == "status"'),
        (
            review(operation="DELETE", object=thing(), oldObject=thing(name="old")),
            'r.object.metadata.name == "old"',
        ),
    ],
)
def test_the_code_sees_the_review_as_written(verify, subject, condition):
    rules = f'violation[{{"msg": "seen"}}] {{ r := input.review; {condition} }}'
    assert verify(rules, {"message": "^seen$"}, subject=subject, match=PODS).code == 0
