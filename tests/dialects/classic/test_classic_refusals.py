"""What does not compile, and what compiles but is refused in a cluster."""

import pytest

from ostiary.backends.python.cache import precompile
from ostiary.dialects.classic import validity
from ostiary.dialects.compiler import broken_policy, compile_unit
from ostiary.dialects.units import Unit
from ostiary.documents.document import Document
from ostiary.engine import evaluation
from ostiary.engine.snapshot import Snapshot
from ostiary.lang.scope import Context
from ostiary.model.errors import InputError
from ostiary.model.kinds import ApiResource
from ostiary.model.lookups import FactTable
from ostiary.model.request import request_for
from ostiary.model.result import Action
from tests.support.cel_policies import controller_of, pod
from tests.support.classic_policies import classic, classic_exception, condition, of_kinds, yaml

DENY = "validate: {deny: {}}\n"
MAP = "apiVersion: v1, kind: ConfigMap, name: a"


def unit(*rules, **policy):
    return Unit(Document(classic(*rules, **policy)))


def refusal(attempt, refused):
    with pytest.raises(InputError) as caught:
        attempt(refused)
    return f"{caught.value.origin.path.removeprefix('spec.rules[0]')}: {caught.value.problem}"


@pytest.mark.parametrize(
    ("rule", "fault"),
    [
        ("validate: {patern: {}}", '.validate.patern: unknown field "patern"; did you mean "pattern"?'),
        ("validate: {deny: {}, pattern: {a: 1}}", ".validate: needs exactly one of"),
        (DENY + "mutate: {patchStrategicMerge: {a: 1}}", ": needs exactly one of validate, mutate"),
        (
            "mutate: {patchStrategicMerge: {a: [{$retainKeys: b}]}}",
            ".mutate.patchStrategicMerge.a[0].$retainKeys: must be a list",
        ),
        (
            "validate: {assert: {object: {($x): 1}}}",
            ".validate.assert.object.($x): invalid JMESPath: variable not defined",
        ),
        (
            "validate: {manifests: {attestors: []}}",
            ".validate.manifests.attestors: is required",
        ),
        ("validate: {pattern: {spec: [{a: '{{ a..b }}'}]}}", ".validate.pattern.spec[0].a: invalid JMESPath"),
        ("validate: {pattern: {a: '$(./../b)'}}", ".validate.pattern.a: $(./../b) leads to no value"),
        ("validate: {foreach: [{list: 'nope(a)', deny: {}}]}", ".validate.foreach[0].list: invalid JMESPath"),
        ("validate: {podSecurity: {level: strict}}", '.validate.podSecurity: the level "strict"'),
        (
            DENY + "preconditions: [{key: a, operator: Eqals, value: b}]",
            '.preconditions[0].operator: "Eqals" is not',
        ),
        (DENY + "context: [{name: a}]", ".context[0]: needs exactly one of"),
        (
            DENY + "match: {any: [{resources: {kinds: [Pod]}}], resources: {kinds: [Job]}}",
            ".match: can have only one",
        ),
        (
            DENY + "context: [{name: a, configMap: {name: a, namespace: billing}}]",
            '.context[0].configMap.namespace: "billing" is outside',
        ),
        (
            "mutate: {patchesJson6902: '- {op: add, path: a, value: 1}'}",
            ".mutate.patchesJson6902: operation 0: path must",
        ),
        (f"generate: {{{MAP}, data: {{a: 1}}, clone: {{name: b}}}}", ".generate: can have only one of"),
    ],
)
def test_a_fault_is_named_by_its_field(rule, fault):
    assert refusal(compile_unit, unit(rule, namespace="shop")).startswith(fault)


@pytest.mark.parametrize(("action", "expected"), [("Enforce", Action.DENY), ("Audit", Action.AUDIT)])
def test_a_broken_policy_still_meets_the_requests_that_it_is_about(action, expected):
    broken = unit("validate: {pattern: {a: '{{ a..b }}'}}", validationFailureAction=action)
    snapshot = Snapshot([broken_policy(broken, InputError("broken"))], [])
    for subject in (pod(), controller_of("Deployment", pod())):
        running = evaluation.validate(snapshot, Context(request_for(subject), FactTable()))
        running.finish()
        assert [(result.status, result.actions) for result in running.results] == [("error", expected)]


@pytest.mark.parametrize(
    ("rule", "policy", "fault"),
    [
        (DENY, {"admission": False, "background": False}, "disabling both"),
        ("mutate: {patchStrategicMerge: {a: 1}}", {"admission": False}, "only allowed with validation"),
        (DENY + f"name: {'a' * 64}", {}, "longer than 63"),
        (DENY + "match: {resources: {names: [a]}}", {}, "at least one kind"),
        (DENY + "match: {resources: {kinds: ['*']}}", {}, "wildcard policy"),
        (DENY + "match: {resources: {kinds: [Pod/exec]}}", {}, "with subresource"),
        (
            DENY + "match: {resources: {kinds: [Pod], names: ['{{ request.name }}']}}",
            {},
            "variables are not allowed",
        ),
        (DENY + "match: {resources: {kinds: [Namespace]}}", {"namespace": "shop"}, "cluster-scoped"),
        (DENY + "exclude: {any: [{resources: {kinds: [Pod]}}]}", {}, "empty set"),
        (DENY + "exclude: {clusterRoles: [admin]}", {}, "set background to false"),
        ("validate: {deny: {}, message: '{{ request.userInfo.username }}'}", {}, "set background to false"),
        ("validate: {pattern: {a: '{{ reqest.name }}'}}", {}, 'did you mean "request"'),
        ("validate: {pattern: {a: '{{ element.name }}'}}", {}, "only inside a foreach"),
        ("validate: {pattern: {+(a): 1}}", {}, "anchor +() is not allowed"),
        ("validate: {pattern: {metadata: {labels: {a: 1}}}}", {}, "only string values"),
        (DENY + "context: [{name: images, variable: {value: 1}}]", {}, "pre-defined variable"),
        (
            DENY + "preconditions: [{key: '{{request.operation}}', operator: AnyIn, value: [PATCH]}]",
            {},
            "not one of CREATE",
        ),
        (DENY + "preconditions: [{key: a, operator: Equals}]", {}, ".value: is required"),
        (
            DENY,
            {
                "validationFailureActionOverrides": yaml(
                    "[{action: Audit, namespaces: ['a*']}, {action: Enforce, namespaces: [ab]}]"
                )
            },
            "conflicts with",
        ),
        (
            "mutate: {mutateExistingOnPolicyUpdate: true, patchStrategicMerge: {a: 1}}",
            {},
            ".targets: is required",
        ),
        (
            "mutate: {targets: [{kind: Pod, name: '{{ target.a }}'}], patchStrategicMerge: {a: 1}}",
            {},
            "target is known only",
        ),
        (
            "mutate: {patchesJson6902: '- {op: remove, path: \"/{{ request.name }}\"}'}",
            {},
            "variables in a path",
        ),
        (f"generate: {{{MAP}}}", {}, "is required for a namespaced kind"),
        ("generate: {apiVersion: v1, kind: Namespace, name: a, namespace: b}", {}, "must not be set"),
        (f"generate: {{{MAP}, namespace: '{{{{ request.name }}}}'}}", {"namespace": "shop"}, "own namespace"),
        ("generate: {namespace: a, cloneList: {namespace: b, kinds: [v1/Secret, v1/Node]}}", {}, "mixes"),
    ],
)
def test_a_cluster_refuses_what_kyverno_does(rule, policy, fault):
    compile_unit(unit(rule, **policy))
    assert fault in refusal(validity.check, unit(rule, **policy))


def test_a_custom_kinds_scope_comes_from_the_cluster():
    generating = unit("generate: {apiVersion: x.io/v1, kind: Role, name: a, namespace: b}")
    assert validity.check(generating) == []
    with pytest.raises(InputError, match="must not be set"):
        validity.check(generating, lambda *_: ApiResource("x.io", "v1", "Role", "roles", False))


def test_an_exception_for_a_user_cannot_be_in_the_background():
    match = {"any": [of_kinds("Pod")["any"][0] | {"subjects": [{"kind": "User", "name": "a"}]}]}
    assert validity.check(Unit(Document(classic_exception(match=match, background=False)))) == []
    assert "set background to false" in refusal(
        validity.check, Unit(Document(classic_exception(match=match)))
    )


def test_deprecated_words_get_warnings():
    rule = DENY + "preconditions: [{key: a, operator: In, value: [a]}]"
    warnings = validity.check(unit(rule, validationFailureAction="audit"))
    assert [warning.partition(":")[0] for warning in warnings] == [
        "spec.validationFailureAction",
        "spec.rules[0].preconditions[0].operator",
    ]


def test_what_an_update_may_change_of_a_generate_rule():
    def version(generate=None, synchronize=True, **rule):
        base = yaml(f"{{{MAP}, namespace: b, data: {{a: 1}}}}") | {"synchronize": synchronize}
        return unit({"generate": base | (generate or {}), **rule})

    assert (
        validity.check(version({"data": {"a": 2}}, False, skipBackgroundRequests=True), old=version()) == []
    )
    assert validity.check(version(match=of_kinds("Job")), old=version(synchronize=False)) == []
    assert "stale" in validity.check(version({"name": "other"}), old=version())[0]
    for changed in (version(name="renamed"), version(match=of_kinds("Job"))):
        with pytest.raises(InputError, match="immutable fields"):
            validity.check(changed, old=version())


def test_a_rules_own_context_cannot_read_the_target_to_build_an_expression():
    rule = {
        "context": [{"name": "x", "variable": {"jmesPath": "{{ target.data.path }}"}}],
        "mutate": {"targets": [{"apiVersion": "v1", "kind": "Pod"}], "patchStrategicMerge": {"a": "{{ x }}"}},
    }
    with pytest.raises(InputError, match="target is known only"):
        validity.check(Unit(Document(classic(rule))))


def test_variables_nest_only_as_deep_as_they_can_be_compiled():
    def policy(depth):
        key = "{{ a." * depth + "b" + " }}" * depth
        return classic({"validate": {"deny": {"conditions": [condition(key, "Equals", 1)]}}})

    assert precompile(compile_unit(Unit(Document(policy(64))))) == ""
    with pytest.raises(InputError, match="nested more than 64 deep"):
        compile_unit(Unit(Document(policy(65))))
