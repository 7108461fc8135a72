"""Puts together the policies that are in force before a change, and those after it."""

from collections.abc import Iterable, Sequence
from typing import TypeAlias

from msgspec import Struct

from ostiary.cluster.policy_watch import is_left
from ostiary.dialects.compiler import compile_unit
from ostiary.dialects.exception_namespaces import counts_from, idle_exception
from ostiary.dialects.stubs import matches_nothing
from ostiary.dialects.units import Unit, dialect_of, is_policy, sort_documents
from ostiary.dialects.validity import refusal_of
from ostiary.documents.document import Document
from ostiary.engine.snapshot import Snapshot
from ostiary.ir.policy import Policy, PolicyException
from ostiary.model.errors import InputError
from ostiary.model.result import PolicyRef
from ostiary.model.values import JsonObject
from ostiary.tools.inputs.policy_files import read_policy_files
from ostiary.tools.installed.gateway import InstalledGateway
from ostiary.tools.installed.serving import as_served
from ostiary.tools.terminal import warn

_Key: TypeAlias = tuple[str, str, str, str]


class PoliciesInForce(Struct, frozen=True):
    snapshot: Snapshot
    digests: dict[PolicyRef, str]
    objects: list[JsonObject]  # those that lie among the policy files, such as parameters
    notes: list[str]


def read_policies(paths: Sequence[str]) -> list[Document]:
    """Raise the first fault: without one of its policies, a set would seem to allow what that one denies."""

    def stop(error: InputError) -> None:
        raise error

    by_key: dict[_Key, Document] = {}
    for document in (each for each in read_policy_files(paths, warn, stop).documents if each.kind):
        if is_policy(document) and _key(document) in by_key:
            warn(f"{document.origin()}: replaces the one in {by_key[_key(document)].file}, as in a cluster")
        by_key[_key(document)] = document
    return list(by_key.values())


def before_and_after(
    stored: Sequence[Document],
    old: Sequence[Document] | None,
    new: Sequence[Document],
    gateway: InstalledGateway,
) -> tuple[PoliciesInForce, PoliciesInForce]:
    """What a cluster has `stored` is in both, unless the files name it. With no `old` files it is the old set."""
    named = set(map(_key, (*(old or ()), *new)))
    others = [each for each in stored if _key(each) not in named]
    compiler = _SetCompiler(gateway)
    return compiler.compile(stored if old is None else [*others, *old]), compiler.compile(others, new)


class _SetCompiler:
    """What two sets share is compiled once."""

    def __init__(self, gateway: InstalledGateway) -> None:
        self._gateway = gateway
        self._compiled: dict[str, Policy | PolicyException | None] = {}

    def compile(self, kept: Iterable[Document], proposed: Sequence[Document] = ()) -> PoliciesInForce:
        """A proposed policy must compile. Any other runs as it does in a gateway, broken or not."""
        gateway, is_proposed = self._gateway, set(map(id, proposed))
        notes = [
            f"Ostiary leaves {Unit(each).ref} to another engine" for each in proposed if self._leaves(each)
        ]
        found = sort_documents(each for each in (*kept, *proposed) if not self._leaves(each))
        products, digests = [], {}
        for unit in found.units:
            is_new = id(unit.document) in is_proposed
            if not counts_from(unit, gateway.source.exception_namespaces):
                notes += [f"{unit.ref}: {idle_exception(unit)}"] if is_new else []
            elif is_new or not unit.lacks_template:
                digest = digests[unit.ref] = unit.digest()
                if digest not in self._compiled:
                    self._compiled[digest] = as_served(unit)
                products.append(product := self._compiled[digest])
                if is_new or is_proposed.intersection(map(id, unit.companions)):
                    notes += _problems_of(unit, product)
        policies = [each for each in products if isinstance(each, Policy)]
        snapshot = Snapshot(policies, [each for each in products if isinstance(each, PolicyException)])
        objects = [each.body for each in found.objects if each.file]
        return PoliciesInForce(snapshot.for_admission(), digests, objects, notes)

    def _leaves(self, document: Document) -> bool:
        if not is_policy(document):
            return False
        ref, gateway = Unit(document).ref, self._gateway
        is_off = dialect_of(ref) == "gatekeeper" and not gateway.source.gatekeeper
        return is_off or is_left(ref, gateway.settings.excluded_policies)


def _problems_of(unit: Unit, product: Policy | PolicyException | None) -> list[str]:
    """Raises InputError for one that does not compile."""
    if product is None or (isinstance(product, Policy) and product.load_error):
        try:
            compile_unit(unit)
        except InputError as error:
            if not matches_nothing(unit, error):
                raise
    refusal = refusal_of(unit)
    return [f"a cluster would refuse {unit.ref}: {refusal}"] if refusal else []


def _key(document: Document) -> _Key:
    namespace = Unit(document).ref.namespace if is_policy(document) else document.namespace
    return document.group, document.kind, namespace, document.name
