"""Decides which helpers may be asked for a registry's login.

Whoever writes a Pod picks the host, so a cloud's names are matched whole. A looser test would take
`123456789012.dkr.ecr.s3.amazonaws.com`, which is a bucket that anyone can make.
"""

import os
import re
from functools import lru_cache

import orjson
from msgspec import Struct

from ostiary.images.logins import canonical_host
from ostiary.model.values import dig

AWS_REGION = r"[a-z]{2,4}(?:-[a-z]+)+-\d"
ECR_HOST = (
    rf"\d{{12}}\.dkr[.-]ecr(?P<fips>-fips)?\.(?P<region>(?P<china>(?=cn-))?{AWS_REGION})\."
    r"(?(china)(?:amazonaws\.com\.cn|on\.amazonwebservices\.com\.cn)|(?:amazonaws\.com|on\.aws))"
)
_HOSTS = {
    "amazon": ECR_HOST,
    "google": r"(?:[a-z0-9-]+\.)?gcr\.io|[a-z0-9-]+-docker\.pkg\.dev",
    "azure": r"[a-z0-9-]+(?:\.[a-z0-9]+\.geo)?\.azurecr\.(?P<cloud>io|cn|us)",
    "github": r"ghcr\.io",
}
_AZURE_CLOUDS = {"chinacloudapi.cn": "cn", "microsoftonline.cn": "cn", "microsoftonline.us": "us"}
# As a `credsStore` these would be asked about every host, and some answer for any.
_CLOUD_PROGRAMS = {"ecr-login": "amazon", "gcr": "google", "gcloud": "google", "acr-env": "azure"}


class LoginHelper(Struct, frozen=True):
    """A provider that a policy or a flag names, or else the program `docker-credential-NAME`."""

    name: str
    is_program: bool = False

    def __str__(self) -> str:
        return f"docker-credential-{self.name}" if self.is_program else f"the provider {self.name}"

    @property
    def is_of_a_cloud(self) -> bool:
        return not self.is_program or self.name in _CLOUD_PROGRAMS


@lru_cache(maxsize=256)
def helpers_for(host: str, providers: tuple[str, ...], docker_config: str) -> tuple[LoginHelper, ...]:
    """`docker_config` must be the installation's own, since it names programs to run."""
    program, provider = _program_for(host, docker_config), provider_of(host)
    programs = [LoginHelper(program, is_program=True)] if program else []
    return (*programs, *([LoginHelper(provider)] if provider in providers else []))


def provider_of(host: str) -> str:
    """The provider whose registry this is, if any."""
    for provider, pattern in _HOSTS.items():
        if found := re.fullmatch(pattern, host, re.ASCII):
            return provider if provider != "azure" or found["cloud"] == _azure_cloud() else ""
    return ""


def _azure_cloud() -> str:
    """Azure's national clouds have other operators, who get no token of the public one."""
    authority = os.environ.get("AZURE_AUTHORITY_HOST", "").rstrip("/")
    return next((cloud for domain, cloud in _AZURE_CLOUDS.items() if authority.endswith(domain)), "io")


def _program_for(host: str, docker_config: str) -> str:
    try:
        config = orjson.loads(docker_config)
    except ValueError:
        return ""
    by_place = dig(config, "credHelpers")
    for place, name in by_place.items() if isinstance(by_place, dict) else ():
        if place and canonical_host(place.rpartition("://")[2].partition("/")[0]) == host:
            return str(name or "")
    store = str(dig(config, "credsStore") or "")
    return "" if store in _CLOUD_PROGRAMS and _CLOUD_PROGRAMS[store] != provider_of(host) else store
