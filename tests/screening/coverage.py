"""How many of the catalogue's validating policies admit their compliant test objects in an outage."""

import re
from collections import defaultdict
from typing import NamedTuple

from tests.screening.trial import Outcome


class Coverage(NamedTuple):
    screened: list
    unscreened: dict  # names, by reason

    @property
    def total(self):
        return len(self.screened) + sum(map(len, self.unscreened.values()))


def coverage_of(trials):
    """Of the policies that need no lookup. One that nothing shows to be screened counts as not."""
    screened, unscreened = [], defaultdict(list)
    for trial in trials:
        if trial.case.looks_up:
            continue
        if set(trial.compliant_objects) == {Outcome.ADMITTED}:
            screened.append(trial.case.name)
        else:
            unscreened[_reason(trial)].append(trial.case.name)
    return Coverage(screened, dict(sorted(unscreened.items(), key=lambda each: -len(each[1]))))


def _reason(trial):
    if trial.problem:
        return "it could not be installed"
    if not trial.standing.get("screened"):
        first = trial.standing.get("message", "it is sent no writes").split("; spec.")[0]
        return re.sub(r"(?s)^Not screened: (spec\S*: )?(`.*?`: )?", "", first)
    if not trial.compliant_objects:
        return "its status says screened, but it has no compliant test object that the API server takes"
    return "its status says screened, but a compliant test object needs the gateway"
