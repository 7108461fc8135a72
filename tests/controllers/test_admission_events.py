from types import SimpleNamespace

import pytest

from ostiary.controllers.scan.events import EventRecorder
from ostiary.model.result import Action, PolicyRef, Result, Status
from ostiary.reporting.store import subject_of


def stored(version):
    metadata = {"name": "a", "namespace": "shop", "uid": "1", "resourceVersion": str(version)}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}


@pytest.mark.parametrize(
    ("replaced", "events"),
    [pytest.param(4, 1, id="of the same write"), pytest.param(5, 2, id="of the next write")],
)
def test_a_review_that_comes_after_the_scan_does_not_repeat_its_event(replaced, events):
    told = []
    recorder = EventRecorder(told.append, dict, None)
    results = [Result(PolicyRef("ClusterPolicy", "p"), "r", Status.FAIL, "no", actions=Action.AUDIT)]
    recorder.unreviewed(subject_of(stored(5)), 5, results)
    request = {"operation": "UPDATE", "object": stored(replaced), "oldObject": stored(replaced)}
    recorder.reviewed(SimpleNamespace(request=request, allowed=True, results=results))
    assert len(told) == events
