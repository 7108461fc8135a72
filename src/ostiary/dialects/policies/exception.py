"""PolicyException, in the API group of the CEL policies."""

import re

from ostiary.dialects.admission.expressions import REQUEST_NAMES, read_conditions
from ostiary.dialects.admission.metadata import read_spec
from ostiary.dialects.admission.validations import read_validations
from ostiary.dialects.policies.names import GRANTS
from ostiary.dialects.policies.settings import is_payload_mode
from ostiary.dialects.units import DIALECTS, EXCEPTION_KIND, Unit
from ostiary.documents.fields import Field
from ostiary.ir.policy import Exempted, PolicyException
from ostiary.ir.validations import Holds
from ostiary.lang.cel.environment import KYVERNO, Environment
from ostiary.model.expiry import parse_time
from ostiary.model.result import Status
from ostiary.model.wildcard import has_wildcard

_FIELDS = (
    "policyRefs",
    "matchConditions",
    "validations",
    *GRANTS,
    "expiresAt",
    "reportResult",
    "properties",
    "evaluationMode",
)
_PRIORITY = "polex.kyverno.io/priority"


def compile_exception(unit: Unit) -> PolicyException:
    spec = read_spec(unit.document, _FIELDS)
    # The policies that it names have the mode; both are evaluated here.
    is_payload_mode(spec["evaluationMode"])
    _check_expiry(spec["expiresAt"])
    environment = Environment(REQUEST_NAMES, KYVERNO)
    conditions = read_conditions(spec["matchConditions"], environment, names_required=False)
    return PolicyException(
        unit.ref,
        tuple(_exempted(item) for item in spec["policyRefs"].required()),
        conditions=conditions,
        controls=_controls(spec["validations"], environment, unit.ref.key),
        grants={name: list(spec[key].texts()) for key, name in GRANTS.items() if spec[key].texts()},
        reported_as=Status(spec["reportResult"].choice(("skip", "pass"), "skip")),
        priority=_priority(Field.root(unit.document)["metadata"]["labels"][_PRIORITY]),
        properties=spec["properties"].text_map(),
        origin=unit.document.origin(),
    )


def _controls(field: Field, environment: Environment, key: str) -> tuple[Holds, ...]:
    worded = [
        item.mapping()
        | {
            "message": item["message"].text()
            or f"compensating control at index {index} failed for policy exception {key}"
        }
        for index, item in enumerate(field)
    ]
    return read_validations(field.holding(worded), environment, kubernetes=False)


def _exempted(item: Field) -> Exempted:
    item.only("kind", "name")
    kinds = [kind for kind in DIALECTS[item.document.group][1] if kind != EXCEPTION_KIND]
    kind, name = item["kind"].required().choice(kinds), item["name"].required().text()
    if has_wildcard(name):
        raise item["name"].error("cannot hold a wildcard; list each policy by its name")
    return Exempted((kind,), f"*/{name}" if kind.startswith("Namespaced") and "/" not in name else name)


def _check_expiry(field: Field) -> None:
    if field and parse_time(field.text()) is None:
        raise field.error(f'"{field.value}" is not a time with a zone; write it as 2030-05-01T00:00:00Z')


def _priority(label: Field) -> float:
    if not re.fullmatch(r"[-+]?[0-9]+(\.[0-9]+)?", label.text("0")):
        raise label.error(f'"{label.value}" is not a number; write one in quotes, such as "10"')
    return float(label.text("0"))
