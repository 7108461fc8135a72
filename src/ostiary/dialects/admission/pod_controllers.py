"""The workloads that make Pods from a template, and where each keeps it."""

from msgspec import Struct

TEMPLATE = ("spec", "template")
JOB_TEMPLATE = ("spec", "jobTemplate", "spec", "template")


class PodController(Struct, frozen=True):
    group: str
    version: str
    resource: str
    kind: str
    template: tuple[str, ...] = TEMPLATE


POD_CONTROLLERS = (
    PodController("apps", "v1", "daemonsets", "DaemonSet"),
    PodController("apps", "v1", "deployments", "Deployment"),
    PodController("apps", "v1", "replicasets", "ReplicaSet"),
    PodController("apps", "v1", "statefulsets", "StatefulSet"),
    PodController("batch", "v1", "cronjobs", "CronJob", JOB_TEMPLATE),
    PodController("batch", "v1", "jobs", "Job"),
    PodController("", "v1", "replicationcontrollers", "ReplicationController"),
)
