import functools
import http.server
import json
import subprocess
import sys
import threading

import pytest
import yaml

from tests.support.command import ostiary, write
from tests.support.needs import program
from tests.support.samples import (
    ADDS_TEAM,
    MAKES_QUOTA,
    NEEDS_TEAM,
    classic,
    pod,
    rule,
    side_file,
    thing,
    validating,
)

CEL_NEEDS_TEAM = validating("cel-team", "has(object.metadata.labels)")


@pytest.fixture
def apply(tmp_path):
    def run(policies, resources, *flags):
        return ostiary(
            "apply",
            write(tmp_path / "p.yaml", *policies),
            "-r",
            write(tmp_path / "r.yaml", *resources),
            *flags,
        )

    return run


def test_the_banner_the_failures_and_the_summary_are_kyvernos(apply):
    done = apply([NEEDS_TEAM], [pod("good", team="a"), pod("bad")])
    assert done == (
        1,
        "\nApplying 3 policy rule(s) to 2 resource(s)...\n"
        "policy needs-team -> resource default/Pod/bad failed:\n"
        "1 - team validation error: needs a team. rule team failed at path /metadata/labels/\n"
        "\npass: 1, fail: 1, warn: 0, error: 0, skip: 0 \n",
        "",
    )


@pytest.mark.parametrize(
    ("action", "resource", "flags", "code"),
    [
        ("Audit", pod("a", team="a"), ["--warn-exit-code=3", "--warn-no-pass"], 0),
        ("Audit", pod("a"), [], 1),
        ("Audit", pod("a"), ["--audit-warn"], 0),
        ("Audit", pod("a"), ["--audit-warn", "--warn-exit-code=3"], 3),
        ("Enforce", pod("a"), ["--audit-warn", "--warn-exit-code=3"], 1),
        ("Audit", thing("v1", "Service", "a"), ["--warn-exit-code=3"], 0),
        ("Audit", thing("v1", "Service", "a"), ["--warn-exit-code=3", "--warn-no-pass"], 3),
    ],
)
def test_exit_codes(apply, action, resource, flags, code):
    policy = NEEDS_TEAM | {"spec": NEEDS_TEAM["spec"] | {"validationFailureAction": action}}
    assert apply([policy], [resource], *flags).code == code


def test_an_evaluation_error_is_shown_and_fails(apply):
    done = apply([validating("v", "object.spec.nope")], [pod("a")])
    assert done.code == 1
    assert "gave an error" in done.out
    assert "error: 1," in done.out


def test_validation_sees_the_mutated_object_and_stdin_prints_only_objects(apply):
    done = apply([NEEDS_TEAM, ADDS_TEAM], [pod("a")], "--stdin")
    assert done.code == 0
    assert list(yaml.safe_load_all(done.out)) == [pod("a", "default", team="x")]


def switched_off(policy):
    return policy | {"spec": policy["spec"] | {"admission": False}}


def test_a_mutation_that_is_off_at_admission_is_shown_but_satisfies_no_policy_that_is_on(apply):
    adds_tier = classic(
        "tier", rule("r", mutate={"patchStrategicMerge": {"metadata": {"labels": {"tier": "y"}}}})
    )
    policies = [NEEDS_TEAM, switched_off(ADDS_TEAM), adds_tier]
    done = apply(policies, [pod("a")], "--stdin")
    assert (done.code, "pass: 2, fail: 1," in done.err) == (1, True)
    assert list(yaml.safe_load_all(done.out)) == [pod("a", "default", team="x", tier="y")]


def test_policies_that_are_off_at_admission_are_tried_together(apply):
    assert "pass: 2, fail: 0," in apply(map(switched_off, (NEEDS_TEAM, ADDS_TEAM)), [pod("a")]).out


def test_a_denial_that_is_off_at_admission_stops_no_generation(apply):
    denies = classic("no", rule("r", ["Namespace"], validate={"deny": {}, "failureAction": "Enforce"}))
    done = apply([MAKES_QUOTA, switched_off(denies)], [thing("v1", "Namespace", "shop")])
    assert "pass: 1, fail: 1," in done.out


def test_a_denied_object_generates_nothing(apply, tmp_path):
    denies = classic("no", rule("r", ["Namespace"], validate={"deny": {}, "failureAction": "Enforce"}))
    assert "pass: 0, fail: 1," in apply([MAKES_QUOTA, denies], [thing("v1", "Namespace", "shop")]).out
    assert "the request is denied" in ostiary("explain", tmp_path / "p.yaml", "-r", tmp_path / "r.yaml").out


def test_a_mutations_error_hides_no_failure(apply):
    errs = classic(
        "m", rule("r", mutate={"patchStrategicMerge": {"spec": {"a": "{{ request.object.nope }}"}}})
    )
    assert "fail: 1, warn: 0, error: 1," in apply([errs, NEEDS_TEAM], [pod("a")]).out


def test_two_policies_of_one_name_both_count_and_are_named(apply):
    done = apply([validating("v", "true"), validating("v", "false"), validating("v", "false")], [pod("a")])
    assert "pass: 1, fail: 2," in done.out
    assert "is also defined at" in done.err


def test_values_may_give_one_policy_a_request_of_its_own(apply, tmp_path):
    on_update = {"any": [{"resources": {"kinds": ["Pod"], "operations": ["UPDATE"]}}]}
    marks = rule("r", mutate={"patchStrategicMerge": {"metadata": {"labels": {"team": "x"}}}}) | {
        "match": on_update
    }
    own = [{"name": "a", "values": {"request.operation": "UPDATE"}}]
    values = side_file("Values", policies=[{"name": name, "resources": own} for name in ("marks", "absent")])
    policies = [classic("marks", marks), validating("v", "request.operation == 'CREATE'")]
    done = apply(policies, [pod("a"), pod("b")], "-f", write(tmp_path / "v.yaml", values), "-i")
    assert list(yaml.safe_load_all(done.out)) == [pod("a", "default", team="x"), pod("b", "default")]
    assert "pass: 3, fail: 0," in done.err
    assert 'there is no policy "absent"' in done.err


def test_a_value_for_the_request_outlives_a_mutation_and_changes_no_match(apply):
    deny = {"conditions": [{"key": "{{ request.namespace }}", "operator": "Equals", "value": "lab"}]}
    match = {"any": [{"resources": {"kinds": ["Pod"], "namespaces": ["shop"]}}]}
    policy = classic("p", rule("r", validate={"deny": deny}) | {"match": match})
    assert (
        "pass: 1, fail: 1,"
        in apply([ADDS_TEAM, policy], [pod("a", "shop")], "-s", "request.namespace=lab").out
    )


def test_a_webhooks_conditions_count_for_a_request_with_a_user(apply, tmp_path):
    conditions = [{"name": "not-ci", "expression": "request.userInfo.username != 'ci'"}]
    policy = NEEDS_TEAM | {
        "spec": NEEDS_TEAM["spec"] | {"webhookConfiguration": {"matchConditions": conditions}}
    }
    user = write(tmp_path / "u.yaml", side_file("UserInfo", userInfo={"username": "ci"}))
    assert [apply([policy], [pod("a")], *flags).code for flags in ((), ("-u", user))] == [1, 0]


def test_an_objects_name_cannot_choose_where_it_is_saved(apply, tmp_path):
    apply([ADDS_TEAM, MAKES_QUOTA], [pod("../a"), thing("v1", "Namespace", "shop")], "-o", tmp_path / "out")
    saved = {file.name: yaml.safe_load(file.read_text()) for file in (tmp_path / "out").iterdir()}
    assert saved[".._a-mutated.yaml"]["metadata"]["labels"] == {"team": "x"}
    assert saved["makes-quota-generated.yaml"]["spec"] == {"hard": {"pods": "5"}}


def test_reports_are_merged_but_for_namespaced_policies(apply):
    namespaced = thing("kyverno.io/v1", "Policy", "own", "default", spec=NEEDS_TEAM["spec"])
    inputs = ([NEEDS_TEAM, CEL_NEEDS_TEAM, namespaced], [pod("a"), pod("b", team="a")])
    merged, own = map(json.loads, apply(*inputs, "-p", "--output-format=json").out.splitlines())
    assert (merged["kind"], merged["summary"]) == (
        "ClusterReport",
        {"pass": 2, "fail": 2, "warn": 0, "error": 0, "skip": 0},
    )
    assert {result["source"] for result in merged["results"]} == {"kyverno", "KyvernoValidatingPolicy"}
    assert merged["results"][0]["resources"] == [
        {"apiVersion": "v1", "kind": "Pod", "name": "a", "namespace": "default"}
    ]
    assert (own["kind"], own["results"][0]["policy"]) == ("Report", "default/own")
    assert [report["kind"] for report in yaml.safe_load_all(apply(*inputs, "-p").out)] == [
        "ClusterReport",
        "Report",
    ]


def test_generated_exceptions_lift_exactly_the_failures(apply, tmp_path):
    policies = [NEEDS_TEAM, CEL_NEEDS_TEAM]
    (tmp_path / "e.yaml").write_text(apply(policies, [pod("a")], "--generate-exceptions").out)
    done = apply(policies, [pod("a"), pod("b")], "-e", tmp_path / "e.yaml")
    assert "with 2 exception(s)..." in done.out
    assert "pass: 0, fail: 2, warn: 0, error: 0, skip: 2" in done.out


def test_lookups_find_the_resources_unless_a_value_is_set(apply):
    count = {"name": "pods", "apiCall": {"urlPath": "/api/v1/pods", "jmesPath": "length(items)"}}
    deny = {"conditions": [{"key": "{{ pods }}", "operator": "GreaterThan", "value": 1}]}
    policy = classic("p", rule("r", context=[count], validate={"deny": deny}))
    assert "pass: 1, fail: 0" in apply([policy], [pod("a")]).out
    assert "pass: 0, fail: 2" in apply([policy], [pod("a"), pod("b")]).out
    assert "pass: 0, fail: 1" in apply([policy], [pod("a")], "--set", "pods=9").out


def test_a_payload_goes_only_to_policies_in_json_mode(tmp_path):
    spec = {"evaluation": {"mode": "JSON"}, "validations": [{"expression": "object.ok"}]}
    policies = write(
        tmp_path / "p.yaml", NEEDS_TEAM, thing("policies.kyverno.io/v1", "ValidatingPolicy", "j", spec=spec)
    )
    (tmp_path / "a.json").write_text('{"ok": false}')
    done = ostiary("apply", policies, "--json", tmp_path / "a.json")
    assert "policy j -> resource JSON payload failed:" in done.out
    assert "pass: 0, fail: 1," in done.out
    assert "policy j" not in ostiary("apply", policies, "-r", write(tmp_path / "r.yaml", pod("a"))).out


@pytest.mark.parametrize(
    ("policies", "resources", "flags", "code", "cause"),
    [
        ([pod("a")], [pod("a")], [], 1, "there is no policy in"),
        (
            [NEEDS_TEAM],
            [{"apiVersion": "v1", "knd": "Pod"}],
            [],
            1,
            'r.yaml:1: has no kind, so it is not a Kubernetes object; rename "knd"',
        ),
        ([NEEDS_TEAM], [pod("a") | {"metadata": "a"}], [], 1, "must be an object"),
        ([NEEDS_TEAM], [pod("a") | {"kind": "POD"}], [], 1, 'is not a kind; did you mean "Pod"?'),
        ([NEEDS_TEAM], [pod("a") | {"kind": "Pod "}], [], 1, 'is not a kind; did you mean "Pod"?'),
        ([NEEDS_TEAM], [pod("a")], ["--set", "a"], 2, "NAME=VALUE"),
        ([NEEDS_TEAM], [pod("a")], ["--envoy-payload", "a"], 2, "--envoy-payload is not supported"),
    ],
)
def test_unusable_input_is_named(apply, policies, resources, flags, code, cause):
    done = apply(policies, resources, *flags)
    assert done.code == code
    assert cause in done.err


def test_nothing_heavy_is_imported(tmp_path):
    files = (
        write(tmp_path / "p.yaml", NEEDS_TEAM, CEL_NEEDS_TEAM),
        write(tmp_path / "r.yaml", pod("a", team="a")),
    )
    command = [sys.executable, "-X", "importtime", "-m", "ostiary", "apply", files[0], "-r", files[1]]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "yaml" in imported
    assert not imported & {"asyncio", "aiohttp", "grpc", "celpy", "cryptography"}


class GitServer(http.server.SimpleHTTPRequestHandler):
    """Serves files, and repositories through git's own CGI program."""

    def do_GET(self):
        path, _, query = self.path.partition("?")
        if ".git/" not in path:
            return super().do_GET()
        if self.headers["Authorization"] != "Basic bWU6c2VjcmV0":
            return self.send_error(401)
        environment = {
            "GIT_PROJECT_ROOT": self.directory,
            "GIT_HTTP_EXPORT_ALL": "1",
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers["Content-Type"] or "",
        }
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        done = subprocess.run(
            [program("git"), "http-backend"], input=body, env=environment, capture_output=True
        )
        self.wfile.write(b"HTTP/1.0 200 OK\r\n" + done.stdout)

    do_POST = do_GET

    def log_message(self, *_):
        pass


def test_policies_come_from_a_git_branch_or_a_url(tmp_path):
    write(tmp_path / "work/policies/p.yaml", NEEDS_TEAM)
    for words in ("init -qb live", "add .", "commit -qm x", "clone -q --bare . ../team/repo.git"):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        subprocess.run([program("git"), *identity, *words.split()], cwd=tmp_path / "work", check=True)
    resource = write(tmp_path / "r.yaml", pod("a"))
    with http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(GitServer, directory=str(tmp_path))
    ) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            host = f"http://127.0.0.1:{server.server_port}"
            login = ["--username=me", "--password=secret"]
            for source in (
                [f"{host}/team/repo.git/live", *login],
                [f"{host}/team/repo.git/policies", "-b", "live", *login],
                [f"{host}/work/policies/p.yaml"],
            ):
                assert "fail: 1," in ostiary("apply", *source, "-r", resource).out
            assert "cannot be cloned" in ostiary("apply", f"{host}/team/repo.git", "-r", resource).err
        finally:
            server.shutdown()


@pytest.mark.cluster
def test_a_clusters_objects_are_evaluated_with_its_facts(control_plane, tmp_path):
    objects = [
        thing("v1", "Namespace", "applied", labels={"limit": "low"}),
        *(thing("v1", "ConfigMap", name, "applied", data={"level": name}) for name in ("low", "high")),
    ]
    control_plane.kubectl("apply", "-f", write(tmp_path / "objects.yaml", *objects))
    policy = validating(
        "v", "object.data.level == namespaceObject.metadata.labels.limit", resources=["configmaps"]
    )
    flags = [
        "--cluster",
        "--kubeconfig",
        control_plane.kubeconfig,
        "-n",
        "applied",
        "-r",
        "low,high",
        "--batch-size=1",
    ]
    done = ostiary("apply", write(tmp_path / "p.yaml", policy), *flags)
    assert "resource applied/ConfigMap/high failed" in done.out
    assert "pass: 1, fail: 1, warn: 0, error: 0" in done.out


@pytest.mark.parametrize("words", [["-v", "4"], ["-v=4"], ["--v=2"]])
def test_kyvernos_log_level_is_taken(apply, tmp_path, words):
    assert apply([NEEDS_TEAM], [pod("good", team="a")], *words).code == 0
    assert ostiary("test", tmp_path, *words).code == 0


def test_an_output_path_that_looks_like_a_format_gets_a_warning(apply, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert 'in the folder "json"' in apply([ADDS_TEAM], [pod("a")], "-o", "json").err


def test_a_wrong_call_is_not_buried_under_the_flags():
    usage, error = ostiary("apply").err.splitlines()
    assert usage == "usage: ostiary apply [POLICY...] [FLAG...]"
    assert "name policies" in error
