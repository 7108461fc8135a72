"""Classic verifyImages rules, on really signed images."""

import pytest

from ostiary.model.errors import InputError
from ostiary.model.result import Action
from tests.support.cel_policies import compiled, controller_of, resource
from tests.support.classic_policies import classic, condition, of_kinds
from tests.support.private_sigstore import ISSUER, LOG_URL, PEM, b64, public
from tests.support.signed_images import NO_LOG, PROVENANCE, pod_of


@pytest.fixture
def good(signed):
    return pod_of(signed.image("tags", "signed"))


@pytest.fixture
def bad(signed):
    return pod_of(signed.image("tags", "unsigned"))


@pytest.mark.parametrize("group", ["containers", "initContainers", "ephemeralContainers"])
@pytest.mark.parametrize("kind", ["Pod", "Deployment", "CronJob"])
def test_every_container_is_verified_and_pinned(signed, admit, group, kind):
    def workload(image):
        subject = pod_of("app:1")
        subject["spec"][group] = [{"name": "x", "image": image}, {"name": "x", "image": "other:1"}]
        return subject if kind == "Pod" else controller_of(kind, subject)

    for policy in (
        signed.classic(),
        signed.cel(f"images.{group}.all(i, verifyImageSignatures(i, [attestors.ci]) == 1)"),
    ):
        admitted = admit(policy, workload(signed.image("tags", "signed")))
        assert (admitted.status, admitted.object) == ("pass", workload(signed.pinned("tags", "signed")))
        assert admit(policy, workload(signed.image("tags", "unsigned"))).status == "fail"


def test_the_denial_names_the_image_and_the_attestor(signed, admit, bad):
    image = signed.pinned("tags", "unsigned")
    assert admit(signed.classic(), bad).message == (
        f"failed to verify image {image}: .attestors[0].entries[0].keys: no signatures found"
    )


@pytest.mark.parametrize(
    ("registry", "status"),
    [("example.com", "skip"), ("EXAMPLE.com", "fail"), ("example.com:443", "fail"), ("example.com:5000", "")],
)
def test_another_spelling_of_a_registry_is_covered_and_not_skipped(signed, admit, registry, status):
    patterns = {"imageReferences": ["example.com/*"], "skipImageReferences": ["example.com/app*"]}
    body = signed.classic()
    body["spec"]["rules"][0]["verifyImages"] = [patterns | {"mutateDigest": False}]
    assert admit(body, pod_of(f"{registry}/app:1")).status == status


def test_an_annotation_is_no_proof(signed, admit, bad):
    claim = f'{{"{signed.pinned("tags", "unsigned")}":"pass"}}'
    bad["metadata"]["annotations"] = {"kyverno.io/verify-images": claim}
    assert admit(signed.classic(), bad).status == "fail"


def test_pinning_does_not_take_an_image_out_of_a_rule_for_its_tag(signed, admit, bad):
    image = signed.image("tags", "unsigned")
    assert admit(signed.classic(imageReferences=[image]), bad).status == "fail"
    assert admit(signed.cel(matchImageReferences=[{"glob": image}]), bad).status == "fail"


def test_the_digest_counts_and_not_the_tag_beside_it(signed, admit):
    image = f"{signed.image('tags', 'signed')}@{signed.digests['tags', 'unsigned']}"
    assert admit(signed.classic(), pod_of(image)).status == "fail"


@pytest.mark.parametrize("digest", ["", "@sha256:" + "0" * 64])
@pytest.mark.parametrize(("failure_policy", "action"), [("Fail", Action.DENY), ("Ignore", Action.AUDIT)])
def test_an_unreachable_registry_is_an_error(signed, admit, digest, failure_policy, action):
    subject = pod_of(f"{signed.dead_host}/app:1{digest}")
    for policy in (signed.classic(), signed.cel()):
        policy["spec"]["failurePolicy"] = failure_policy
        (result,) = admit(policy, subject).results
        assert (result.status, result.actions) == ("error", action)
        assert f"cannot reach {signed.dead_host}" in result.message
        assert "SSLContext" not in result.message


def test_a_tag_that_does_not_exist_fails(signed, admit):
    admitted = admit(signed.classic(), pod_of(signed.image("tags", "later")))
    assert admitted.status == "fail"
    assert "image tag not found" in admitted.message


def test_digest_settings(signed, admit, good):
    unpinned = admit(signed.classic(mutateDigest=False), good)
    assert unpinned.message == f"missing digest for {signed.image('tags', 'signed')}"
    lenient = admit(signed.classic(mutateDigest=False, verifyDigest=False), good)
    assert (lenient.status, lenient.object) == ("pass", good)
    pinning = signed.classic(attestors=None, required=False)
    assert admit(pinning, good).object == pod_of(signed.pinned("tags", "signed"))
    assert admit(pinning, pod_of(f"{signed.dead_host}/app:1")).status == "error"


def test_images_outside_the_rule(signed, admit, bad):
    skipped = admit(signed.classic(skipImageReferences=["*:unsigned"]), bad)
    assert (skipped.status, skipped.object) == ("skip", bad)
    assert admit(signed.classic(), pod_of("app:1")).results == []


def test_an_update_verifies_only_what_it_changes(signed, admit, good, bad):
    policy = signed.classic(verifyDigest=False)
    kept = admit(policy, bad, "UPDATE", {"old_object": bad})
    assert (kept.status, kept.object) == ("skip", bad)
    assert admit(policy, bad, "UPDATE", {"old_object": good}).status == "fail"
    assert admit(signed.cel(), good, "UPDATE", {"old_object": good}).object == good
    assert admit(signed.cel(), good, "UPDATE", {"old_object": bad}).status == "pass"


def test_required_counts_what_other_cluster_policies_verified(signed, admit, good):
    catch_all = signed.classic(attestors=None)
    catch_all["metadata"]["name"] = "a-first-by-name"
    assert admit(catch_all, good).message == f"unverified image {signed.pinned('tags', 'signed')}"
    assert admit([catch_all, signed.classic()], good).status == "pass pass"
    assert admit([catch_all, classic(signed.rule(), namespace="shop")], good).status == "pass fail"


@pytest.mark.parametrize(("count", "verdict"), [(None, "fail"), (1, "pass"), (2, "fail"), (3, "fail")])
def test_count(signed, admit, good, count, verdict):
    separate = [signed.keyed(signed.other_key), signed.keyed()]
    nested = [{"attestor": {"entries": [each]}} for each in separate]
    for entries in (separate, nested, [signed.keyed(signed.other_key + signed.key)]):
        assert admit(signed.classic(attestors=[{"count": count, "entries": entries}]), good).status == verdict


@pytest.mark.parametrize(
    ("count", "tag", "verdict"),
    [(1, "signed", "pass"), (1, "unsigned", "error"), (2, "signed", "error"), (2, "unsigned", "fail")],
)
def test_an_attestors_error_counts_only_if_it_could_decide(signed, admit, count, tag, verdict):
    entries = [signed.keyed(repository=f"{signed.dead_host}/signatures"), signed.keyed()]
    policy = signed.classic(attestors=[{"count": count, "entries": entries}])
    assert admit(policy, pod_of(signed.image("tags", tag))).status == verdict


def test_a_key_from_a_secret_respects_the_tenant(signed, admit, good):
    secret = resource("Secret", "key", "keys", data={"cosign.pub": b64(signed.key.encode())})
    for keys in ({"secret": {"name": "key", "namespace": "keys"}}, {"publicKeys": "k8s://keys/key"}):
        rule = signed.rule({"keys": keys | NO_LOG})
        assert admit([classic(rule), secret], good).status == "pass"
        assert "keys/key: it does not exist" in admit(classic(rule), good).message
        assert "may not reach secrets" in admit([classic(rule, namespace="shop"), secret], good).message


def test_a_key_from_a_variable(signed, admit, good):
    rule = signed.rule(signed.keyed("{{ keys.data.ci }}"))
    rule["context"] = [{"name": "keys", "configMap": {"name": "keys", "namespace": "shop"}}]
    for key, verdict in (
        (signed.key, "pass"),
        (signed.other_key, "fail"),
        ("", "error"),
        (" ", "error"),
        ("x", "error"),
    ):
        assert admit([classic(rule), resource("ConfigMap", "keys", data={"ci": key})], good).status == verdict


@pytest.mark.parametrize("form", ["tags", "bundles"])
@pytest.mark.parametrize(("team", "verdict"), [("shop", "pass"), ("billing", "fail")])
def test_signed_annotations(signed, admit, form, team, verdict):
    policy = signed.classic(signed.keyed(annotations={"team": team}))
    assert admit(policy, pod_of(signed.image(form, "signed"))).status == verdict


def test_signatures_in_another_repository(signed, admit):
    mirrored = pod_of(f"{signed.host}/mirror@{signed.digests['tags', 'signed']}")
    assert admit(signed.classic(), mirrored).status == "fail"
    assert admit(signed.classic(repository=f"{signed.host}/tags"), mirrored).status == "pass"


def test_the_bundle_type_takes_no_tags(signed, admit, good):
    policy = signed.classic(type="SigstoreBundle")
    assert admit(policy, good).status == "fail"
    assert admit(policy, pod_of(signed.image("bundles", "signed"))).status == "pass"


@pytest.mark.parametrize(
    ("keyless", "verdict"),
    [
        ({"subject": "https://ci.example/shop/*", "issuer": ISSUER}, "pass"),
        ({"subjectRegExp": "release.yaml@", "issuerRegExp": "^https://login"}, "pass"),
        ({"subjectRegExp": "^release"}, "fail"),
        ({"additionalExtensions": {"githubWorkflowTrigger": "push"}}, "pass"),
        ({"additionalExtensions": {"1.3.6.1.4.1.57264.1.2": "schedule"}}, "fail"),
        ({"additionalExtensions": {"sourceRepositoryURI": "https://ci.example/shop"}}, "fail"),
        ({"rekor": {"url": LOG_URL}}, "pass"),
        ({"rekor": {"url": "https://unknown.example"}}, "error"),
    ],
)
def test_keyless_settings(signed, admit, keyless, verdict):
    assert (
        admit(signed.classic({"keyless": keyless}), pod_of(signed.image("tags", "keyless"))).status == verdict
    )


@pytest.mark.parametrize("form", ["tags", "bundles"])
def test_a_policy_may_bring_its_own_trust(signed, admit, form):
    def verdict(**parts):
        return admit(
            signed.classic({"keyless": parts}), pod_of(signed.image(form, "keyless")), trust_root=""
        ).message

    ours, theirs = (
        {
            "roots": each.chain,
            "rekor": {"pubkey": public(each.log_key).decode()},
            "ctlog": {"pubkey": public(each.ct_key).decode()},
        }
        for each in (signed.sigstore, signed.stranger)
    )
    assert verdict(**ours) == "image verified"
    for part, reason in (
        ("roots", "trusted authority"),
        ("rekor", "transparency log entry"),
        ("ctlog", "SCT"),
    ):
        assert reason in verdict(**ours | {part: theirs[part]})
        assert reason in verdict(**ours | {part: None})  # The public instance's root, read from its package.
    assert verdict(**ours | {"ctlog": {"ignoreSCT": True}}) == "image verified"


def test_a_named_certificate(signed, admit, good):
    certificate = {"cert": signed.certificate.public_bytes(PEM).decode()} | NO_LOG
    for chain, verdict in ((None, "pass"), (signed.sigstore.chain, "pass"), (signed.stranger.chain, "fail")):
        assert (
            admit(signed.classic({"certificates": certificate | {"certChain": chain}}), good).status
            == verdict
        )


def test_deprecated_fields(signed, admit):
    subject = pod_of(signed.image("tags", "keyless"))
    for fields, verdict in (
        ({"key": signed.key}, "pass"),
        ({"key": signed.other_key}, "fail"),
        ({"issuer": ISSUER}, "pass"),
    ):
        assert (
            admit(classic({"verifyImages": [{"image": "127.0.0.1:*"} | fields]}), subject).status == verdict
        )


def test_named_attestations_are_validated(signed, admit, good):
    def judged(ref, kind=PROVENANCE):
        deny = {
            "conditions": [condition("{{ built.buildDefinition.externalParameters.ref }}", "NotEquals", ref)]
        }
        validate = {"message": "{{ image.path }} is off its branch", "deny": deny}
        return admit(signed.classic(attestations=[{"name": "built", "type": kind}], validate=validate), good)

    assert judged("main").status == "pass"
    assert judged("release").message.endswith("validation in verifyImages failed: tags is off its branch")
    assert (
        "no attestations found for predicate type https://spdx.dev/Document"
        in judged("main", "https://spdx.dev/Document").message
    )


def test_image_extractors(signed, admit):
    extractors = {"Task": [{"path": "/spec/steps/*/ref", "jmesPath": "trim_prefix(@, 'docker://')"}]}
    policy = classic(signed.rule() | {"match": of_kinds("Task"), "imageExtractors": extractors})

    def task(image):
        return resource("Task", api_version="example.com/v1", spec={"steps": [{"ref": f"docker://{image}"}]})

    assert admit(policy, task(signed.image("tags", "signed"))).object == task(signed.pinned("tags", "signed"))
    assert admit(policy, task(signed.image("tags", "unsigned"))).status == "fail"


def test_an_audited_item_beside_an_enforced_one_does_not_deny(signed, admit, good):
    items = signed.rule(failureAction="Enforce")["verifyImages"]
    items += signed.rule(signed.keyed(signed.other_key), failureAction="Audit")["verifyImages"]
    assert [each.actions for each in admit(classic({"verifyImages": items}), good).results] == [Action.WARN]


@pytest.mark.parametrize(
    ("item", "problem"),
    [
        ({"imageRegistryCredentials": {"providers": ["aws"]}}, r"providers\[0\]:\s+.*amazon"),
        ({"imageReferences": None}, r"imageReferences:\s+is required"),
        ({"mutateDigests": True}, 'did you mean "mutateDigest"'),
        ({"attestors": [{"entries": []}]}, r"entries:\s+is required"),
        ({"attestations": [{"name": "a"}]}, r"type:\s+is required"),
        *(
            ({"attestors": [{"entries": [entry]}]}, problem)
            for entry, problem in (
                ({"keys": {"publicKeys": "vault://key"}}, r"publicKeys:\s+.*no key service"),
                ({"keys": {"publicKeys": "MFkw"}}, "must be in PEM"),
                ({"keys": {}}, "exactly one of publicKeys"),
                ({"certificates": {}}, "cert or certChain required"),
                ({"keyless": {"subjectRegExp": "("}}, "error parsing regexp"),
                ({"keyless": {"additionalExtensions": {"githubWorkflowTriger": "x"}}}, "did you mean"),
                ({}, "exactly one of keys"),
            )
        ),
    ],
)
def test_refusals_name_the_field(item, problem):
    with pytest.raises(InputError, match=problem):
        compiled(classic({"verifyImages": [{"imageReferences": ["*"]} | item]}))


@pytest.mark.parametrize("key", ["{{ scanner.result }}", "{{ runDetails.missing }}"])
def test_a_predicate_that_lacks_a_field_fails(signed, admit, good, key):
    attestation = {"type": PROVENANCE, "conditions": [{"all": [condition(key, "Equals", "clean")]}]}
    assert admit(signed.classic(attestations=[attestation]), good).status == "fail"
