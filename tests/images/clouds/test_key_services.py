"""Keys in AWS KMS (moto), Vault (the real one), and scripted Cloud KMS and Key Vault, through a real gateway."""

import base64
import json
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import botocore.session
import hvac
import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa

from ostiary.images.clouds.services import CloudServices
from ostiary.images.keys import pem_of
from ostiary.images.settings import ImageSettings
from ostiary.model.errors import InputError
from ostiary.model.lookups import LookupFailed
from tests.images.clouds.conftest import AZURE_TENANT, ENTRA, GOOGLE_TOKEN
from tests.support.cel_policies import compiled, resource
from tests.support.command import write
from tests.support.gateway import review_of, serving, wait_for
from tests.support.private_sigstore import b64, new_key
from tests.support.registry import MANIFEST
from tests.support.signed_images import NO_LOG, pod_of

CLOUD_KMS, KEY_VAULT = "cloudkms.googleapis.com", "shop.vault.azure.net"
RING = "projects/shop/locations/global/keyRings/ring/cryptoKeys"
# Each namespace's Pods are verified by the key that it is named after.
KEYS = {
    "aws": "awskms:///alias/ci",
    "aws-rsa": "awskms:///arn:aws:kms:eu-west-1:123456789012:alias/rsa",
    "gcp": f"gcpkms://{RING}/ci",
    "gcp-pss": f"gcpkms://{RING}/pss/versions/1",
    "azure": f"azurekms://{KEY_VAULT}/ci",
    "azure-rsa": f"azurekms://{KEY_VAULT}/rsa/0123abc",
    "vault": "hashivault://ci",
    "vault-ed25519": "hashivault://edwards",
}
TROUBLED = {
    "absent": "hashivault://absent",
    "symmetric": "hashivault://symmetric",
    "garbled": f"gcpkms://{RING}/garbled/versions/1",
    "forbidden": f"gcpkms://{RING}/forbidden",
    "elsewhere": "awskms://kms.eu-west-1.amazonaws.com.test/alias/ci",
    "slow": f"gcpkms://{RING}/slow/versions/1",
}


class KeyServices:
    """Makes the keys, and signs with them as each service does."""

    def __init__(self, internet, moto, vault):
        login = {"aws_access_key_id": "tests", "aws_secret_access_key": "tests"}
        self.kms = botocore.session.get_session().create_client(
            "kms", "eu-west-1", endpoint_url=moto, **login
        )
        for alias, spec in (("ci", "ECC_NIST_P256"), ("rsa", "RSA_2048")):
            self.kms.create_alias(AliasName=f"alias/{alias}", TargetKeyId=self._aws_key(spec))
        self.vault = hvac.Client(vault, token="root")
        wait_for(lambda: self.vault.sys.is_initialized() and not self.vault.sys.is_sealed(), "Vault")
        wait_for(
            lambda: "secret/" in self.vault.adapter.get("/v1/sys/mounts", raise_exception=False), "Vault"
        )
        self.vault.sys.enable_secrets_engine("transit")
        for name, kind in (("ci", "ecdsa-p256"), ("edwards", "ed25519"), ("symmetric", "aes256-gcm96")):
            self.vault.secrets.transit.create_key(name, key_type=kind)
        self.versions = {"gcp": [new_key() for _ in range(9)], "azure": [new_key()]}
        self.rsa = rsa.generate_private_key(65537, 3072)
        self.released = threading.Event()
        internet.sites |= {CLOUD_KMS: self._cloud_kms, KEY_VAULT: self._key_vault}

    def rotate(self, name):
        if name == "aws":
            self.kms.update_alias(AliasName="alias/ci", TargetKeyId=self._aws_key("ECC_NIST_P256"))
        elif name == "vault":
            self.vault.secrets.transit.rotate_key("ci")
        else:
            self.versions[name].append(new_key())

    def sign(self, name, payload):
        if name.startswith("aws"):
            key = KEYS[name].removeprefix("awskms:///")
            algorithm = self.kms.get_public_key(KeyId=key)["SigningAlgorithms"][0]
            return self.kms.sign(KeyId=key, Message=payload, SigningAlgorithm=algorithm)["Signature"]
        if name.startswith("vault"):
            reply = self.vault.secrets.transit.sign_data(KEYS[name].rpartition("/")[2], b64(payload))
            return base64.b64decode(reply["data"]["signature"].rpartition(":")[2])
        if name == "gcp-pss":
            return self.rsa.sign(payload, padding.PSS(padding.MGF1(hashes.SHA512()), 64), hashes.SHA512())
        if name == "azure-rsa":
            return self.rsa.sign(payload, padding.PKCS1v15(), hashes.SHA384())
        return self.versions[name][-1].sign(payload, ec.ECDSA(hashes.SHA256()))

    def _aws_key(self, spec):
        return self.kms.create_key(KeyUsage="SIGN_VERIFY", KeySpec=spec)["KeyMetadata"]["KeyId"]

    def _cloud_kms(self, call):
        name, _, *version = call.path.removeprefix(f"/v1/{RING}/").split("/")
        if call.headers["Authorization"] != f"Bearer {GOOGLE_TOKEN}" or name == "forbidden":
            return 403, {"error": {"status": "PERMISSION_DENIED"}}
        if name == "slow":
            self.released.wait(60)
            return 503, {}
        if not version:  # In pages, and in the order of text, where 10 comes before 2.
            assert call.fields["filter"] == "state=ENABLED"
            numbers = sorted(str(at + 1) for at in range(len(self.versions["gcp"])))
            page, more = (
                (numbers[1:], {}) if call.fields.get("pageToken") else (numbers[:1], {"nextPageToken": "n"})
            )
            return 200, {
                "cryptoKeyVersions": [{"name": f"{RING}/ci/cryptoKeyVersions/{n}"} for n in page]
            } | more
        if name == "pss":
            return 200, {"pem": pem_of(self.rsa.public_key()), "algorithm": "RSA_SIGN_PSS_4096_SHA512"}
        pem = (
            "<html>" if name == "garbled" else pem_of(self.versions["gcp"][int(version[0]) - 1].public_key())
        )
        return 200, {"pem": pem, "algorithm": "EC_SIGN_P256_SHA256"}

    def _key_vault(self, call):
        def text(number):
            return (
                base64.urlsafe_b64encode(number.to_bytes((number.bit_length() + 7) // 8)).decode().rstrip("=")
            )

        if call.headers["Authorization"] != "Bearer https://vault.azure.net/.default":
            challenge = (
                f'Bearer authorization="https://{ENTRA}/{AZURE_TENANT}", resource="https://vault.azure.net"'
            )
            return 401, b"", {"WWW-Authenticate": challenge}
        if call.path == "/keys/rsa/0123abc":
            numbers = self.rsa.public_key().public_numbers()
            key = {"kty": "RSA-HSM", "n": text(numbers.n), "e": text(numbers.e)}
        else:
            numbers = self.versions["azure"][-1].public_key().public_numbers()
            key = {"kty": "EC", "crv": "P-256", "x": text(numbers.x), "y": text(numbers.y)}
        return 200, {"key": key | {"kid": f"https://{KEY_VAULT}/keys/ci/1"}, "attributes": {"enabled": True}}


@pytest.fixture(scope="module")
def services(internet, moto, vault):
    services = KeyServices(internet, moto, vault)
    yield services
    services.released.set()


def verifying(signed, name, url, **spec):
    """Half of the policies are of each API."""
    if "-" in name:
        in_namespace = [{"name": "own", "expression": f"request.namespace == '{name}'"}]
        cosign = {"key": {"kms": url}, "ctlog": {"insecureIgnoreTlog": True}}
        body = signed.cel(cosign=cosign, matchConditions=in_namespace)
    else:
        body = signed.classic({"keys": {"kms": url} | NO_LOG})
        body["spec"]["rules"][0]["match"] = {"any": [{"resources": {"kinds": ["Pod"], "namespaces": [name]}}]}
    return body | {"metadata": {"name": name}, "spec": body["spec"] | spec}


@pytest.fixture(scope="module")
def gateway(services, signed, vault, aws_identity, google_identity, azure_identity, tmp_path_factory):
    bodies = [verifying(signed, name, url) for name, url in (KEYS | TROUBLED).items()]
    bodies.append(verifying(signed, "lenient", TROUBLED["absent"], failurePolicy="Ignore"))
    tenants = signed.classic({"keys": {"kms": KEYS["vault"]} | NO_LOG})["spec"]
    bodies.append(resource("Policy", "own", "team", "kyverno.io/v1", spec=tenants))
    environment = os.environ | aws_identity | google_identity | azure_identity
    environment |= {"VAULT_ADDR": vault, "VAULT_TOKEN": "root\n"}
    policies = write(tmp_path_factory.mktemp("keys") / "policies.yaml", *bodies)
    with serving(policies, "--workers=1", f"--insecure-registry={signed.host}", env=environment) as gateway:
        yield gateway


@pytest.fixture
def signed_with(signed, services):
    """Push a new image, and store a service's signature of it as cosign does."""

    def push(name, tampered=False):
        digest = signed.registry.push("kms", os.urandom(8).hex())["digest"]
        payload = json.dumps({"critical": {"image": {"docker-manifest-digest": digest}}}).encode()
        notes = {"dev.cosignproject.cosign/signature": b64(services.sign(name, payload + b" " * tampered))}
        layer = signed.registry.put_blob("kms", payload, "application/vnd.dev.cosign.simplesigning.v1+json")
        manifest = {
            "schemaVersion": 2,
            "mediaType": MANIFEST,
            "config": layer,
            "layers": [layer | {"annotations": notes}],
        }
        signed.registry.put_manifest("kms", manifest, f"{digest.replace(':', '-')}.sig")
        return f"{signed.host}/kms@{digest}"

    return push


def review(gateway, namespace, image):
    subject = pod_of(image)
    subject["metadata"]["namespace"] = namespace
    return gateway.admit("/validate?timeout=30s", review_of(subject))


@pytest.mark.parametrize("name", KEYS)
def test_a_signed_image_passes_and_a_tampered_or_unsigned_one_is_denied(gateway, signed, signed_with, name):
    response = review(gateway, name, signed_with(name))
    assert response["allowed"], (response, gateway.log)
    for image in (signed_with(name, tampered=True), signed.pinned("tags", "unsigned")):
        assert not review(gateway, name, image)["allowed"]


def test_what_cosign_signs_through_vault_passes(gateway, signed, vault):
    signed.push("bundles", "by-vault")
    image = f"{signed.host}/bundles@{signed.digests['bundles', 'by-vault']}"
    flags = "--key=hashivault://ci", "--signing-config=signing.json", "--trusted-root=empty.json"
    done = signed.cosign("sign", "-y", *flags, image, VAULT_ADDR=vault, VAULT_TOKEN="root")
    assert done.returncode == 0, done.stderr
    assert review(gateway, "vault", image)["allowed"]


def test_a_key_is_fetched_once_for_many_images(gateway, internet, signed_with):
    assert review(gateway, "azure", signed_with("azure"))["allowed"]
    before = len(internet.calls_to(KEY_VAULT))
    assert all(review(gateway, "azure", signed_with("azure"))["allowed"] for _ in range(3))
    assert len(internet.calls_to(KEY_VAULT)) == before


def test_a_tenant_cannot_read_a_key_service_even_from_the_cache(gateway, signed_with):
    image = signed_with("vault")
    assert review(gateway, "vault", image)["allowed"]
    assert "may not read a key service" in review(gateway, "team", image)["status"]["message"]


@pytest.mark.parametrize(
    ("name", "problem"),
    [
        ("absent", "hashivault://absent failed with InvalidPath"),
        ("symmetric", "not a key for signing"),
        ("garbled", "not a public key"),
        ("forbidden", "status 403"),
        ("elsewhere", "not a host of AWS KMS"),
    ],
)
def test_a_key_service_in_trouble_is_an_error(gateway, signed, name, problem):
    assert problem in review(gateway, name, signed.pinned("tags", "signed"))["status"]["message"]


def test_that_error_follows_the_failure_policy(gateway, signed):
    assert review(gateway, "lenient", signed.pinned("tags", "signed"))["allowed"]
    assert gateway.metric("ostiary_policy_results_total", policy="lenient", result="error") > 0


def test_a_key_service_that_hangs_delays_no_other_review(gateway, internet, services, signed, signed_with):
    with ThreadPoolExecutor(20) as pool:
        held = [pool.submit(review, gateway, "slow", signed.pinned("tags", "signed")) for _ in range(20)]
        wait_for(lambda: any("/slow/" in call.path for call in internet.calls_to(CLOUD_KMS)), "the call")
        try:
            assert review(gateway, "gcp", signed_with("gcp"))["allowed"]
        finally:
            services.released.set()
        assert not any(each.result()["allowed"] for each in held)


def test_rotation_is_followed(gateway, services, signed_with):
    old = {name: signed_with(name) for name in ("aws", "gcp", "azure", "vault")}
    for name, image in old.items():
        assert review(gateway, name, image)["allowed"]
        services.rotate(name)
    for name, image in old.items():
        new = signed_with(name)
        wait_for(lambda: review(gateway, name, new)["allowed"], f"the new key of {name}")  # noqa: B023
        assert not review(gateway, name, image)["allowed"]


async def test_a_key_that_has_run_out_is_not_used_while_its_service_is_down(
    services, vault, no_real_cloud, monkeypatch
):
    monkeypatch.setenv("VAULT_TOKEN", "root")
    monkeypatch.setenv("VAULT_ADDR", vault)
    clouds = CloudServices(ImageSettings(key_seconds=0))
    assert await clouds.public_key(KEYS["vault"])
    monkeypatch.setenv("VAULT_ADDR", f"http://{no_real_cloud}")
    with pytest.raises(LookupFailed, match="ConnectionError"):
        await clouds.public_key(KEYS["vault"])


async def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.delitem(sys.modules, "ostiary.images.clouds.vault", raising=False)
    monkeypatch.setitem(sys.modules, "hvac", None)
    with pytest.raises(LookupFailed, match=r"install `ostiary\[vault\]`"):
        await CloudServices(ImageSettings()).public_key(KEYS["vault"])


def test_no_sdk_is_imported_before_it_is_needed():
    script = (
        "import sys, ostiary.cli.serve, ostiary.servers.gateway, ostiary.images.checker;"
        "print(*{'botocore', 'azure', 'google.auth', 'hvac', 'requests'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""


@pytest.mark.parametrize(
    ("url", "problem"),
    [
        ("azurekms://shop.vault.azure.net.test/ci", "VAULT.vault.azure.net/KEY"),
        ("gcpkms://projects/a/locations/../keyRings/b/cryptoKeys/c", "projects/PROJECT"),
        ("hashivault://../sys/health", "hashivault://KEY"),
        ("awskms://user@host/alias/ci", "alias/NAME"),
        ("pkcs11://token", "is no key service"),
    ],
)
def test_a_malformed_url_is_refused_with_the_policy(signed, url, problem):
    for name in ("classic", "in-cel"):
        with pytest.raises(InputError, match=rf"kms:\s+.*{problem}"):
            compiled(verifying(signed, name, url))
