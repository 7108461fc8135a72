"""Looks at the old engine as a whole."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from ostiary.cluster.installation import Installation
from ostiary.cluster.policy_watch import is_left
from ostiary.dialects.exception_namespaces import counts_from
from ostiary.dialects.traits import SERVER_ENFORCED
from ostiary.engine.snapshot import Snapshot
from ostiary.kube.resources import CRDS, SECRETS
from ostiary.kube.stored import labels_of
from ostiary.model.values import dig, objects_in
from ostiary.tools.adopting.concerns import Concern, note
from ostiary.tools.adopting.deployments import ContainerFlags, annotations_of, name_of
from ostiary.tools.adopting.looking.draft import ValuesDraft
from ostiary.tools.adopting.looking.drift import drift
from ostiary.tools.adopting.looking.policies import (
    PolicyInventory,
    called_services,
    policy_concerns,
    take_inventory,
)
from ostiary.tools.adopting.looking.values import draft_values
from ostiary.tools.adopting.old_engine import OldEngine, choose_engine, find_engines
from ostiary.tools.adopting.release import Release, find_release
from ostiary.tools.installed.connection import LiveCluster
from ostiary.tools.planning.writes import kinds_to_list

_SYNCED_BY = (
    "argocd.argoproj.io/",
    "helm.toolkit.fluxcd.io/",
    "kustomize.toolkit.fluxcd.io/",
    "addonmanager.",
)


class EngineSurvey(Struct, frozen=True):
    engine: OldEngine
    release: Release | None
    inventory: PolicyInventory
    draft: ValuesDraft
    staying: list[str]  # the policies that Ostiary leaves to the old engine
    concerns: list[Concern]

    def headline(self) -> str:
        engine, policies = self.engine, len(self.inventory.policies)
        title = f"{engine.name} {'.'.join(map(str, engine.version))}".strip()
        counts = f"policies: {policies}, exceptions: {len(self.inventory.stored) - policies}"
        return f"{title} in the namespace {engine.namespace} ({counts})"


def survey(cluster: LiveCluster, where: Installation, asked: str | None, *, gitops: bool) -> EngineSurvey:
    """Where Ostiary is installed its own settings count, and otherwise those that it would get."""
    client = cluster.client
    engines = cluster.wait(find_engines(client))
    engine = choose_engine(engines, asked)
    release = cluster.wait(find_release(client, where))
    inventory = take_inventory(cluster, engine)
    matched = kinds_to_list([Snapshot(inventory.policies)], cluster.served)
    other = next((each for each in engines if each is not engine), None)
    draft = cluster.wait(draft_values(client, engine, other, matched))
    refused = [each.name for each in inventory.stored if each.load_error and not each.unit.is_exception]
    draft.extend("config.excludePolicies", refused)
    services = called_services(inventory)
    draft.extend("allowHttp", sorted({origin for origins in services.values() for origin in origins}))
    left = (release.settings if release else draft.settings()).excluded_policies
    staying = [
        each.name for each in inventory.stored if not each.unit.is_exception and is_left(each.unit.ref, left)
    ]
    namespaces = (
        release.source.exception_namespaces
        if release
        else draft.values.get("exceptionNamespaces", [where.namespace])
    )
    concerns = [
        *(drift(release, where, engine, draft) if release else ()),
        *_not_run(inventory, engine, staying, namespaces),
        *policy_concerns(inventory, engine, cluster.facts),
        *_unreachable_services(services, release),
        *draft.concerns,
        *_missing_secrets(cluster, where, engine, draft),
        *_about_crds(cluster, engine),
        *_generated_policies(cluster, engine),
        *(() if gitops else _kept_by_others(engine)),
    ]
    return EngineSurvey(engine, release, inventory, draft, staying, concerns)


def _not_run(
    inventory: PolicyInventory, engine: OldEngine, staying: list[str], namespaces: Sequence[str]
) -> Iterator[Concern]:
    for each in inventory.stored:
        if each.name in staying:
            cause = (
                f"Ostiary refuses it: {each.load_error}"
                if each.load_error
                else "config.excludePolicies lists it"
            )
            yield Concern(
                f"stays:{each.name}", f"it stays with {engine.name}, which must keep running for it. {cause}"
            )
        elif not counts_from(each.unit, namespaces):
            text = f"it would lift nothing, since exceptions count only in {', '.join(namespaces)}"
            yield Concern(f"exception:{each.name}", text)
        elif each.load_error:
            yield Concern(f"refused:{each.name}", each.load_error)


def _unreachable_services(services: dict[str, list[str]], release: Release | None) -> Iterator[Concern]:
    allowed = ContainerFlags(release.gateway).every("allow-http") if release else None
    for name, origins in services.items():
        if not origins:
            yield Concern(
                f"calls:{name}", "it calls a service whose address is computed; list that in allowHttp"
            )
        elif allowed is not None and "*" not in allowed:
            lacking = (origin for origin in origins if not any(each.startswith(origin) for each in allowed))
            yield from (
                Concern(f"calls:{name}", f"it calls {origin}; list that in allowHttp") for origin in lacking
            )


def _missing_secrets(
    cluster: LiveCluster, where: Installation, engine: OldEngine, draft: ValuesDraft
) -> Iterator[Concern]:
    for name in draft.values.get("imageSecrets", ()):
        if cluster.wait(cluster.client.get(SECRETS, name, where.namespace)) is None:
            text = f"{engine.name} logs in to registries with it; copy it from {engine.namespace} to {where.namespace}"
            yield Concern(f"secret:{name}", text)


def _about_crds(cluster: LiveCluster, engine: OldEngine) -> Iterator[Concern]:
    count = 0
    for crd in (each for each in cluster.objects(CRDS) if engine.owns(each["spec"]["group"])):
        count += 1
        if (
            dig(crd, "spec", "conversion", "webhook", "clientConfig", "service", "namespace")
            == engine.namespace
        ):
            yield Concern(
                f"crd:{name_of(crd)}", f"{engine.name} converts its versions, so it cannot be read without"
            )
    yield note(f"{engine.name}'s {count} CRDs stay as they are. Deleting one would delete its policies")


def _generated_policies(cluster: LiveCluster, engine: OldEngine) -> Iterator[Concern]:
    kinds = (each.resource for each in cluster.served if each.preferred)
    for kind in (
        each for each in kinds if (each.group, each.kind) in SERVER_ENFORCED and "Binding" not in each.kind
    ):
        for body in cluster.objects(kind):
            owners = objects_in(dig(body, "metadata", "ownerReferences"))
            if any(engine.owns(each["apiVersion"].partition("/")[0]) for each in owners):
                yield Concern(
                    f"generated:{kind.kind}/{name_of(body)}",
                    f"{engine.name} made it from a policy. It goes on enforcing, and will no longer follow that "
                    "policy's changes or exceptions; delete it after the switch",
                )


def _kept_by_others(engine: OldEngine) -> Iterator[Concern]:
    marks = [
        key for key in labels_of(engine.judge) | annotations_of(engine.judge) if key.startswith(_SYNCED_BY)
    ]
    marks += [
        f"its owner, a {each['kind']}"
        for each in objects_in(dig(engine.judge, "metadata", "ownerReferences"))
    ]
    if marks:
        yield Concern(
            f"synced:{engine.name.lower()}",
            f"another tool keeps {engine.name} as it is ({marks[0]}), and would start it again; "
            "use --gitops, or pause that tool",
        )
