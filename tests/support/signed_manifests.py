"""Signs manifests in the form that `kubectl sigstore sign` gives them."""

import gzip
import io
import json
import tarfile

from tests.support.classic_policies import classic, of_kinds
from tests.support.private_sigstore import b64, new_key, public, sign

DOMAIN = "cosign.sigstore.dev"
KEY = new_key()


def packed(content):
    return b64(gzip.compress(content))


def text_of(*manifests):
    return "\n---\n".join(map(json.dumps, manifests)).encode()


def tarball(**files):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(f"manifests/{name}.yaml")
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return archive.getvalue()


def annotated(subject, annotations):
    metadata = subject["metadata"]
    return subject | {"metadata": metadata | {"annotations": metadata.get("annotations", {}) | annotations}}


def signed_as(manifest, subject=None, keys=(KEY,), message=None, domain=DOMAIN):
    """`subject`, by default the manifest itself, with the manifest's signatures."""
    message = message or text_of(manifest)
    signatures = {
        f"{domain}/signature{f'_{at}' if at else ''}": b64(sign(key, message)) for at, key in enumerate(keys)
    }
    return annotated(subject or manifest, {f"{domain}/message": packed(message)} | signatures)


def keyed(key=KEY, **more):
    return {"keys": {"publicKeys": public(key).decode()}} | more


def manifests_rule(*entries, kinds=("*",), count=0, **more):
    attestors = [{"entries": list(entries) or [keyed()]} | ({"count": count} if count else {})]
    return {"match": of_kinds(*kinds), "validate": {"manifests": {"attestors": attestors} | more}}


def manifests_policy(*entries, **more):
    return classic(manifests_rule(*entries, **more))
