"""Writes a suite that holds policies to what they do today."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import Struct

from ostiary.analysis.schemas import Schemas
from ostiary.dialects.command_line import conventions_of
from ostiary.dialects.compiler import CompiledDocuments, compile_documents
from ostiary.dialects.units import configures_policies, is_exception
from ostiary.documents.document import Document
from ostiary.documents.files import read_documents
from ostiary.documents.yaml_writer import dump_yaml
from ostiary.ir.effects import Mutate
from ostiary.model.errors import InputError
from ostiary.model.result import Status
from ostiary.model.values import JsonObject
from ostiary.tools.inputs.resources import OfflineSubject
from ostiary.tools.inputs.side_files import GROUP
from ostiary.tools.offline.answers import generated_by
from ostiary.tools.recording.format import read_entries, segments_of
from ostiary.tools.scaffolding.cases import Candidate, CasePicker, recorded_sample
from ostiary.tools.scaffolding.made_up import made_up_requests
from ostiary.tools.suites.coverage import describe_coverage, unexercised
from ostiary.tools.suites.kyverno_format import KIND_FLAGS, read_entry, read_test
from ostiary.tools.suites.kyverno_order import TurnAnswer
from ostiary.tools.suites.kyverno_rows import EntryJudge
from ostiary.tools.suites.kyverno_suite import Suite
from ostiary.tools.suites.outcome import SuiteReport
from ostiary.tools.terminal import one_line, warn

SUITE_FILE = "kyverno-test.yaml"
_HEADER = "# The results are those that the policies gave when this was written. Check that each is what you mean.\n"


class WrittenTests(Struct, frozen=True):
    files: dict[Path, str]
    rows: int
    coverage: str


def tests_for(paths: Sequence[str], recording: str | None, folder: Path, per_outcome: int) -> WrittenTests:
    """With no recording, the objects are made up. Nothing is saved."""
    documents = _policy_documents(paths)
    loaded = compile_documents(documents)
    if not loaded.policies:
        raise InputError(f"there is no policy in {', '.join(paths)}")
    picker = CasePicker(loaded, per_outcome)
    picker.offer(_recorded(recording) if recording else _made_up(loaded))
    for outcome, message in picker.errors.items():
        rule = f", rule {outcome.rule}" if outcome.rule else ""
        warn(one_line(f"{outcome.policy}{rule} gives an error for some objects, which get no row: {message}"))
    resources, looked_up = picker.cases()
    with TemporaryDirectory() as staging:
        draft = _Draft(Path(staging), documents, resources, looked_up)
        rows, coverage = draft.rows() if resources else ([], "")
        if not rows:
            source = f"no request in {recording}" if recording else "no object that could be made up"
            remedy = (
                "record some that the policies match"
                if recording
                else "try --recording, or give the kind's CRD"
            )
            raise InputError(f"{source} gets a verdict, so there is nothing to test; {remedy}")
        named = {
            SUITE_FILE,
            "resources.yaml",
            "context.yaml",
            *(str(each) for row in rows for each in row.values()),
        }
        files = {
            folder / file.name: file.read_text("utf-8")
            for file in sorted(Path(staging).iterdir())
            if file.name in named
        }
    files[folder / SUITE_FILE] = _HEADER + dump_yaml(draft.suite(folder) | {"results": rows})
    return WrittenTests(files, len(rows), coverage)


def _policy_documents(paths: Sequence[str]) -> list[Document]:
    """A named file counts whole. Of a folder's, those with no policy or CRD are left out: they are tests."""
    if "-" in paths:
        raise InputError("a suite names its policies' files, so they cannot come from standard input")
    documents = read_documents(paths)
    wanted = {
        each.file
        for each in documents
        if configures_policies(each) or each.kind == "CustomResourceDefinition"
    }
    return [each for each in documents if each.file in wanted or Path(each.file) in map(Path, paths)]


def _recorded(recording: str) -> Iterator[Candidate]:
    return (recorded_sample(entry) for entry, _ in read_entries(segments_of([recording]), warn))


def _made_up(loaded: CompiledDocuments) -> Iterator[Candidate]:
    schemas = Schemas(document.body for document in loaded.objects)
    for policy in loaded.policies:
        yield from map(Candidate, made_up_requests(loaded.units[policy.origin], policy, schemas))


class _Draft:
    """The suite in a scratch folder, where `ostiary test` says what each row should be, and that it holds."""

    def __init__(
        self,
        folder: Path,
        documents: list[Document],
        resources: list[JsonObject],
        looked_up: list[JsonObject],
    ) -> None:
        self._folder, self._documents, self._has_context = folder, documents, bool(looked_up)
        self._save("resources.yaml", resources)
        if looked_up:
            context = {"apiVersion": f"{GROUP}/v1alpha1", "kind": "Context", "spec": {"resources": looked_up}}
            self._save("context.yaml", [context])

    def suite(self, folder: Path) -> JsonObject:
        """All but the results, for a suite in this folder."""

        def files(documents: Iterable[Document]) -> list[str]:
            found = (os.path.relpath(os.path.realpath(each.file), folder.resolve()) for each in documents)
            return list(dict.fromkeys(found))

        exceptions = files(filter(is_exception, self._documents))
        name = next(each.name for each in self._documents if configures_policies(each))
        return {
            "apiVersion": f"{GROUP}/v1alpha1",
            "kind": "Test",
            "metadata": {"name": name},
            "policies": files(each for each in self._documents if not is_exception(each)),
            **({"exceptions": exceptions} if exceptions else {}),
            "resources": ["resources.yaml"],
            **({"context": "context.yaml"} if self._has_context else {}),
        }

    def rows(self) -> tuple[list[JsonObject], str]:
        """The rows that hold on a second run, and what they leave untested."""
        suite = self._load([])
        rows = [
            row for subject in suite.subjects for row in self._rows_about(subject, suite.answers(subject))
        ]
        suite = self._load(rows)
        rules, kept = unexercised(suite.loaded.policies), []
        for row, entry in zip(rows, suite.entries, strict=True):
            if all(check.holds and not check.leniency for check in EntryJudge(suite, entry, rules).checks()):
                kept.append(row)
            else:
                warn(
                    f"{entry.policy} gives {entry.names[0]} no single, repeatable result, so that has no row"
                )
        return kept, describe_coverage([SuiteReport("", "", rules=rules)])

    def _load(self, rows: list[JsonObject]) -> Suite:
        body = self.suite(self._folder) | {"results": rows}
        test = read_test(Document(body, str(self._folder / SUITE_FILE)))
        return Suite(test, [read_entry(item, self._folder) for item in test["results"]], lambda _: None)

    def _rows_about(self, subject: OfflineSubject, answers: list[TurnAnswer]) -> Iterator[JsonObject]:
        own, seen = subject.identity, set()
        for answer in answers:
            ref = answer.policy.ref
            flag = f"is{ref.kind.removeprefix('Namespaced')}"
            for result in answer.results:
                status, rule = (
                    answer.status_of(result),
                    result.rule if conventions_of(ref).names_rules else "",
                )
                if status is Status.ERROR or (ref, rule) in seen:
                    continue
                seen.add((ref, rule))
                row = {
                    "policy": ref.key if rule else ref.name,
                    **({"rule": rule} if rule else {flag: True} if flag in KIND_FLAGS else {}),
                    "kind": own.kind,
                    "resources": [own.name],
                }
                if generated := generated_by([result]):
                    row["generatedResource"] = self._save_as_new("generated", generated)
                elif Mutate in answer.turn.effects and status is Status.PASS:
                    turn = [each for each in answers if each.turn is answer.turn]
                    after = (turn[-1] if answer.turn.compared_as_one else answer).after
                    row["patchedResources"] = self._save_as_new("patched", [after])
                yield row | {"result": str(status)}

    def _save_as_new(self, stem: str, objects: list[JsonObject]) -> str:
        name = f"{stem}-{len(list(self._folder.glob(f'{stem}-*'))) + 1}.yaml"
        self._save(name, objects)
        return name

    def _save(self, name: str, objects: list[JsonObject]) -> None:
        (self._folder / name).write_text("---\n".join(map(dump_yaml, objects)), encoding="utf-8")
