"""`validate.manifests`: who signed, what was signed, and what may differ."""

import copy
import gzip
import json
import re
from functools import reduce

import pytest

from ostiary.model.errors import InputError
from tests.support import private_sigstore
from tests.support.cel_policies import compiled, controller_of, pod, resource
from tests.support.classic_policies import classic, judged, status
from tests.support.private_sigstore import ISSUER, PEM, SUBJECT, b64, new_key
from tests.support.signed_manifests import (
    DOMAIN,
    KEY,
    annotated,
    keyed,
    manifests_policy,
    manifests_rule,
    packed,
    signed_as,
    tarball,
    text_of,
)

SETTINGS = resource("ConfigMap", "settings", data={"mode": "safe"})
POD = pod(
    containers=[{"name": "app", "image": "app:1", "securityContext": {"allowPrivilegeEscalation": False}}]
)
DEPLOYMENT = controller_of("Deployment", POD)
SERVICE = resource("Service", spec={"ports": [{"port": 80}]})
PEER = {"namespaceSelector": {"matchLabels": {}}, "podSelector": {"matchLabels": {"a": "b"}}}
NETWORK = resource("NetworkPolicy", api_version="networking.k8s.io/v1", spec={"ingress": [{"from": [PEER]}]})
CONTAINER = "spec.template.spec.containers.0"


def changed(subject, path, value):
    """With None, the field is removed."""
    holder = subject = copy.deepcopy(subject)
    *parents, last = (int(each) if each.isdigit() else each for each in path.split("."))
    for key in parents:
        holder = holder[key] if isinstance(key, int) else holder.setdefault(key, {})
    if isinstance(last, int):
        holder[last : last + 1] = [] if value is None else [value]
    elif value is None:
        del holder[last]
    else:
        holder[last] = value
    return subject


@pytest.mark.parametrize(
    "message",
    [
        pytest.param(text_of(SETTINGS), id="one document"),
        pytest.param(text_of(POD, changed(SETTINGS, "metadata.namespace", "bank"), SETTINGS), id="several"),
        pytest.param(text_of({"apiVersion": "v1", "kind": "List", "items": [SETTINGS]}), id="a list"),
        pytest.param(tarball(pod=text_of(POD), settings=text_of(SETTINGS)), id="a tarball"),
    ],
)
def test_a_signed_manifest_passes(message):
    assert status(manifests_rule(), signed_as(SETTINGS, message=message)) == "pass"


@pytest.mark.parametrize(
    ("manifest", "path", "value"),
    [
        (SETTINGS, "data.mode", "unsafe"),
        (SETTINGS, "data.mode", None),
        (SETTINGS, "data.more", ""),
        (SETTINGS, "data.status", "a key that is named like an ignored field"),
        (SETTINGS, "metadata.name", "other"),
        (SETTINGS, "metadata.namespace", "bank"),
        (SETTINGS, "metadata.labels.team", "a"),
        (SETTINGS, "metadata.annotations.note", "a"),
        (POD, "spec.tolerations.0", {"operator": "Exists"}),
        (POD, "spec.volumes.0", {"name": "kube-api-access-x", "hostPath": {"path": "/"}}),
        (POD, "spec.serviceAccountName", "admin"),
        (DEPLOYMENT, "spec.replicas", 2),
        (DEPLOYMENT, "spec.template.spec.securityContext.runAsUser", 0),
        (DEPLOYMENT, "spec.template.spec.containers.1", {"name": "extra", "image": "extra"}),
        (DEPLOYMENT, f"{CONTAINER}.imagePullPolicy", "Never"),
        (DEPLOYMENT, f"{CONTAINER}.securityContext.allowPrivilegeEscalation", None),
        (DEPLOYMENT, f"{CONTAINER}.securityContext.allowPrivilegeEscalation", 0),
        (SERVICE, "spec.type", "LoadBalancer"),
        (SERVICE, "spec.ports.0.targetPort", 22),
        (NETWORK, "spec.ingress.1", {}),
        (NETWORK, "spec.ingress.0.from.0", None),
        (NETWORK, "spec.ingress.0.from.0.namespaceSelector", None),
    ],
)
def test_a_changed_added_or_removed_field_is_named(manifest, path, value):
    if manifest is POD and path.endswith(".0"):
        subject = changed(manifest, path.removesuffix(".0"), [value])
    else:
        subject = changed(manifest, path, value)
    result = judged(manifests_rule(), signed_as(manifest, subject))
    assert (str(result.status), result.message.rpartition("diff found; ")[2]) == ("fail", path)


@pytest.mark.parametrize(
    ("ignored", "path", "verdict"),
    [
        ({"fields": ["spec.replicas"]}, "spec.replicas", "pass"),
        (
            {"fields": ["spec.replicas"], "objects": [{"kind": "Deploy*", "group": "apps"}]},
            "spec.replicas",
            "pass",
        ),
        ({"fields": ["spec.replicas"], "objects": [{"name": "other"}]}, "spec.replicas", "fail"),
        ({"fields": ["spec.replicas"]}, "spec.paused", "fail"),
        ({"fields": ["metadata.labels"]}, "metadata.labels.team", "pass"),
        ({"fields": ["metadata.annotations.argocd"]}, "metadata.annotations.argocd/id", "pass"),
        ({"fields": ["spec.template.spec.containers.*.image"]}, f"{CONTAINER}.image", "pass"),
        ({"fields": ["spec.containers.*.image"]}, f"{CONTAINER}.image", "pass"),
        ({"fields": ["spec.containers.*.image"]}, f"{CONTAINER}.imagePullPolicy", "fail"),
    ],
)
def test_ignored_fields(ignored, path, verdict):
    subject = signed_as(DEPLOYMENT, changed(DEPLOYMENT, path, "x"))
    assert status(manifests_rule(ignoreFields=[ignored]), subject) == verdict


def with_message(text):
    return annotated(signed_as(SETTINGS), {f"{DOMAIN}/message": text})


@pytest.mark.parametrize(
    ("subject", "reason"),
    [
        pytest.param(SETTINGS, "/message is missing", id="unsigned"),
        pytest.param(signed_as(SETTINGS, keys=()), "no signatures found", id="only the message"),
        pytest.param(signed_as(SETTINGS, keys=[new_key()]), "invalid signature", id="a stranger's"),
        pytest.param(signed_as(POD, SETTINGS), "hold no ConfigMap", id="another object's"),
        pytest.param(with_message(packed(text_of(SETTINGS, POD))), "invalid signature", id="another message"),
        pytest.param(with_message(b64(b"plain")), "cannot read", id="no gzip"),
        pytest.param(with_message(packed(bytes(50 * 2**20))), "decompresses to over", id="a bomb"),
        pytest.param(
            signed_as(SETTINGS, message=gzip.compress(bytes(5 * 2**20))),
            "decompresses to over",
            id="a signed bomb",
        ),
        pytest.param(
            signed_as(SETTINGS) | {"more": reduce(lambda inner, _: {"a": inner}, range(900), 1)},
            "verification failed",  # Why depends on the recursion limit, which commands raise.
            id="a deep field",
        ),
        pytest.param(signed_as(SETTINGS, message=b"a: [secret"), "not valid YAML", id="no YAML"),
        pytest.param(
            annotated(signed_as(SETTINGS), {f"{DOMAIN}/certificate": packed(bytes(2**20))}),
            "malformed signature",
            id="a bomb as its certificate",
        ),
        pytest.param(
            annotated(signed_as(SETTINGS), {f"{DOMAIN}/signature-of-mine": "x"}),
            "diff found",
            id="a lookalike",
        ),
    ],
)
def test_what_the_requester_wrote_is_a_failure_and_never_an_error(subject, reason):
    result = judged(manifests_rule(), subject)
    assert (str(result.status), reason in result.message) == ("fail", True), result.message


def test_several_signers():
    second = new_key()
    both, either = (manifests_rule(keyed(), keyed(second), count=count) for count in (0, 1))
    assert status(both, signed_as(SETTINGS, keys=[second, KEY])) == "pass"
    assert status(both, signed_as(SETTINGS, keys=[KEY, KEY])) == "fail"
    assert status(either, signed_as(SETTINGS, keys=[second])) == "pass"


def test_the_domain_the_annotations_and_the_message():
    rule = manifests_rule(keyed(annotations={"team": "shop"}), annotationDomain="example.com")
    rule["validate"]["message"] = "Sign {{ request.object.metadata.name }}"
    owned = annotated(SETTINGS, {"team": "shop"})
    assert status(rule, signed_as(owned, domain="example.com")) == "pass"
    assert status(rule, signed_as(owned)) == "fail"
    assert re.match(
        "Sign settings: .*annotations mismatch",
        judged(rule, signed_as(SETTINGS, domain="example.com")).message,
    )


def test_an_unsigned_object_cannot_be_changed_but_can_be_deleted():
    assert (
        status(manifests_rule(), changed(SETTINGS, "data.mode", "x"), operation="UPDATE", old_object=SETTINGS)
        == "fail"
    )
    assert status(manifests_rule(), SETTINGS, operation="DELETE") is None


def test_a_rule_for_pods_is_not_applied_to_their_controllers():
    assert status(manifests_rule(kinds=["Pod"]), DEPLOYMENT) is None


def test_a_keyless_signature_needs_its_certificate_and_its_log_entry(signed, admit):
    subject, pem = signed_as(SETTINGS), signed.sigstore.issue(KEY).public_bytes(PEM)

    def logged(message):
        record = private_sigstore.signature_record(
            message, subject["metadata"]["annotations"][f"{DOMAIN}/signature"], pem
        )
        return {f"{DOMAIN}/bundle": packed(json.dumps(signed.sigstore.promise(record)).encode())}

    certified = annotated(subject, {f"{DOMAIN}/certificate": packed(pem)})
    policy = manifests_policy({"keyless": {"subject": SUBJECT, "issuer": ISSUER}})
    whole = annotated(certified, logged(text_of(SETTINGS)))
    assert admit(policy, whole).status == "pass"
    assert "no transparency log proof" in admit(policy, certified).message
    assert "another signature" in admit(policy, annotated(certified, logged(b"other"))).message
    assert "subject mismatch" in admit(manifests_policy({"keyless": {"subject": "other"}}), whole).message


def test_a_certificate_or_a_secret_may_hold_the_key(signed, admit):
    subject = signed_as(SETTINGS, keys=[signed.private_key])
    secret = resource("Secret", "key", "ostiary", stringData={"cosign.pub": signed.key})
    certified = {"certificates": {"cert": signed.certificate.public_bytes(PEM).decode()}}
    for entry in (certified, {"keys": {"secret": {"name": "key"}}}):
        assert admit([manifests_policy(entry), secret], subject).status == "pass"
        assert admit([manifests_policy(entry), secret], signed_as(SETTINGS)).status == "fail"


def test_a_bundle_in_a_registry(signed, admit):
    registry, entry = signed.registry, keyed(signed.private_key)
    for tag in ("bundle", "unsigned-bundle"):
        layer = registry.put_blob("tags", tarball(**{tag: text_of(POD, SETTINGS)}), "application/x-gzip")
        manifest = registry.manifest("tags", "signed") | {"layers": [layer]}
        signed.digests["tags", tag] = registry.put_manifest("tags", manifest, tag)["digest"]
    signed.sign("tags", "bundle")
    good, unsigned, down = (
        signed.image("tags", "bundle"),
        signed.image("tags", "unsigned-bundle"),
        f"{signed.dead_host}/a",
    )
    for bundle, verdicts in ((good, "pass pass"), (unsigned, "fail fail"), (down, "error fail")):
        in_policy = admit(manifests_policy(entry, repository=bundle), SETTINGS)
        in_object = admit(
            manifests_policy(entry), annotated(SETTINGS, {f"{DOMAIN}/resourceBundleRef": bundle})
        )
        assert f"{in_policy.status} {in_object.status}" == verdicts, in_policy.message
    assert (
        admit(manifests_policy(entry, repository=good), changed(SETTINGS, "data.mode", b64(b"x"))).status
        == "fail"
    )


def test_a_dry_run_is_not_needed_for_defaults_and_forgives_nothing_else():
    rule = manifests_rule(dryRun={"enable": True, "namespace": "scratch"})
    for value, verdict in (("ClusterIP", "pass"), ("LoadBalancer", "fail")):
        assert status(rule, signed_as(SERVICE, changed(SERVICE, "spec.type", value))) == verdict
    (policy,) = compiled(classic(rule)).policies
    assert "dryRun.enable" in policy.warnings[0]


def test_a_rule_needs_attestors():
    with pytest.raises(InputError, match=re.escape("manifests.attestors")):
        compiled(classic(manifests_rule(attestors=[])))
