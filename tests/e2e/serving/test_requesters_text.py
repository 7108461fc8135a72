"""Braces in what a requester writes reach the stored object as they are."""

import pytest

from tests.e2e.serving.test_admission import classic
from tests.support.cluster_cases import enforced, pod

pytestmark = pytest.mark.cluster


def test_a_requesters_template_is_neither_evaluated_nor_an_error(ostiary, api):
    patch = {"metadata": {"annotations": {"copy": "note: {{ request.object.metadata.annotations.note }}"}}}
    context = [{"name": "secret", "variable": {"value": "hunter2"}}]
    with enforced(ostiary, classic("copy", {"context": context, "mutate": {"patchStrategicMerge": patch}})):
        for note in ("{{ secret }}", "{{ $labels.instance }} is down"):
            body = pod()
            body["metadata"]["annotations"] = {"note": note}
            created = api.request("POST", api.path_of(body, named=False, dryRun="All"), body)
            assert created["metadata"]["annotations"]["copy"] == f"note: {note}"
