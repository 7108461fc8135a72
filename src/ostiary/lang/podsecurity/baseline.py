"""The baseline level: what would let a Pod escalate its privileges in a known way."""

from collections.abc import Iterator

from ostiary.lang.podsecurity.control import Breach, Control
from ostiary.lang.podsecurity.pod import Pod, PodPart, list_at, object_at, objects_at
from ostiary.model.values import Json, dig

CONFINED_PROFILES = ("RuntimeDefault", "Localhost")

DEFAULT_CAPABILITIES = (
    *("AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD"),
    *("NET_BIND_SERVICE", "SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT"),
)
# Each with the minor version from which it is allowed.
SELINUX_TYPES = {
    "": 0,
    "container_t": 0,
    "container_init_t": 0,
    "container_kvm_t": 0,
    "container_engine_t": 31,
}
SYSCTLS = {
    "kernel.shm_rmid_forced": 0,
    "net.ipv4.ip_local_port_range": 0,
    "net.ipv4.ip_unprivileged_port_start": 0,
    "net.ipv4.ping_group_range": 0,
    "net.ipv4.tcp_syncookies": 0,
    "net.ipv4.ip_local_reserved_ports": 27,
    "net.ipv4.tcp_fin_timeout": 29,
    "net.ipv4.tcp_keepalive_intvl": 29,
    "net.ipv4.tcp_keepalive_probes": 29,
    "net.ipv4.tcp_keepalive_time": 29,
    "net.ipv4.tcp_rmem": 32,
    "net.ipv4.tcp_wmem": 32,
    "net.ipv4.tcp_notsent_lowat": 37,
    "net.ipv4.tcp_slow_start_after_idle": 37,
}
HANDLERS = (
    ("livenessProbe",),
    ("readinessProbe",),
    ("startupProbe",),
    ("lifecycle", "postStart"),
    ("lifecycle", "preStop"),
)
_METADATA = PodPart("metadata", {}, {})
SECCOMP_FIELD_SINCE = 19
USER_NAMESPACES_SINCE = 35


def added_capabilities(pod: Pod, allowed: tuple[str, ...]) -> Iterator[Breach]:
    for place in pod.containers:
        added = list_at(object_at(place.security, "capabilities"), "add")
        if forbidden := [name for name in added if name not in allowed]:
            yield Breach(place, "securityContext.capabilities.add", forbidden)


def unconfined_profiles(pod: Pod, field: str) -> Iterator[Breach]:
    for place in pod.places:
        if place.security.get(field) is not None:
            kind = object_at(place.security, field).get("type")
            if kind not in CONFINED_PROFILES:
                yield Breach(place, f"securityContext.{field}.type", kind)


def unmasked_proc(pod: Pod) -> Iterator[Breach]:
    for place in pod.containers:
        if place.security.get("procMount") not in (None, "Default"):
            yield Breach(place, "securityContext.procMount", place.security["procMount"])


def _app_armor(pod: Pod, _: int) -> Iterator[Breach]:
    yield from unconfined_profiles(pod, "appArmorProfile")
    for key, value in pod.annotations.items():
        if key.startswith("container.apparmor.security.beta.kubernetes.io/") and not (
            value in ("", "runtime/default") or str(value).startswith("localhost/")
        ):
            yield Breach(_METADATA, f"annotations[{key}]", value)


def _host_namespaces(pod: Pod, _: int) -> Iterator[Breach]:
    for field in ("hostNetwork", "hostPID", "hostIPC"):
        if pod.spec.get(field):
            yield Breach(pod.whole, field, pod.spec[field])


def _host_paths(pod: Pod, _: int) -> Iterator[Breach]:
    for index, volume in objects_at(pod.spec, "volumes"):
        if volume.get("hostPath") is not None:
            yield Breach(pod.whole, f"volumes[{index}].hostPath", dig(volume, "hostPath", "path") or "")


def _host_ports(pod: Pod, _: int) -> Iterator[Breach]:
    for place in pod.containers:
        for index, port in objects_at(place.body, "ports"):
            if port.get("hostPort"):
                yield Breach(place, f"ports[{index}].hostPort", port["hostPort"])


def _handler_hosts(pod: Pod, _: int) -> Iterator[Breach]:
    for place in pod.containers:
        for path in HANDLERS:
            if path[0] in place.body and isinstance(handler := dig(place.body, *path), dict):
                for action in ("httpGet", "tcpSocket"):
                    if action in handler and (host := dig(handler[action], "host")):
                        yield Breach(place, ".".join((*path, action, "host")), host)


def _privileged(pod: Pod, _: int) -> Iterator[Breach]:
    for place in pod.containers:
        if place.security.get("privileged"):
            yield Breach(place, "securityContext.privileged", place.security["privileged"])


def _proc_mount(pod: Pod, version: int) -> Iterator[Breach]:
    if version < USER_NAMESPACES_SINCE or not pod.in_user_namespace:
        yield from unmasked_proc(pod)


def _selinux(pod: Pod, version: int) -> Iterator[Breach]:
    for place in pod.places:
        if not (options := object_at(place.security, "seLinuxOptions")):
            continue
        if not _allowed(SELINUX_TYPES, options.get("type") or "", version):
            yield Breach(place, "securityContext.seLinuxOptions.type", options["type"])
        for field in ("user", "role"):
            if options.get(field):
                yield Breach(place, f"securityContext.seLinuxOptions.{field}", options[field])


def _seccomp(pod: Pod, version: int) -> Iterator[Breach]:
    if version >= SECCOMP_FIELD_SINCE:
        yield from unconfined_profiles(pod, "seccompProfile")
        return
    keys = [
        f"container.seccomp.security.alpha.kubernetes.io/{each.body.get('name')}" for each in pod.containers
    ]
    for key in ("seccomp.security.alpha.kubernetes.io/pod", *keys):
        value = pod.annotations.get(key)
        if value not in (None, "runtime/default", "docker/default") and not str(value).startswith(
            "localhost/"
        ):
            yield Breach(_METADATA, f"annotations[{key}]", value)


def _sysctls(pod: Pod, version: int) -> Iterator[Breach]:
    for index, sysctl in objects_at(pod.whole.security, "sysctls"):
        if not _allowed(SYSCTLS, sysctl.get("name"), version):
            yield Breach(pod.whole, f"securityContext.sysctls[{index}].name", sysctl.get("name"))


def _host_process(pod: Pod, _: int) -> Iterator[Breach]:
    for place in pod.places:
        if value := object_at(place.security, "windowsOptions").get("hostProcess"):
            yield Breach(place, "securityContext.windowsOptions.hostProcess", value)


def _allowed(since: dict[str, int], name: Json, version: int) -> bool:
    return isinstance(name, str) and name in since and since[name] <= version


BASELINE = (
    Control("appArmorProfile", "AppArmor", "forbidden AppArmor profile", _app_armor),
    Control(
        "capabilities_baseline",
        "Capabilities",
        "non-default capabilities",
        lambda pod, _: added_capabilities(pod, DEFAULT_CAPABILITIES),
    ),
    Control("hostNamespaces", "Host Namespaces", "host namespaces", _host_namespaces),
    Control("hostPathVolumes", "HostPath Volumes", "hostPath volumes", _host_paths),
    Control("hostPorts", "Host Ports", "hostPort", _host_ports),
    Control(
        "hostProbesAndHostLifecycle",
        "Host Probes / Lifecycle Hooks",
        "probe or lifecycle host",
        _handler_hosts,
        34,
    ),
    Control("privileged", "Privileged Containers", "privileged", _privileged),
    Control("procMount", "/proc Mount Type", "procMount", _proc_mount),
    Control("seLinuxOptions", "SELinux", "seLinuxOptions", _selinux),
    Control("seccompProfile_baseline", "Seccomp", "seccompProfile", _seccomp),
    Control("sysctls", "Sysctls", "forbidden sysctls", _sysctls),
    Control("windowsHostProcess", "HostProcess", "hostProcess", _host_process),
)
