"""Lists the rights that a namespaced policy uses. What a variable decides may be anything."""

from collections.abc import Iterator
from urllib.parse import unquote

from ostiary.analysis.paths import ValuePath, jmespath_path
from ostiary.analysis.walk import cel_nodes, find, jmespath_nodes, walk
from ostiary.dialects.admission.derived_rights import beyond_pod_controllers
from ostiary.dialects.classic.tenancy import tenant_of
from ostiary.documents.fields import Field
from ostiary.ir.assertions import Asserts
from ostiary.ir.bindings import Binding
from ostiary.ir.comparisons import Compare
from ostiary.ir.context import ApiLookup, ConfigMapLookup, ContextEntry, ImageLookup
from ostiary.ir.effects import Delete, Generate, Mutate, MutateExisting, VerifyImages
from ostiary.ir.expressions import JmesPath
from ostiary.ir.generation import Clone, CloneList, FromData
from ostiary.ir.image_requirements import ImagePatterns
from ostiary.ir.inputs import Params
from ostiary.ir.judgements import Deny, Matches
from ostiary.ir.named_objects import NamedObjects, ObjectName
from ostiary.ir.policy import Policy, Rule
from ostiary.ir.rights import ANY, Right, over_matched, right, to_generate, to_read_secret, to_review_access
from ostiary.ir.signers import SignedBy
from ostiary.ir.validations import Holds
from ostiary.lang.cel import tree as cel
from ostiary.lang.jmespath import tree
from ostiary.model.image_demand import SECRET_URL

_READ = ("get", "list")
_REQUEST_NAMESPACE = ("request", "namespace")
_OBJECT_NAMESPACE = ("request", "object", "metadata", "namespace")


def rights_of(policy: Policy, root: Field) -> Iterator[Right]:
    for rule in policy.rules:
        needed = _of_rule(rule, tenant_of(root))
        yield from needed if rule.generated_from is None else beyond_pod_controllers(needed)


def _of_rule(rule: Rule, tenant: str) -> Iterator[Right]:
    effect, cause = rule.effect, f"{rule.origin.path}.match"
    if rule.broken:  # Nothing of it runs but its preconditions.
        yield from over_matched(rule.match, (), cause)
        if rule.conditions:
            yield from _of_lookups(rule, tenant, mutates=False)
        return
    edits = isinstance(effect, Mutate) or (isinstance(effect, VerifyImages) and effect.pin is not None)
    verbs: tuple[str, ...] = ("update",) if edits else ("get",) if _quotes_objects(rule) else ()
    yield from over_matched(rule.match, ("list", "delete") if isinstance(effect, Delete) else verbs, cause)
    yield from _of_lookups(rule, tenant, mutates=edits)
    if isinstance(effect, Generate):
        yield from _of_generated(effect)
    for node, origin in walk(rule):
        match node:
            case NamedObjects():
                yield right(("get", "update"), *_naming(node.named), origin.path)
            case ImagePatterns():
                yield from (to_read_secret(_fixed(each), each.origin.path) for each in node.pull_secrets)
            case SignedBy() if node.signer.key.startswith(SECRET_URL) or node.signer.key in node.computed:
                yield to_read_secret(_key_secret(node), origin.path)
            case Params(api_version, kind, _, name):
                yield right(("get",) if name else ("list",), api_version, kind, name, origin.path)
    for syntax, origin in cel_nodes(rule):
        if isinstance(syntax, cel.Name) and syntax.name == "authorizer":
            yield to_review_access(origin.path)


def _quotes_objects(rule: Rule) -> bool:
    """Tell whether what a rule matches can reach its author: in a message, a report or a stored object."""
    effect = rule.effect
    messages = [node.message for node, _ in walk(effect) if isinstance(node, Matches | Deny | Compare)]
    shown = (rule.properties, effect if isinstance(effect, Generate | MutateExisting) else messages)
    return (
        any(isinstance(node, tree.Variable) for node, _ in jmespath_nodes(shown))
        or any(check.computed_message for check in find(effect, Holds))
        or any(find(effect, Asserts))  # Its failures quote what they found.
        or bool(rule.audit_annotations)
    )


def _fixed(text: JmesPath) -> str:
    return text.tree.value if isinstance(text.tree, tree.Literal) else ""


def _naming(named: ObjectName) -> tuple[str, str, str]:
    return _fixed(named.api_version), _fixed(named.kind), _fixed(named.name)


def _key_secret(entry: SignedBy) -> str:
    """The Secret's name is known if it is written out after the last variable, as in `k8s://{{ a }}/keys`."""
    key = entry.signer.key
    tail = key.rpartition("}}")[2]
    return tail.strip() if key.startswith(SECRET_URL) and "/" in tail else ""


def _of_generated(effect: Generate) -> Iterator[Right]:
    verbs = to_generate(effect.synchronize, effect.server_side_apply)
    for part, origin in walk(effect.creators):
        if isinstance(part, CloneList):
            yield from (right(("list", *verbs), *kind, "", f"{origin.path}.cloneList") for kind in part.kinds)
        elif isinstance(part, FromData | Clone):
            api_version, kind, name = _naming(part.named)
            yield right(verbs, api_version, kind, name, origin.path)
            if isinstance(part, Clone):
                yield right(("get",), api_version, kind, _fixed(part.source_name), f"{origin.path}.clone")


def _of_lookups(rule: Rule, tenant: str, *, mutates: bool) -> Iterator[Right]:
    # The namespace cannot add segments to a path, unless the policy itself has replaced it.
    paths = (_REQUEST_NAMESPACE,) if mutates else (_REQUEST_NAMESPACE, _OBJECT_NAMESPACE)
    replaced = any(binding.name == "request" for binding in find(rule, Binding))
    known: dict[ValuePath, str] = {} if replaced else dict.fromkeys(paths, tenant)
    for entry in find(rule, ContextEntry):
        cause = entry.origin.path
        match entry.source:
            case ConfigMapLookup(name):
                yield right(("get",), "v1", "configmaps", _fixed(name), cause)
            case ApiLookup(method="POST"):  # No other is sent for a tenant.
                yield to_review_access(cause)
            case ApiLookup(path):
                yield _of_path(*_known_start(path.tree, known), cause)
            case ImageLookup(pull_secrets=names):
                yield from (to_read_secret(name, cause) for name in names)


def _known_start(path: tree.Node, known: dict[ValuePath, str]) -> tuple[str, bool]:
    """A path up to its query or its first unknown variable, and whether it was a variable that ended it."""
    start = ""
    for part in path.parts if isinstance(path, tree.Text) else (path,):
        text = part.value if isinstance(part, tree.Literal) else known.get(jmespath_path(part))
        if text is None:
            return start, True
        start += text
        if "?" in start:
            break
    return start.partition("?")[0], False


def _of_path(known: str, computed: bool, cause: str) -> Right:
    """A variable can hold `/` and `?`, so only the whole segments before the first one are known."""
    segments = [unquote(each) for each in known.removeprefix("/").split("/")]
    segments = segments[:-1] if computed or not segments[-1] else segments
    match segments:
        case ["api", *rest]:
            group, rest = "", rest[1:]
        case ["apis", group, *rest]:
            rest = rest[1:]
        case _:
            return Right(_READ, ANY, ANY, cause=cause)
    if rest[:1] == ["namespaces"] and (computed or len(rest) > 2):
        rest = rest[2:]
    resource, name = [*rest, "", ""][:2]
    verbs = ("get",) if name else _READ if computed else ("list",)
    return Right(verbs, group, resource or ANY, name, cause)
