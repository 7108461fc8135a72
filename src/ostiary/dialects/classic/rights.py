"""Lists the rights that a namespaced policy uses. What a variable decides may be anything."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from ostiary.dialects.admission.derived_rights import beyond_pod_controllers
from ostiary.dialects.classic.generate import generated_objects, listed_kinds
from ostiary.dialects.classic.references import resolve_references
from ostiary.dialects.classic.tenancy import tenant_of
from ostiary.dialects.salvage import holding
from ostiary.documents.fields import Field
from ostiary.ir.effects import Delete, Generate, Mutate, MutateExisting, VerifyImages
from ostiary.ir.policy import Policy, Rule
from ostiary.ir.rights import ANY, Right, over_matched, right, to_generate, to_read_secret, to_review_access
from ostiary.model.values import dig

_READ = ("get", "list")
_VARIABLE = re.compile(r"\{\{|\$\(")
_REQUEST_NAMESPACE = re.compile(r"\{\{\s*request\.namespace\s*\}\}")
_OBJECT_NAMESPACE = re.compile(r"\{\{\s*request\.(?:object\.metadata\.)?namespace\s*\}\}")


def rights_of(policy: Policy, root: Field) -> Iterator[Right]:
    spec = root["spec"]
    for rule in policy.rules:
        if isinstance(rule.effect, Delete):
            yield from over_matched(rule.match, ("list", "delete"), "spec.match")
            yield from _of_lookups(spec, mutates=False)
        else:
            written = _written(spec, rule)
            needed = _of_rule(rule, written if rule.broken else resolve_references(written))
            yield from needed if rule.generated_from is None else beyond_pod_controllers(needed)


def _written(spec: Field, rule: Rule) -> Field:
    """A rule remembers where it was read. Rules need not be a list, in a policy that is broken."""
    index, rules = int(rule.origin.path.removeprefix("spec.rules[").partition("]")[0]), spec["rules"].value
    return Field(spec.document, rule.origin.path, rules[index] if isinstance(rules, list) else rules)


def _of_rule(rule: Rule, written: Field) -> Iterator[Right]:
    effect, cause = rule.effect, f"{written.path}.match"
    if rule.broken:  # Nothing of it runs but its preconditions.
        yield from over_matched(rule.match, (), cause)
        if rule.conditions and rule.bindings:
            yield from _of_lookups(holding(written, {"context": written["context"].value}), mutates=False)
        return
    edits = isinstance(effect, Mutate) or (isinstance(effect, VerifyImages) and effect.pin is not None)
    verbs = ("update",) if edits else ("get",) if _quotes_objects(written) else ()
    yield from over_matched(rule.match, verbs, cause)
    yield from _of_lookups(written, mutates=edits)
    if isinstance(effect, Generate):
        for part in generated_objects(written["generate"]):
            yield from _of_generated(part, to_generate(effect.synchronize, effect.server_side_apply))
    if isinstance(effect, MutateExisting):
        for target in written["mutate"]["targets"]:
            yield right(("get", "update"), *_naming(target), target.path)
    for entry in written["verifyImages"]:
        yield from _of_keys(entry, entry["key"])
    cel = written["validate"]["cel"]
    if cel["paramRef"] and cel["paramKind"]:
        name = cel["paramRef"]["name"].text()
        kind = (cel["paramKind"][key].text() for key in ("apiVersion", "kind"))
        yield right(("get",) if name else ("list",), next(kind), next(kind), name, cel["paramRef"].path)
    for field in (cel, written["celPreconditions"]):
        if "authorizer" in str(field.value):
            yield to_review_access(field.path)


def _quotes_objects(rule: Field) -> bool:
    """Tell whether what a rule matches can reach its author: in a message, a report or a stored object."""
    validate = rule["validate"].value
    shown = [rule[key].value for key in ("generate", "mutate", "reportProperties")] + [
        dig(validate, "message")
    ]
    in_cel = str(dig(validate, "cel"))
    return "{{" in str(shown) or "messageExpression" in in_cel or "valueExpression" in in_cel


def _fixed(field: Field) -> str:
    return "" if not isinstance(field.value, str) or _VARIABLE.search(field.value) else field.value


def _naming(field: Field) -> tuple[str, str, str]:
    return _fixed(field["apiVersion"]), _fixed(field["kind"]), _fixed(field["name"])


def _of_generated(part: Field, verbs: tuple[str, ...]) -> Iterator[Right]:
    if kinds := list(listed_kinds(part["cloneList"])):
        yield from (right(("list", *verbs), *kind, "", part["cloneList"].path) for kind in kinds)
        return
    api_version, kind, name = _naming(part)
    yield right(verbs, api_version, kind, name, part.path)
    if part["clone"].value:
        yield right(("get",), api_version, kind, _fixed(part["clone"]["name"]), part["clone"].path)


def _of_lookups(holder: Field, *, mutates: bool) -> Iterator[Right]:
    entries = list(_context_entries(holder))
    # The namespace cannot add segments to a path, unless the policy itself has replaced it.
    replaced = any(str(dig(each.value, "name")).startswith("request") for each in entries)
    namespace = None if replaced else _REQUEST_NAMESPACE if mutates else _OBJECT_NAMESPACE
    for entry in entries:
        if entry["configMap"]:
            yield right(("get",), "v1", "configmaps", _fixed(entry["configMap"]["name"]), entry.path)
        if path := entry["apiCall"]["urlPath"].text():
            if entry["apiCall"]["method"].text() == "POST":  # No other is sent for a tenant.
                yield to_review_access(entry.path)
            else:
                yield _of_path(namespace.sub(tenant_of(entry), path) if namespace else path, entry.path)
        yield from _of_pull_secrets(entry["imageRegistry"])


def _context_entries(holder: Field) -> Iterator[Field]:
    yield from holder["context"]
    for part in (holder, *(holder[key] for key in ("validate", "mutate", "generate"))):
        for inner in (*part["foreach"], *part["targets"]):
            yield from _context_entries(inner)


def _of_path(path: str, cause: str) -> Right:
    """A variable can hold `/` and `?`, so only the whole segments before the first one are known."""
    known, *computed = _VARIABLE.split(path.partition("?")[0], 1)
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


def _of_pull_secrets(holder: Field) -> Iterator[Right]:
    for secret in holder["imageRegistryCredentials"]["secrets"]:
        yield to_read_secret(_fixed(secret), secret.path)


def _of_keys(entry: Field, key: Field) -> Iterator[Right]:
    yield from _of_pull_secrets(entry)
    fields = [key]
    for keys in _key_blocks(entry):
        fields += [keys["publicKeys"], keys["kms"]]
        if keys["secret"].value:
            yield to_read_secret(_fixed(keys["secret"]["name"]), keys["secret"].path)
    for field in fields:
        if "k8s://" in field.text() or _VARIABLE.search(field.text()):
            yield to_read_secret(_fixed(field).strip(), field.path)


def _key_blocks(field: Field) -> Iterator[Field]:
    """Attestors nest, and attestations have their own."""
    if isinstance(field.value, list):
        for item in field:
            yield from _key_blocks(item)
    elif isinstance(field.value, dict):
        if field["keys"]:
            yield field["keys"]
        for key in ("attestations", "attestors", "attestor", "entries"):
            yield from _key_blocks(field[key])
