"""Runs a classic policy and what it became in the real `kyverno` program, and tells where they differ."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

import orjson
from msgspec import Struct
from msgspec.structs import replace

from ostiary.analysis.schemas import Schemas
from ostiary.analysis.walk import find
from ostiary.backends.cel.text.syntax import is_lookup, is_name
from ostiary.facts.files import FileFacts
from ostiary.ir.built_ins import ServiceAccountPart
from ostiary.lang.cel.tree import Call, Node
from ostiary.model.kinds import ApiResource
from ostiary.model.request import Request, Route
from ostiary.model.values import Json, JsonObject, dig
from ostiary.tools.inputs.resources import namespace_named
from ostiary.tools.migrating.kyverno.program import ClusterSetting, Kyverno, KyvernoAnswers
from ostiary.tools.migrating.kyverno.stand_ins import (
    STAND_IN,
    Stored,
    for_stand_in,
    resource_read,
    with_whole_lists,
)
from ostiary.tools.migrating.verifying.comparison import Consequences, SideBySide
from ostiary.tools.migrating.verifying.samples import USER
from ostiary.tools.migrating.writing.migrations import Migration
from ostiary.tools.migrating.writing.specs import nodes_below

_BOOKKEEPING = ("generate.kyverno.io/", "app.kubernetes.io/managed-by")
_VIOLATION = "a violation"


class CreationTrial(Struct, frozen=True):
    """One creation. The program does not say which one an object was generated for, so `generated` is empty."""

    request: Request
    before: Consequences
    after: Consequences
    in_ostiary: Consequences  # of the original
    messages: list[str]  # of the converted policies' errors


class KyvernoCheck(Struct, frozen=True):
    refusal: str = ""  # why the converted policies do not load
    not_run: str = ""  # why the program was not asked
    original_not_run: str = ""  # why `before` is Ostiary's answer
    trials: list[CreationTrial] = []
    generated: tuple[Consequences, ...] = ()  # by all trials together, before and after


def check_in_kyverno(
    kyverno: Kyverno,
    policy: Migration,
    exceptions: Sequence[Migration],
    requests: Iterable[Request],
    cluster: Sequence[JsonObject],
) -> KyvernoCheck:
    """The program judges only creations, so other requests are left out. `cluster` is what lookups find."""
    if kyverno.has_network and _calls_outside(policy):
        return KyvernoCheck(
            not_run="it calls a URL or a registry, and the program cannot be cut off from the network here"
        )
    exceptions = [each for each in exceptions if _is_for(each, policy)]
    # The program tells only a validating policy who asks, so no other is asked by anyone.
    user = USER if all(each["kind"].endswith("ValidatingPolicy") for each in policy.documents) else {}
    creations = _creations(requests, user)
    setting = _setting(creations.values(), user, cluster)
    facts = FileFacts(cluster, complete=True)
    stored = _resources_of(cluster, facts)
    new = _run_converted(kyverno, policy, exceptions, creations, setting, stored)
    if new.refusal:
        return KyvernoCheck(refusal=new.refusal)
    unmapped = stored.keys() - _resources_of(setting.objects, facts).keys()
    if any(resource_read(node) in unmapped for node in _nodes(policy)):
        return KyvernoCheck(not_run="the program loads it, but cannot look up objects of a custom kind")
    old, reason = None, _why_not_offline(policy)
    if not reason:
        originals = [each.unit.document.body for each in (policy, *exceptions)]
        old = kyverno.apply(originals[:1], originals[1:], list(map(_as_given, creations.values())), setting)
        if old.refusal:
            old, reason = None, "the program does not load it"
    comparison = SideBySide(policy, exceptions)
    trials, generated = [], list(old.generated) if old else []
    for uid, request in creations.items():
        own = comparison.original_effect(request, facts)
        generated += [] if old else own.generated
        own = replace(own, verdicts=_verdicts(comparison, own.verdicts), generated=[])
        if old is None or uid in old.rows:
            before = _effect(comparison, old, request, converted=False) if old else own
            errors = [row.message for row in new.rows.get(uid, ()) if row.status == "error"]
            trials.append(
                CreationTrial(request, before, _effect(comparison, new, request, converted=True), own, errors)
            )
    made = tuple(Consequences({}, None, _comparable(each), False) for each in (generated, new.generated))
    return KyvernoCheck(original_not_run=reason, trials=trials, generated=made)


def _is_for(exception: Migration, policy: Migration) -> bool:
    return any(each.policy == policy.unit.ref.key for each in exception.exception.exempted)


def _nodes(policy: Migration) -> Iterator[Node]:
    return nodes_below([each["spec"] for each in policy.documents])


def _resources_of(objects: Sequence[JsonObject], facts: FileFacts) -> Stored:
    stored: dict[tuple[str, str], set[str]] = {}
    for each in objects:
        kind = facts.catalog.of_kind(str(each.get("apiVersion")), str(each.get("kind")))
        namespace = (dig(each, "metadata", "namespace") or "default") if kind.namespaced else ""
        stored.setdefault((kind.api_version, kind.plural), set()).add(namespace)
    return stored


def _calls_outside(policy: Migration) -> bool:
    nodes = (node for node in _nodes(policy) if isinstance(node, Call))
    return any(is_lookup(node) and is_name(node.target, "http", "image") for node in nodes)


def _why_not_offline(policy: Migration) -> str:
    """Why the program would not do with the original what Kyverno does in a cluster."""
    if policy.policy.triggers.schedule:
        return "the program runs no cleanup policy"
    if any(map(is_lookup, _nodes(policy))):
        return "the program makes no lookups for a classic policy"
    return "the program has no service account" if any(find(policy.policy.rules, ServiceAccountPart)) else ""


def _creations(requests: Iterable[Request], user: JsonObject) -> dict[str, Request]:
    """By a uid that tells their results apart. All are one user's, and have a namespace if their kind does."""
    found = {}
    for at, request in enumerate(requests):
        if request.route.operation == "CREATE" and not request.route.subresource:
            place = {"namespace": request.namespace or "default"} if request.route.namespaced else {}
            metadata = (request.object.get("metadata") or {}) | place | {"uid": f"request-{at}"}
            changed = {"object": request.object | {"metadata": metadata}, "userInfo": user, **place}
            found[metadata["uid"]] = Request(request.raw | changed)
    return found


def _as_given(request: Request) -> JsonObject:
    """The program takes the request's namespace from the object, and a Namespace's is its own name."""
    body: JsonObject = request.object
    return (
        body | {"metadata": body["metadata"] | {"namespace": request.namespace}}
        if request.namespace
        else body
    )


@cache
def _built_in_kinds() -> dict[tuple[str, str], ApiResource]:
    """Not in versions that Kubernetes has removed, which the program does not know either."""
    return {(each.resource.api_version, each.resource.kind): each.resource for each in Schemas().kinds}


def _built_in(body: JsonObject) -> ApiResource | None:
    return _built_in_kinds().get((str(body.get("apiVersion")), str(body.get("kind"))))


def _as_stored(body: JsonObject, kind: ApiResource) -> JsonObject:
    metadata = body["metadata"]
    return (
        body | {"metadata": metadata | {"namespace": "default"}}
        if kind.namespaced and not metadata.get("namespace")
        else body
    )


def _setting(requests: Iterable[Request], user: JsonObject, cluster: Sequence[JsonObject]) -> ClusterSetting:
    stored = [
        _as_stored(each, kind)
        for each in cluster
        if (kind := _built_in(each)) and dig(each, "metadata", "name")
    ]
    names = {"default", *(request.namespace for request in requests if request.route.namespaced)}
    namespaces = {name: namespace_named(name) for name in sorted(names)}
    namespaces |= {each["metadata"]["name"]: each for each in reversed(stored) if each["kind"] == "Namespace"}
    return ClusterSetting(user, list(namespaces.values()), stored)


def _run_converted(
    kyverno: Kyverno,
    policy: Migration,
    exceptions: Sequence[Migration],
    creations: dict[str, Request],
    setting: ClusterSetting,
    stored: Stored,
) -> KyvernoAnswers:
    """Whether they load is always asked of the documents as they are."""
    excusing = [document for each in exceptions for document in each.documents]
    built_in: list[JsonObject] = []
    custom: dict[Route, list[JsonObject]] = defaultdict(list)
    for request in creations.values():
        (built_in if _built_in(request.object) else custom[request.route]).append(_as_given(request))
    documents = [with_whole_lists(each, stored) for each in policy.documents]
    if (
        documents != policy.documents
        and (loaded := kyverno.apply(policy.documents, excusing, [], setting)).refusal
    ):
        return loaded
    answers = kyverno.apply(documents, excusing, built_in, setting)
    for route, objects in () if answers.refusal else custom.items():
        policies, excused = ([for_stand_in(each, route) for each in part] for part in (documents, excusing))
        more = kyverno.apply(policies, excused, [each | STAND_IN for each in objects], setting)
        own_kind = {key: objects[0][key] for key in STAND_IN}
        answers.rows.update(more.rows)
        answers.mutated.update({uid: each | own_kind for uid, each in more.mutated.items()})
        answers.generated.extend(more.generated)
    return answers


def _effect(
    comparison: SideBySide, answers: KyvernoAnswers, request: Request, *, converted: bool
) -> Consequences:
    uid = request.object["metadata"]["uid"]
    if uid not in answers.rows:
        return Consequences({"every rule": "not given"}, request.object, [], False)
    rows = answers.rows[uid]
    rules = [comparison.rule_of(row.policy) if converted else row.rule for row in rows]
    if "" in rules:  # A cleanup policy has no rules, and passes what it deletes.
        return Consequences({}, request.object, [], any(row.status == "pass" for row in rows))
    objecting = ("fail", "warn", "error") if comparison.fails_closed else ("fail", "warn")
    verdicts = _verdicts(
        comparison, (rule for rule, row in zip(rules, rows, strict=True) if row.status in objecting)
    )
    mutated: JsonObject = answers.mutated.get(uid) or request.object
    if not request.route.namespaced:  # The program gives every object a namespace.
        mutated = mutated | {
            "metadata": {key: each for key, each in mutated["metadata"].items() if key != "namespace"}
        }
    return Consequences(verdicts, mutated, [], False)


def _verdicts(comparison: SideBySide, objecting: Iterable[str]) -> dict[str, str]:
    """The program reports no action, and no error of a classic generate rule; what that makes is compared."""
    return {rule: _VIOLATION for rule in objecting if rule not in comparison.generating}


def _comparable(generated: Sequence[Json]) -> list[Json]:
    """In a fixed order, and without the labels by which Kyverno keeps track of them."""
    plain = []
    for body in generated:
        metadata = dict(body.get("metadata") or {})
        labels = {
            key: each
            for key, each in (metadata.pop("labels", None) or {}).items()
            if not key.startswith(_BOOKKEEPING)
        }
        plain.append(body | {"metadata": metadata | ({"labels": labels} if labels else {})})
    return sorted(plain, key=lambda body: orjson.dumps(body, option=orjson.OPT_SORT_KEYS))
