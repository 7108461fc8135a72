"""Kyverno and Gatekeeper as `ostiary adopt` reads them, with no cluster."""

from ostiary.dialects.units import Unit
from ostiary.documents.document import Document
from ostiary.tools.adopting.looking.policies import (
    PolicyInventory,
    StoredPolicy,
)
from ostiary.tools.adopting.old_engine import COMPONENT, GATEKEEPER, KYVERNO, OldEngine
from ostiary.tools.installed.serving import as_served
from tests.support.samples import thing


class EmptyCluster:
    @property
    def discovery(self):
        return self

    async def find(self, *_):
        return None

    async def list(self, *_, **__):
        return []

    async def get(self, *_):
        return None


def kyverno(*flags, tag="v1.17.1", data=None, replicas=3, annotations=None):
    container = {"name": "kyverno", "image": f"registry.local:5000/kyverno:{tag}", "args": list(flags)}
    pod = {"serviceAccountName": "kyverno-admission-controller", "containers": [{"name": "proxy"}, container]}
    spec = {"replicas": replicas, "template": {"spec": pod}}
    judge = thing("apps/v1", "Deployment", "k", "policy", {COMPONENT: "admission-controller"}, spec=spec)
    judge["metadata"]["annotations"] = annotations or {}
    return OldEngine(
        KYVERNO, [judge], judge, [], thing("v1", "ConfigMap", "kyverno", "policy", data=data or {})
    )


def gatekeeper(*flags, tag="v3.20.0", **more):
    judge = kyverno(*flags, tag=tag, **more).judge
    return OldEngine(GATEKEEPER, [judge], judge, [])


def inventory(*bodies):
    units = [Unit(Document(body)) for body in bodies]
    return PolicyInventory([StoredPolicy(unit, as_served(unit)) for unit in units], [])
