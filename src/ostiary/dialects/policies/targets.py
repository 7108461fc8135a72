"""Finds the stored objects that a MutatingPolicy edits."""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from ostiary.dialects.admission.expressions import read_expression
from ostiary.dialects.admission.matching import MATCH_FIELDS, read_match_resources
from ostiary.dialects.policies.syntax import fetched_objects
from ostiary.documents.fields import Field
from ostiary.documents.selectors import read_selector
from ostiary.ir.effects import Access
from ostiary.lang.cel.environment import Environment
from ostiary.lang.cel.values import to_json
from ostiary.lang.program import Program
from ostiary.lang.scope import Context, Scope
from ostiary.model.errors import EvalError
from ostiary.model.kinds import guess_plural
from ostiary.model.lookups import GetObject, ListObjects, Question
from ostiary.model.request import Route
from ostiary.model.selectors import Selector
from ostiary.model.values import Json, dig


class _Wanted(Struct, frozen=True):
    """One resource of one resource rule."""

    group: str
    version: str
    resource: str
    names: tuple[str, ...]
    scope: str

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    @property
    def plural(self) -> str:
        return self.resource.partition("/")[0]

    def covers(self, stored: Json, plural: str) -> bool:
        group, _, version = str(stored["apiVersion"]).rpartition("/")
        return (
            self.group in ("*", group)
            and self.version in ("*", version)
            and self.plural in ("*", plural)
            and (not self.names or dig(stored, "metadata", "name") in self.names)
            and self.scope != ("Cluster" if dig(stored, "metadata", "namespace") else "Namespaced")
        )


class _Constraints(Struct, frozen=True):
    included: tuple[_Wanted, ...]
    excluded: tuple[_Wanted, ...]
    labels: Selector
    namespace_labels: Selector

    def listed(self, scope: Scope) -> list[Json]:
        context = scope.context
        found = {}
        for wanted in self.included:
            query = ListObjects(wanted.api_version, wanted.plural, context.policy.namespace, self.labels)
            for stored in context.lookup(query):
                if self.admit(stored, wanted.plural, context):
                    found[_identity(stored)] = stored
        return list(found.values())

    def admit(self, stored: Json, plural: str, context: Context) -> bool:
        return (
            (not self.included or any(wanted.covers(stored, plural) for wanted in self.included))
            and not any(wanted.covers(stored, plural) for wanted in self.excluded)
            and self.labels.selects(stored)
            and self._in_selected_namespace(stored, context)
        )

    def _in_selected_namespace(self, stored: Json, context: Context) -> bool:
        if (stored["apiVersion"], stored["kind"]) == ("v1", "Namespace"):
            return self.namespace_labels.selects(stored)
        name = dig(stored, "metadata", "namespace")
        if not name or not self.namespace_labels.requirements:
            return True
        namespace = context.facts.answer(Question(GetObject("v1", "namespaces", "", name, watched=True)))
        return self.namespace_labels.selects(
            namespace or {"metadata": {"labels": {"kubernetes.io/metadata.name": name}}}
        )


def read_targets(field: Field, environment: Environment) -> Program:
    """Read targetMatchConstraints. Its expression proposes the targets; without one, they are listed."""
    field.only("expression", *MATCH_FIELDS)
    constraints = _read_constraints(field)
    if not field["expression"].text():
        for rule in field["resourceRules"].required():
            for key in ("apiGroups", "apiVersions", "resources"):
                if any("*" in text for text in rule[key].texts()):
                    raise rule[key].error(
                        "a wildcard cannot be listed, so it is not supported; name the targets' resource outright"
                    )
        return Program(constraints.listed, "the objects that targetMatchConstraints selects", frozenset())
    proposal = read_expression(field["expression"], environment)

    def select(scope: Scope) -> list[Json]:
        proposed = _objects(to_json(proposal.run(scope)))
        return [
            each for each in proposed if constraints.admit(each, guess_plural(each["kind"]), scope.context)
        ]

    return Program(select, proposal.source, proposal.reads, proposal.trace)


def other_matches(field: Field) -> Program:
    """The objects that matchConstraints selects, but for the trigger. A wildcard stands for the trigger's own."""
    constraints = _read_constraints(field)

    def select(scope: Scope) -> list[Json]:
        request = scope.context.request
        included = tuple(_filled(wanted, request.route) for wanted in constraints.included)
        found = replace(constraints, included=included).listed(scope)
        return [stored for stored in found if _identity(stored) != _identity(request.subject)]

    return Program(select, "the other objects that matchConstraints selects", frozenset())


def written(field: Field) -> tuple[Access, ...]:
    """What the targets are, as far as the text tells. A subresource is what they are written through."""
    accesses = [Access(wanted.api_version, wanted.resource) for wanted in _wanted(field["resourceRules"])]
    if not accesses and field["expression"].text():
        accesses += fetched_objects(field["expression"].text())
    return tuple(dict.fromkeys(accesses))


def _stored_trigger(scope: Scope) -> list[Json]:
    trigger = scope.context.request.object
    return [] if trigger is None else [trigger]


THE_TRIGGER = Program(_stored_trigger, "the trigger itself", frozenset())


def _read_constraints(field: Field) -> _Constraints:
    rest = {key: value for key, value in field.mapping().items() if key != "expression"}
    read_match_resources(Field(field.document, field.path, rest), stored=True)
    return _Constraints(
        tuple(_wanted(field["resourceRules"])),
        tuple(_wanted(field["excludeResourceRules"])),
        read_selector(field["objectSelector"]),
        read_selector(field["namespaceSelector"]),
    )


def _wanted(rules: Field) -> Iterator[_Wanted]:
    for rule in rules:
        for group in rule["apiGroups"].texts():
            for version in rule["apiVersions"].texts():
                for resource in rule["resources"].texts():
                    yield _Wanted(
                        group, version, resource, rule["resourceNames"].texts(), rule["scope"].text()
                    )


def _filled(wanted: _Wanted, route: Route) -> _Wanted:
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
