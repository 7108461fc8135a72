"""A cluster in which to break glass: policies that share webhooks, a tenant, and someone on call."""

import json

from tests.support import command
from tests.support.api_client import wait_for
from tests.support.background import metric
from tests.support.classic_policies import classic, of_kinds
from tests.support.cluster_cases import forbid_labels, pod, refusal, wait_until_ready

ON_CALL = "system:serviceaccount:default:on-call"
NO_A, NO_B, STAMP = "ValidatingPolicy/no-a", "ClusterPolicy/no-b", "ClusterPolicy/stamp"
CONFIGURATION = ("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "ostiary-resources")

_LACKS_B = {"validate": {"pattern": {"metadata": {"=(labels)": {"X(b)": "null"}}}}}
_STAMPS = {
    "match": of_kinds("Secret"),
    "mutate": {"patchStrategicMerge": {"metadata": {"labels": {"stamped": "yes"}}}},
}
POLICIES = (
    forbid_labels("a", name="no-a"),
    classic(_LACKS_B) | {"metadata": {"name": "no-b"}},
    classic(_STAMPS) | {"metadata": {"name": "stamp"}},
)


def secret(namespace):
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key", "namespace": namespace}}


class Emergency:
    def __init__(self, ostiary):
        self.ostiary, self.plane, self.api = ostiary, ostiary.plane, ostiary.plane.api
        for name in ("shop", "bank"):
            self.api.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
            wait_for(lambda name=name: self.api.get("v1", "ServiceAccount", "default", name))
        self.on_call = self._account("default", "on-call", "ClusterRoleBinding", "ostiary:break-glass")
        self.tenant = self._account("shop", "owner", "RoleBinding", "cluster-admin")
        self.enforce(*POLICIES)

    def enforce(self, *policies):
        for policy in policies:
            self.api.apply(policy)
        for policy in policies:
            wait_until_ready(self.api, policy)

    def run(self, *words):
        """The command, with only the rights of the chart's role. It must succeed."""
        done = command.ostiary("break-glass", f"--kubeconfig={self.on_call}", *words)
        assert done.code == 0, done
        return done.out

    def fail(self, *words, kubeconfig=None):
        done = command.ostiary("break-glass", f"--kubeconfig={kubeconfig or self.on_call}", *words)
        assert done.code == 1, done
        return done.err

    def lift(self, target, length="10m"):
        return self.run(target, "--for", length, "--reason", "INC-42")

    def admits(self, namespace, *labels):
        return not refusal(self.api, pod(namespace=namespace, **dict.fromkeys(labels, "1")))

    def is_stamped(self, namespace):
        return "labels" in self.api.create(secret(namespace), dryRun="All")["metadata"]

    def stored(self):
        text = self.api.get(*CONFIGURATION)["metadata"]["annotations"]["ostiary.io/break-glass"]
        return json.loads(text)["lifts"]

    def store(self, text):
        self.api.patch(*CONFIGURATION, None, {"metadata": {"annotations": {"ostiary.io/break-glass": text}}})

    def webhooks(self):
        return [self.ostiary.webhooks(kind) for kind in ("Validating", "Mutating")]

    def events(self, reason):
        selector = f"source=ostiary-break-glass,reason={reason}"
        return [each["message"] for each in self.api.list("v1", "Event", "ostiary", fieldSelector=selector)]

    def deadline(self, pod, scope, target):
        return metric(
            pod, f'ostiary_break_glass_deadline_timestamp_seconds{{scope="{scope}",target="{target}"}}'
        )

    def results(self, body):
        """By policy, what the object's report says."""
        place = body["metadata"]["uid"], body["metadata"]["namespace"]
        report = self.api.get("wgpolicyk8s.io/v1alpha2", "PolicyReport", *place) or {"results": []}
        return {each["policy"]: each["result"] for each in report["results"]}

    def doctor(self, check="lifts"):
        done = command.ostiary("doctor", f"--kubeconfig={self.plane.kubeconfig}", "--output-format=json")
        return [(row["level"], row["text"]) for row in json.loads(done.out) if row["check"] == check]

    def stop_gateway(self):
        self.ostiary.retire(self.ostiary.gateway)

    def ensure_gateway(self):
        if self.ostiary.gateway not in self.ostiary.pods:
            self.ostiary.gateway = self.ostiary.start_gateway()

    def _account(self, namespace, name, binding, role):
        metadata, rbac = {"name": name, "namespace": namespace}, "rbac.authorization.k8s.io"
        self.api.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata})
        self.api.create(
            {
                "apiVersion": f"{rbac}/v1",
                "kind": binding,
                "metadata": metadata if binding == "RoleBinding" else {"name": name},
                "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": role},
                "subjects": [{"kind": "ServiceAccount", **metadata}],
            }
        )
        return self.plane.service_account_kubeconfig(namespace, name)
