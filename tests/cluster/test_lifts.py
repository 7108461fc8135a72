"""How lifts are stored, and what they do to a policy."""

from datetime import UTC, datetime

import pytest

from ostiary.cluster.break_glass.lifts import Lift, lifts_annotation, read_lifts, with_lifts
from ostiary.cluster.installation import Installation
from ostiary.cluster.policy_watch import PolicySource
from ostiary.cluster.webhooks.leader_flags import LeaderFlags, read_leader_flags
from ostiary.dialects.compiler import broken_policy, compile_unit
from ostiary.dialects.units import sort_documents
from ostiary.documents.document import Document
from ostiary.engine.admission import admit
from ostiary.engine.snapshot import Snapshot
from ostiary.facts.files import FileFacts
from ostiary.ir.summary import Phase, summarize
from ostiary.model.errors import InputError, OstiaryError
from ostiary.model.request import request_for
from ostiary.model.result import Action
from tests.support.classic_policies import classic
from tests.support.cluster_cases import forbid_labels, pod
from tests.support.command import ostiary

FORMAT_1 = (
    '{"format":1,"lifts":[{"scope":"policy","name":"Policy/shop/p","since":"2026-03-01T10:00:00Z",'
    '"until":"2026-03-01T10:30:00Z","user":"on-call","reason":"INC-42"}]}'
)
SINCE, UNTIL = datetime(2026, 3, 1, 10, tzinfo=UTC), datetime(2026, 3, 1, 10, 30, tzinfo=UTC)
DENIES = {"validate": {"deny": {}}}
TEMPLATE = {
    "apiVersion": "templates.gatekeeper.sh/v1",
    "kind": "ConstraintTemplate",
    "metadata": {"name": "never"},
    "spec": {
        "crd": {"spec": {"names": {"kind": "Never"}}},
        "targets": [
            {"target": "admission.k8s.gatekeeper.sh", "rego": 'package n\nviolation[{"msg": "no"}] { true }'}
        ],
    },
}
CONSTRAINT = {"apiVersion": "constraints.gatekeeper.sh/v1beta1", "kind": "Never", "metadata": {"name": "all"}}


def annotated(key, text):
    return {"metadata": {"name": "ostiary-resources", "annotations": {f"ostiary.io/{key}": text}}}


def compiled(documents, *lifted):
    lifts = tuple(Lift("policy", name, SINCE, UNTIL, "on-call", "INC-42") for name in lifted)
    policies = []
    for unit in with_lifts(sort_documents(map(Document, documents)).units, lifts):
        try:
            policies.append(compile_unit(unit))
        except InputError as error:
            policies.append(broken_policy(unit, error))
    return policies


def decided(documents, *lifted):
    return admit(Snapshot(compiled(documents, *lifted)), request_for(pod(bad="1")), FileFacts())


def test_lifts_of_format_1_are_read_and_written():
    lifts = (Lift("policy", "Policy/shop/p", SINCE, UNTIL, "on-call", "INC-42"),)
    assert read_lifts(annotated("break-glass", FORMAT_1)) == lifts
    assert lifts_annotation(lifts) == {"ostiary.io/break-glass": FORMAT_1}


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        pytest.param('{"format":2,"lifts":{}}', "has format 2", id="later format"),
        pytest.param("shop", "is damaged", id="no JSON"),
        pytest.param(FORMAT_1.replace("30:00Z", "30:00"), "is damaged", id="deadline with no time zone"),
    ],
)
def test_an_annotation_that_cannot_be_read_is_named(text, problem):
    with pytest.raises(OstiaryError, match=problem):
        read_lifts(annotated("break-glass", text))


def test_a_leaders_flags_are_read_in_format_1_only():
    text = (
        '{"format":1,"installation":{"namespace":"gate","name":"door","url":"https://h","owner":"o","shadow":true,'
        '"service_port":1,"controller_user":"u","screen":false,"settling_seconds":2.0,"observe_audits":true},'
        '"source":{"exception_namespaces":["*"],"gatekeeper":false},"files":false}'
    )
    installation = Installation("gate", "door", "https://h", "o", True, 1, "u", False, 2.0, True)
    flags = LeaderFlags(installation, PolicySource(("*",), False), False)
    assert read_leader_flags(annotated("registered-with", text)) == flags
    assert flags.annotation()["ostiary.io/registered-with"].startswith('{"format":1,')
    assert read_leader_flags(annotated("registered-with", text.replace('"format":1', '"format":2'))) is None


@pytest.mark.parametrize(
    ("documents", "name", "status"),
    [
        pytest.param([forbid_labels("bad")], "ValidatingPolicy/forbid", "fail", id="CEL"),
        pytest.param([classic(DENIES, namespace="default")], "Policy/default/p", "fail", id="a tenant's"),
        pytest.param(
            [
                classic(
                    DENIES,
                    validationFailureAction="Audit",
                    validationFailureActionOverrides=[{"action": "Enforce", "namespaces": ["default"]}],
                )
            ],
            "ClusterPolicy/p",
            "fail",
            id="enforced by an override",
        ),
        pytest.param(
            [forbid_labels(validations=[{"expression": "1 +"}])],
            "ValidatingPolicy/forbid",
            "error",
            id="broken",
        ),
        pytest.param([TEMPLATE, CONSTRAINT], "Never/all", "fail", id="constraint"),
        pytest.param([TEMPLATE, CONSTRAINT], "ConstraintTemplate/never", "fail", id="by its template"),
    ],
)
def test_a_lifted_policy_gives_its_result_and_admits(documents, name, status):
    assert not decided(documents, f"{name}-other").allowed
    decision = decided(documents, name)
    assert (decision.allowed, decision.warnings) == (True, ())
    assert [result.status for result in decision.results] == [status]


def test_a_lifted_policy_neither_mutates_nor_pins_images_and_still_generates():
    rules = (
        {"mutate": {"patchStrategicMerge": {"metadata": {"labels": {"a": "b"}}}}},
        {"verifyImages": [{"imageReferences": ["*"], "mutateDigest": True}]},
        {
            "generate": {
                "apiVersion": "v1",
                "kind": "Secret",
                "name": "s",
                "namespace": "n",
                "data": {"type": "a"},
            }
        },
    )
    (policy,) = compiled([classic(*rules)], "ClusterPolicy/p")
    left = {(rule.phases, rule.actions) for rule in summarize(policy).rules}
    assert left == {((Phase.VALIDATE,), Action.AUDIT), ((Phase.PLAN,), Action.NONE)}
    assert (policy.fail_closed, policy.load_error) == (False, "")


@pytest.mark.parametrize(
    ("words", "problem"),
    [
        ("namespace/shop --for=1h", "needs --for and --reason"),
        ("namespace/shop --reason=r", "needs --for and --reason"),
        ("namespace/shop --for=1h --reason=", "printable characters"),
        ("namespace/shop --for=25h --reason=r", "not from 1s to 24h"),
        ("namespace/shop --for=0 --reason=r", "not from 1s to 24h"),
        ("namespace/* --for=1h --reason=r", "is not one target"),
        ("shop --for=1h --reason=r", "is not one target"),
        ("--for=1h --reason=r", "no effect without a TARGET"),
        ("--end", "no effect without a TARGET"),
        ("namespace/shop --end --for=1h", "no effect with --end"),
    ],
)
def test_a_lift_needs_one_target_a_time_and_a_reason(words, problem, tmp_path):
    done = ostiary("break-glass", f"--kubeconfig={tmp_path}/absent", *words.split())
    assert (done.code, problem in done.err) == (2, True)
