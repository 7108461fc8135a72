"""The fields in which Kubernetes' validation allows no `*` or `?`, so that they are never a wildcard pattern."""

# By the last part of a type's name. For a list or a map, this is about its values.
_FIELDS = {
    "ObjectMeta": "namespace labels uid",
    "Review": "operation namespace subResource kind",
    "LabelSelector": "matchLabels",
    "PodSpec": "serviceAccountName nodeName nodeSelector priorityClassName runtimeClassName restartPolicy "
    "dnsPolicy hostname subdomain",
    "Container": "name imagePullPolicy",
    "EphemeralContainer": "name imagePullPolicy",
    "ContainerPort": "name protocol",
    "Volume": "name",
    "VolumeMount": "name",
    "SecurityContext": "procMount",
    "SeccompProfile": "type",
    "AppArmorProfile": "type",
    "Sysctl": "name",
    "Toleration": "key operator effect",
    "ServiceSpec": "type selector externalName externalTrafficPolicy",
    "ServicePort": "name protocol",
    "IngressSpec": "ingressClassName",
    "PersistentVolumeClaimSpec": "storageClassName accessModes",
    "RoleRef": "kind apiGroup",
    "Subject": "kind",
    "Image": "registry path name tag",
}
# Elsewhere, as in RBAC, a name can be almost any text.
_GROUPS_WITH_DNS_NAMES = ("core.", "apps.", "batch.", "networking.")


def is_wildcard_free(type_name: str, key: str) -> bool:
    """For `metadata`, this tells of the name in it. A type may be several, joined by `|`."""
    types = type_name.rstrip("|").split("|")
    if key == "metadata":
        return all(
            each.startswith(_GROUPS_WITH_DNS_NAMES) and not each.endswith(("Event", "TemplateSpec"))
            for each in types
        )
    return all(key in _FIELDS.get(each.rpartition(".")[2], "").split() for each in types)
