"""The restricted level: what a hardened Pod must set, beyond the baseline."""

from collections.abc import Iterator

from ostiary.lang.podsecurity import baseline
from ostiary.lang.podsecurity.control import Breach, Control
from ostiary.lang.podsecurity.pod import Pod, list_at, object_at, objects_at

WINDOWS_SINCE = 25
VOLUME_TYPES = (
    *("configMap", "csi", "downwardAPI", "emptyDir", "ephemeral", "image"),
    *("persistentVolumeClaim", "projected", "secret"),
)


def _linux_only(pod: Pod, version: int) -> bool:
    """Windows Pods may not set the Linux fields, and from v1.25 need not."""
    return version < WINDOWS_SINCE or not pod.on_windows


def _root_is_the_hosts(pod: Pod, version: int) -> bool:
    return version < baseline.USER_NAMESPACES_SINCE or not pod.in_user_namespace


def _privilege_escalation(pod: Pod, version: int) -> Iterator[Breach]:
    for place in pod.containers if _linux_only(pod, version) else ():
        value = place.security.get("allowPrivilegeEscalation")
        if value is not False:
            # To Kyverno's messages and exclusions, unset within a securityContext is the value nil.
            unset = value is None and place.body.get("securityContext") is not None
            yield Breach(place, "securityContext.allowPrivilegeEscalation", "nil" if unset else value)


def _capabilities(pod: Pod, version: int) -> Iterator[Breach]:
    if not _linux_only(pod, version):
        return
    for place in pod.containers:
        dropped = list_at(object_at(place.security, "capabilities"), "drop")
        if "ALL" not in dropped:
            yield Breach(place, "securityContext.capabilities.drop", dropped or None)
    yield from baseline.added_capabilities(pod, ("NET_BIND_SERVICE",))


def _volume_types(pod: Pod, _: int) -> Iterator[Breach]:
    for index, volume in objects_at(pod.spec, "volumes"):
        for field, source in volume.items():
            if field != "name" and field not in VOLUME_TYPES and source is not None:
                value = source.get("path", "") if field == "hostPath" and isinstance(source, dict) else source
                yield Breach(pod.whole, f"volumes[{index}].{field}", value)


def _non_root(pod: Pod, version: int) -> Iterator[Breach]:
    if not _root_is_the_hosts(pod, version):
        return
    field = "securityContext.runAsNonRoot"
    values = [(place, place.security.get("runAsNonRoot")) for place in pod.places]
    yield from (
        Breach(place, field, value) for place, value in values if value is not None and value is not True
    )
    if values[0][1] is None:
        yield from (Breach(place, field) for place, value in values[1:] if value is None)


def _non_root_user(pod: Pod, version: int) -> Iterator[Breach]:
    for place in pod.places if _root_is_the_hosts(pod, version) else ():
        if place.security.get("runAsUser") == 0:
            yield Breach(place, "securityContext.runAsUser", 0)


def _seccomp(pod: Pod, version: int) -> Iterator[Breach]:
    if not _linux_only(pod, version):
        return
    yield from baseline.unconfined_profiles(pod, "seccompProfile")
    if pod.whole.security.get("seccompProfile") is None:
        for place in pod.containers:
            if place.security.get("seccompProfile") is None:
                yield Breach(place, "securityContext.seccompProfile.type")


RESTRICTED = (
    Control(
        "allowPrivilegeEscalation",
        "Privilege Escalation",
        "allowPrivilegeEscalation != false",
        _privilege_escalation,
        8,
    ),
    Control(
        "capabilities_restricted",
        "Capabilities",
        "unrestricted capabilities",
        _capabilities,
        22,
        "capabilities_baseline",
    ),
    Control(
        "procMount_restricted",
        "/proc Mount Type",
        "procMount",
        lambda pod, _: baseline.unmasked_proc(pod),
        baseline.USER_NAMESPACES_SINCE,
        "procMount",
    ),
    # Kyverno keeps the hostPath check beside this one, so a hostPath volume needs both excluded.
    Control("restrictedVolumes", "Volume Types", "restricted volume types", _volume_types),
    Control("runAsNonRoot", "Running as Non-root", "runAsNonRoot != true", _non_root),
    Control("runAsUser", "Running as Non-root user", "runAsUser=0", _non_root_user, 23),
    Control(
        "seccompProfile_restricted", "Seccomp", "seccompProfile", _seccomp, 19, "seccompProfile_baseline"
    ),
)
