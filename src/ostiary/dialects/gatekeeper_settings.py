"""Checks Gatekeeper's Config, SyncSets and Providers. They compile to nothing, so no dialect would see a mistake."""

import base64
from contextlib import suppress

from ostiary.documents.document import Document
from ostiary.documents.fields import Field
from ostiary.ir.replication import CONFIG_GROUP, CONFIG_PLACE, PROVIDER_GROUP, SYNC_SET_GROUP

_KINDS = {CONFIG_GROUP: "Config", SYNC_SET_GROUP: "SyncSet", PROVIDER_GROUP: "Provider"}
_PROCESSES = ("*", "audit", "webhook", "mutation-webhook", "sync")


def check_settings(document: Document) -> list[str]:
    """Return warnings, or raise InputError. A document of any other API group passes."""
    if document.group not in _KINDS:
        return []
    root = Field.root(document).only("apiVersion", "kind", "metadata", "spec", "status")
    root["kind"].required().choice((_KINDS[document.group],))
    spec = root["spec"]
    if document.group == SYNC_SET_GROUP:
        _check_kinds(spec.only("gvks")["gvks"].required())
        return []
    if document.group == PROVIDER_GROUP:
        _check_provider(spec.required())
        return []
    spec.only("sync", "match", "validation", "readiness")
    _check_kinds(spec["sync"].only("syncOnly")["syncOnly"])
    for entry in spec["match"]:
        entry.only("processes", "excludedNamespaces")["excludedNamespaces"].texts()
        for process in entry["processes"]:
            process.required().choice(_PROCESSES)
    debugging = (
        spec["validation"].only("traces")["traces"],
        spec["readiness"].only("statsEnabled")["statsEnabled"],
    )
    warnings = [
        f"{field.origin}: has no effect, since it is about Gatekeeper's log"
        for field in debugging
        if field.value
    ]
    if (document.namespace, document.name) != CONFIG_PLACE:
        warnings.append(
            f"{document.origin()}: has no effect; only the Config {'/'.join(CONFIG_PLACE)} counts"
        )
    return warnings


def _check_provider(spec: Field) -> None:
    spec.only("url", "timeout", "caBundle", "insecureTLSSkipVerify")
    if not spec["url"].required().text().startswith(("https://", "http://")):
        raise spec["url"].error("must start with https://")
    if spec["timeout"].integer() < 0:
        raise spec["timeout"].error("must be a number of seconds, and not negative")
    if spec["insecureTLSSkipVerify"].flag() and spec["caBundle"].text():
        raise spec["insecureTLSSkipVerify"].error("cannot be true beside a caBundle; remove one")
    if (bundle := spec["caBundle"].text()) and not _is_pem_in_base64(bundle):
        raise spec["caBundle"].error("must be PEM certificates in base64, as from `base64 < ca.crt`")


def _is_pem_in_base64(text: str) -> bool:
    with suppress(ValueError):
        return "-----BEGIN CERTIFICATE-----" in base64.b64decode(text).decode()
    return False


def _check_kinds(field: Field) -> None:
    for item in field:
        item.only("group", "version", "kind")["group"].text()
        for key in ("version", "kind"):
            item[key].required().text()
