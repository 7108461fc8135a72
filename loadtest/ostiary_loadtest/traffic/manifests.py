"""Seeded manifests as teams write them. They meet the restricted standard and the starter policies."""

from collections.abc import Callable
from random import Random

from ostiary.model.values import JsonObject

_TEAMS = ("payments", "search", "checkout", "identity", "catalog", "media", "billing", "shipping")
_ROLES = ("api", "worker", "web", "cache", "indexer", "gateway", "scheduler", "exporter")
_SIDECARS = ("proxy", "log-shipper", "metrics-agent")
_SETTINGS = ("LOG_LEVEL", "REGION", "CACHE_URL", "QUEUE", "POOL_SIZE", "TIMEOUT", "TRACE_RATIO", "FEATURES")


def random_name(random: Random, length: int) -> str:
    """A suffix from the alphabet that Kubernetes uses for generated names."""
    return "".join(random.choices("bcdfghjklmnpqrstvwxz2456789", k=length))


def pod(random: Random) -> JsonObject:
    metadata = _metadata(random)
    metadata["name"] += f"-{random_name(random, 10)}-{random_name(random, 5)}"
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": _pod_spec(random, metadata)}


def workload(random: Random, kind: str) -> JsonObject:
    """A Deployment, ReplicaSet, StatefulSet, DaemonSet, Job or CronJob."""
    metadata = _metadata(random)
    pod_spec = _pod_spec(random, metadata)
    template = {"metadata": {"labels": dict(metadata["labels"])}, "spec": pod_spec}
    spec: JsonObject = {"template": template}
    if kind in ("Job", "CronJob"):
        pod_spec["restartPolicy"] = "OnFailure"
        spec["backoffLimit"] = 4
        if kind == "CronJob":
            spec = {"schedule": f"{random.randrange(60)} * * * *", "jobTemplate": {"spec": spec}}
        return {"apiVersion": "batch/v1", "kind": kind, "metadata": metadata, "spec": spec}
    spec["selector"] = {"matchLabels": {"app": metadata["labels"]["app"]}}
    if kind != "DaemonSet":
        spec["replicas"] = random.choice((3, 3, 4, 6, 12))
    if kind == "StatefulSet":
        spec["serviceName"] = metadata["name"]
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": metadata, "spec": spec}


def config_map(random: Random) -> JsonObject:
    # Most are a few settings; one in twenty holds a dashboard or a bundle of certificates.
    lines = 1500 if random.random() < 0.05 else random.randint(3, 60)
    text = "".join(f"{random.choice(_SETTINGS).lower()}={random.getrandbits(64):x}\n" for _ in range(lines))
    data = {"application.properties": text, "mode": random.choice(_ROLES)}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": _metadata(random), "data": data}


def service(random: Random) -> JsonObject:
    metadata = _metadata(random)
    spec = {
        "type": "ClusterIP",
        "selector": {"app": metadata["labels"]["app"]},
        "ports": [{"name": "http", "port": 80, "targetPort": 8080, "protocol": "TCP"}],
    }
    return {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec}


def pod_spec_of(manifest: JsonObject) -> JsonObject | None:
    spec: JsonObject = manifest.get("spec", {})
    if manifest["kind"] == "Pod":
        return spec
    found: JsonObject | None = spec.get("jobTemplate", {}).get("spec", spec).get("template", {}).get("spec")
    return found


def violate(random: Random, spec: JsonObject) -> str:
    """Break one Pod Security control and unpin one image, in a spec just made. Returns the control's name."""
    name = random.choice(list(_VIOLATIONS))
    container = random.choice(spec["containers"])
    _VIOLATIONS[name](spec, container)
    container["image"] = container["image"].rpartition(":")[0] + ":latest"
    return name


_VIOLATIONS: dict[str, Callable[[JsonObject, JsonObject], object]] = {
    "privileged": lambda _, container: container["securityContext"].update(
        privileged=True, allowPrivilegeEscalation=True
    ),
    "privilege-escalation": lambda _, container: container["securityContext"].update(
        allowPrivilegeEscalation=True
    ),
    "root-user": lambda _, container: container["securityContext"].update(runAsUser=0, runAsNonRoot=False),
    "added-capability": lambda _, container: container["securityContext"]["capabilities"].update(
        add=["NET_ADMIN"]
    ),
    "kept-capabilities": lambda _, container: container["securityContext"].pop("capabilities"),
    "host-port": lambda _, container: container["ports"][0].update(hostPort=8080),
    "host-pid": lambda spec, _: spec.update(hostPID=True),
    "host-path": lambda spec, _: spec["volumes"].append({"name": "logs", "hostPath": {"path": "/var/log"}}),
    "no-seccomp": lambda spec, _: spec["securityContext"].pop("seccompProfile"),
}


def _metadata(random: Random) -> JsonObject:
    team, role = random.choice(_TEAMS), random.choice(_ROLES)
    environment = random.choice(("production", "production", "staging", "development"))
    app = f"{team}-{role}"
    return {
        "name": f"{app}-{random_name(random, 4)}",
        "namespace": f"{team}-{environment}",
        "labels": {
            "app": app,
            "app.kubernetes.io/name": app,
            "app.kubernetes.io/component": role,
            "owner": team,
            "environment": environment,
        },
        "annotations": {"prometheus.io/scrape": "true", "checksum/config": f"{random.getrandbits(256):064x}"},
    }


def _pod_spec(random: Random, metadata: JsonObject) -> JsonObject:
    app, team = metadata["labels"]["app"], metadata["labels"]["owner"]
    names = [app, *random.sample(_SIDECARS, random.choices((0, 1, 2), (6, 3, 1))[0])]
    spec: JsonObject = {
        "containers": [_serving(random, team, name, 8080 + index) for index, name in enumerate(names)],
        "volumes": [{"name": "scratch", "emptyDir": {}}, {"name": "config", "configMap": {"name": app}}],
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": random.randint(10001, 60000),
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "restartPolicy": "Always",
        "terminationGracePeriodSeconds": 30,
        "dnsPolicy": "ClusterFirst",
        "schedulerName": "default-scheduler",
    }
    if random.random() < 0.2:
        spec["initContainers"] = [_container(random, team, "migrate")]
    return spec


def _serving(random: Random, team: str, name: str, port: int) -> JsonObject:
    return _container(random, team, name) | {
        "ports": [{"name": f"http-{port}", "containerPort": port, "protocol": "TCP"}],
        "readinessProbe": {"httpGet": {"path": "/readyz", "port": port}, "periodSeconds": 10},
        "livenessProbe": {"httpGet": {"path": "/healthz", "port": port}, "periodSeconds": 20},
    }


def _container(random: Random, team: str, name: str) -> JsonObject:
    memory = random.choice((64, 128, 256, 512))
    settings = random.sample(_SETTINGS, random.randint(1, 6))
    return {
        "name": name,
        "image": f"registry.example.com/{team}/{name}:{random.randint(1, 9)}.{random.randrange(40)}.0",
        "env": [{"name": setting, "value": random_name(random, 12)} for setting in settings],
        "resources": {
            "requests": {"cpu": f"{random.choice((50, 100, 250, 500))}m", "memory": f"{memory}Mi"},
            "limits": {"cpu": "1", "memory": f"{memory}Mi"},
        },
        "volumeMounts": [
            {"name": "scratch", "mountPath": "/tmp"},
            {"name": "config", "mountPath": "/etc/app", "readOnly": True},
        ],
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
        "terminationMessagePath": "/dev/termination-log",
        "terminationMessagePolicy": "File",
        "imagePullPolicy": "IfNotPresent",
    }
