"""Small policies of each dialect, and what the type checker finds in them."""

import json

from ostiary.analysis.schemas import Schemas
from ostiary.analysis.types.checker import check_types
from ostiary.dialects.compiler import compile_documents
from ostiary.documents.document import Document
from tests.support.samples import cel_policy, classic, rule, thing, validating

SPEC = {
    "type": "object",
    "required": ["size"],
    "properties": {
        "size": {"type": "integer"},
        "colour": {"type": "string", "default": "red"},
        "note": {"type": "string"},
        "port": {"x-kubernetes-int-or-string": True},
        "extras": {"type": "object", "x-kubernetes-preserve-unknown-fields": True, "properties": {}},
    },
}
WIDGETS = thing(
    "apiextensions.k8s.io/v1",
    "CustomResourceDefinition",
    "widgets.shop.test",
    spec={
        "group": "shop.test",
        "names": {"kind": "Widget", "plural": "widgets"},
        "versions": [{"name": "v1", "schema": {"openAPIV3Schema": {"properties": {"spec": SPEC}}}}],
    },
)
SCHEMAS = Schemas([WIDGETS])


def found(*bodies, schemas=SCHEMAS):
    policies = compile_documents(Document(body, "policy.yaml", 1) for body in bodies).policies
    return [finding for policy in policies for finding in check_types(policy, schemas)]


def cel(expression, *conditions, variables=None, **match):
    named = [{"name": name, "expression": text} for name, text in (variables or {}).items()]
    tests = [{"name": f"c{at}", "expression": text} for at, text in enumerate(conditions)]
    return [validating("v", expression, variables=named, matchConditions=tests, **match)]


def widget(expression):
    return cel(expression, resources=["widgets"], group="shop.test")


def ruled(*kinds, **body):
    return [classic("p", rule("r", kinds or ["Pod"], **body))]


def pattern(written, *kinds):
    return ruled(*kinds, validate={"pattern": written})


def denial(key, operator="Equals", value="a"):
    return {"deny": {"conditions": {"all": [{"key": key, "operator": operator, "value": value}]}}}


def denies(*condition, **body):
    return ruled(validate=denial(*condition), **body)


def merges(patch):
    return ruled(mutate={"patchStrategicMerge": patch})


def patches(op, path, value="a"):
    return ruled(mutate={"patchesJson6902": json.dumps([{"op": op, "path": path, "value": value}])})


def mutates(*expressions, **spec):
    forms = [
        ("ApplyConfiguration", "applyConfiguration")
        if each.startswith("Object")
        else ("JSONPatch", "jsonPatch")
        for each in expressions
    ]
    mutations = [
        {"patchType": kind, key: {"expression": each}}
        for (kind, key), each in zip(forms, expressions, strict=True)
    ]
    return [cel_policy("MutatingPolicy", "m", mutations=mutations, **spec)]


def generates(data):
    named = {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "name": "n", "namespace": "a"}
    return ruled("Namespace", generate=named | {"data": data})


def rego(source):
    target = {"target": "admission.k8s.gatekeeper.sh", "rego": f"package p\n{source}"}
    spec = {"crd": {"spec": {"names": {"kind": "Sample"}}}, "targets": [target]}
    match = {"kinds": [{"apiGroups": [""], "kinds": ["Pod"]}]}
    return [
        thing("templates.gatekeeper.sh/v1", "ConstraintTemplate", "sample", spec=spec),
        thing("constraints.gatekeeper.sh/v1beta1", "Sample", "c", spec={"match": match}),
    ]


def assigns(location, value):
    spec = {"applyTo": [{"groups": [""], "versions": ["v1"], "kinds": ["Pod"]}], "location": location}
    return [
        thing(
            "mutations.gatekeeper.sh/v1",
            "Assign",
            "a",
            spec=spec | {"parameters": {"assign": {"value": value}}},
        )
    ]
