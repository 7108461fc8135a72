"""The workloads that make Pods from a template, and where each keeps it."""

from msgspec import Struct

from ostiary.model.values import Json, dig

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
POD_SPECS = {"Pod": ("spec",)} | {each.kind: (*each.template, "spec") for each in POD_CONTROLLERS}


def pod_spec_of(subject: Json) -> Json:
    path = POD_SPECS.get(str(dig(subject, "kind")))
    return dig(subject, *path) if path else None
