import pytest

from ostiary_loadtest.samples import percentiles
from ostiary_loadtest.schedule import Load, Profile, arrivals


def test_steady_arrivals_are_evenly_spaced_after_a_warm_up():
    load = Load(per_second=4, seconds=1, warmup_seconds=0.5)
    assert [due for due, _ in arrivals(load)] == [-0.5, -0.25, 0, 0.25, 0.5, 0.75]


def test_a_minute_holds_exactly_the_rate():
    assert sum(1 for _ in arrivals(Load(per_second=20000 / 60, seconds=60, warmup_seconds=0))) == 20000


def test_a_ramp_rises_in_a_line_to_the_rate():
    dues = [due for due, _ in arrivals(Load(profile=Profile.RAMP, per_second=100, seconds=10))]
    assert dues == sorted(dues)
    counts = [sum(second <= due < second + 1 for due in dues) for second in range(10)]
    assert counts == pytest.approx(range(5, 100, 10), abs=1)


def test_bursts_come_on_top_of_the_steady_rate():
    due = list(
        arrivals(Load(profile=Profile.BURST, per_second=10, seconds=10, warmup_seconds=0, burst_size=7))
    )
    assert due == sorted(due)
    assert sum(not fresh for _, fresh in due) == 100
    assert [int(at) for at, fresh in due if fresh] == [0] * 7 + [5] * 7


def test_percentiles_are_samples_and_are_not_rounded_to_buckets():
    found = percentiles(number / 1e6 for number in range(1000, 0, -1))
    assert (found.p50, found.p99, found.p999, found.max) == (0.5, 0.99, 0.999, 1.0)


def test_the_shortest_run_still_measures_a_request():
    for profile in (Profile.STEADY, Profile.RAMP):
        assert list(arrivals(Load(profile=profile, per_second=1 / 3600, seconds=0.001))) == [(0.0, False)]
