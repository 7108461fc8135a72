"""Whether an exception lifts anything: what it names, and when it ends.

It reads the document and not the IR, since the gateway's front, which writes the status, compiles nothing.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import NamedTuple, TypeAlias

from ostiary.dialects.exception_namespaces import counts_from, idle_exception
from ostiary.dialects.units import Unit
from ostiary.documents.document import Document
from ostiary.documents.fields import suggest
from ostiary.model import wildcard
from ostiary.model.expiry import expiry_of, parse_time
from ostiary.model.result import PolicyRef
from ostiary.model.values import dig, objects_in

RuleNames: TypeAlias = Mapping[PolicyRef, Sequence[str]]  # of every policy that there is


class MissingName(NamedTuple):
    problem: str
    is_rule: bool


class ExceptionStanding(NamedTuple):
    """`problem` is why it lifts nothing. Otherwise `remarks` name the parts that have no effect."""

    problem: str = ""
    remarks: tuple[str, ...] = ()


def end_of(exception: Document) -> float | None:
    """The earlier of `expiresAt` and the TTL label."""
    ends = parse_time(str(dig(exception.body, "spec", "expiresAt"))), expiry_of(exception.body)
    return min((end for end in ends if end is not None), default=None)


def standing_of(unit: Unit, policies: RuleNames, namespaces: Iterable[str], now: float) -> ExceptionStanding:
    if not counts_from(unit, namespaces):
        return ExceptionStanding(idle_exception(unit))
    if (end := end_of(unit.document)) is not None and end <= now:
        when = f"{datetime.fromtimestamp(end, UTC):%Y-%m-%d %H:%M:%S} UTC"
        return ExceptionStanding(f"this exception expired on {when}; renew or delete it")
    missing, lifts_some = missing_names(unit, policies)
    remarks = tuple(each.problem for each in missing)
    if lifts_some:
        return ExceptionStanding("", remarks)
    return ExceptionStanding(f"this exception has no effect: {'; '.join(remarks) or 'it names no policy'}")


def missing_names(unit: Unit, policies: RuleNames) -> tuple[list[MissingName], bool]:
    """The policies and rules that it names in vain, and whether it names any that is there."""
    missing, lifts_some = [], False
    for kind, name, patterns in named_policies(unit.document):
        # A CEL exception may name a namespaced policy without its namespace.
        found = [ref for ref in policies if ref.kind == kind and name in (ref.key, ref.name)]
        if not found:
            hint = suggest(name, (ref.key for ref in policies if ref.key != name))
            missing.append(MissingName(f'there is no {kind} "{name}"{hint}', False))
            continue
        rules = [rule for ref in found for rule in policies[ref]]
        for pattern in patterns:
            if any(wildcard.matches(pattern, rule) for rule in rules):
                lifts_some = True
            else:
                missing.append(
                    MissingName(f'"{name}" has no rule "{pattern}"{suggest(pattern, rules)}', True)
                )
    return missing, lifts_some


def named_policies(exception: Document) -> Iterator[tuple[str, str, list[str]]]:
    """The kind and name of each policy, with the patterns of its rules."""
    for item in objects_in(dig(exception.body, "spec", "policyRefs")):
        yield str(item.get("kind")), str(item.get("name")), ["*"]
    for item in objects_in(dig(exception.body, "spec", "exceptions")):
        name, rules = str(item.get("policyName")), item.get("ruleNames")
        patterns = list(map(str, rules)) if isinstance(rules, list) else []
        yield "Policy" if "/" in name else "ClusterPolicy", name, patterns
