"""Small rules in each language, compiled."""

from ostiary.dialects.compiler import compile_unit
from ostiary.dialects.units import sort_documents
from ostiary.documents.document import Document
from tests.support import samples


def compiled(*bodies):
    """The first rule of the last policy."""
    units = sort_documents([Document(body, "policy.yaml", 1, {}) for body in bodies]).units
    return compile_unit(units[-1]).rules[0]


def cel(expression, **variables):
    named = [{"name": name, "expression": value} for name, value in variables.items()]
    return compiled(samples.validating("v", expression, variables=named))


def classic(**body):
    return compiled(samples.classic("p", samples.rule("r", **body)))


def denies(key, **body):
    conditions = [{"key": key, "operator": "Equals", "value": "a"}]
    return classic(validate={"deny": {"conditions": conditions}}, **body)


def rego(test):
    source = f'package p\nviolation[{{"msg": "no"}}] {{ {test} }}'
    spec = {
        "crd": {"spec": {"names": {"kind": "Sample"}}},
        "targets": [{"target": "admission.k8s.gatekeeper.sh", "rego": source}],
    }
    return compiled(
        samples.thing("templates.gatekeeper.sh/v1", "ConstraintTemplate", "sample", spec=spec),
        samples.thing("constraints.gatekeeper.sh/v1beta1", "Sample", "c"),
    )
