"""Drafts a PolicyException for each failure, as narrow as its policy's API allows."""

import hashlib
import re
from collections.abc import Sequence

import orjson

from ostiary.ir.summary import Phase
from ostiary.model.result import Status
from ostiary.model.values import JsonObject
from ostiary.tools.applying.verdicts import Verdict
from ostiary.tools.inputs.resources import Identity, Warn


def exceptions_for(verdicts: Sequence[Verdict], ttl: str, warn: Warn) -> list[JsonObject]:
    drafts = []
    for verdict in verdicts:
        answer = verdict.answer
        if verdict.status is not Status.FAIL or answer.stage.phase is not Phase.VALIDATE:
            continue
        if (
            answer.stage.dialect not in ("classic", "policies")
            or not answer.subject.identity.name
            or answer.subject.is_payload
        ):
            warn(f"no exception can single out {answer.subject.path} for {answer.policy.ref}")
            continue
        own, policy, rule = answer.subject.identity, answer.policy.ref, verdict.result.rule
        metadata: JsonObject = {
            "name": _name(f"{policy.name}-{rule}", own),
            "namespace": own.namespace or "default",
        }
        if ttl:
            metadata["labels"] = {"cleanup.kyverno.io/ttl": ttl}
        spec: JsonObject
        if answer.stage.dialect == "classic":
            api_version = "kyverno.io/v2"
            resources = {"kinds": [own.kind], "names": [own.name]}
            resources |= {"namespaces": [own.namespace]} if own.namespace else {}
            spec = {
                "exceptions": [{"policyName": policy.key, "ruleNames": [rule]}],
                "match": {"any": [{"resources": resources}]},
            }
        else:
            api_version = "policies.kyverno.io/v1"
            spec = {
                "policyRefs": [{"kind": policy.kind, "name": policy.name}],
                "matchConditions": [{"name": "this-object", "expression": _is_this(own)}],
            }
        drafts.append(
            {"apiVersion": api_version, "kind": "PolicyException", "metadata": metadata, "spec": spec}
        )
    return drafts


def _name(prefix: str, subject: Identity) -> str:
    """A valid name that differs for each rule and object."""
    words = re.sub(r"[^a-z0-9]+", "-", f"{prefix}-{subject.name}".lower())[:54].strip("-")
    return f"{words}-{hashlib.sha256(f'{prefix} {subject}'.encode()).hexdigest()[:8]}"


def _is_this(subject: Identity) -> str:
    parts = {"kind": subject.kind, "metadata.namespace": subject.namespace, "metadata.name": subject.name}
    return " && ".join(
        f"object.{path} == {orjson.dumps(text).decode()}" for path, text in parts.items() if text
    )
