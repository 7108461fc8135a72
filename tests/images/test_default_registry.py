"""A default registry other than docker.io, wherever an image name is read."""

import pytest

from ostiary.model.image_reference import DOCKER_IO, set_default_registry
from tests.support.cel_policies import checks, policy
from tests.support.classic_policies import classic, condition, status
from tests.support.command import ostiary, write
from tests.support.gateway import patch_of, review_of, serving
from tests.support.signed_images import pod_of

CORP = "registry.corp.test"
FIRST = "request.object.spec.containers[0].image"


@pytest.fixture(autouse=True)
def restored():
    yield
    set_default_registry(DOCKER_IO)


def denying_unless(variable, value):
    return classic(
        {"validate": {"deny": {"conditions": [condition(f"{{{{ {variable} }}}}", "NotEquals", value)]}}}
    )


READERS = {
    "the images variable": denying_unless("images.containers.c0.registry", CORP),
    "image_normalize": denying_unless(f"image_normalize({FIRST})", f"{CORP}/app:v1"),
    "image()": policy(
        "ValidatingPolicy",
        validations=checks(f"image(object.spec.containers[0].image).registry() == '{CORP}'"),
    ),
}


@pytest.mark.parametrize("reader", READERS)
def test_only_a_name_without_a_registry_gets_the_default(tmp_path, reader):
    def code(image, *flags):
        rule, subject = (
            write(tmp_path / "rule.yaml", READERS[reader]),
            write(tmp_path / "pod.yaml", pod_of(image)),
        )
        return ostiary("apply", rule, "-r", subject, *flags).code

    flag = f"--default-registry={CORP}"
    assert [code("app:v1"), code("app:v1", flag), code("docker.io/app:v1", flag), code("app:v1")] == [
        1,
        0,
        1,
        1,
    ]


def test_migrate_writes_the_default_registry_into_the_new_policy(tmp_path):
    old = write(tmp_path / "old.yaml", READERS["the images variable"])
    done = ostiary("migrate", old, f"--default-registry={CORP}")
    assert "docker.io" not in done.out
    (tmp_path / "new.yaml").write_text(done.out)
    for image, code in (("app:v1", 0), ("docker.io/app:v1", 1)):
        assert (
            ostiary("apply", tmp_path / "new.yaml", "-r", write(tmp_path / "pod.yaml", pod_of(image))).code
            == code
        )


@pytest.mark.parametrize(
    ("variable", "shown", "hidden"),
    [
        ("images.containers.c0.registry || 'none'", "docker.io", "none"),
        ("images.containers.c0.reference", "docker.io/app:v1", "app:v1"),
        ("images.containers.c0.referenceWithTag", "docker.io/app:v1", "app:v1"),
        (f"image_normalize({FIRST})", "docker.io/app:v1", "app:v1"),
    ],
)
def test_a_hidden_default_registry_is_left_out_of_a_short_name(variable, shown, hidden):
    for is_hidden, short in ((False, shown), (True, hidden)):
        set_default_registry(DOCKER_IO, hidden=is_hidden)
        for image, value in (("app:v1", short), ("docker.io/app:v1", shown)):
            (rule,) = denying_unless(variable, value)["spec"]["rules"]
            assert status(rule, pod_of(image)) == "pass"


@pytest.mark.parametrize("pattern", ["tags:*", "127.0.0.1:*/tags*"])
def test_a_hidden_default_registry_is_not_pinned_and_lets_nothing_past(signed, admit, pattern):
    set_default_registry(signed.host, hidden=True)
    body = signed.classic(imageReferences=[pattern])
    found = admit(body, pod_of("tags:signed"))
    pinned = f"tags:signed@{signed.digests['tags', 'signed']}"
    assert (found.status, found.object["spec"]["containers"][0]["image"]) == ("pass", pinned)
    assert admit(body, pod_of("tags:unsigned")).status == "fail"


def test_what_is_no_registry_is_refused():
    done = ostiary("apply", "policies", "--default-registry=https://corp.test")
    assert (done.code, "is not a registry" in done.err) == (2, True)


def test_a_gateway_verifies_a_short_name_at_the_default_registry(signed, tmp_path):
    bodies = (
        signed.classic(imageReferences=[f"{signed.host}/tags*"]),
        signed.cel(matchImageReferences=[{"glob": f"{signed.host}/bundles*"}]),
    )
    flags = f"--default-registry={signed.host}", f"--insecure-registry={signed.host}"
    with serving(write(tmp_path / "policies.yaml", *bodies), "--workers=1", *flags) as gateway:
        for form in ("tags", "bundles"):
            for tag in ("signed", "unsigned"):
                (patch,) = patch_of(gateway.mutate(review_of(pod_of(f"{form}:{tag}"))))
                assert patch["value"].endswith(f"{form}:{tag}@{signed.digests[form, tag]}")
                short = pod_of(f"{form}@{signed.digests[form, tag]}")
                assert gateway.validate(review_of(short))["allowed"] == (tag == "signed")
