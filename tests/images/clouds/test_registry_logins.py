"""Logins by a cloud's workload identity and by Docker's helpers, through a real gateway."""

import json
import os

import pytest

from ostiary.facts.images import ImageFacts
from ostiary.images.clouds.helpers import helpers_for, provider_of
from ostiary.images.logins import Login
from ostiary.images.settings import ImageSettings
from ostiary.model.image_demand import PROVIDERS
from ostiary.model.lookups import ImageData, LookupFailed, Question
from tests.images.clouds.conftest import GOOGLE_TOKEN
from tests.images.test_registry_client import describe
from tests.support.cel_policies import resource
from tests.support.clouds import registry_site
from tests.support.command import write
from tests.support.gateway import review_of, serving
from tests.support.signed_images import pod_of

ECR = "123456789012.dkr.ecr.eu-west-1.amazonaws.com"
GAR, ACR, GHCR = "europe-docker.pkg.dev", "shop.azurecr.io", "ghcr.io"
HELPED, STORED = "helped.test", "stored.test"
BUCKET = "123456789012.dkr.ecr.s3.amazonaws.com"
LOGINS = {
    ECR: Login("AWS", "123456789012-auth-token"),  # moto's
    GAR: Login("oauth2accesstoken", GOOGLE_TOKEN),
    ACR: Login("00000000-0000-0000-0000-000000000000", "refresh"),
    GHCR: Login("unset", "ghp_token"),
    HELPED: Login("helped", HELPED),
    STORED: Login("stored", STORED),
}


def helper_program(folder, name, script):
    file = folder / f"docker-credential-{name}"
    file.write_text(f"#!/bin/sh\n{script}\n")
    file.chmod(0o755)


@pytest.fixture(scope="module")
def sites(internet, signed):
    def acr(call):
        if call.path != "/oauth2/exchange":
            return registry(call)
        token = "https://containerregistry.azure.net/.default"
        assert call.fields == {"grant_type": "access_token", "service": ACR, "access_token": token}
        return 200, {"refresh_token": "refresh"}

    for host, login in LOGINS.items():
        realm = None if host == ECR else f"https://{host}/token"
        internet.sites[host] = registry_site(signed.registry, login.basic, realm)
    registry, internet.sites[ACR] = internet.sites[ACR], acr
    internet.sites[BUCKET] = registry_site(signed.registry, LOGINS[ECR].basic)


@pytest.fixture(scope="module")
def gateway(internet, sites, signed, aws_identity, google_identity, azure_identity, tmp_path_factory):
    """A classic rule and a CEL policy name a provider each, and the flag names the other two."""
    folder = tmp_path_factory.mktemp("logins")
    for name in ("helped", "stored"):
        found = f"""printf '{{"Username": "{name}", "Secret": "%s"}}' "$host\""""
        helper_program(
            folder, name, f'host=$(cat); case "$1 $host" in "get "*.test) {found};; *) exit 1;; esac'
        )
    config = folder / "config.json"
    config.write_text(json.dumps({"credsStore": "stored", "credHelpers": {f"https://{HELPED}": "helped"}}))
    amazon = {"imageRegistryCredentials": {"providers": ["default", "amazon"]}}
    classic = signed.classic(
        imageReferences=["*amazonaws.com/*", "*.test/*", f"{GHCR}/*", f"{ACR}/*"], **amazon
    )
    cel = signed.cel(matchImageReferences=[{"glob": f"{GAR}/*"}], credentials={"providers": ["google"]})
    tenants = resource(
        "Policy", "own", "team", "kyverno.io/v1", spec=signed.classic(imageReferences=["*"], **amazon)["spec"]
    )
    flags = "--registry-provider=azure", "--registry-provider=github", f"--registry-ca={internet.ca_file}"
    environment = os.environ | aws_identity | google_identity | azure_identity
    environment |= {"GITHUB_TOKEN": "ghp_token\n", "PATH": f"{folder}:{os.defpath}"}
    policies = write(folder / "policies.yaml", classic, cel, tenants)
    with serving(policies, "--workers=1", f"--registry-config={config}", *flags, env=environment) as gateway:
        yield gateway


def review(gateway, signed, host, tag, namespace="default"):
    subject = pod_of(f"{host}/tags@{signed.digests['tags', tag]}")
    subject["metadata"]["namespace"] = namespace
    return gateway.admit("/validate?timeout=30s", review_of(subject))


@pytest.mark.parametrize("host", LOGINS)
def test_a_signed_image_passes_and_an_unsigned_one_is_denied(gateway, signed, host):
    response = review(gateway, signed, host, "signed")
    assert response["allowed"], (response, gateway.log)
    response = review(gateway, signed, host, "unsigned")
    assert not response["allowed"]
    assert ("Policy rule failed" if host == GAR else "no signatures found") in response["status"]["message"]


@pytest.mark.parametrize("host", [ECR, ACR, STORED])
def test_a_tenant_gets_no_cloud_identity_even_from_the_cache(gateway, internet, signed, host):
    assert review(gateway, signed, host, "signed")["allowed"]
    before = len(internet.calls_to(host))
    response = review(gateway, signed, host, "signed", namespace="team")
    assert not response["allowed"]
    assert "providers count only in a cluster-wide policy" in response["status"]["message"]
    assert {call.headers["Authorization"] for call in internet.calls_to(host)[before:]} == {None}


def test_a_host_that_only_looks_like_a_clouds_registry_gets_no_token(gateway, internet, signed):
    assert review(gateway, signed, ECR, "signed")["allowed"]
    assert not review(gateway, signed, BUCKET, "signed")["allowed"]
    assert {call.headers["Authorization"] for call in internet.calls_to(BUCKET)} == {None}


@pytest.mark.parametrize(
    ("provider", "hosts"),
    [
        ("amazon", f"{ECR} 123456789012.dkr.ecr-fips.us-gov-west-1.amazonaws.com"),
        ("amazon", "123456789012.dkr-ecr.us-east-1.on.aws 123456789012.dkr.ecr.cn-north-1.amazonaws.com.cn"),
        ("google", f"gcr.io eu.gcr.io {GAR} us-central1-docker.pkg.dev"),
        ("azure", f"{ACR} shop-a1b2c3.azurecr.io shop.westeurope.geo.azurecr.io"),
        (
            "",
            f"{BUCKET} 123456789012.dkr.ecr.s3-us-west-2.amazonaws.com {ECR}.test {ECR}.cn {ECR}:8443 x{ECR}",
        ),
        ("", "notgcr.io gcr.io.test gcr.io:444 docker.pkg.dev.test sites.google.com gcrxio"),
        ("", "shop.azurecr.io.test shopazurecr.io shop.azurecr.cn azurecr.io ghcr.io.test a.ghcr.io"),
    ],
)
def test_a_clouds_hosts_are_matched_whole(provider, hosts):
    assert {host: provider_of(host) for host in hosts.split()} == dict.fromkeys(hosts.split(), provider)


def test_a_clouds_own_program_as_the_store_is_asked_only_about_that_cloud():
    config = json.dumps({"credsStore": "gcloud"})
    assert list(map(str, helpers_for(GAR, (), config))) == ["docker-credential-gcloud"]
    assert helpers_for("gcr.io.test", PROVIDERS, config) == ()


@pytest.mark.parametrize("fault", ["another realm", "no TLS"])
async def test_a_cloud_login_goes_only_to_the_registry_over_tls(internet, signed, monkeypatch, fault):
    monkeypatch.setenv("GITHUB_TOKEN", "ghp_token")
    realm = "https://tokens.test/token" if fault == "another realm" else f"https://{GHCR}/token"
    site = registry_site(signed.registry, LOGINS[GHCR].basic, realm)
    for host in (GHCR, "tokens.test"):
        monkeypatch.setitem(internet.sites, host, site)
    before = len(internet.calls)
    settings = {
        "authorities": internet.authority.pem,
        "helper_hosts": ("tokens.test",),
        "providers": ("github",),
    }
    with pytest.raises(LookupFailed, match="only at the registry itself"):
        await describe(f"{GHCR}/tags:signed", insecure=fault == "no TLS", **settings)
    assert {call.headers["Authorization"] for call in internet.calls[before:]} == {None}


async def test_a_registry_of_a_cloud_names_the_flag_that_it_needs(internet, sites):
    with pytest.raises(LookupFailed, match="--registry-provider=amazon"):
        await describe(f"{ECR}/tags:signed", authorities=internet.authority.pem)


@pytest.mark.parametrize(
    ("script", "problem"),
    [
        pytest.param(None, "not on the PATH", id="absent"),
        pytest.param("echo hunter2; exit 3", "ended with status 3", id="failing"),
        pytest.param("echo hunter2", "no login in JSON", id="garbled"),
        pytest.param("echo credentials not found in native keychain; exit 1", "has no login", id="empty"),
    ],
)
async def test_a_helper_in_trouble_is_named_and_spoils_no_public_image(
    internet, sites, signed, tmp_path, monkeypatch, script, problem
):
    def public(call):
        if call.path == "/token":
            return 200, {"token": "granted"}
        return registry_site(signed.registry, "anyone", "https://public.test/token")(call)

    internet.sites["public.test"] = public
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.defpath}")
    if script:
        helper_program(tmp_path, "broken", script)
    settings = {"authorities": internet.authority.pem, "docker_config": '{"credsStore": "broken"}'}
    assert await describe("public.test/tags:signed", **settings)
    with pytest.raises(LookupFailed, match=f"docker-credential-broken.*{problem}") as refusal:
        await describe(f"{STORED}/tags:signed", **settings)
    assert "hunter2" not in str(refusal.value)


async def test_a_helper_is_asked_once_for_many_images(internet, sites, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.defpath}")
    reply = json.dumps({"Username": "stored", "Secret": STORED})
    helper_program(tmp_path, "counted", f"echo >> {tmp_path}/runs; echo '{reply}'")
    settings = ImageSettings(authorities=internet.authority.pem, docker_config='{"credsStore": "counted"}')
    async with ImageFacts(settings) as images:
        for name in ("tags", "bundles"):
            assert await images.fetch(Question(ImageData(f"{STORED}/{name}:signed")))
    assert (tmp_path / "runs").read_text() == "\n"


async def test_a_pull_secret_runs_no_program(internet, sites, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.defpath}")
    helper_program(tmp_path, "named", f"touch {tmp_path}/ran")
    secret = resource(
        "Secret", "pull", "ostiary", stringData={".dockerconfigjson": '{"credsStore": "named"}'}
    )
    with pytest.raises(LookupFailed, match="needs credentials"):
        await describe(f"{STORED}/tags:signed", secret, secrets=("pull",), authorities=internet.authority.pem)
    assert not (tmp_path / "ran").exists()
