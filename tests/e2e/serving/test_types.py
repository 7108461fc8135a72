"""Policies are checked against the cluster's schemas when they are applied, and once they are stored."""

import asyncio
import json

import msgspec
import pytest

from ostiary.analysis.served_schemas import schemas_from
from ostiary.analysis.types.checker import check_types
from ostiary.cluster.enforced import Loaded
from ostiary.cluster.type_checks.checker import TypeChecker
from ostiary.dialects.compiler import compile_unit
from ostiary.dialects.units import Unit
from ostiary.documents.document import Document
from ostiary.ir.summary import summarize
from ostiary.kube import schemas
from ostiary.kube.client import Client
from ostiary.model.kinds import resource_of
from tests.e2e.serving.test_broken_policies import stored_unchecked
from tests.support import command
from tests.support.api_client import ApiError, wait_for
from tests.support.cel_policies import matching
from tests.support.classic_policies import classic
from tests.support.cluster_cases import cel_policy, enforced, pod, refusal, stored, wait_until_ready

pytestmark = pytest.mark.cluster


def checking(expression, **spec):
    validations = [{"expression": expression, "message": "no"}]
    return cel_policy("typed", **{"validationActions": ["Deny"], "validations": validations} | spec)


MISSPELT = checking("object.spec.contianers.all(c, c.image != 'x')")
IDLE = classic({"validate": {"pattern": {"spec": {"=(contianers)": [{"image": "!*:latest"}]}}}})


def widgets(*fields):
    spec = {"type": "object", "properties": {each: {"type": "string"} for each in fields}, "required": fields}
    schema = {"type": "object", "properties": {"spec": spec}, "required": ["spec"]}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "widgets.types.example"},
        "spec": {
            "group": "types.example",
            "scope": "Namespaced",
            "names": {"kind": "Widget", "plural": "widgets"},
            "versions": [
                {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
            ],
        },
    }


def about_widgets(expression):
    unscanned = {"background": {"enabled": False}}
    return checking(expression, matchConstraints=matching("widgets", "types.example"), evaluation=unscanned)


@pytest.fixture
def widget_kind(api):
    api.apply(widgets("colour"))
    wait_for(lambda: api.request("GET", "/apis/types.example/v1/widgets"))
    yield
    api.delete("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets.types.example")
    wait_for(
        lambda: not api.get("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets.types.example")
    )


def dry_run(plane, policy):
    return plane.kubectl("apply", "--dry-run=server", "-f", "-", stdin=json.dumps(policy), check=False)


def findings(api, policy):
    return stored(api, policy).get("status", {}).get("typeChecking", {}).get("findings")


@pytest.mark.parametrize("policy", [MISSPELT, IDLE], ids=["errs", "checks nothing"])
def test_a_misspelt_field_is_refused(ostiary, plane, api, policy):
    done = dry_run(plane, policy)
    assert done.returncode == 1
    assert "contianers" in done.stderr
    assert 'did you mean "containers"?' in done.stderr
    with pytest.raises(ApiError, match="contianers"):
        api.create(policy)


def test_a_doubt_is_a_warning_and_a_sound_policy_has_none(ostiary, plane):
    doubted = dry_run(plane, checking("object.metadata.labels.team != ''"))
    assert (doubted.returncode, doubted.stderr.partition(": ")[0]) == (0, "Warning")
    assert "labels" in doubted.stderr
    sound = dry_run(plane, checking("object.spec.containers.all(c, c.name != 'x')"))
    assert (sound.returncode, sound.stderr) == (0, "")


def test_a_stored_policy_runs_shows_its_finding_and_can_be_relabelled_and_relaxed(ostiary, plane, api):
    place = MISSPELT["apiVersion"], "ValidatingPolicy", "typed", None
    with stored_unchecked(ostiary, MISSPELT):
        wait_until_ready(api, MISSPELT)
        (finding,) = wait_for(lambda: findings(api, MISSPELT))
        assert (finding["certain"], finding["field"]) == (True, "spec.validations[0].expression")
        assert 'the nearest field is "containers"' in refusal(api, pod())
        done = command.ostiary("doctor", f"--kubeconfig={plane.kubeconfig}", "--output-format=json")
        (row,) = (each for each in json.loads(done.out) if each["check"] == "types")
        assert (done.code, row["level"]) == (1, "fail")
        assert "ValidatingPolicy typed" in row["text"]
        assert "contianers" in row["text"]
        api.patch(*place, {"metadata": {"labels": {"a": "b"}, "annotations": {"c": "d"}}})
        api.patch(*place, {"spec": {"validationActions": ["Audit"]}})
        with pytest.raises(ApiError, match="contianers"):
            api.patch(*place, {"spec": {"validationActions": ["Deny"]}})
        api.patch(*place, {"spec": checking("object.spec.containers.all(c, c.name != 'x')")["spec"]})
        wait_for(lambda: not findings(api, MISSPELT), "the finding to go")


def test_a_crds_change_counts_at_once_and_reaches_the_status(ostiary, api, widget_kind):
    sized = about_widgets("object.spec.size == 'big'")
    wait_for(lambda: "size" in refusal(api, sized), "the new kind to be known")
    api.apply(widgets("colour", "size"))
    assert refusal(api, sized) == ""
    with enforced(ostiary, sized):
        api.apply(widgets("colour"))
        assert "size" in wait_for(lambda: findings(api, sized))[0]["message"]
        api.apply(widgets("colour", "size"))
        wait_for(lambda: not findings(api, sized), "the finding to go")


def test_lint_takes_schemas_from_the_cluster_unless_a_file_has_the_crd(ostiary, plane, widget_kind, tmp_path):
    policy = command.write(tmp_path / "policy.yaml", about_widgets("object.spec.color == 'red'"))
    flags = "--cluster", f"--kubeconfig={plane.kubeconfig}"
    wait_for(lambda: 'did you mean "colour"?' in command.ostiary("lint", policy, *flags).out, interval=0.5)
    crd = command.write(tmp_path / "crd.yaml", widgets("color"))
    assert "unknown-field" not in command.ostiary("lint", policy, crd, *flags).out


def test_a_schema_that_cannot_be_read_refuses_nothing(plane, monkeypatch):
    unit = Unit(Document(MISSPELT))
    policy = compile_unit(unit)

    async def on_worker(_units, contents):
        return msgspec.json.encode([check_types(policy, schemas_from(contents))])

    async def review():
        async with Client(str(plane.kubeconfig)) as client:
            return await TypeChecker(client, on_worker).review(Loaded(unit, "", summarize(policy)))

    assert len(asyncio.run(review())[0]) == 1
    monkeypatch.setattr(schemas, "_MAX_REPLY_BYTES", 100)
    refusals, (problem, doubt) = asyncio.run(review())
    assert refusals == []
    assert "could not be checked in full: /openapi/v3/api/v1" in problem
    assert "contianers" in doubt


def test_only_the_groups_asked_for_are_fetched_and_what_is_kept_is_bounded(plane, monkeypatch):
    async def kept_after(*resources):
        async with Client(str(plane.kubeconfig)) as client:
            source = schemas.ClusterSchemas(client)
            for resource in resources:
                first = await source.read([resource])
                assert first.contents
                assert await source.read([resource], confirm=True) == first
            return {path: len(each.content) for path, each in source._kept.items()}

    resources = resource_of("v1", "Pod"), resource_of("apps/v1", "Deployment")
    sizes = asyncio.run(kept_after(*resources))
    assert list(sizes) == ["/openapi/v3/api/v1", "/openapi/v3/apis/apps/v1"]
    monkeypatch.setattr(schemas, "_MAX_KEPT_BYTES", max(sizes.values()))
    assert list(asyncio.run(kept_after(*resources))) == ["/openapi/v3/apis/apps/v1"]


def test_explain_reads_a_live_object_and_kubectl_is_told_the_container(ostiary, plane, api):
    flags = "--cluster", f"--kubeconfig={plane.kubeconfig}", "-n", "default"
    api.create(pod("explained"))
    try:
        with enforced(ostiary, checking("object.spec.containers.all(c, c.?image.orValue('') != 'web:1')")):
            denied = dry_run(plane, pod())
            done = command.ostiary("explain", *flags, "-r", "pods/explained")
            missing = command.ostiary("explain", *flags, "-r", "deployment/explained")
    finally:
        api.delete("v1", "Pod", "explained", "default")
    assert 'failed: no\n  typed: container "web": spec.containers[0].image is "web:1"' in denied.stderr
    assert (done.code, "verdict: fail" in done.out, 'named "web"' in done.out) == (0, True, True)
    assert (missing.code, "deployment/explained" in missing.err) == (1, True)
