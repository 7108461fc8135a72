"""The steps back to the old engine. They need only the API server, so Ostiary may be down."""

from ostiary.tools.adopting import patches
from ostiary.tools.adopting.old_engine import KYVERNO
from ostiary.tools.adopting.switching import readiness
from ostiary.tools.adopting.switching.removal import removal_steps
from ostiary.tools.adopting.switching.steps import SwitchChange, SwitchWait
from ostiary.tools.adopting.switching.switch import EngineSwitch, settle


def undo_steps(switch: EngineSwitch, *, waits: bool) -> list[SwitchChange | SwitchWait]:
    name, is_kyverno = switch.name, switch.name == KYVERNO

    async def not_started() -> str:
        return readiness.old_pods_obstacle(await switch.engine())

    async def not_enforcing() -> str:
        obstacle = await readiness.old_webhooks_obstacle(switch.client, switch.where, await switch.engine())
        await settle()
        return obstacle

    start = switch.patching(
        f"Scale {name}'s Deployments back",
        patches.starting,
        patches.starting,
        lambda engine: [] if is_kyverno else patches.muting(engine),
    )
    started = SwitchWait(f"Wait until {name}'s Pods are available", not_started)
    unmute = switch.patching(f"Unmute {name}'s webhooks", patches.unmuting, patches.unmuting, lambda _: [])
    enforcing = SwitchWait(f"Wait until the API server calls {name}", not_enforcing)
    # Kyverno registers its webhooks when it can answer. Gatekeeper's must stay muted until then.
    steps: list[SwitchChange | SwitchWait] = (
        [unmute, start, started] if is_kyverno else [start, started, unmute]
    )
    steps += [enforcing, *removal_steps(switch.client, switch.helm)]
    return [step for step in steps if waits or isinstance(step, SwitchChange)]
