"""A policy about Pods, on workloads whose templates are found by their shape."""

import pytest

from ostiary.model.pod_templates import MAX_TEMPLATES
from tests.support.cel_policies import (
    checks,
    compiled,
    configuration,
    controller_of,
    exception,
    json_patch,
    named,
    pod,
    policy,
    resource,
    run,
    verdicts,
)
from tests.support.command import ostiary
from tests.support.gateway_cases import write

JOBSETS = "jobsets.v1alpha2.jobset.x-k8s.io"
NO_LATEST = checks("object.spec.containers.all(c, !c.image.endsWith(':latest'))")


def covering(kind, *names, **spec):
    return policy(kind, autogen={"podControllers": {"controllers": [*names] or [JOBSETS]}}, **spec)


def vpol(*names, **spec):
    return covering("ValidatingPolicy", *names, **{"validations": NO_LATEST} | spec)


def template(image, **metadata):
    spec = {"containers": [{"name": "app", "image": image}]}
    return ({"metadata": metadata} if metadata else {}) | {"spec": spec}


def jobset(*templates):
    jobs = [{"template": {"spec": {"template": each}}} for each in templates]
    return resource("JobSet", api_version="jobset.x-k8s.io/v1alpha2", spec={"replicatedJobs": jobs})


def test_every_template_is_judged_and_the_failure_names_its_own():
    assert verdicts([vpol()], jobset(template("a:1"), template("a:2"))) == ["pass"]
    (result,) = run("validate", [vpol()], jobset(template("a:1"), template("a:latest"))).results
    place = "spec.replicatedJobs[1].template.spec.template"
    assert (result.rule, result.status) == ("autogen-custom", "fail")
    assert result.message.endswith(f"(pod template at {place})")
    assert result.fields[0].path == f"{place}.spec.containers[0].image"


@pytest.mark.parametrize("count", [0, MAX_TEMPLATES + 1])
def test_no_template_or_too_many_is_an_error(count):
    assert verdicts([vpol()], jobset(*[template("a:1")] * count)) == ["error"]


def test_a_template_cannot_hide_or_claim_another_name():
    rule = vpol(matchConditions=named(other="object.metadata.namespace != 'kube-system'"))
    assert verdicts([rule], jobset(template("a:latest", namespace="kube-system"))) == ["fail"]
    hidden = template("a:latest")
    hidden["spec"]["containers"].append({"name": "without-image"})
    assert verdicts([rule], jobset(template("a:1"), hidden)) == ["fail"]
    covered = jobset(template("a:latest"))
    covered["spec"] |= template("decoy:1")["spec"]
    assert verdicts([rule], covered) == ["fail"]


def test_a_template_within_another_is_mutated_too():
    workload = jobset(template("a:1"))
    workload["spec"] |= template("sidecar:1")["spec"]
    mutations = [configuration("Object{spec: Object.spec{hostPID: false}}")]
    spec = run("mutate", [covering("MutatingPolicy", mutations=mutations)], workload).object["spec"]
    inner = spec["replicatedJobs"][0]["template"]["spec"]["template"]["spec"]
    assert (spec["hostPID"], inner["hostPID"]) == (False, False)


def test_the_old_pod_is_the_template_that_was_in_that_place():
    rule = vpol(validations=checks("oldObject == null || object.spec == oldObject.spec"))
    old = jobset(template("a:1"))
    updates = jobset(template("a:1"), template("new")), jobset(template("a:2"))
    assert [verdicts([rule], each, "UPDATE", old_object=old) for each in updates] == [["pass"], ["fail"]]


def test_an_exception_sees_the_workload():
    excuse = exception(matchConditions=named(kind="object.kind == 'JobSet'"))
    assert verdicts([vpol(), excuse], jobset(template("a:latest"))) == ["skip"]


def test_each_template_is_mutated_and_keeps_its_own_name():
    mutations = [
        configuration("Object{metadata: Object.metadata{labels: {'of': object.metadata.name}}}"),
        json_patch("[JSONPatch{op: 'replace', path: '/spec/containers/0/image', value: 'b'}]"),
    ]
    rule = covering(
        "MutatingPolicy",
        mutations=mutations,
        matchConditions=named(a="object.spec.containers[0].image == 'a'"),
    )
    after = run("mutate", [rule], jobset(template("a"), template("other"), template("a", name="own"))).object
    labels = {"of": "it"}
    assert after == jobset(
        template("b", labels=labels), template("other"), template("b", name="own", labels=labels)
    )


def test_a_bare_plural_is_of_any_group_and_a_built_in_one_may_be_spelled_out():
    rule = vpol("jobsets", "deployments.v1.apps")
    assert verdicts([rule], jobset(template("a:latest"))) == ["fail"]
    assert [each.rule for each in run("validate", [rule], controller_of("Deployment", pod())).results] == [
        "autogen"
    ]
    assert "a custom controller in any API group" in compiled(rule).warnings[0]


def test_the_webhooks_condition_lets_every_such_workload_through():
    (loaded,) = compiled(vpol(matchConditions=named(some="size(object.spec.containers) > 0"))).policies
    assert loaded.webhook.match_conditions[0][1].startswith(
        "request.resource.resource in ['jobsets'] ? (true"
    )
    assert loaded.status["autogen"]["configs"]["extract"]["targets"][0]["group"] == "jobset.x-k8s.io"


def test_explain_and_lint_follow_the_templates(tmp_path):
    write(tmp_path / "policy.yaml", vpol())
    write(tmp_path / "set.yaml", jobset(template("a:1"), template("a:latest")))
    told = ostiary("explain", tmp_path / "policy.yaml", "-r", tmp_path / "set.yaml")[1]
    assert "for the Pod template at spec.replicatedJobs[1].template.spec.template" in told
    assert ostiary("lint", tmp_path / "policy.yaml")[0] == 0
