"""Reads the parts of an attestor that Kyverno's two APIs spell alike."""

import re

from ostiary.documents.fields import Field
from ostiary.lang.regex import compile_regex
from ostiary.model.errors import EvalError
from ostiary.model.image_demand import EXTENSIONS, PEM, PROVIDERS, SECRET_URL, RegistryAccess
from ostiary.model.kms_urls import parse_kms_url


def read_access(field: Field) -> RegistryAccess:
    field.only("allowInsecureRegistry", "providers", "secrets")
    named = (each.required().choice(PROVIDERS) for each in field["providers"])
    providers = tuple(each for each in named if each != "default")  # Docker's config always counts.
    return RegistryAccess(field["secrets"].texts(), field["allowInsecureRegistry"].flag(), providers)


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
    """A key in PEM, the `k8s://namespace/name` of a Secret, or a key service's URL."""
    text = field.text().strip()
    if text.startswith(SECRET_URL):
        return text
    if not re.match(r"[a-z0-9]+://", text):
        return read_pem(field, "PUBLIC KEY")
    try:
        if "{{" not in text:
            parse_kms_url(text)
    except EvalError as error:
        raise field.error(str(error)) from None
    return text
