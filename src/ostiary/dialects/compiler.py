"""Compiles units with their dialect, which is imported only when a policy needs it."""

from collections.abc import Iterable
from importlib import import_module
from typing import NoReturn, Protocol, cast

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ostiary.dialects.units import DIALECTS, Unit, sort_documents
from ostiary.ir.effects import Check, Validate
from ostiary.ir.match import AllOf, AnyOf, Match, NewOrOld, Not, Resources
from ostiary.ir.policy import Policy, PolicyException, Rule
from ostiary.lang.program import Program
from ostiary.lang.scope import Scope
from ostiary.model.document import Document
from ostiary.model.errors import EvalError, InputError
from ostiary.model.result import Action, Wording
from ostiary.model.secret_values import text_of
from ostiary.model.values import dig
from ostiary.model.yaml_reader import MAX_DEPTH, is_too_deep

MAX_RULES = 1000
MAX_MATCHED_RESOURCES = 50_000
MAX_POLICY_BYTES = 2 * 1024 * 1024  # above what etcd stores by default
_RULE_LISTS = ("rules", "validations", "mutations", "variables", "generate", "conditions")


class Outline(Struct, frozen=True):
    """What a policy is about and how strict it is, read without compiling its expressions."""

    match: Match
    actions: Action
    fail_closed: bool
    wording: Wording


class Dialect(Protocol):
    """The functions of each dialect's `entry` module. Both raise InputError."""

    def compile_unit(self, unit: Unit) -> Policy | PolicyException: ...

    def outline(self, unit: Unit) -> Outline: ...


class PolicySet(Struct, frozen=True):
    policies: list[Policy]
    exceptions: list[PolicyException]
    objects: list[Document]  # the documents that are neither
    warnings: list[str]


def compile_unit(unit: Unit) -> Policy | PolicyException:
    """Compile a policy or an exception, or raise InputError."""
    _check_size(unit.document)
    try:
        compiled = _dialect(unit).compile_unit(unit)
    except RecursionError:
        raise InputError("is nested too deeply to compile; simplify it", unit.document.origin()) from None
    if isinstance(compiled, Policy):
        _check_breadth([rule.match for rule in compiled.rules], unit.document)
        return replace(compiled, text=_text_of(unit))
    return compiled


def broken_policy(unit: Unit, error: InputError) -> Policy:
    """Stand in for a policy that does not compile: what it matches gets an error, by its failurePolicy."""
    problem, origin = str(error), unit.document.origin()

    def refuse(_: Scope) -> NoReturn:
        raise EvalError(f"the policy does not compile: {problem}")

    try:
        outline = _dialect(unit).outline(unit)
        _check_breadth([outline.match], unit.document)
    except InputError:
        return Policy(unit.ref, (), Wording.POLICY, load_error=problem, origin=origin)
    effect = Validate((Check(Program(refuse), lambda _scope, _value: ()),), outline.actions)
    rule = Rule("", outline.match, effect, origin=error.origin)
    return Policy(unit.ref, (rule,), outline.wording, outline.fail_closed, load_error=problem, origin=origin)


def compile_documents(documents: Iterable[Document]) -> PolicySet:
    """Compile every policy and exception among the documents; the first fault raises InputError."""
    found = sort_documents(documents)
    compiled = [compile_unit(unit) for unit in found.units]
    policies = [item for item in compiled if isinstance(item, Policy)]
    exceptions = [item for item in compiled if isinstance(item, PolicyException)]
    warnings = [f"{each.origin}: {warning}" for each in compiled for warning in each.warnings]
    return PolicySet(policies, exceptions, found.objects, found.warnings + warnings)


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


def _check_breadth(matches: list[Match], document: Document) -> None:
    """Registration spells out every combination, and all policies share it."""
    if sum(map(_breadth, matches)) > MAX_MATCHED_RESOURCES:
        problem = f"lists over {MAX_MATCHED_RESOURCES:,} combinations of group, version and resource; use *"
        raise InputError(problem, document.origin("spec"))


def _breadth(match: Match) -> int:
    match match:
        case Resources(groups, versions, resources):
            return len(groups) * len(versions) * len(resources)
        case AllOf(parts) | AnyOf(parts):
            return sum(map(_breadth, parts))
        case Not(part) | NewOrOld(part):
            return _breadth(part)
    return 1


def _dialect(unit: Unit) -> Dialect:
    return cast(Dialect, import_module(f"ostiary.dialects.{DIALECTS[unit.document.group][0]}.entry"))
