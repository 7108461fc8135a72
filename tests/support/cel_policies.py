"""Builds CEL policies and the objects to try them on, and runs them through the engine."""

from ostiary.dialects.compiler import compile_documents
from ostiary.documents.document import Document
from ostiary.engine import evaluation
from ostiary.engine.snapshot import Snapshot
from ostiary.facts.files import FileFacts
from ostiary.lang.scope import Context
from ostiary.model.request import Request, request_for

NATIVE = "admissionregistration.k8s.io/v1"


def matching(resource="pods", group="", operations=("CREATE", "UPDATE"), **more):
    rule = {"apiGroups": [group], "apiVersions": ["v1"], "operations": [*operations], "resources": [resource]}
    return {"resourceRules": [rule | more]}


def named(**expressions):
    return [{"name": name, "expression": expression} for name, expression in expressions.items()]


def checks(*expressions):
    return [{"expression": expression} for expression in expressions]


def json_patch(expression):
    return {"patchType": "JSONPatch", "jsonPatch": {"expression": expression}}


def configuration(expression):
    return {"patchType": "ApplyConfiguration", "applyConfiguration": {"expression": expression}}


def resource(kind, name="it", namespace="shop", api_version="v1", labels=None, **fields):
    metadata = {"name": name, "namespace": namespace, "labels": labels}
    metadata = {key: value for key, value in metadata.items() if value}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def policy(kind, name="rule", namespace="", **spec):
    api_version = NATIVE if "Admission" in kind else "policies.kyverno.io/v1"
    return resource(kind, name, namespace, api_version, spec={"matchConstraints": matching()} | spec)


def binding(kind="ValidatingAdmissionPolicy", name="bound", **spec):
    return resource(f"{kind}Binding", name, "", NATIVE, spec={"policyName": "rule"} | spec)


def exception(kind="ValidatingPolicy", name="excuse", labels=None, **spec):
    spec = {"policyRefs": [{"kind": kind, "name": "rule"}]} | spec
    return resource("PolicyException", name, "shop", "policies.kyverno.io/v1", labels, spec=spec)


def pod(name="it", namespace="shop", labels=None, **spec):
    spec = {"containers": [{"name": "app", "image": "app:1"}]} | spec
    return resource("Pod", name, namespace, labels=labels, spec=spec)


def controller_of(kind, subject):
    """A workload with a Pod's name and namespace, whose template is the rest of that Pod."""
    metadata = dict(subject["metadata"])
    name, namespace = metadata.pop("name"), metadata.pop("namespace")
    spec = {"template": ({"metadata": metadata} if metadata else {}) | {"spec": subject["spec"]}}
    if kind == "CronJob":
        spec = {"jobTemplate": {"spec": spec}}
    return resource(kind, name, namespace, "batch/v1" if kind.endswith("Job") else "apps/v1", spec=spec)


def compiled(*bodies):
    return compile_documents(Document(body) for body in bodies)


def run(phase, bodies, subject, operation="CREATE", **request):
    """Evaluate, with the bodies that are not policies standing in for a cluster's objects."""
    found = compiled(*bodies)
    facts = FileFacts([document.body for document in found.objects], complete=True)
    asked = subject if isinstance(subject, Request) else request_for(subject, operation, **request)
    running = getattr(evaluation, phase)(Snapshot(found.policies, found.exceptions), Context(asked, facts))
    running.finish()
    return running


def verdicts(bodies, subject, operation="CREATE", **request):
    return [str(result.status) for result in run("validate", bodies, subject, operation, **request).results]
