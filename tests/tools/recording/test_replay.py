"""A real gateway records, and the command replays."""

import json
import signal

import msgspec
import pytest
from msgspec.structs import replace

from ostiary.tools.recording.format import HEADER, read_entries, segments_of
from tests.dialects.gatekeeper.test_constraints import PODS, constraint, template
from tests.support.command import ostiary, write
from tests.support.gateway import review_of, serving, wait_for
from tests.support.samples import cel_policy, classic, classic_exception, pod, rule, thing, validating

PLANTED = "planted-value"
HAS = "has(object.metadata.labels) && '{}' in object.metadata.labels"
SETTINGS = thing("v1", "ConfigMap", "settings", "shop", data={"open": "yes"})


def labelling(name, **labels):
    return classic(name, rule("add", mutate={"patchStrategicMerge": {"metadata": {"labels": labels}}}))


def auditing(name, expression, **options):
    return validating(name, expression, validationActions=["Audit"], **options)


OLD = [
    validating("team", HAS.format("team")),
    validating("open", "resource.Get('v1', 'configmaps', 'shop', 'settings').data.open == 'yes'"),
    cel_policy(
        "ValidatingPolicy",
        "no-plain-passwords",
        validations=[
            {
                "expression": f"object.spec.containers.all(c, c.?env.orValue([]).all(e, e.value != '{PLANTED}'))",
                "messageExpression": "'found ' + object.spec.containers[0].env[0].value",
            }
        ],
    ),
    labelling("stamp", stamped="yes"),
]


def with_env(subject, value):
    return subject | {
        "spec": {"containers": [{"name": "c", "image": "a:1", "env": [{"name": "A", "value": value}]}]}
    }


TRAFFIC = [
    (pod("good", "shop", team="a", tier="web"), "deployer"),
    (pod("untiered", "shop", team="a"), "deployer"),
    (with_env(pod("untiered-too", "lab", team="b"), "harmless"), "tester"),
    (pod("teamless", "lab", tier="web"), "tester"),
    (with_env(pod("leaky", "shop", team="a", tier="web"), PLANTED), "deployer"),
]


def count(folder):
    return sum(1 for _ in read_entries(segments_of([folder]), print))


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("replay")
    recording = folder / "recording"
    with serving(
        write(folder / "old.yaml", *OLD, SETTINGS), "--shadow", "--workers=1", "--record", recording
    ) as gateway:
        for subject, user in TRAFFIC:
            review = review_of(subject, user={"username": user})
            assert "patch" not in gateway.mutate(review)
            assert gateway.validate(review)["allowed"]
        gateway.validate(review_of(thing("v1", "Secret", "s", "shop", stringData={"key": PLANTED})))
        wait_for(lambda: count(recording) == 2 * len(TRAFFIC) + 1, "the recording")
        gateway.process.send_signal(signal.SIGKILL)
    return recording, gateway


@pytest.fixture
def replay(recorded, tmp_path):
    def run(*policies, flags=("-o", "json")):
        done = ostiary("replay", recorded[0], "--policies", write(tmp_path / "new.yaml", *policies), *flags)
        return done.code, json.loads(done.out) if "json" in flags else done.out

    return run


def reviews(groups):
    return {
        shift: {name: each["reviews"] for name, each in group["policies"].items()}
        for shift, group in groups.items()
        if group["reviews"]
    }


def test_no_planted_secret_is_in_the_recording_or_the_log(recorded):
    recording, gateway = recorded
    texts = [each.read_text() for each in recording.iterdir()]
    assert "found [redacted]" in texts[0]
    assert gateway.events("serving")
    assert PLANTED not in "".join([*texts, *gateway.log])


def test_the_same_policies_change_nothing_and_lookups_come_from_the_recording(replay):
    code, summary = replay(*OLD)
    assert (code, summary["reviews"], reviews(summary["changes"])) == (0, 11, {})
    doubted = {"ValidatingPolicy no-plain-passwords": 1}
    assert reviews(summary["unsure"]) == {"allowed": doubted, "unchanged": doubted}


def test_a_stricter_set_lists_what_it_would_deny_by_namespace_and_user(replay):
    code, summary = replay(*OLD, validating("tier", HAS.format("tier")))
    assert (code, reviews(summary["changes"])) == (1, {"denied": {"ValidatingPolicy tier": 2}})
    shift = summary["changes"]["denied"]["policies"]["ValidatingPolicy tier"]
    assert (shift["namespaces"], shift["users"]) == ({"shop": 1, "lab": 1}, {"deployer": 1, "tester": 1})
    assert shift["examples"][0]["request"] == "CREATE Pod shop/untiered by deployer"


def test_a_looser_set_and_other_patches_are_listed_but_do_not_fail(replay):
    code, summary = replay(*OLD[1:3], labelling("stamp", stamped="twice"))
    assert code == 0
    assert reviews(summary["changes"]) == {
        "allowed": {"ValidatingPolicy team": 1},
        "patched": {"ClusterPolicy stamp": 5},
    }


def test_a_kind_that_no_old_policy_matched_was_recorded_too(replay):
    assert replay(*OLD, validating("no-secrets", "false", resources=("secrets",)))[0] == 1


def rego(condition):
    return [template(f'violation[{{"msg": "no"}}] {{ {condition} }}'), constraint(match=PODS)]


ENTRY = "e := input.review.object.spec.containers[_].env[_]"
READS_ENV = {
    "validate": {
        "failureAction": "Enforce",
        "pattern": {"spec": {"containers": [{"=(env)": [{"value": "harm*"}]}]}},
    }
}
DENIES_ENV = {
    "validate": {
        "failureAction": "Enforce",
        "deny": {
            "conditions": {
                "all": [
                    {
                        "key": "{{ request.object.spec.containers[].env[].value }}",
                        "operator": "AnyNotIn",
                        "value": ["harmless"],
                    }
                ]
            }
        },
    }
}


@pytest.mark.parametrize(
    ("policies", "doubt"),
    [
        pytest.param(
            [
                validating(
                    "new", "object.spec.containers.all(c, !has(c.env) || c.env.all(e, e.value == 'harmless'))"
                )
            ],
            "redacted",
            id="CEL",
        ),
        pytest.param(
            [
                validating(
                    "new",
                    "object.spec.containers.all(c, !has(c.env) || c.env == [{'name': 'A', 'value': 'harmless'}])",
                )
            ],
            "redacted",
            id="a whole entry compared",
        ),
        pytest.param([classic("new", rule("r", **READS_ENV))], "redacted", id="a pattern"),
        pytest.param([classic("new", rule("r", **DENIES_ENV))], "redacted", id="JMESPath"),
        pytest.param(rego(f'{ENTRY}; e.value != "harmless"'), "redacted", id="Rego"),
        pytest.param(rego(f'{ENTRY}; object.union(e, {{}}).value != "harmless"'), "redacted", id="a copy"),
        pytest.param(rego(f'{ENTRY}; not contains(sprintf("%v", [e]), "harm")'), "redacted", id="as text"),
        pytest.param(rego("not data.inventory.cluster"), "not recorded", id="an inventory"),
        pytest.param([validating("new", "random('[a-z]{8}') == ''")], "each time", id="chance"),
        pytest.param(
            [validating("new", "resource.List('v1', 'services', '').items == []")],
            "not recorded",
            id="a new lookup",
        ),
    ],
)
def test_a_denial_that_hangs_on_what_is_not_known_is_unsure(replay, policies, doubt):
    code, summary = replay(*OLD, *policies)
    assert (code, reviews(summary["changes"])) == (0, {})
    (shift,) = summary["unsure"]["denied"]["policies"].values()
    assert doubt in shift["examples"][0]["doubt"]
    assert replay(*OLD, *policies, flags=["--fail-on-unsure"])[0] == 1


def test_reading_only_the_names_beside_redacted_values_is_sure(replay):
    code, summary = replay(
        *OLD, validating("new", "object.spec.containers.all(c, !has(c.env) || c.env.all(e, e.name != 'A'))")
    )
    assert (code, reviews(summary["changes"])) == (1, {"denied": {"ValidatingPolicy new": 1}})


def test_audit_policies_with_no_violation_are_safe_to_enforce(replay):
    audits = (
        auditing("named", "object.metadata.name != ''"),
        auditing("tier", HAS.format("tier")),
        auditing("env", "object.spec.containers.all(c, c.?env.orValue([]).all(e, e.value != 'x'))"),
        auditing("idle", "true", resources=("services",)),
    )
    code, text = replay(*OLD, *audits, flags=())
    assert code == 0
    assert "ValidatingPolicy named: safe to enforce: no violation in 5 evaluations" in text
    assert "ValidatingPolicy tier: not safe to enforce: 2 reviews violate it" in text
    assert "ValidatingPolicy env: unsure" in text
    assert "ValidatingPolicy idle: not tried" in text


def test_a_folder_with_no_recording_is_refused(tmp_path):
    done = ostiary("replay", tmp_path, "--policies", write(tmp_path / "new.yaml", *OLD))
    assert (done.code, "holds no recording" in done.err) == (1, True)


def test_a_rego_denial_by_a_name_beside_a_redacted_value_is_sure(replay):
    code, summary = replay(*OLD, *rego(f'{ENTRY}; e.name == "A"'))
    assert (code, reviews(summary["changes"])) == (1, {"denied": {"Sample c": 1}})


def test_a_review_is_not_surely_allowed_while_another_policy_is_in_doubt(replay):
    doubted = validating("new", "resource.List('v1', 'services', '').items == [] || true")
    _, summary = replay(*OLD[1:], doubted)
    assert reviews(summary["changes"]) == {}
    assert reviews(summary["unsure"])["allowed"]["ValidatingPolicy team"] == 1


def test_namespaces_exceptions_time_chance_and_split_paths_replay_alike(tmp_path):
    stamp = {"metadata": {"annotations": {"at": "{{ time_now_utc() }}"}}}
    policies = [
        validating("open", "namespaceObject.metadata.labels.open == 'yes'"),
        validating("team", HAS.format("team"), failurePolicy="Ignore"),
        validating(
            "some", "false", matchConditions=[{"name": "n", "expression": "object.metadata.name == 'b'"}]
        ),
        classic("never", rule("r", validate={"failureAction": "Enforce", "pattern": {"kind": "None"}})),
        classic_exception("all-but-c", "never", ["r"], names=["a", "b"]),
        classic("stamp", rule("r", mutate={"patchStrategicMerge": stamp})),
        classic(
            "dice",
            rule(
                "r",
                ["ConfigMap"],
                mutate={"patchStrategicMerge": {"data": {"id": "{{ random('[a-z]{9}') }}"}}},
            ),
        ),
    ]
    spaces = [
        thing("v1", "Namespace", name, labels={"open": held})
        for name, held in (("shop", "yes"), ("lab", "no"))
    ]
    subjects = [pod(name, space, team="a") for name in "abc" for space in ("shop", "lab")]
    subjects += [pod("a", "shop"), SETTINGS]
    paths = (
        "/mutate/fail",
        "/validate/fail/all",
        "/validate/ignore",
        "/validate/policy/validatingpolicy/some",
    )
    recording = tmp_path / "recording"
    with serving(
        write(tmp_path / "old.yaml", *policies, *spaces),
        "--workers=1",
        "--exception-namespace=default",
        "--record",
        recording,
    ) as gateway:
        for subject in subjects:
            for path in paths:
                gateway.admit(path, review_of(subject))
        wait_for(lambda: count(recording) == len(subjects) * len(paths), "the recording")
    entries = [entry for entry, _ in read_entries(segments_of([recording]), print)]
    assert {fault.policy for entry in entries for fault in entry.faults} == {"open", "team", "some", "never"}
    late = (msgspec.json.encode(replace(entry, time=entry.time + 2)) + b"\n" for entry in entries)
    segments_of([recording])[0].write_bytes(HEADER + b"".join(late))
    done = ostiary("replay", recording, "-p", write(tmp_path / "same.yaml", *policies), "-o", "json")
    summary = json.loads(done.out)
    assert (done.code, reviews(summary["changes"])) == (0, {})
    assert reviews(summary["unsure"]) == {"patched": {"ClusterPolicy stamp": 7, "ClusterPolicy dice": 1}}


def test_a_new_mutation_mends_what_a_new_validation_demands(replay):
    demands = validating("tier", HAS.format("tier"))
    assert replay(*OLD, demands)[0] == 1
    code, summary = replay(*OLD, demands, labelling("tiers", **{"+(tier)": "web"}))
    assert (code, reviews(summary["changes"])) == (0, {"patched": {"ClusterPolicy tiers": 2}})


def test_the_first_mutation_of_a_kind_runs_before_its_validations(replay):
    match = {"any": [{"resources": {"kinds": ["Secret"]}}]}
    opens = classic(
        "opens", rule("r", mutate={"patchStrategicMerge": {"immutable": False}}) | {"match": match}
    )
    forbids = validating("forbids", "!has(object.immutable)", resources=["secrets"])
    assert replay(*OLD, forbids)[0] == 0
    code, summary = replay(*OLD, forbids, opens)
    assert (code, reviews(summary["changes"])["denied"]) == (1, {"ValidatingPolicy forbids": 1})
