"""Each construct of a classic rule, converted and then run beside the original."""

import pytest

from ostiary.analysis.schemas import Schemas
from ostiary.dialects.units import Unit
from ostiary.documents.document import Document
from ostiary.facts.files import FileFacts
from ostiary.model.request import request_for
from ostiary.tools.migrating.converter import convert
from ostiary.tools.migrating.verifying.comparison import SideBySide
from ostiary.tools.migrating.verifying.samples import derived_requests
from tests.support.cel_policies import resource
from tests.support.classic_policies import classic, classic_exception, condition, of_kinds, yaml

SCHEMAS = Schemas()
TEAM = "{{ request.object.metadata.labels.team || '' }}"
NEEDS_TEAM = "validate: {pattern: {metadata: {labels: {team: '?*'}}}}"
SETTINGS = resource("ConfigMap", "settings", "default", "v1", data={"team": "other"})


def converted(*bodies, **options):
    return convert([Unit(Document(body)) for body in bodies], SCHEMAS, **options)


def differences(*bodies):
    policy, *exceptions = conversions = converted(*bodies)
    assert [str(refusal) for each in conversions for refusal in each.refusals] == []
    comparison, facts = SideBySide(policy, exceptions), FileFacts([SETTINGS], complete=True)
    rules, namespace = policy.rules, policy.unit.ref.namespace
    requests = [request for rule in rules for request in derived_requests(rule, 40, namespace)]
    return [
        (each.what, each.before, each.after, request.route.operation, request.subject)
        for request in requests
        for each in comparison.differences(request, facts)
    ][:1]


def pod_pattern(spec):
    return {"validate": {"pattern": {"spec": yaml(spec)}}}


def patching(*operations):
    return {"mutate": {"patchesJson6902": f"[{', '.join(operations)}]"}}


def denying(*conditions):
    return {"validate": {"deny": {"conditions": {"all": [*conditions]}}}}


@pytest.mark.parametrize(
    "spec",
    [
        "{hostNetwork: false}",
        "{=(hostNetwork): false, =(hostPID): 'false'}",
        "{priority: '>2 & <10'}",
        "{priority: '1-5 | 7!-9'}",
        "{=(volumes): [{X(hostPath): 'null'}]}",
        "{containers: [{image: '!*:latest'}]}",
        "{containers: [{image: 'a.io/* | b.io/?'}]}",
        "{containers: [{(image): '*:latest', imagePullPolicy: Always}]}",
        "{containers: [{<(image): 'a.io/*'}], imagePullSecrets: [{name: pull}]}",
        "{=(securityContext): {<(runAsUser): 1}, =(volumes): [{name: a}], X(nodeName): 'null'}",
        "{<(hostPID): true, =(nodeName): a, hostIPC: true}",
        "{nodeSelector: {size: 1Mi!-2Mi}}",
        "{^(containers): [{name: sidecar}]}",
        "{containers: [{resources: {limits: {memory: '<=1Gi'}}}]}",
        "{containers: [{=(securityContext): {=(capabilities): {=(add): [CHOWN | KILL]}}}]}",
    ],
)
def test_a_pattern_keeps_its_verdicts(spec):
    assert differences(classic(pod_pattern(spec))) == []


@pytest.mark.parametrize(
    "test",
    [
        condition(TEAM, "Equals", "a*"),
        condition(TEAM, "AnyNotIn", ["a", "b?"]),
        condition(["a", "b"], "AnyIn", TEAM),
        condition("{{ request.object.spec.containers[].name }}", "AllIn", ["a", "b"]),
        condition("{{ request.object.spec.[containers, initContainers][].name }}", "AnyIn", ["a"]),
        condition("{{ request.object.spec.containers[?name == 'a'] | length(@) }}", "GreaterThan", 0),
        condition("{{ request.object.spec.priority || `0` }}", "LessThanOrEquals", 2),
        condition("{{ request.object.spec.hostPID || `false` }}", "NotEquals", True),
        condition("{{ request.object.spec.nodeName }}", "Equals", "missing is an error"),
        condition("{{ request.oldObject.spec.nodeName || '' }}", "NotEquals", TEAM),
        condition("{{ regex_match('^a', request.object.spec.nodeName || '') }}", "Equals", True),
        condition("{{ request.operation }}", "Equals", "DELETE"),
        condition("{{ serviceAccountName }}", "Equals", "sample"),
        condition("{{ images.containers.*.registry }}", "AnyNotIn", ["a.io"]),
    ],
    ids=lambda test: str(test["key"]),
)
def test_a_condition_keeps_its_verdicts(test):
    assert differences(classic(denying(test))) == []
    assert differences(classic(pod_pattern("{hostPID: true}") | {"preconditions": {"all": [test]}})) == []


RULES = {
    "anyPattern": "validate: {anyPattern: [{spec: {hostPID: true}}, {spec: {nodeName: 'a*'}}]}",
    "foreach": """
        validate:
          foreach:
          - list: request.object.spec.containers
            preconditions: {all: [{key: '{{ element.name }}', operator: NotEquals, value: sidecar}]}
            pattern: {image: 'a.io/*'}
        """,
    "context": """
        context:
        - {name: settings, configMap: {name: settings, namespace: default}}
        - {name: team, variable: {jmesPath: request.object.metadata.labels.team, default: none}}
        validate:
          deny: {conditions: {any: [{key: '{{ team }}', operator: Equals, value: '{{ settings.data.team }}'}]}}
        """,
    "exclude": f"""
        exclude: {{any: [{{resources: {{names: ['a*']}}}}, {{resources: {{selector: {{matchLabels: {{a: b}}}}}}}}]}}
        {NEEDS_TEAM}
        """,
    "overrides": """
        validate:
          failureAction: Audit
          failureActionOverrides: [{action: Enforce, namespaces: [default]}]
          pattern: {spec: {hostPID: true}}
        """,
    "add if absent": "mutate: {patchStrategicMerge: {metadata: {labels: {+(team): none, owner: me}}}}",
    "conditional merge": """
        mutate: {patchStrategicMerge: {spec: {containers: [{(image): '*:latest', imagePullPolicy: Always}]}}}
        """,
    "json patch": """
        mutate:
          patchesJson6902: |
            - {op: add, path: /spec/tolerations/-, value: {key: spot}}
            - {op: remove, path: /spec/nodeName}
        """,
    "json patch of the last item": """
        mutate:
          patchesJson6902: '[{op: add, path: /spec/topologySpreadConstraints/-1/matchLabelKeys/-1, value: a}]'
        """,
    "mutate foreach": """
        mutate:
          foreach:
          - list: request.object.spec.containers
            patchStrategicMerge: {spec: {containers: [{name: '{{ element.name }}', workingDir: /work}]}}
        """,
    "generate data": """
        match: {any: [{resources: {kinds: [Namespace]}}]}
        generate:
          {apiVersion: v1, kind: ConfigMap, name: own, namespace: '{{ request.object.metadata.name }}',
           synchronize: true, data: {data: {of: 'team {{ request.object.metadata.name }}'}}}
        """,
    "generate clone": """
        match: {any: [{resources: {kinds: [Namespace]}}]}
        generate:
          {apiVersion: v1, kind: ConfigMap, name: settings, namespace: '{{ request.object.metadata.name }}',
           clone: {namespace: default, name: settings}}
        """,
}


@pytest.mark.parametrize("name", RULES)
def test_a_rule_keeps_its_effect(name):
    assert differences(classic(RULES[name])) == []


def test_a_namespaced_policy_stays_in_its_namespace():
    body = classic(NEEDS_TEAM, namespace="shop")
    document, *_ = converted(body)[0].documents
    assert (document["kind"], document["metadata"]["namespace"]) == ("NamespacedValidatingPolicy", "shop")
    assert differences(body) == []


def test_mutations_are_named_so_that_they_keep_their_order():
    rules = [
        {"name": name, "mutate": {"patchStrategicMerge": {"spec": {"nodeName": name}}}} for name in ("z", "a")
    ]
    assert [each["metadata"]["name"] for each in converted(classic(*rules))[0].documents] == [
        f"{rule}{suffix}" for rule in ("p-1-z", "p-2-a") for suffix in ("", "-controllers", "-cronjobs")
    ]
    assert differences(classic(*rules)) == []


@pytest.mark.parametrize("rules", [["r"], ["*"], ["autogen-r"]])
def test_an_exception_excuses_the_same_requests(rules):
    exception = classic_exception(rules=rules, match=of_kinds("Pod", "Deployment", "CronJob"))
    assert differences(classic(NEEDS_TEAM), exception) == []


def test_a_cleanup_policy_deletes_the_same_objects():
    conditions = {"all": [condition("{{ target.spec.replicas || `1` }}", "LessThan", 2)]}
    spec = {"match": of_kinds("Deployment"), "conditions": conditions, "schedule": "0 * * * *"}
    body = resource("ClusterCleanupPolicy", "p", "", "kyverno.io/v2", spec=spec)
    assert converted(body)[0].documents[0]["kind"] == "DeletingPolicy"
    assert differences(body) == []


@pytest.mark.parametrize(
    ("spec", "expression"),
    [
        ("{=(hostNetwork): false}", "!object.spec.?hostNetwork.orValue(false)"),
        (
            "{containers: [{image: 'a.io/*'}]}",
            "object.spec.containers.all(container, container.?image.orValue('').startsWith('a.io/'))",
        ),
    ],
)
def test_the_cel_is_what_a_person_would_write(spec, expression):
    document, *_ = converted(classic(pod_pattern(spec)), keep_existing_violations=False)[0].documents
    assert [each["expression"] for each in document["spec"]["validations"]] == [expression]


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (classic("validate: {podSecurity: {level: baseline, version: latest}}"), "podSecurity"),
        (classic(NEEDS_TEAM, NEEDS_TEAM, applyRules="One"), "applyRules"),
        (classic(yaml(NEEDS_TEAM) | {"exclude": {"any": [{"clusterRoles": ["admin"]}]}}), "oles"),
        (classic(denying(condition("{{ x509_decode('a').b }}", "Equals", "a"))), "x509_decode"),
        (classic(NEEDS_TEAM, "validate: {podSecurity: {level: baseline, version: latest}}"), "rules[1]"),
        (classic("mutate: {patchStrategicMerge: '{{ request.oldObject }}'}"), "written as an object"),
        (classic(patching("{op: move, from: spec/a, path: /spec/b}")), 'must start with "/"'),
        (
            classic(patching("{op: move, from: /spec/a, path: /b}", "{op: remove, path: /spec/a}")),
            "earlier one",
        ),
        (
            classic(patching("{op: remove, path: /spec/a}", "{op: add, path: /spec/a/b, value: 1}")),
            "earlier one",
        ),
        (classic(patching("{op: add, path: /a, value: {b: 1}}", "{op: remove, path: /a/b}")), "earlier one"),
        (classic(patching("{op: remove, path: /a/0}", "{op: remove, path: /a/1}")), "earlier one"),
        (classic_exception(), "together with its policy"),
    ],
)
def test_what_cannot_be_converted_is_refused_whole_and_by_name(body, reason):
    (conversion,) = converted(body)
    assert reason in str(conversion.refusals[0])
    assert conversion.documents == []


REMOVING = """
    mutate:
      foreach:
      - list: request.object.spec.volumes
        order: {order}
        patchesJson6902: '[{{"op": "remove", "path": "/spec/volumes/{{{{ elementIndex }}}}"}}]'
    """


@pytest.mark.parametrize(
    ("rule", "exact"),
    [
        (NEEDS_TEAM, True),
        (REMOVING.format(order="Descending"), True),
        (REMOVING.format(order="Ascending"), False),
        (denying(condition("{{ request.object.spec.nodeSelector }}", "Equals", "never")), False),
        (denying(condition("{{ divide(`4`, request.object.spec.priority) }}", "LessThan", 3)), False),
        (denying(condition("{{ divide(request.object.spec.priority, `4`) }}", "LessThan", 3)), True),
        (denying(condition("{{ request.object.spec.nodeName }}", "GreaterThan", [1])), False),
        (yaml(NEEDS_TEAM) | {"match": of_kinds("Octopus")}, False),
        (yaml(NEEDS_TEAM) | {"match": of_kinds("Certificate", "argoproj.io/v1alpha1/Application")}, True),
        (yaml(NEEDS_TEAM) | {"match": of_kinds("example.com/v1/Application")}, False),
        (denying(condition(TEAM, "AnyIn", "{{ request.namespace }}")), False),
    ],
)
def test_what_may_fare_differently_is_not_called_exact(rule, exact):
    (conversion,) = converted(classic(rule))
    assert conversion.documents
    assert conversion.is_exact is exact


def assert_exact_on(rules, objects):
    body = classic(*rules) if isinstance(rules, list) else classic(rules)
    body["metadata"]["annotations"] = {"pod-policies.kyverno.io/autogen-controllers": "none"}
    (conversion,) = converted(body)
    assert conversion.is_exact, conversion.notes
    comparison, facts = SideBySide(conversion), FileFacts([SETTINGS], complete=True)
    for body in objects:
        assert list(comparison.differences(request_for(body), facts)) == [], body


def annotated(**annotations):
    body = resource("Pod", "web", "default", "v1", spec={"containers": [{"name": "web", "image": "nginx"}]})
    return body | {"metadata": body["metadata"] | {"annotations": annotations}}


TEXTS = ["", "ab", "a?", "*", "a.", "a\nb", "a\\", "x\\E|\\Qab", "1", "1000m", "60s", "1m", "1h30m", "1.s"]
A, B = (f"request.object.metadata.annotations.{key}" for key in "ab")


@pytest.mark.parametrize(
    ("operator", "value"),
    [
        ("Equals", f"{{{{ {B} }}}}"),
        ("AnyIn", f"{{{{ [{B}, 'other'] }}}}"),
        ("AnyIn", ["ab", "1?"]),
        ("AnyNotIn", ["ab"]),
        ("Equals", "a?b"),
    ],
)
def test_wildcards_and_measures_in_the_request_count_as_before(operator, value):
    objects = [annotated(a=a, b=b) for a in TEXTS for b in TEXTS]
    assert_exact_on(denying(condition(f"{{{{ {A} }}}}", operator, value)), objects)


@pytest.mark.parametrize(
    ("kind", "field", "plain"),
    [
        ("Pod", "metadata.name", True),
        ("Pod", "metadata.labels.team", True),
        ("Pod", "metadata.annotations.team", False),
        ("Role", "metadata.name", False),
    ],
)
def test_only_what_kubernetes_lets_hold_a_wildcard_is_read_as_one(kind, field, plain):
    rule = denying(condition(f"{{{{ request.object.{field} }}}}", "AnyIn", ["a", "b"]))
    document = converted(classic(rule | {"match": of_kinds(kind)}))[0].documents[0]
    assert ("matches(" not in str(document["spec"])) is plain


def test_a_field_that_is_a_number_or_text_is_not_taken_for_a_flag():
    numeric = "{{ regex_match('^[0-9]+$', '{{ request.object.spec.maxUnavailable || '' }}') }}"
    rule = denying(condition(numeric, "Equals", True)) | {"match": of_kinds("PodDisruptionBudget")}
    specs = ({}, {"maxUnavailable": 0}, {"maxUnavailable": "5%"})
    assert_exact_on(
        rule, [resource("PodDisruptionBudget", "a", "default", "policy/v1", spec=s) for s in specs]
    )


def test_a_variable_missing_from_a_filter_is_an_error_even_with_no_items():
    count = f"{{{{ request.object.spec.tolerations[?key == '{{{{ {A} }}}}'] || `[]` | length(@) }}}}"
    objects = [
        body | {"spec": body["spec"] | spec}
        for body in (annotated(), annotated(a="x"))
        for spec in ({}, {"tolerations": []}, {"tolerations": [{"key": "x"}]})
    ]
    assert_exact_on(denying(condition(count, "GreaterThan", 0)), objects)


@pytest.mark.parametrize("in_loop", [False, True])
@pytest.mark.parametrize("name", ["settings", "absent"])
def test_a_failed_lookup_denies_even_if_the_validation_cannot_fail(name, in_loop):
    part = {
        "context": [{"name": "settings", "configMap": {"name": name, "namespace": "default"}}],
        "preconditions": {"all": [condition("{{ settings.data.team }}", "Equals", "other")]},
    }
    never = {"deny": {"conditions": {"all": [condition("a", "Equals", "b")]}}}
    loop = {"validate": {"foreach": [{"list": "request.object.spec.containers"} | part | never]}}
    assert_exact_on(loop if in_loop else part | {"validate": never}, [annotated()])


def test_removing_a_key_forgets_nothing_about_a_longer_one():
    labels = "path: /metadata/labels"
    steps = (
        f"{{op: add, {labels}/ab, value: b}}",
        f"{{op: remove, {labels}/a}}",
        f"{{op: remove, {labels}/ab}}",
    )
    assert_exact_on(patching(*steps), [annotated()])


@pytest.mark.parametrize(
    "rule",
    [
        *(denying(condition(f"{{{{ {A} }}}}", "GreaterThan", bound)) for bound in (0, 5, 0.5, "5m")),
        denying(condition(f"{{{{ {A} }}}}", "Equals", "60m")),
        denying(condition(f"{{{{ to_number({A}) }}}}", "GreaterThan", 0)),
        denying(condition(f"{{{{ length({A}) }}}}", "AnyIn", ["01", "2"])),
        *({"validate": {"pattern": {"metadata": {"annotations": {"a": each}}}}} for each in (1, ">5m")),
    ],
)
def test_a_number_or_a_measure_counts_however_it_is_spelt(rule):
    texts = ("", "a", "0", "1", "1.", "+1", "1.0", "1e3", "2m", "1h", "3s", "2Gi")
    assert_exact_on(rule, [annotated(a=text) for text in texts])


MEMBERS = ["ab", "a*", "*", "3", "1-5", "0", "0s", "30", "Inf", "-inf"]


@pytest.mark.parametrize("operator", ["AnyIn", "AllIn", "AnyNotIn", "AllNotIn", "In", "NotIn"])
def test_each_side_of_a_set_operator_is_a_pattern_where_it_was(operator):
    keys = (f"{{{{ {A} }}}}", f"{{{{ [{A}, 'ab'] }}}}", "a?", ["a?", "3"], ["ab"])
    values = (
        "a*",
        "1-5",
        '["a*", "3"]',
        ["a*", "3"],
        f"{{{{ [{B}] }}}}",
        [f"{{{{ {B} }}}}-*", f"{{{{ {B} }}}}"],
    )
    objects = [annotated(a=a, b=b) for a in (*MEMBERS[:5], "ab-c") for b in MEMBERS[:3]]
    rules = [denying(condition(key, operator, value)) for key in keys for value in values]
    assert_exact_on([rule | {"name": f"r{at}"} for at, rule in enumerate(rules)], objects)


def test_equality_and_order_read_text_as_they_did():
    tests = [
        ("NotEquals", f"{{{{ {B} }}}}"),
        ("NotEquals", f"{{{{ {B} }}}}*"),
        ("Equals", "0"),
        ("Equals", "0s"),
    ]
    tests += [(sign, bound) for sign in ("GreaterThan", "LessThan") for bound in (5, "10s", "1Gi")]
    rules = [
        denying(condition(f"{{{{ {A} }}}}", *test)) | {"name": f"r{at}"} for at, test in enumerate(tests)
    ]
    assert_exact_on(rules, [annotated(a=a, b=b) for a in MEMBERS for b in ("a*", "0s", "0")])


@pytest.mark.parametrize("join", ["any", "all"])
def test_an_element_that_lacks_a_key_of_the_preconditions_is_passed_over(join):
    tests = [condition("{{ element.key }}", "NotEquals", "a"), condition(f"{{{{ {A} }}}}", "Equals", "x")]
    loop = {"list": "request.object.spec.tolerations", "preconditions": {join: tests}, "deny": {}}
    objects = [
        body | {"spec": body["spec"] | {"tolerations": [toleration]}}
        for body in (annotated(), annotated(a="x"), annotated(a="y"))
        for toleration in ({}, {"key": "a"}, {"key": "b"})
    ]
    assert_exact_on({"validate": {"foreach": [loop]}}, objects)


def written(rule):
    document, *_ = converted(classic(rule))[0].documents
    return document["spec"]


def test_words_in_a_policys_text_decide_nothing():
    words = "DO_NOT_DELETE ephemeralContainers elementIndex resource.Get"
    gate = {"preconditions": {"all": [condition(TEAM, "NotEquals", words)]}}
    loop = {"list": "request.object.spec.containers", "pattern": {"name": words}}
    generate = {"apiVersion": "v1", "kind": "ConfigMap", "name": "a", "namespace": "b", "data": {"data": {}}}
    validating = written(gate | {"validate": {"failureAction": "Audit", "foreach": [loop]}})
    for spec in (validating, written(gate | {"generate": generate})):
        (rule,) = spec["matchConstraints"]["resourceRules"]
        assert (rule["resources"], rule["operations"]) == (["pods"], ["CREATE", "UPDATE"])
        assert [each["name"] for each in spec["matchConditions"]] == ["precondition"]
    assert ".all(container," in validating["validations"][0]["expression"]


@pytest.mark.parametrize(
    ("text", "lacking"),
    [
        (f"regex_replace_all('[ab]', {A}, 'c')", "regex.replace()"),
        (f"regex_replace_all('^a|b', {A}, 'c')", "regex.replace()"),
        (f"base64_encode({A})", "base64.encode()"),
        ("to_string(request.object.spec)", "json.marshal()"),
    ],
)
def test_what_needs_a_newer_kyverno_says_so_and_is_not_exact(text, lacking):
    (conversion,) = converted(
        classic({"mutate": {"patchStrategicMerge": {"spec": {"nodeName": f"{{{{ {text} }}}}"}}}})
    )
    assert conversion.notes == {
        f"Kyverno 1.17 cannot load it, since its MutatingPolicy has no {lacking}": True
    }


def test_an_exception_for_pods_does_not_excuse_their_ephemeral_containers():
    policy, exception = converted(
        classic(pod_pattern("{X(ephemeralContainers): 'null'}")), classic_exception()
    )
    debugged = annotated() | {"spec": {"containers": [], "ephemeralContainers": [{"name": "debug"}]}}
    request = request_for(debugged, "UPDATE", old_object=annotated(), subresource="ephemeralcontainers")
    comparison, facts = SideBySide(policy, [exception]), FileFacts([], complete=True)
    assert comparison.original_effect(request, facts).verdicts == {"r": "denied"}
    assert list(comparison.differences(request, facts)) == []


@pytest.mark.parametrize(
    ("second", "exact"),
    [
        pytest.param("{spec: {hostname: web}}", True, id="another field"),
        pytest.param("{spec: {nodeName: a}}", True, id="the same value"),
        pytest.param("{spec: {nodeName: b}}", False, id="another value"),
        pytest.param("{spec: {(nodeName): a, hostname: web}}", False, id="reads the first one's field"),
    ],
)
def test_mutations_that_depend_on_their_order_are_not_exact(second, exact):
    rules = (f"mutate: {{patchStrategicMerge: {patch}}}" for patch in ("{spec: {nodeName: a}}", second))
    assert converted(classic(*rules))[0].is_exact is exact


def test_an_order_that_matters_for_few_objects_is_found():
    rare = {"annotations": dict.fromkeys("abc", "yes"), "kinds": ["Pod"]}
    rules = [
        {
            "match": {"any": [{"resources": rare}]},
            "mutate": {"patchStrategicMerge": {"spec": {"nodeName": name}}},
        }
        for name in "ab"
    ]
    assert not converted(classic(*rules))[0].is_exact


@pytest.mark.parametrize("first", ["any", "all"])
@pytest.mark.parametrize("second", ["any", "all"])
@pytest.mark.parametrize("risky_first", [True, False])
def test_a_missing_key_is_an_error_wherever_its_condition_is_reached(first, second, risky_first):
    tests = [
        condition(f"{{{{ {A} }}}}", "Equals", "x"),
        condition("{{ request.operation }}", "Equals", "UPDATE"),
    ]
    gate = {}
    for join, test in zip((first, second), tests if risky_first else reversed(tests), strict=True):
        gate.setdefault(join, []).append(test)
    assert_exact_on({"preconditions": gate, "validate": {"deny": {}}}, [annotated(), annotated(a="x")])


@pytest.mark.parametrize(("failure_policy", "exact"), [("Fail", True), ("Ignore", False)])
def test_a_cel_rule_whose_errors_would_be_ignored_is_not_exact(failure_policy, exact):
    rule = "validate: {cel: {expressions: [{expression: 'object.spec.priority > 1'}]}}"
    assert converted(classic(rule, failurePolicy=failure_policy))[0].is_exact is exact


def assert_same_for(request, rule, *exceptions):
    """Give what the original does."""
    policy, *excusing = converted(classic(rule), *exceptions)
    assert policy.is_exact, (policy.refusals, policy.notes)
    comparison, facts = SideBySide(policy, excusing), FileFacts([], complete=True)
    assert list(comparison.differences(request, facts)) == []
    return comparison.original_effect(request, facts)


def debugging():
    pod = annotated()
    debugged = pod | {"spec": pod["spec"] | {"ephemeralContainers": [{"name": "debug", "image": "busybox"}]}}
    return request_for(debugged, "UPDATE", old_object=pod, subresource="ephemeralcontainers")


def test_a_mutation_still_reaches_ephemeral_containers():
    rule = "mutate: {patchStrategicMerge: {spec: {ephemeralContainers: [{(name): '*', tty: true}]}}}"
    assert assert_same_for(debugging(), rule).mutated["spec"]["ephemeralContainers"][0]["tty"]


def test_a_kind_with_a_version_still_covers_ephemeral_containers():
    filters = [{"resources": {"kinds": ["v1/Pod"]}}, {"resources": {"kinds": ["Secret"], "names": ["a"]}}]
    rule = pod_pattern("{X(ephemeralContainers): 'null'}") | {"match": {"any": filters}}
    assert assert_same_for(debugging(), rule).verdicts


@pytest.mark.parametrize("kind", ["*", "Pod"])
def test_excluding_a_kind_does_not_exclude_its_subresources(kind):
    rule = {"match": of_kinds("Pod", "Pod/status"), "exclude": of_kinds(kind), "validate": {"deny": {}}}
    rule["validate"]["allowExistingViolations"] = False
    request = request_for(annotated(), "UPDATE", old_object=annotated(), subresource="status")
    assert assert_same_for(request, rule).verdicts


def test_an_override_goes_by_a_namespaces_own_labels():
    override = {"action": "Enforce", "namespaceSelector": {"matchLabels": {"stage": "live"}}}
    validate = {"failureAction": "Audit", "failureActionOverrides": [override], "deny": {}}
    namespace = resource("Namespace", "shop", "", "v1")
    namespace["metadata"]["labels"] = {"stage": "live"}
    effect = assert_same_for(request_for(namespace), {"match": of_kinds("Namespace"), "validate": validate})
    assert effect.verdicts == {"r": "denied"}


def test_the_current_value_in_a_selected_item_is_that_items():
    pod = annotated()
    pod["spec"]["containers"].append({"name": "second", "image": "redis"})
    rule = "mutate: {patchStrategicMerge: {spec: {containers: [{(name): '*', image: 'a.io/{{ @ }}'}]}}}"
    containers = assert_same_for(request_for(pod), rule).mutated["spec"]["containers"]
    assert [each["image"] for each in containers] == ["a.io/nginx", "a.io/redis"]


def test_keys_with_variables_keep_their_anchors():
    rule = f"mutate: {{patchStrategicMerge: {{metadata: {{annotations: {{'+({{{{ {A} }}}})': new}}}}}}}}"
    assert_exact_on(rule, [annotated(a="b"), annotated(a="b", b="old")])


@pytest.mark.parametrize(("with_data", "exact"), [(False, True), (True, False)])
def test_clones_made_in_a_loop_outlive_their_policy(with_data, exact):
    part = {"list": "['a']", "apiVersion": "v1", "kind": "Secret", "name": "s", "namespace": "{{ element }}"}
    parts = [
        part | {"clone": {"namespace": "default", "name": "s"}},
        *[part | {"data": {"type": "a"}}] * with_data,
    ]
    (migration,) = converted(classic({"generate": {"synchronize": True, "foreach": parts}}))
    assert migration.documents[0]["spec"]["evaluation"]["orphanDownstreamOnPolicyDelete"] == {"enabled": True}
    assert migration.is_exact is exact


@pytest.mark.parametrize(("suffix", "errs"), [("", True), ("[]", False), (" || `[]`", False)])
def test_a_loop_of_merges_over_a_missing_list_is_an_error_where_it_was(suffix, errs):
    patch = {"spec": {"initContainers": [{"name": "{{ element.name }}", "tty": True}]}}
    loop = {"list": f"request.object.spec.initContainers{suffix}", "patchStrategicMerge": patch}
    assert bool(assert_same_for(request_for(annotated()), {"mutate": {"foreach": [loop]}}).verdicts) is errs
