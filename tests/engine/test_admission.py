from ostiary.engine.admission import admit
from ostiary.engine.snapshot import Snapshot
from ostiary.model.lookups import FactTable
from ostiary.model.request import request_for
from tests.support.cel_policies import checks, compiled, pod, policy


def test_a_failed_validation_denies():
    snapshot = Snapshot(compiled(policy("ValidatingPolicy", "no", validations=checks("false"))).policies)
    assert not admit(snapshot, request_for(pod()), FactTable()).allowed
