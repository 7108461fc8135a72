"""A control plane with Ostiary and a witness in it, and what became of each write."""

import base64
import contextlib
import json
from collections import defaultdict
from functools import partial
from typing import NamedTuple

from ostiary.analysis.schemas import Schemas
from ostiary.analysis.types.checker import check_types
from ostiary.dialects.compiler import compile_documents
from ostiary.documents.document import Document
from ostiary.model.kinds import guess_plural
from ostiary.model.values import dig
from tests.screening.cases import OPEN_GROUP, OPEN_KINDS
from tests.screening.writes import Write
from tests.support.api_client import ApiError, wait_for
from tests.support.cluster_cases import conditions, pod, store_unchecked, stored
from tests.support.control_plane import ControlPlane
from tests.support.installation import Installation
from tests.support.scripted_webhook import answer, scripted_webhook

ADMISSION = "admissionregistration.k8s.io/v1"
# They would refuse test objects for naming an account or a class that this cluster lacks.
_PLUGINS_OFF = "ServiceAccount,Priority,RuntimeClass,PodSecurity"
# Nothing is filtered, so every review is the engine's to judge. With one API server the probe alone must do.
_VALUES = {
    "gateway.workers": 1,
    "gateway.screen.settlingTime": "0s",
    "controller.enabled": False,
    "config.resourceFilters": "",
}
WRITERS = "screening:writers"
_METHODS = {"CREATE": "POST", "UPDATE": "PUT", "DELETE": "DELETE", "CONNECT": "POST"}


class Reply(NamedTuple):
    status: int
    message: str  # of a refusal
    warnings: str
    request: dict | None  # as validating webhooks were sent it, if they were


@contextlib.contextmanager
def screening_cluster():
    flags = [f"--disable-admission-plugins={_PLUGINS_OFF}"]
    with (
        ControlPlane(controllers=False, api_server_flags=flags) as plane,
        Installation(plane, namespace="ostiary", values=_VALUES, balanced=True) as ostiary,
        scripted_webhook(plane.directory) as witness,
    ):
        yield ScreeningCluster(ostiary, witness)


def _is_ill_typed(body):
    schemas = Schemas()
    schemas.kept.clear()  # as sure as a cluster's own
    policies = compile_documents([Document(body)], lambda *_: None).policies
    return any(finding.certain for policy in policies for finding in check_types(policy, schemas))


class ScreeningCluster:
    def __init__(self, ostiary, witness):
        self.ostiary, self.api = ostiary, ostiary.plane.api
        self._enforced, self._witnessed = [], None
        witness.script = self._witness
        self._register_witness(witness)

    def serve_kinds_of(self, bodies):
        """Define each unknown kind, with a schema that takes anything."""
        built_in = {group["name"] for group in self.api.request("GET", "/apis")["groups"]}
        versions = defaultdict(set, {(OPEN_GROUP, kind): {"v1"} for kind in OPEN_KINDS.values()})
        for body in bodies:
            group, _, version = body["apiVersion"].rpartition("/")
            if "." in group and group not in built_in:
                versions[group, body["kind"]].add(version)
        for (group, kind), names in versions.items():
            self.api.apply(_open_definition(group, kind, sorted(names)))
        for (group, kind), names in versions.items():
            wait_for(partial(self.api.resource, f"{group}/{min(names)}", kind), kind)

    def store(self, body):
        """The object as stored, or None if the API server does not take it."""
        try:
            made = self.api.create(body)
        except ApiError:
            return None
        kept = ("name", "namespace", "labels", "annotations", "resourceVersion")
        return made | {"metadata": {key: value for key, value in made["metadata"].items() if key in kept}}

    def enforce(self, policies):
        """Put these in the place of the last ones, and wait until they are Ready."""
        while self._enforced:
            gone = self._enforced.pop()
            self.api.delete(gone["apiVersion"], gone["kind"], gone["metadata"]["name"])
        for policy in policies:
            wait_for(partial(self.api.resource, policy["apiVersion"], policy["kind"]), "a constraint's kind")
            self._create(policy)
            self._enforced.append(policy)
        for policy in policies:
            wait_for(partial(self._is_ready, policy), policy["metadata"]["name"])

    def _create(self, policy):
        """One that the type check refuses may have been stored earlier, so its screen must be right too."""
        try:
            self.api.create(policy)
        except ApiError:
            if not _is_ill_typed(policy):
                raise
            store_unchecked(self.ostiary, policy)

    def send(self, write):
        self._witnessed = None
        try:
            path = self.api.path_of(write.body, named=write.operation != "CREATE")
        except ApiError as error:  # The kind is not served.
            return Reply(error.status, str(error), "", None)
        user = {"Impersonate-User": write.user or "writer", "Impersonate-Group": WRITERS}
        path += f"/{write.subresource}" if write.subresource else ""
        path += "" if write.operation == "CONNECT" else "?dryRun=All"
        body = write.body if write.operation in ("CREATE", "UPDATE") else None
        if write.subresource == "scale":
            scale = {"apiVersion": "autoscaling/v1", "kind": "Scale", "metadata": body["metadata"]}
            body = scale | {"spec": {"replicas": dig(body, "spec", "replicas")}}
        status, headers, content = self.api.raw(_METHODS[write.operation], path, body, headers=user)
        message = json.loads(content)["message"] if status >= 400 else ""
        return Reply(status, message, "\n".join(headers.get_all("Warning", ())), self._witnessed)

    def _is_ready(self, policy):
        if "gatekeeper.sh" in policy["apiVersion"]:
            (entry,) = stored(self.api, policy).get("status", {}).get("byPod", [{"errors": []}])
            return "errors" not in entry
        return {each["status"] for each in conditions(self.api, policy)} == {"True"}

    def _witness(self, request):
        self._witnessed = request
        return 200, {"Content-Type": "application/json"}, answer(request["uid"])

    def _register_witness(self, witness):
        rbac = "rbac.authorization.k8s.io"
        self.api.create(
            {
                "apiVersion": f"{rbac}/v1",
                "kind": "ClusterRoleBinding",
                "metadata": {"name": "writers"},
                "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": "cluster-admin"},
                "subjects": [{"apiGroup": rbac, "kind": "Group", "name": WRITERS}],
            }
        )
        bundle = base64.b64encode(witness.ca_file.read_bytes()).decode()
        webhook = {
            "name": "witness.example.com",
            "clientConfig": {"url": witness.url, "caBundle": bundle},
            "rules": [{"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["*"], "resources": ["*/*"]}],
            "matchConditions": [{"name": "ours", "expression": f"'{WRITERS}' in request.userInfo.groups"}],
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
            "timeoutSeconds": 30,
        }
        identity = {"apiVersion": ADMISSION, "kind": "ValidatingWebhookConfiguration"}
        self.api.create(identity | {"metadata": {"name": "witness"}, "webhooks": [webhook]})
        wait_for(lambda: self.send(Write("CREATE", pod())).request, "the witness")


def _open_definition(group, kind, versions):
    plural = guess_plural(kind)
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": f"{plural}.{group}",
            "annotations": {"api-approved.kubernetes.io": "unapproved"},
        },
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [
                {"name": name, "served": True, "storage": name == versions[0], "schema": schema}
                for name in versions
            ],
        },
    }
