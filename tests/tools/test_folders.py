"""Folders as teams keep them: policies among tests, stubs, charts and kustomizations."""

import pytest

from tests.differential.programs import offline
from tests.support.command import ostiary, write
from tests.support.needs import shared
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

CLEAN = "pass: 1, fail: 0, warn: 0, error: 0, skip: 0"
READY = {"conditions": [{"type": "Ready", "status": "True"}]}
STUB = thing("kyverno.io/v1", "ClusterPolicy", "needs-team", status=READY)
UNMATCHED = thing(
    "policies.kyverno.io/v1", "ValidatingPolicy", "v", spec={"validations": [{"expression": "false"}]}
)
TEMPLATE = "{{- if .Values.on }}\napiVersion: %s\nkind: %s\n{{- end }}\n"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "policies/team.yaml", NEEDS_TEAM)
    write(tmp_path / "good.yaml", pod("good", team="a"))


def apply_beside(tmp_path, content, *flags):
    file = tmp_path / "policies/other.yaml"
    file.write_text(content) if isinstance(content, str) else write(file, content)
    return ostiary("apply", "policies", "-r", "good.yaml", *flags)


@pytest.mark.parametrize(
    ("content", "note"),
    [
        pytest.param(STUB, "has no spec", id="stub"),
        pytest.param(
            thing("templates.gatekeeper.sh/v1", "ConstraintTemplate", "t"), "has no spec", id="only a name"
        ),
        pytest.param(thing("kyverno.io/v2", "PolicyException", "e"), "has no spec", id="exception's stub"),
        pytest.param(classic("p"), "has no rules", id="empty rules"),
        pytest.param(STUB | {"spec": {"background": False}}, "has no rules", id="no rules"),
        pytest.param(UNMATCHED, "has no matchConstraints", id="no matchConstraints"),
        pytest.param(
            UNMATCHED
            | {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingAdmissionPolicy"},
            "has no matchConstraints",
            id="native",
        ),
        pytest.param({"apiVersion": "v2", "name": "chart"}, "no Kubernetes object", id="Chart.yaml"),
        pytest.param("- op: add\n  path: /a\n", "no Kubernetes object", id="JSON patch"),
        pytest.param(TEMPLATE % ("v1", "Service"), "the file names no policy", id="template of an object"),
    ],
)
def test_what_is_no_policy_is_passed_over_with_a_note(tmp_path, content, note):
    done = apply_beside(tmp_path, content)
    assert (done.code, CLEAN in done.out) == (0, True), done
    assert "other.yaml" in done.err
    assert note in done.err


def test_a_kustomizations_patch_is_no_policy(tmp_path):
    write(
        tmp_path / "policies/kustomization.yaml",
        {"resources": ["team.yaml"], "patches": [{"path": "other.yaml"}]},
    )
    done = apply_beside(
        tmp_path, classic("needs-team", {"name": "team", "validate": {"failureAction": "Enforce"}})
    )
    assert (done.code, CLEAN in done.out) == (0, True)
    assert "is a kustomization's patch" in done.err


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        pytest.param(validating("v", "1 +"), "ValidatingPolicy v", id="expression"),
        pytest.param(STUB | {"sepc": NEEDS_TEAM["spec"]}, "sepc", id="misspelt spec"),
        pytest.param(STUB | {"spec": {"rule": []}}, 'did you mean "rules"', id="misspelt rules"),
        pytest.param(
            STUB | {"spec": {"background": True}, "rules": []}, '"rules"', id="rules beside the spec"
        ),
        pytest.param(
            UNMATCHED | {"spec": UNMATCHED["spec"] | {"matchConstraint": {}}},
            "matchConstraint",
            id="misspelt match",
        ),
        pytest.param(
            NEEDS_TEAM | {"kind": "ClusterPolcy"}, 'did you mean "ClusterPolicy"', id="misspelt kind"
        ),
        pytest.param(TEMPLATE % ("kyverno.io/v1", "ClusterPolicy"), "render the template", id="template"),
    ],
)
def test_a_broken_policy_is_named_and_fails_the_run_after_the_rest(tmp_path, content, cause):
    done = apply_beside(tmp_path, content)
    assert done.code == 1
    assert "pass: 1, fail: 0, warn: 0, error: 1," in done.out
    assert "other.yaml" in done.err
    assert cause in done.err


def test_a_broken_document_spares_the_others_of_its_file_and_their_lines(tmp_path):
    text = write(tmp_path / "p.yaml", NEEDS_TEAM).read_text()
    (tmp_path / "p.yaml").write_text(f"a: [\n---\n{text}---\nb: 1\nb: 2\n")
    done = ostiary("apply", "p.yaml", "-r", "good.yaml")
    assert "pass: 1, fail: 0, warn: 0, error: 2," in done.out
    assert f'p.yaml:{len(text.splitlines()) + 5}: the key "b" appears twice' in done.err


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        pytest.param(
            {"apiVersion": "v1", "Kind": "Pod", "metadata": {"name": "a"}}, 'rename "Kind"', id="key"
        ),
        pytest.param(
            {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}, "request", id="review"
        ),
    ],
)
def test_a_broken_object_in_a_folder_fails_the_run_after_the_rest(tmp_path, content, cause):
    write(tmp_path / "objects/all.yaml", content, pod("good", team="a"))
    done = ostiary("apply", "policies", "-r", "objects")
    assert (done.code, "pass: 1, fail: 0, warn: 0, error: 1," in done.out) == (1, True)
    assert cause in done.err


def test_an_exception_that_lifts_nothing_says_so(tmp_path):
    write(tmp_path / "e.yaml", classic_exception("e", "*", ["team"], names=["good"]))
    assert "policyName" in ostiary("apply", "policies", "-r", "good.yaml", "-e", "e.yaml").err


def test_a_broken_policy_keeps_objects_out_of_a_pipe(tmp_path):
    done = apply_beside(tmp_path, classic("m", rule("r", mutate={"patch": {}})), "--stdin")
    assert (done.code, done.out) == (1, "")
    assert apply_beside(tmp_path, ADDS_TEAM, "--stdin").out


def test_the_first_fault_can_stop_the_run(tmp_path):
    assert apply_beside(tmp_path, validating("v", "1 +"), "--no-continue-on-error")[:2] == (1, "")


def test_a_constraint_with_no_spec_is_a_policy(tmp_path):
    target = {"target": "admission.k8s.gatekeeper.sh", "rego": 'package a\nviolation[{"msg": "no"}] { true }'}
    spec = {"crd": {"spec": {"names": {"kind": "Never"}}}, "targets": [target]}
    template = thing("templates.gatekeeper.sh/v1", "ConstraintTemplate", "never")
    constraint = thing("constraints.gatekeeper.sh/v1beta1", "Never", "all")
    write(
        tmp_path / "g.yaml", template | {"spec": spec}, template | {"status": {"created": True}}, constraint
    )
    assert "pass: 0, fail: 1," in ostiary("apply", "g.yaml", "-r", "good.yaml").out


def test_lint_passes_over_stubs(tmp_path):
    write(tmp_path / "policies/ready.yaml", STUB)
    done = ostiary("lint", "policies")
    assert (done.code, "policies and exceptions: 1," in done.out) == (0, True)


@pytest.mark.parametrize(
    ("words", "code", "said"),
    [
        pytest.param("policies -r nothing.yaml", 0, "no object in nothing.yaml", id="no objects rendered"),
        pytest.param(
            "policies -r nothing.yaml --warn-no-pass --warn-exit-code=3",
            3,
            "nothing passed",
            id="asked to warn",
        ),
        pytest.param("nothing.yaml -r good.yaml", 0, "no policy in nothing.yaml", id="no policies rendered"),
        pytest.param("stub.yaml -r good.yaml", 0, "has no spec", id="only a stub"),
        pytest.param("policies -r chart", 1, "no object in chart", id="chart not rendered"),
        pytest.param("policies -r absent.yaml", 1, "cannot be read", id="no such file"),
    ],
)
def test_with_nothing_to_judge_the_exit_code_is_kyvernos(tmp_path, words, code, said):
    (tmp_path / "nothing.yaml").write_text("\n")
    write(tmp_path / "stub.yaml", STUB)
    write(tmp_path / "chart/values.yaml", {"replicas": 1})
    done = ostiary("apply", *words.split())
    assert (done.code, offline("kyverno", "apply", *words.split()).returncode) == (code, code)
    assert said in done.err


def test_an_empty_folder_or_a_failed_export_of_policies_is_a_mistake(tmp_path):
    (tmp_path / "none").mkdir()
    (tmp_path / "none.yaml").touch()
    assert [ostiary("apply", name, "-r", "good.yaml").code for name in ("none", "none.yaml")] == [1, 1]


@pytest.mark.parametrize(
    "folder",
    ["policies/best-practices", "kyverno/test/conformance/chainsaw/validating-policies/autogen"],
)
def test_a_public_folder_is_judged_whole(folder):
    done = ostiary("apply", shared(f"corpus/{folder}"), "-r", "good.yaml")
    assert "Error:" not in done.err
    assert "pass: 0, fail: 0, warn: 0, error: 0, skip: 0" not in done.out
    assert "pass: " in done.out
