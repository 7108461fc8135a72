"""The names that a Kyverno CEL policy's expressions can read."""

from ostiary.dialects.admission.expressions import REQUEST_NAMES, expression_fields, read_variables
from ostiary.dialects.policies.syntax import may_read
from ostiary.documents.fields import Field
from ostiary.ir.bindings import Binding
from ostiary.ir.inputs import Grants, RequestSubject
from ostiary.lang.cel.environment import KYVERNO, Environment

# A rule that a deletion triggers knows the deleted object as `object` too.
TRIGGER = Binding("object", RequestSubject())
GRANTS = {"images": "allowedImages", "allowedValues": "allowedValues"}  # by the field of an exception
_EXCEPTIONS = Binding("exceptions", Grants(tuple(GRANTS.values())))


def read_names(
    spec: Field, libraries: tuple[str, ...] = (), names: tuple[str, ...] = ()
) -> tuple[tuple[Binding, ...], Environment]:
    """Return a rule's bindings, and the environment of its expressions. The caller binds `names`."""
    environment = Environment(REQUEST_NAMES | {"exceptions", *names}, KYVERNO + libraries)
    variables, environment = read_variables(spec["variables"], environment)
    # Only where it may be read, as by a template: a rule with no bindings at all is faster.
    sources = (field.value for field in expression_fields(spec))
    if "generate" in spec.mapping() or any(may_read(source, "exceptions") for source in sources):
        return (_EXCEPTIONS, *variables), environment
    return variables, environment
