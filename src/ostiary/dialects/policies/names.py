"""The names that a Kyverno CEL policy's expressions can read."""

from ostiary.dialects.admission.expressions import REQUEST_NAMES, expression_fields, read_variables
from ostiary.documents.fields import Field
from ostiary.lang.cel.environment import KUBERNETES, KYVERNO, Environment
from ostiary.lang.program import CompiledBinding as Binding
from ostiary.lang.program import Program
from ostiary.lang.scope import Scope, UnknownName
from ostiary.model.values import Json

LIBRARIES = KUBERNETES + KYVERNO

_NO_GRANTS: Json = {"allowedImages": [], "allowedValues": []}


def read_names(
    spec: Field, libraries: tuple[str, ...] = (), names: tuple[str, ...] = ()
) -> tuple[tuple[Binding, ...], Environment]:
    """Return a rule's bindings, and the environment of its expressions. The caller binds `names`."""
    environment = Environment(REQUEST_NAMES | {"exceptions", *names}, LIBRARIES + libraries)
    variables, environment = read_variables(spec["variables"], environment)
    # Only where it may be read, as by a template: a rule with no bindings at all is faster.
    if "generate" in spec.mapping() or any("exceptions" in field.value for field in expression_fields(spec)):
        return (_EXCEPTIONS, *variables), environment
    return variables, environment


def _grants(scope: Scope) -> Json:
    try:
        return _NO_GRANTS | scope["exceptions"]
    except UnknownName:
        return _NO_GRANTS


def _subject(scope: Scope) -> Json:
    return scope.context.request.subject


_EXCEPTIONS = Binding("exceptions", Program(_grants, "what exceptions allow", frozenset({"exceptions"})))
# A rule that a deletion triggers knows the deleted object as `object` too.
TRIGGER = Binding("object", Program(_subject, "the trigger", frozenset()))
