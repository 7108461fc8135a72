"""The public `kyverno test` suites and their errata.

To list the rows that fail and are not errata: python -m tests.support.suites [-q] [FAMILY | PART-OF-A-PATH]...
With -q it prints them as lines for an errata file.
"""

import csv
import sys
from pathlib import Path
from typing import NamedTuple

from ostiary.documents.files import read_documents
from ostiary.tools.suites.outcome import Row, RunOptions, SuiteReport
from ostiary.tools.suites.output import details
from ostiary.tools.suites.runner import load_suite, run_file
from tests.support.needs import ROOT, shared

IMAGE_FAMILIES = ("legacy-images", "ivpol")


class Listed(NamedTuple):
    name: str  # as the index and the errata write it
    family: str
    rows: int
    file: Path


def read_table(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def corpus_suites():
    corpus = shared("corpus")
    return [
        Listed(line["path"], line["family"], int(line["rows"]), corpus / line["path"])
        for line in read_table(corpus / "suites.tsv")
        if line["family"] not in IMAGE_FAMILIES
    ]


def case_suites():
    files = sorted(shared("cases").glob("*/kyverno-test.yaml"))
    return [Listed(f"cases/{file.parent.name}", "cases", 0, file) for file in files]


def errata():
    """Each suite's listed rows, with their reasons."""
    listed = {}
    for file in sorted((ROOT / "tests/conformance/errata").glob("*.tsv")):
        for line in read_table(file):
            row = Row(line["policy"], line["rule"], line["resource"], line["expected"])
            listed.setdefault(line["path"], {})[row] = line["reason"]
    return listed


def failing_rows(reports):
    """Each row with a check that does not hold, and why."""
    failing = {}
    for report in reports:
        for check in report.checks:
            if not check.holds:
                failing.setdefault(check.row, details(check))
    return failing


def run_strictly(file):
    return list(run_file(file, RunOptions(strict=True)))


def loaded_suites(file):
    """The suites of a file, ready to be evaluated."""
    loaded = (load_suite(document, RunOptions(), SuiteReport("", "")) for document in read_documents([file]))
    return [suite for suite in loaded if suite]


def main(words):
    quiet = "-q" in words
    words = [word for word in words if word != "-q"]
    suites = corpus_suites() + case_suites()
    families = {suite.family for suite in suites}
    known = errata()
    ran = broken = failed = 0
    for suite in suites:
        if words and not any(
            word == suite.family if word in families else word in suite.name for word in words
        ):
            continue
        reports = run_strictly(suite.file)
        failing, listed = failing_rows(reports), known.get(suite.name, {})
        errors = [report.error for report in reports if report.error]
        errors += [f"listed, but holds: {row}" for row in listed if row not in failing and not errors]
        rows = {row: why for row, why in failing.items() if row not in listed}
        ran, broken, failed = ran + 1, broken + bool(errors or rows), failed + len(rows)
        if errors or (rows and not quiet):
            print(f"== {suite.name}", *errors, sep="\n")
        for row, why in rows.items():
            print(
                "\t".join((suite.name, row.policy, row.rule, row.resource, row.expected, ""))
                if quiet
                else why
            )
    print(f"{broken} of {ran} suites are wrong, in {failed} rows")


if __name__ == "__main__":
    main(sys.argv[1:])
