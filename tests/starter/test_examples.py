import pytest

from tests.support.needs import ROOT
from tests.support.suites import run_strictly


@pytest.mark.parametrize(
    "policy", sorted(ROOT.glob("examples/*/policy.yaml")), ids=lambda path: path.parent.name
)
def test_each_example_does_what_its_suite_says(policy):
    (report,) = run_strictly(policy.with_name("kyverno-test.yaml"))
    assert report.checks
    assert [check for check in report.checks if not check.holds] == []
