"""Warns of the objects that violate a policy which now denies, or denies more. The policy reports know them."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator

from ostiary.dialects.reports import Author, author_of, reported_author
from ostiary.ir.match import AnyOf, Not
from ostiary.ir.relaxing import is_within
from ostiary.ir.summary import Phase, PolicySummary, RuleSummary
from ostiary.kube.client import Client
from ostiary.kube.transport import ApiError
from ostiary.model.result import Action
from ostiary.model.values import JsonObject, dig, objects_in

_SECONDS = 5  # of the 20 that the API server waits
_REPORTS = (("wgpolicyk8s.io", "PolicyReport"), ("openreports.io", "Report"))
_REMEDY = "`ostiary plan --cluster` lists the workloads"


def denies(policy: PolicySummary) -> dict[str, RuleSummary]:
    """The validating rules that may deny a request."""
    return {
        rule.name: rule
        for rule in policy.rules
        if Phase.VALIDATE in rule.phases and Action.DENY in rule.actions and policy.triggers.admission
    }


async def violator_warnings(client: Client, old: PolicySummary | None, new: PolicySummary) -> list[str]:
    """It never refuses a policy: what cannot be counted is said to be so."""
    if old is None:
        return []
    before, after = denies(old), denies(new)
    switched = (after.keys() - before.keys()) & {rule.name for rule in old.rules}
    kept = {each: (before[each], after[each]) for each in after.keys() & before.keys()}
    overridden = {each for each, rules in kept.items() if _overrides_deny_more(*rules)}
    warnings = []
    if switched or overridden:
        change = "now denies" if switched else "may now deny in more namespaces"
        warnings = await _counted(client, new, switched | overridden, f"{new.ref} {change}")
    if not all(is_within(now.match, was.match) for was, now in kept.values()):
        warnings.append(f"{new.ref} denies, and may now match objects that no scan has judged; {_REMEDY}")
    return warnings


def _overrides_deny_more(old: RuleSummary, new: RuleSummary) -> bool:
    everywhere = Not(AnyOf(()))
    return old.denies_where is not None and not is_within(new.denies_where or everywhere, old.denies_where)


async def _counted(client: Client, new: PolicySummary, rules: set[str], change: str) -> list[str]:
    authors = {author_of(new.ref, rule) for rule in rules}
    faults = {"fail", "warn", "error"} if new.fail_closed else {"fail", "warn"}
    violators: dict[str, str] = {}  # kinds, by uid
    is_reported, obstacle = False, ""
    try:
        async with asyncio.timeout(_SECONDS):
            async for report in _reports(client, new.ref.namespace):
                results = _results(report, authors)
                is_reported |= bool(results)
                if results & faults:
                    violators[report["metadata"]["name"]] = str(dig(report, "scope", "kind") or "object")
    except (ApiError, TimeoutError) as error:
        obstacle = str(error) or "the reports take too long to read"
    if violators:
        count = f"{'at least ' if obstacle else ''}{len(violators):,}"
        objects = "object violates" if len(violators) == 1 else "objects violate"
        kinds = ", ".join(f"{kind}: {n:,}" for kind, n in Counter(violators.values()).most_common(4))
        return [f"{change}, and {count} existing {objects} it ({kinds}); {_REMEDY}"]
    if obstacle or not is_reported:
        why = obstacle or "no policy report has a result for it"
        return [f"{change}, and its violators were not counted: {why}; {_REMEDY}"]
    return []


async def _reports(client: Client, namespace: str) -> AsyncIterator[JsonObject]:
    for group, kind in _REPORTS:
        for name in (kind,) if namespace else (kind, f"Cluster{kind}"):
            if resource := await client.discovery.find(f"{group}/*", name, refresh=False):
                async for page, _ in client.pages(resource, namespace):
                    for report in page:
                        yield report


def _results(report: JsonObject, authors: set[Author]) -> set[str]:
    return {
        str(result.get("result"))
        for result in objects_in(report.get("results"))
        if reported_author(*(str(result.get(key) or "") for key in ("source", "policy", "rule"))) in authors
    }
