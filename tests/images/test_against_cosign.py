"""Both policy kinds give the verdict of `cosign verify` and `cosign verify-attestation`."""

import pytest

from tests.support.classic_policies import condition
from tests.support.private_sigstore import ISSUER, SUBJECT
from tests.support.signed_images import BUILDER, FORMATS, NO_LOG, PROVENANCE, SIGNED, pod_of

ATTESTED = (
    "images.containers.all(image, verifyAttestationSignatures(image, attestations.provenance, [attestors.ci]) > 0"
    " && extractPayload(image, attestations.provenance).runDetails.builder.id == '{}')"
)


def by_key(signed, file="cosign.pub", logged=False):
    key = (signed.folder / file).read_text()
    flags = [f"--key={file}", "--trusted-root=root.json", f"--insecure-ignore-tlog={not logged}"]
    classic = {"keys": {"publicKeys": key, "rekor": {"ignoreTlog": not logged}}}
    return flags, classic, {"key": {"data": key}, "ctlog": {"insecureIgnoreTlog": not logged}}, "root.json"


def by_chain(signed, stranger=False):
    chain, root = (
        (signed.stranger.chain, "stranger.json") if stranger else (signed.sigstore.chain, "root.json")
    )
    flags = [
        f"--trusted-root={root}",
        "--certificate-identity-regexp=.",
        "--certificate-oidc-issuer-regexp=.",
    ]
    cel = {"certificate": {"certChain": {"value": chain}}, "ctlog": {"insecureIgnoreTlog": True}}
    return (
        [*flags, "--insecure-ignore-tlog"],
        {"certificates": {"certChain": chain} | NO_LOG},
        cel,
        "root.json",
    )


def by_identity(_, subject=SUBJECT, issuer=ISSUER, root="root.json", logged=True):
    flags = [
        f"--trusted-root={root}",
        f"--certificate-identity={subject}",
        f"--certificate-oidc-issuer={issuer}",
    ]
    identity = {"subject": subject, "issuer": issuer}
    classic = {"keyless": identity | {"rekor": {"ignoreTlog": not logged}}}
    cel = {"keyless": {"identities": [identity]}, "ctlog": {"insecureIgnoreTlog": not logged}}
    return [*flags, f"--insecure-ignore-tlog={not logged}"], classic, cel, root


CASES = {
    "signed": ("signed", by_key, {}, ""),
    "unsigned": ("unsigned", by_key, {}, "found"),
    "another key": ("signed", by_key, {"file": "other.pub"}, "invalid signature"),
    "copied from another image": ("copied", by_key, {}, "for another image"),
    "not in the log": ("signed", by_key, {"logged": True}, "no transparency log proof"),
    "certificate chain": ("certified", by_chain, {}, ""),
    "another CA": ("certified", by_chain, {"stranger": True}, "trusted authority"),
    "keyless": ("keyless", by_identity, {}, ""),
    "another subject": ("keyless", by_identity, {"subject": "https://ci.example/x"}, "subject mismatch"),
    "another issuer": ("keyless", by_identity, {"issuer": "https://other.example"}, "issuer mismatch"),
    "another Fulcio": ("keyless", by_identity, {"root": "stranger.json"}, "trusted authority"),
    "expired, with no proof of time": ("keyless", by_identity, {"logged": False}, "was not valid at"),
}


def compare(signed, admit, form, tag, signer, reason, builder=None):
    """With a builder, the provenance is verified, and must name it."""
    flags, entry, cosign, root = signer
    image, verb, more, expression = signed.image(form, tag), ["verify"], {}, SIGNED
    if builder:
        (signed.folder / "policy.cue").write_text(f'predicate: runDetails: builder: id: "{builder}"')
        verb = ["verify-attestation", "--type=slsaprovenance1", "--policy=policy.cue"]
        conditions = [{"all": [condition("{{ runDetails.builder.id }}", "Equals", builder)]}]
        attestation = {"type": PROVENANCE, "attestors": [{"entries": [entry]}], "conditions": conditions}
        more, expression = {"attestors": None, "attestations": [attestation]}, ATTESTED.format(builder)
    offline = ["--offline", f"--rekor-url=http://{signed.dead_host}"]
    peer = signed.cosign(*verb, *flags, *offline, f"--new-bundle-format={form == 'bundles'}", image)
    assert "proxyconnect" not in peer.stderr
    assert (peer.returncode == 0) == (not reason), peer.stderr
    trust_root = (signed.folder / root).read_text()
    classic = admit(signed.classic(entry, **more), pod_of(image), trust_root=trust_root)
    cel = admit(signed.cel(expression, cosign=cosign), pod_of(image), trust_root=trust_root)
    assert [classic.status, cel.status] == ["fail" if reason else "pass"] * 2, (classic.message, cel.message)
    assert reason in classic.message


@pytest.mark.parametrize("builder", [None, BUILDER], ids=["verify", "verify-attestation"])
@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("case", CASES)
def test_verdicts_agree(signed, admit, case, form, builder):
    tag, signer, options, reason = CASES[case]
    compare(signed, admit, form, tag, signer(signed, **options), reason, builder)


@pytest.mark.parametrize("form", FORMATS)
def test_a_failing_predicate_fails(signed, admit, form):
    compare(
        signed, admit, form, "signed", by_key(signed), "attestation checks failed", "https://other.example"
    )


@pytest.mark.parametrize("form", FORMATS)
def test_a_moved_tag_is_judged_by_what_it_names_now(signed, admit, form):
    for target, reason in (("signed", ""), ("unsigned", "found")):
        signed.registry.retag(form, target, "moving")
        for builder in (None, BUILDER):
            compare(signed, admit, form, "moving", by_key(signed), reason, builder)


@pytest.mark.parametrize(("form", "reason"), [("tags", "no signatures found"), ("bundles", "")])
def test_only_a_bundled_attestation_is_also_a_signature(signed, admit, form, reason):
    compare(signed, admit, form, "attested", by_key(signed), reason)
