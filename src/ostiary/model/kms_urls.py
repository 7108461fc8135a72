"""The URLs by which cosign names a key in a key service."""

import re

from ostiary.model.errors import EvalError

_NAME = r"\w[\w.-]*"
# By scheme: how to write the rest, and what it must match.
_FORMS = {
    "awskms": (
        "[ENDPOINT]/ID, [ENDPOINT]/alias/NAME or [ENDPOINT]/ARN",
        r"(?P<endpoint>[\w.-]*(?::\d+)?)/(?P<key>"
        r"arn:aws[a-z-]*:kms:(?P<region>[a-z0-9-]+):\d{12}:(?:key|alias)/[\w/-]+|alias/[\w/-]+|[\w-]+)",
    ),
    "gcpkms": (
        "projects/PROJECT/locations/LOCATION/keyRings/RING/cryptoKeys/KEY[/cryptoKeyVersions/NUMBER]",
        rf"(?P<key>projects/\w[\w.:-]*/locations/{_NAME}/keyRings/[\w-]+/cryptoKeys/[\w-]+)"
        r"(?:/(?:cryptoKeyVersions|versions)/(?P<version>\d+))?",
    ),
    "azurekms": (
        "VAULT.vault.azure.net/KEY[/VERSION]",
        r"(?P<host>[\w-]+\.(?:vault|managedhsm)\.(?:azure\.net|azure\.cn|usgovcloudapi\.net))"
        r"/(?P<key>[\w-]+)(?:/(?P<version>\w*))?",
    ),
    "hashivault": ("KEY", rf"(?P<key>{_NAME})"),
}
_SCHEMES = tuple(f"{scheme}://" for scheme in _FORMS)


def is_kms_url(text: str) -> bool:
    return text.startswith(_SCHEMES)


def parse_kms_url(url: str) -> tuple[str, dict[str, str]]:
    """The scheme, and the named parts of the rest. A part that is left out is empty."""
    scheme, _, rest = url.partition("://")
    if scheme not in _FORMS:
        raise EvalError(f"{scheme}:// is no key service; use {', '.join(_SCHEMES)} or k8s://")
    form, pattern = _FORMS[scheme]
    found = re.fullmatch(pattern, rest, re.ASCII)
    if found is None:
        raise EvalError(f"the key's URL must be written like {scheme}://{form}")
    return scheme, found.groupdict("")
