"""Finds the objects that a paramKind and a paramRef name."""

from msgspec import Struct

from ostiary.documents.fields import Field
from ostiary.documents.selectors import read_selector
from ostiary.lang.program import CompiledBinding as Binding
from ostiary.lang.program import Program, constant
from ostiary.lang.scope import Context, Scope
from ostiary.model.errors import EvalError
from ostiary.model.kinds import resource_of
from ostiary.model.lookups import DescribeResource, GetObject, ListObjects
from ostiary.model.selectors import Selector
from ostiary.model.values import Json


class _Params(Struct, frozen=True):
    api_version: str
    kind: str
    namespace: str
    name: str
    selector: Selector
    required: bool

    def find(self, scope: Scope) -> list[Json]:
        context = scope.context
        namespace = self._namespace(context)
        found: list[Json]
        if self.name:
            one = context.lookup(GetObject(self.api_version, self.kind, namespace, self.name, watched=True))
            found = [] if one is None else [one]
        else:
            found = context.lookup(ListObjects(self.api_version, self.kind, namespace, self.selector, True))
        if self.required and not found:
            raise _misconfigured("no params found for policy binding with `Deny` parameterNotFoundAction")
        return found

    def _namespace(self, context: Context) -> str:
        if not self._is_namespaced(context):
            if self.namespace:
                raise _misconfigured(
                    "paramRef.namespace must not be provided for a cluster-scoped `paramKind`"
                )
            return ""
        if not self.namespace and not context.request.route.namespaced:
            raise _misconfigured(
                "cannot use namespaced paramRef in policy binding that matches cluster-scoped resources"
            )
        return self.namespace or context.request.namespace

    def _is_namespaced(self, context: Context) -> bool:
        if self.api_version == "v1":  # The core kinds are known, which saves a lookup.
            return resource_of(self.api_version, self.kind).namespaced
        described = context.lookup(DescribeResource(self.api_version, self.kind))
        if described is None:
            raise EvalError(
                "failed to configure policy: failed to find resource referenced by paramKind: "
                f"'{self.api_version}, Kind={self.kind}'"
            )
        return bool(described["namespaced"])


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
        return Binding("params", constant([None]))
    name = param_ref["name"].text()
    if bool(name) == bool(param_ref["selector"]):
        raise param_ref.error("needs either a name or a selector; give exactly one")
    required = param_ref["parameterNotFoundAction"].choice(("Allow", "Deny"), "Deny") == "Deny"
    selector = read_selector(param_ref["selector"])
    params = _Params(api_version, kind, param_ref["namespace"].text(), name, selector, required)
    return Binding("params", Program(params.find, f"paramRef to {kind} {name or selector}", frozenset()))


def _misconfigured(problem: str) -> EvalError:
    return EvalError(f"failed to configure binding: {problem}")
