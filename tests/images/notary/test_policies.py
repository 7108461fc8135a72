"""Notary signatures and attached attestations in both APIs, by the referrers API and by its fallback tag."""

import gzip
import json
import re

import pytest

from ostiary.model.errors import InputError
from tests.support.cel_policies import compiled
from tests.support.classic_policies import classic, condition
from tests.support.command import write
from tests.support.gateway import review_of, serving
from tests.support.notary import COSE, JWS, SIGNATURE, attach, authority, envelope, leaf, list_under, sign
from tests.support.registry import ReferrersRegistry
from tests.support.signed_images import SIGNED, pod_of

ROOT = authority()
SIGNER = leaf(ROOT)
SBOM, BOM = "sbom/cyclone-dx", b'{"bomFormat": "CycloneDX", "type": "library"}'
ATTESTED = "images.containers.all(i, verifyAttestationSignatures(i, attestations.sbom, [attestors.ci]) > 0)"
READ = "images.containers.all(i, extractPayload(i, attestations.sbom).bomFormat == 'CycloneDX')"
CERTIFIED = {"certificates": {"cert": ROOT.pem}}


def fill(registry):
    """By tag, the images of the repository `notary`."""
    tags = "jws cose unsigned stranger copied bare-sbom wrong-sbom junk-sbom gzipped bomb"
    images = {tag: registry.push("notary", tag) for tag in tags.split()}
    attach(registry, "notary", images["jws"], SIGNATURE, b"junk", JWS)
    attach(registry, "notary", images["jws"], SBOM, b"{}")  # Neither of these may hide the good ones.
    for tag, form, content in (
        ("jws", JWS, BOM),
        ("cose", COSE, BOM),
        ("wrong-sbom", JWS, b'{"bomFormat": "SPDX"}'),
        ("junk-sbom", JWS, b"junk"),
        ("gzipped", JWS, gzip.compress(BOM)),
        ("bomb", JWS, gzip.compress(b" " * 33 * 2**20 + BOM, 1)),
    ):
        sign(registry, "notary", images[tag], SIGNER, form)
        images[f"{tag}'s"] = attach(registry, "notary", images[tag], SBOM, content)
        sign(registry, "notary", images[f"{tag}'s"], SIGNER, form)
    sign(registry, "notary", images["stranger"], leaf(authority()))
    attach(registry, "notary", images["copied"], SIGNATURE, envelope(JWS, SIGNER, images["jws"]), JWS)
    sign(registry, "notary", images["bare-sbom"], SIGNER)
    attach(registry, "notary", images["bare-sbom"], SBOM, BOM)
    return images


@pytest.fixture(scope="module")
def by_tag(signed):
    return signed.registry, fill(signed.registry)


@pytest.fixture(scope="module")
def by_api(tmp_path_factory):
    with ReferrersRegistry(tmp_path_factory.mktemp("referrers")) as registry:
        yield registry, fill(registry)


def classic_policy(signed, *, attested=True):
    conditions = [{"all": [condition("{{ bomFormat }}", "Equals", "CycloneDX")]}]
    more = {"attestations": [{"type": SBOM, "conditions": conditions}]} if attested else {}
    return signed.classic(CERTIFIED, type="Notary", **more)


def cel_policy(signed, *expressions, **more):
    notary = {"attestors": [{"name": "ci", "notary": {"certs": {"value": ROOT.pem}}}]}
    attestations = [{"name": "sbom", "referrer": {"type": SBOM}}]
    return signed.cel(
        *expressions or (SIGNED, ATTESTED, READ), **notary | {"attestations": attestations} | more
    )


@pytest.mark.parametrize("make", [classic_policy, cel_policy])
def test_the_webhook_admits_only_what_is_signed_and_attested(signed, by_tag, by_api, make, tmp_path):
    write(tmp_path / "policy.yaml", make(signed))
    with serving(tmp_path / "policy.yaml", "--workers=1", "--insecure-registry=127.0.0.1:*") as gateway:
        for registry, images in (by_tag, by_api):
            pods = {tag: pod_of(f"{registry.host}/notary@{image['digest']}") for tag, image in images.items()}
            allowed = {tag for tag, pod in pods.items() if gateway.validate(review_of(pod))["allowed"]}
            assert allowed == {"jws", "cose", "gzipped"}
    registry, images = by_api
    tag = images["jws"]["digest"].replace(":", "-")
    assert registry.request("GET", f"/v2/notary/manifests/{tag}")[0].status == 404, "only the API lists them"


@pytest.mark.parametrize(
    ("tag", "reason"),
    [
        ("unsigned", "no signatures found"),
        ("stranger", "not produced by a trusted signer"),
        ("copied", "for another image"),
        ("bare-sbom", "attestation is not verified: no signatures found"),
        ("wrong-sbom", "attestation checks failed"),
        ("junk-sbom", "as JSON"),
        ("bomb", "decompresses to over"),
    ],
)
def test_a_failure_says_why(signed, by_tag, admit, tag, reason):
    found = admit(classic_policy(signed), pod_of(signed.image("notary", tag)))
    assert (found.status, reason in found.message) == ("fail", True), found.message


def test_an_attestation_with_no_attestors_needs_no_signature_and_vouches_for_nothing(signed, by_tag, admit):
    policy = classic_policy(signed)
    del policy["spec"]["rules"][0]["verifyImages"][0]["attestors"]
    pods = [pod_of(signed.image("notary", tag)) for tag in ("bare-sbom", "wrong-sbom", "unsigned")]
    assert [admit(policy, pod).status for pod in pods] == ["pass", "fail", "fail"]
    assert "anyone who can push" in compiled(policy).policies[0].warnings[0]
    catch_all = signed.classic(attestors=None)
    catch_all["metadata"]["name"] = "z-last-by-name"
    assert admit([policy, catch_all], pods[0]).status == "pass fail"


def test_another_images_attestation_does_not_count(signed, by_tag, admit):
    registry, images = by_tag
    borrower = registry.push("notary", "borrower")
    sign(registry, "notary", borrower, SIGNER)
    list_under(registry, "notary", borrower, images["jws's"])
    pod = pod_of(signed.image("notary", "borrower"))
    assert admit(classic_policy(signed, attested=False), pod).status == "pass"
    assert "no attestations found" in admit(classic_policy(signed), pod).message


def test_the_listing_cannot_give_an_attestation_another_type(signed, by_tag, admit):
    registry, _ = by_tag
    image = registry.push("notary", "relabelled")
    sign(registry, "notary", image, SIGNER)
    sign(registry, "notary", other := attach(registry, "notary", image, "other/type", BOM), SIGNER)
    list_under(registry, "notary", image, other | {"artifactType": SBOM})
    assert (
        "no attestations found"
        in admit(classic_policy(signed), pod_of(signed.image("notary", "relabelled"))).message
    )


def test_the_payload_is_the_newest_attestation_as_it_is(signed, by_tag, admit):
    registry, _ = by_tag
    image = registry.push("notary", "rescanned")
    for year in (2026, 2024):
        created = {"org.opencontainers.image.created": f"{year}-01-01T00:00:00Z"}
        content = json.dumps({"year": year}).encode()
        sign(
            registry, "notary", attach(registry, "notary", image, SBOM, content, annotations=created), SIGNER
        )
    newest = "images.containers.all(i, extractPayload(i, attestations.sbom) == {'year': 2026.0})"
    assert (
        admit(cel_policy(signed, ATTESTED, newest), pod_of(signed.image("notary", "rescanned"))).status
        == "pass"
    )


def test_cosign_may_sign_an_attached_attestation(signed, admit):
    image = signed.registry.push("tags", "with-sbom")
    signed.digests["tags", "sbom"] = attach(signed.registry, "tags", image, SBOM, BOM)["digest"]
    policy = signed.cel(ATTESTED, READ, attestations=[{"name": "sbom", "referrer": {"type": SBOM}}])
    assert admit(policy, pod_of(signed.image("tags", "with-sbom"))).status == "fail"
    signed.sign("tags", "sbom")
    assert admit(policy, pod_of(signed.image("tags", "with-sbom"))).status == "pass"


def test_certs_may_be_computed(signed, by_tag, admit):
    pod = pod_of(signed.image("notary", "jws"))
    for text, status in ((ROOT.pem, "pass"), (authority().pem, "fail"), ("", "error"), ("junk", "error")):
        attestors = [{"name": "ci", "notary": {"certs": {"expression": json.dumps(text)}}}]
        assert admit(cel_policy(signed, SIGNED, attestors=attestors), pod).status == status


def test_neither_kind_of_signature_stands_in_for_the_other(signed, by_tag, admit):
    assert admit(signed.classic(CERTIFIED), pod_of(signed.image("notary", "jws"))).status == "fail"
    policy = signed.classic({"certificates": {"certChain": signed.sigstore.chain}}, type="Notary")
    assert admit(policy, pod_of(signed.image("tags", "certified"))).status == "fail"


def test_a_registry_that_is_down_is_an_error(signed, admit):
    pod = pod_of(f"{signed.dead_host}/notary@sha256:{'a' * 64}")
    assert [admit(make(signed), pod).status for make in (classic_policy, cel_policy)] == ["error", "error"]


@pytest.mark.parametrize(
    ("item", "field"),
    [
        ({"attestors": [{"entries": [{"keyless": {"subject": "a"}}]}]}, "entries[0].keyless"),
        (
            {"attestors": [{"entries": [{"certificates": {"cert": ROOT.pem, "rekor": {"url": "x"}}}]}]},
            "certificates",
        ),
        ({"subject": "a"}, "subject"),
    ],
)
def test_what_notary_cannot_check_is_refused(item, field):
    with pytest.raises(InputError, match=re.escape(field)):
        compiled(classic({"verifyImages": [{"imageReferences": ["*"], "type": "Notary"} | item]}))
