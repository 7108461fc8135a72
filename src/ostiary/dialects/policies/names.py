"""The names that a Kyverno CEL policy's expressions can read."""

from msgspec.structs import replace

from ostiary.analysis.walk import find
from ostiary.dialects.admission.expressions import REQUEST_NAMES, read_variables
from ostiary.documents.fields import Field
from ostiary.ir.bindings import Binding
from ostiary.ir.expressions import Cel
from ostiary.ir.inputs import Grants, RequestSubject
from ostiary.ir.policy import Rule
from ostiary.lang.cel.environment import KYVERNO, Environment

# A rule that a deletion triggers knows the deleted object as `object` too.
TRIGGER = Binding("object", RequestSubject())
GRANTS = {"images": "allowedImages", "allowedValues": "allowedValues"}  # by the field of an exception
_EXCEPTIONS = Binding("exceptions", Grants(tuple(GRANTS.values())))


def read_names(
    spec: Field, libraries: tuple[str, ...] = (), names: tuple[str, ...] = ()
) -> tuple[tuple[Binding, ...], Environment]:
    """Return a rule's variables, and the environment of its expressions. The caller binds `names`."""
    environment = Environment(REQUEST_NAMES | {"exceptions", *names}, KYVERNO + libraries)
    return read_variables(spec["variables"], environment)


def with_grants(rule: Rule) -> Rule:
    """Bind `exceptions` only where it is read: a rule with no bindings at all is faster."""
    parts = rule.bindings, rule.conditions, rule.effect, rule.audit_annotations, rule.properties
    if any(_EXCEPTIONS.name in each.reads for each in find(parts, Cel)):
        return replace(rule, bindings=(_EXCEPTIONS, *rule.bindings))
    return rule
