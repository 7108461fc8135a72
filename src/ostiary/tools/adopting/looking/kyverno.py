"""Turns Kyverno's ConfigMap and flags into chart values."""

import orjson

from ostiary.kube.client import Client
from ostiary.tools.adopting.deployments import ContainerFlags
from ostiary.tools.adopting.looking.draft import ValuesDraft, selectors_setting, settings_from, sparing_too
from ostiary.tools.adopting.looking.registries import carry_registries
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
_REPORT_FLAGS = ("policyReports", "openreportsEnabled", "backgroundScanInterval")


async def carry_kyverno(client: Client, engine: OldEngine, draft: ValuesDraft) -> None:
    flags = ContainerFlags(engine.judge)
    _carry_settings(engine, draft)
    _carry_exceptions(engine, flags, draft)
    _carry_reports(engine, draft)
    await carry_registries(client, engine, flags, draft)
    await carry_roles(client, engine, draft)
    for name, text in _LOST_SWITCHES.items():
        if flags.is_on(name):
            draft.raise_concern(f"flag:{name}", text)
    draft.note_unread(engine, {*flags.read, *_REPORT_FLAGS})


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
