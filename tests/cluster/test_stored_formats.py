"""What an earlier release left in the cluster must still be read."""

import pytest

from ostiary.cluster.certificates.renewal import CertificateTerm, Issued, read_secret
from ostiary.cluster.replicas import ReplicaStatus, read_replica
from ostiary.model.errors import OstiaryError

METADATA = {"name": "ostiary-tls", "namespace": "ostiary"}
TERMS = '[{"hosts":["ostiary.ostiary.svc"],"starts":1.5,"ends":2}]'
SECRET = {
    "metadata": METADATA | {"annotations": {"ostiary.io/format": "1", "ostiary.io/certificates": TERMS}},
    "data": {"ca.crt": "YQ==", "tls.crt": "Yg==", "tls.key": "Yw=="},
}


def test_a_secret_of_format_1_is_read():
    assert read_secret(SECRET) == [Issued("a", "b", "c", CertificateTerm(("ostiary.ostiary.svc",), 1.5, 2))]


def test_a_damaged_secret_is_made_again():
    assert read_secret(SECRET | {"data": {"ca.crt": "YQ=="}}) == []


def test_someone_elses_secret_is_not_overwritten():
    with pytest.raises(OstiaryError, match="--tls-cert"):
        read_secret(SECRET | {"metadata": METADATA})


def test_a_lease_of_format_1_is_read():
    annotations = {
        "ostiary.io/format": "1",
        "ostiary.io/enforces": "aaaaaaaabbbbbbbb",
        "ostiary.io/ca": "pem",
    }
    lease = {"metadata": {"annotations": annotations}, "spec": {"holderIdentity": "one"}}
    assert read_replica(lease) == ReplicaStatus("one", frozenset({"aaaaaaaa", "bbbbbbbb"}), "pem")
