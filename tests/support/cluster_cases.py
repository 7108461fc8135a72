"""Policies and Pods for tests against an installation."""

import contextlib
import json
import signal

from tests.support.api_client import ApiError, wait_for

CEL_API = "policies.kyverno.io/v1"


def pod(name="web", namespace="default", **labels):
    metadata = {"name": name, "namespace": namespace, "labels": labels}
    spec = {"containers": [{"name": "web", "image": "web:1"}]}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def cel_policy(name, kind="ValidatingPolicy", **spec):
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
    basics = {
        "matchConstraints": {"resourceRules": [rule]},
        "autogen": {"podControllers": {"controllers": []}},
    }
    return {"apiVersion": CEL_API, "kind": kind, "metadata": {"name": name}, "spec": basics | spec}


def forbid_labels(*labels, name="forbid", **spec):
    """A policy that denies Pods with any of these labels."""
    validation = {
        "expression": f"!object.metadata.?labels.orValue({{}}).exists(key, key in {json.dumps(labels)})",
        "message": "a forbidden label",
    }
    return cel_policy(name, **{"validationActions": ["Deny"], "validations": [validation]} | spec)


def bulky(number):
    """Forbids the label `bad-NUMBER`, in a quarter of the text that one match condition can hold."""
    names = [f"{number}-{at}-".ljust(240, "x") for at in range(65)]
    policy = forbid_labels(f"bad-{number}", name=f"bulky-{number}")
    policy["spec"]["validations"].append({"expression": f"!(object.metadata.name in {json.dumps(names)})"})
    return policy


def in_namespace(namespace, policy):
    """A CEL policy as a tenant's."""
    metadata = policy["metadata"] | {"namespace": namespace}
    return policy | {"kind": f"Namespaced{policy['kind']}", "metadata": metadata}


def stored(api, policy):
    metadata = policy["metadata"]
    return api.get(policy["apiVersion"], policy["kind"], metadata["name"], metadata.get("namespace"))


def conditions(api, policy):
    """The conditions of the policy's present generation."""
    found = stored(api, policy)
    status = found.get("status", {})
    listed = status.get("conditionStatus", status).get("conditions", [])
    return [each for each in listed if each["observedGeneration"] == found["metadata"]["generation"]]


def wait_until_ready(api, policy):
    wait_for(lambda: {each["status"] for each in conditions(api, policy)} == {"True"}, "a ready policy")


@contextlib.contextmanager
def enforced(ostiary, *policies):
    """Apply policies and wait until they are ready; at the end, wait until no webhook is left."""
    api = ostiary.plane.api
    try:
        for policy in policies:
            api.apply(policy)
        for policy in policies:
            wait_until_ready(api, policy)
        yield
    finally:
        for policy in policies:
            metadata = policy["metadata"]
            api.delete(policy["apiVersion"], policy["kind"], metadata["name"], metadata.get("namespace"))
        wait_for(lambda: not ostiary.webhooks() and not ostiary.webhooks("Mutating"), "the webhooks to go")


def store_unchecked(ostiary, policy):
    """The gateways are paused, or they would at once put back the webhook that refuses the policy."""
    api, fronts = ostiary.plane.api, [each.processes[0] for each in ostiary.pods]
    for front in fronts:
        front.send_signal(signal.SIGSTOP)
    try:
        api.delete("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "ostiary-policies")
        wait_for(lambda: api.request("POST", api.path_of(policy, named=False, timeout="1s"), policy))
    finally:
        for front in fronts:
            front.send_signal(signal.SIGCONT)


def refusal(api, body, headers=None):
    """Why a dry run of creating this is refused, or nothing."""
    try:
        api.request("POST", api.path_of(body, named=False, dryRun="All"), body, headers=headers)
    except ApiError as error:
        return str(error)
    return ""
