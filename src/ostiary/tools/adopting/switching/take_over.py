"""The steps to a shadow beside the old engine, and from there to Ostiary alone."""

from collections.abc import Awaitable, Callable

from ostiary.cluster.break_glass.lifts import policy_name
from ostiary.model.kinds import resource_of
from ostiary.model.values import JsonObject
from ostiary.tools.adopting import patches
from ostiary.tools.adopting.deployments import name_of
from ostiary.tools.adopting.looking.survey import EngineSurvey
from ostiary.tools.adopting.old_engine import KYVERNO, OldEngine, is_muted
from ostiary.tools.adopting.release import find_release
from ostiary.tools.adopting.switching import readiness
from ostiary.tools.adopting.switching.helm import printed_command
from ostiary.tools.adopting.switching.steps import SwitchChange, SwitchWait
from ostiary.tools.adopting.switching.switch import VALUES_FILE, EngineSwitch, settle, values_file


def shadow_steps(switch: EngineSwitch, found: EngineSurvey) -> list[SwitchChange | SwitchWait]:
    """An installation that enforces goes on doing so, since the old engine may have stopped."""
    shadow, where = found.release is None or found.release.is_shadow, switch.where

    async def is_needed() -> bool:
        return found.release is None or bool(switch.helm.overrides)

    mode = "in shadow mode, where it denies and changes nothing" if shadow else "which already enforces"
    intent = f"Install the Helm release {where.namespace}/{where.name} with {switch.name}'s settings, {mode}"
    return [
        _installing(switch, found, intent, is_needed, {}, shadow=shadow),
        SwitchWait(
            "Wait until the API server can call it", lambda: readiness.gateway_obstacle(switch.client, where)
        ),
    ]


def take_over_steps(switch: EngineSwitch, found: EngineSurvey) -> list[SwitchChange | SwitchWait]:
    """While policies stay with the old engine, it keeps running, and so does all the background work."""
    client, where, name, is_whole = switch.client, switch.where, switch.name, not found.staying
    policies = [each for each in found.inventory.policies if policy_name(each.ref) not in found.staying]

    async def must_enforce() -> bool:
        release = await find_release(client, where)
        wants_controller = is_whole and found.engine.enforces
        return release is None or release.is_shadow or (wants_controller and release.controller is None)

    async def not_in_charge() -> str:
        if obstacle := await readiness.gateway_obstacle(client, where):
            return obstacle
        if (release := await find_release(client, where)) is None:
            return "Ostiary is gone"
        obstacle = await readiness.policies_obstacle(client, release)
        if is_whole and not obstacle:
            obstacle = await readiness.controller_obstacle(client, where, release, policies)
        await settle()
        return obstacle

    intent = f"Make Ostiary enforce beside {name}" + ("" if is_whole else ", with its controller off")
    overlap: list[SwitchChange | SwitchWait] = [
        _installing(switch, found, intent, must_enforce, {"controller": {"enabled": is_whole}}, shadow=False),
        SwitchWait(
            "Wait until every replica enforces every policy, with the rights that they need", not_in_charge
        ),
    ]
    return overlap + _stopping_steps(switch) if is_whole else overlap


def _installing(
    switch: EngineSwitch,
    found: EngineSurvey,
    intent: str,
    is_needed: Callable[[], Awaitable[bool]],
    stage: JsonObject,
    *,
    shadow: bool,
) -> SwitchChange:
    values = found.draft.values

    async def make() -> None:
        switch.helm.install(values, stage, shadow=shadow)

    async def for_git() -> dict[str, str]:
        return {VALUES_FILE: values_file(switch.name, values, stage, shadow=shadow)}

    return SwitchChange(intent, is_needed, make, for_git)


def _stopping_steps(switch: EngineSwitch) -> list[SwitchChange | SwitchWait]:
    """It is muted first: a webhook that outlived its Pods by a moment would refuse valid writes."""
    client, name, is_kyverno = switch.client, switch.name, switch.name == KYVERNO

    def must_mute(engine: OldEngine) -> bool:
        if is_kyverno:
            return (
                engine.is_running and engine.config_map is not None and not patches.has_muted_settings(engine)
            )
        return not all(
            is_muted(webhook) for each in engine.configurations for webhook in each.get("webhooks") or ()
        )

    async def still_called() -> str:
        engine = await switch.engine()
        if engine.is_running and not all(map(is_muted, engine.resource_webhooks())):
            return f"{name}'s webhooks are not all muted, so a few writes may be refused as it stops"
        await settle()
        return ""

    async def queued() -> str:
        return await readiness.queued_work(client, await switch.engine())

    async def running() -> str:
        return await readiness.remaining_pods(client, await switch.engine())

    def muted_and_stopped(engine: OldEngine) -> list[JsonObject]:
        return [*patches.muting(engine), *patches.stopping(engine)]

    how = "through the setting `webhooks` in its ConfigMap" if is_kyverno else "by an object selector"
    mute = switch.patching(f"Mute {name}'s webhooks, {how}", must_mute, patches.muting, patches.muting)
    muted = SwitchWait(
        f"Wait until the API server no longer calls {name}", still_called, dispensable=is_kyverno
    )
    stop = switch.patching(
        f"Scale {name}'s Deployments to 0, and note their replicas on them",
        lambda engine: not engine.is_stopped,
        patches.stopping,
        muted_and_stopped,
    )
    stopped = SwitchWait(f"Wait until {name}'s Pods are gone", running)
    if not is_kyverno:
        return [mute, muted, stop, stopped]
    finished = SwitchWait("Wait until Kyverno has generated what it has queued", queued, dispensable=True)
    # Whoever starts Kyverno again, by whatever means, should find it enforcing.
    unmute = switch.patching(
        "Put Kyverno's ConfigMap back", patches.unmuting, patches.unmuting, patches.stopping
    )
    return [mute, muted, finished, stop, stopped, _deleting_webhooks(switch), unmute]


def _deleting_webhooks(switch: EngineSwitch) -> SwitchChange:
    """Kyverno deletes them as it stops, unless it is killed, or a replica that lingers makes them again."""

    async def is_needed() -> bool:
        return bool((await switch.engine()).configurations)

    async def make() -> None:
        for each in (await switch.engine()).configurations:
            await switch.client.delete(resource_of(each["apiVersion"], each["kind"]), name_of(each))

    async def for_git() -> str:
        names = (f"{each['kind'].lower()}/{name_of(each)}" for each in (await switch.engine()).configurations)
        command = printed_command(["kubectl", "delete", *names], switch.helm.context)
        return f"run `{command}`, since these are in no chart"

    return SwitchChange("Delete the webhook configurations that Kyverno left", is_needed, make, for_git)
