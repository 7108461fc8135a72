"""Shorthand for tests of the controller: policies about the ConfigMaps of one namespace."""

import re

from tests.support.api_client import wait_for
from tests.support.needs import ROOT

NEW_NAMESPACE = ROOT / "examples/new-namespace/policy.yaml"


def is_ready(policy):
    status = policy.get("status") or {}
    conditions = status.get("conditions") or [{}]
    return conditions[0].get("status") == "True" or status.get("conditionStatus", {}).get("ready") is True


def metric(pod, name):
    found = re.search(rf"^{re.escape(name)} (\S+)$", pod.get("/metrics")[1], re.MULTILINE)
    return float(found[1]) if found else None


class Shop:
    def __init__(self, ostiary, name):
        self.name, self._ostiary, self._api = name, ostiary, ostiary.plane.api
        self._policies = []
        self._api.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})

    def apply(self, policy, ready=True):
        stored = self._api.apply(policy)
        self._policies.append(stored)
        if ready:
            wait_for(lambda: is_ready(self.reread(stored)), "the policy to be ready")
        return stored

    def reread(self, body):
        return self._api.request("GET", self._api.path_of(body))

    def remove_policies(self):
        for policy in self._policies:
            metadata = policy["metadata"]
            self._api.delete(
                policy["apiVersion"], policy["kind"], metadata["name"], metadata.get("namespace")
            )

    def grant(self, resource, *verbs, group=""):
        """Give the controller more rights, the way that Kyverno's users do."""
        labels = {"rbac.kyverno.io/aggregate-to-background-controller": "true"}
        role = {
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "ClusterRole",
            "metadata": {"name": self.name, "labels": labels},
            "rules": [{"apiGroups": [group], "resources": [resource], "verbs": verbs}],
        }
        return self._api.create(role)

    def policy(self, effect, operations=(), kind="ClusterPolicy"):
        """A classic policy for the ConfigMaps here that are labelled as triggers."""
        resources = {"kinds": ["ConfigMap"], "selector": {"matchLabels": {"trigger": self.name}}}
        match = {"any": [{"resources": resources | ({"operations": operations} if operations else {})}]}
        return {
            "apiVersion": "kyverno.io/v1",
            "kind": kind,
            "metadata": {"name": self.name} | ({"namespace": self.name} if kind == "Policy" else {}),
            "spec": {"background": False, "rules": [{"name": "r", "match": match, **effect}]},
        }

    def generating(self, data, operations=(), kind="ClusterPolicy", **settings):
        """Each trigger gets a ConfigMap with its name and `-made`."""
        generate = {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "name": "{{ request.object.metadata.name }}-made",
            "namespace": self.name,
            "data": {"data": data},
        }
        return self.policy({"generate": generate | settings}, operations, kind)

    def config_map(self, name, data=None, **metadata):
        metadata = {"name": name, "namespace": self.name, **metadata}
        return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data or {}}

    def trigger(self, name, data=None, **query):
        return self._api.create(self.config_map(name, data, labels={"trigger": self.name}), **query)

    def get(self, name):
        return self._api.get("v1", "ConfigMap", name, self.name)

    def list(self, api_version, kind):
        return self._api.list(api_version, kind, self.name)

    def delete(self, name):
        assert self._api.delete("v1", "ConfigMap", name, self.name)

    def wait_for(self, name, **data):
        def holds():
            found = self.get(name)
            return found and data.items() <= found.get("data", {}).items() and found

        return wait_for(holds, f"{name} to hold {data}")

    def wait_until_gone(self, name):
        wait_for(lambda: self.get(name) is None, f"{name} to go")

    def work_done(self):
        done = 'ostiary_controller_work_total{outcome="done",queue="triggers"}'
        return metric(self._ostiary.controller, done) or 0

    def wait_until_idle(self):
        """Until the leader has nothing queued. Wait first for a later change to have had its effect."""
        depth = 'ostiary_controller_queue_depth{{queue="{}"}}'.format
        pod = self._ostiary.controller
        wait_for(
            lambda: all(metric(pod, depth(name)) == 0 for name in ("lists", "triggers")), "an empty queue"
        )
