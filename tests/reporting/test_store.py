import asyncio

import pytest
from prometheus_client import CollectorRegistry

from ostiary.ir.policy import Policy
from ostiary.model.result import PolicyRef, Result, Status, Wording
from ostiary.reporting import budget, writer
from ostiary.reporting.documents import REPORT_APIS
from ostiary.reporting.entries import SCAN, Entry, entry_of, read_entry
from ostiary.reporting.metrics import ReportMetrics
from ostiary.reporting.store import ReportSubject, Store, TotalsKey, new_violations
from tests.support.async_waits import running, until

WEB = ReportSubject("v1", "Pod", "shop", "web", "1")


def entry(result="fail", message="", rule="r"):
    return Entry("p", rule, "kyverno", result, message)


def test_an_entry_reads_back_equal_so_that_a_new_leader_rewrites_nothing():
    ref = PolicyRef("Policy", "p", "shop", "kyverno.io")
    annotations = {"policies.kyverno.io/severity": "High", "policies.kyverno.io/category": "Pods"}
    policy = Policy(ref, (), Wording.RULES, scored=False, annotations=annotations)
    made = entry_of(policy, Result(ref, "r", Status.FAIL, "é" * 5000, properties={"b": "1", "a": ""}), SCAN)
    assert (made.policy, made.result, made.severity, len(made.message)) == ("shop/p", "warn", "high", 4096)
    assert read_entry(made.as_json(0)) == made


def test_a_severity_that_the_report_api_would_refuse_is_left_out():
    ref = PolicyRef("ClusterPolicy", "p", "", "kyverno.io")
    policy = Policy(ref, (), Wording.RULES, annotations={"policies.kyverno.io/severity": "moderate"})
    assert "severity" not in entry_of(policy, Result(ref, "r", Status.PASS), SCAN).as_json(0)


def test_only_a_real_change_makes_a_report_due():
    store = Store()
    store.restore(WEB, [entry(rule="a"), entry(rule="b")], 0)
    assert store.put(WEB, [entry(rule="b"), entry(rule="a")]) is None
    assert store.put(WEB, [entry(rule="a")]).is_due


def test_totals_follow_objects_as_they_change_are_replaced_and_go():
    store = Store()
    store.restore(WEB, [entry()], 0)
    record = store.put(ReportSubject("v1", "Pod", "shop", "web", "2"), [entry("pass")])
    assert record.stored == ()
    assert dict(store.totals) == {TotalsKey("shop", "kyverno", "p", "", "pass"): 1}
    store.forget(WEB.place)
    assert not store.totals
    assert not store.records


def test_objects_share_equal_entries():
    store = Store()
    first, second = (store.put(ReportSubject("v1", "Pod", "shop", name, name), [entry()]) for name in "ab")
    assert first.entries[0] is second.entries[0]


def test_a_violation_that_is_only_reworded_is_not_new():
    after = [entry(message="3 days old"), entry("error"), entry(rule="other"), entry("pass", rule="third")]
    assert new_violations([entry(message="2 days old")], after) == after[1:3]


def test_what_does_not_fit_is_counted_and_violations_are_kept_first(monkeypatch):
    monkeypatch.setattr(writer, "MAX_BACKLOG", 1)
    registry = CollectorRegistry()
    reports = writer.ReportWriter(None, None, Store(), None, ReportMetrics(registry), None)
    reports.put(
        WEB, [*(entry("pass", rule=str(number)) for number in range(writer.MAX_RESULTS + 1)), entry(rule="z")]
    )
    reports.put(ReportSubject("v1", "Pod", "shop", "other", "2"), [entry()])
    assert entry(rule="z") in reports.store.entries_of(WEB)
    for reason, count in (("too_many_results", 2), ("backlog_full", 1)):
        assert registry.get_sample_value("ostiary_report_drops_total", {"reason": reason}) == count


async def test_a_budget_gives_a_second_s_worth_at_once_and_then_spaces_writes(monkeypatch):
    pauses = []

    async def pause(seconds):
        pauses.append(seconds)

    with monkeypatch.context() as patched:
        patched.setattr(budget.time, "monotonic", lambda: 100.0)
        patched.setattr(asyncio, "sleep", pause)
        four = budget.RateLimiter(4)
        for _ in range(7):
            await four.spend()
    assert pauses == pytest.approx([0.25, 0.5, 0.75])


async def test_a_report_whose_results_go_while_it_is_being_created_is_deleted():
    calls = []

    class Cluster:
        async def create(self, *_):
            calls.append("create")
            reports.put(WEB, [])

        async def delete(self, *_):
            calls.append("delete")

    api, metrics = REPORT_APIS["openreports.io"], ReportMetrics(CollectorRegistry())
    reports = writer.ReportWriter(Cluster(), api, Store(), budget.RateLimiter(100), metrics, lambda _: None)
    reports.put(WEB, [entry()])
    async with running(reports.run()):
        await until(lambda: not reports.store.records)
    assert calls == ["create", "delete"]
