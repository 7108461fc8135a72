"""Loads policies, and admits objects under them as the webhooks would."""

import warnings
from collections.abc import Sequence

from msgspec.structs import replace

from ostiary.api import arguments
from ostiary.api.arguments import Manifest, Source
from ostiary.api.decision import AdmissionDecision, decision_of
from ostiary.documents.document import Document
from ostiary.facts.catalog import Catalog
from ostiary.model.errors import InputError, Origin
from ostiary.model.nesting import allow_deep_objects
from ostiary.model.values import JsonObject, dig
from ostiary.tools.inputs.policy_files import load_whole_set
from ostiary.tools.inputs.resources import OfflineSubject, Warn, is_review, read_objects, subjects_of
from ostiary.tools.inputs.values import SuppliedValues
from ostiary.tools.offline import rulebook
from ostiary.tools.offline.admitter import Admitter
from ostiary.tools.offline.stand_ins import World


class PolicyWarning(UserWarning):
    """Something that was loaded has less effect than it seems to."""


class PolicySet:
    """Compiled policies, made by `load`. One request leaves nothing behind for the next."""

    def __init__(self, rules: rulebook.Rulebook, objects: Sequence[JsonObject]) -> None:
        self._rules = rules
        self._objects = objects

    def admit(
        self,
        object: Manifest | None = None,
        operation: str | None = None,
        old: Manifest | None = None,
        user: str | Manifest | None = None,
        *,
        objects: Source = (),
    ) -> AdmissionDecision:
        """Run the mutations, then the validations, and change none of the arguments.

        `object` is a Kubernetes object, or a whole AdmissionReview. `operation` is CREATE, or UPDATE if there
        is an `old` object. `user` is a name, or a dict with `username` and `groups`. Lookups find `objects`
        before those that were loaded. Raises TypeError or ValueError for an argument that cannot be used.
        """
        if object is None and operation == "DELETE":
            object = old
        new = arguments.read_object(object, "object")
        if is_review(new) and (operation, old, user) != (None, None, None):
            raise ValueError("an AdmissionReview has its own operation, old object and user; leave those out")
        notes: list[str] = []
        world = World(
            SuppliedValues({"request.operation": arguments.read_operation(operation, old is not None)}),
            arguments.read_user(user),
            supplied=[*_lookup_objects(objects, notes.append), *self._objects],
            connected=True,
            calls_webhooks=True,
        )
        _warn(notes)
        subject = _subject(new, None if old is None else arguments.read_object(old, "old"), world.catalog())
        decision = decision_of(Admitter(world, self._rules).judge(subject))
        namespace = dig(decision.object, "metadata", "namespace")
        if namespace == subject.identity.namespace and not (is_review(new) or new.namespace):
            del decision.object["metadata"]["namespace"]  # It was ours, and no mutation's.
        return decision


def load(path: Source, *more: Source, objects: Source = ()) -> PolicySet:
    """Compile the policies and exceptions in these files, folders or dicts.

    Their other objects, and `objects`, are the cluster that lookups see. Raises InputError for what cannot
    be read or compiled, and when there is no policy. What is passed over gives a PolicyWarning.
    """
    allow_deep_objects()
    notes: list[str] = []
    paths, documents = arguments.paths_and_documents((path, *more), "load")
    loaded = load_whole_set(paths, notes.append, documents)
    if not any(policy.rules for policy in loaded.policies):
        raise InputError("; ".join(("there is no policy", *notes)), Origin(", ".join(map(str, paths))))
    for policy in loaded.policies:
        if policy.rules and (policy.triggers.payload or not policy.triggers.admission):
            notes.append(f"{policy.origin}: does not run at admission, so `admit` leaves it out")
    found = [*_lookup_objects(objects, notes.append), *(each.body for each in loaded.objects if each.kind)]
    _warn(notes)
    return PolicySet(rulebook.for_webhooks(loaded.policies, loaded.exceptions), found)


def _lookup_objects(source: Source, warn: Warn) -> list[JsonObject]:
    paths, documents = arguments.paths_and_documents(source, "objects")
    return [document.body for document in (*documents, *read_objects(paths, warn))]


def _subject(new: Document, old: Document | None, catalog: Catalog) -> OfflineSubject:
    if old is None:
        return subjects_of([new], catalog)[0]
    subject, before = subjects_of([new, old], catalog, new.namespace or old.namespace)
    if before.path != subject.path:
        raise ValueError(
            f"old is {before.path}, but object is {subject.path}; they are two states of one object"
        )
    return replace(subject, old=before.body)


def _warn(notes: list[str]) -> None:
    for note in notes:
        warnings.warn(note, PolicyWarning, stacklevel=3)
