import json
from pathlib import Path

import pytest

from ostiary.model.request import request_for
from tests.support.command import ostiary, write
from tests.support.samples import (
    ADDS_TEAM,
    NEEDS_TEAM,
    classic,
    classic_exception,
    pod,
    rule,
    thing,
    validating,
)

GUARDED = classic(
    "guarded",
    rule(
        "r",
        preconditions={"all": [{"key": "{{request.name}}", "operator": "Equals", "value": "z"}]},
        validate={"deny": {}},
    ),
)
SELECTIVE = classic(
    "selective",
    rule(
        "r",
        validate={"deny": {}},
        exclude={"any": [{"resources": {"selector": {"matchLabels": {"tier": "1"}}}}]},
    ),
)


def explain(folder, policies, resource, *flags):
    done = ostiary(
        "explain", write(folder / "p.yaml", *policies), "-r", write(folder / "r.yaml", resource), *flags
    )
    assert done.code == 0, done.err
    return done.out


@pytest.mark.parametrize(
    ("policy", "resource", "phrases"),
    [
        pytest.param(
            NEEDS_TEAM,
            thing("v1", "Service", "a"),
            ["rule team: not matched", "kind v1/Service is not Pod"],
            id="kind",
        ),
        pytest.param(
            SELECTIVE, pod("a", tier="1"), ["not matched", "excluded: labels [tier=1]"], id="selector"
        ),
        pytest.param(
            GUARDED,
            pod("a"),
            ["rule r: skip", "a precondition is not true", "request.name", '"a"'],
            id="precondition",
        ),
        pytest.param(
            NEEDS_TEAM,
            pod("a", team=""),
            ["rule team: fail", "/metadata/labels/team/", "p.yaml:"],
            id="pattern",
        ),
        pytest.param(
            validating("v", "has(object.spec) && object.spec.containers.all(c, c.image.endsWith(':2'))"),
            pod("a"),
            ["verdict: fail", "c.image", '"nginx:1"'],
            id="CEL",
        ),
        pytest.param(ADDS_TEAM, pod("a"), ["rule add: pass", "+    team: x"], id="mutation"),
    ],
)
def test_what_decided_is_shown(tmp_path, policy, resource, phrases):
    out = explain(tmp_path, [policy], resource)
    assert [phrase for phrase in phrases if phrase not in out] == [], out


def test_exceptions_are_shown_whether_or_not_they_apply(tmp_path):
    exceptions = [classic_exception(f"for-{name}", "needs-team", ["team"], names=[name]) for name in "ab"]
    out = explain(tmp_path, [NEEDS_TEAM], pod("a"), "-e", write(tmp_path / "e.yaml", *exceptions))
    assert 'default/for-a lifts the rule: name "a" is in [a]' in out
    assert 'default/for-b does not apply: name "a" is not in [b]' in out


def test_an_admission_review_is_explained_as_it_was_sent(tmp_path):
    request = request_for(pod("a", "shop"), "UPDATE", user={"username": "ci"}).raw
    review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}
    policy = validating("v", "request.operation == 'UPDATE' && request.userInfo.username == 'ci'")
    [story] = json.loads(explain(tmp_path, [policy], review, "-o", "json"))
    assert (story["resource"], story["rules"][0]["verdict"]) == ("shop/Pod/a", "pass")


def test_a_recorded_review_is_explained_at_its_own_time_and_only_for_its_path(tmp_path):
    recording = Path(__file__).parent / "recording/version-1"
    then = validating("then", "int(time.now()) == 1767225600 && namespaceObject.metadata.name == 'shop'")
    policies = write(tmp_path / "p.yaml", then, ADDS_TEAM)
    done = ostiary("explain", policies, "--recording", recording, "--uid", "first")
    assert "on /validate/fail: denied." in done.out
    assert "verdict: pass" in done.out
    assert "adds-team" not in done.out
    assert "no recorded review" in ostiary("explain", policies, "--recording", recording, "--uid", "none").err
