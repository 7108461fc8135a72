"""ImageValidatingPolicy."""

import re
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from ostiary.dialects.admission.expressions import read_audit_annotations, read_conditions, read_expression
from ostiary.dialects.admission.metadata import read_spec
from ostiary.dialects.admission.signers import read_access
from ostiary.dialects.admission.validations import fails_closed, read_actions, read_validations
from ostiary.dialects.policies.autogen import read_autogen
from ostiary.dialects.policies.image_attestors import named_items, read_attestations, read_attestors
from ostiary.dialects.policies.names import read_names
from ostiary.dialects.policies.settings import COMMON_FIELDS, assemble, is_payload_mode, read_triggers
from ostiary.dialects.policies.validating import read_match
from ostiary.dialects.policies.webhook_conditions import with_conditions
from ostiary.dialects.units import Unit
from ostiary.documents.fields import Field
from ostiary.ir.bindings import Binding, Expression
from ostiary.ir.checks import Check
from ostiary.ir.effects import Validate, VerifyImages
from ostiary.ir.expressions import Cel
from ostiary.ir.image_ledger import (
    IMAGES,
    LEDGER,
    AllVerified,
    Attestors,
    CoveredImages,
    HaveDigests,
    ImageLedger,
    OpenLedger,
    PinCovered,
    ShareVerified,
)
from ostiary.ir.policy import Policy, Rule
from ostiary.lang.cel.environment import VERIFICATION, Environment
from ostiary.lang.regex import searcher
from ostiary.model.errors import EvalError
from ostiary.model.result import Wording

_FIELDS = (
    *COMMON_FIELDS,
    *("validations", "validationActions", "failurePolicy", "autogen", "validationConfigurations"),
    *("images", "matchImageReferences", "attestors", "attestations", "credentials"),
)
_NAMES = ("images", "attestors", "attestations")
_GLOB_TOKEN = re.compile(r"\\.|\[!?[^\]]+\]|.", re.DOTALL)


def compile_image_validating(unit: Unit) -> Policy:
    spec = read_spec(unit.document, _FIELDS)
    triggers = read_triggers(spec["evaluation"].only("mode", "admission", "background"))
    rule = _rule(spec)
    autogen = read_autogen(spec, applies=not triggers.payload)
    policy = assemble(unit, spec, (rule, *autogen.rules(_rule)), triggers, Wording.POLICY)
    webhook = with_conditions(policy.webhook, spec, autogen)
    return replace(
        policy, webhook=webhook, status={"autogen": autogen.status()["autogen"]}, warnings=autogen.warnings
    )


def _rule(spec: Field) -> Rule:
    variables, environment = read_names(spec, VERIFICATION, _NAMES)
    settings = spec["validationConfigurations"].only("mutateDigest", "verifyDigest", "required")
    in_cluster = not is_payload_mode(spec["evaluation"]["mode"])
    images = _read_images(spec["images"], environment)
    ledger = _read_ledger(spec, environment)
    attestors = Attestors(read_attestors(spec["attestors"], environment))
    given: dict[str, Expression] = {
        IMAGES: images,
        "attestors": attestors,
        "attestations": read_attestations(spec["attestations"]),
    }
    pin = PinCovered(images, settings.origin) if settings["mutateDigest"].flag(True) and in_cluster else None
    required = settings["required"].flag(True)
    # A policy with no attestors of its own is content with what another policy verified.
    by_others = not attestors.signers
    checks: list[Check] = [OpenLedger(spec["credentials"].origin)]
    # A payload cannot be pinned, so it needs digests only if the policy says so.
    if settings["verifyDigest"].flag(in_cluster):
        checks.append(HaveDigests(pin, settings["verifyDigest"].origin))
    checks += read_validations(spec["validations"], environment, kubernetes=False)
    checks.append(ShareVerified(spec["attestors"].origin))
    if required:
        checks.append(AllVerified(by_others, settings["required"].origin))
    annotations = read_audit_annotations(spec["auditAnnotations"], environment)
    return Rule(
        "",
        read_match(spec),
        VerifyImages(
            Validate(tuple(checks), read_actions(spec["validationActions"]), pass_message="success"),
            pin,
            relies_on_others=required and by_others,
        ),
        (Binding(LEDGER, ledger), *_interleaved(variables, given)),
        read_conditions(spec["matchConditions"], environment, skip_on_error=not fails_closed(spec)),
        audit_annotations=annotations,
        properties=annotations,
        origin=spec.origin,
    )


def _interleaved(variables: Sequence[Binding], given: Mapping[str, Expression]) -> list[Binding]:
    """Variables may read `images` and the like, and those may read the variables before the first that does."""
    pending = {name: Binding(name, value) for name, value in given.items()}
    bindings = []
    for variable in variables:
        reads = variable.value.reads if isinstance(variable.value, Cel) else ()
        bindings += [pending.pop(name) for name in list(pending) if name in reads]
        bindings.append(variable)
    return [*bindings, *pending.values()]


def _read_images(field: Field, environment: Environment) -> CoveredImages:
    items = named_items(field, "expression")
    return CoveredImages(
        {name: read_expression(item["expression"], environment, "list") for name, item in items}
    )


def _read_ledger(spec: Field, environment: Environment) -> ImageLedger:
    about_one = Environment(frozenset({"ref", "image"}), environment.libraries)
    patterns, tests = [], []
    for item in spec["matchImageReferences"]:
        if bool(item.only("glob", "expression")["glob"].text()) == bool(item["expression"].text()):
            raise item.error("needs exactly one of glob and expression")
        if item["glob"].text():
            patterns.append(_read_glob(item["glob"]))
        else:
            tests.append(read_expression(item["expression"], about_one, "bool"))
    return ImageLedger(read_access(spec["credentials"]), tuple(patterns), tuple(tests))


def _read_glob(field: Field) -> str:
    """Translate `*`, `?`, `[a-z]`, `[!a-z]` and `{a,b}` to a regular expression."""
    depth, parts = 0, []
    for token in _GLOB_TOKEN.findall(field.text()):
        if token in "{}," and (depth or token == "{"):
            depth += {"{": 1, "}": -1, ",": 0}[token]
            parts.append({"{": "(?:", "}": ")", ",": "|"}[token])
        elif len(token) > 2:
            parts.append("[^" + token[2:] if token[1] == "!" else token)
        else:
            parts.append({"*": ".*", "?": "."}.get(token) or re.escape(token[-1]))
    pattern = f"(?s)^(?:{''.join(parts)})$"
    try:
        searcher(pattern)
    except EvalError:
        raise field.error("is not a glob; close its braces and brackets") from None
    return pattern
