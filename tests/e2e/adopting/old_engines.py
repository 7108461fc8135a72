"""Stand-ins for Kyverno's and Gatekeeper's servers, which are not packaged. Each does what its source says."""

import base64
import json
import time

from tests.e2e.adopting.kubelet import mark_ready
from tests.support.samples import thing
from tests.support.scripted_webhook import answer

WEBHOOKS = "admissionregistration.k8s.io/v1"
VALIDATING, MUTATING = "ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"


def deployment(name, namespace, labels, container, arguments, replicas=1, **environment):
    variables = [{"name": key, "value": value} for key, value in environment.items()]
    main = container | {"args": arguments, "env": variables}
    template = {
        "metadata": {"labels": {"run": name}},
        "spec": {"serviceAccountName": name, "containers": [main]},
    }
    spec = {"replicas": replicas, "selector": {"matchLabels": {"run": name}}, "template": template}
    return [
        thing("v1", "ServiceAccount", name, namespace, labels),
        thing("apps/v1", "Deployment", name, namespace, labels, spec=spec),
    ]


def webhook(name, server, resources, group="", **more):
    rule = {
        "apiGroups": [group],
        "apiVersions": ["*"],
        "operations": ["CREATE", "UPDATE"],
        "resources": resources,
    }
    return {
        "name": name,
        "clientConfig": {
            "url": server.url,
            "caBundle": base64.b64encode(server.ca_file.read_bytes()).decode(),
        },
        "rules": [rule],
        "sideEffects": "NoneOnDryRun",
        "admissionReviewVersions": ["v1"],
        **more,
    }


class StandInEngine:
    """It answers only while its Deployment has Pods, and hangs up from the moment that it is scaled to 0."""

    def __init__(self, api, namespace, judge):
        self.api, self.namespace, self._judge, self.is_up = api, namespace, judge, False

    def answering(self, decide):
        def script(request):
            return (
                (200, {}, answer(request["uid"], **decide(request)))
                if self.is_scaled_up(self._judge)
                else None
            )

        return script

    def is_scaled_up(self, name):
        found = self.api.get("apps/v1", "Deployment", name, self.namespace)
        return bool(found and found["spec"]["replicas"])

    def tick(self):
        pods = self.api.list("v1", "Pod", self.namespace)
        has_pod = any(each["metadata"]["labels"]["run"] == self._judge for each in pods)
        was_up, self.is_up = self.is_up, has_pod and self.is_scaled_up(self._judge)
        mark_ready(self.api, pods)
        return was_up


class StandInKyverno(StandInEngine):
    """It keeps its webhooks as its ConfigMap says, registers none at first, and deletes them as it stops."""

    LABELS = {"webhook.kyverno.io/managed-by": "kyverno"}  # noqa: RUF012

    def __init__(self, api, validator, mutator, generate):
        super().__init__(api, "kyverno", "kyverno-admission-controller")
        self._servers, self._generate, self._healthy_at = (
            {VALIDATING: validator, MUTATING: mutator},
            generate,
            0,
        )

    def tick(self):
        was_up = super().tick()
        if self.is_up and not was_up:
            self._healthy_at = time.monotonic() + 2
        for kind, server in self._servers.items():
            word = kind.removesuffix("WebhookConfiguration").lower()
            name = f"kyverno-resource-{word}-webhook-cfg"
            if self.is_up:
                selectors = json.loads(
                    self.api.get("v1", "ConfigMap", "kyverno", "kyverno")["data"]["webhooks"]
                )
                hook = webhook(f"{word[:-3]}e.kyverno.svc-fail", server, ["configmaps", "pods"], **selectors)
                hooks = [hook] if time.monotonic() > self._healthy_at else []
                self.api.apply(thing(WEBHOOKS, kind, name, labels=self.LABELS, webhooks=hooks))
            elif (
                was_up and kind == VALIDATING
            ):  # The other stays, as when a lingering replica makes it again.
                self.api.delete(WEBHOOKS, kind, name)
        if self.is_scaled_up("kyverno-background-controller"):
            self._generate()
