"""Turns Kyverno's ConfigMap and flags into chart values."""

import orjson

from ostiary.kube.client import Client
from ostiary.kube.resources import SERVICE_ACCOUNTS
from ostiary.tools.adopting.concerns import note
from ostiary.tools.adopting.deployments import ContainerFlags, annotations_of, pod_spec
from ostiary.tools.adopting.looking.draft import ValuesDraft, selectors_setting, settings_from, sparing_too
from ostiary.tools.adopting.looking.roles import carry_roles
from ostiary.tools.adopting.old_engine import OldEngine
from ostiary.tools.adopting.patches import own_settings

_INTERNAL_SETTINGS = ("updateRequestThreshold", "maxContextSize", "successEventActions")
_LOST_SWITCHES = {
    "forceFailurePolicyIgnore": "Kyverno ignores every failure. Ostiary follows each policy's failurePolicy, "
    "so an error or an outage can deny; set it to Ignore where it must not",
    "protectManagedResources": "Kyverno denies edits to what it generated. Ostiary allows them, and puts back "
    "what a rule synchronizes",
    "allowInsecureRegistry": "Kyverno reaches any registry without TLS; list those that need it in insecureRegistries",
}
_CLOUD_IDENTITIES = (
    "eks.amazonaws.com/role-arn",
    "iam.gke.io/gcp-service-account",
    "azure.workload.identity/client-id",
)


async def carry_kyverno(client: Client, engine: OldEngine, draft: ValuesDraft) -> None:
    flags = ContainerFlags(engine.judge)
    _carry_settings(engine, draft)
    _carry_exceptions(engine, flags, draft)
    _carry_reports(engine, draft)
    await _carry_registries(client, engine, flags, draft)
    await carry_roles(client, engine, draft)
    for name, text in _LOST_SWITCHES.items():
        if flags.is_on(name):
            draft.raise_concern(f"flag:{name}", text)
    if unread := sorted(flags.unread()):
        draft.concerns.append(note(f"Not carried over from Kyverno's flags: {', '.join(unread)}"))


def reports_api(engine: OldEngine) -> str:
    reporter = engine.component("reports")
    flags = ContainerFlags(reporter)
    if reporter is None or not flags.is_on("policyReports", default=True):
        return "none"
    return "openreports.io" if flags.is_on("openreportsEnabled") else "wgpolicyk8s.io"


def _carry_settings(engine: OldEngine, draft: ValuesDraft) -> None:
    data = own_settings(engine)
    theirs = settings_from(data, engine.config_map)
    # What Kyverno leaves unset must not get the chart's default.
    config = {"resourceFilters": "", "excludeGroups": ""}
    for key, text in data.items():
        if not settings_from({key: text}).warnings:
            config[key] = text
        elif key not in _INTERNAL_SETTINGS:
            draft.raise_concern(
                f"setting:{key}", f'Kyverno has "{text}" here, which has no effect in Ostiary'
            )
    namespaces = sparing_too(theirs.namespace_selector, {engine.namespace})
    config["webhooks"] = orjson.dumps(selectors_setting(namespaces, theirs.object_selector)).decode()
    draft.put("config", config)


def _carry_exceptions(engine: OldEngine, flags: ContainerFlags, draft: ValuesDraft) -> None:
    # Before 1.13, exceptions counted everywhere unless a flag said otherwise. They were on from 1.11.
    is_old = () < engine.version < (1, 13)
    namespace = flags.last("exceptionNamespace") or ("*" if is_old else "")
    if flags.is_on("enablePolicyException", default=is_old and engine.version >= (1, 11)) and namespace:
        draft.put("exceptionNamespaces", [namespace])


def _carry_reports(engine: OldEngine, draft: ValuesDraft) -> None:
    draft.put("reports.api", reports_api(engine))
    if interval := ContainerFlags(engine.component("reports")).last("backgroundScanInterval"):
        draft.put("reports.scanInterval", interval)


async def _carry_registries(
    client: Client, engine: OldEngine, flags: ContainerFlags, draft: ValuesDraft
) -> None:
    names = [name.strip() for name in flags.last("imagePullSecrets").split(",") if name.strip()]
    draft.extend("imageSecrets", [name for name in names if "/" not in name])
    for component in ("gateway", "controller"):
        draft.extend(f"{component}.extraArgs", [f"--image-pull-secret={name}" for name in names])
    if mirror := flags.last("tufMirror") if flags.is_on("enableTuf") else "":
        draft.raise_concern(
            "flag:tufMirror",
            f"Kyverno trusts the Sigstore at {mirror}; give Ostiary the same, as docs/images.md says",
        )
    name = pod_spec(engine.judge).get("serviceAccountName") or "default"
    account = await client.get(SERVICE_ACCOUNTS, name, engine.namespace) or {}
    for key in annotations_of(account).keys() & _CLOUD_IDENTITIES:
        draft.raise_concern(
            "rights:cloud",
            f"Kyverno's account has a cloud identity ({key}). Let Ostiary's accounts assume it, "
            "and set their serviceAccount.annotations",
        )
