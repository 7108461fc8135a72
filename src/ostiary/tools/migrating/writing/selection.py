"""`match` and `exclude` as resource rules, a namespace selector, and conditions for the rest."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from ostiary.analysis.schemas import KnownKind, Schemas
from ostiary.backends.cel.checks.comparisons import like, like_any, samples_for
from ostiary.backends.cel.custom_kinds import published_plural
from ostiary.backends.cel.expressions.printer import Findings, Printer
from ostiary.backends.cel.expressions.values import ANY, Value
from ostiary.backends.cel.text import code
from ostiary.backends.cel.text.code import (
    FALSE,
    TRUE,
    Code,
    Unprintable,
    all_of,
    among,
    any_of,
    literal,
    negate,
    relate,
)
from ostiary.dialects.classic.matching import parse_kind
from ostiary.documents.fields import Field
from ostiary.documents.selectors import read_selector
from ostiary.ir.match import Kind
from ostiary.model import wildcard
from ostiary.model.kinds import guess_plural
from ostiary.model.selectors import Requirement
from ostiary.model.values import JsonObject

_SUBRESOURCE = Code("request.?subResource.orValue('')")
_NAMESPACE = Value(
    Code("namespaceObject"),
    "core.v1.Namespace",
    nonnull=Code("namespaceObject != null", code.Precedence.RELATION),
)


def filters_in(block: Field) -> list[Field]:
    return [*block["any"], *block["all"]] or ([block] if any(block.mapping().values()) else [])


def _known_kinds(schemas: Schemas, kind: Kind) -> list[KnownKind]:
    """Those of the version that is named go first."""
    fitting = (
        each
        for each in schemas.kinds
        if each.resource.kind == kind.kind and kind.group in ("*", each.resource.group)
    )
    return sorted(fitting, key=lambda each: each.resource.version != kind.version)


def known_kind(schemas: Schemas, kind: Kind) -> KnownKind | None:
    return next(iter(_known_kinds(schemas, kind)), None)


def plural_of(found: Findings, kind: Kind) -> str:
    known = known_kind(found.schemas, kind)
    plural = known.resource.plural if known else published_plural(kind)
    if plural is None:
        plural = guess_plural(kind.kind)
        found.notes[
            f'the plural of {kind.kind} is taken to be "{plural}"; give its CRD, or --cluster, to be sure'
        ] = True
    return plural


class Coverage(Struct, frozen=True):
    """What a rule is about. With `stored` there is only an object, and no request."""

    rule: Field
    found: Findings
    stored: bool = False

    @property
    def kinds(self) -> list[Kind]:
        listed = [
            [parse_kind(each) for each in part["resources"]["kinds"]]
            for part in filters_in(self.rule["match"])
        ]
        if not listed or not (any if self.rule["match"]["all"].value else all)(listed):
            raise Unprintable("match names no kinds")
        return list(dict.fromkeys(kind for kinds in listed for kind in kinds))

    @property
    def type_name(self) -> str:
        """The schema of the object, where the kinds share one or keep their Pod template in one place."""
        if all((kind.kind, kind.subresource) == ("Pod", "exec") for kind in self.kinds):
            return "PodExecOptions"
        found = [
            known_kind(self.found.schemas, kind) if kind.subresource in ("", "status") else None
            for kind in self.kinds
        ]
        types = self.found.schemas.types
        if not all(found):
            return ANY
        return _common_type([each.type_name for each in found if each], types)

    def operations(self, allowed: Sequence[str], usual: Sequence[str]) -> list[str]:
        """Those of the allowed operations that the rule names, or the usual ones where it names none."""
        named = [part["resources"]["operations"].texts() for part in filters_in(self.rule["match"])]
        if self.rule["match"]["all"].value and any(named):
            return [each for each in allowed if all(each in listed for listed in named if listed)]
        return [each for each in allowed if any(each in (listed or usual) for listed in named)]

    def constraints(self, operations: Sequence[str]) -> JsonObject:
        by_api: dict[tuple[str, str], list[str]] = {}
        for kind in self.kinds:
            api = ("", "v1") if kind.kind == "Pod" and kind.group in ("*", "") else (kind.group, kind.version)
            if any(
                wildcard.has_wildcard(part) and part != "*" for part in (*api, kind.kind, kind.subresource)
            ):
                raise Unprintable(f"a resource rule has no form for the wildcard in the kind {kind.kind}")
            by_api.setdefault(api, []).extend(self._resources_of(kind))
        rules = [
            {"apiGroups": [group], "apiVersions": [version], "resources": list(dict.fromkeys(resources))}
            | ({} if self.stored else {"operations": list(operations)})
            for (group, version), resources in by_api.items()
        ]
        selector = self._shared_namespace_selector()
        if selector is None:
            return {"resourceRules": rules}
        scoped = rules if self._all_namespaced() else [rule | {"scope": "Namespaced"} for rule in rules]
        return {"resourceRules": scoped, "namespaceSelector": selector.value}

    def _all_namespaced(self) -> bool:
        known = (known_kind(self.found.schemas, kind) for kind in self.kinds)
        return all(each and each.resource.namespaced for each in known)

    def _resources_of(self, kind: Kind) -> list[str]:
        """A kind that several groups have may have another plural in each."""
        if kind.kind in ("Scale", "Eviction", "Binding") or kind.kind.endswith("Options"):
            raise Unprintable(
                f"write the kind {kind.kind} as its parent and subresource, like Deployment/scale"
            )
        known = [each.resource.plural for each in _known_kinds(self.found.schemas, kind)]
        plurals = ["*"] if kind.kind == "*" else dict.fromkeys(known or [plural_of(self.found, kind)])
        return [f"{plural}/{kind.subresource}" if kind.subresource else plural for plural in plurals]

    def _shared_namespace_selector(self) -> Field | None:
        first, *rest = (part["resources"]["namespaceSelector"] for part in filters_in(self.rule["match"]))
        selector = read_selector(first, wildcards=True)
        plain = all(each.operator != "Like" for each in selector.requirements)
        if not first or not plain or any(other.value != first.value for other in rest):
            return None
        return first if self._all_namespaced() or not selector.selects({}) else None

    def conditions(self, printer: Printer, operations: Sequence[str], usual: Sequence[str]) -> list[Code]:
        """What the constraints leave to be tested of `match`, and of `exclude`."""
        matched = self.test(self.rule["match"], printer, operations, usual, constrained=True)
        return [matched, negate(self.test(self.rule["exclude"], printer, operations, ()))]

    def test(
        self,
        block: Field,
        printer: Printer,
        operations: Sequence[str],
        usual: Sequence[str],
        *,
        constrained: bool = False,
    ) -> Code:
        """With `constrained`, leave out what the constraints see to."""
        tests = []
        for part in filters_in(block):
            resources = part["resources"]
            named = resources["operations"].texts() or (() if block["all"].value else usual) or operations
            kept = [each for each in operations if each in named]
            by_operation = TRUE if len(kept) == len(operations) else among(Code("request.operation"), kept)
            selects = not (constrained and self._shared_namespace_selector())
            written = [*self._users(part), *self._resources(resources, printer, selects)]
            empty = not (written or any(resources.mapping().values()))
            tests.append(FALSE if empty else all_of(self._kind_test(resources), by_operation, *written))
        return all_of(*tests) if block["all"].value else any_of(*tests)

    def _kind_test(self, resources: Field) -> Code:
        listed = [parse_kind(each) for each in resources["kinds"]]
        own = self.kinds if self.rule["exceptions"].value is None else [Kind("*", "*", "*")]
        if not listed or set(own) <= set(listed) or Kind("*", "*", "*") in listed:
            return TRUE
        bare = like_any(
            Code("object.kind" if self.stored else "request.kind.kind"),
            [each.kind for each in listed if _is_bare(each)],
        )
        if self.rule["exceptions"].value:  # One for Pods does not excuse `kubectl debug`.
            bare = all_of(bare, like(_SUBRESOURCE, ""))
        return any_of(bare, *(self._is_kind(each) for each in listed if not _is_bare(each)))

    def _is_kind(self, kind: Kind) -> Code:
        if self.stored:
            raise Unprintable(
                "kinds with a group or a version are converted only where all filters share them"
            )
        parts = {
            "group": [kind.group],
            "version": [kind.version],
            "resource": [each.partition("/")[0] for each in self._resources_of(kind)],
        }
        tests = (like_any(Code(f"request.resource.{key}"), patterns) for key, patterns in parts.items())
        return all_of(*tests, like(_SUBRESOURCE, kind.subresource))

    def _resources(self, resources: Field, printer: Printer, selects_namespaces: bool) -> Iterator[Code]:
        metadata = printer.field(printer.name("request.object?"), "metadata")
        name, namespace = (printer.field(metadata, key) for key in ("name", "namespace"))
        for patterns in filter(
            None, ([resources["name"].text()] * bool(resources["name"].text()), resources["names"].texts())
        ):
            printer.compared(name, *(sample for pattern in patterns for sample in samples_for(pattern)))
            yield like_any(self._name(metadata, printer, any(map(wildcard.has_wildcard, patterns))), patterns)
        if patterns := resources["namespaces"].texts():
            for value in (name, namespace):
                printer.compared(value, *(sample for pattern in patterns for sample in samples_for(pattern)))
            yield like_any(self._namespace(), patterns)
        for key, pattern in resources["annotations"].text_map().items():
            yield _meets(
                printer, printer.field(metadata, "annotations"), Requirement(key, "Like", (pattern,))
            )
        for requirement in read_selector(resources["selector"], wildcards=True).requirements:
            yield _meets(printer, printer.field(metadata, "labels"), requirement)
        if resources["namespaceSelector"] and selects_namespaces:
            labels = printer.field(printer.field(_NAMESPACE, "metadata"), "labels")
            yield negate(self._is_namespace())
            for requirement in read_selector(resources["namespaceSelector"], wildcards=True).requirements:
                yield _meets(printer, labels, requirement)

    def _name(self, metadata: Value, printer: Printer, generated: bool) -> Code:
        if self.stored:
            return Code("object.metadata.name")
        name = Code("request.?name.orValue('')")
        prefix = printer.field(metadata, "generateName").or_else("").code
        return (
            code.branch(relate(name, "!=", literal("")), Code("request.name"), prefix) if generated else name
        )

    def _is_namespace(self) -> Code:
        names = {"*"} if self.rule["exceptions"].value else {kind.kind for kind in self.kinds}
        if names == {"Namespace"} or not names & {"Namespace", "*"}:
            return code.truth("Namespace" in names)
        return among(Code("object.kind" if self.stored else "request.kind.kind"), ["Namespace"])

    def _namespace(self) -> Code:
        holder = "object.metadata" if self.stored else "request"
        return code.branch(
            self._is_namespace(), Code(f"{holder}.name"), Code(f"{holder}.?namespace.orValue('')")
        )

    def _users(self, part: Field) -> Iterator[Code]:
        for key in ("roles", "clusterRoles"):
            if part[key].value:
                raise Unprintable(
                    f"{part[key].path}: a CEL policy does not know a user's roles; name groups or users"
                )
        names: dict[bool, list[str]] = {True: [], False: []}
        for item in part["subjects"]:
            account = f"system:serviceaccount:{item['namespace'].text()}:" * (
                item["kind"].text() == "ServiceAccount"
            )
            names[item["kind"].text() == "Group"].append(account + item["name"].text())
        if part["subjects"].value:
            grouped = code.some(
                Code("request.userInfo.?groups.orValue([])"), "group", like_any(Code("group"), names[True])
            )
            yield any_of(like_any(Code("request.userInfo.?username.orValue('')"), names[False]), grouped)


def _is_bare(kind: Kind) -> bool:
    return kind == Kind("*", "*", kind.kind)


def _meets(printer: Printer, labels: Value, requirement: Requirement) -> Code:
    key, values = requirement.key, requirement.values
    value = printer.field(labels, key.replace("*", "x").replace("?", "y"))
    printer.compared(value, *(sample for each in values for sample in samples_for(each)))
    if wildcard.has_wildcard(key):
        holds = all_of(like(Code("key"), key), like(labels.code.then("[key]"), values[0]))
        return code.some(labels.or_else({}).code, "key", holds)
    if requirement.operator in ("Exists", "DoesNotExist"):
        return value.present if requirement.operator == "Exists" else negate(value.present)
    if any(wildcard.matches(each, "") for each in values):
        listed = all_of(value.present, like_any(value.code, values))
    else:
        listed = like_any(value.or_else("").code, values)
    return negate(listed) if requirement.operator == "NotIn" else listed


def _common_type(names: list[str], types: dict[str, dict[str, str]]) -> str:
    """A type with the fields that any of these has, where those that have a field agree on it."""
    distinct = sorted(set(names))
    if len(distinct) == 1 or not all(name in types for name in distinct):
        return distinct[0] if len(distinct) == 1 else ANY
    joined = "|".join(distinct) + "|"
    if joined not in types:
        types[joined] = {}
        for key in {key for name in distinct for key in types[name]}:
            types[joined][key] = _common_type(
                [types[name][key] for name in distinct if key in types[name]], types
            )
    return joined
