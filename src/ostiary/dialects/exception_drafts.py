"""Writes a PolicyException that lifts one rule from one object, as narrowly as the policy's API allows."""

import orjson

from ostiary.model.result import PolicyRef
from ostiary.model.values import JsonObject


def draft_exception(
    policy: PolicyRef, rule: str, kind: str, namespace: str, name: str, metadata: JsonObject
) -> JsonObject | None:
    """Give None for a policy whose API has no exceptions."""
    spec: JsonObject
    if policy.group == "kyverno.io":
        api_version = "kyverno.io/v2"
        resources = {"kinds": [kind], "names": [name]} | ({"namespaces": [namespace]} if namespace else {})
        spec = {
            "exceptions": [{"policyName": policy.key, "ruleNames": [rule]}],
            "match": {"any": [{"resources": resources}]},
        }
    elif policy.group == "policies.kyverno.io":
        api_version = "policies.kyverno.io/v1"
        parts = {"kind": kind, "metadata.namespace": namespace, "metadata.name": name}
        tests = (f"object.{path} == {orjson.dumps(text).decode()}" for path, text in parts.items() if text)
        spec = {
            "policyRefs": [{"kind": policy.kind, "name": policy.name}],
            "matchConditions": [{"name": "this-object", "expression": " && ".join(tests)}],
        }
    else:
        return None
    return {"apiVersion": api_version, "kind": "PolicyException", "metadata": metadata, "spec": spec}


def expiring(ttl_seconds: float) -> JsonObject:
    """The metadata that has an exception deleted after a time; none for zero."""
    minutes, seconds = divmod(int(ttl_seconds), 60)
    ttl = f"{minutes // 60}h{minutes % 60}m{seconds}s"
    return {"labels": {"cleanup.kyverno.io/ttl": ttl}} if minutes or seconds else {}
