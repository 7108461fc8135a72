"""Installs Ostiary with the extra rights that the scenarios take for granted, as in Kyverno's own CI."""

from tests.support.installation import AS_KYVERNO, Installation

_WRITTEN = (
    "configmaps resourcequotas secrets roles rolebindings limitranges namespaces nodes nodes/status pods"
)
_VERBS = ["get", "list", "watch", "create", "update", "patch", "delete"]
VALUES = AS_KYVERNO | {
    "gateway.workers": 1,
    "controller.extraRules": [{"apiGroups": ["*"], "resources": _WRITTEN.split(), "verbs": _VERBS}],
    "controller.extraArgs": ["--log-level=debug"],
    "cleanup.extraRules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["list", "watch", "delete"]}],
}


def install(plane, controller, logs=None):
    return Installation(plane, controller, logs, values=VALUES)
