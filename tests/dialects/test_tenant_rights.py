"""The rights that a namespaced policy's text shows it to use."""

import pytest

from ostiary.dialects.compiler import broken_policy, compile_unit, with_rights
from ostiary.dialects.units import Unit
from ostiary.documents.document import Document
from ostiary.model.errors import InputError

PODS = {"resources": {"kinds": ["Pod"]}}
DENY = {"validate": {"deny": {}}}
POD_RULE = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
MAP = "dyn({'apiVersion': dyn('v1'), 'kind': dyn('ConfigMap'), 'metadata': dyn({'name': 'a'})})"
OWN = "/api/v1/namespaces/shop"


def rights(api_version, kind, spec, **metadata):
    """Each as `verbs group/resource name`. Reading the Pods that trigger a rule is left out."""
    body = {
        "apiVersion": api_version,
        "kind": kind,
        "metadata": {"name": "p", "namespace": "shop"} | metadata,
        "spec": spec,
    }
    unit = Unit(Document(body))
    try:
        policy = compile_unit(unit)
    except InputError as error:
        if "colour" not in str(error):
            raise
        policy = broken_policy(unit, error)
    found = {
        f"{','.join(each.verbs)} {each.group}/{each.resource} {each.name}".strip()
        for each in with_rights(unit, policy).rights
    }
    return found - {"get */Pod", "get /pods"}


def classic(*rules):
    named = [{"name": f"rule-{index}", "match": PODS} | rule for index, rule in enumerate(rules)]
    return rights("kyverno.io/v1", "Policy", {"rules": named})


def cel(kind, variables=(), **spec):
    named = [{"name": name, "expression": source} for name, source in dict(variables).items()]
    basics = {"matchConstraints": {"resourceRules": [POD_RULE]}, "variables": named}
    return rights("policies.kyverno.io/v1", f"Namespaced{kind}", basics | spec)


def calling(path, **call):
    return {"name": "found", "apiCall": {"urlPath": path} | call}


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        (f"{OWN}/secrets/key", "get /secrets key"),
        (f"{OWN}/%73ecrets", "list /secrets"),
        (f"{OWN}/secrets/{{{{ request.name }}}}", "get,list /secrets"),
        (f"{OWN}/pods?labelSelector={{{{ request.name }}}}", "list /pods"),
        (f"{OWN}/pods{{{{ request.name }}}}", "get,list /*"),
        ("/apis/apps/v1/namespaces/{{request.namespace}}/deployments", "list apps/deployments"),
        ("/api/v1/namespaces/{{ request.object.metadata.namespace }}/pods", "list /pods"),
        ("/api/v1/namespaces/{{ request.object.metadata.labels.a }}/pods", "get,list /*"),
        ("{{ request.name }}", "get,list */*"),
        (f"{OWN}/secrets/{{{{ request.namespace }}}}", "get /secrets shop"),
        (OWN, "get /namespaces shop"),
    ],
)
def test_a_path_needs_what_its_variables_could_make_of_it(path, expected):
    assert classic(DENY | {"context": [calling(path)]}) == {expected}


def test_a_policy_that_can_set_the_namespace_in_a_path_could_read_anything():
    spoof = {"name": "request.namespace", "variable": {"value": "shop/secrets/key?"}}
    pods = "/api/v1/namespaces/{{ request.%s }}/pods"
    assert classic(DENY | {"context": [spoof, calling(pods % "namespace")]}) == {"get,list /*"}
    mutation = {
        "mutate": {"patchStrategicMerge": {"a": 1}},
        "context": [calling(pods % "object.metadata.namespace")],
    }
    assert classic(mutation) == {"update */Pod", "get,list /*"}


PLACE = {"apiVersion": "v1", "kind": "Secret", "name": "copy", "namespace": "shop"}
NESTED = {"list": "request.object.spec.containers", "context": [calling(f"{OWN}/secrets")], "deny": {}}
PARAMS = {"paramKind": {"apiVersion": "v1", "kind": "Secret"}, "paramRef": {"name": "limits"}}
SIGNED = {"imageReferences": ["*"], "mutateDigest": False}


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        pytest.param(DENY, set(), id="nothing"),
        pytest.param(
            DENY | {"match": {"resources": {"kinds": ["Sec*"]}}}, {"get /secrets"}, id="shown Secrets"
        ),
        pytest.param(
            {"match": {"resources": {"kinds": ["Lease"]}}, "validate": {"deny": {}, "message": "{{ @ }}"}},
            {"get */Lease"},
            id="quotes what it matches",
        ),
        pytest.param(
            {
                "match": {"resources": {"kinds": ["Lease"]}},
                "validate": {
                    "deny": {
                        "conditions": [{"key": 1, "operator": "Equals", "value": 1, "message": "{{ @ }}"}]
                    }
                },
            },
            {"get */Lease"},
            id="quotes it in a condition's message",
        ),
        pytest.param(
            DENY | {"context": [{"name": "a", "configMap": {"name": "b"}}]},
            {"get /configmaps b"},
            id="ConfigMap",
        ),
        pytest.param(
            {"validate": {"foreach": [{"list": "request.object.spec.a", "foreach": [NESTED]}]}},
            {"list /secrets"},
            id="in a nested loop",
        ),
        pytest.param(
            {"generate": PLACE | {"synchronize": True, "clone": {"namespace": "shop", "name": "key"}}},
            {"create,update,delete /Secret copy", "get /Secret key"},
            id="clone",
        ),
        pytest.param(
            {"generate": {"namespace": "shop", "cloneList": {"namespace": "shop", "kinds": ["v1/Secret"]}}},
            {"list,create /Secret"},
            id="cloneList",
        ),
        pytest.param(
            {
                "mutate": {
                    "targets": [PLACE | {"kind": "{{ request.name }}"}],
                    "patchStrategicMerge": {"a": 1},
                }
            },
            {"get,update /* copy"},
            id="a computed target",
        ),
        pytest.param(
            {"validate": {"cel": PARAMS | {"expressions": [{"expression": "true"}]}}},
            {"get /Secret limits"},
            id="params",
        ),
        pytest.param(
            {
                "verifyImages": [
                    SIGNED
                    | {
                        "imageRegistryCredentials": {"secrets": ["pull"]},
                        "attestors": [{"entries": [{"keys": {"publicKeys": "k8s://shop/signer"}}]}],
                    }
                ]
            },
            {"get /secrets pull", "get /secrets signer"},
            id="pull secrets and keys",
        ),
    ],
)
def test_a_classic_rule_needs_what_it_does(rule, expected):
    assert classic(rule) == expected


def test_the_valid_rules_of_a_broken_policy_need_their_rights():
    assert classic(DENY | {"colour": 1}, {"generate": PLACE | {"data": {"a": 1}}}) == {"create /Secret copy"}


def test_a_cleanup_needs_to_delete():
    schedule = {"schedule": "* * * * *"}
    assert rights("kyverno.io/v2", "CleanupPolicy", schedule | {"match": PODS}) == {"list,delete */Pod"}
    assert cel("DeletingPolicy", **schedule) == {"list,delete /pods"}


@pytest.mark.parametrize(
    ("objects", "variables", "expected"),
    [
        pytest.param(f"[{MAP}]", {}, {"create /ConfigMap"}, id="spelt out"),
        pytest.param(
            "variables.b", {"a": MAP, "b": "[variables.a]"}, {"create /ConfigMap"}, id="by variables"
        ),
        pytest.param(f"[1, 2].map(n, {MAP})", {}, {"create /ConfigMap"}, id="in a loop"),
        pytest.param(f"[{MAP}, dyn(object.spec.a)]", {}, {"create /ConfigMap", "create */*"}, id="a decoy"),
        pytest.param(
            "[resource.Get('v1', 'secrets', 'shop', 'key')]",
            {},
            {"create /secrets", "get /secrets key"},
            id="a clone",
        ),
        pytest.param(
            "resource.List(resource.ToGVR('apps/v1', 'Deployment'), 'shop').items",
            {},
            {"create apps/Deployment", "list apps/Deployment"},
            id="by kind",
        ),
        pytest.param(
            "[resource.Get('v1', object.spec.a, 'shop', 'key').data]",
            {},
            {"create */*", "get /* key"},
            id="a computed resource",
        ),
        pytest.param(
            "[object.spec].map(variables, variables.a)", {"a": MAP}, {"create */*"}, id="a hidden variable"
        ),
    ],
)
def test_a_generating_policy_needs_whatever_it_could_make(objects, variables, expected):
    generate = [{"expression": f"generator.Apply('shop', {objects})"}]
    assert cel("GeneratingPolicy", variables, generate=generate) == expected


def test_a_template_needs_its_kinds_and_its_lookups():
    name = "(( resource.Get('v1', 'secrets', 'shop', 'key').data.a ))"
    text = f"apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n---\n(( object.spec.a ))"
    generate = [{"template": {"interpolate": "cel", "value": text}}]
    assert cel("GeneratingPolicy", generate=generate) == {
        "create /ConfigMap",
        "create */*",
        "get /secrets key",
    }


def test_a_mutating_policy_needs_to_update_what_it_changes():
    mutations = [{"patchType": "JSONPatch", "jsonPatch": {"expression": "[]"}}]
    existing = {"mutations": mutations, "evaluation": {"mutateExisting": {"enabled": True}}}
    quotas = {"resourceRules": [POD_RULE | {"resources": ["resourcequotas"]}]}
    assert cel("MutatingPolicy", mutations=mutations) == {"update /pods"}
    assert cel("MutatingPolicy", targetMatchConstraints=quotas, **existing) == {"get,update /resourcequotas"}
    computed = {"expression": "object.spec.a"}
    assert cel("MutatingPolicy", targetMatchConstraints=computed, **existing) == {"get,update */*"}


def test_the_resource_library_cannot_be_reached_under_another_name():
    source = "[resource].all(r, has(r.Get('v1', 'secrets', 'shop', 'a').b))"
    spec = {"matchConstraints": {"resourceRules": [POD_RULE]}, "validations": [{"expression": source}]}
    body = {"apiVersion": "policies.kyverno.io/v1", "kind": "NamespacedValidatingPolicy", "spec": spec}
    with pytest.raises(InputError, match=r"resource|Get"):
        compile_unit(Unit(Document(body | {"metadata": {"name": "p"}})))


def test_a_kind_that_is_passed_off_as_a_pod_controller_needs_rights_like_any_other():
    rule = {"name": "a", "match": PODS, "mutate": {"patchStrategicMerge": {"spec": {"a": 1}}}}
    annotations = {"pod-policies.kyverno.io/autogen-controllers": "Deployment,Secret"}
    found = rights("kyverno.io/v1", "Policy", {"rules": [rule]}, annotations=annotations)
    assert found == {"update */Pod", "update */Secret", "get /secrets"}


def signed_by(subject):
    keyless = {"identities": [{"issuer": "https://issuer.example", "subjectExpression": subject}]}
    attestors = [{"name": "ci", "cosign": {"keyless": keyless}}]
    return cel("ImageValidatingPolicy", attestors=attestors, validations=[{"expression": "true"}])


def test_an_attestors_subject_needs_the_rights_of_its_lookups():
    assert "get /secrets ci" in signed_by("string(resource.Get('v1', 'secrets', 'shop', 'ci').data.subject)")


def test_an_attestors_subject_cannot_call_a_service():
    with pytest.raises(InputError, match=r"subjectExpression:\s+http\.\* is not allowed"):
        signed_by("string(http.Get('https://service.example').subject)")
