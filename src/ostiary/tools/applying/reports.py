"""Results as OpenReports documents: one for the cluster-wide policies, and one per namespaced policy."""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial

import orjson
from msgspec import Struct
from msgspec.structs import replace

from ostiary.documents.spool import Spool, SpooledList
from ostiary.documents.yaml_writer import dump_yaml
from ostiary.model.result import Status
from ostiary.model.values import JsonObject, dig
from ostiary.reporting.entries import SCAN, Entry, entry_of
from ostiary.reporting.store import ReportSubject
from ostiary.tools.applying.verdicts import CountedVerdict, by_status
from ostiary.tools.offline.admitter import Judgement

_MERGED = ("", "merged")


class _ReportBody(Struct, frozen=True):
    results: SpooledList[str]
    statuses: Counter[Status]


class PolicyReports:
    """A report may hold millions of results, so it is written as text, a result at a time.

    Most results differ only in their resource, and share the text before it.
    """

    def __init__(self, output_format: str, now: float) -> None:
        self._is_json = output_format == "json"
        self._entry_text = lru_cache(512)(partial(_entry_text, now=now, is_json=self._is_json))
        self._spool = Spool()
        self._reports: dict[tuple[str, str], _ReportBody] = {}  # by namespace and name
        self._report(_MERGED)

    def add(self, judgement: Judgement, verdicts: Sequence[CountedVerdict]) -> None:
        if not verdicts:
            return
        own, uid = judgement.subject.identity, dig(judgement.subject.body, "metadata", "uid")
        subject = ReportSubject(own.api_version, own.kind, own.namespace, own.name, uid or "")
        resources = _resources_text({"resources": [subject.reference()]}, self._is_json)
        for verdict in verdicts:
            policy = verdict.result.policy
            entry = entry_of(verdict.answer.policy, replace(verdict.result, status=verdict.status), SCAN)
            report = self._report((policy.namespace, policy.name) if policy.namespace else _MERGED)
            report.results.append(self._entry_text(entry) + resources)
            report.statuses[verdict.status] += 1

    def finish(self) -> None:
        for number, ((namespace, name), report) in enumerate(self._reports.items()):
            head = {
                "apiVersion": "openreports.io/v1alpha1",
                "kind": "Report" if namespace else "ClusterReport",
                "metadata": {"name": name} | ({"namespace": namespace} if namespace else {}),
            }
            tail = {"summary": by_status(report.statuses)}
            if number and not self._is_json:
                print("---")
            sys.stdout.writelines((_as_json if self._is_json else _as_yaml)(head, report.results, tail))

    def _report(self, key: tuple[str, str]) -> _ReportBody:
        if key not in self._reports:
            self._reports[key] = _ReportBody(SpooledList(self._spool), Counter())
        return self._reports[key]


def _entry_text(entry: Entry, now: float, is_json: bool) -> str:
    """The start of an item of `results`."""
    fields = entry.as_json(now)
    return f"{_members(fields, '{')}," if is_json else dump_yaml([fields])


def _resources_text(fields: JsonObject, is_json: bool) -> str:
    """The end of that item. A YAML text that ends in blank lines gets a mark for the end of its document."""
    if is_json:
        return f"{_members(fields)}}}"
    text = dump_yaml([fields]).replace("-", " ", 1)
    return text.removesuffix("...\n") if text.endswith("\n...\n") else text


def _as_json(head: JsonObject, results: SpooledList[str], tail: JsonObject) -> Iterator[str]:
    yield f'{_members(head, "{")},"results":['
    yield from (f",{text}" if number else text for number, text in enumerate(results))
    yield f"],{_members(tail)}}}\n"


def _as_yaml(head: JsonObject, results: SpooledList[str], tail: JsonObject) -> Iterator[str]:
    yield dump_yaml(head) + ("results:\n" if results else "results: []\n")
    yield from results
    yield dump_yaml(tail)


def _members(fields: JsonObject, opening: str = "") -> str:
    return opening + orjson.dumps(fields).decode()[1:-1]
