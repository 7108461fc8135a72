"""Installs Ostiary with the rights that the scenarios take for granted, as Kyverno's own CI grants them."""

from tests.support.installation import AS_KYVERNO, Installation

_WRITTEN = ["secrets", "namespaces", "nodes", "nodes/status", "pods"]
VALUES = AS_KYVERNO | {
    "controller.extraRules": [
        {
            "apiGroups": [""],
            "resources": _WRITTEN,
            "verbs": ["get", "list", "create", "update", "patch", "delete"],
        }
    ],
    "controller.extraArgs": ["--log-level=debug"],
    "cleanup.extraRules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["list", "watch", "delete"]}],
}


def install(plane, controller, logs=None):
    return Installation(plane, controller, logs, values=VALUES)
