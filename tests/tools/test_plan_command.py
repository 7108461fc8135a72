"""`ostiary plan` on manifests and recordings. tests/e2e/serving/test_plan.py has it on a cluster."""

import json
import re

import pytest

from ostiary.model.request import request_for
from ostiary.model.url_credentials import MARK
from ostiary.tools.planning.output import MARKDOWN_BYTES
from ostiary.tools.recording.format import HEADER
from tests.support.command import ostiary, write
from tests.support.samples import ADDS_TEAM, classic, classic_exception, rule, thing, validating
from tests.support.workloads import HAS_TEAM, NO_AUTOGEN, needs_team, owned, pod_of, workload

DENY, AUDIT = needs_team("cel"), needs_team("cel", "Audit")
WEB, GOOD = workload("Deployment", "web"), workload("Deployment", "good", team="a")
SHIFTS = ("denied", "unsure", "allowed", "changed", "still_denied")


def denying(name, expression, **options):
    return validating(name, expression, validationActions=["Deny"], **options)


@pytest.fixture
def run(tmp_path):
    def run(old, new, objects, *flags):
        files = [write(tmp_path / f"{name}.yaml", *each) for name, each in (("new", new), ("old", old))]
        judged = ["-r", write(tmp_path / "objects.yaml", *objects)] if objects else []
        return ostiary("plan", files[0], "--from", files[1], *judged, *flags)

    return run


@pytest.fixture
def plan(run):
    return lambda *words: json.loads(run(*words, "-o=json").out)


def names(plan):
    return {key: [f"{each['kind']} {each['name']}" for each in plan[key]] for key in SHIFTS if plan[key]}


@pytest.mark.parametrize("api", ["classic", "cel"])
def test_a_workload_is_named_once_for_all_that_it_owns(plan, api):
    job = owned(workload("Job", "nightly-29500000"), "CronJob", "nightly")
    objects = [pod_of("web"), pod_of("web", suffix="b"), WEB, GOOD, job, workload("Pod", "bare", "lab")]
    found = plan([needs_team(api, "Audit")], [needs_team(api)], objects)
    assert names(found) == {"denied": ["Pod bare", "CronJob nightly", "Deployment web"]}
    assert [each["namespace"] for each in found["denied"]] == ["lab", "shop", "shop"]


@pytest.mark.parametrize(
    "kind", ["Deployment", "CronJob", "StatefulSet", "DaemonSet", "Job", "ReplicationController"]
)
def test_the_pods_that_a_workload_would_create_are_judged(plan, kind):
    objects = [workload(kind, "bad"), workload(kind, "good", team="a")]
    (denied,) = plan([], [denying("pods", HAS_TEAM, autogen=NO_AUTOGEN)], objects)["denied"]
    assert (denied["name"], denied["reasons"][0]["kind"]) == ("bad", "Pod")


def test_such_a_pod_has_the_namespaces_default_limits(plan):
    limits = thing(
        "v1", "LimitRange", "l", "shop", spec={"limits": [{"type": "Container", "default": {"cpu": "1"}}]}
    )
    policy = denying("limits", "has(object.spec.containers[0].resources.limits)", autogen=NO_AUTOGEN)
    assert names(plan([], [policy], [WEB, limits, workload("Job", "j", "lab")])) == {"denied": ["Job j"]}


def test_a_manifest_has_the_api_servers_defaults(plan):
    filled = (
        "object.spec.revisionHistoryLimit == 10 && object.spec.strategy.rollingUpdate.maxSurge == '25%' && "
        "object.spec.template.spec.containers.all(c, !has(c.resources.limits) && !has(c.livenessProbe))"
    )
    assert names(plan([], [denying("a", filled, resources=["deployments"], group="apps")], [WEB])) == {}
    policy = denying("b", "object.spec.containers.all(c, c.?imagePullPolicy.orValue('') != 'Always')")
    pods = [workload("Pod", "pinned"), workload("Pod", "floating", image="app")]
    assert names(plan([], [policy], pods)) == {"denied": ["Pod floating"]}
    secret = thing("v1", "Secret", "s", "shop", stringData={"a": "b"})
    policy = denying("c", "object.data.a == 'Yg==' && object.type == 'Opaque'", resources=["secrets"])
    assert names(plan([], [policy], [secret])) == {}


def test_kubernetes_own_policies_count_by_their_bindings_and_parameters(plan):
    version = "admissionregistration.k8s.io/v1"
    spec = {
        "paramKind": {"apiVersion": "v1", "kind": "ConfigMap"},
        "matchConstraints": DENY["spec"]["matchConstraints"],
        "validations": [{"expression": "params.data.label in object.metadata.labels"}],
    }
    policy = thing(version, "ValidatingAdmissionPolicy", "p", spec=spec)

    def bound(action):
        reference = {"name": "c", "namespace": "shop", "parameterNotFoundAction": "Deny"}
        spec = {"policyName": "p", "validationActions": [action], "paramRef": reference}
        binding = thing(version, "ValidatingAdmissionPolicyBinding", "b", spec=spec)
        return [policy, binding, thing("v1", "ConfigMap", "c", "shop", data={"label": "team"})]

    found = plan(bound("Audit"), bound("Deny"), [WEB, GOOD])
    assert (names(found), found["notes"]) == ({"denied": ["Deployment web"]}, [])
    assert [each["verdict"] for each in plan([], bound("Audit"), [WEB])["audits"]] == ["blocked"]
    found = plan(bound("Deny"), [policy], [WEB])
    assert names(found) == {"allowed": ["Deployment web"]}
    assert "has no binding" in found["notes"][0]


def test_an_owner_with_no_name_is_no_workload(plan):
    pod = workload("Pod", "a")
    pod["metadata"]["ownerReferences"] = [{"controller": True}]
    assert names(plan([], [DENY], [pod])) == {"denied": ["Pod a"]}


def test_mutations_count_on_both_sides(plan):
    objects = [WEB, pod_of("web", team="x"), GOOD]
    assert names(plan([DENY, ADDS_TEAM], [DENY], objects)) == {"denied": ["Deployment web"]}
    assert names(plan([DENY], [DENY, ADDS_TEAM], objects)) == {"allowed": ["Deployment web"]}
    assert names(plan([DENY], [DENY], objects)) == {"still_denied": ["Deployment web"]}
    (changed,) = plan([], [ADDS_TEAM], objects)["changed"]
    assert changed["changes"] == [
        {"kind": "Deployment", "op": "add", "path": "/spec/template/metadata/labels/team"}
    ]


def test_what_an_old_mutation_left_on_a_running_pod_denies_nothing(plan):
    found = plan([ADDS_TEAM], [denying("none", f"!({HAS_TEAM})")], [WEB, pod_of("web", team="x")])
    assert names(found) == {"changed": ["Deployment web"]}


def test_chance_and_the_clock_change_nothing(plan):
    stamp = {"metadata": {"annotations": {"a": "{{ random('[a-z]{20}') }} {{ time_now_utc() }}"}}}
    policy = classic("stamp", rule("r", mutate={"patchStrategicMerge": stamp}))
    assert names(plan([policy], [policy], [WEB])) == {}


def test_a_scaled_down_replica_set_and_a_finished_pod_are_history(plan):
    old_set = owned(workload("ReplicaSet", "good-1"), "Deployment", "good")
    old_set["spec"]["replicas"] = 0
    assert names(plan([], [DENY], [GOOD, old_set, pod_of("good") | {"status": {"phase": "Failed"}}])) == {}


def test_an_exception_counts_only_where_exceptions_do(plan):
    policy, pod = needs_team("classic"), workload("Pod", "a")
    old = [policy, classic_exception("e", "needs-team", ["team"], names=["a"])]
    assert names(plan(old, [policy], [pod])) == {"denied": ["Pod a"]}
    found = plan([], old, [pod], "--exception-namespace=ostiary")
    assert names(found) == {"denied": ["Pod a"]}
    assert "this exception has no effect" in found["notes"][0]


def test_a_rule_about_updates_is_tried_as_the_given_user(plan):
    policy = denying("frozen", "request.operation != 'UPDATE' || 'ops' in request.userInfo.groups")
    assert plan([], [policy], [GOOD])["denied"][0]["reasons"][0]["operation"] == "UPDATE"
    assert names(plan([], [policy], [GOOD], "--as-group=ops")) == {}


def test_a_lookup_with_no_answer_is_unsure_and_hides_no_denial(run, plan):
    asks = denying("asks", "resource.Get('v1', 'configmaps', 'shop', 'c').data.open == 'yes'")
    assert names(plan([], [asks], [GOOD])) == {"unsure": ["Deployment good"]}
    assert [run([], [asks], [GOOD], *flags).code for flags in ([], ["--fail-on=denied"])] == [1, 0]
    assert names(plan([asks], [asks, DENY], [GOOD, WEB])) == {"denied": ["Deployment web"]}
    setting = [thing("v1", "ConfigMap", "c", "shop", data={"open": word}) for word in ("yes", "no")]
    found = plan([asks, setting[0]], [asks, setting[1]], [GOOD])
    assert names(found) == {"denied": ["Deployment good"]}
    assert found["cost_after"]["lookups_per_review"] == 1


def test_it_says_which_audit_policies_are_safe_to_enforce(run, plan):
    audited = {
        "safe": {"expression": "true"},
        "untried": {"expression": "false", "resources": ["services"]},
        "by-user": {"expression": "request.userInfo.username != 'bob'"},
    }
    new = [AUDIT, *(validating(name, validationActions=["Audit"], **each) for name, each in audited.items())]
    found = {
        each["policy"].partition("/")[2]: each for each in plan([], new, [WEB, pod_of("web"), GOOD])["audits"]
    }
    verdicts = {name: each["verdict"] for name, each in found.items()}
    assert verdicts == {"needs-team": "blocked", "safe": "safe", "untried": "unsure", "by-user": "unsure"}
    assert [each["name"] for each in found["needs-team"]["violators"]] == ["web"]
    done = run([], new, [WEB])
    assert done.code == 0
    assert "policies: 0 before, 4 after" in done.out


@pytest.mark.parametrize(("gate", "codes"), [("never", [0, 0]), ("denied", [1, 0]), ("any", [1, 1])])
def test_the_exit_code_gates_a_merge(run, gate, codes):
    changes = (([AUDIT], [DENY]), ([DENY], [AUDIT]))
    assert [run(*change, [WEB], "--fail-on", gate).code for change in changes] == codes


def test_a_recording_is_judged_by_workload_and_what_was_redacted_is_unsure(tmp_path, plan):
    secret = pod_of("vault", team="a", image=MARK)
    entries = (
        {"time": 0, "path": "/validate", "allowed": True, "request": request_for(body).raw}
        for body in (pod_of("web"), pod_of("web", suffix="b"), pod_of("good", team="a"), secret)
    )
    (tmp_path / "reviews-1.jsonl").write_text(
        HEADER.decode() + "".join(f"{json.dumps(each)}\n" for each in entries)
    )
    new = [DENY, denying("image", "object.spec.containers[0].image == 'app:1'")]
    found = plan([AUDIT], new, [], "--recording", tmp_path)
    assert names(found) == {"denied": ["Deployment web"], "unsure": ["Deployment vault"]}


def test_hostile_names_stay_text_in_markdown_and_the_comment_fits(run):
    hostile = "``` @all <img src=x>\n# [a](b) \u202e`"
    policy = classic(
        "p",
        rule(
            "r", ["ClusterRole"], validate={"failureAction": "Enforce", "message": hostile * 50, "deny": {}}
        ),
    )
    roles = [thing("rbac.authorization.k8s.io/v1", "ClusterRole", f"{hostile}{n}") for n in range(400)]
    text = run([], [policy, AUDIT], [*roles, WEB], "-o=markdown").out
    assert MARKDOWN_BYTES / 2 < len(text.encode()) <= MARKDOWN_BYTES
    assert all(
        part in text
        for part in ("newly denied: 400", "too long for a comment", "not safe to enforce", "### Cost")
    )
    outside_code = re.sub(r"(?<!`)(`+)(?!`).+?(?<!`)\1(?!`)", "", text)
    assert not re.search("[`@<\\[\u202e]|^# ", outside_code, flags=re.M)


def test_files_that_a_shell_lists_after_from_are_old_ones(tmp_path):
    old = [write(tmp_path / f"{at}.yaml", each) for at, each in enumerate((ADDS_TEAM, DENY))]
    new, objects = write(tmp_path / "new.yaml", AUDIT), write(tmp_path / "r.yaml", WEB)
    assert "policies: 2 before, 1 after" in ostiary("plan", new, "--from", *old, "-r", objects).out
    assert "cannot tell the old" in ostiary("plan", "-r", objects, "--from", *old, new).err


def test_a_broken_new_policy_is_an_error_and_a_broken_old_one_denied(run, plan):
    broken = denying("needs-team", "(")
    done = run([DENY], [broken], [GOOD], "--fail-on=never")
    assert (done.code, done.out) == (1, "")
    assert "new.yaml:" in done.err
    assert names(plan([broken], [DENY], [GOOD])) == {"allowed": ["Deployment good"]}


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("p.yaml", "say what to judge"),
        ("-r r.yaml", "name the new policies"),
        ("p.yaml --recording traffic", "give the old policies"),
        ("p.yaml -r r.yaml --context a", "no effect without --cluster"),
    ],
)
def test_a_wrong_call_is_refused(words, cause):
    done = ostiary("plan", *words.split())
    assert done.code == 2
    assert cause in done.err
