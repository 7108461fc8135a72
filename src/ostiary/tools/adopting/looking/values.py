"""The chart values that make Ostiary do what the old engine does."""

from ostiary.kube.client import Client
from ostiary.kube.resources import PODS
from ostiary.model.kinds import ApiResource
from ostiary.model.values import objects_in
from ostiary.tools.adopting.deployments import environment_of, main_container, pod_spec
from ostiary.tools.adopting.looking.draft import ValuesDraft, spared_by
from ostiary.tools.adopting.looking.gatekeeper import carry_gatekeeper
from ostiary.tools.adopting.looking.kyverno import carry_kyverno, reports_api
from ostiary.tools.adopting.old_engine import KYVERNO, OldEngine
from ostiary.tools.adopting.release import KYVERNOS_POLICIES

_PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")


async def draft_values(
    client: Client, engine: OldEngine, other: OldEngine | None, matched: list[ApiResource]
) -> ValuesDraft:
    """`other` is the engine that is not being replaced, and keeps its policies."""
    draft = ValuesDraft()
    if engine.name == KYVERNO:
        await carry_kyverno(client, engine, draft)
        if other:
            draft.put("gatekeeper.enabled", False)
    else:
        await carry_gatekeeper(client, engine, matched, draft)
        if other:
            draft.extend("config.excludePolicies", KYVERNOS_POLICIES)
            # Two controllers would overwrite each other's reports.
            draft.put(
                "reports.api",
                "openreports.io" if reports_api(other) == "wgpolicyk8s.io" else "wgpolicyk8s.io",
            )
    _carry_placement(engine, draft)
    _check_container(engine, draft)
    settings = draft.settings()
    if "kube-system" not in spared_by(settings.namespace_selector) and not settings.filters.skips_object(
        PODS, "kube-system", "*"
    ):
        draft.raise_concern(
            "setting:kube-system",
            f"{engine.name} is sent the writes in kube-system. Ostiary never reviews those",
        )
    return draft


def _carry_placement(engine: OldEngine, draft: ValuesDraft) -> None:
    spec = pod_spec(engine.judge)
    variables = environment_of(main_container(engine.judge)).items()
    proxies = [
        {"name": name, "value": value}
        for name, value in variables
        if name.upper() in _PROXY_VARIABLES and value
    ]
    for component in ("gateway", "controller"):
        draft.extend(f"{component}.extraEnv", proxies)
        for field in ("nodeSelector", "tolerations", "priorityClassName"):
            if spec.get(field):
                draft.put(f"{component}.{field}", spec[field])
    if spec.get("hostNetwork"):  # Both engines may then share a node's ports.
        draft.values.setdefault("gateway", {}).update(hostNetwork=True, port=9543, metricsPort=9590)


def _check_container(engine: OldEngine, draft: ValuesDraft) -> None:
    """These may come from objects of its namespace, which Ostiary's Pods cannot use."""
    container = main_container(engine.judge)
    for each in objects_in(container.get("env")):
        if each["name"].upper() in _PROXY_VARIABLES and each.get("valueFrom"):
            draft.raise_concern(
                "setting:proxy",
                f"{engine.name} takes {each['name']} from another object; set it in both extraEnv",
            )
    for each in objects_in(container.get("volumeMounts")):
        if each["mountPath"].startswith("/etc/ssl/"):
            draft.raise_concern(
                "setting:caCertificates",
                f"{engine.name} trusts the authorities mounted at {each['mountPath']}; give them to Ostiary too",
            )
