"""The fields that an object has at admission although its schema calls them optional."""

from ostiary.analysis.schemas import Schemas

_CONTAINER = "image imagePullPolicy terminationMessagePath terminationMessagePolicy"
_WORKLOAD = "replicas revisionHistoryLimit progressDeadlineSeconds podManagementPolicy selector template"
# By the last part of a type's name: what the API server fills in, what its validation demands
# (perhaps for one value of `type`), and what an object is of no use without.
_FILLED = {
    "ObjectMeta": "name namespace uid creationTimestamp resourceVersion generation",
    "PodSpec": "dnsPolicy restartPolicy schedulerName securityContext terminationGracePeriodSeconds "
    "enableServiceLinks serviceAccountName priority preemptionPolicy",
    "Container": _CONTAINER,
    "EphemeralContainer": _CONTAINER,
    "Probe": "timeoutSeconds periodSeconds successThreshold failureThreshold",
    "HTTPGetAction": "path scheme",
    "DeploymentSpec": _WORKLOAD,
    "StatefulSetSpec": _WORKLOAD,
    "ReplicaSetSpec": _WORKLOAD,
    "ReplicationControllerSpec": _WORKLOAD,
    "DeploymentStrategy": "type",
    "JobSpec": "backoffLimit parallelism completionMode suspend",
    "CronJobSpec": "concurrencyPolicy suspend successfulJobsHistoryLimit failedJobsHistoryLimit",
    "ServiceSpec": "type sessionAffinity ports externalName",
    "ServicePort": "targetPort",
    "Secret": "type data",
    "ConfigMap": "data",
    "Role": "rules",
    "ClusterRole": "rules",
    "SecretVolumeSource": "secretName",
    "SeccompProfile": "localhostProfile",
    "AppArmorProfile": "localhostProfile",
    "PersistentVolumeClaimSpec": "accessModes volumeMode",
    "PersistentVolumeSpec": "accessModes capacity volumeMode persistentVolumeReclaimPolicy",
    "VolumeResourceRequirements": "requests",
    "StorageClass": "reclaimPolicy volumeBindingMode",
    "NetworkPolicySpec": "policyTypes",
    "HorizontalPodAutoscalerSpec": "minReplicas",
    "PolicyRule": "verbs",
    "UserInfo": "username groups",
}
TEMPLATE_LABELS = ("spec", "template", "metadata", "labels")  # which a workload's selector demands
_ALWAYS = ("apiVersion", "kind", "metadata", "spec")


def is_optional(schemas: Schemas, type_name: str, field: str) -> bool:
    if field in _ALWAYS or type_name.startswith("given.") or type_name.endswith("Status"):
        return False
    filled = _FILLED.get(type_name.rpartition(".")[2], "")
    return field not in schemas.present.get(type_name, ()) and field not in filled.split()
