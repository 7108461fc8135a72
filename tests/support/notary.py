"""Signs as the Notary Project's specifications say, with authorities made for the tests."""

import base64
import json
import subprocess
from datetime import UTC, datetime, timedelta

import cbor2
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa
from cryptography.hazmat.primitives.asymmetric.utils import decode_dss_signature
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from tests.support.needs import program
from tests.support.private_sigstore import DER, PEM, b64, new_key, private_pem
from tests.support.registry import INDEX, MANIFEST

JWS, COSE = "application/jose+json", "application/cose"
SIGNATURE = "application/vnd.cncf.notary.signature"
SCHEME, EXPIRY = "io.cncf.notary.signingScheme", "io.cncf.notary.expiry"
NOW = datetime.now(UTC).replace(microsecond=0)
DAY = timedelta(days=1)
_COSE_ALGORITHMS = {"PS256": -37, "PS384": -38, "PS512": -39, "ES256": -7, "ES384": -35, "ES512": -36}
_USAGES = (
    "digital_signature",
    "content_commitment",
    "key_encipherment",
    "data_encipherment",
    "key_agreement",
)


def usage(*names):
    return x509.KeyUsage(*(each in names for each in (*_USAGES, "key_cert_sign", "crl_sign")), False, False)


class Holder:
    """A key and its certificate. An extension is a value, marked critical, or `(value, False)`."""

    def __init__(self, name, issuer=None, *extensions, key=None, start=NOW - DAY, end=NOW + DAY):
        self.key, self.issuer = key or new_key(), issuer
        subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])
        builder = x509.CertificateBuilder(
            issuer.certificate.subject if issuer else subject,
            subject,
            self.key.public_key(),
            x509.random_serial_number(),
            start,
            end,
        )
        marked = (each if isinstance(each, tuple) else (each, True) for each in extensions)
        for value, critical in {value.oid: (value, critical) for value, critical in marked}.values():
            builder = builder.add_extension(value, critical)
        self.certificate = builder.sign((issuer or self).key, hashes.SHA256())
        self.pem = self.certificate.public_bytes(PEM).decode()
        self.chain = [self.certificate, *(issuer.chain if issuer else ())]


def authority(name="root", issuer=None, *extensions, **more):
    return Holder(
        name,
        issuer,
        x509.BasicConstraints(True, None),
        usage("key_cert_sign", "crl_sign"),
        *extensions,
        **more,
    )


def leaf(issuer=None, *extensions, purpose=ExtendedKeyUsageOID.CODE_SIGNING, **more):
    return Holder(
        "signer", issuer, usage("digital_signature"), x509.ExtendedKeyUsage([purpose]), *extensions, **more
    )


def envelope(form, signer, target, headers=None, chain=None, stamp=None):
    """`headers` changes the protected ones, and None removes one. `stamp` makes a timestamp of a signature."""
    payload = json.dumps({"targetArtifact": target}).encode()
    certificates = [each.public_bytes(DER) for each in chain or signer.chain]
    given = {
        "alg": _algorithm(signer.key),
        "crit": [SCHEME],
        "cty": "application/vnd.cncf.notary.payload.v1+json",
        SCHEME: "notary.x509",
        "io.cncf.notary.signingTime": NOW,
    } | (headers or {})
    given = {name: value for name, value in given.items() if value is not None}
    if form == JWS:
        parts = [_base64url(json.dumps(given, default=datetime.isoformat).encode()), _base64url(payload)]
        signature = _sign(signer.key, ".".join(parts).encode())
        header = {"x5c": list(map(b64, certificates))}
        header |= {"io.cncf.notary.timestampSignature": b64(stamp(signature))} if stamp else {}
        whole = {
            "protected": parts[0],
            "payload": parts[1],
            "header": header,
            "signature": _base64url(signature),
        }
        return json.dumps(whole).encode()
    given["alg"] = _COSE_ALGORITHMS.get(given["alg"], 0)
    labelled = {{"alg": 1, "crit": 2, "cty": 3}.get(name, name): value for name, value in given.items()}
    protected = cbor2.dumps(labelled, datetime_as_timestamp=True)
    signature = _sign(signer.key, cbor2.dumps(["Signature1", protected, b"", payload]))
    header = {33: certificates} | ({"io.cncf.notary.timestampSignature": stamp(signature)} if stamp else {})
    return cbor2.dumps(cbor2.CBORTag(18, [protected, header, payload, signature]))


def timestamp(folder, stamper, content):
    """A token from `openssl ts`, with the whole chain in it."""
    lines = "[tsa] default_tsa=t [t] serial=serial signer_digest=sha256 default_policy=1.2.3 digests=sha256"
    files = {
        "key": private_pem(stamper.key),
        "cert": stamper.pem.encode(),
        "chain": b"".join(each.public_bytes(PEM) for each in stamper.chain[1:]),
        "data": content,
        "conf": f"{lines} ess_cert_id_alg=sha256 accuracy=secs:1 ".replace(" ", "\n").encode(),
        "serial": b"01",
    }
    for name, text in files.items():
        (folder / name).write_bytes(text)
    for words in (
        "-query -data data -sha256 -cert -out query",
        "-reply -config conf -queryfile query -signer cert -inkey key -chain chain -token_out -out token",
    ):
        subprocess.run(
            [program("openssl"), "ts", *words.split()], cwd=folder, check=True, capture_output=True
        )
    return (folder / "token").read_bytes()


def attach(registry, name, subject, artifact_type, content, media_type="application/json", **more):
    """Push an artifact that refers to `subject`. A registry without the referrers API gets the fallback tag."""
    config_type = artifact_type if artifact_type == SIGNATURE else "application/vnd.oci.empty.v1+json"
    manifest = {
        "schemaVersion": 2,
        "mediaType": MANIFEST,
        "config": registry.put_blob(name, b"{}", config_type),
        "layers": [registry.put_blob(name, content, media_type)],
        "subject": {key: subject[key] for key in ("mediaType", "digest", "size")},
        **({} if artifact_type == SIGNATURE else {"artifactType": artifact_type}),
    }
    pushed = registry.put_manifest(name, manifest | more) | {"artifactType": artifact_type}
    if registry.request("GET", f"/v2/{name}/referrers/{subject['digest']}")[0].status == 404:
        list_under(registry, name, subject, pushed)
    return pushed


def list_under(registry, name, subject, referrer):
    tag = subject["digest"].replace(":", "-")
    reply, content = registry.request("GET", f"/v2/{name}/manifests/{tag}")
    listed = json.loads(content)["manifests"] if reply.status == 200 else []
    registry.put_manifest(
        name, {"schemaVersion": 2, "mediaType": INDEX, "manifests": [*listed, referrer]}, tag
    )


def sign(registry, name, subject, signer, form=JWS, **more):
    return attach(registry, name, subject, SIGNATURE, envelope(form, signer, subject, **more), form)


def _algorithm(key):
    if isinstance(key, rsa.RSAPrivateKey):
        return f"PS{max(key.key_size // 8, 256)}"
    return f"ES{min(key.key_size, 512)}"


def _sign(key, content):
    hashing = getattr(hashes, f"SHA{_algorithm(key)[2:]}")()
    if isinstance(key, rsa.RSAPrivateKey):
        return key.sign(content, padding.PSS(padding.MGF1(hashing), hashing.digest_size), hashing)
    numbers = decode_dss_signature(key.sign(content, ec.ECDSA(hashing)))
    return b"".join(each.to_bytes((key.key_size + 7) // 8) for each in numbers)


def _base64url(content):
    return base64.urlsafe_b64encode(content).decode().rstrip("=")
