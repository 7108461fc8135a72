"""What the type checker finds, how sure it is, and what it leaves alone."""

import pytest

from ostiary.analysis.schemas import Schemas
from ostiary.analysis.types.checker import MAX_FINDINGS
from tests.analysis.typed_samples import (
    assigns,
    cel,
    denial,
    denies,
    found,
    generates,
    merges,
    mutates,
    patches,
    pattern,
    rego,
    ruled,
    widget,
)
from tests.support.samples import cel_policy, validating

ADD_TEAM = "[JSONPatch{op: 'add', path: '/metadata/labels/team', value: 'a'}]"
ADD_LABELS = "[JSONPatch{op: 'add', path: '/metadata/labels', value: {}}]"
LISTED = [{"name": "pods", "apiCall": {"urlPath": "/api/v1/namespaces/{{request.namespace}}/pods"}}]
POLICY = "{'apiVersion': dyn('networking.k8s.io/v1'), 'kind': dyn('NetworkPolicy'), 'spec': dyn({'podSelecter': {}})}"

REFUSED = {
    "CEL": (cel("object.spec.contianers.all(c, true)"), 'did you mean "containers"?'),
    "CEL in a branch": (cel("has(object.spec.os) || object.spec.contianers.size() > 0"), '"contianers"'),
    "variable and loop": (
        cel(
            "variables.all.all(c, c.imgae != '')", variables={"all": "object.spec.containers.filter(c, true)"}
        ),
        '"image"',
    ),
    "cel.bind": (cel("cel.bind(s, object.spec, s.contianers.size() > 0)"), '"containers"'),
    "two variables": (cel("object.spec.containers.all(i, c, c.nmae != '')"), '"name"'),
    "the request": (cel("dyn(request).userInfo.usrname == 'a'"), '"username"'),
    "a fetched object": (cel("resource.Get('v1', 'secrets', 'a', 'b').dtaa.size() > 0"), '"data"'),
    "metadata of any kind": (
        cel("object.metadata.lables.size() > 0", resources=["*"], group="*"),
        '"labels"',
    ),
    "a subresource": (cel("object.comand.size() > 0", resources=["pods/exec"]), '"command"'),
    "a custom kind": (widget("object.spec.weight > 1"), 'no field "weight"'),
    "string ordered with a number": (cel("object.spec.containers.all(c, c.image > 3)"), "always an error"),
    "boolean and its text": (
        cel("!has(object.spec.hostPID) || object.spec.hostPID == 'true'"),
        "leave out the quotes",
    ),
    "method of another type": (cel("object.spec.containers.startsWith('a')"), "does not take a list"),
    "field of a list": (cel("object.spec.containers.image == 'a'"), "go through its items"),
    "variable": (denies("{{ request.object.spec.restartPolcy }}"), '"restartPolicy"'),
    "element": (
        ruled(
            validate={
                "foreach": [{"list": "request.object.spec.containers[]"} | denial("{{ element.imgae }}")]
            }
        ),
        '"image"',
    ),
    "API call": (denies("{{ pods.items[0].spec.nodeNmae }}", context=LISTED), '"nodeName"'),
    "function": (denies("{{ to_upper(request.object.spec.containers) }}"), "must be a string"),
    "condition": (denies("{{ request.object.spec.enableServiceLinks }}", "Equals", "true"), "never equals"),
    "pattern": (pattern({"spec": {"contianers": [{"name": "*"}]}}), '"containers"'),
    "anchor": (pattern({"spec": {"=(contianers)": [{"name": "*"}]}}), '"containers"'),
    "anchor within another": (pattern({"spec": {"=(volumes)": [{"X(hostPaht)": None}]}}), '"hostPath"'),
    "pattern with no list": (pattern({"spec": {"containers": {"name": "*"}}}), "is a list"),
    "boolean for a label": (pattern({"metadata": {"labels": {"a": True}}}), "put it in quotes"),
    "merge": (merges({"spec": {"terminationGracePeriodSeconds": "30"}}), "must be an integer"),
    "no quantity": (merges({"spec": {"overhead": {"memory": "1GB"}}}), "must be a quantity"),
    "JSON patch": (patches("add", "/spec/hostPID", "true"), "must be a boolean"),
    "apply configuration": (mutates("Object{spec: Object.spec{priority: '1'}}"), "must be an integer"),
    "computed patch": (
        mutates("[JSONPatch{op: 'add', path: '/spec/contianers/0/tty', value: true}]"),
        '"containers"',
    ),
    "generated": (generates({"spec": {"policyTypes": "Ingress"}}), "must be a list"),
    "assignment": (assigns("spec.containers[name: *].tty", "true"), "must be a boolean"),
}
WARNED = {
    "behind has": (cel("!has(object.spec.contianers) || object.spec.contianers.size() > 0"), '"containers"'),
    "optional syntax": (cel("object.spec.?hostPDI.orValue(false) == false"), '"hostPID"'),
    "perhaps of a newer version": (cel("object.spec.workloadRef.name != ''"), '"workloadRef"'),
    "perhaps a newer plural": (cel("object.spec.containers.all(c, c.lifecycles.size() > 0)"), '"lifecycle"'),
    "in a branch for another kind": (
        cel("object.kind != 'Widget' || object.spec.ports > 1", resources=["services"]),
        "does not take a list",
    ),
    "a needless test for nothing": (
        denies("{{ request.object.spec.priority }}", "NotEquals", ""),
        "never equals",
    ),
    "text that may be a duration": (
        denies("{{ request.object.metadata.name }}", "Equals", 60),
        "never equals",
    ),
    "misplaced": (cel("object.spec.containers.all(c, !has(c.privileged))"), '"securityContext.privileged"'),
    "unread variable": (cel("true", variables={"a": "object.spec.contianers"}), '"containers"'),
    "anchor on a plural": (pattern({"spec": {"=(hostnames)": "*"}}), '"hostname"'),
    "anchor for another kind": (
        pattern({"spec": {"=(hostPID)": False}}, "Deployment"),
        '"template.spec.hostPID"',
    ),
    "one of several patterns": (ruled(validate={"anyPattern": [{"spce": {}}, {"spec": {}}]}), '"spec"'),
    "with a default": (denies("{{ request.object.spec.nodeNmae || '' }}"), '"nodeName"'),
    "projection": (
        denies("{{ request.object.spec.[containers, initContainers][].imgae }}", "AnyIn"),
        '"image"',
    ),
    "images": (denies("{{ images.containers.*.regsitry }}", "AnyIn"), '"registry"'),
    "message": (ruled(validate={"message": "{{ request.object.metadata.nmae }}", "deny": {}}), '"name"'),
    "controllers lack it": (pattern({"status": {"phase": "*"}}), "in the rule for Pod controllers"),
    "dropped from a patch": (merges({"spec": {"+(hostPDI)": False}}), '"hostPID"'),
    "dropped from an object": (generates({"spec": {"podSelecter": {}}}), '"podSelector"'),
    "dropped from CEL's object": (
        [
            cel_policy(
                "GeneratingPolicy",
                "g",
                variables=[{"name": "a", "expression": POLICY}],
                generate=[{"expression": "generator.Apply('a', [variables.a])"}],
            )
        ],
        '"podSelector"',
    ),
    "Rego": (
        rego(
            'violation[{"msg": "no"}] { bad(all[_]) }\n'
            "bad(c) { c.securityContext.privleged }\nall[c] { c := input.review.object.spec.containers[_] }"
        ),
        '"privileged"',
    ),
    "Rego's types": (
        rego('violation[{"msg": "no"}] { input.review.object.spec.hostPID == "true" }'),
        "never equals",
    ),
    "key spelled otherwise nearby": (
        ruled(validate={"message": "needs an owner", "pattern": {"metadata": {"labels": {"onwer": "?*"}}}}),
        '"owner"',
    ),
    "quantities as text": (cel("object.spec.?overhead.memory.orValue('0') < '1Gi'"), "isLessThan"),
    "default of another type": (
        cel("object.spec.?hostPID.orValue('false') != true"),
        "a default of the field's type",
    ),
    "unguarded": (cel("object.spec.hostPID == false"), "has(object.spec.hostPID)"),
    "guarded the wrong way": (cel("has(object.spec.hostPID) || object.spec.hostPID == false"), "not set"),
    "unguarded key": (
        cel("!has(object.metadata.labels) || object.metadata.labels['a'] == 'b'"),
        "'a' in object.metadata.labels",
    ),
    "only some kinds have it": (
        cel("object.spec.containers.size() > 0", resources=["pods", "services"]),
        "kinds that lack it",
    ),
    "unguarded variable": (denies("{{ request.object.metadata.labels.team }}"), "a default with ||"),
    "unguarded argument": (
        denies("{{ length(request.object.spec.volumes) }}", "Equals", 0),
        '"volumes" is not set',
    ),
    "patch under no labels": (mutates(ADD_TEAM), '"labels" is not set'),
    "replacing what may be absent": (patches("replace", "/spec/hostname"), '"hostname" is not set'),
    "optional in a custom kind": (widget("object.spec.note != ''"), "not set"),
}
CLEAN = {
    "each kind has one": cel(
        "has(object.spec.containers) ? object.spec.containers.size() > 0 : object.spec.type != ''",
        resources=["pods", "services"],
    ),
    "told apart by kind": cel(
        "object.kind != 'Deployment' || object.spec.template.spec.containers.size() > 0"
    ),
    "every kind": cel("object.spec.anything == 1", resources=["*"], group="*"),
    "an unknown kind beside a known one": pattern(
        {"spec": {"strategy": {"canary": "*"}}}, "Deployment", "Rollout"
    ),
    "a version with no schema": pattern({"spec": {"backend": "*"}}, "networking.k8s.io/v1beta1/Ingress"),
    "scale": cel("object.spec.replicas < 3", resources=["replicationcontrollers/scale"]),
    "another subresource": cel("object.deleteOptions.x == 1", resources=["pods/eviction"]),
    "unknown fields are kept": widget("object.spec.?extras.anything.orValue(1) == 1"),
    "int or string": widget("!has(object.spec.port) || object.spec.port == 'http' || object.spec.port > 1"),
    "required, or with a default": widget("object.spec.size > 1 && object.spec.colour != ''"),
    "filled in by the API server": cel(
        "object.spec.containers.all(c, c.imagePullPolicy != '' && c.image != '')"
    ),
    "either spelling": cel(
        "!has(object.spec.hostPID) || object.spec.hostPID == false || object.spec.hostPID == 'false'"
    ),
    "guard afterwards": cel("object.spec.hostPID == false || !has(object.spec.hostPID)"),
    "guard in a condition": cel("object.spec.volumes.size() < 3", "has(object.spec.volumes)"),
    "guard in a variable": cel(
        "!variables.has || variables.all.size() < 3",
        variables={"has": "has(object.spec.volumes)", "all": "object.spec.volumes"},
    ),
    "guard in a filter": cel("object.spec.containers.filter(c, has(c.ports)).all(c, c.ports.size() < 3)"),
    "guard in a patch": mutates(f"has(object.metadata.labels) ? {ADD_TEAM} : {ADD_LABELS}"),
    "made by an earlier patch": mutates(ADD_LABELS, ADD_TEAM),
    "a classic patch makes parents": patches("add", "/metadata/labels/team"),
    "an unquoted variable is read as YAML": ruled(
        mutate={"patchesJson6902": "- {op: add, path: /spec/priority, value: {{ request.name }} }"}
    ),
    "text for a boolean or a number in a pattern": pattern(
        {"spec": {"=(hostPID)": "false", "=(priority)": ">3"}}
    ),
    "a number for a quantity": merges({"spec": {"overhead": {"cpu": 1}}}),
    "null removes": merges({"spec": {"hostPID": None}}),
    "generated labels become text": generates({"metadata": {"labels": {"a": 1}}}),
    "a number equals its text": denies("{{ request.object.spec.priority }}", "Equals", "3"),
    "a template for other kinds too": rego(
        'violation[{"msg": "no"}] { input.review.object.spec.template.spec.hostPID }'
    ),
    "a payload": [validating("v", "object.metadata.whatever == 1", evaluation={"mode": "JSON"})],
    "variables of the trigger and of the target": mutates(
        "[JSONPatch{op: 'add', path: '/data', value: {'a': variables.kind}}]",
        variables=[
            {"name": "pods", "expression": "object.spec.containers"},
            {"name": "kind", "expression": "string(object.type)"},
        ],
        matchConditions=[{"name": "a", "expression": "variables.pods.size() > 0"}],
        evaluation={"mutateExisting": {"enabled": True}},
        targetMatchConstraints={
            "resourceRules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["secrets"]}]
        },
    ),
}


@pytest.mark.parametrize("case", REFUSED)
def test_what_must_err_or_can_never_match_is_certain(case):
    documents, text = REFUSED[case]
    first, *_ = found(*documents)
    assert first.certain
    assert text in first.message


@pytest.mark.parametrize("case", WARNED)
def test_what_may_be_meant_is_one_warning(case):
    documents, text = WARNED[case]
    (finding,) = found(*documents)
    assert not finding.certain
    assert text in finding.message


@pytest.mark.parametrize("case", CLEAN)
def test_what_is_right_is_left_alone(case):
    assert found(*CLEAN[case]) == []


def test_a_clusters_own_schema_leaves_no_doubt_but_behind_a_guard():
    spec = {"properties": {"novelty": {"type": "string"}}, "required": ["novelty"]}
    kind = {"group": "", "version": "v1", "kind": "Pod"}
    pod = {"properties": {"spec": {"allOf": [{"$ref": "#/components/schemas/io.k8s.api.core.v1.PodSpec"}]}}}
    schemas = Schemas()
    schemas.add_openapi(
        {
            "paths": {
                "/api/v1/namespaces/{namespace}/pods": {"get": {"x-kubernetes-group-version-kind": kind}}
            },
            "components": {
                "schemas": {
                    "io.k8s.api.core.v1.Pod": pod | {"x-kubernetes-group-version-kind": [kind]},
                    "io.k8s.api.core.v1.PodSpec": spec,
                }
            },
        }
    )

    def certainty(*expressions):
        return [each.certain for each in found(*cel(*expressions), schemas=schemas)]

    assert certainty("object.spec.novelty != ''") == []
    assert certainty("object.spec.hostname != ''") == [True]
    assert set(certainty("object.spec.hostname != ''", "has(object.spec.hostname)")) == {False}
    assert set(certainty("object.spec.hostname != ''", "has(object.spec.subdomain)")) == {False}


def test_a_finding_in_a_pattern_has_the_path_of_its_key():
    (finding,) = found(*pattern({"spec": {"containers": [{"=(imgae)": "*"}]}}))
    assert finding.origin.path == "spec.rules[0].validate.pattern.spec.containers[0].=(imgae)"


def test_values_that_double_with_each_variable_are_checked_within_the_bound():
    doubling = {"v0": "[object]"} | {
        f"v{n}": f"[dyn(variables.v{n - 1}), dyn(variables.v{n - 1})]" for n in range(1, 60)
    }
    variables = [{"name": name, "expression": text} for name, text in doubling.items()]
    patch = "[JSONPatch{op: 'add', path: '/spec/extras', value: variables.v59}]"
    (finding,) = found(*mutates(patch, variables=variables, resources=["widgets"], group="shop.test"))
    assert (finding.check, finding.certain) == ("types-not-checked", False)


def test_findings_are_limited_and_the_certain_ones_are_kept():
    vague = {f"=(novelty{n})": "*" for n in range(80)}
    findings = found(*pattern({"spec": vague | {"contianers": "*"}}))
    assert len(findings) == MAX_FINDINGS
    assert findings[0].certain
