"""The Pod Security Standards in CEL, which is then read like a policy's own. It mirrors `lang.podsecurity`."""

from collections.abc import Iterator
from typing import NamedTuple

from ostiary.backends.cel.screen import relations, requests
from ostiary.backends.cel.screen.cel_expressions import read_cel
from ostiary.backends.cel.screen.formulas import ALWAYS, Formula, conjoin, disjoin
from ostiary.backends.cel.screen.limits import CONTAINER_LISTS
from ostiary.backends.cel.screen.lists import items_of
from ostiary.backends.cel.screen.printing import RulePrinting
from ostiary.backends.cel.screen.values import NO_KEY, Cases, Fixed, Item, member, sides, surely, then, where
from ostiary.backends.cel.text.code import literal
from ostiary.backends.cel.unprintable import Unprintable
from ostiary.ir.expressions import Cel
from ostiary.ir.judgements import PodSecurity
from ostiary.lang.cel.environment import Environment
from ostiary.lang.podsecurity import baseline, restricted
from ostiary.lang.podsecurity.standard import Standard


class _Demands(NamedTuple):
    """What one control asks of the Pod itself, and of each container, `c`."""

    pod: str = "true"
    container: str = "true"


def _of_both(test: str) -> _Demands:
    """`@` stands for whatever has the securityContext."""
    return _Demands(test.replace("@", "pod.spec"), test.replace("@", "c"))


def _confined(profile: str) -> str:
    kind = f"@.securityContext.{profile}.type in {literal(list(baseline.CONFINED_PROFILES))}"
    return f"(!has(@.securityContext) || !has(@.securityContext.{profile}) || {kind})"


def _annotations(prefix: str, *allowed: str) -> str:
    annotations = "pod.metadata.annotations"
    value = f"{annotations}[key]"
    test = f"!key.startsWith('{prefix}') || {value} in {literal(list(allowed))} || {value}.startsWith('localhost/')"
    return f"(!has({annotations}) || {annotations}.all(key, {test}))"


def _adds_only(*allowed: str) -> str:
    return f"c.?securityContext.capabilities.add.orValue([]).all(name, name in {literal(list(allowed))})"


def _demands(minor: int) -> dict[str, _Demands]:
    """By the control's id."""

    def since(versions: dict[str, int]) -> str:
        return str(literal([name for name, first in versions.items() if first <= minor]))

    windows = "pod.spec.?os.name.orValue('') == 'windows'" if minor >= restricted.WINDOWS_SINCE else "false"
    own_users = "!pod.spec.?hostUsers.orValue(true)" if minor >= baseline.USER_NAMESPACES_SINCE else "false"
    masked = "c.?securityContext.procMount.orValue('Default') == 'Default'"
    armor, seccomp = _of_both(_confined("appArmorProfile")), _of_both(_confined("seccompProfile"))
    armor_notes = _annotations("container.apparmor.security.beta.kubernetes.io/", "", "runtime/default")
    seccomp_notes = " && ".join(
        _annotations(f"{prefix}seccomp.security.alpha.kubernetes.io/", "runtime/default", "docker/default")
        for prefix in ("", "container.")
    )
    hosts = " && ".join(
        f"c.?{'.'.join(path)}.{action}.host.orValue('') == ''"
        for path in baseline.HANDLERS
        for action in ("httpGet", "tcpSocket")
    )
    selinux = "@.?securityContext.seLinuxOptions.{}.orValue('')".format
    sources = " || ".join(f"has(volume.{name})" for name in restricted.VOLUME_TYPES)
    known_source = f"size(volume) == 2 && ({sources}) || size(volume) == 1"  # One key is its name.
    inherits = "pod.spec.?securityContext.{0}.hasValue() || c.?securityContext.{0}.hasValue()".format
    non_root = _of_both(f"{own_users} || @.?securityContext.runAsNonRoot.orValue(true)")
    return {
        "appArmorProfile": armor._replace(pod=f"{armor.pod} && {armor_notes}"),
        "capabilities_baseline": _Demands(container=_adds_only(*baseline.DEFAULT_CAPABILITIES)),
        "hostNamespaces": _Demands(
            " && ".join(
                f"!pod.spec.?{field}.orValue(false)" for field in ("hostNetwork", "hostPID", "hostIPC")
            )
        ),
        "hostPathVolumes": _Demands("pod.spec.?volumes.orValue([]).all(volume, !has(volume.hostPath))"),
        "hostPorts": _Demands(container="c.?ports.orValue([]).all(port, port.?hostPort.orValue(0) == 0)"),
        "hostProbesAndHostLifecycle": _Demands(container=hosts),
        "privileged": _Demands(container="!c.?securityContext.privileged.orValue(false)"),
        "procMount": _Demands(container=f"{masked} || {own_users}"),
        "seLinuxOptions": _of_both(
            f"{selinux('type')} in {since(baseline.SELINUX_TYPES)}"
            f" && {selinux('user')} == '' && {selinux('role')} == ''"
        ),
        "seccompProfile_baseline": seccomp
        if minor >= baseline.SECCOMP_FIELD_SINCE
        else _Demands(seccomp_notes),
        "sysctls": _Demands(
            f"pod.spec.?securityContext.sysctls.orValue([]).all(sysctl, sysctl.name in {since(baseline.SYSCTLS)})"
        ),
        "windowsHostProcess": _of_both("!@.?securityContext.windowsOptions.hostProcess.orValue(false)"),
        "allowPrivilegeEscalation": _Demands(
            container=f"!c.?securityContext.allowPrivilegeEscalation.orValue(true) || {windows}"
        ),
        "capabilities_restricted": _Demands(
            container=f"'ALL' in c.securityContext.capabilities.drop && {_adds_only('NET_BIND_SERVICE')} || {windows}"
        ),
        "procMount_restricted": _Demands(container=masked),
        "restrictedVolumes": _Demands(f"pod.spec.?volumes.orValue([]).all(volume, {known_source})"),
        "runAsNonRoot": non_root._replace(
            container=f"({non_root.container}) && ({inherits('runAsNonRoot')} || {own_users})"
        ),
        "runAsUser": _of_both(f"@.?securityContext.runAsUser.orValue(1) != 0 || {own_users}"),
        "seccompProfile_restricted": _Demands(
            f"{seccomp.pod} || {windows}",
            f"{seccomp.container} && ({inherits('seccompProfile')}) || {windows}",
        ),
    }


def pod_security_passes(printing: RulePrinting, check: PodSecurity) -> Formula:
    """An exclusion counts if it lifts a whole control. One for some fields or values is left to the gateway."""
    template = printing.shape.template
    if template is None:
        raise Unprintable("Pod Security is screened only for Pods and their controllers")
    pod = _at(requests.new_object(printing.shape), *template)
    if any(each.field or each.values for each in check.excluded):
        printing.give_up(
            "what an exclusion of some fields or values lets by needs the gateway", "", check.origin
        )
    return where(pod, lambda item: ALWAYS if item.is_null else conjoin(*_controls(printing, check, item)))


def _controls(printing: RulePrinting, check: PodSecurity, pod: Item) -> Iterator[Formula]:
    standard, loops = Standard(check.level, check.version), printing.loops
    demands = _demands(standard.minor)

    def holds(source: str, container: Item = NO_KEY) -> Formula:
        expression = Cel(source, Environment(), frozenset(), check.origin)
        return sides(
            read_cel(printing, expression, {"pod": lambda: surely(pod), "c": lambda: surely(container)})
        ).yes

    in_containers = []
    for control in standard.controls:
        whole = [
            each
            for each in check.excluded
            if each.control == control.name and not (each.field or each.values)
        ]
        if all(each.images for each in whole):
            yield holds(demands[control.id].pod)
        in_containers.append(
            (demands[control.id].container, [image for each in whole for image in each.images])
        )

    def is_compliant(container: Item) -> Formula:
        def is_excluded(images: list[str]) -> Cases:
            image = member(container, Fixed("image")) if images else ()
            return then(image, lambda text: () if text is NO_KEY else relations.like_any(text, images, loops))

        return conjoin(
            *(
                disjoin(holds(test, container), sides(is_excluded(images)).yes)
                for test, images in in_containers
            )
        )

    for field in CONTAINER_LISTS:
        listed = _at(surely(pod), "spec", field)
        yield where(
            listed, lambda items: loops.every(items_of(items), is_compliant) if items.kind is list else ALWAYS
        )


def _at(cases: Cases, *keys: str) -> Cases:
    """Null stays null."""
    if not keys:
        return cases
    return then(
        cases, lambda item: surely(item) if item.is_null else _at(member(item, Fixed(keys[0])), *keys[1:])
    )
