"""Discovery without a cluster: the built-in kinds, those that CRDs define, and those that are in use."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TypeAlias

from ostiary.model.kinds import ApiResource, guess_plural, resource_of
from ostiary.model.values import JsonObject, dig

# Objects that are read only when their group and kind is asked for.
ObjectsByKind: TypeAlias = Mapping[tuple[str, str], Iterable[JsonObject]]

_DEFINITION = ("apiextensions.k8s.io", "CustomResourceDefinition")
_BUILT_IN = {
    "": "Binding ComponentStatus ConfigMap Endpoints Event LimitRange Namespace Node PersistentVolume "
    "PersistentVolumeClaim Pod PodTemplate ReplicationController ResourceQuota Secret Service ServiceAccount",
    "admissionregistration.k8s.io": "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding "
    "MutatingWebhookConfiguration ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding "
    "ValidatingWebhookConfiguration",
    "apiextensions.k8s.io": "CustomResourceDefinition",
    "apiregistration.k8s.io": "APIService",
    "apps": "ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet",
    "autoscaling": "HorizontalPodAutoscaler",
    "batch": "CronJob Job",
    "certificates.k8s.io": "CertificateSigningRequest",
    "coordination.k8s.io": "Lease",
    "discovery.k8s.io": "EndpointSlice",
    "events.k8s.io": "Event",
    "flowcontrol.apiserver.k8s.io": "FlowSchema PriorityLevelConfiguration",
    "networking.k8s.io": "IPAddress Ingress IngressClass NetworkPolicy ServiceCIDR",
    "node.k8s.io": "RuntimeClass",
    "policy": "PodDisruptionBudget",
    "rbac.authorization.k8s.io": "ClusterRole ClusterRoleBinding Role RoleBinding",
    "resource.k8s.io": "DeviceClass ResourceClaim ResourceClaimTemplate ResourceSlice",
    "scheduling.k8s.io": "PriorityClass",
    "storage.k8s.io": "CSIDriver CSINode CSIStorageCapacity StorageClass VolumeAttachment",
}


def built_in_kinds(group: str) -> list[str]:
    return _BUILT_IN.get(group, "").split()


def outline(objects: ObjectsByKind) -> Iterator[JsonObject]:
    """All that a Catalog reads of these objects: the CRDs, and which kinds there are."""
    for group, kind in objects:
        yield {"apiVersion": f"{group}/", "kind": kind}
    yield from objects.get(_DEFINITION, ())


class Catalog:
    """The kinds that a set of objects makes known."""

    def __init__(self, objects: Iterable[JsonObject] = (), served: Iterable[ApiResource] = ()) -> None:
        self._defined: dict[tuple[str, str], tuple[str, bool]] = {}  # group and kind to plural and scope
        self._kinds: dict[tuple[str, str], str] = {}  # group and plural to kind
        for each in served:
            self._defined[each.group, each.kind] = (each.plural, each.namespaced)
        for body in objects:
            group, kind = str(body.get("apiVersion")).rpartition("/")[0], str(body.get("kind"))
            self._kinds.setdefault((group, guess_plural(kind)), kind)
            if (group, kind) == _DEFINITION:
                self._define(body)

    def of_kind(self, api_version: str, kind: str) -> ApiResource:
        """Describe a kind; what is not known is guessed."""
        group, _, version = api_version.rpartition("/")
        defined = self._defined.get((group, kind))
        return ApiResource(group, version, kind, *defined) if defined else resource_of(api_version, kind)

    def describe(self, api_version: str, resource: str) -> ApiResource | None:
        """Describe a kind or a plural. A plural that nothing here defines or uses gives None."""
        if resource[:1].isupper():
            return self.of_kind(api_version, resource)
        group = api_version.rpartition("/")[0]
        built_in = (kind for kind in built_in_kinds(group) if guess_plural(kind) == resource)
        kind = self._kinds.get((group, resource)) or next(built_in, None)
        return self.of_kind(api_version, kind) if kind else None

    def _define(self, definition: JsonObject) -> None:
        spec = definition.get("spec")
        group, kind, plural = dig(spec, "group"), dig(spec, "names", "kind"), dig(spec, "names", "plural")
        if isinstance(group, str) and isinstance(kind, str) and isinstance(plural, str):
            self._defined[group, kind] = (plural, dig(spec, "scope") != "Cluster")
            self._kinds[group, plural] = kind
