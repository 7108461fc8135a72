"""Compiles units with their dialect, which is imported only when a policy needs it."""

from collections.abc import Callable, Iterable
from importlib import import_module
from typing import Protocol, cast

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ostiary.dialects.exception_standing import end_of
from ostiary.dialects.traits import traits_of
from ostiary.dialects.units import Unit, dialect_of, sort_documents
from ostiary.documents.depth import MAX_DEPTH, is_too_deep
from ostiary.documents.document import Document
from ostiary.documents.fields import Field
from ostiary.ir.lifting import unenforced
from ostiary.ir.match import EVERYTHING, AllOf, AnyOf, Kind, Match, Names, Not, Resources, leaves
from ostiary.ir.policy import Policy, PolicyException, Rule
from ostiary.ir.rights import ANY, Right
from ostiary.model.errors import InputError, Origin
from ostiary.model.result import Wording
from ostiary.model.secret_values import text_of
from ostiary.model.values import dig

MAX_RULES = 1000
MAX_MATCHED_RESOURCES = 50_000
MAX_POLICY_BYTES = 2 * 1024 * 1024  # above what etcd stores by default
_RULE_LISTS = ("rules", "validations", "mutations", "variables", "generate", "conditions")


class Dialect(Protocol):
    """The functions of each dialect's `entry` module. Both may raise InputError."""

    def compile_unit(self, unit: Unit) -> Policy | PolicyException: ...

    def salvage(self, unit: Unit, error: InputError, compiles: bool) -> Policy | None: ...


class CompiledDocuments(Struct, frozen=True):
    """Policies and exceptions in the order in which they were given."""

    policies: list[Policy]
    exceptions: list[PolicyException]
    units: dict[Origin, Unit]  # by the origin of each policy and exception
    objects: list[Document]  # the documents that are neither, such as parameters and CRDs
    warnings: list[str]


def compile_unit(unit: Unit) -> Policy | PolicyException:
    """Compile a policy or an exception, or raise InputError."""
    _check_size(unit.document)
    try:
        compiled = _dialect(unit).compile_unit(unit)
    except RecursionError:
        raise InputError("is nested too deeply to compile; simplify it", unit.document.origin()) from None
    if isinstance(compiled, Policy):
        if _is_too_broad(compiled.rules):
            problem = (
                f"lists over {MAX_MATCHED_RESOURCES:,} combinations of group, version and resource; use *"
            )
            raise InputError(problem, unit.document.origin("spec"))
        return _placed(unit, replace(compiled, text=_text_of(unit)))
    # The engine ends it, so that it does not last until a controller gets to delete it.
    return replace(compiled, expires=end_of(unit.document))


def broken_policy(unit: Unit, error: InputError, *, compiles: bool = True) -> Policy:
    """Make the most of a policy that does not compile. Its valid rules run.

    A broken rule gives an error for what it matches, under its own name and action. Without `compiles`, as
    for a policy that crashes the compiler, no expression is compiled and every rule is broken.
    """
    try:
        _check_size(unit.document)
    except InputError:
        compiles = False
    try:
        policy = _dialect(unit).salvage(unit, error, compiles)
    except (InputError, RecursionError):
        policy = None
    if policy is None:
        return Policy(unit.ref, (), Wording.POLICY, load_error=str(error), origin=unit.document.origin())
    rules = policy.rules
    if _is_too_broad(rules):
        rules = tuple(replace(rule, match=_in_any_group(rule.match)) for rule in rules if rule.broken)
    # Or a broken rule about every kind would refuse the update that mends it.
    itself = AllOf((Kind(unit.ref.group, "*", unit.ref.kind, "*"), Names((unit.ref.name,))))
    rules = tuple(
        replace(rule, match=AllOf((rule.match, Not(itself)))) if rule.broken else rule for rule in rules
    )
    rules = () if _is_too_broad(rules) else rules
    origin, text = unit.document.origin(), _text_of(unit) if compiles else ""
    return _placed(
        unit, replace(policy, ref=unit.ref, rules=rules, load_error=str(error), origin=origin, text=text)
    )


def with_rights(unit: Unit, policy: Policy) -> Policy:
    """Note on a namespaced policy all that it has Ostiary do or read."""
    if not unit.ref.namespace:
        return policy
    dialect = import_module(f"ostiary.dialects.{dialect_of(unit.ref)}.rights")
    try:
        rights = tuple(dict.fromkeys(dialect.rights_of(policy, Field.root(unit.document))))
    except (InputError, RecursionError):  # What cannot be read may be anything.
        rights = (Right((ANY,), ANY, ANY, cause="spec"),)
    return replace(policy, rights=rights)


def compile_documents(
    documents: Iterable[Document], on_fault: Callable[[Unit, InputError], None] | None = None
) -> CompiledDocuments:
    """Compile every policy and exception. One that does not compile raises InputError, or goes to `on_fault`."""
    found = sort_documents(documents)
    loaded = CompiledDocuments([], [], {}, found.objects, found.warnings)
    for unit in found.units:
        try:
            compiled = compile_unit(unit)
        except InputError as error:
            if on_fault is None:
                raise
            on_fault(unit, error)
            continue
        loaded.units[compiled.origin] = unit
        if isinstance(compiled, PolicyException):
            loaded.exceptions.append(compiled)
        else:
            loaded.policies.append(compiled)
        loaded.warnings.extend(f"{compiled.origin}: {warning}" for warning in compiled.warnings)
    return loaded


def _placed(unit: Unit, policy: Policy) -> Policy:
    """Give a policy its dialect's place among the others, and take its enforcement while that is lifted."""
    traits = traits_of(policy.ref)
    policy = replace(policy, rank=traits.rank, webhook=replace(policy.webhook, early=traits.edits_early))
    return unenforced(policy) if unit.lifted else policy


def _text_of(unit: Unit) -> str:
    return text_of(
        [unit.document.name, [dig(each.body, "spec") for each in (unit.document, *unit.companions)]]
    )


def _check_size(document: Document) -> None:
    spec = dig(document.body, "spec")
    for key, value in spec.items() if isinstance(spec, dict) else ():
        if key in _RULE_LISTS and isinstance(value, list) and len(value) > MAX_RULES:
            problem = f"has {len(value):,} entries, and the limit is {MAX_RULES:,}; split the policy"
            raise InputError(problem, document.origin(f"spec.{key}"))
    if is_too_deep(spec):  # Only a file's depth is checked as it is read.
        raise InputError(f"is nested over {MAX_DEPTH} deep; flatten it", document.origin("spec"))
    if len(msgspec.json.encode(spec)) > MAX_POLICY_BYTES:
        raise InputError(
            f"is larger than {MAX_POLICY_BYTES >> 20} MiB; split the policy", document.origin("spec")
        )


def _is_too_broad(rules: Iterable[Rule]) -> bool:
    """Registration spells out every combination, and all policies share it."""
    return sum(_breadth(rule.match) for rule in rules) > MAX_MATCHED_RESOURCES


def _in_any_group(match: Match) -> Match:
    """A wider match that takes fewer words."""
    match match:
        case Resources(_, _, resources):
            return Resources(("*",), ("*",), resources)
        case AllOf(parts) | AnyOf(parts):
            return type(match)(tuple(map(_in_any_group, parts)))
        case Not():
            return EVERYTHING
    return match


def _breadth(match: Match) -> int:
    return sum(
        len(leaf.groups) * len(leaf.versions) * len(leaf.resources) if isinstance(leaf, Resources) else 1
        for leaf in leaves(match, excluded=True)
    )


def _dialect(unit: Unit) -> Dialect:
    return cast(Dialect, import_module(f"ostiary.dialects.{dialect_of(unit.ref)}.entry"))
