"""The public suites that verify images and manifests. They name outside hosts, so no registry is asked."""

import pytest

from tests.support.needs import shared
from tests.support.suites import IMAGE_FAMILIES, failing_rows, read_table, run_strictly

SUITES = [
    line["path"] for line in read_table(shared("corpus/suites.tsv")) if line["family"] in IMAGE_FAMILIES
]
# These rows expect a pass from a policy that does not match, which --strict refuses.
UNMATCHED = {
    "kyverno/test/cli/sample-policy-exclusion/kyverno-test.yaml": [
        ("check-deployment-namespace", "deployment-excluded"),
        ("ivpol-sample", "good-pod-excluded"),
        ("test-mpol-jsonpatch", "dev-deploy-2"),
    ]
}


@pytest.mark.parametrize("path", SUITES)
def test_a_suite_holds(path):
    reports = run_strictly(shared("corpus") / path)
    assert [report.error for report in reports if report.error] == []
    assert {(row.policy, row.resource) for row in failing_rows(reports)} == set(UNMATCHED.get(path, ()))
    assert all(report.checks for report in reports)
