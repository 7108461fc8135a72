"""A Match in CEL, without what is already known of the request."""

from collections.abc import Collection, Iterable, Sequence

from msgspec import Struct
from msgspec.structs import astuple, replace

from ostiary.backends.cel.checks.comparisons import like, like_any, samples_for
from ostiary.backends.cel.checks.kinds import resources_of
from ostiary.backends.cel.expressions.printer import Printer
from ostiary.backends.cel.expressions.request import OPERATION
from ostiary.backends.cel.expressions.values import Value
from ostiary.backends.cel.text.code import (
    FALSE,
    TRUE,
    Code,
    all_of,
    among,
    any_of,
    branch,
    choose,
    literal,
    negate,
    relate,
    some,
    truth,
)
from ostiary.backends.cel.unprintable import Unprintable
from ostiary.ir.match import (
    AllOf,
    Annotations,
    AnyOf,
    Kind,
    Labels,
    Match,
    Names,
    NamespaceLabels,
    Namespaces,
    Not,
    Operations,
    Resources,
    Roles,
    Subjects,
)
from ostiary.model import wildcard
from ostiary.model.request import OPERATIONS
from ostiary.model.selectors import Requirement

NAMESPACE_KIND = Kind("", "*", "Namespace", "*")

_NO_NAMESPACE = Not(NAMESPACE_KIND)
_SUBRESOURCE = Code("request.?subResource.orValue('')")


class MatchPrinter(Struct, frozen=True):
    """For requests that have one of these kinds and operations, and of which all that is `given` holds.

    With `stored` there is only an object, and no request.
    """

    printer: Printer
    kinds: Sequence[Kind] = (Kind("*", "*", "*", "*"),)
    operations: Sequence[str] = OPERATIONS
    given: Collection[Match] = ()
    stored: bool = False

    def test(self, match: Match) -> Code:
        if match in self.given:
            return TRUE
        match match:
            case AllOf(parts) if _NO_NAMESPACE in parts and _NO_NAMESPACE not in self.given:
                rest = replace(self, given=(*self.given, _NO_NAMESPACE))
                return all_of(negate(self._is_namespace()), rest.test(match))
            case AllOf(parts):
                return all_of(*map(self.test, parts))
            case AnyOf(parts):
                listed = self._has_kind([each for each in parts if isinstance(each, Kind)])
                return any_of(listed, *(self.test(each) for each in parts if not isinstance(each, Kind)))
            case Not(part):
                return negate(self.test(part))
            case Kind():
                return self._is_namespace() if match == NAMESPACE_KIND else self._has_kind([match])
            case Resources(groups, versions, resources):
                return self._has_resource(groups, versions, resources)
            case Operations(named):
                kept = [each for each in self.operations if each in named or "*" in named]
                return TRUE if len(kept) == len(self.operations) else among(OPERATION, kept)
            case Names(patterns, wildcards=True):
                self._sample("name", patterns)
                return like_any(self._name(generated=any(map(wildcard.has_wildcard, patterns))), patterns)
            case Namespaces(patterns):
                self._sample("name", patterns)
                self._sample("namespace", patterns)
                return like_any(self._namespace(), patterns)
            case Annotations(pairs):
                wanted = (Requirement(key, "Like", (pattern,)) for key, pattern in pairs)
                return self._meets(self._metadata("annotations"), wanted)
            case Labels(selector, or_old=False):
                return self._meets(self._metadata("labels"), selector.requirements)
            case NamespaceLabels(selector, if_cluster_scoped) if if_cluster_scoped == selector.selects({}):
                return self._namespace_meets(selector.requirements)
            case Subjects(("?*",), ("?*",)):  # The API server names the user of every request.
                return TRUE
            case Subjects(usernames, groups):
                return _is_one_of(usernames, groups)
            case Roles():
                raise Unprintable("CEL does not know a user's roles and clusterRoles; name groups or users")
        raise Unprintable(f"this form of a match by {type(match).__name__} is not converted")

    def _has_kind(self, listed: Sequence[Kind]) -> Code:
        if all(any(_covers(each, own) for each in listed) for own in self.kinds):
            return TRUE
        names = [each.kind for each in listed if each == Kind("*", "*", each.kind)]
        by_name = like_any(self._kind(), names)
        if any(own.subresource for own in self.kinds):
            by_name = all_of(by_name, like(_SUBRESOURCE, ""))
            rest = [each for each in listed if each != Kind("*", "*", each.kind)]
        else:
            rest = [each for each in listed if each.kind not in names]
        found = self.printer.found
        return any_of(
            by_name,
            *(self._has_resource([each.group], [each.version], resources_of(found, each)) for each in rest),
        )

    def _has_resource(self, groups: Sequence[str], versions: Sequence[str], resources: Sequence[str]) -> Code:
        if self.stored:
            raise Unprintable(
                "kinds with a group or a version are converted only where all filters share them"
            )
        by_subresource: dict[str, list[str]] = {}
        for each in resources:
            plural, _, subresource = each.partition("/")
            by_subresource.setdefault(subresource, []).append(plural)
        tests = (
            all_of(like_any(Code("request.resource.resource"), plurals), like(_SUBRESOURCE, subresource))
            for subresource, plurals in by_subresource.items()
        )
        return all_of(
            like_any(Code("request.resource.group"), groups),
            like_any(Code("request.resource.version"), versions),
            any_of(*tests),
        )

    def _kind(self) -> Code:
        return Code(f"{self.printer.destination.object}.kind" if self.stored else "request.kind.kind")

    def _is_namespace(self) -> Code:
        names = set() if _NO_NAMESPACE in self.given else {each.kind for each in self.kinds}
        if names == {"Namespace"} or not names & {"Namespace", "*"}:
            return truth("Namespace" in names)
        return among(self._kind(), ["Namespace"])

    def _metadata(self, key: str) -> Value:
        return self.printer.field(self.printer.field(self.printer.name("request.object?"), "metadata"), key)

    def _sample(self, key: str, patterns: Sequence[str]) -> None:
        self.printer.compared(
            self._metadata(key), *(sample for each in patterns for sample in samples_for(each))
        )

    def _name(self, *, generated: bool) -> Code:
        if self.stored:
            return self._metadata("name").code
        name = Code("request.?name.orValue('')")
        if not generated:
            return name
        prefix = self._metadata("generateName").or_else("").code
        return branch(relate(name, "!=", literal("")), Code("request.name"), prefix)

    def _namespace(self) -> Code:
        holder = f"{self.printer.destination.object}.metadata" if self.stored else "request"
        return branch(self._is_namespace(), Code(f"{holder}.name"), Code(f"{holder}.?namespace.orValue('')"))

    def _namespace_meets(self, requirements: Sequence[Requirement]) -> Code:
        """A Namespace goes by its own labels, and any other cluster-scoped object has none."""
        name, is_namespace = self.printer.destination.namespace_object, self._is_namespace()
        if name is None:
            raise Unprintable("the CEL there cannot read the labels of a namespace")
        namespace = Value(Code(name), "core.v1.Namespace", nonnull=relate(Code(name), "!=", literal(None)))
        by_namespace = self._meets(
            self.printer.field(self.printer.field(namespace, "metadata"), "labels"), requirements
        )
        if is_namespace is FALSE:
            return by_namespace
        return choose(is_namespace, self._meets(self._metadata("labels"), requirements), by_namespace)

    def _meets(self, labels: Value, requirements: Iterable[Requirement]) -> Code:
        return all_of(*(self._meets_one(labels, each) for each in requirements))

    def _meets_one(self, labels: Value, requirement: Requirement) -> Code:
        key, values = requirement.key, requirement.values
        value = self.printer.field(labels, key.replace("*", "x").replace("?", "y"))
        self.printer.compared(value, *(sample for each in values for sample in samples_for(each)))
        if wildcard.has_wildcard(key):
            holds = all_of(like(Code("key"), key), like(labels.code.then("[key]"), values[0]))
            return some(labels.or_else({}).code, "key", holds)
        if requirement.operator in ("Exists", "DoesNotExist"):
            return value.present if requirement.operator == "Exists" else negate(value.present)
        if any(wildcard.matches(each, "") for each in values):
            listed = all_of(value.present, like_any(value.code, values))
        else:
            listed = like_any(value.or_else("").code, values)
        return negate(listed) if requirement.operator == "NotIn" else listed


def _covers(wide: Kind, narrow: Kind) -> bool:
    return all(part in ("*", other) for part, other in zip(astuple(wide), astuple(narrow), strict=True))


def _is_one_of(usernames: Sequence[str], groups: Sequence[str]) -> Code:
    grouped = some(Code("request.userInfo.?groups.orValue([])"), "group", like_any(Code("group"), groups))
    return any_of(like_any(Code("request.userInfo.?username.orValue('')"), usernames), grouped)
