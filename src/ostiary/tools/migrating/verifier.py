"""Runs old and new in each engine, and shows where they differ."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from ostiary.documents.document import Document
from ostiary.documents.yaml_writer import dump_yaml
from ostiary.facts.files import FileFacts
from ostiary.model.request import Request, request_for
from ostiary.model.values import JsonObject
from ostiary.tools.inputs.resources import subjects_of
from ostiary.tools.migrating.kyverno.program import Kyverno
from ostiary.tools.migrating.kyverno.trials import check_in_kyverno
from ostiary.tools.migrating.verifying.comparison import Divergence, SideBySide, describe
from ostiary.tools.migrating.verifying.samples import OPERATIONS_TRIED, derived_requests
from ostiary.tools.migrating.writing.migrations import Migration
from ostiary.tools.terminal import indented, object_diff, one_line, warn

_DERIVED_PER_RULE = 200
# The program compiles a CEL policy anew for each object, so it gets few with the same outcome.
_ALIKE_FOR_KYVERNO = 3
_RECORDED_FOR_KYVERNO = 200
_SHOWN_PER_POLICY = 3


class Verifier:
    def __init__(
        self,
        converted: Sequence[Migration],
        objects: Sequence[JsonObject],
        resources: list[Document],
        recording: str | None,
    ) -> None:
        self._policies = [each for each in converted if not each.unit.is_exception]
        self._exceptions = [each for each in converted if each.unit.is_exception]
        self._cluster = [*objects, *(document.body for document in resources)]
        self._facts = FileFacts(self._cluster, complete=True)
        self._recording = recording
        catalog = self._facts.catalog
        self._given = [
            Request(each.request)
            if each.request
            else request_for(
                each.body, resource=catalog.of_kind(each.identity.api_version, each.identity.kind)
            )
            for each in subjects_of(resources, catalog)
        ]

    def in_ostiary(self) -> int:
        """Print the differences, and return their number."""
        differing = tried = 0
        for policy in self._policies:
            comparison, shown = SideBySide(policy, self._exceptions), _Shown(policy, "")
            for request in chain(self._given, self._recorded(), _derived(policy, _DERIVED_PER_RULE)):
                tried += 1
                shown.add(comparison.differences(request, self._facts))
            differing += shown.finish()
        _say(f"Verified on {tried} requests in Ostiary: {_differences(differing)}.")
        return differing

    def in_kyverno(self, kyverno: Kyverno) -> int:
        engine = f"Kyverno {kyverno.version}"
        recorded = (each for each in self._recorded() if each.route.operation == "CREATE")
        given = [*self._given, *islice(recorded, _RECORDED_FOR_KYVERNO)]
        differing = tried = 0
        for policy in self._policies:
            comparison, shown = SideBySide(policy, self._exceptions), _Shown(policy, f"in {engine}, ")
            derived = _derived(policy, _DERIVED_PER_RULE, ["CREATE"])
            requests = chain(given, comparison.telling(derived, self._facts, _ALIKE_FOR_KYVERNO))
            check = check_in_kyverno(kyverno, policy, self._exceptions, requests, self._cluster)
            ref = policy.unit.ref
            if check.refusal:
                differing += 1
                _say(f"Differs: {ref}: {engine} does not load what it became: {check.refusal}")
            elif check.not_run:
                _say(f"Note: {ref}: not verified in Kyverno, since {check.not_run}")
            else:
                if check.original_not_run:
                    _say(f"Note: {ref}: the original ran in Ostiary alone, since {check.original_not_run}")
                for trial in check.trials:
                    shown.add(comparison.between(trial.request, trial.before, trial.after))
                shown.add(comparison.between(None, *check.generated))
            tried += len(check.trials)
            differing += shown.finish()
        _say(f"Verified on {tried} creations in {engine}: {_differences(differing)}.")
        return differing

    def _recorded(self) -> Iterator[Request]:
        if self._recording:
            from ostiary.tools.recording.format import read_entries, segments_of

            for entry, _ in read_entries(segments_of([self._recording]), warn):
                yield Request(entry.request)


class _Shown:
    """Prints the first few of a policy's differences, and counts them all."""

    def __init__(self, policy: Migration, where: str) -> None:
        self._ref, self._where, self._count = policy.unit.ref, where, 0

    def add(self, differences: Iterable[Divergence]) -> None:
        for each in differences:
            self._count += 1
            if self._count <= _SHOWN_PER_POLICY:
                _say(f"Differs: {self._ref}: {self._where}{describe(each.request)}: {each.what}")
                print(indented(_detail(each), 2), file=sys.stderr)

    def finish(self) -> int:
        if self._count > _SHOWN_PER_POLICY:
            _say(f"... and {self._count - _SHOWN_PER_POLICY} more for {self._ref}")
        return self._count


def _derived(
    policy: Migration, count: int, operations: Sequence[str] = OPERATIONS_TRIED
) -> Iterator[Request]:
    for rule in policy.rules:
        yield from derived_requests(rule, count, policy.unit.ref.namespace, operations)


def _detail(difference: Divergence) -> str:
    before, after = difference.before, difference.after
    if difference.request and isinstance(before, str | bool):
        return f"was {before}, is {after}, for\n{dump_yaml(difference.request.subject)}"
    return object_diff(before, after, "classic", "converted")


def _differences(count: int) -> str:
    return f"{count} difference{'s' * (count != 1)}"


def _say(text: str) -> None:
    print(one_line(text), file=sys.stderr)
