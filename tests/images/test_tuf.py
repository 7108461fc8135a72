"""Trust roots from a TUF mirror on loopback. Every source here names it, so no public host is called."""

import asyncio
import hashlib
import re
import threading
from datetime import UTC, datetime, timedelta

import pytest
from securesystemslib.signer import CryptoSigner
from tuf.api.metadata import Metadata, MetaFile, Root, Snapshot, TargetFile, Targets, Timestamp

from ostiary.images import tuf_roots
from ostiary.images.settings import ImageSettings
from ostiary.images.transport import RegistryTransport
from ostiary.model.errors import InputError
from ostiary.model.image_demand import TufSource
from ostiary.model.lookups import LookupFailed
from tests.support.cel_policies import compiled
from tests.support.command import ostiary, write
from tests.support.file_server import FileServer
from tests.support.gateway import review_of, serving, wait_for
from tests.support.private_sigstore import ISSUER, SUBJECT, b64
from tests.support.signed_images import pod_of

TOMORROW = datetime.now(UTC) + timedelta(days=1)


class Mirror(FileServer):
    def __init__(self):
        super().__init__()
        self.key, self.roots, self.version = None, 0, 0
        self.root = self.rotate()

    def rotate(self):
        """Publish a root with a new key, which the old one signs too."""
        old, self.key, self.roots = self.key, CryptoSigner.generate_ecdsa(), self.roots + 1
        root = Root(self.roots, expires=TOMORROW)
        for role in root.roles:
            root.add_key(self.key.public_key, role)
        return self._put(f"{self.roots}.root.json", root, old)

    def publish(self, trust_root, expires=TOMORROW, name="trusted_root.json"):
        content, self.version = trust_root.encode(), self.version + 1
        at = self.version
        self.target = f"/targets/{hashlib.sha256(content).hexdigest()}.{name}"
        self.files[self.target] = content
        self._put(
            f"{at}.targets.json", Targets(at, None, TOMORROW, {name: TargetFile.from_data(name, content)})
        )
        self._put(f"{at}.snapshot.json", Snapshot(at, None, TOMORROW, {"targets.json": MetaFile(at)}))
        self._put("timestamp.json", Timestamp(at, None, expires, MetaFile(at)))

    def _put(self, name, signed, *others):
        metadata = Metadata(signed)
        for key in filter(None, (self.key, *others)):
            metadata.sign(key, append=True)
        self.files[f"/{name}"] = metadata.to_bytes()
        return metadata.to_bytes()


@pytest.fixture
def mirror(signed):
    with Mirror() as mirror:
        mirror.publish(signed.sigstore.trust_root())
        yield mirror


def keyless(signed, mirror, root=None, **spec):
    tuf = {"mirror": mirror.url, "root": root or {"data": b64(mirror.root)}}
    return signed.cel(
        cosign={"keyless": {"identities": [{"subject": SUBJECT, "issuer": ISSUER}]}, "tuf": tuf}, **spec
    )


@pytest.mark.parametrize("named_in", ["the policy", "flags"])
def test_the_webhook_trusts_whom_the_mirror_names(signed, mirror, tmp_path, named_in):
    policy, flags = keyless(signed, mirror), []
    if named_in == "flags":
        (tmp_path / "root.json").write_bytes(mirror.root)
        policy = signed.classic({"keyless": {"subject": SUBJECT, "issuer": ISSUER}})
        flags = [f"--tuf-mirror={mirror.url}", f"--tuf-root={tmp_path / 'root.json'}"]
    write(tmp_path / "policy.yaml", policy)
    with serving(
        tmp_path / "policy.yaml", "--workers=1", f"--insecure-registry={signed.host}", *flags
    ) as gateway:
        for form in ("tags", "bundles"):
            for tag in ("keyless", "signed", "unsigned"):
                assert gateway.validate(review_of(pod_of(signed.pinned(form, tag))))["allowed"] == (
                    tag == "keyless"
                )
    assert mirror.asked.count("/timestamp.json") == 1


def test_the_mirrors_trust_root_replaces_the_installations(signed, mirror, admit):
    mirror.publish(signed.stranger.trust_root(logs_of=signed.sigstore))
    assert admit(keyless(signed, mirror), pod_of(signed.image("tags", "keyless"))).status == "fail"


def test_rotated_keys_are_followed_from_the_first_root(signed, mirror, admit):
    mirror.rotate()
    mirror.publish(signed.sigstore.trust_root())
    assert admit(keyless(signed, mirror), pod_of(signed.image("tags", "keyless"))).status == "pass"


def taken_over(mirror, trust_root):
    mirror.key = None
    mirror.rotate()
    mirror.publish(trust_root)


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        pytest.param(lambda mirror, _: mirror.files.clear(), "status 404", id="empty"),
        pytest.param(lambda mirror, _: mirror.__exit__(), "cannot reach", id="down"),
        pytest.param(lambda mirror, text: mirror.publish(text, datetime.now(UTC)), "expired", id="frozen"),
        pytest.param(taken_over, "signed by 0/1 keys", id="other keys"),
        pytest.param(
            lambda mirror, text: mirror.files.update({mirror.target: text.swapcase().encode()}),
            "hash",
            id="changed",
        ),
        pytest.param(
            lambda mirror, text: mirror.publish(text, name="x"), "no trusted_root.json", id="no target"
        ),
        pytest.param(lambda mirror, _: mirror.publish(""), "not a Sigstore", id="no trust root"),
        pytest.param(
            lambda mirror, _: mirror.files.update({"/timestamp.json": b"[]"}), "cannot get", id="junk"
        ),
    ],
)
def test_a_wrong_mirror_is_an_error(signed, mirror, admit, damage, reason):
    damage(mirror, signed.sigstore.trust_root())
    found = admit(keyless(signed, mirror), pod_of(signed.image("tags", "keyless")))
    assert (found.status, reason in found.message) == ("error", True), found.message


async def test_a_refresh_sees_a_new_trust_root_and_refuses_an_old_one(signed, mirror, monkeypatch):
    monkeypatch.setattr(tuf_roots, "REFRESH_SECONDS", 0)
    transport = RegistryTransport(ImageSettings())
    roots, source = tuf_roots.TufRoots(ImageSettings(), transport), TufSource(mirror.url, b64(mirror.root))
    try:
        assert (await roots.get(source, "")).value == signed.sigstore.trust_root()
        before = dict(mirror.files)
        mirror.publish(signed.stranger.trust_root())
        assert (await roots.get(source, "")).value == signed.stranger.trust_root()
        mirror.files = before
        with pytest.raises(LookupFailed, match="version"):
            await roots.get(source, "")
    finally:
        await transport.close()


async def test_mirrors_that_hang_hold_no_verifying_thread(mirror):
    release, settings = threading.Event(), ImageSettings(seconds=120)
    transport = RegistryTransport(settings)
    roots = tuf_roots.TufRoots(settings, transport)
    mirror.files |= {f"/{at}/": lambda: release.wait(120) and None for at in range(10)}
    calls = [
        asyncio.create_task(roots.get(TufSource(f"{mirror.url}/{at}", b64(mirror.root)), ""))
        for at in range(10)
    ]
    try:
        await asyncio.to_thread(wait_for, lambda: len(mirror.asked) == 10, "every mirror to be asked")
        assert not any(each.done() for each in calls)
    finally:
        release.set()
        await asyncio.gather(*calls, return_exceptions=True)
        await transport.close()


def test_a_mirror_that_hangs_is_an_error(signed, mirror, admit):
    release = threading.Event()
    mirror.files["/timestamp.json"] = lambda: release.wait(120) and None
    found = admit(keyless(signed, mirror), pod_of(signed.pinned("tags", "keyless")), seconds=0.5)
    release.set()
    assert (found.status, "did not answer in 0.5 s" in found.message) == ("error", True), found.message


def test_the_first_root_may_be_a_file_or_come_over_tls(signed, mirror, admit, tmp_path):
    (tmp_path / "root.json").write_bytes(mirror.root)
    pod, url = pod_of(signed.image("tags", "keyless")), f"{mirror.url}/1.root.json"
    assert admit(keyless(signed, mirror, {"path": str(tmp_path / "root.json")}), pod).status == "pass"
    assert admit(keyless(signed, mirror, {"path": str(tmp_path)}), pod).status == "error"
    assert "not HTTPS" in admit(keyless(signed, mirror, {"path": url}), pod).message
    assert (
        admit(keyless(signed, mirror, {"path": url}), pod, insecure_registries=("127.0.0.1:*",)).status
        == "pass"
    )


def test_a_tenants_mirror_reaches_no_file_and_no_private_address(signed, mirror, admit, tmp_path):
    (tmp_path / "root.json").write_bytes(mirror.root)
    pod, anywhere = pod_of(signed.image("tags", "keyless")), {"insecure_registries": ("127.0.0.1:*",)}
    from_file = keyless(signed, mirror, {"path": str(tmp_path / "root.json")}, namespace="shop")
    assert "may not read a TUF root from a file" in admit(from_file, pod).message
    policy = keyless(signed, mirror, namespace="shop")
    assert "not HTTPS" in admit(policy, pod).message
    assert "--registry-helper-host" in admit(policy, pod, **anywhere).message
    assert mirror.asked == []
    assert admit(policy, pod, helper_hosts=(mirror.host,), **anywhere).status == "pass"


def test_a_key_that_needs_no_trust_root_does_not_wait_for_the_installations_mirror(signed, mirror, admit):
    source = TufSource(mirror.url, b64(mirror.root))
    assert admit(signed.classic(), pod_of(signed.image("tags", "signed")), tuf=source).status == "pass"
    assert mirror.asked == []


@pytest.mark.parametrize(
    ("cosign", "field"),
    [
        ({"tuf": {"mirror": "gs://bucket"}}, "tuf.mirror"),
        ({"tuf": {"mirror": "https://127.0.0.1/admin?"}}, "tuf.mirror"),
        ({"tuf": {"root": {"data": "{not base64}"}}}, "root.data"),
        ({"tuf": {"root": {"data": "e30=", "path": "/root.json"}}}, "tuf.root"),
        ({"tuf": {"mirror": "https://127.0.0.1"}, "trustedRoot": {"value": "{}"}}, "trustedRoot"),
    ],
)
def test_a_wrong_source_is_refused(signed, cosign, field):
    with pytest.raises(InputError, match=re.escape(field)):
        compiled(signed.cel(cosign={"key": {"data": signed.key}} | cosign))


def test_wrong_flags_are_refused(signed, mirror, tmp_path):
    write(tmp_path / "policy.yaml", signed.classic())
    write(tmp_path / "pod.yaml", pod_of(signed.image("tags", "signed")))
    for flag, words in (
        (f"--trust-root={signed.folder / 'root.json'}", "--trust-root"),
        (f"--tuf-root={signed.folder / 'root.json'}", "is not a TUF root.json"),
    ):
        files = (tmp_path / "policy.yaml", "-r", tmp_path / "pod.yaml")
        code, _, errors = ostiary("apply", *files, "--registry", f"--tuf-mirror={mirror.url}", flag)
        assert (code, words in errors) == (1, True), errors
