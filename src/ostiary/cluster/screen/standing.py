"""Says whether a policy is screened, and if not, why."""

from collections.abc import Iterable, Iterator

from ostiary.cluster.screen.duties import Duty
from ostiary.dialects.status import ScreenStanding
from ostiary.ir.selection import PHASES
from ostiary.ir.summary import Phase, PolicySummary

NOT_SCREENED = "Not screened: "

_MOST_REASONS = 5
_AT_ADMISSION = {phase for phases in PHASES.values() for phase in phases}


def standing_of(policy: PolicySummary, duties: Iterable[Duty], unscreened: str) -> ScreenStanding | None:
    """None for a policy that is sent no writes. `unscreened` is what kept its screen from being registered."""
    phases = {phase for rule in policy.rules for phase in rule.phases}
    if not (policy.triggers.admission and phases & _AT_ADMISSION) or policy.triggers.payload:
        return None
    enforced = [duty for duty in duties if duty.enforced]
    if reasons := list(dict.fromkeys(_reasons(policy, enforced, unscreened))):
        more = [f"and {len(reasons) - _MOST_REASONS} more"] if len(reasons) > _MOST_REASONS else []
        return ScreenStanding(False, f"{NOT_SCREENED}{'; '.join(reasons[:_MOST_REASONS] + more)}")
    if enforced:
        return ScreenStanding(True, "Screened: the API server admits compliant writes by itself.")
    return ScreenStanding(True, "Needs no screen: it blocks no write, even in an outage.")


def _reasons(policy: PolicySummary, enforced: list[Duty], unscreened: str) -> Iterator[str]:
    if unscreened:
        yield unscreened
    yield from (str(duty.screen.obstacle) for duty in enforced if duty.screen.obstacle)
    if any(Phase.MUTATE in rule.phases for rule in policy.rules):
        yield "a mutation always needs the gateway"
