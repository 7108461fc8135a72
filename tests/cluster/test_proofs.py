from ostiary.cluster.replicas import ReplicaStatus
from ostiary.cluster.webhooks import proofs
from ostiary.cluster.webhooks.proof_paths import hiding_proofs
from ostiary.cluster.webhooks.proofs import PathProofs, Rotation, fingerprint

STORED = PathProofs("a" * 32, "b" * 32)


def replicas(**known):
    """By name, the next proof that each knows; None for one of the first release."""
    return {name: ReplicaStatus(name, None, "", each and fingerprint(each)) for name, each in known.items()}


def test_a_new_leader_moves_on_once_every_replica_knows_the_next_proof():
    rotation = Rotation(STORED)
    assert rotation.choose(replicas(one=STORED.next, two="")) == STORED
    moved = rotation.choose(replicas(one=STORED.next, two=STORED.next))
    assert moved.current == STORED.next
    assert moved.next not in STORED
    assert rotation.choose(replicas(one=moved.next, two=moved.next)) == moved


def test_the_proof_changes_when_a_replica_goes():
    rotation = Rotation(None)
    first = rotation.choose(replicas(one="", two=""))
    assert rotation.choose(replicas(one=first.next, two=first.next)) == first
    assert rotation.choose(replicas(one=first.next)).current == first.next


def test_the_proof_changes_with_age(monkeypatch):
    monkeypatch.setattr(proofs, "_LIFETIME_SECONDS", 0)
    rotation = Rotation(None)
    first = rotation.choose(replicas(one=""))
    assert rotation.choose(replicas(one=first.next)).current == first.next


def test_a_released_replica_suspends_the_proof():
    rotation = Rotation(STORED)
    assert rotation.choose(replicas(one=STORED.next, old=None)) == PathProofs("", STORED.next)
    assert rotation.choose(replicas(one=STORED.next)).current == STORED.next


def test_an_error_that_quotes_a_path_loses_its_proof():
    assert STORED.current not in hiding_proofs(f'Invalid value: "/proof-{STORED.current}/validate/fail"')
