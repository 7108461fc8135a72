"""Compiles the search for the stored objects that a rule edits."""

from functools import partial

from msgspec.structs import replace

from ostiary.backends.python.expressions.cel import cel_program
from ostiary.ir.targets import StoredObjects, StoredResource, StoredTrigger
from ostiary.lang.cel.values import to_json
from ostiary.lang.program import Program
from ostiary.lang.scope import Context, Scope
from ostiary.model.errors import EvalError
from ostiary.model.kinds import ApiResource, guess_plural
from ostiary.model.lookups import EditableResources, GetObject, ListObjects, Question
from ostiary.model.request import Route
from ostiary.model.selectors import Selector
from ostiary.model.values import Json, dig


def compile_targets(node: StoredObjects | StoredTrigger) -> Program:
    if isinstance(node, StoredTrigger):
        return Program(_stored_trigger)
    if node.proposal:
        return Program(partial(_proposed, node, cel_program(node.proposal)))
    return Program(partial(_others if node.beside_trigger else _listed, node))


def _stored_trigger(scope: Scope) -> list[Json]:
    trigger = scope.context.request.object
    return [] if trigger is None else [trigger]


def _proposed(node: StoredObjects, proposal: Program, scope: Scope) -> list[Json]:
    proposed = _objects(to_json(proposal.run(scope)))
    return [each for each in proposed if _admits(node, each, guess_plural(each["kind"]), scope.context)]


def _others(node: StoredObjects, scope: Scope) -> list[Json]:
    request = scope.context.request
    included = tuple(_filled(wanted, request.route) for wanted in node.included)
    found = _listed(replace(node, included=included), scope)
    return [stored for stored in found if _identity(stored) != _identity(request.subject)]


def _listed(node: StoredObjects, scope: Scope) -> list[Json]:
    context = scope.context
    found = {}
    for api_version, plural in (each for wanted in node.included for each in _spelled_out(wanted, context)):
        for stored in context.lookup(ListObjects(api_version, plural, context.policy.namespace, node.labels)):
            if _admits(node, stored, plural, context):
                found[_identity(stored)] = stored
    return list(found.values())


def _spelled_out(wanted: StoredResource, context: Context) -> list[tuple[str, str]]:
    """Each API version and plural to list. A lookup itself takes `*` for a resource's preferred version."""
    if "*" not in (wanted.group, wanted.plural):
        return [(wanted.api_version, wanted.plural)]
    found = context.lookup(EditableResources(wanted.group, wanted.version, wanted.plural))
    return [(ApiResource(**each).api_version, each["plural"]) for each in found]


def _admits(node: StoredObjects, stored: Json, plural: str, context: Context) -> bool:
    return (
        (not node.included or any(_covers(wanted, stored, plural) for wanted in node.included))
        and not any(_covers(wanted, stored, plural) for wanted in node.excluded)
        and node.labels.selects(stored)
        and _in_selected_namespace(node.namespace_labels, stored, context)
    )


def _covers(wanted: StoredResource, stored: Json, plural: str) -> bool:
    group, _, version = str(stored["apiVersion"]).rpartition("/")
    return (
        wanted.group in ("*", group)
        and wanted.version in ("*", version)
        and wanted.plural in ("*", plural)
        and (not wanted.names or dig(stored, "metadata", "name") in wanted.names)
        and wanted.scope != ("Cluster" if dig(stored, "metadata", "namespace") else "Namespaced")
    )


def _in_selected_namespace(labels: Selector, stored: Json, context: Context) -> bool:
    if (stored["apiVersion"], stored["kind"]) == ("v1", "Namespace"):
        return labels.selects(stored)
    name = dig(stored, "metadata", "namespace")
    if not name or not labels.requirements:
        return True
    namespace = context.facts.answer(Question(GetObject("v1", "namespaces", "", name, watched=True)))
    return labels.selects(namespace or {"metadata": {"labels": {"kubernetes.io/metadata.name": name}}})


def _filled(wanted: StoredResource, route: Route) -> StoredResource:
    written = {"group": wanted.group, "version": wanted.version, "resource": wanted.plural}
    return replace(wanted, **{part: getattr(route, part) for part, text in written.items() if text == "*"})


def _objects(value: Json) -> list[Json]:
    """Take an object, a list of them, or a List."""
    if value is None:
        return []
    if isinstance(value, list):
        return [each for item in value for each in _objects(item)]
    if isinstance(dig(value, "items"), list) and not dig(value, "metadata", "name"):
        return _objects(value["items"])
    parts = (dig(value, "apiVersion"), dig(value, "kind"), dig(value, "metadata", "name"))
    if not all(part and isinstance(part, str) for part in parts):
        raise EvalError(
            "targetMatchConstraints.expression must give objects, each with apiVersion, kind and name"
        )
    return [value]


def _identity(stored: Json) -> tuple[Json, ...]:
    group = str(dig(stored, "apiVersion")).rpartition("/")[0]
    return group, dig(stored, "kind"), dig(stored, "metadata", "namespace"), dig(stored, "metadata", "name")
