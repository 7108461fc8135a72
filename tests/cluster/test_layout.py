"""Webhooks are matched here as the API server matches them, and held to what the engine matches."""

import itertools
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from ostiary.cluster.installation import Installation
from ostiary.cluster.settings import Settings
from ostiary.cluster.webhooks.configuration import WebhookPlan, resource_webhooks
from ostiary.cluster.webhooks.coverage import KindResolver
from ostiary.cluster.webhooks.needs import Needs
from ostiary.cluster.webhooks.proof_paths import split_proof
from ostiary.engine.matching import matches
from ostiary.ir.match import (
    AllOf,
    AnyOf,
    Kind,
    Labels,
    NamespaceLabels,
    Namespaces,
    Not,
    Operations,
    Resources,
    Scoped,
)
from ostiary.ir.policy import Triggers, Webhook
from ostiary.ir.routing import confined, may_match_in
from ostiary.ir.selection import Conversion, selects
from ostiary.ir.summary import Phase, PolicySummary, RuleSummary
from ostiary.kube.discovery import Served
from ostiary.model.kinds import ApiResource, resource_of
from ostiary.model.request import Route, request_for
from ostiary.model.result import Action, PolicyRef
from ostiary.model.selectors import Requirement, Selector

KINDS = [("v1", "Pod"), ("apps/v1", "Deployment"), ("v1", "Node"), ("v1", "Namespace")]
WIDGETS = [
    replace(resource_of(f"a.io/{version}", "Widget"), namespaced=True) for version in ("v1", "v2", "v3")
]
SERVED = [
    Served(each, frozenset(), {}, True)
    for each in (
        *(resource_of(*kind) for kind in (*KINDS, ("v1", "Event"), ("events.k8s.io/v1", "Event"))),
        *WIDGETS,
    )
]
PLAN = WebhookPlan(Installation(), Settings(), Needs(KindResolver(SERVED)), "a" * 32, bundle_bytes=1600)
NAME = "kubernetes.io/metadata.name"
PODS = Kind("", "v1", "Pod")


def policy(name, match, namespace="", phase=Phase.VALIDATE, classic=False, **webhook):
    ref = PolicyRef("Policy", name, namespace, "kyverno.io" if classic else "policies.kyverno.io")
    webhook |= {"early": classic, "optional": not classic}
    match = confined(ref, AllOf((match, Operations(("CREATE",)))))
    rules = (RuleSummary("", "", (phase,), match, Action.DENY),)
    return PolicySummary(ref, rules, True, Triggers(), Webhook(**webhook), {}, (), "")


def selection_of(entry):
    return "/" + split_proof(entry["clientConfig"]["service"]["path"])[1].split("/", 2)[2]


def is_selected(selector, labels):
    return all(
        Requirement(each["key"], each["operator"], tuple(each.get("values", ()))).holds(labels)
        for each in selector.get("matchExpressions", ())
    )


def has_rule(entry, resource: ApiResource):
    return any(
        {"*", resource.group} & {*rule["apiGroups"]}
        and {"*", resource.version} & {*rule["apiVersions"]}
        and {"*", "*/*", resource.plural} & {*rule["resources"]}
        and rule["scope"] in ("*", "Namespaced" if resource.namespaced else "Cluster")
        for rule in entry["rules"]
    )


def is_called(entry, resource, namespace, labels):
    patterns = [
        json.loads(each["expression"].removeprefix("request.namespace.matches(")[:-1])
        for each in entry["matchConditions"]
        if each["name"] == "ostiary.io/namespaces"
    ]
    selecting = labels | {NAME: "it"} if resource.kind == "Namespace" else namespace
    return (
        has_rule(entry, resource)
        and (selecting is None or is_selected(entry["namespaceSelector"], selecting))
        and is_selected(entry["objectSelector"], labels)
        and all(re.search(pattern, namespace[NAME]) for pattern in patterns)
    )


class Asked:
    """What `matches` reads of a Context."""

    def __init__(self, resource, namespace, labels):
        metadata = {"name": "it", "namespace": namespace and namespace[NAME], "labels": labels}
        subject = {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata}
        self.request = request_for(subject, resource=resource)
        self.namespace_object = lambda: {"metadata": {"labels": namespace}}


NAMESPACES = [
    {NAME: name} | team | env
    for name, team, env in itertools.product(
        ("a", "b", "prod-1"), ({}, {"team": "x"}, {"team": "y"}), ({}, {"env": "x"})
    )
]
REQUESTS = [
    (resource, namespace, labels)
    for resource in (resource_of(*kind) for kind in KINDS)
    for namespace in (NAMESPACES if resource.namespaced else [None])
    for labels in ({}, {"team": "x"})
]
SELECTORS = st.lists(
    st.sampled_from(
        [
            *(
                Requirement(key, operator, ("x",) if operator.endswith("In") else ())
                for key in ("team", "env")
                for operator in ("In", "NotIn", "Exists", "DoesNotExist")
            ),
            Requirement("team", "In", ("y",)),
            Requirement("team", "Like", ("*",)),
            Requirement("not a key", "DoesNotExist"),
            Requirement(NAME, "DoesNotExist"),
        ]
    ),
    min_size=1,
    max_size=2,
).map(lambda each: Selector(tuple(each)))
TARGETS = st.sampled_from(
    [PODS, PODS, Kind("*", "*", "*"), Kind("*", "*", "N*"), Resources(("apps",), ("v1",), ("*",))]
)
PARTS = st.recursive(
    st.builds(NamespaceLabels, SELECTORS, st.booleans())
    | st.builds(Labels, SELECTORS)
    | st.sampled_from([Namespaces(each) for each in (("a",), ("a", "b"), ("prod-*",), ("b", "pro?-1"))])
    | st.sampled_from([PODS, Scoped(True), Scoped(False)]),
    lambda inner: (
        st.builds(Not, inner)
        | st.builds(AllOf, st.tuples(inner, inner))
        | st.builds(AnyOf, st.tuples(inner, inner))
    ),
    max_leaves=4,
)


@settings(max_examples=80, derandomize=True, deadline=None)
@given(st.lists(st.tuples(TARGETS, PARTS, st.sampled_from(["", "", "a"])), min_size=1, max_size=5))
def test_a_request_that_a_policy_matches_is_sent_exactly_once(drawn):
    policies = [policy(str(at), AllOf(each[:2]), each[2]) for at, each in enumerate(drawn)]
    entries = resource_webhooks(PLAN, "validate", policies).entries
    assert "not a key" not in json.dumps(entries)
    for request in REQUESTS:
        calls = sum(is_called(entry, *request) for entry in entries if entry["matchPolicy"] == "Exact")
        asked = Asked(*request)
        needed = any(matches(each.rules[0].match, asked) for each in policies)
        assert calls == 1 if needed else calls <= 1, request
        if needed and request[1]:
            route = asked.request.route
            assert any(may_match_in(each.rules[0].match, route, request[1][NAME]) for each in policies)


def team(operator, *values):
    return NamespaceLabels(Selector((Requirement("team", operator, values),)))


@pytest.mark.parametrize(
    "limits",
    [
        pytest.param([Namespaces(("a",)), team("In", "x")], id="a name or a label"),
        pytest.param([Not(Namespaces(("a",)))], id="an excluded name"),
        pytest.param([Not(team("NotIn", "x")), team("DoesNotExist")], id="an excluded selector"),
        pytest.param([Namespaces(("prod-*",)), Namespaces(("a",))], id="a wildcard"),
    ],
)
@pytest.mark.parametrize("target", [PODS, Kind("*", "*", "*")], ids=["Pods", "every kind"])
def test_other_namespaces_are_not_sent(limits, target):
    policies = [policy(str(at), AllOf((target, limit))) for at, limit in enumerate(limits)]
    entries = resource_webhooks(PLAN, "validate", policies).entries
    assert entries[0]["name"] == "validate.ostiary.svc-fail"
    for request in ((resource_of("v1", "Pod"), namespace, {}) for namespace in NAMESPACES):
        needed = any(matches(each.rules[0].match, Asked(*request)) for each in policies)
        assert sum(is_called(entry, *request) for entry in entries) == needed


def judged_in(policies, asked):
    """For each policy, the versions in which it gets a request."""
    seen = {each.ref.name: [] for each in policies}
    alike = [each.resource for each in SERVED if each.resource.plural == asked.plural]
    for entry in resource_webhooks(PLAN, "validate", policies).entries:
        converts, selection = entry["matchPolicy"] == "Equivalent", selection_of(entry)
        sent = next((each for each in (alike if converts else [asked]) if has_rule(entry, each)), None)
        if sent is None or (converts and sent == asked):
            continue
        route = Route(sent.group, sent.version, sent.plural, "", sent.kind, "CREATE", True)
        selection += str(Conversion("validate", route, asked.group, asked.version)) if converts else ""
        for each in policies:
            if selects(selection, each) and may_match_in(each.rules[0].match, route, "a"):
                seen[each.ref.name].append(sent.api_version)
    return seen


@pytest.mark.parametrize("asked", WIDGETS, ids=lambda each: each.version)
def test_each_policy_gets_a_request_once_in_the_clients_version_or_else_its_own(asked):
    named = [each for size in (1, 2, 3) for each in itertools.combinations(("v1", "v2", "v3"), size)]
    policies = [policy("".join(each), Resources(("a.io",), each, ("widgets",))) for each in named]
    policies.append(policy("every v2", Resources(("*",), ("v2",), ("*",))))
    policies.append(policy("not v3", AllOf((Kind("*", "*", "Widget"), Not(Kind("*", "v3", "Widget"))))))
    expected = {
        "".join(each): [f"a.io/{asked.version if asked.version in each else each[0]}"] for each in named
    }
    expected |= {"every v2": ["a.io/v2"], "not v3": [asked.api_version] * (asked.version != "v3")}
    assert judged_in(policies, asked) == expected


@pytest.mark.parametrize("asked", ["v1", "events.k8s.io/v1"])
def test_events_are_converted_between_their_groups(asked):
    policies = [policy(group or "core", Kind(group, "v1", "Event")) for group in ("", "events.k8s.io")]
    expected = {"core": ["v1"], "events.k8s.io": ["events.k8s.io/v1"]}
    assert judged_in(policies, resource_of(asked, "Event")) == expected


def test_mutations_are_parted_only_around_one_that_runs_once():
    either = AnyOf((PODS, Kind("apps", "v1", "Deployment")))
    policies = [
        policy("classic", either, phase=Phase.MUTATE, classic=True),
        policy("once", PODS, phase=Phase.MUTATE, once=True),
        policy("again", either, phase=Phase.MUTATE),
    ]
    entries = resource_webhooks(PLAN, "mutate", policies).entries

    def calls(*kind):
        return [
            (
                entry["reinvocationPolicy"],
                [each.ref.name for each in policies if selects(selection_of(entry), each)],
            )
            for entry in entries
            if has_rule(entry, resource_of(*kind))
        ]

    assert calls("v1", "Pod") == [("IfNeeded", ["classic"]), ("Never", ["once"]), ("IfNeeded", ["again"])]
    assert calls("apps/v1", "Deployment") == [("IfNeeded", ["classic", "again"])]


def test_a_released_replica_is_sent_only_the_paths_that_it_serves():
    policies = [policy("once", Kind("a.io", "v1", "Widget"), phase=Phase.MUTATE, once=True)]
    (entry,) = resource_webhooks(replace(PLAN, proof=""), "mutate", policies).entries
    assert (entry["clientConfig"]["service"]["path"], entry["matchPolicy"]) == ("/mutate/fail", "Equivalent")


def conditions(number):
    return (("named", f"object.metadata.name == 'pod-{number}'"),)


@pytest.mark.parametrize(
    "make",
    [
        pytest.param(lambda at: policy(f"p{at}", PODS, match_conditions=conditions(at)), id="conditions"),
        pytest.param(
            lambda at: policy(f"p{at}", PODS, classic=True, match_conditions=conditions(at), guarded=True),
            id="classic conditions",
        ),
        pytest.param(lambda at: policy("p", PODS, f"tenant-{at}"), id="tenants"),
        pytest.param(
            lambda at: policy(f"p{at}", AllOf((Kind("", "v1", f"Kind{at}"), team("In", f"t{at}")))),
            id="a kind and a selector each",
        ),
        pytest.param(
            lambda at: policy(
                "p", Resources((f"{'g' * 200}{at}", f"{'h' * 200}{at}"), ("v1",), ("a",)), f"t{at}"
            ),
            id="tenants with kinds of their own",
        ),
    ],
)
def test_thousands_of_policies_fit_in_a_few_webhooks(make):
    entries, _, left_out = resource_webhooks(PLAN, "validate", map(make, range(2000)))
    assert left_out == []
    assert 1 <= len(entries) <= 2
    assert len(json.dumps(entries)) < 600_000


def test_policies_that_only_the_api_server_can_select_leave_room_for_the_others():
    greedy = [
        policy("p", PODS, f"t{at}", classic=True, match_conditions=conditions(at)) for at in range(2000)
    ]
    admins = policy("z", PODS, classic=True, match_conditions=conditions(0))
    entries, own, left_out = resource_webhooks(PLAN, "validate", [*greedy, admins, policy("plain", PODS)])
    assert admins in own
    assert len(own) + len(left_out) == 2001
    assert len(entries) == len(own) + 1
    assert len(json.dumps(entries)) + len(entries) * PLAN.bundle_bytes < 1_400_000
