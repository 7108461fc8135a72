"""What the dashboard's pages show, as JSON."""

import heapq
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from functools import cache
from typing import TypeVar

import msgspec
from msgspec import Struct

from ostiary.model.values import JsonObject
from ostiary.reporting.entries import RESULTS, SEVERITIES, VIOLATIONS, Entry, summary_of
from ostiary.reporting.store import Record, Store, TotalsKey

K = TypeVar("K", bound=Hashable)

PAGE_SIZE = 50
NONE = "-"  # in a filter: no namespace, or no severity
_URGENCY = {name: rank for rank, name in enumerate(("fail", "error", "warn", "skip", "pass"))}
_GRAVITY = {name: -rank for rank, name in enumerate(SEVERITIES, 1)}


class PolicyRow(Struct, frozen=True, rename="camel"):
    kind: str
    name: str
    source: str
    modes: tuple[str, ...]
    severity: str = ""
    category: str = ""
    problem: str = ""


class ExceptionRow(Struct, frozen=True, rename="camel"):
    name: str
    policies: tuple[str, ...]
    expires: float | None = None
    last_use: float | None = None
    problem: str = ""


class State(Struct, frozen=True):
    store: Store
    policies: list[PolicyRow]
    exceptions: list[ExceptionRow]
    scan: str  # idle, scanning, standby or off
    scanned_at: float = 0
    unreadable: list[str] = []


def overview(state: State) -> JsonObject:
    store = state.store
    by_policy = _grouped(store, lambda cell: (cell.source, cell.policy))
    excepted = _excepted(store)
    exceptions = []
    for row in state.exceptions:
        objects, reported_at = excepted.get(row.name.rpartition("/")[2], (0, 0))
        exceptions.append(
            msgspec.to_builtins(row) | {"objects": objects, "lastUse": row.last_use or reported_at}
        )
    return {
        "scan": {"state": state.scan, "at": state.scanned_at, "unreadable": state.unreadable},
        "objects": sum(bool(record.entries) for record in store.records.values()),
        "counts": _grouped(store, lambda _: "").get("", summary_of(())),
        "namespaces": _rows(_grouped(store, lambda cell: cell.namespace)),
        "severities": _rows(_grouped(store, lambda cell: cell.severity)),
        "policies": [
            msgspec.to_builtins(row) | {"counts": by_policy.get((row.source, row.name), summary_of(()))}
            for row in state.policies
        ],
        "exceptions": exceptions,
    }


def search(store: Store, query: Mapping[str, str], offset: int) -> JsonObject:
    """One page of the results that match, the gravest first."""
    total = 0

    def ranked() -> Iterator[tuple[int, int, tuple[str, ...], Entry]]:
        nonlocal total
        for record, entry in _matching(store.records.values(), query):
            total += 1
            yield _URGENCY.get(entry.result, 0), _GRAVITY.get(entry.severity, 0), record.subject.place, entry

    rows = []
    for _, _, (group, kind, namespace, name), entry in heapq.nsmallest(offset + PAGE_SIZE, ranked())[offset:]:
        record = store.records[group, kind, namespace, name]
        rows.append(entry.as_json(record.changed_at) | {"object": record.subject.reference()})
    return {"total": total, "offset": offset, "pageSize": PAGE_SIZE, "results": rows}


def report(store: Store, uid: str) -> JsonObject | None:
    record = next((each for each in store.records.values() if each.subject.uid == uid), None)
    if record is None:
        return None
    entries = sorted(
        record.entries, key=lambda each: (_URGENCY.get(each.result, 0), _GRAVITY.get(each.severity, 0))
    )
    return {
        "object": record.subject.reference(),
        "changedAt": record.changed_at,
        "counts": summary_of(entries),
        "results": [entry.as_json(record.changed_at) for entry in entries],
    }


def _matching(records: Iterable[Record], query: Mapping[str, str]) -> Iterator[tuple[Record, Entry]]:
    words, namespace = query.get("q", "").lower().split(), query.get("namespace")
    result = query.get("result")
    results = VIOLATIONS if result == "violation" else (result,) if result else RESULTS
    exact = [(key, query[key]) for key in ("policy", "source", "severity") if query.get(key)]
    exception = query.get("exception")

    @cache  # Objects share most of their entries.
    def words_left(entry: Entry) -> list[str] | None:
        if entry.result not in results or any((getattr(entry, key) or NONE) != text for key, text in exact):
            return None
        if exception and exception not in entry.get("exceptions").split(","):
            return None
        text = f"{entry.policy} {entry.rule} {entry.category} {entry.message}".lower()
        return [word for word in words if word not in text]

    for record in records:
        if namespace and (record.subject.namespace or NONE) != namespace:
            continue
        name = str(record.subject).lower()
        for entry in record.entries:
            left = words_left(entry)
            if left is not None and all(word in name for word in left):
                yield record, entry


def _grouped(store: Store, key: Callable[[TotalsKey], K]) -> dict[K, dict[str, int]]:
    groups: dict[K, dict[str, int]] = {}
    for cell, count in store.totals.items():
        if cell.result in RESULTS:
            groups.setdefault(key(cell), dict.fromkeys(RESULTS, 0))[cell.result] += count
    return groups


def _rows(groups: dict[str, dict[str, int]]) -> list[JsonObject]:
    return [{"name": name, "counts": counts} for name, counts in sorted(groups.items())]


def _excepted(store: Store) -> dict[str, tuple[int, float]]:
    """By an exception's name, as reports give it: how many objects it covers, and when one last changed."""
    objects: Counter[str] = Counter()
    latest: dict[str, float] = {}
    names_in = cache(lambda entry: entry.get("exceptions").split(","))
    for record in store.records.values():
        for name in {name for entry in record.entries for name in names_in(entry) if name}:
            objects[name] += 1
            latest[name] = max(latest.get(name, 0), record.changed_at)
    return {name: (count, latest[name]) for name, count in objects.items()}
