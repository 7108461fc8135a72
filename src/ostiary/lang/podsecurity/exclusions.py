"""Kyverno's exclusions from a standard: by control, image, field and value."""

import re
from collections.abc import Iterable, Sequence

from msgspec import Struct

from ostiary.documents.fields import Field
from ostiary.lang.podsecurity.baseline import BASELINE
from ostiary.lang.podsecurity.control import Violation
from ostiary.lang.podsecurity.restricted import RESTRICTED
from ostiary.lang.podsecurity.wording import plain_text
from ostiary.model import wildcard

_CONTROL_NAMES = tuple(dict.fromkeys(control.name for control in BASELINE + RESTRICTED))
_OF_CONTAINERS = (
    "Capabilities",
    "Privileged Containers",
    "Host Ports",
    "/proc Mount Type",
    "Privilege Escalation",
)
_OF_PODS = ("Host Namespaces", "HostPath Volumes", "Sysctls", "Volume Types")
_INDEX = re.compile(r"\[[0-9]+\]")


class Exclusion(Struct, frozen=True):
    """With images it covers those containers' fields; with none, the Pod's own."""

    control: str
    images: tuple[str, ...] = ()
    field: str = ""
    values: tuple[str, ...] = ()

    def covers(self, violation: Violation) -> bool:
        if violation.control.name != self.control:
            return False
        if self.images if violation.image is None else not _listed(self.images, violation.image):
            return False
        if self.field and self.field not in (violation.field, _INDEX.sub("[*]", violation.field)):
            return False
        value = violation.value
        if not self.values or value is None:
            return True
        if isinstance(value, dict):  # A volume source goes by any of its keys.
            return any(_listed(self.values, key) for key in value)
        return all(
            _listed(self.values, plain_text(each)) for each in (value if isinstance(value, list) else [value])
        )


def read_exclusions(field: Field) -> tuple[Exclusion, ...]:
    return tuple(
        Exclusion(
            item.only("controlName", "images", "restrictedField", "values")["controlName"]
            .required()
            .choice(_CONTROL_NAMES),
            item["images"].texts(),
            item["restrictedField"].text(),
            tuple(
                plain_text(value.required().value) if value.value != "" else "" for value in item["values"]
            ),
        )
        for item in field
    )


def check_exclusions(field: Field) -> None:
    """Refuse what Kyverno refuses when a policy is applied: exclusions that cannot mean what they say."""
    for item, exclusion in zip(field, read_exclusions(field), strict=True):
        if exclusion.control in _OF_CONTAINERS and not exclusion.images:
            raise item["controlName"].error(
                "exclude.images must be specified for the container level control"
            )
        if exclusion.control in _OF_PODS and exclusion.images:
            raise item["controlName"].error("exclude.images must not be specified for the pod level control")
        if exclusion.field and not exclusion.values:
            raise item["values"].error("values is required with restrictedField")
        if exclusion.values and not exclusion.field:
            raise item["restrictedField"].error("restrictedField is required with values")


def without_excluded(violations: Iterable[Violation], exclusions: Sequence[Exclusion]) -> list[Violation]:
    return [each for each in violations if not any(exclusion.covers(each) for exclusion in exclusions)]


def _listed(patterns: tuple[str, ...], text: str) -> bool:
    return any(wildcard.matches(pattern, text) for pattern in patterns)
