"""Images signed by the real cosign in both of its formats, and policies about them.

In each of the repositories `tags` and `bundles`:

    signed    has a signature and a provenance, by the key
    keyless   has them too, with a ten-minute certificate and log entries added
    certified has them with a long-lived certificate, and no log entries
    attested  has only the provenance
    unsigned  has nothing
    copied    has the signature and the provenance of `signed`
"""

import contextlib
import json
import os
import socket
import subprocess
from datetime import timedelta

import pytest

from tests.support import private_sigstore
from tests.support.cel_policies import checks, pod, policy
from tests.support.classic_policies import classic
from tests.support.needs import program
from tests.support.private_sigstore import DER, PEM, Sigstore, b64, new_key, private_pem, public
from tests.support.registry import Registry

FORMATS = ("tags", "bundles")
PROVENANCE = "https://slsa.dev/provenance/v1"
BUILDER = "https://ci.example/builder"
PREDICATE = {
    "buildDefinition": {"buildType": "https://ci.example/build", "externalParameters": {"ref": "main"}},
    "runDetails": {"builder": {"id": BUILDER}},
}
NO_LOG = {"rekor": {"ignoreTlog": True}}
SIGNED = "images.containers.map(image, verifyImageSignatures(image, [attestors.ci])).all(e, e > 0)"

_SIGNING = {
    "tags": ("--new-bundle-format=false", "--use-signing-config=false", "--tlog-upload=false"),
    "bundles": ("--signing-config=signing.json", "--trusted-root=empty.json"),
}


class SignedImages:
    def __init__(self, folder, registry, dead_port):
        self.folder, self.registry, self.host = folder, registry, registry.host
        self.dead_host = f"127.0.0.1:{dead_port}"
        self.sigstore, self.stranger = Sigstore(), Sigstore()
        self.private_key = new_key()
        self.key, self.other_key = public(self.private_key).decode(), public(new_key()).decode()
        self.certificate = self.sigstore.issue(self.private_key, timedelta(days=2))
        self.digests = {}
        files = {
            "key.pem": private_pem(self.private_key).decode(),
            "other.pub": self.other_key,
            "root.json": self.sigstore.trust_root(),
            "stranger.json": self.stranger.trust_root(logs_of=self.sigstore),
            "predicate.json": json.dumps(PREDICATE),
        }
        for name, text in files.items():
            (folder / name).write_text(text)
        self.must("import-key-pair", "-y", "--key=key.pem", "-o", "cosign")
        self.must("signing-config", "create", "--out=signing.json")
        self.must("trusted-root", "create", "--out=empty.json")

    def cosign(self, *words, **variables):
        # Every host but loopback goes through a proxy that is not there, so no public service is reached.
        proxies = dict.fromkeys(("HTTPS_PROXY", "HTTP_PROXY"), f"http://{self.dead_host}")
        environment = (
            {"HOME": str(self.folder), "COSIGN_PASSWORD": "", "PATH": os.defpath} | proxies | variables
        )
        command = [program("cosign"), *map(str, words)]
        return subprocess.run(
            command, cwd=self.folder, env=environment, capture_output=True, text=True, timeout=120
        )

    def must(self, *words):
        done = self.cosign(*words)
        assert done.returncode == 0, done.stderr

    def image(self, form, tag):
        return f"{self.host}/{form}:{tag}"

    def pinned(self, form, tag):
        return f"{self.image(form, tag)}@{self.digests[form, tag]}"

    def push(self, form, *tags):
        for tag in tags:
            self.digests[form, tag] = self.registry.push(form, tag)["digest"]

    def sign(self, form, *tags):
        images = (f"{self.host}/{form}@{self.digests[form, tag]}" for tag in tags)
        self.must("sign", "-y", "--key=cosign.key", "-a", "team=shop", *_SIGNING[form], *images)

    def attest(self, form, *tags):
        images = (f"{self.host}/{form}@{self.digests[form, tag]}" for tag in tags)
        predicate = ("--type=slsaprovenance1", "--predicate=predicate.json")
        self.must("attest", "-y", "--key=cosign.key", *predicate, *_SIGNING[form], *images)

    def fill(self):
        for form in FORMATS:
            self.push(form, "signed", "keyless", "certified", "attested", "unsigned", "copied")
            self.sign(form, "signed", "keyless", "certified")
            self.attest(form, "signed", "keyless", "certified", "attested")
            self.certify(form, "keyless", self.sigstore.issue(self.private_key), logged=True)
            self.certify(form, "certified", self.certificate, logged=False)
            for suffix in (".sig", ".att") if form == "tags" else ("",):
                self.registry.retag(
                    form, self._tag(form, "signed") + suffix, self._tag(form, "copied") + suffix
                )
        return self

    def certify(self, form, tag, certificate, logged):
        add = self._certify_tags if form == "tags" else self._certify_bundles
        add(self._tag(form, tag), certificate, logged)

    def _tag(self, form, tag):
        return self.digests[form, tag].replace(":", "-")

    def _certify_tags(self, tag, certificate, logged):
        """Add to cosign's signatures what Fulcio and Rekor would have."""
        pem = certificate.public_bytes(PEM)
        for suffix in ("sig", "att"):
            manifest = self.registry.manifest("tags", f"{tag}.{suffix}")
            (layer,) = manifest["layers"]
            content, notes = self.registry.get("tags", f"blobs/{layer['digest']}"), layer["annotations"]
            notes |= {
                "dev.sigstore.cosign/certificate": pem.decode(),
                "dev.sigstore.cosign/chain": self.sigstore.chain,
            }
            if suffix == "sig":
                record = private_sigstore.signature_record(
                    content, notes["dev.cosignproject.cosign/signature"], pem
                )
            else:
                record = private_sigstore.envelope_record(content, pem)
            if logged:
                notes["dev.sigstore.cosign/bundle"] = json.dumps(self.sigstore.promise(record))
            self.registry.put_manifest("tags", manifest, f"{tag}.{suffix}")

    def _certify_bundles(self, tag, certificate, logged):
        index = self.registry.manifest("bundles", tag)
        for listed in index["manifests"]:
            manifest = self.registry.manifest("bundles", listed["digest"])
            (layer,) = manifest["layers"]
            bundle = json.loads(self.registry.get("bundles", f"blobs/{layer['digest']}"))
            stored = json.dumps(bundle["dsseEnvelope"]).encode()
            record = private_sigstore.envelope_record(stored, certificate.public_bytes(PEM))
            bundle["verificationMaterial"] = {
                "certificate": {"rawBytes": b64(certificate.public_bytes(DER))},
                "tlogEntries": [self.sigstore.entry(record)] if logged else [],
            }
            layer |= self.registry.put_blob("bundles", json.dumps(bundle).encode(), layer["mediaType"])
            listed |= self.registry.put_manifest("bundles", manifest)
        self.registry.put_manifest("bundles", index, tag)

    def rule(self, *entries, **more):
        """A `verifyImages` rule about this registry; by default it wants the key."""
        attestors = {"attestors": [{"entries": list(entries) or [self.keyed()]}]}
        return {"verifyImages": [{"imageReferences": ["127.0.0.1:*"]} | attestors | more]}

    def keyed(self, key=None, **more):
        return {"keys": {"publicKeys": key or self.key} | NO_LOG} | more

    def classic(self, *entries, **more):
        return classic(self.rule(*entries, **more))

    def cel(self, *expressions, cosign=None, **spec):
        cosign = cosign or {"key": {"data": self.key}, "ctlog": {"insecureIgnoreTlog": True}}
        defaults = {
            "matchImageReferences": [{"glob": "127.0.0.1:*"}],
            "attestors": [{"name": "ci", "cosign": cosign}],
            "attestations": [{"name": "provenance", "intoto": {"type": PROVENANCE}}],
            "validations": checks(*(expressions or [SIGNED])),
        }
        kind = "NamespacedImageValidatingPolicy" if spec.get("namespace") else "ImageValidatingPolicy"
        return policy(kind, **defaults | spec)


def pod_of(*images, **spec):
    return pod(containers=[{"name": f"c{at}", "image": image} for at, image in enumerate(images)], **spec)


@contextlib.contextmanager
def signing_in(folder):
    with Registry(folder) as registry, socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))  # Held and never listened on, so that connections to it are refused.
        yield SignedImages(folder, registry, dead.getsockname()[1])


@pytest.fixture(scope="session")
def signed(tmp_path_factory):
    with signing_in(tmp_path_factory.mktemp("registry")) as images:
        yield images.fill()
