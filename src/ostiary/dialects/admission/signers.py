"""Reads the parts of an attestor that Kyverno's two APIs spell alike."""

import re

from ostiary.documents.fields import Field
from ostiary.lang.regex import compile_regex
from ostiary.model.errors import EvalError
from ostiary.model.image_demand import EXTENSIONS, PEM, SECRET_URL, RegistryAccess

NOTARY = "Notary signatures are not supported; sign with cosign"
KMS = "KMS keys are not supported; export the key with `cosign public-key` and give it in PEM"


def read_access(field: Field) -> RegistryAccess:
    field.only("allowInsecureRegistry", "providers", "secrets")
    for provider in field["providers"]:
        if provider.text() != "default":
            raise provider.error(f'the credential provider "{provider.value}" is not supported; use secrets')
    return RegistryAccess(field["secrets"].texts(), field["allowInsecureRegistry"].flag())


def read_extensions(field: Field) -> tuple[tuple[str, str], ...]:
    for name in field.mapping():
        if name not in EXTENSIONS.values():
            Field(field.document, field[name].path, name).choice(EXTENSIONS)
    return tuple(field.text_map().items())


def read_pattern(field: Field) -> str:
    try:
        if field.text() and "{{" not in field.text():
            compile_regex(field.text())
    except EvalError as error:
        raise field.error(str(error)) from None
    return field.text()


def read_pem(field: Field, label: str) -> str:
    """Only the outline is checked here, since the libraries that read PEM are slow to import."""
    text = field.text()
    if text and "{{" not in text and not any(found[1].endswith(label) for found in PEM.finditer(text)):
        raise field.error(f"must be in PEM, from -----BEGIN {label}----- to -----END {label}-----")
    return text


def read_key(field: Field) -> str:
    """A key in PEM, or the `k8s://namespace/name` of a Secret."""
    text = field.text().strip()
    if text.startswith(SECRET_URL):
        return text
    if re.match(r"[a-z0-9]+://", text):
        raise field.error(KMS)
    return read_pem(field, "PUBLIC KEY")
