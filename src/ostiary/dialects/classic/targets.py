"""Reads a mutate rule's `targets`."""

from ostiary.dialects.classic.conditions import as_gate, read_conditions
from ostiary.dialects.classic.context import read_context
from ostiary.dialects.classic.expressions import fixed_text, read_template, read_text
from ostiary.dialects.classic.tenancy import refuse_other_namespace, tenant_of
from ostiary.documents.fields import Field
from ostiary.documents.selectors import read_selector
from ostiary.ir.effects import Access, Target
from ostiary.ir.named_objects import NamedObjects, ObjectName, SelectorTemplate
from ostiary.lang.jmespath import tree
from ostiary.model import wildcard

_NAMING = ("apiVersion", "kind", "namespace", "name", "uid")


def read_target(field: Field) -> Target:
    field.only(*_NAMING, "selector", "context", "preconditions")
    field["kind"].required()
    refuse_other_namespace(field["namespace"])
    *naming, uid = (read_text(field[key], tenant_of(field) if key == "namespace" else "") for key in _NAMING)
    objects = NamedObjects(ObjectName(*naming), uid, read_selector_template(field["selector"]), field.origin)
    context, preconditions = read_context(field["context"]), read_conditions(field["preconditions"])
    return Target(objects, "target", context, as_gate(preconditions))


def target_access(field: Field) -> Access:
    namespace, name = (fixed_text(field[key]) for key in ("namespace", "name"))
    return Access(
        fixed_text(field["apiVersion"]),
        fixed_text(field["kind"]),
        tenant_of(field) or ("" if wildcard.has_wildcard(namespace) else namespace),
        "" if wildcard.has_wildcard(name) else name,
    )


def read_selector_template(field: Field) -> SelectorTemplate:
    written, template = read_selector(field, wildcards=True), read_template(field)
    return SelectorTemplate(written, None if isinstance(template.tree, tree.Literal) else template)
