import json
from datetime import UTC, datetime

import msgspec
import pytest

from ostiary.backends.cel.screen.rules import screen_policy
from ostiary.cluster.break_glass.lifts import Lift, with_lifts
from ostiary.dialects.compiler import broken_policy, compile_documents, compile_unit
from ostiary.dialects.units import Unit, sort_documents
from ostiary.documents.document import Document
from ostiary.engine.admission import admit
from ostiary.engine.snapshot import Snapshot
from ostiary.facts.files import FileFacts
from ostiary.ir.policy import Policy
from ostiary.ir.routing import may_match_in
from ostiary.ir.summary import summarize
from ostiary.model.errors import InputError
from ostiary.model.request import Request, request_for
from tests.dialects.gatekeeper.test_constraints import constraint, template, thing
from tests.support.command import ostiary, write
from tests.support.gatekeeper import assign, deployment, expansion
from tests.support.needs import shared

PODS = {"kinds": [{"apiGroups": [""], "kinds": ["Pod"]}]}
HOST_PID = template('violation[{"msg": "no host processes"}] { input.review.object.spec.hostPID }')
IN_CEL = template(
    code=[
        {
            "engine": "K8sNativeValidation",
            "source": {
                "validations": [{"expression": "!has(object.spec.hostPID)", "message": "no host processes"}]
            },
        }
    ]
)
ECHO = template('violation[{"msg": json.marshal(input.review)}] { true }')
IMPLIED = "[c] [Implied by deployments] no host processes"
BAD_POD = thing() | {"spec": {"hostPID": True}}


def served(unit):
    """As a worker gets it."""
    unit = msgspec.json.decode(msgspec.json.encode(unit.located()), type=Unit)
    try:
        return compile_unit(unit)
    except InputError as error:
        return broken_policy(unit, error)


def decision(subject, *bodies, operation="CREATE", lifts=()):
    """As a cluster serves them: broken policies too. Both paths must agree."""
    found = sort_documents(map(Document, bodies))
    snapshot = Snapshot(map(served, with_lifts(found.units, lifts))).for_admission()
    request = Request(request_for(subject, operation, user={"username": "ann"}).raw | {"uid": "1"})
    facts = FileFacts(each.body for each in found.objects)
    plain, fast = (admit(each, request, facts) for each in (snapshot, snapshot.fast()))
    assert (plain.message, plain.warnings) == (fast.message, fast.warnings)
    return plain


def review_of(subject, *bodies):
    return json.loads(decision(subject, ECHO, constraint(match=PODS), *bodies).message.rpartition("] ")[2])


@pytest.mark.parametrize("code", [HOST_PID, IN_CEL], ids=["Rego", "CEL"])
def test_a_workload_answers_for_its_pod(code):
    policies = code, constraint(match=PODS), expansion()
    assert decision(deployment(), *policies).allowed
    for operation in ("CREATE", "UPDATE"):
        found = decision(deployment(hostPID=True), *policies, operation=operation)
        assert (found.code, found.message, found.warnings) == (403, IMPLIED, ())
    assert decision(deployment(hostPID=True), *policies, operation="DELETE").allowed
    assert decision(deployment(hostPID=True), *policies[:2]).allowed


def test_the_generated_object_has_a_name_a_namespace_and_an_owner_and_its_review_no_user():
    review = review_of(deployment(), expansion())
    assert review["object"]["metadata"] == {
        "name": "web-pod",
        "namespace": "shop",
        "labels": {"app": "web"},
        "ownerReferences": [{"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "uid": ""}],
    }
    assert (review["kind"]["kind"], review["name"], review["namespace"]) == ("Pod", "web-pod", "shop")
    assert (review["operation"], review["userInfo"], review["oldObject"]) == ("CREATE", {}, None)


@pytest.mark.parametrize(
    ("source", "pod_denied", "workload_denied"),
    [("All", True, True), ("Original", True, False), ("Generated", False, True)],
)
def test_a_constraint_s_source(source, pod_denied, workload_denied):
    policies = HOST_PID, constraint(match=PODS | {"source": source}), expansion()
    assert decision(BAD_POD, *policies).allowed is not pod_denied
    assert decision(deployment(hostPID=True), *policies).allowed is not workload_denied


@pytest.mark.parametrize(
    ("match", "denied"),
    [
        ({"labelSelector": {"matchLabels": {"app": "web"}}}, True),
        ({"labelSelector": {"matchLabels": {"of": "workload"}}}, False),
        ({"name": "*-pod"}, True),
        ({"name": "web"}, False),
        ({"namespaces": ["sh*"]}, True),
        ({"excludedNamespaces": ["shop"]}, False),
        ({"namespaceSelector": {"matchLabels": {"env": "prod"}}}, False),
        ({"scope": "Cluster"}, False),
    ],
)
def test_the_match_is_about_the_generated_object(match, denied):
    workload = deployment(hostPID=True)
    workload["metadata"]["labels"] = {"of": "workload"}
    assert decision(workload, HOST_PID, constraint(match=PODS | match), expansion()).allowed is not denied


@pytest.mark.parametrize(
    ("source", "changes_real", "changes_generated"),
    [("All", True, True), ("Original", True, False), ("Generated", False, True)],
)
def test_a_mutator_s_source(source, changes_real, changes_generated):
    mutator = assign("pid", "spec.hostPID", {"value": True}, match={"source": source})
    policies = HOST_PID, constraint(match=PODS), expansion(), mutator
    assert decision(thing(), *policies).allowed is not changes_real
    found = decision(deployment(), *policies)
    assert (found.allowed, found.object) == (not changes_generated, deployment())


def test_mutators_run_until_nothing_changes():
    def after(name, earlier):
        tests = [{"subPath": f"spec.{earlier}", "condition": "MustExist"}]
        mutator = assign(name, f"spec.{earlier}.{name}", {"value": {}})
        mutator["spec"]["parameters"]["pathTests"] = tests
        return mutator

    chain = after("a", "d.c.b"), after("b", "d.c"), after("c", "d"), assign("d", "spec.d", {"value": {}})
    chain[3]["spec"]["parameters"]["pathTests"] = [{"subPath": "spec.d", "condition": "MustNotExist"}]
    for mutator in chain[:3]:
        location = mutator["spec"]["location"]
        mutator["spec"]["parameters"]["pathTests"].append({"subPath": location, "condition": "MustNotExist"})
    assert review_of(deployment(), expansion(), *chain)["object"]["spec"]["d"] == {"c": {"b": {"a": {}}}}


@pytest.mark.parametrize(
    ("own", "override", "allowed", "warnings"),
    [("deny", "warn", True, (IMPLIED,)), ("deny", "dryrun", True, ()), ("dryrun", "deny", False, ())],
)
def test_a_template_overrides_the_action_for_generated_objects_alone(own, override, allowed, warnings):
    policies = HOST_PID, constraint(match=PODS, enforcementAction=own), expansion(enforcementAction=override)
    found = decision(deployment(hostPID=True), *policies)
    assert (found.allowed, found.warnings) == (allowed, warnings)
    assert decision(BAD_POD, *policies).allowed is (own != "deny")


def test_a_generated_object_is_mutated_and_then_expanded_in_its_turn():
    cron = thing("CronJob", "batch/v1") | {"spec": {"jobTemplate": {"spec": deployment()["spec"]}}}
    templates = (
        expansion("cron", "batch/v1/CronJob", "batch/v1/Job", "spec.jobTemplate", enforcementAction="warn"),
        expansion("jobs", "batch/v1/Job"),
    )
    assert review_of(cron, *templates)["name"] == "web-job-pod"
    mutator = assign("pid", "spec.template.spec.hostPID", {"value": True})
    mutator["spec"]["applyTo"] = [{"groups": ["batch"], "versions": ["v1"], "kinds": ["Job"]}]
    found = decision(cron, HOST_PID, constraint(match=PODS), *templates, mutator)
    assert found.message == "[c] [Implied by jobs] no host processes"


@pytest.mark.parametrize(
    ("bodies", "problem"),
    [
        pytest.param(
            [expansion(source="spec.pod")], 'could not find source field "spec.pod"', id="no source"
        ),
        pytest.param([expansion(more=1)], 'unknown field "more"', id="a broken template"),
        pytest.param(
            [expansion(), assign("odd", "spec.a", {}, match={"source": "Generated"})],
            "Assign odd cannot mutate the generated object: it does not compile",
            id="a broken mutator",
        ),
        pytest.param(
            [expansion(), assign("odd", "spec.containers.a", {"value": 1})],
            "Assign odd cannot mutate",
            id="a mutator that does not fit",
        ),
    ],
)
def test_what_cannot_be_expanded_is_no_pass(bodies, problem):
    assert problem in decision(deployment(), HOST_PID, constraint(match=PODS), *bodies).message


def test_a_broken_constraint_errs_for_workloads_too():
    found = decision(deployment(), HOST_PID, constraint(match=PODS, more=1), expansion())
    assert "[Implied by deployments] the policy does not compile" in found.message


def test_namespaces_that_the_config_exempts_are_not_expanded():
    spec = {"match": [{"processes": ["webhook"], "excludedNamespaces": ["shop"]}]}
    config = thing("Config", "config.gatekeeper.sh/v1alpha1", name="config", namespace="gatekeeper-system")
    policies = HOST_PID, constraint(match=PODS), config | {"spec": spec}
    assert decision(deployment(hostPID=True), *policies, expansion()).allowed
    assert decision(deployment(), *policies, expansion(source="spec.pod")).allowed


def test_lifting_a_template_stops_the_expansion_and_leaves_the_constraint():
    policies = HOST_PID, constraint(match=PODS), expansion()
    now = datetime.now(UTC)
    lifts = [Lift("policy", "ExpansionTemplate/deployments", now, now, "ann", "an outage")]
    assert decision(deployment(hostPID=True), *policies, lifts=lifts).allowed
    assert not decision(BAD_POD, *policies, lifts=lifts).allowed


@pytest.mark.parametrize(
    ("bodies", "problem"),
    [
        ([expansion(generates="apps/v1/Deployment")], "generatedGVK:\n  forms an expansion cycle"),
        ([expansion(), expansion("back", "/v1/Pod", "apps/v1/Deployment")], "forms an expansion cycle"),
        ([expansion("x" * 64)], "is longer than 63"),
        ([expansion(source="")], "templateSource"),
        ([expansion(applyTo=[])], "applyTo"),
        ([expansion(generatedGVK={})], "generatedGVK"),
        ([expansion(enforcementAction="block")], "is not one of deny"),
        (
            [HOST_PID, constraint(match=PODS), expansion("end", "a/v1/K0")]
            + [expansion(f"{n}{at}", f"a/v1/K{at + 1}", f"a/v1/K{at}") for n in "ab" for at in range(25)],
            "in over 256 ways",
        ),
    ],
)
def test_what_gatekeeper_refuses_is_refused_by_name(bodies, problem):
    with pytest.raises(InputError, match=problem):
        compile_documents(map(Document, bodies))


def test_a_workload_is_routed_to_the_constraint_and_never_screened():
    match = PODS | {"excludedNamespaces": ["kube-system"]}
    bodies = IN_CEL, constraint(match=match), expansion(), assign("a", "spec.a", {"value": 1})
    policy = compile_documents(map(Document, bodies)).policies[1]
    route = request_for(deployment()).route
    _, implied = summarize(policy).rules
    assert [may_match_in(implied.match, route, each) for each in ("shop", "kube-system")] == [True, False]
    for_pods, for_workloads = screen_policy(policy)
    assert for_pods.pieces
    assert not for_workloads.pieces
    assert msgspec.json.decode(msgspec.json.encode(policy), type=Policy).rules[1] == policy.rules[1]


def test_the_commands_expand(tmp_path):
    policies = write(tmp_path / "policies.yaml", IN_CEL, constraint(match=PODS), expansion())
    good, bad = (
        write(tmp_path / "good.yaml", deployment()),
        write(tmp_path / "bad.yaml", deployment(hostPID=True)),
    )
    assert ostiary("apply", policies, "-r", good).code == 0
    done = ostiary("apply", policies, "-r", bad)
    assert (done.code, "[Implied by deployments] no host processes" in done.out) == (1, True)
    assert "it expands to " in ostiary("explain", policies, "-r", bad).out
    assert ostiary("lint", policies).code == 0


def test_a_gator_suite_expands():
    assert ostiary("test", shared("cases/gk-expansion-template")).code == 0
