"""Turns Gatekeeper's webhooks, flags and Config into chart values."""

import orjson

from ostiary.ir.replication import CONFIG_GROUP, CONFIG_PLACE, SYNC_SET_GROUP
from ostiary.kube.client import Client
from ostiary.kube.resources import MUTATING_WEBHOOKS, NAMESPACES, VALIDATING_WEBHOOKS
from ostiary.model import wildcard
from ostiary.model.kinds import ApiResource
from ostiary.model.values import JsonObject, dig, objects_in
from ostiary.tools.adopting.concerns import note
from ostiary.tools.adopting.deployments import ContainerFlags, name_of
from ostiary.tools.adopting.looking.draft import ValuesDraft, selectors_setting, sparing_too
from ostiary.tools.adopting.old_engine import OldEngine
from ostiary.tools.adopting.patches import unmuted_selector

_IGNORE = "admission.gatekeeper.sh/ignore"
_NOT_IGNORED = {"key": _IGNORE, "operator": "DoesNotExist"}
_READ_FLAGS = ("operation", "audit-interval", "mutation-annotations")
_EXEMPTING_FLAGS = {
    "exempt-namespace": "{}",
    "exempt-namespace-prefix": "{}*",
    "exempt-namespace-suffix": "*{}",
}
# For a kind, the flag without which Gatekeeper leaves it idle.
GATEKEEPERS_SWITCHES = {
    "ExpansionTemplate": "enable-generator-resource-expansion",
    "Provider": "enable-external-data",
}


async def carry_gatekeeper(
    client: Client, engine: OldEngine, matched: list[ApiResource], draft: ValuesDraft
) -> None:
    """`matched` are the kinds that its policies are about."""
    webhooks = engine.resource_webhooks(VALIDATING_WEBHOOKS.kind) + engine.resource_webhooks(
        MUTATING_WEBHOOKS.kind
    )
    await _carry_selectors(client, engine, next(iter(webhooks), {}), draft)
    _check_webhooks(webhooks, draft)
    synced = await _synced_kinds(client, engine, draft)
    draft.extend("gateway.extraRules", _reading(synced))
    draft.extend("controller.extraRules", _reading([*synced, *matched]))
    for interval in (
        each
        for deployment in engine.deployments
        for each in ContainerFlags(deployment).every("audit-interval")
    ):
        if interval.isdecimal() and int(interval):
            draft.concerns.append(
                note(
                    f"Gatekeeper audits every {interval} s. Ostiary scans each object when it changes, and all hourly"
                )
            )
    if ContainerFlags(engine.judge).is_on("mutation-annotations"):
        draft.raise_concern(
            "flag:mutation-annotations", "Ostiary does not annotate the objects that it mutates"
        )
    draft.note_unread(engine, {*_READ_FLAGS, *_EXEMPTING_FLAGS, *GATEKEEPERS_SWITCHES.values()})


async def _carry_selectors(
    client: Client, engine: OldEngine, webhook: JsonObject, draft: ValuesDraft
) -> None:
    namespaces, spared = dict(webhook.get("namespaceSelector") or {}), {engine.namespace}
    expressions = objects_in(namespaces.get("matchExpressions"))
    # Only Gatekeeper's own webhook keeps a tenant from setting this label, so names take its place.
    if _NOT_IGNORED in expressions:
        namespaces["matchExpressions"] = [each for each in expressions if each != _NOT_IGNORED]
        spared |= {name for name, may in (await labelled_to_ignore(client, engine)).items() if may}
        draft.concerns.append(
            note(
                f"The label {_IGNORE} exempts nothing in Ostiary; config.webhooks spares {', '.join(sorted(spared))}"
            )
        )
    selectors = selectors_setting(sparing_too(namespaces, spared), unmuted_selector(webhook))
    # Gatekeeper has no filters, so the chart's must go.
    draft.put(
        "config", {"resourceFilters": "", "excludeGroups": "", "webhooks": orjson.dumps(selectors).decode()}
    )
    if conditions := webhook.get("matchConditions"):
        draft.put("config.matchConditions", orjson.dumps(conditions).decode())


async def labelled_to_ignore(client: Client, engine: OldEngine) -> dict[str, bool]:
    """The namespaces with Gatekeeper's label, and whether its flags let each have it."""
    flags = ContainerFlags(engine.judge)
    patterns = [form.format(value) for flag, form in _EXEMPTING_FLAGS.items() for value in flags.every(flag)]
    names = map(name_of, await client.list(NAMESPACES, labels=_IGNORE))
    return {name: any(wildcard.matches(each, name) for each in patterns) for name in names}


def _check_webhooks(webhooks: list[JsonObject], draft: ValuesDraft) -> None:
    if any(each.get("failurePolicy") == "Ignore" for each in webhooks):
        draft.raise_concern(
            "setting:failurePolicy",
            "Gatekeeper lets writes through when it is down. Ostiary refuses those that it has to judge",
        )
    reaches = [
        (each.get("namespaceSelector"), unmuted_selector(each), each.get("matchConditions"))
        for each in webhooks
    ]
    if any(each != reaches[0] for each in reaches):
        draft.raise_concern(
            "setting:webhooks",
            "Gatekeeper's webhooks select different requests; all of Ostiary's follow the first",
        )
    for webhook in webhooks:
        rules = objects_in(webhook.get("rules"))
        if not any("*" in each["apiGroups"] and {"*", "*/*"} & {*each["resources"]} for each in rules):
            draft.raise_concern(
                "setting:rules",
                f"{webhook['name']} is sent only some kinds; Ostiary judges all that a policy matches",
            )
        if any({"DELETE", "*"} & {*each["operations"]} for each in rules):
            draft.raise_concern(
                "setting:rules",
                f"{webhook['name']} is sent deletions; Ostiary judges those only if a template lists DELETE",
            )


async def _synced_kinds(client: Client, engine: OldEngine, draft: ValuesDraft) -> list[ApiResource]:
    named: list[JsonObject] = []
    if configs := await client.discovery.find(f"{CONFIG_GROUP}/*", "Config"):
        config = await client.get(configs, CONFIG_PLACE[1], engine.namespace)
        named += objects_in(dig(config, "spec", "sync", "syncOnly"))
        if (
            config
            and engine.namespace != CONFIG_PLACE[0]
            and not await client.get(configs, *CONFIG_PLACE[::-1])
        ):
            draft.raise_concern(
                "setting:Config",
                f"Ostiary reads only the Config {'/'.join(CONFIG_PLACE)}; copy Gatekeeper's there",
            )
    if sync_sets := await client.discovery.find(f"{SYNC_SET_GROUP}/*", "SyncSet"):
        named += [
            gvk for each in await client.list(sync_sets) for gvk in objects_in(dig(each, "spec", "gvks"))
        ]
    found = [
        await client.discovery.find(f"{each.get('group', '')}/*", each.get("kind", "")) for each in named
    ]
    return list(filter(None, found))


def _reading(kinds: list[ApiResource]) -> list[JsonObject]:
    """Gatekeeper may read everything. Ostiary gets the kinds that are used."""
    return [
        {
            "apiGroups": [group],
            "resources": sorted({each.plural for each in kinds if each.group == group}),
            "verbs": ["get", "list", "watch"],
        }
        for group in sorted({each.group for each in kinds})
    ]
