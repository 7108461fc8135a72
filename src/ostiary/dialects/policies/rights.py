"""Lists the rights that a namespaced CEL policy uses. What an expression computes may be anything."""

from collections.abc import Iterator
from typing import TypeAlias

from ostiary.dialects.admission.derived_rights import beyond_pod_controllers
from ostiary.dialects.admission.expressions import expression_fields
from ostiary.dialects.policies.template import written_kind
from ostiary.dialects.salvage import as_list, as_object
from ostiary.documents.fields import Field
from ostiary.ir.effects import Access, Delete, Generate, Mutate, MutateExisting, VerifyImages
from ostiary.ir.generation import ObjectTemplate
from ostiary.ir.policy import Policy, Rule
from ostiary.ir.rights import Right, over_matched, right, to_generate, to_read_secret, to_review_access
from ostiary.lang.cel import tree
from ostiary.lang.cel.parser import parse
from ostiary.model.errors import SourceError
from ostiary.model.values import dig

_Kind: TypeAlias = tuple[str, str]  # an apiVersion, and a kind or a plural; each is empty if it is computed
_UNKNOWN: frozenset[_Kind] = frozenset({("", "")})


def rights_of(policy: Policy, root: Field) -> Iterator[Right]:
    if not policy.rules:
        return
    spec = root["spec"]
    sources = [(field.path, field.value) for field in expression_fields(spec)]
    effects = [rule.effect for rule in policy.rules]
    for rule in policy.rules:
        needed = over_matched(rule.match, _verbs_on_matched(rule, spec), "spec.matchConstraints")
        yield from needed if rule.generated_from is None else beyond_pod_controllers(needed)
    generate = next((each for each in effects if isinstance(each, Generate)), None)
    entries = generate.creators if generate else ()
    templates = [entry for entry in entries if isinstance(entry, ObjectTemplate)]
    sources += [
        (template.origin.path, each.source) for template in templates for each in template.expressions
    ]
    expressions = _Expressions(spec, hidden=any(_hides_a_name(source) for _, source in sources))
    if generate:
        verbs = to_generate(generate.synchronize, generate.server_side_apply)
        for template in templates:
            kind = written_kind(template) or Access("", "")
            yield right(verbs, kind.api_version, kind.resource, "", template.origin.path)
        for path, source in sources:
            for call in _calls(source, "generator"):
                yield from (
                    right(verbs, *each, "", path) for each in sorted(expressions.kinds(call.arguments[-1]))
                )
    if any(isinstance(each, MutateExisting) for each in effects):
        yield from _of_targets(spec["targetMatchConstraints"], expressions)
    if any(isinstance(each, VerifyImages) for each in effects):
        yield from _of_secrets(spec)
    for path, source in sources:
        yield from _of_lookups(source, path, expressions)


def _hides_a_name(source: str) -> bool:
    """Tell whether a loop variable may be called `variables` or `resource`."""
    calls = (node for node in _nodes(source) if isinstance(node, tree.Call))
    return any(_name(each) in ("variables", "resource") for call in calls for each in call.arguments)


def _verbs_on_matched(rule: Rule, spec: Field) -> tuple[str, ...]:
    effect = rule.effect
    if isinstance(effect, Delete):
        return ("list", "delete")
    if isinstance(effect, MutateExisting):
        return ("get",) if spec["targetMatchConstraints"].value else ("get", "update")
    if isinstance(effect, Mutate) or (isinstance(effect, VerifyImages) and effect.pin):
        return ("update",)
    quotes = any(field.path.endswith("Expression") for field in expression_fields(spec))
    return ("get",) if quotes or isinstance(effect, Generate) else ()


def _of_targets(constraints: Field, expressions: "_Expressions") -> Iterator[Right]:
    kinds = {
        (f"{group}/", resource)
        for rule in constraints["resourceRules"]
        for group in rule["apiGroups"].texts()
        for resource in rule["resources"].texts()
    }
    if not kinds and constraints["expression"].text():
        kinds = set(expressions.kinds(parse(constraints["expression"].text())))
    return (right(("get", "update"), *kind, "", constraints.path) for kind in sorted(kinds))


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


def _of_lookups(source: str, path: str, expressions: "_Expressions") -> Iterator[Right]:
    if "authorizer" in source and any(_name(node) == "authorizer" for node in _nodes(source)):
        yield to_review_access(path)
    for call in _calls(source, "resource"):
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

    def __init__(self, spec: Field, *, hidden: bool) -> None:
        self._hidden = hidden
        self._variables: dict[str, str | None] = {}
        for item in map(as_object, as_list(dig(spec.value, "variables"))):
            name, source = f"variables.{item.get('name')}", str(item.get("expression"))
            self._variables[name] = None if name in self._variables else source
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
        if (source := self._variables.get(name)) and name not in self._resolved:
            self._resolved[name] = None
            root = next(_nodes(source), None)
            self._resolved[name] = None if root is None else self._seen_through(root)
        return self._resolved.get(name) or node


def _nodes(source: str) -> Iterator[tree.Node]:
    """An expression that does not parse never runs."""
    try:
        return tree.walk(parse(source))
    except SourceError:
        return iter(())


def _calls(source: str, library: str) -> Iterator[tree.Call]:
    for node in _nodes(source) if library in source else ():
        if isinstance(node, tree.Call) and _is_call(node, library) and node.arguments:
            yield node


def _is_call(call: tree.Call, library: str) -> bool:
    return call.target is not None and _name(call.target) == library and bool(call.arguments)


def _name(node: tree.Node) -> str:
    return tree.dotted_name(node) or ""
