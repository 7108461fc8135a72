"""ImageValidatingPolicy, on really signed images."""

import gc

import pytest

from ostiary.engine.admission import VALIDATING, Admission
from ostiary.engine.snapshot import Snapshot
from ostiary.model.errors import InputError
from tests.support.cel_policies import (
    checks,
    compiled,
    exception,
    matching,
    named,
    policy,
    resource,
    verdicts,
)
from tests.support.ir_rules import context
from tests.support.private_sigstore import ISSUER, SUBJECT
from tests.support.signed_images import PROVENANCE, SIGNED, pod_of

NO_CHECKS = {"mutateDigest": False, "verifyDigest": False, "required": False}
VERIFY = "verifyAttestationSignatures(images.containers[0], attestations.provenance, [attestors.ci])"
PAYLOAD = "extractPayload(images.containers[0], attestations.provenance)"


@pytest.fixture
def good(signed):
    return pod_of(signed.image("bundles", "signed"))


def test_signatures_are_counted(signed, admit, good):
    body = signed.cel("verifyImageSignatures(images.containers[0], [attestors.ci, attestors.other]) == 1")
    other = {"key": {"data": signed.other_key}, "ctlog": {"insecureIgnoreTlog": True}}
    body["spec"]["attestors"].append({"name": "other", "cosign": other})
    assert admit(body, good).status == "pass"


def test_a_payload_is_read_only_after_it_is_verified(signed, admit, good):
    reading = (
        f"{PAYLOAD}.predicateType == '{PROVENANCE}' && {PAYLOAD}.predicate.runDetails == {PAYLOAD}.runDetails"
    )
    assert admit(signed.cel(f"{VERIFY} > 0", reading), good).status == "pass"
    assert "call verifyAttestationSignatures first" in admit(signed.cel(reading), good).message


def test_variables_and_attestors_read_each_other(signed, admit, good):
    variables = named(keys="resource.Get('v1', 'configmaps', 'shop', 'keys')", signed=SIGNED)
    cosign = {"key": {"expression": "variables.keys.data.ci"}, "ctlog": {"insecureIgnoreTlog": True}}
    body = signed.cel("variables.signed", cosign=cosign, variables=variables)
    for key, verdict in ((signed.key, "pass"), (signed.other_key, "fail"), ("", "error")):
        assert admit([body, resource("ConfigMap", "keys", data={"ci": key})], good).status == verdict


@pytest.mark.parametrize(
    ("identities", "verdict"),
    [
        ([{"subject": "other", "issuer": ISSUER}, {"subject": SUBJECT, "issuer": ISSUER}], "pass"),
        ([{"subject": "other", "issuer": ISSUER}, {"subject": SUBJECT, "issuer": "other"}], "fail"),
        ([{"subject": "https://ci.example/*", "issuer": ISSUER}], "fail"),
        ([{"subjectExpression": "'^https://ci.example/' + object.metadata.namespace + '/'"}], "pass"),
    ],
)
def test_identities_under_the_policys_own_trust_root(signed, admit, identities, verdict):
    cosign = {"keyless": {"identities": identities}, "trustedRoot": {"value": signed.sigstore.trust_root()}}
    assert (
        admit(signed.cel(cosign=cosign), pod_of(signed.image("bundles", "keyless")), trust_root="").status
        == verdict
    )


def test_signatures_from_another_source(signed, admit):
    digest = signed.digests["tags", "signed"]
    tag = f"{digest.replace(':', '-')}.sig"
    signed.registry.retag("tags", tag, f"ci-{tag}")
    for prefix, verdict in (("ci-", "pass"), ("qa-", "fail")):
        body = signed.cel()
        body["spec"]["attestors"][0]["cosign"]["source"] = {
            "repository": f"{signed.host}/tags",
            "tagPrefix": prefix,
        }
        assert admit(body, pod_of(f"{signed.host}/mirror@{digest}")).status == verdict


def test_required_catches_an_image_that_no_validation_verified(signed, admit, good):
    good["spec"]["initContainers"] = [{"name": "init", "image": signed.image("bundles", "unsigned")}]
    assert f"{signed.pinned('bundles', 'unsigned')} is not verified" in admit(signed.cel(), good).message
    assert admit(signed.cel(validationConfigurations={"required": False}), good).status == "pass"


def test_a_policy_with_no_attestors_relies_on_the_others(signed, admit, good):
    catch_all = signed.cel("true", name="a", attestors=None)
    assert admit(catch_all, good).status == "fail"
    assert admit([catch_all, signed.cel()], good).status == "pass pass"
    assert admit([catch_all, signed.cel(namespace="shop")], good).status == "pass fail"


def test_a_tag_fails_unless_it_is_pinned(signed, admit, good):
    found = admit(signed.cel(validationConfigurations={"mutateDigest": False}), good)
    assert found.message == f"image {signed.image('bundles', 'signed')} does not have a digest"


def test_images_of_a_custom_resource(signed, admit):
    def task(image):
        return resource("Task", api_version="example.com/v1", spec={"steps": [{"ref": image}]})

    body = signed.cel(
        SIGNED.replace("containers", "steps"),
        matchConstraints=matching("tasks", "example.com"),
        images=named(steps="object.spec.steps.map(step, step.ref)"),
    )
    admitted = admit(body, task(signed.image("tags", "signed")))
    assert (admitted.status, admitted.object) == ("pass", task(signed.pinned("tags", "signed")))
    assert admit(body, task(signed.image("tags", "unsigned"))).status == "fail"


def test_image_data_uses_the_policys_credentials(signed, admit, good):
    body = signed.cel(
        "getImageData(images.containers[0]).config.config.User == '65532'",
        validationConfigurations=NO_CHECKS,
        credentials={"allowInsecureRegistry": True},
    )
    assert admit(body, good, insecure_registries=()).status == "pass"


def test_exceptions_and_namespaces(signed, admit):
    bad = pod_of(signed.image("tags", "unsigned"))
    excused = admit([signed.cel(), exception("ImageValidatingPolicy")], bad)
    assert (excused.status, excused.object) == ("skip", bad)
    assert admit(signed.cel(namespace="shop"), bad).status == "fail"
    assert admit(signed.cel(namespace="billing"), bad).results == []


@pytest.mark.parametrize(
    ("reference", "image", "covered"),
    [
        ({"glob": "example.com/*"}, "example.com/shop/app:1", True),
        ({"glob": "example.com/*"}, "exampleXcom/app:1", False),
        ({"glob": "example.com/{a,b}pp:[0-9]"}, "example.com/bpp:1", True),
        ({"glob": "example.com/app:[!0-9]"}, "example.com/app:1", False),
        ({"glob": "docker.io/library/*"}, "nginx", True),
        ({"glob": "docker.io/library/*"}, "index.docker.io/nginx", True),
        ({"glob": "example.com/app:latest"}, "EXAMPLE.com:443/app", True),
        ({"expression": "image.registry == 'example.com'"}, "example.com.:0443/app:1", True),
        ({"glob": "example.com/*"}, "example.com:4430/app:1", False),
        ({"expression": "ref.startsWith('example.com/')"}, "example.com/app:1", True),
        ({"expression": "image.registry == 'example.com'"}, "example.com/app:1", True),
        ({"expression": "image.registry == 'example.com'"}, "example.org/app:1", False),
    ],
)
def test_match_image_references(reference, image, covered):
    body = policy(
        "ImageValidatingPolicy",
        matchImageReferences=[reference],
        validationConfigurations=NO_CHECKS,
        validations=checks(f"size(images.containers) == {int(covered)}"),
    )
    assert verdicts([body], pod_of(image)) == ["pass"]


@pytest.mark.parametrize(
    ("spec", "problem"),
    [
        ({"attestors": [{"name": "a", "notary": {}}]}, r"notary:\s+is required"),
        ({"attestations": [{"name": "a", "referrer": {"type": ""}}]}, r"type:\s+is required"),
        ({"credentials": {"providers": ["gogle"]}}, "google"),
        ({"matchImageReferences": [{"glob": "{a"}]}, "is not a glob"),
        *(
            ({"attestors": [{"name": "a", "cosign": cosign}]}, problem)
            for cosign, problem in (
                ({"key": {"kms": "gcpkms://key"}}, r"kms:\s+.*must be written like"),
                ({"keyless": {"identities": []}}, r"identities:\s+is required"),
                ({"keyless": {"identities": [{"subject": ""}]}}, "needs a subject or an issuer"),
                ({"certificate": {"cert": {}}}, "needs cert or certChain"),
            )
        ),
    ],
)
def test_refusals_name_the_field(spec, problem):
    with pytest.raises(InputError, match=problem):
        compiled(policy("ImageValidatingPolicy", validations=checks("true"), **spec))


def test_an_update_pins_a_new_image_that_a_variable_finds(signed, admit, good):
    variables, images = named(all="object.spec.containers.map(c, c.image)"), named(own="variables.all")
    body = signed.cel(variables=variables, images=images)
    admitted = admit(body, good, "UPDATE", {"old_object": pod_of(signed.image("bundles", "unsigned"))})
    assert (admitted.status, admitted.object) == ("pass", pod_of(signed.pinned("bundles", "signed")))


def test_a_review_leaves_no_cycle_that_would_hold_it_until_a_collection(signed):
    body = signed.cel("size(attestors) == 1")
    body["spec"]["validationConfigurations"] = NO_CHECKS
    snapshot = Snapshot(compiled(body).policies)

    def statuses():
        subject = context(pod_of(signed.image("bundles", "signed")))
        return [str(each.status) for each in Admission(snapshot, subject, VALIDATING).finish().results]

    assert statuses() == ["pass"]
    gc.collect()
    gc.disable()
    try:
        statuses()
        assert gc.collect(0) == 0
    finally:
        gc.enable()
