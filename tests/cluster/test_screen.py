"""The registered webhooks are called here as the API server calls them, with our own CEL for their conditions."""

import json
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from ostiary.backends.cel.screen.writing import compiling_cost
from ostiary.cluster.screen import crowding, fitting
from ostiary.cluster.screen.duties import Audience, duties_of
from ostiary.cluster.screen.fitting import ScreenPlan, screened_webhooks
from ostiary.cluster.screen.printing import print_unit
from ostiary.cluster.screen.settling import Settling
from ostiary.cluster.screen.standing import standing_of
from ostiary.cluster.webhooks.configuration import is_observing
from ostiary.cluster.webhooks.proof_paths import split_proof
from ostiary.dialects.compiler import compile_unit
from ostiary.dialects.units import Unit
from ostiary.documents.document import Document
from ostiary.engine.matching import matches
from ostiary.ir.call_roles import split_role
from ostiary.ir.routing import confined
from ostiary.ir.summary import summarize
from ostiary.lang.cel.compiler import compile_cel
from ostiary.lang.cel.environment import KUBERNETES, Environment
from ostiary.model.kinds import resource_of
from ostiary.model.result import PolicyRef
from tests.cluster.test_layout import NAME, PLAN, Asked, has_rule, is_selected
from tests.support.cel import scope_of
from tests.support.cluster_cases import CEL_API, bulky, forbid_labels, in_namespace

POD, DEPLOYMENT, NODE = (
    resource_of(*kind) for kind in (("v1", "Pod"), ("apps/v1", "Deployment"), ("v1", "Node"))
)
SCANNED = {("", "pods"), ("apps", "deployments")}
UNSCANNED = {"background": {"enabled": False}}
TIMED = [{"expression": "time.now().getFullYear() > 2000"}]


@cache
def compiled(text):
    product = compile_unit(Unit(Document(json.loads(text))))
    return product, print_unit(product)


class Registered:
    def __init__(self, *documents, exceptions=(), recording=False, scanned=SCANNED):
        units = [compiled(json.dumps(each)) for each in documents]
        audience = Audience([compiled(json.dumps(each))[1] for each in exceptions], scanned, recording)
        self.policies = [policy for policy, _ in units]
        summaries = list(map(summarize, self.policies))
        duties = {
            summary.ref: duties_of(PLAN.needs, summary, printed, audience)
            for summary, (_, printed) in zip(summaries, units, strict=True)
        }
        found, unscreened = screened_webhooks(PLAN, ScreenPlan(duties), summaries)
        self.entries = found.entries
        self.standings = {
            each.ref.key: standing_of(each, duties[each.ref], unscreened.get(each.ref, ""))
            for each in summaries
        }

    def called(self, resource=POD, namespace="a", of_namespace=(), **labels):
        home = {NAME: namespace, **dict(of_namespace)} if resource.namespaced else None
        raw = Asked(resource, home, labels).request.raw
        request = {key: value for key, value in raw.items() if value and "bject" not in key}
        request |= {"requestKind": raw["kind"], "requestResource": raw["resource"]}
        scope = scope_of({"request": request, "object": raw["object"], "oldObject": None})
        return [
            entry
            for entry in self.entries
            if has_rule(entry, resource)
            and (home is None or is_selected(entry["namespaceSelector"], home))
            and is_selected(entry["objectSelector"], labels)
            and False not in [program(each["expression"]).run(scope) for each in entry["matchConditions"]]
        ]

    def calls(self, *request, **labels):
        return [entry["failurePolicy"] for entry in self.called(*request, **labels)]


@cache
def program(source):
    return compile_cel(source, Environment(frozenset(("request", "object", "oldObject")), KUBERNETES))


def role_of(entry):
    return split_role(split_proof(entry["clientConfig"]["service"]["path"])[1])[0]


def policy(name, label="bad", resource=("", "pods"), selector=None, **spec):
    made = forbid_labels(label, name=name, **spec)
    made["spec"]["matchConstraints"]["resourceRules"][0] |= {
        "apiGroups": [resource[0]],
        "resources": [resource[1]],
    }
    if selector:
        made["spec"]["matchConstraints"]["namespaceSelector"] = {"matchLabels": selector}
    return made


def audit(name="audit", **spec):
    return policy(name, validationActions=["Audit"], **spec)


ROLES = {
    "enforces": {},
    "needs the gateway": {"validations": TIMED},
    "is scanned": {"validationActions": ["Audit"]},
    "is observed": {"validationActions": ["Audit"], "evaluation": UNSCANNED},
}
DRAWN = st.tuples(
    st.sampled_from(["enforces", *ROLES]),
    st.sampled_from(["x", "y"]),
    st.sampled_from([("", "pods"), ("", "pods"), ("apps", "deployments"), ("", "nodes"), ("*", "*")]),
    st.sampled_from([None, None, {"team": "x"}, {"env": "x"}, {NAME: "b"}]),
    st.sampled_from(["", "", "a"]),
)
REQUESTS = [
    (resource, name, of_namespace, labels)
    for resource in (POD, DEPLOYMENT, NODE)
    for name, of_namespace in (
        ("a", {}),
        ("a", {"team": "x"}),
        ("b", {"env": "x"}),
        ("c", {"team": "x", "env": "x"}),
    )
    for labels in ({}, {"x": "1"}, {"y": "1"})
]


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(DRAWN, min_size=1, max_size=4), st.booleans())
def test_a_write_gets_one_call_at_most_and_it_fails_closed_only_if_a_rule_may_deny(drawn, recording):
    drawn = [(*each[:3], None if each[4] else each[3], each[4]) for each in drawn]
    documents = []
    for at, (role, label, resource, selector, tenant) in enumerate(drawn):
        document = policy(f"p{at}", label, resource, selector, **ROLES[role])
        documents.append(in_namespace(tenant, document) if tenant else document)
    registered = Registered(*documents, recording=recording, scanned={*SCANNED, ("", "nodes")})
    for resource, name, of_namespace, labels in REQUESTS:
        asked = Asked(resource, {NAME: name, **of_namespace} if resource.namespaced else None, labels)
        matching = [
            each
            for each, made in zip(drawn, registered.policies, strict=True)
            if matches(confined(made.ref, made.rules[0].match), asked)
        ]
        calls = registered.calls(resource, name, of_namespace, **labels)
        if any(
            role == "needs the gateway" or (role == "enforces" and label in labels)
            for role, label, *_ in matching
        ):
            assert calls == ["Fail"]
        elif any(recording or role == "is observed" for role, *_ in matching):
            assert calls == ["Ignore"]
        else:
            assert calls in ([], ["Ignore"])


@pytest.mark.parametrize(
    ("others", "resource"),
    [
        pytest.param([], ("", "pods"), id="beside a selector"),
        pytest.param([], ("*", "*"), id="beside a selector for every kind"),
        pytest.param(list(map(bulky, range(6))), ("", "pods"), id="in a split screen"),
    ],
)
@pytest.mark.parametrize("operator", ["", "In", "NotIn"])
def test_relabelling_a_namespace_during_a_write_escapes_no_policy_that_ignores_labels(
    others, resource, operator
):
    """The API server reads a namespace's labels anew for each webhook."""
    steady = policy("steady")
    if operator:
        named = {"key": NAME, "operator": operator, "values": ["a" if operator == "In" else "b"]}
        steady["spec"]["matchConstraints"]["namespaceSelector"] = {"matchExpressions": [named]}
    registered = Registered(steady, policy("in-prod", "odd", resource, {"env": "x"}), *others)
    inside, outside = (registered.called(POD, "a", labels, bad="1") for labels in ({"env": "x"}, {}))
    assert [each for each in inside if each in outside]
    assert registered.calls(POD, "a", {"env": "x"}) == registered.calls(POD, "a", odd="1") == []
    assert registered.calls(POD, "a", {"env": "x"}, odd="1") == ["Fail"]
    ref = PolicyRef("ValidatingPolicy", "steady")
    assert [sum(role_of(each).reports(ref, "") for each in called) for called in (inside, outside)] == [1, 1]


@pytest.mark.parametrize(
    "expression", ["has(object.spec)", "request.operation == 'DELETE' || has(object.spec)"]
)
def test_an_audit_that_the_scan_reports_needs_no_webhook(expression):
    assert Registered(audit(validations=[{"expression": expression}])).entries == []


@pytest.mark.parametrize(
    ("spec", "scanned"),
    [
        pytest.param({"evaluation": UNSCANNED}, SCANNED, id="background off"),
        pytest.param({}, (), id="a kind that the controller may not list"),
        pytest.param(
            {"validations": [{"expression": "request.userInfo.username == 'a'"}]}, SCANNED, id="the user"
        ),
        pytest.param({"validations": [{"expression": "oldObject == null"}]}, SCANNED, id="the old object"),
        pytest.param(
            {"validations": [{"expression": "request.operation != 'UPDATE'"}]}, SCANNED, id="updates"
        ),
        pytest.param(
            {"auditAnnotations": [{"key": "a", "valueExpression": "'a'"}]}, SCANNED, id="annotations"
        ),
    ],
)
def test_an_audit_that_needs_the_review_is_observed_briefly(spec, scanned):
    (entry,) = Registered(audit(**spec), scanned=scanned).called()
    assert (entry["failurePolicy"], entry["timeoutSeconds"], is_observing(entry)) == ("Ignore", 2, True)


@pytest.mark.parametrize(("value", "calls"), [("a", []), ("{{ request.userInfo.username }}", ["Ignore"])])
def test_a_trigger_is_sent_only_if_no_watch_shows_what_its_rule_reads(value, calls):
    made = {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "name": "a",
        "namespace": "a",
        "data": {"data": {"a": value}},
    }
    rule = {"name": "r", "match": {"any": [{"resources": {"kinds": ["Pod"]}}]}, "generate": made}
    spec = {"background": False, "rules": [rule]}
    document = {
        "apiVersion": "kyverno.io/v1",
        "kind": "ClusterPolicy",
        "metadata": {"name": "g"},
        "spec": spec,
    }
    assert Registered(document).calls() == calls


@pytest.mark.parametrize(("spec", "calls"), [({}, []), ({"evaluation": UNSCANNED}, ["Ignore"])])
def test_an_exception_widens_no_screen_and_is_observed_only_for_a_rule_that_is_not_scanned(spec, calls):
    exempting = {"policyRefs": [{"name": "p", "kind": "ValidatingPolicy"}]}
    metadata = {"name": "all", "namespace": "ostiary"}
    exception = {"apiVersion": CEL_API, "kind": "PolicyException", "metadata": metadata, "spec": exempting}
    registered = Registered(policy("p", **spec), exceptions=[exception])
    assert (registered.calls(), registered.calls(bad="1")) == (calls, ["Fail"])


def test_a_policy_with_its_own_webhook_is_screened_there():
    registered = Registered(
        policy("p", matchConditions=[{"name": "a", "expression": "object.metadata.name == 'it'"}])
    )
    (entry,) = registered.called(bad="1")
    assert "-finegrained-" in entry["name"]
    assert registered.calls() == []


def test_a_split_screen_gives_each_rule_to_one_part():
    registered = Registered(*map(bulky, range(6)))
    assert len(registered.entries) > 1
    assert registered.calls() == []
    for number in range(6):
        (entry,) = registered.called(**{f"bad-{number}": "1"})
        ref = PolicyRef("ValidatingPolicy", f"bulky-{number}")
        assert [each for each in registered.entries if role_of(each).reports(ref, "")] == [entry]


def test_beside_a_split_screen_only_the_observing_call_reports():
    called = Registered(*map(bulky, range(6)), recording=True).called(**{f"bad-{at}": "1" for at in range(6)})
    assert len(called) > 2
    assert [is_observing(each) for each in called if role_of(each).share != range(0)] == [True]


def test_past_the_room_only_the_resource_with_the_largest_rules_loses_its_screen():
    small = policy("small", resource=("apps", "deployments"))
    registered = Registered(*map(bulky, range(95)), small)
    assert len(json.dumps(registered.entries)) < 1_400_000
    assert (registered.calls(DEPLOYMENT), registered.calls(DEPLOYMENT, bad="1")) == ([], ["Fail"])
    assert registered.standings["small"].screened
    assert any("no room" in each.message for each in registered.standings.values())
    assert registered.calls(**{"bad-3": "1"})


@pytest.mark.parametrize(
    "tenants",
    [
        pytest.param([policy("timed", validations=TIMED, resource=("*", "*"))], id="every kind, unscreened"),
        pytest.param(list(map(bulky, range(95))), id="more than there is room for"),
    ],
)
def test_a_tenant_changes_nothing_for_other_namespaces(tenants):
    others = policy("cluster"), in_namespace("b", policy("modest", "odd"))
    registered = Registered(*others, *(in_namespace("a", each) for each in tenants))
    assert registered.calls(POD, "a") == ["Fail"]
    assert registered.calls(POD, "b") == registered.calls(POD, "c") == []
    assert registered.calls(POD, "b", odd="1") == ["Fail"]
    (entry,) = registered.called(POD, "c", bad="1")
    assert entry["matchConditions"] == Registered(others[0]).entries[0]["matchConditions"]


def test_thousands_of_tenants_share_a_few_webhooks():
    product, printed = compiled(json.dumps(in_namespace("a", policy("p"))))
    summaries = [
        summarize(replace(product, ref=replace(product.ref, namespace=f"t{at}"))) for at in range(2000)
    ]
    duties = {each.ref: duties_of(PLAN.needs, each, printed, Audience()) for each in summaries}
    found, unscreened = screened_webhooks(PLAN, ScreenPlan(duties), summaries)
    assert len(found.entries) <= 8
    assert 2000 - len(unscreened) == fitting.ROOM_AMONG_MANY.tenant_bytes // crowding.LEAST_WEIGHT


def test_past_the_most_rules_the_resources_with_the_fewest_keep_their_screens(monkeypatch):
    monkeypatch.setattr(fitting, "ROOM", fitting.ROOM._replace(policy_bytes=4 * crowding.LEAST_WEIGHT))
    on_pods = [policy(f"pods-{at}", f"bad-{at}") for at in range(4)]
    registered = Registered(*on_pods, policy("small", resource=("apps", "deployments")))
    assert (registered.calls(DEPLOYMENT), registered.calls(DEPLOYMENT, bad="1")) == ([], ["Fail"])
    assert registered.calls(POD) == registered.calls(POD, **{"bad-3": "1"}) == ["Fail"]
    assert [each.screened for each in registered.standings.values()] == [False] * 4 + [True]
    assert "no room" in registered.standings["pods-0"].message


@pytest.mark.parametrize(
    ("most", "screened"),
    [
        pytest.param(1.0, ["small", "large", "a/own"], id="all fit"),
        pytest.param(0.99, ["small", "large"], id="tenants give way first"),
        pytest.param(0.3, ["small"], id="then the resource that asks most"),
        pytest.param(0.0, [], id="none fits"),
    ],
)
def test_the_screen_stays_quick_to_compile_and_what_it_leaves_out_is_still_sent(monkeypatch, most, screened):
    def cost(registered):
        conditions = (each for entry in registered.entries for each in entry["matchConditions"])
        return sum(compiling_cost(each["expression"]) for each in conditions)

    tests = [{"expression": f"!('bad-{at}' in object.metadata.labels)"} for at in range(100)]
    documents = (
        policy("small", resource=("apps", "deployments")),
        policy("large", validations=tests),
        in_namespace("a", policy("own", "odd")),
    )
    limit = most * cost(Registered(*documents)) or 1
    monkeypatch.setattr(fitting, "ROOM", fitting.ROOM._replace(compiling_microseconds=limit))
    registered = Registered(*documents)
    assert cost(registered) <= limit
    assert [name for name, each in registered.standings.items() if each.screened] == screened
    assert (registered.calls(DEPLOYMENT, app="1") == []) == ("small" in screened)
    assert (registered.calls(POD, "b", app="1") == []) == ("large" in screened)
    assert registered.calls(DEPLOYMENT, bad="1") == registered.calls(POD, "a", odd="1") == ["Fail"]
    assert registered.calls(POD, "b", **{"bad-7": "1"}) == ["Fail"]


@pytest.mark.parametrize("also", [{}, {"env": "x"}], ids=["one label", "two labels"])
def test_hundreds_of_selectors_are_joined_without_losing_a_namespace(also):
    timed = (policy(f"p{at}", selector={"team": f"t{at}", **also}, validations=TIMED) for at in range(110))
    registered = Registered(*timed)
    assert all(registered.calls(POD, "a", {"team": f"t{at}", **also}) for at in (0, 55, 109))
    assert registered.calls(POD, "a", {"team": "other", **also}) == []


@pytest.mark.parametrize(
    ("document", "unscreened", "opens"),
    [
        pytest.param(policy("p"), "", True, id="screened"),
        pytest.param(policy("p"), "too many selectors", True, id="screened too widely"),
        pytest.param(policy("p"), fitting.NO_ROOM, False, id="left out"),
        pytest.param(audit("p"), fitting.NO_ROOM, True, id="an audit, which may begin to deny"),
    ],
)
def test_an_edit_takes_the_screen_down_unless_its_policy_has_none(document, unscreened, opens):
    product, printed = compiled(json.dumps(document))
    duties = {product.ref: duties_of(PLAN.needs, summarize(product), printed, Audience())}
    assert ScreenPlan(duties, frozenset(duties)).edits_need_opening({product.ref: unscreened}) == opens


def test_tenants_that_are_crowded_out_are_sent_their_own_namespaces_writes(monkeypatch):
    monkeypatch.setattr(crowding, "LEAST_WEIGHT", fitting.ROOM.tenant_bytes)
    registered = Registered(*(in_namespace(name, policy("p")) for name in "abc"))
    assert [registered.calls(POD, name) for name in "abcd"] == [[], ["Fail"], ["Fail"], []]


def test_the_status_names_the_expression_that_needs_the_gateway():
    standings = Registered(policy("timed", validations=TIMED), policy("plain"), audit()).standings
    assert [each.screened for each in standings.values()] == [False, True, True]
    assert "spec.validations[0].expression" in standings["timed"].message
    assert "time.now" in standings["timed"].message


def test_a_revision_settles_after_its_configuration_and_anew_when_it_returns():
    settling = Settling()
    for due, revision in ((1, "a"), (2, "b"), (3, "a")):
        settling.will_write(revision, [revision, "steady"])
        assert revision not in settling.settled(99)
        settling.in_force(revision, [revision, "steady"], due)
        assert settling.settled(due - 0.5) == ({"steady"} if due > 1 else set())
        assert settling.settled(due) == {revision, "steady"}
