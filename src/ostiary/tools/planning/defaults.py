"""Gives a manifest the defaults that the API server fills in before any policy sees it."""

from ostiary.lang.signed_manifests.defaults import ASSIGNED, as_admitted, defaults_for, kind_of
from ostiary.model.pod_controllers import POD_SPECS
from ostiary.model.values import Json, JsonObject, dig

# The API server sets these only for some values of another field.
_CONDITIONAL = ("spec.completions", "spec.externalTrafficPolicy", "spec.allocateLoadBalancerNodePorts")
_STRATEGIES = {"Deployment": "strategy", "DaemonSet": "updateStrategy", "StatefulSet": "updateStrategy"}


def with_defaults(manifest: JsonObject) -> JsonObject:
    """A copy. What the cluster picks, such as a Service's address, stays unset."""
    body = {key: value for key, value in as_admitted(manifest, {}).items() if value is not None}
    defaults = defaults_for(kind_of(body))
    for path, default in (_empty_maps(body) | defaults).items():
        if default is not ASSIGNED and path not in _CONDITIONAL:
            body = _filled(body, path.split("."), default)
    return body


def _empty_maps(body: JsonObject) -> dict[str, object]:
    """Those that a workload always has."""
    group, kind = kind_of(body)
    if kind not in POD_SPECS or group not in ("", "apps", "batch"):
        return {}
    pod = ".".join(POD_SPECS[kind])
    paths = [f"{pod}.securityContext", f"{pod}.containers.*.resources", f"{pod}.initContainers.*.resources"]
    if strategy := _STRATEGIES.get(kind):
        paths.append(f"spec.{strategy}")
        if dig(body, "spec", strategy, "type") in (None, "RollingUpdate"):
            paths.append(f"spec.{strategy}.rollingUpdate")
    return {path: {} for path in paths}


def _filled(holder: Json, path: list[str], default: object) -> Json:
    """A field gets its default only where its parent is there."""
    key, *rest = path
    if key == "*":
        return [_filled(each, rest, default) for each in holder] if isinstance(holder, list) else holder
    if not isinstance(holder, dict):
        return holder
    value = holder.get(key)
    if rest:
        value = _filled(value, rest, default)
    elif value is None:
        value = default(holder) if callable(default) else default
    return holder if value is holder.get(key) or value == "" else holder | {key: value}
