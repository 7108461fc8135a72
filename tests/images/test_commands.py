"""Images in `ostiary serve`, `apply` and `test`."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.cel_policies import checks, policy, resource
from tests.support.classic_policies import classic, condition
from tests.support.command import ostiary, write
from tests.support.gateway import patch_of, review_of, serving, wait_for
from tests.support.signed_images import NO_LOG, pod_of


@pytest.fixture(scope="module")
def policies(tmp_path_factory):
    return tmp_path_factory.mktemp("policies") / "policy.yaml"


def with_key(signed, key):
    secret = resource("Secret", "key", "ostiary", stringData={"cosign.pub": key})
    return signed.classic({"keys": {"secret": {"name": "key"}} | NO_LOG}), secret


@pytest.fixture(scope="module")
def gateway(signed, policies):
    write(policies, *with_key(signed, signed.key))
    with serving(policies, "--workers=1", f"--insecure-registry={signed.host}") as gateway:
        yield gateway


def allows(gateway, image):
    return gateway.validate(review_of(pod_of(image)))["allowed"]


def test_concurrent_pods_cause_one_verification(signed, gateway):
    image = signed.pinned("tags", "certified")
    signature = f"{signed.digests['tags', 'certified'].replace(':', '-')}.sig"
    before = signed.registry.requests_for(signature)
    with ThreadPoolExecutor(20) as pool:
        assert all(pool.map(lambda _: allows(gateway, image), range(60)))
    assert signed.registry.requests_for(signature) - before == 1


def test_a_moved_tag_is_seen_at_once(signed, gateway):
    image = signed.image("tags", "served")
    for target in ("signed", "unsigned"):
        signed.registry.retag("tags", target, "served")
        (patch,) = patch_of(gateway.mutate(review_of(pod_of(image))))
        assert patch["value"] == f"{image}@{signed.digests['tags', target]}"
        assert allows(gateway, patch["value"]) == (target == "signed")


def test_a_failure_is_soon_forgotten(signed, gateway):
    signed.push("tags", "late")
    assert not allows(gateway, signed.pinned("tags", "late"))
    signed.sign("tags", "late")
    wait_for(lambda: allows(gateway, signed.pinned("tags", "late")), "the new signature to count")


def test_a_changed_key_finds_no_old_verdict(signed, gateway, policies):
    image = signed.pinned("tags", "signed")
    assert allows(gateway, image)
    write(policies, *with_key(signed, signed.other_key))
    gateway.wait_for_event("policies loaded", 2)
    assert not allows(gateway, image)


@pytest.mark.parametrize("kind", ["classic", "cel"])
def test_apply_asks_the_registry_only_when_told(signed, tmp_path, kind):
    def apply(tag, *flags):
        subject = write(tmp_path / "pod.yaml", pod_of(signed.image("bundles", tag)))
        return ostiary(
            "apply", write(tmp_path / "policy.yaml", getattr(signed, kind)()), "-r", subject, *flags
        )

    flags = "--registry", f"--insecure-registry={signed.host}"
    assert [apply(tag, *flags).code for tag in ("signed", "unsigned")] == [0, 1]
    before = signed.registry.requests_for("/v2/")
    assert apply("signed").code == 1
    assert signed.registry.requests_for("/v2/") == before


def test_a_suite_reads_image_data_from_the_registry(signed, tmp_path):
    entry = {
        "reference": "{{ request.object.spec.containers[0].image }}",
        "jmesPath": "configData.config.User",
    }
    deny = {"conditions": [condition("{{ user }}", "Equals", "65532")]}
    bodies = (
        classic({"context": [{"name": "user", "imageRegistry": entry}], "validate": {"deny": deny}}),
        policy(
            "ValidatingPolicy",
            validations=checks("image.GetMetadata(object.spec.containers[0].image).config.os == 'linux'"),
        ),
    )
    write(tmp_path / "policies.yaml", *bodies)
    write(tmp_path / "pod.yaml", pod_of(signed.image("tags", "signed")))
    row = {"kind": "Pod", "resources": ["it"]}
    results = [
        row | {"policy": "p", "rule": "r", "result": "fail"},
        row | {"policy": "rule", "isValidatingPolicy": True, "result": "pass"},
    ]
    files = {"policies": ["policies.yaml"], "resources": ["pod.yaml"], "results": results}
    write(tmp_path / "kyverno-test.yaml", resource("Test", "it", "", "cli.kyverno.io/v1alpha1", **files))
    done = ostiary("test", tmp_path, "--strict", "--registry", f"--insecure-registry={signed.host}")
    assert done.code == 0, done.out


@pytest.mark.parametrize(
    ("flag", "problem"),
    [("--trust-root", "trusted_root.json"), ("--registry-ca", "PEM"), ("--registry-config", "config.json")],
)
def test_a_wrong_file_is_named(tmp_path, flag, problem):
    (tmp_path / "empty").touch()
    done = ostiary("test", tmp_path, "--registry", flag, tmp_path / "empty")
    assert done.code == 1
    assert str(tmp_path / "empty") in done.err
    assert problem in done.err
