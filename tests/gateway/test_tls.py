import ssl
from datetime import UTC, datetime

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from ostiary_gateway.self_signed import make_certificate
from tests.support.gateway import Gateway, serving, wait_for
from tests.support.gateway_cases import pod


def _served(gateway):
    return ssl.PEM_cert_to_DER_cert(ssl.get_server_certificate(("127.0.0.1", gateway.port)))


def _der(chain):
    return ssl.PEM_cert_to_DER_cert(chain.decode())


def test_certificate_files_reload_and_a_mismatched_pair_keeps_the_last(tmp_path):
    chain, key = tmp_path / "tls.crt", tmp_path / "tls.key"
    first, second = make_certificate("localhost"), make_certificate("localhost")
    chain.write_bytes(first[0])
    key.write_bytes(first[1])
    with serving("--tls-cert", chain, "--tls-key", key, "--workers=1", "--fronts=2") as gateway:
        chain.write_bytes(second[0])
        failure = gateway.wait_for_event("certificate not reloaded; the last one keeps serving")
        assert "matching" in failure["error"]
        assert _served(gateway) == _der(first[0])
        key.write_bytes(second[1])
        wait_for(lambda: all(_served(gateway) == _der(second[0]) for _ in range(16)))


def test_with_a_client_ca_only_its_clients_are_served(tmp_path):
    for name in ("client", "stranger"):
        chain, key = make_certificate(name)
        (tmp_path / f"{name}.crt").write_bytes(chain)
        (tmp_path / f"{name}.pem").write_bytes(chain + key)
    with serving("--client-ca", tmp_path / "client.crt", "--workers=1") as gateway:
        with pytest.raises((ssl.SSLError, ConnectionError)):
            gateway.validate(pod(kind="ConfigMap"))
        gateway.tls.load_cert_chain(tmp_path / "stranger.pem")
        with pytest.raises((ssl.SSLError, ConnectionError)):
            gateway.validate(pod(kind="ConfigMap"))
        gateway.tls.load_cert_chain(tmp_path / "client.pem")
        assert gateway.validate(pod(kind="ConfigMap"))["allowed"] is True


def test_an_expired_certificate_is_warned_of(tmp_path):
    chain, pem = make_certificate("localhost")
    key, name = serialization.load_pem_private_key(pem, None), x509.load_pem_x509_certificate(chain).subject
    span = (datetime(2020, 1, 1, tzinfo=UTC), datetime(2021, 1, 1, tzinfo=UTC))
    expired = x509.CertificateBuilder(name, name, key.public_key(), 1, *span).sign(key, hashes.SHA256())
    both = tmp_path / "tls.pem"
    both.write_bytes(pem + expired.public_bytes(serialization.Encoding.PEM))
    gateway = Gateway("--tls-cert", both, "--tls-key", both, "--workers=1")
    try:
        gateway.wait_for_event("the certificate has expired, so the API server will refuse it; renew it")
    finally:
        gateway.stop()
