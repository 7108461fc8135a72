import fnmatch
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ostiary.model import wildcard
from ostiary.model.cron import next_run, schedule_problem
from ostiary.model.duration import format_duration, parse_duration
from ostiary.model.image_reference import ImageReference, parse_image
from ostiary.model.quantity import parse_quantity


@pytest.mark.parametrize(
    ("text", "canonical"),
    [
        ("1.5Gi", "1536Mi"),
        ("0.5", "500m"),
        ("1000m", "1"),
        ("12e6", "12e6"),
        ("0.1n", "1n"),
        ("-1024Ki", "-1Mi"),
    ],
)
def test_quantities_are_written_in_canonical_form(text, canonical):
    assert str(parse_quantity(text)) == canonical


@pytest.mark.parametrize("text", ["", "Mi", "1K", "1 Gi", "1e", "1_0", "1.2.3"])
def test_what_is_not_a_quantity_is_none(text):
    assert parse_quantity(text) is None


@pytest.mark.parametrize(
    ("text", "written"),
    [("90m", "1h30m0s"), ("1.5s", "1.5s"), ("-.5ms", "-500µs"), ("0", "0s"), ("1m1ns", "1m0.000000001s")],
)
def test_durations_are_written_as_go_writes_them(text, written):
    assert format_duration(parse_duration(text)) == written


@pytest.mark.parametrize("text", ["", "5", "1d", "s", "1h 2m", "3000000h"])
def test_what_is_not_a_duration_is_none(text):
    assert parse_duration(text) is None


@given(st.text("ab*?.", max_size=7), st.text("ab.\n", max_size=7))
def test_wildcards_agree_with_the_shell(pattern, text):
    assert wildcard.matches(pattern, text) == fnmatch.fnmatchcase(text, pattern)


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("nginx", ("", "nginx")),
        ("team/app:1.2", ("", "team/app", "1.2")),
        ("localhost:5000/app", ("localhost:5000", "app")),
        (f"a.example/x/y:v1@sha256:{'0' * 64}", ("a.example", "x/y", "v1", f"sha256:{'0' * 64}")),
    ],
)
def test_image_references_split_and_join(text, parts):
    assert parse_image(text) == ImageReference(*parts)
    assert str(parse_image(text)) == text


@pytest.mark.parametrize("text", ["", "Nginx", "nginx:", "a.example/../x", "nginx@sha256:12", "a b/c"])
def test_what_is_not_an_image_reference_is_none(text):
    assert parse_image(text) is None


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        ("*/5 * * * *", "2026-01-01T00:05"),
        pytest.param("0 0 */7 * 1", "2026-01-05T00:00", id="either day field, when one has a step"),
        pytest.param("0 0 */1 * 1", "2026-01-05T00:00", id="a step of one narrows nothing"),
        ("@weekly", "2026-01-04T00:00"),
        ("@every 90m", "2026-01-01T01:30"),
        ("CRON_TZ=Asia/Tokyo 0 12 * * ?", "2026-01-01T03:00"),
    ],
)
def test_a_schedules_next_run(schedule, expected):
    found = next_run(schedule, datetime(2026, 1, 1, tzinfo=UTC).timestamp())
    assert datetime.fromtimestamp(found, UTC).isoformat().startswith(expected)


@pytest.mark.parametrize("schedule", ["", "* * * *", "61 * * * *", "@often", "TZ=Nowhere * * * * *"])
def test_a_bad_schedule_has_a_stated_problem(schedule):
    assert schedule_problem(schedule)
