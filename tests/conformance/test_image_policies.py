"""The public policies and suites that verify images. They name outside hosts, so no registry is asked."""

import re

import pytest

from ostiary.dialects.compiler import compile_documents
from ostiary.documents.files import read_documents
from ostiary.model.errors import InputError
from tests.conformance.test_catalogue import catalogue_files, verifies_signatures
from tests.support.needs import shared
from tests.support.suites import IMAGE_FAMILIES, failing_rows, read_table, run_strictly

LEFT_OUT = re.compile(r"(Notary|signed manifests).* not supported")
SUITES = [
    line["path"] for line in read_table(shared("corpus/suites.tsv")) if line["family"] in IMAGE_FAMILIES
]
REFUSED_SUITES = {"sample-policy-exclusion": "Notary", "verify-signature": "signed manifests"}


def test_the_catalogue_loads_but_for_what_is_left_out():
    loaded, refused = [], {}
    for file in catalogue_files():
        if re.search("verifyImages|ImageValidatingPolicy|manifests:", file.read_text()):
            documents = read_documents([file])
            try:
                if any(map(verifies_signatures, documents)):
                    loaded += compile_documents(documents).policies
            except InputError as error:
                found = LEFT_OUT.search(error.problem)
                refused[file.stem] = found[1] if found else str(error)
    assert refused == {
        "verify-image-ivpol": "Notary",
        "verify-manifest-integrity": "signed manifests",
    }
    assert len(loaded) == 11


@pytest.mark.parametrize("path", SUITES)
def test_a_suite_holds_or_is_refused_for_what_is_left_out(path):
    file = shared("corpus") / path
    reports = run_strictly(file)
    errors = [report.error for report in reports if report.error]
    if feature := REFUSED_SUITES.get(file.parent.name):
        assert [LEFT_OUT.search(error)[1] for error in errors] == [feature]
    else:
        assert (errors, failing_rows(reports)) == ([], {})
        assert all(report.checks for report in reports)
