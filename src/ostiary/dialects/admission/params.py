"""Reads a paramKind and a paramRef."""

from ostiary.documents.fields import Field
from ostiary.documents.selectors import read_selector
from ostiary.ir.bindings import Binding
from ostiary.ir.expressions import Constant
from ostiary.ir.inputs import Params


def read_params(param_kind: Field, param_ref: Field) -> Binding | None:
    """Return a rule's `for_each`, which binds `params`; None without a paramKind.

    Without a paramRef, the rule runs once and `params` is null.
    """
    param_ref.only("name", "namespace", "selector", "parameterNotFoundAction")
    if not param_kind:
        return None
    param_kind.only("apiVersion", "kind")
    api_version, kind = param_kind["apiVersion"].required().text(), param_kind["kind"].required().text()
    if not param_ref:
        return Binding("params", Constant([None]))
    name = param_ref["name"].text()
    if bool(name) == bool(param_ref["selector"]):
        raise param_ref.error("needs either a name or a selector; give exactly one")
    required = param_ref["parameterNotFoundAction"].choice(("Allow", "Deny"), "Deny") == "Deny"
    selector = read_selector(param_ref["selector"])
    namespace, origin = param_ref["namespace"].text(), param_ref.origin
    return Binding("params", Params(api_version, kind, namespace, name, selector, required, origin), origin)
