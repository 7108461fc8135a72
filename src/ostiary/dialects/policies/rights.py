"""Lists the rights that a namespaced CEL policy uses. What an expression computes may be anything."""

from collections.abc import Iterator
from typing import TypeAlias

from ostiary.analysis.walk import cel_nodes, find
from ostiary.dialects.admission.derived_rights import beyond_pod_controllers
from ostiary.dialects.policies.syntax import calls_to
from ostiary.dialects.policies.template import written_kind
from ostiary.documents.fields import Field
from ostiary.ir.effects import Access, Delete, Generate, Mutate, MutateExisting, VerifyImages
from ostiary.ir.expressions import Cel
from ostiary.ir.generation import ObjectTemplate
from ostiary.ir.policy import Policy, Rule
from ostiary.ir.rights import Right, over_matched, right, to_generate, to_read_secret, to_review_access
from ostiary.ir.targets import StoredObjects
from ostiary.ir.validations import Holds
from ostiary.lang.cel import tree
from ostiary.model.errors import Origin

_Kind: TypeAlias = tuple[str, str]  # an apiVersion, and a kind or a plural; each is empty if it is computed
_UNKNOWN: frozenset[_Kind] = frozenset({("", "")})


def rights_of(policy: Policy, root: Field) -> Iterator[Right]:
    spec = root["spec"]
    for rule in policy.rules:
        needed = over_matched(rule.match, _verbs_on_matched(rule, spec), "spec.matchConstraints")
        yield from needed if rule.generated_from is None else beyond_pod_controllers(needed)
    for rule in (each for each in policy.rules if each.generated_from is None):
        expressions = _Expressions(rule)
        match rule.effect:
            case Generate():
                yield from _of_generated(rule, rule.effect, expressions)
            case MutateExisting():
                yield from _of_targets(rule, expressions)
            case VerifyImages():
                yield from _of_secrets(spec)
        yield from _of_lookups(rule, expressions)


def _verbs_on_matched(rule: Rule, spec: Field) -> tuple[str, ...]:
    effect = rule.effect
    if isinstance(effect, Delete):
        return ("list", "delete")
    if isinstance(effect, MutateExisting):
        return ("get",) if spec["targetMatchConstraints"].value else ("get", "update")
    if isinstance(effect, Mutate) or (isinstance(effect, VerifyImages) and effect.pin):
        return ("update",)
    quotes = rule.audit_annotations or any(check.computed_message for check in find(effect, Holds))
    return ("get",) if quotes or isinstance(effect, Generate) else ()


def _of_generated(rule: Rule, effect: Generate, expressions: "_Expressions") -> Iterator[Right]:
    verbs = to_generate(effect.synchronize, effect.server_side_apply)
    for template in find(effect, ObjectTemplate):
        kind = written_kind(template) or Access("", "")
        yield right(verbs, kind.api_version, kind.resource, "", template.origin.path)
    for call, origin in _calls(rule, "generator"):
        for each in sorted(expressions.kinds(call.arguments[-1])):
            yield right(verbs, *each, "", origin.path)


def _of_targets(rule: Rule, expressions: "_Expressions") -> Iterator[Right]:
    for stored in (each for each in find(rule, StoredObjects) if not each.beside_trigger):
        kinds = {(f"{each.group}/", each.resource) for each in stored.included}
        if not kinds and stored.proposal:
            kinds = set(expressions.kinds(stored.proposal.tree))
        yield from (right(("get", "update"), *kind, "", stored.origin.path) for kind in sorted(kinds))


def _of_secrets(spec: Field) -> Iterator[Right]:
    for secret in spec["credentials"]["secrets"]:
        yield to_read_secret(secret.text(), secret.path)
    for cosign in (attestor["cosign"] for attestor in spec["attestors"]):
        for secret in (*cosign["source"]["PullSecrets"], *cosign["source"]["pullSecrets"]):
            yield to_read_secret(secret["name"].text(), secret.path)
        key = cosign["key"]
        written = key["kms"].text() + key["data"].text()
        if key["expression"].text() or "k8s://" in written:
            yield to_read_secret(written.strip(), key.path)


def _of_lookups(rule: Rule, expressions: "_Expressions") -> Iterator[Right]:
    for node, origin in cel_nodes(rule):
        if _name(node) == "authorizer":
            yield to_review_access(origin.path)
    for call, origin in _calls(rule, "resource"):
        path = origin.path
        match call.name.lower():
            case "get":
                yield right(
                    ("get",), *expressions.asked_for(call), expressions.text(call.arguments[-1]), path
                )
            case "list":
                yield right(("list",), *expressions.asked_for(call), "", path)
            case "post":  # No other is sent for a tenant.
                yield to_review_access(path)


class _Expressions:
    """Works out what expressions give, as far as literals and the policy's variables tell."""

    def __init__(self, rule: Rule) -> None:
        # A loop variable that is called `variables` or `resource` would hide what those mean.
        calls = (node for node, _ in cel_nodes(rule) if isinstance(node, tree.Call))
        self._hidden = any(
            _name(each) in ("variables", "resource") for call in calls for each in call.arguments
        )
        self._variables: dict[str, Cel | None] = {}
        for binding in rule.bindings:
            if isinstance(binding.value, Cel):
                self._variables[binding.name] = None if binding.name in self._variables else binding.value
        self._resolved: dict[str, tree.Node | None] = {}
        self._kinds: dict[int, tuple[tree.Node, frozenset[_Kind]]] = {}

    def text(self, node: tree.Node) -> str:
        if self._hidden:
            return ""
        node = self._seen_through(node)
        return node.value if isinstance(node, tree.Literal) and isinstance(node.value, str) else ""

    def asked_for(self, call: tree.Call) -> _Kind:
        first = self._seen_through(call.arguments[0])
        by_gvr = (
            isinstance(first, tree.Call) and _is_call(first, "resource") and first.name.lower() == "togvr"
        )
        arguments = first.arguments if by_gvr and isinstance(first, tree.Call) else call.arguments
        api_version = self.text(arguments[0])
        # A computed first argument may be a whole GVR, and the second is then no resource.
        known = (by_gvr or api_version) and len(arguments) > 1
        return api_version, self.text(arguments[1]) if known else ""

    def kinds(self, node: tree.Node) -> frozenset[_Kind]:
        """The kinds of an object, or of those in a list."""
        node = self._seen_through(node)
        if id(node) not in self._kinds:
            self._kinds[id(node)] = node, _UNKNOWN  # for a variable that names itself
            self._kinds[id(node)] = node, self._kinds_of(node)
        return self._kinds[id(node)][1]

    def _kinds_of(self, node: tree.Node) -> frozenset[_Kind]:
        parts: tuple[tree.Node, ...]
        match node:
            case tree.MapLiteral(entries=entries):
                fields = {self.text(entry.key) if entry.key else "": entry.value for entry in entries}
                if "" in fields or len(fields) < len(entries) or "items" in fields:
                    return _UNKNOWN
                api_version, kind = (
                    self.text(fields[key]) if key in fields else "" for key in ("apiVersion", "kind")
                )
                return frozenset({(api_version, kind)})
            case tree.Call() if _is_call(node, "resource") and node.name.lower() in ("get", "list"):
                return frozenset({self.asked_for(node)})
            case tree.ListLiteral(entries=entries):
                parts = tuple(entry.value for entry in entries)
            case tree.Operation(operator="?:" | "+", operands=operands):
                parts = operands[-2:] if node.operator == "?:" else operands
            case tree.Call(name="map", arguments=(_, *_, body)):
                parts = (body,)
            case tree.Call(name="filter", target=target) if target:
                parts = (target,)
            case tree.Index(operand=operand, key=tree.Literal(value=int())):
                parts = (operand,)
            case tree.Select(operand=operand, field="items") if self._is_listing(operand):
                parts = (operand,)
            case _:
                return _UNKNOWN
        return frozenset().union(*map(self.kinds, parts))

    def _is_listing(self, node: tree.Node) -> bool:
        node = self._seen_through(node)
        return isinstance(node, tree.Call) and _is_call(node, "resource") and node.name.lower() == "list"

    def _seen_through(self, node: tree.Node) -> tree.Node:
        while isinstance(node, tree.Call) and node.name in ("dyn", "string") and len(node.arguments) == 1:
            node = node.arguments[0]
        name = _name(node)
        if (variable := self._variables.get(name)) and name not in self._resolved:
            self._resolved[name] = None
            self._resolved[name] = self._seen_through(variable.tree)
        return self._resolved.get(name) or node


def _calls(rule: Rule, library: str) -> Iterator[tuple[tree.Call, Origin]]:
    """One with no arguments is a method of a loop variable that has the library's name."""
    return ((call, origin) for call, origin in calls_to(rule, library) if call.arguments)


def _is_call(call: tree.Call, library: str) -> bool:
    return call.target is not None and _name(call.target) == library and bool(call.arguments)


def _name(node: tree.Node) -> str:
    return tree.dotted_name(node) or ""
