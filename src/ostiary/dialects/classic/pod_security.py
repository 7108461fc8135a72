"""Reads `validate.podSecurity`, and exclusions from it: by control, image, field and value."""

from ostiary.documents.fields import Field
from ostiary.ir.judgements import ExcludedControl, PodSecurity
from ostiary.lang.podsecurity.baseline import BASELINE
from ostiary.lang.podsecurity.restricted import RESTRICTED
from ostiary.lang.podsecurity.standard import Standard
from ostiary.lang.podsecurity.wording import plain_text

_CONTROL_NAMES = tuple(dict.fromkeys(control.name for control in BASELINE + RESTRICTED))
_OF_CONTAINERS = (
    "Capabilities",
    "Privileged Containers",
    "Host Ports",
    "/proc Mount Type",
    "Privilege Escalation",
)
_OF_PODS = ("Host Namespaces", "HostPath Volumes", "Sysctls", "Volume Types")


def read_pod_security(rule: str, field: Field) -> PodSecurity:
    field.only("level", "version", "exclude")
    level, version = field["level"].required().text(), field["version"].text() or "latest"
    exclusions = read_exclusions(field["exclude"])
    try:
        Standard(level, version)
    except ValueError as error:
        raise field.error(str(error)) from None
    preamble = f"Validation rule '{rule}' failed. It violates PodSecurity \"{level}:{version}\": "
    return PodSecurity(level, version, exclusions, preamble, field.origin)


def read_exclusions(field: Field) -> tuple[ExcludedControl, ...]:
    return tuple(
        ExcludedControl(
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
