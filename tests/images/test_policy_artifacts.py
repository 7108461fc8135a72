"""Policies at oci:// URLs, with a real registry, cosign and `kyverno oci`."""

import gzip
import hashlib
import io
import json
import os
import subprocess
import tarfile

import pytest

from ostiary.documents.files import read_documents
from tests.support.cel_policies import checks, policy, resource
from tests.support.certificates import Authority
from tests.support.classic_policies import classic, condition
from tests.support.command import ostiary, write
from tests.support.gateway import Command, review_of, serving, wait_for
from tests.support.needs import program
from tests.support.private_sigstore import ISSUER, SUBJECT
from tests.support.registry import MANIFEST, Registry, docker_config
from tests.support.signed_images import pod_of

BUNDLE = "application/vnd.cncf.kyverno.bundle.content.v1.tar+gzip"


def banning(image):
    test = condition("{{ request.object.spec.containers[0].image }}", "Equals", image)
    return classic({"validate": {"message": "banned", "deny": {"conditions": [test]}}})


def banning_in_cel(image):
    return policy("ValidatingPolicy", validations=checks(f"object.spec.containers[0].image != '{image}'"))


@pytest.fixture
def push(signed, tmp_path):
    """Push documents, and give the URL with its digest."""

    def push(name, *bodies, flags=()):
        file = write(tmp_path / "pushed" / "policies.yaml", *bodies)
        done = ostiary(
            "push", file.parent, f"oci://{signed.host}/{name}", "--insecure-registry=127.0.0.1:*", *flags
        )
        assert done.code == 0, done.err
        return done.out.strip()

    return push


@pytest.fixture
def apply(tmp_path):
    def apply(url, image, *flags):
        subject = write(tmp_path / "pod.yaml", pod_of(image))
        return ostiary("apply", "-r", subject, url, "--insecure-registry=127.0.0.1:*", *flags)

    return apply


def sign(signed, url, form="tags"):
    signed.digests[form, "policies"] = url.partition("@")[2]
    signed.sign(form, "policies")


def kyverno(signed, *words):
    environment = {"KYVERNO_EXPERIMENTAL": "true", "HOME": str(signed.folder), "PATH": os.defpath}
    done = subprocess.run(
        [program("kyverno"), "oci", *words], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("form", ["layers", "bundle"])
def test_a_digest_keeps_its_policies_when_the_tag_moves(push, apply, form):
    first = push(f"{form}:v1", banning_in_cel("old"), flags=[f"--format={form}"])
    assert push(f"{form}:v1", banning_in_cel("old"), flags=[f"--format={form}"]) == first
    second = push(f"{form}:v1", banning_in_cel("new"), flags=[f"--format={form}"])
    assert [apply(first, image).code for image in ("old", "new")] == [1, 0]
    by_tag = apply(first.partition("@")[0], "old")
    assert (by_tag.code, f"Pulled {second}" in by_tag.err) == (0, True)


def test_kyverno_pulls_what_ostiary_pushes(signed, push, tmp_path):
    push("to-kyverno:v1", banning("old"), flags=["--tests"])
    kyverno(signed, "pull", tmp_path / "pulled", "-i", f"{signed.host}/to-kyverno:v1")
    (pulled,) = read_documents([tmp_path / "pulled"])
    assert pulled.body["spec"]["rules"][0]["validate"] == banning("old")["spec"]["rules"][0]["validate"]


def test_ostiary_runs_what_kyverno_pushes(signed, apply, tmp_path):
    kyverno(
        signed,
        "push",
        write(tmp_path / "policy.yaml", banning("old")),
        "-i",
        f"{signed.host}/from-kyverno:v1",
    )
    runs = [apply(f"oci://{signed.host}/from-kyverno:v1", image) for image in ("old", "new")]
    assert [each.code for each in runs] == [1, 0], runs
    assert "banned" in runs[0].out


def test_a_bundles_index_describes_its_files(signed, push):
    push("indexed:v1", banning_in_cel("old"), flags=["--format=bundle"])
    manifest = signed.registry.manifest("indexed", "v1")
    config, layer = (
        signed.registry.get("indexed", f"blobs/{each['digest']}")
        for each in (manifest["config"], *manifest["layers"])
    )
    (entry,) = json.loads(config)["resources"]
    with tarfile.open(fileobj=io.BytesIO(layer)) as archive:
        assert (
            entry["digest"]
            == f"sha256:{hashlib.sha256(archive.extractfile(entry['path']).read()).hexdigest()}"
        )
    assert json.loads(config)["sets"] == [{"name": entry["set"], "type": "policies"}]


def test_push_logs_in_and_leaves_other_objects_behind(signed, tmp_path):
    tls = Authority().write(tmp_path / "tls")
    file = write(
        tmp_path / "all.yaml", banning("old"), resource("Secret", "key", stringData={"a": "hunter2"})
    )
    with Registry(signed.folder, tls) as private:
        words = "push", file, "-i", f"{private.host}/private:v1", f"--registry-ca={tls / 'ca.crt'}"
        assert "needs credentials" in ostiary(*words).err
        (tmp_path / "config.json").write_text(docker_config(private.host))
        done = ostiary(*words, f"--registry-config={tmp_path / 'config.json'}")
    assert (done.code, "left out of the policies: 1 Secret" in done.err) == (0, True)
    assert len(signed.registry.manifest("private", "v1")["layers"]) == 1


@pytest.mark.parametrize(
    ("bodies", "flags", "problem"),
    [
        pytest.param([banning("a"), banning("b")], [], "is also defined", id="twice"),
        pytest.param([policy("ValidatingPolicy", validations=checks("1 +"))], [], "expression", id="broken"),
        pytest.param([pod_of("a")], [], "there is no policy", id="none"),
        pytest.param([banning("a")], ["--format=bundle"], "--format=layers", id="classic in a bundle"),
    ],
)
def test_push_refuses_what_could_not_be_served(signed, tmp_path, bodies, flags, problem):
    done = ostiary("push", write(tmp_path / "it.yaml", *bodies), f"oci://{signed.dead_host}/it:v1", *flags)
    assert (done.code, problem in done.err) == (1, True), done.err


def test_a_signature_is_demanded_when_a_key_is_given(signed, push, apply):
    def keyed(name):
        return f"--policy-key={signed.folder / name}", "--policy-ignore-tlog"

    url = push("bundles:policies", banning("old"))
    assert "is not verified: no signatures found" in apply(url, "new", *keyed("cosign.pub")).err
    sign(signed, url, "bundles")
    assert apply(url, "new", *keyed("cosign.pub")).code == 0
    assert "invalid signature" in apply(url, "new", *keyed("other.pub")).err
    assert "transparency log" in apply(url, "new", keyed("cosign.pub")[0]).err
    assert apply(url, "new", "--policy-key=").code == 2


def test_a_keyless_signature_must_be_the_identitys(signed, push, apply):
    url = push("tags:keyless-policies", banning("by identity"))
    sign(signed, url)
    signed.attest("tags", "policies")
    signed.certify("tags", "policies", signed.sigstore.issue(signed.private_key), logged=True)
    flags = f"--trust-root={signed.folder / 'root.json'}", f"--policy-issuer={ISSUER}"
    assert apply(url, "new", *flags, f"--policy-identity={SUBJECT}").code == 0
    assert "subject mismatch" in apply(url, "new", *flags, "--policy-identity=someone").err


def archive_of(name, kind=tarfile.REGTYPE):
    packed, entry = io.BytesIO(), tarfile.TarInfo(name)
    entry.type, entry.linkname = kind, "elsewhere.yaml"
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        archive.addfile(entry)
    return packed.getvalue()


@pytest.mark.parametrize(
    ("content", "kind", "problem"),
    [
        pytest.param(archive_of("../up.yaml"), BUNDLE, "outside it", id="a path upward"),
        pytest.param(archive_of("link.yaml", tarfile.SYMTYPE), BUNDLE, "a link", id="a link"),
        pytest.param(gzip.compress(bytes(1 << 20)) * 101, BUNDLE, "decompresses to over", id="too much"),
        pytest.param(b"plain", BUNDLE, "unusable archive", id="no archive"),
        pytest.param(
            b"plain", "application/vnd.oci.image.layer.v1.tar", "has a layer of the type", id="an image"
        ),
    ],
)
def test_a_malformed_artifact_is_refused(signed, apply, content, kind, problem):
    layer = signed.registry.put_blob("malformed", content, kind)
    manifest = {"schemaVersion": 2, "mediaType": MANIFEST, "config": layer, "layers": [layer]}
    signed.registry.put_manifest("malformed", manifest, "v1")
    done = apply(f"oci://{signed.host}/malformed:v1", "new")
    assert (done.code, problem in done.err) == (1, True), done.err


def test_suites_run_in_an_artifact_and_against_one(signed, push, tmp_path):
    def suite(folder, policies):
        row = {"policy": "p", "rule": "r", "kind": "Pod", "resources": ["it"], "result": "fail"}
        files = {"policies": [policies], "resources": ["pod.yaml"], "results": [row]}
        write(folder / "pod.yaml", pod_of("old"))
        return write(
            folder / "kyverno-test.yaml", resource("Test", "it", "", "cli.kyverno.io/v1alpha1", **files)
        )

    insecure = f"--insecure-registry={signed.host}"
    suite(tmp_path / "pushed" / ".kyverno-test", "../policies.yaml")
    for image, code in (("old", 0), ("new", 1)):
        url = push("tested:v1", banning(image), flags=["--tests"])
        assert ostiary("test", url, insecure, "--require-tests").code == code
        outside = suite(tmp_path / "outside", url)
        assert ostiary("test", outside, "--registry", insecure).code == code
    assert "add --registry" in ostiary("test", outside).out


def test_plan_compares_two_artifacts(signed, push, tmp_path):
    old, new = push("planned:v1", banning("old")), push("planned:v2", banning("new"))
    flags = "-r", write(tmp_path / "pod.yaml", pod_of("new")), f"--insecure-registry={signed.host}"
    done = ostiary("plan", new, "--from", old, *flags)
    assert (done.code, "banned" in done.out) == (1, True), done
    assert ostiary("plan", old, "--from", new, *flags).code == 0


def test_a_gateway_follows_a_signed_tag_and_keeps_the_last_good_set(signed, push):
    def denied():
        return [each for each in ("v1", "v2") if not gateway.validate(review_of(pod_of(each)))["allowed"]]

    def wait_for_failure(problem):
        event = "policies not reloaded; the last good set keeps serving"
        wait_for(lambda: any(problem in each["error"] for each in gateway.events(event)), problem)

    sign(signed, push("tags:served-policies", banning("v1")))
    registry = Registry(signed.folder)
    flags = f"--policy-key={signed.folder / 'cosign.pub'}", "--policy-ignore-tlog", "--policy-interval=200ms"
    words = (
        f"oci://{registry.host}/tags:served-policies",
        "--workers=1",
        f"--insecure-registry={registry.host}",
    )
    with registry, serving(*words, *flags) as gateway:
        assert denied() == ["v1"]
        second = push("tags:served-policies", banning("v2"))
        wait_for_failure("is not verified")
        assert denied() == ["v1"]
        sign(signed, second)
        wait_for(lambda: denied() == ["v2"], "the signed set")
        registry.__exit__()
        wait_for_failure("cannot reach")
        assert (denied(), gateway.metric("ostiary_policy_load_failing")) == (["v2"], 1)
        with registry:
            wait_for(lambda: not gateway.metric("ostiary_policy_load_failing"), "the alert to end")


def test_a_gateway_does_not_start_without_its_policies(signed):
    command = Command("serve", f"oci://{signed.dead_host}/it:v1", "--port=0", "--metrics-port=0")
    assert command.process.wait(60) == 1
    command.stop()
    assert f"oci://{signed.dead_host}/it:v1: cannot reach" in "".join(command.log)
