"""Sorts documents into the units that compile on their own. Nothing here compiles."""

from collections.abc import Iterable
from functools import cached_property

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ostiary.dialects.gatekeeper_settings import check_settings
from ostiary.documents.document import Document
from ostiary.documents.fields import suggest
from ostiary.ir.replication import SETTING_GROUPS
from ostiary.model.errors import InputError
from ostiary.model.expiry import expiry_of
from ostiary.model.result import PolicyRef
from ostiary.model.values import Json, dig

NATIVE_GROUP = "admissionregistration.k8s.io"
PAYLOADS_GROUP = "json.kyverno.io"
CONSTRAINTS_GROUP = "constraints.gatekeeper.sh"
TEMPLATES_GROUP, TEMPLATE_KIND = "templates.gatekeeper.sh", "ConstraintTemplate"
EXPANSION_GROUP, MUTATIONS_GROUP = "expansion.gatekeeper.sh", "mutations.gatekeeper.sh"
EXCEPTION_KIND = "PolicyException"
_CEL_KINDS = (
    "ValidatingPolicy",
    "MutatingPolicy",
    "GeneratingPolicy",
    "DeletingPolicy",
    "ImageValidatingPolicy",
)

# By API group: the dialect's package, and the kinds that it compiles.
DIALECTS: dict[str, tuple[str, tuple[str, ...]]] = {
    "kyverno.io": (
        "classic",
        ("ClusterPolicy", "Policy", "ClusterCleanupPolicy", "CleanupPolicy", EXCEPTION_KIND),
    ),
    "policies.kyverno.io": (
        "policies",
        (*_CEL_KINDS, *(f"Namespaced{kind}" for kind in _CEL_KINDS), EXCEPTION_KIND),
    ),
    PAYLOADS_GROUP: ("payloads", ("ValidatingPolicy",)),
    NATIVE_GROUP: ("native", ("ValidatingAdmissionPolicy", "MutatingAdmissionPolicy")),
    TEMPLATES_GROUP: ("gatekeeper", (TEMPLATE_KIND,)),
    CONSTRAINTS_GROUP: ("gatekeeper", ()),  # Each template defines a kind.
    MUTATIONS_GROUP: ("gatekeeper", ("Assign", "AssignMetadata", "ModifySet", "AssignImage")),
    EXPANSION_GROUP: ("gatekeeper", ("ExpansionTemplate",)),
}
BINDINGS = ("ValidatingAdmissionPolicyBinding", "MutatingAdmissionPolicyBinding")
# How the other kinds of those groups end. Some suites put their files in Kyverno's group.
_NOT_POLICIES = ("WebhookConfiguration", "ContextEntry", "Request", "Report", "Test", "Values", "UserInfo")


class Unit(Struct, frozen=True, dict=True):
    """A policy or an exception, with what it needs to compile: its bindings, or its template."""

    document: Document
    companions: tuple[Document, ...] = ()
    lifted: bool = False  # by break-glass, so it is served without its enforcement
    expanders: tuple[Document, ...] = ()  # the ExpansionTemplates and mutators that have a say in it

    @property
    def is_exception(self) -> bool:
        return self.document.kind == EXCEPTION_KIND

    @property
    def lacks_template(self) -> bool:
        return self.document.group == CONSTRAINTS_GROUP and not self.companions

    @cached_property
    def ref(self) -> PolicyRef:
        document = self.document
        kind = document.kind
        namespaced = document.group.endswith("kyverno.io") and (
            kind in ("Policy", "CleanupPolicy", EXCEPTION_KIND) or kind.startswith("Namespaced")
        )
        namespace = (document.namespace or "default") if namespaced else ""
        return PolicyRef(kind, document.name, namespace, document.group)

    def located(self) -> "Unit":
        """With its fields' lines, which some documents find only when they are asked."""
        document, *companions = (
            Document(each.body, each.file, each.line, each.field_lines)
            for each in (self.document, *self.companions)
        )
        return replace(self, document=document, companions=tuple(companions))

    def digest(self) -> str:
        """A hash of all that affects the compiled form, and so not of the status."""
        return self._digest

    @cached_property
    def _digest(self) -> str:
        parts = [_meaning(document) for document in (self.document, *self.companions, *self.expanders)]
        import hashlib  # Loading OpenSSL would slow the start of every offline command.

        return hashlib.sha256(msgspec.json.encode(parts)).hexdigest()


class Sorted(Struct, frozen=True):
    units: list[Unit]
    objects: list[Document]  # everything else: offline, these stand in for a cluster's
    warnings: list[str]


def sort_documents(documents: Iterable[Document]) -> Sorted:
    """Pair policies with their companions. Raises InputError for what would be ignored by mistake."""
    primaries: list[Document] = []
    bindings: dict[tuple[str, str], list[Document]] = {}
    objects = []
    warnings: list[str] = []
    for document in documents:
        if document.group == NATIVE_GROUP and document.kind in BINDINGS:
            policy_name = str(dig(document.body, "spec", "policyName"))
            bindings.setdefault((document.kind.removesuffix("Binding"), policy_name), []).append(document)
        elif is_policy(document):
            primaries.append(document)
        else:
            _refuse_near_miss(document)
            warnings += check_settings(document)
            objects.append(document)
    templates = {
        str(dig(document.body, "spec", "crd", "spec", "names", "kind")): document
        for document in primaries
        if document.kind == TEMPLATE_KIND
    }
    units, expanders = [], expanders_among(primaries)
    for document in primaries:
        if document.group == CONSTRAINTS_GROUP:
            companions = [templates[document.kind]] if document.kind in templates else []
        else:
            companions = bindings.get((document.kind, document.name), [])
        units.append(with_expanders(Unit(document, tuple(companions)), expanders))
    present = {(document.kind, document.name) for document in primaries}
    warnings += [
        f'{binding.origin("spec.policyName")}: there is no {kind} "{name}", so this binding does nothing'
        for (kind, name), orphans in bindings.items()
        if (kind, name) not in present
        for binding in orphans
    ]
    return Sorted(units, objects, warnings)


def expanders_among(documents: Iterable[Document]) -> tuple[Document, ...]:
    """What decides which objects a workload generates. With no ExpansionTemplate, that is nothing."""
    found = [each for each in documents if each.group in (EXPANSION_GROUP, MUTATIONS_GROUP)]
    found.sort(key=lambda each: (each.kind, each.name))
    return tuple(found) if any(each.group == EXPANSION_GROUP for each in found) else ()


def with_expanders(unit: Unit, expanders: tuple[Document, ...]) -> Unit:
    """A constraint judges generated objects too, and an ExpansionTemplate may form a cycle with others."""
    if expanders and unit.document.group == EXPANSION_GROUP:
        return replace(unit, expanders=tuple(each for each in expanders if each.group == EXPANSION_GROUP))
    return (
        replace(unit, expanders=expanders) if expanders and unit.document.group == CONSTRAINTS_GROUP else unit
    )


def dialect_of(ref: PolicyRef) -> str:
    return DIALECTS[ref.group][0]


def is_policy(document: Document) -> bool:
    """Tell whether a dialect compiles this document."""
    return document.group == CONSTRAINTS_GROUP or document.kind in DIALECTS.get(document.group, ("", ()))[1]


def stands_alone(document: Document) -> bool:
    """Tell whether this is a unit by itself, whatever other documents there are."""
    return is_policy(document) and document.group not in (NATIVE_GROUP, CONSTRAINTS_GROUP, TEMPLATES_GROUP)


def is_setting(document: Document) -> bool:
    """Tell whether this document steers policies and compiles to nothing. `sort_documents` checks it."""
    return document.group in SETTING_GROUPS


def is_exception(document: Document) -> bool:
    return document.kind == EXCEPTION_KIND and document.group in DIALECTS


def configures_policies(document: Document) -> bool:
    """Tell whether this is a policy or an exception, a binding, or a setting."""
    is_binding = document.group == NATIVE_GROUP and document.kind in BINDINGS
    return is_policy(document) or is_binding or is_setting(document)


def _refuse_near_miss(document: Document) -> None:
    """A policy with a misspelt kind or apiVersion must not pass for an ordinary object."""
    group, kind = document.group, document.kind
    if group in DIALECTS and not kind.endswith(_NOT_POLICIES):
        hint = suggest(kind, (*DIALECTS[group][1], *BINDINGS))
        raise InputError(f'{group} has no kind "{kind}"{hint}', document.origin("kind"))
    for home, (_, kinds) in DIALECTS.items():
        if kind in kinds and (not group or suggest(group, [home])) and dig(document.body, "spec") is not None:
            problem = f'"{document.api_version}" has no {kind}; its API group is {home}'
            raise InputError(problem, document.origin("apiVersion"))


def _meaning(document: Document) -> Json:
    metadata = [dig(document.body, "metadata", key) for key in ("name", "namespace", "labels", "annotations")]
    if document.kind == EXCEPTION_KIND and (expiry := expiry_of(document.body)):
        metadata.append(expiry)  # A TTL may count from the creation.
    return [
        metadata,
        {key: value for key, value in document.body.items() if key not in ("metadata", "status")},
    ]
