"""Targets, baselines, the search and the reports, on runs made from given samples."""

from array import array
from pathlib import Path

import pytest

from ostiary.model.errors import InputError
from ostiary_loadtest.checks import check_baseline, check_policies, check_search, check_targets
from ostiary_loadtest.html_report import to_html
from ostiary_loadtest.job import Batch, RequestOutcome
from ostiary_loadtest.measurement import summarize
from ostiary_loadtest.report import PolicyCost, Report, Search, read_report, to_json
from ostiary_loadtest.samples import Samples
from ostiary_loadtest.schedule import Load, Profile
from ostiary_loadtest.search import find_max
from ostiary_loadtest.targets import Targets
from ostiary_loadtest.usage import Usage


def run_of(
    ms=2.0, lag_ms=0.1, fault=RequestOutcome.OK, cores=0.2, memory=(100,) * 9, cpu=1.0, profile=Profile.STEADY
):
    """1,000 requests in 10 s. `ms` is their latency, or each second's; the first has the fault."""
    by_second = ms if isinstance(ms, list) else [ms] * 10
    rows = [(n / 100, by_second[n // 100] / 1000, lag_ms / 1000, 0 if n else fault, 0) for n in range(1000)]
    samples = Samples()
    samples.add(Batch(10, array("d", [value for row in rows for value in row]).tobytes(), {}, 0))
    usages = [Usage(10 * n / 8, cpu * n / 8, size) for n, size in enumerate(memory)]
    return summarize(Load(profile=profile, per_second=100, seconds=10), samples, usages, cores)


def failed(checks):
    return [check.name for check in checks if not check.passed]


@pytest.mark.parametrize(
    ("run", "targets", "names"),
    [
        pytest.param({"ms": 18}, {}, [], id="on the target"),
        pytest.param({"ms": 18.01}, {}, ["p99"], id="just over"),
        pytest.param({}, {"p50_ms": 1, "p999_ms": 1}, ["p50", "p99.9"], id="other percentiles"),
        pytest.param({"fault": RequestOutcome.TIMEOUT}, {}, ["errors"], id="an error"),
        pytest.param(
            {"fault": RequestOutcome.TIMEOUT}, {"error_share": 0.001}, [], id="an error within the share"
        ),
        pytest.param(
            {"fault": RequestOutcome.WRONG}, {"error_share": 1}, ["verdicts"], id="wrong, whatever the share"
        ),
        pytest.param({"ms": 12, "lag_ms": 10}, {}, ["generator"], id="sent late"),
        pytest.param({"cores": 0.95}, {}, ["generator"], id="a busy generator"),
        pytest.param({}, {"memory_mib": 99}, ["memory"], id="too much memory"),
        pytest.param({"memory": ()}, {"memory_mib": 99}, ["memory"], id="memory not measured"),
        pytest.param({"profile": Profile.SOAK, "memory": (60, *[100] * 8)}, {}, [], id="grows, then flat"),
        pytest.param(
            {"profile": Profile.SOAK, "memory": range(100, 127, 3)}, {}, ["memory growth"], id="a leak"
        ),
    ],
)
def test_a_run_is_held_against_its_targets(run, targets, names):
    assert failed(check_targets(run_of(**run), Targets(**targets))) == names


@pytest.mark.parametrize(
    ("before", "now", "names"),
    [
        pytest.param({"ms": 5}, {"ms": 5.9}, [], id="within the tolerance"),
        pytest.param({"ms": 5}, {"ms": 7}, ["baseline p50", "baseline p99"], id="slower"),
        pytest.param({"ms": [1, 5] * 4 + [5, 5]}, {"ms": 7}, [], id="within the baseline's noise"),
        pytest.param({"ms": 5}, {"ms": [5] * 9 + [50]}, ["baseline p99"], id="a new stall"),
        pytest.param(
            {}, {"cpu": 1.5, "memory": (130,) * 9}, ["baseline CPU", "baseline memory"], id="costlier"
        ),
    ],
)
def test_a_regression_is_growth_beyond_the_noise(before, now, names):
    assert failed(check_baseline(run_of(**now), run_of(**before), 0.2)) == names


@pytest.mark.parametrize("first", [100, 5000])
def test_the_search_ends_just_under_the_limit(first):
    search, run = find_max(lambda rate: run_of(2 if rate <= 900 else 50), first, Targets())
    assert 900 / 1.1 <= search.max_per_second <= 900
    assert run.latency_ms.p99 == 2
    assert failed(check_search(search, Search(1200, False, []), 0.2)) == ["baseline rate"]


@pytest.mark.parametrize(
    ("past_the_limit", "detail"),
    [
        pytest.param(
            {"ms": 50, "lag_ms": 49}, "at least 48,000/min: past that the generator", id="the generator"
        ),
        pytest.param({"fault": RequestOutcome.WRONG}, "no rate held", id="a wrong verdict"),
    ],
)
def test_a_search_that_did_not_find_the_webhooks_limit_does_not_pass(past_the_limit, detail):
    search, _ = find_max(lambda rate: run_of(**past_the_limit if rate > 800 else {}), 100, Targets())
    (check,) = check_search(search, None, 0.2)
    assert not check.passed
    assert check.detail.startswith(detail)


def report_of(**fields):
    usual = {"passed": True, "started": "", "subject": "", "traffic": "", "verdicts_checked": 1, "reviews": 1}
    return Report(**usual | {"targets": Targets(), "checks": [], "run": run_of()} | fields)


def test_a_report_is_read_back_whole_and_opens_with_its_version(tmp_path):
    (tmp_path / "report.json").write_bytes(to_json(report_of()))
    assert read_report(tmp_path / "report.json") == report_of()
    assert to_json(report_of()).startswith(b'{\n  "format": "ostiary-bench/1"')


def test_a_report_stored_in_format_1_still_serves_as_a_baseline():
    stored = read_report(Path(__file__).with_name("report-format-1.json"))
    assert stored.costliest[0].rules
    assert [check.passed for check in check_baseline(stored.run, stored.run, 0)] == [True] * 4


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        pytest.param("Result", "is not a load test's report", id="not JSON"),
        pytest.param("[]", "is not a load test's report", id="other JSON"),
        pytest.param('{"format": "ostiary-bench/1"}', "missing required field", id="cut short"),
        pytest.param('{"format": "ostiary-bench/2"}', "needs a later Ostiary", id="a later format"),
    ],
)
def test_an_unusable_baseline_is_refused(tmp_path, text, problem):
    (tmp_path / "old.json").write_text(text)
    with pytest.raises(InputError, match=problem):
        read_report(tmp_path / "old.json")


def test_the_page_opens_with_the_reason_for_a_failure():
    run = run_of(ms=30)
    page = to_html(report_of(passed=False, run=run, checks=check_targets(run, Targets())))
    assert "p99</span>: 30.00 ms, target 18 ms" in page.partition("<p>")[0]


@pytest.mark.parametrize(("unmatched", "names"), [(1, []), (2, ["policies"])])
def test_a_run_that_reaches_no_policy_fails(unmatched, names):
    assert failed(check_policies(2, unmatched, [], Targets())) == names


def test_the_search_stops_at_a_policy_that_errs():
    search, _ = find_max(lambda _: run_of(fault=RequestOutcome.POLICY_ERROR), 100, Targets())
    assert (search.max_per_second, len(search.steps)) == (0, 1)


def test_names_stay_text_in_the_page():
    page = to_html(
        report_of(subject="<b>", costliest=[PolicyCost("Kind", "<script>alert(1)</script>", 1, 1, 1)])
    )
    assert "&lt;script&gt;alert(1)" in page
    assert "<script" not in page
    assert "<b>" not in page
