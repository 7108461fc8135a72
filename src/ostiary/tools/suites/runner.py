"""Finds suite files and runs each suite in them. One that cannot load is reported, and the rest still run."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from msgspec.structs import replace

from ostiary.dialects.units import is_policy
from ostiary.documents.document import Document
from ostiary.documents.files import read_documents
from ostiary.model.errors import InputError, Origin
from ostiary.tools.suites import gator
from ostiary.tools.suites.coverage import unexercised
from ostiary.tools.suites.kyverno_checks import TreeCheck
from ostiary.tools.suites.kyverno_format import ResultEntry, read_entry, read_test, refuse_unsupported
from ostiary.tools.suites.kyverno_rows import EntryJudge
from ostiary.tools.suites.kyverno_suite import Suite
from ostiary.tools.suites.outcome import RowSelection, RunOptions, SuiteReport

FILE_NAMES = ("kyverno-test.yaml",)


def find_suite_files(paths: Iterable[Path], names: Iterable[str] = FILE_NAMES) -> list[Path]:
    """A file is taken as it is. Folders are searched to any depth, hidden ones too.

    Unless other names are asked for, `gator verify` suites are found as well, whatever they are called.
    """
    lowered = {name.lower() for name in names}

    def wanted(file: Path) -> bool:
        return file.name.lower() in lowered or (names is FILE_NAMES and gator.is_gator_suite(file))

    found: dict[str, Path] = {}
    for path in paths:
        if not path.exists():
            raise InputError("does not exist; check the path", Origin(str(path)))
        for file in _search(path, wanted) if path.is_dir() else [path]:
            found.setdefault(os.path.realpath(file), file)
    return list(found.values())


def run_file(path: Path, options: RunOptions) -> Iterator[SuiteReport]:
    try:
        documents = read_documents([path])
        if not documents:
            raise InputError("holds no test", Origin(str(path)))
    except InputError as error:
        yield SuiteReport(path.name, str(path), error=str(error))
        return
    for document in documents:
        report = SuiteReport(document.name or path.name, str(path))
        try:
            _FORMATS.get(document.group, _run_kyverno_test)(document, options, report)
        except InputError as error:
            report.error = str(error)
        if options.strict:
            report.checks = [
                replace(check, holds=False, counted=True) if check.leniency else check
                for check in report.checks
            ]
        yield report


def load_suite(document: Document, options: RunOptions, report: SuiteReport) -> Suite | None:
    """Load a Kyverno test, unless it has no row to run."""
    if is_policy(document):
        raise InputError(
            "is a policy, not a suite; name the folder of its kyverno-test.yaml", document.origin()
        )
    test = read_test(document)
    entries = [read_entry(item, Path(document.file).parent) for item in test["results"]]
    has_checks = bool(test["checks"].value)
    if not (entries or has_checks):
        report.warnings.append("the test has no results, so nothing was checked")
        return None
    refuse_unsupported(test)
    entries = [selected for entry in entries if (selected := _select(entry, options.selection))]
    if not (entries or has_checks):
        return None
    return Suite(test, entries, report.warnings.append, options.registry, options.pull)


def _run_kyverno_test(document: Document, options: RunOptions, report: SuiteReport) -> None:
    suite = load_suite(document, options, report)
    if suite is None:
        return
    if not suite.subjects:
        raise InputError(
            "has no resource to check its results on; list some under resources", document.origin()
        )
    loaded = suite.loaded
    report.scale = (
        f"{_count(len(loaded.policies) + len(suite.invalid), 'policy', 'policies')} to "
        f"{_count(len(suite.subjects), 'resource', 'resources')} with "
        f"{_count(len(loaded.exceptions), 'exception', 'exceptions')}"
    )
    report.rules = unexercised(loaded.policies)
    for entry in suite.entries:
        report.checks += EntryJudge(suite, entry, report.rules).checks()
    for field in read_test(document)["checks"]:
        TreeCheck(field).run(suite, options.selection, report)


# By the API group of a suite's document. Each fills in the report, or raises InputError.
_FORMATS: dict[str, Callable[[Document, RunOptions, SuiteReport], None]] = {
    "cli.kyverno.io": _run_kyverno_test,
    gator.GROUP: gator.run_gator_suite,
}


def _select(entry: ResultEntry, selection: RowSelection) -> ResultEntry | None:
    names = tuple(filter(selection.takes_resource, entry.names))
    if not selection.takes_entry(entry.policy, entry.rule) or (entry.names and not names):
        return None
    return replace(entry, names=names)


def _search(folder: Path, wanted: Callable[[Path], bool]) -> Iterator[Path]:
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(name for name in folders if name != ".git")
        yield from filter(wanted, (Path(parent, name) for name in sorted(files)))


def _count(number: int, one: str, several: str) -> str:
    return f"{number} {one if number == 1 else several}"
