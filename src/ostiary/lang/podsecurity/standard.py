"""One level of the Pod Security Standards, at one version."""

import re

from ostiary.lang.podsecurity.baseline import BASELINE
from ostiary.lang.podsecurity.control import ControlViolation
from ostiary.lang.podsecurity.pod import Pod
from ostiary.lang.podsecurity.restricted import RESTRICTED

LATEST = 37
_LEVELS = {"privileged": (), "baseline": BASELINE, "restricted": BASELINE + RESTRICTED}


class Standard:
    def __init__(self, level: str, version: str = "latest") -> None:
        """Raises ValueError for an unknown level or a malformed version."""
        if level not in _LEVELS:
            raise ValueError(f'the level "{level}" is not one of {", ".join(_LEVELS)}')
        numbered = re.fullmatch(r"v1\.(0|[1-9][0-9]{0,3})", version)
        if not numbered and version not in ("", "latest"):
            raise ValueError(f'the version "{version}" must be "latest" or like "v1.32"')
        self.minor = int(numbered[1]) if numbered else LATEST
        in_force = [control for control in _LEVELS[level] if control.since <= self.minor]
        replaced = {control.replaces for control in in_force}
        self.controls = sorted(
            (each for each in in_force if each.id not in replaced), key=lambda each: each.id
        )

    def violations(self, pod: Pod) -> list[ControlViolation]:
        found = []
        for control in self.controls:
            key = control.id, self.minor
            faults = pod.found.get(key)
            if faults is None:
                faults = pod.found[key] = list(control.find(pod, self.minor))
            for place, field, value in faults:
                found.append(
                    ControlViolation(control, f"{place.path}.{field}", value, place.image, pod.prefix)
                )
        return found
