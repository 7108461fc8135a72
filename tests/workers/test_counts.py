import json

import pytest

from ostiary.model.result import PolicyRef
from ostiary_workers.counts import WorkerCounts


@pytest.mark.parametrize(
    ("measured", "cpu_seconds", "counted"),
    [
        pytest.param([1, 5, 2], 9, [1, 5, 2], id="no pause"),
        pytest.param([101, 5, 2], 8, [1, 5, 2], id="a pause in a quick rule"),
        pytest.param([100, 5, 50], 6, [0, 5, 1], id="two pauses"),
    ],
)
def test_time_off_the_core_is_no_rules_cost(measured, cpu_seconds, counted):
    counts, policy = WorkerCounts(), PolicyRef("ValidatingPolicy", "it", "", "policies.kyverno.io")
    counts.add_timings([(policy, *each) for each in zip("abc", measured, strict=True)], 64, cpu_seconds)
    seconds = {key[-1]: value / 64 for key, value in json.loads(counts.drain().rows)}
    assert seconds == dict(zip("abc", counted, strict=True))
