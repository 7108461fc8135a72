"""The PSS set in its CEL form, the same 16 policies in classic form, and the catalogue's two forms."""

from ostiary.documents.files import read_documents
from tests.support.needs import shared

_PROFILE = {"seccompProfile": {"type": "RuntimeDefault | Localhost"}}
_VOLUME_FIELDS = [
    "name",
    "configMap",
    "csi",
    "downwardAPI",
    "emptyDir",
    "ephemeral",
    "persistentVolumeClaim",
    "projected",
    "secret",
]


def cel_form():
    file = shared("corpus/kyverno/docs/perf-testing/v1.18.1/policies/vpol-pss-baseline.yaml")
    return [document.body for document in read_documents([file])]


def classic_form():
    """Patterns where a pattern can say it, and conditions in loops for the rest."""
    not_root = {"=(securityContext)": {"=(runAsUser)": ">0"}}
    apparmor = {"=(container.apparmor.security.beta.kubernetes.io/*)": "runtime/default | localhost/"}
    checks = {
        "no-privilege-escalation": _containers(
            {"=(securityContext)": {"=(allowPrivilegeEscalation)": False}}
        ),
        "run-as-non-root": _pod_or_containers({"runAsNonRoot": True}),
        "run-as-user": _spec(not_root | {"containers": [not_root]}),
        "drop-all-capabilities": _deny_any(
            "containers", "ALL", "AnyNotIn", "{{ element.securityContext.capabilities.drop || `[]` }}"
        ),
        "no-added-capabilities": _deny_any(
            "containers", "{{ length(element.securityContext.capabilities.add || `[]`) }}", "GreaterThan", 0
        ),
        "seccomp": _pod_or_containers(_PROFILE),
        "no-host-namespaces": _spec({"=(hostPID)": False, "=(hostIPC)": False, "=(hostNetwork)": False}),
        "no-privileged-containers": _containers({"=(securityContext)": {"=(privileged)": False}}),
        "no-host-path-volumes": _spec({"=(volumes)": [{"X(hostPath)": "null"}]}),
        "no-host-ports": _containers({"=(ports)": [{"=(hostPort)": 0}]}),
        "allowed-volume-types": _deny_any(
            "volumes || `[]`", "{{ keys(element) }}", "AnyNotIn", _VOLUME_FIELDS
        ),
        "readonly-root-fs": _containers({"securityContext": {"readOnlyRootFilesystem": True}}),
        "no-sysctls": _spec({"=(securityContext)": {"X(sysctls)": "null"}}),
        "no-proc-mount": _containers({"=(securityContext)": {"=(procMount)": "Default"}}),
        "no-apparmor-custom": {"pattern": {"metadata": {"=(annotations)": apparmor}}},
        "require-resource-limits": _containers({"resources": {"limits": {"memory": "?*"}}}),
    }
    return [_cluster_policy(f"classic-pss-{name}", check) for name, check in checks.items()]


def catalogue_forms():
    """The Pod Security policies that the catalogue has both with CEL and without, in that order."""
    root = shared("corpus/policies")
    folders = sorted(root.glob("pod-security-cel/*/*"))
    names = [f"{each.parent.name}/{each.name}/{each.name}.yaml" for each in folders]
    names = [name for name in names if (root / "pod-security" / name).exists()]
    return [
        [enforcing(each.body) for each in read_documents([root / form / name for name in names])]
        for form in ("pod-security-cel", "pod-security")
    ]


def enforcing(policy):
    """The policy with every validation set to deny, and to fail closed."""
    spec = policy["spec"] | {"failurePolicy": "Fail"}
    if "rules" in spec:
        spec["validationFailureAction"] = "Enforce"
        spec["rules"] = [
            rule | {"validate": rule["validate"] | {"failureAction": "Enforce"}}
            if "validate" in rule
            else rule
            for rule in spec["rules"]
        ]
    else:
        spec["validationActions"] = ["Deny"]
    return policy | {"spec": spec}


def _cluster_policy(name, check):
    rule = {
        "name": "check",
        "match": {"any": [{"resources": {"kinds": ["Pod"], "operations": ["CREATE", "UPDATE"]}}]},
        "validate": {"failureAction": "Enforce", "message": f"breaks {name}"} | check,
    }
    identity = {"apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "metadata": {"name": name}}
    return identity | {"spec": {"rules": [rule]}}


def _spec(pattern):
    return {"pattern": {"spec": pattern}}


def _containers(pattern):
    return _spec({"containers": [pattern]})


def _pod_or_containers(context):
    pattern = {"securityContext": context}
    return {"anyPattern": [{"spec": pattern}, {"spec": {"containers": [pattern]}}]}


def _deny_any(items, key, operator, value):
    conditions = {"any": [{"key": key, "operator": operator, "value": value}]}
    return {"foreach": [{"list": f"request.object.spec.{items}", "deny": {"conditions": conditions}}]}
