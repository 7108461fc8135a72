"""Gives a new policy its name, and the metadata of the one that it replaces."""

import hashlib
import re

from msgspec import Struct

from ostiary.backends.cel.expressions.scope import Findings
from ostiary.dialects.units import Unit
from ostiary.model.values import JsonObject
from ostiary.tools.migrating.writing.releases import OLDEST_KYVERNO, too_new
from ostiary.tools.migrating.writing.specs import filled

_API_VERSION = "policies.kyverno.io/v1"
_ORIGIN_ANNOTATION = "ostiary.io/migrated-from"
_LEFT_BEHIND = (
    "pod-policies.kyverno.io/autogen-controllers",
    "kubectl.kubernetes.io/last-applied-configuration",
    "policies.kyverno.io/minversion",
    "kyverno.io/kyverno-version",
)
_MAX_NAME_LENGTH = 63


class PolicyDraft(Struct, frozen=True):
    """A policy that has no name yet. `suffix` tells it from the others of its rule."""

    kind: str
    spec: JsonObject
    suffix: str = ""


def document_of(unit: Unit, draft: PolicyDraft, found: Findings, *name: str, rule: str = "") -> JsonObject:
    ref, written = unit.ref, unit.document.body["metadata"]
    kind = "Namespaced" + draft.kind if ref.namespace and not unit.is_exception else draft.kind
    for lacking in too_new(draft.kind, draft.spec):
        found.notes[f"Kyverno {OLDEST_KYVERNO} cannot load it, since its {kind} has no {lacking}"] = True
    annotations = {
        key: value for key, value in (written.get("annotations") or {}).items() if key not in _LEFT_BEHIND
    }
    annotations[_ORIGIN_ANNOTATION] = "/".join(filter(None, (ref.kind, ref.name, rule)))
    metadata = {
        "name": _object_name(ref.name, *name, draft.suffix),
        "namespace": ref.namespace and written.get("namespace"),
        "labels": written.get("labels"),
        "annotations": annotations,
    }
    return {"apiVersion": _API_VERSION, "kind": kind, "metadata": filled(metadata), "spec": draft.spec}


def _object_name(*parts: str) -> str:
    """A valid name that is short enough for a label's value, where reports put it."""
    name = re.sub(r"[^a-z0-9.]+", "-", "-".join(filter(None, parts)).lower()).strip("-.")
    if len(name) <= _MAX_NAME_LENGTH:
        return name
    return f"{name[: _MAX_NAME_LENGTH - 7].rstrip('-.')}-{hashlib.sha256(name.encode()).hexdigest()[:6]}"
