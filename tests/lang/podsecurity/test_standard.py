import pytest

from ostiary.backends.python.checks.pod_security import without_excluded
from ostiary.documents.files import read_documents
from ostiary.ir.judgements import ExcludedControl
from ostiary.lang.podsecurity.pod import Pod
from ostiary.lang.podsecurity.standard import Standard
from ostiary.lang.podsecurity.wording import control_ids, describe
from ostiary.model.errors import EvalError
from tests.support.needs import shared


def pod(*containers, **spec):
    return {"kind": "Pod", "spec": {"containers": list(containers), **spec}}


def adding(image, *capabilities):
    return {"name": "c", "image": image, "securityContext": {"capabilities": {"add": list(capabilities)}}}


def test_every_upstream_fixture_gets_its_verdict_from_the_control_that_it_is_named_for():
    files = sorted(shared("corpus/pod-security-admission/test/testdata").glob("*/*/*/*.yaml"))
    wrong = []
    for file in files:
        level, version, verdict = file.parts[-4:-1]
        found = control_ids(Standard(level, version).violations(Pod(read_documents([file])[0].body)))
        named = file.stem.rstrip("0123456789").partition("_")[0]
        if bool(found) if verdict == "pass" else not any(each.lower().startswith(named) for each in found):
            wrong.append((str(file), found))
    assert (len(files), wrong) == (274, [])


def test_a_controllers_violation_is_named_by_its_whole_path():
    job = {
        "kind": "CronJob",
        "spec": {"jobTemplate": {"spec": {"template": pod(adding("a", "SYS_ADMIN", "KILL"))}}},
    }
    assert describe(Standard("baseline").violations(Pod(job))) == (
        "(Forbidden reason: non-default capabilities, field error list: [spec.jobTemplate.spec.template.spec."
        "containers[0].securityContext.capabilities.add is forbidden, forbidden values found: [SYS_ADMIN]])"
    )


@pytest.mark.parametrize(
    ("version", "allowed"),
    [pytest.param("v1.28", False, id="before"), pytest.param("v1.29", True, id="from")],
)
def test_a_sysctl_is_allowed_from_the_version_that_added_it(version, allowed):
    subject = pod(securityContext={"sysctls": [{"name": "net.ipv4.tcp_fin_timeout"}]})
    assert (Standard("baseline", version).violations(Pod(subject)) == []) is allowed


FIELD = "spec.containers[*].securityContext.capabilities.add"


@pytest.mark.parametrize(
    ("exclusion", "left"),
    [
        pytest.param(ExcludedControl("Capabilities", ("a*",)), ["b"], id="only the named images"),
        pytest.param(ExcludedControl("Capabilities"), ["a", "b"], id="no images is the Pod's own fields"),
        pytest.param(
            ExcludedControl("Capabilities", ("*",), FIELD, ("NET_ADMIN",)), ["b"], id="every value is needed"
        ),
        pytest.param(
            ExcludedControl("Capabilities", ("*",), FIELD.replace(".con", ".initCon"), ("*",)),
            ["a", "b"],
            id="field",
        ),
        pytest.param(ExcludedControl("Seccomp", ("*",)), ["a", "b"], id="another control"),
    ],
)
def test_an_exclusion_covers_only_what_it_names(exclusion, left):
    found = Standard("baseline").violations(
        Pod(pod(adding("a", "NET_ADMIN"), adding("b", "NET_ADMIN", "SYS_TIME")))
    )
    assert [each.image for each in without_excluded(found, [exclusion])] == left


@pytest.mark.parametrize("subject", [{"kind": "Service"}, pod("text"), pod(securityContext=[1])])
def test_what_is_not_a_pod_is_an_error_and_not_a_pass(subject):
    with pytest.raises(EvalError):
        Standard("baseline").violations(Pod(subject))


def test_excluding_privilege_escalation_that_is_true_does_not_excuse_leaving_it_unset():
    field = "spec.containers[*].securityContext.allowPrivilegeEscalation"
    found = Standard("restricted").violations(Pod(pod(adding("a"))))
    for value, excused in (("true", False), ("nil", True)):
        left = without_excluded(found, [ExcludedControl("Privilege Escalation", ("*",), field, (value,))])
        assert ("allowPrivilegeEscalation" not in control_ids(left)) is excused


def test_levels_and_versions_that_share_a_pod_find_what_each_finds_alone():
    subject = pod(adding("a", "KILL"), securityContext={"sysctls": [{"name": "net.ipv4.tcp_fin_timeout"}]})
    standards = [
        Standard(level, version) for level in ("baseline", "restricted") for version in ("v1.28", "")
    ]
    shared_pod = Pod(subject)
    alone = [control_ids(standard.violations(Pod(subject))) for standard in standards]
    assert [control_ids(standard.violations(shared_pod)) for standard in standards] == alone
    assert len(set(map(tuple, alone))) == 4
