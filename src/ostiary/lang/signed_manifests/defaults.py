"""What the API server adds to a manifest before a webhook sees it.

A field that the manifest leaves out may have its default, and no other value. A path has `*` for an index.
"""

import base64
import re
from collections.abc import Callable
from functools import cache
from typing import TypeAlias

from ostiary.model.image_reference import parse_image
from ostiary.model.pod_controllers import POD_SPECS
from ostiary.model.values import Json, JsonObject, dig, equal, objects_in

ASSIGNED = object()  # the cluster picks the value
# A value, ASSIGNED, or a function of the object that holds the field.
_Defaults: TypeAlias = dict[str, object]


def _below(prefixes: tuple[str, ...], defaults: _Defaults) -> _Defaults:
    return {f"{prefix}.{path}": value for prefix in prefixes for path, value in defaults.items()}


def _pull_policy(container: JsonObject) -> str:
    image = parse_image(str(container.get("image")))
    return (
        "Always" if image and (image.tag == "latest" or not (image.tag or image.digest)) else "IfNotPresent"
    )


def _field(name: str) -> Callable[[JsonObject], Json]:
    return lambda holder: holder.get(name)


_HANDLER: _Defaults = {"httpGet.path": "/", "httpGet.scheme": "HTTP"}
_PROBE = _HANDLER | {
    "timeoutSeconds": 1,
    "periodSeconds": 10,
    "successThreshold": 1,
    "failureThreshold": 3,
    "grpc.service": "",
}
_FIELD_REF: _Defaults = {"fieldRef.apiVersion": "v1", "resourceFieldRef.divisor": "0"}
_CONTAINER: _Defaults = {
    "imagePullPolicy": _pull_policy,
    "terminationMessagePath": "/dev/termination-log",
    "terminationMessagePolicy": "File",
    "ports.*.protocol": "TCP",
    **_below(("env.*.valueFrom",), _FIELD_REF),
    **_below(("livenessProbe", "readinessProbe", "startupProbe"), _PROBE),
    **_below(("lifecycle.postStart", "lifecycle.preStop"), _HANDLER),
}
_POD_SPEC: _Defaults = {
    "dnsPolicy": "ClusterFirst",
    "restartPolicy": "Always",
    "schedulerName": "default-scheduler",
    "terminationGracePeriodSeconds": 30,
    "serviceAccount": _field("serviceAccountName"),
    "volumes.*.hostPath.type": "",
    "volumes.*.projected.sources.*.serviceAccountToken.expirationSeconds": 3600,
    "volumes.*.ephemeral.volumeClaimTemplate.spec.volumeMode": "Filesystem",
    **{
        f"volumes.*.{kind}.defaultMode": 0o644 for kind in ("configMap", "secret", "projected", "downwardAPI")
    },
    **_below(
        ("volumes.*.downwardAPI.items.*", "volumes.*.projected.sources.*.downwardAPI.items.*"), _FIELD_REF
    ),
    **_below(("containers.*", "initContainers.*"), _CONTAINER),
}
_RBAC = "rbac.authorization.k8s.io"
_BINDING: _Defaults = {
    "roleRef.apiGroup": _RBAC,
    "subjects.*.apiGroup": lambda subject: "" if subject.get("kind") == "ServiceAccount" else _RBAC,
}
_JOB_UID = ("controller-uid", "batch.kubernetes.io/controller-uid")
_JOB_LABELS = dict.fromkeys((*_JOB_UID, "job-name", "batch.kubernetes.io/job-name"), ASSIGNED)
_ANY_KIND: _Defaults = {
    "metadata.namespace": ASSIGNED,
    "metadata.labels.app.kubernetes.io/instance": ASSIGNED,  # by Argo CD
}
_BY_KIND: dict[tuple[str, str], _Defaults] = {
    ("", "Pod"): {
        "spec.enableServiceLinks": True,
        "spec.preemptionPolicy": "PreemptLowerPriority",
        "spec.priority": ASSIGNED,
        "spec.serviceAccountName": "default",
    },
    ("", "Service"): {
        "spec.type": "ClusterIP",
        "spec.sessionAffinity": "None",
        "spec.sessionAffinityConfig.clientIP.timeoutSeconds": 10800,
        "spec.internalTrafficPolicy": "Cluster",
        "spec.externalTrafficPolicy": "Cluster",
        "spec.allocateLoadBalancerNodePorts": True,
        "spec.ports.*.protocol": "TCP",
        "spec.ports.*.targetPort": _field("port"),
        **dict.fromkeys(
            ("spec.clusterIP", "spec.clusterIPs", "spec.ipFamilies", "spec.ipFamilyPolicy"), ASSIGNED
        ),
        **dict.fromkeys(("spec.ports.*.nodePort", "spec.healthCheckNodePort"), ASSIGNED),
    },
    ("", "Secret"): {"type": "Opaque"},
    ("", "Namespace"): {
        "spec.finalizers": ["kubernetes"],
        "metadata.labels.kubernetes.io/metadata.name": ASSIGNED,
    },
    ("", "ServiceAccount"): {"secrets": ASSIGNED, "imagePullSecrets": ASSIGNED},
    ("", "PersistentVolumeClaim"): {"spec.volumeMode": "Filesystem"},
    ("", "ReplicationController"): {"spec.replicas": 1},
    ("apps", "ReplicaSet"): {"spec.replicas": 1},
    ("apps", "Deployment"): {
        "spec.replicas": 1,
        "spec.revisionHistoryLimit": 10,
        "spec.progressDeadlineSeconds": 600,
        "spec.strategy.type": "RollingUpdate",
        "spec.strategy.rollingUpdate.maxSurge": "25%",
        "spec.strategy.rollingUpdate.maxUnavailable": "25%",
    },
    ("apps", "DaemonSet"): {
        "spec.revisionHistoryLimit": 10,
        "spec.updateStrategy.type": "RollingUpdate",
        "spec.updateStrategy.rollingUpdate.maxSurge": 0,
        "spec.updateStrategy.rollingUpdate.maxUnavailable": 1,
    },
    ("apps", "StatefulSet"): {
        "spec.replicas": 1,
        "spec.serviceName": "",
        "spec.revisionHistoryLimit": 10,
        "spec.podManagementPolicy": "OrderedReady",
        "spec.updateStrategy.type": "RollingUpdate",
        "spec.updateStrategy.rollingUpdate.partition": 0,
        "spec.updateStrategy.rollingUpdate.maxUnavailable": 1,
        "spec.persistentVolumeClaimRetentionPolicy.whenDeleted": "Retain",
        "spec.persistentVolumeClaimRetentionPolicy.whenScaled": "Retain",
        "spec.volumeClaimTemplates.*.apiVersion": "v1",
        "spec.volumeClaimTemplates.*.kind": "PersistentVolumeClaim",
        "spec.volumeClaimTemplates.*.spec.volumeMode": "Filesystem",
        "spec.volumeClaimTemplates.*.status.phase": "Pending",
    },
    ("batch", "Job"): {
        "spec.parallelism": 1,
        "spec.completions": 1,
        "spec.backoffLimit": 6,
        "spec.completionMode": "NonIndexed",
        "spec.suspend": False,
        "spec.manualSelector": False,
        "spec.podReplacementPolicy": lambda spec: (
            "Failed" if "podFailurePolicy" in spec else "TerminatingOrFailed"
        ),
        **{f"spec.selector.matchLabels.{name}": ASSIGNED for name in _JOB_UID},
        **_below(("metadata.labels", "spec.template.metadata.labels"), _JOB_LABELS),
    },
    ("batch", "CronJob"): {
        "spec.concurrencyPolicy": "Allow",
        "spec.suspend": False,
        "spec.successfulJobsHistoryLimit": 3,
        "spec.failedJobsHistoryLimit": 1,
    },
    (_RBAC, "RoleBinding"): _BINDING,
    (_RBAC, "ClusterRoleBinding"): _BINDING,
    ("networking.k8s.io", "NetworkPolicy"): {
        "spec.podSelector": {},
        "spec.policyTypes": lambda spec: ["Ingress", "Egress"] if spec.get("egress") else ["Ingress"],
        "spec.ingress.*.ports.*.protocol": "TCP",
        "spec.egress.*.ports.*.protocol": "TCP",
    },
    ("apiextensions.k8s.io", "CustomResourceDefinition"): {
        "spec.conversion.strategy": "None",
        "spec.names.listKind": lambda names: f"{names.get('kind')}List",
        "spec.names.singular": lambda names: str(names.get("kind")).lower(),
    },
    ("route.openshift.io", "Route"): {"spec.host": ASSIGNED},
}
_TOLERATED = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")
_TOKEN_FOLDER = "/var/run/secrets/kubernetes.io/serviceaccount"
_TOKEN_SOURCES = [
    {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
    {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
    {
        "downwardAPI": {
            "items": [
                {"path": "namespace", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.namespace"}}
            ]
        }
    },
]


def kind_of(subject: JsonObject) -> tuple[str, str]:
    return str(subject.get("apiVersion")).rpartition("/")[0], str(subject.get("kind"))


def defaults_for(kind: tuple[str, str]) -> _Defaults:
    return _table(kind) if kind in _BY_KIND else _ANY_KIND


@cache
def _table(kind: tuple[str, str]) -> _Defaults:
    pod_spec = _below((".".join(POD_SPECS[kind[1]]),), _POD_SPEC) if kind[1] in POD_SPECS else {}
    return _ANY_KIND | pod_spec | _BY_KIND[kind]


def as_admitted(signed: JsonObject, subject: JsonObject) -> JsonObject:
    """The manifest with the API server's changes that are more than a default for one field."""
    metadata = _mapping(signed.get("metadata"))
    prefix, name = metadata.get("generateName"), str(dig(subject, "metadata", "name"))
    if (
        prefix
        and not metadata.get("name")
        and re.fullmatch(f"{re.escape(str(prefix)[:58])}[a-z0-9]{{5}}", name)
    ):
        metadata = metadata | {"name": name}
    match kind_of(signed):
        case "", "Secret":
            texts = _mapping(signed.get("stringData"))
            if texts and "stringData" not in subject:
                encoded = {key: base64.b64encode(str(text).encode()).decode() for key, text in texts.items()}
                signed = signed | {"data": _mapping(signed.get("data")) | encoded, "stringData": None}
        case "", "Pod":
            signed = signed | {
                "spec": _admitted_pod(_mapping(signed.get("spec")), _mapping(subject.get("spec")))
            }
        case "batch", "Job" if not metadata.get("labels") and dig(subject, "metadata", "labels"):
            metadata = metadata | {"labels": dig(signed, "spec", "template", "metadata", "labels")}
    return signed | {"metadata": metadata}


def _admitted_pod(signed: JsonObject, spec: JsonObject) -> JsonObject:
    """Add the tolerations, the token and the requests that the Pod has from the API server, if it has them."""
    name = next((each["name"] for each in objects_in(spec.get("volumes")) if _is_token(each)), None)
    if signed.get("automountServiceAccountToken") is False:
        name = None
    mount = {"name": name, "readOnly": True, "mountPath": _TOKEN_FOLDER}
    volume = {"name": name, "projected": {"defaultMode": 0o644, "sources": _TOKEN_SOURCES}}
    tolerations = [
        {"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
        for key in _TOLERATED
    ]
    admitted = _with(_with(signed, spec, "tolerations", tolerations), spec, "volumes", [volume])
    for group in ("containers", "initContainers"):
        written, found = objects_in(signed.get(group)), objects_in(spec.get(group))
        if written and len(written) == len(found):
            admitted = admitted | {
                group: [
                    _with_requests(_with(each, actual, "volumeMounts", [mount]), actual)
                    for each, actual in zip(written, found, strict=True)
                ]
            }
    return admitted


def _is_token(volume: JsonObject) -> bool:
    return str(volume.get("name")).startswith("kube-api-access-")


def _with(signed: JsonObject, actual: JsonObject, key: str, additions: list[JsonObject]) -> JsonObject:
    written = objects_in(signed.get(key))
    later = objects_in(actual.get(key))[len(written) :]
    added = [each for each in additions if any(equal(each, found) for found in later)]
    return signed | {key: written + added} if added else signed


def _with_requests(signed: JsonObject, actual: JsonObject) -> JsonObject:
    resources, found = _mapping(signed.get("resources")), _mapping(dig(actual, "resources", "requests"))
    implied = {name: limit for name, limit in _mapping(resources.get("limits")).items() if name in found}
    requests = implied | _mapping(resources.get("requests"))
    return signed | {"resources": resources | {"requests": requests}} if implied else signed


def _mapping(value: Json) -> JsonObject:
    return value if isinstance(value, dict) else {}
