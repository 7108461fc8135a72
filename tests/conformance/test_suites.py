"""Every public `kyverno test` suite holds under --strict, but for the rows in errata/."""

import pytest

from tests.support.suites import case_suites, corpus_suites, errata, failing_rows, run_strictly

SUITES = corpus_suites()
ERRATA = errata()


@pytest.mark.parametrize("suite", SUITES + case_suites(), ids=lambda suite: suite.name)
def test_exactly_the_listed_rows_fail(suite):
    reports = run_strictly(suite.file)
    assert [report.error for report in reports if report.error] == []
    assert all(report.counted for report in reports)
    failing, listed = failing_rows(reports), ERRATA.get(suite.name, {})
    unlisted = [why for row, why in failing.items() if row not in listed]
    assert not unlisted, "\n".join(unlisted)
    assert [row for row in listed if row not in failing] == [], "these errata hold now; remove them"


def test_errata_are_few_and_each_has_a_suite_and_a_reason():
    reasons = [reason for rows in ERRATA.values() for reason in rows.values()]
    assert len(reasons) < 0.015 * sum(suite.rows for suite in SUITES)
    assert all(reason and reason.strip() for reason in reasons)
    assert set(ERRATA) <= {suite.name for suite in SUITES}
