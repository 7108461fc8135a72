import contextlib
import json
import socket
import ssl
from datetime import UTC, datetime

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from ostiary_gateway.http.certificates import expiry
from ostiary_gateway.http.self_signed import make_certificate
from tests.support.certificates import Authority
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
    with serving("--tls-cert", chain, "--tls-key", key, "--workers=1") as gateway:
        chain.write_bytes(second[0])
        failure = gateway.wait_for_event("certificate not reloaded; the last one keeps serving")
        assert "matching" in failure["error"]
        assert _served(gateway) == _der(first[0])
        key.write_bytes(second[1])
        wait_for(lambda: _served(gateway) == _der(second[0]))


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


@pytest.mark.parametrize(
    ("year", "key"),
    [
        pytest.param(2031, ec.generate_private_key(ec.SECP256R1()), id="a year of two digits"),
        pytest.param(9999, ec.generate_private_key(ec.SECP256R1()), id="a year of four digits"),
        pytest.param(2031, rsa.generate_private_key(65537, 2048), id="RSA"),
    ],
)
def test_the_expiry_is_the_first_certificates_though_it_has_no_subject_and_windows_saved_it(year, key):
    nobody, span = (
        x509.Name([]),
        (datetime(2020, 1, 1, tzinfo=UTC), datetime(year, 2, 3, 4, 5, 6, tzinfo=UTC)),
    )
    first = x509.CertificateBuilder(nobody, nobody, key.public_key(), 1, *span).sign(key, hashes.SHA256())
    chain = first.public_bytes(serialization.Encoding.PEM) + make_certificate("issuer")[0]
    for text in (chain, b"\xef\xbb\xbf" + chain.replace(b"\n", b"\r\n"), b"subject=nobody\n" + chain):
        assert expiry(text) == span[1].timestamp()


def _ask(port, client, session=None, link=None):
    """Send a review, and return the connection if it is answered."""
    body = json.dumps(pod(kind="ConfigMap")).encode()
    try:
        link = link or client.wrap_socket(socket.create_connection(("127.0.0.1", port), 60), session=session)
        link.sendall(
            b"POST /validate HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body)
        )
        if b'"allowed":true' in link.recv(65536):
            return link
    except (ssl.SSLError, ConnectionError):
        pass
    if link:
        link.close()
    return None


@pytest.mark.parametrize(
    "remove",
    [
        pytest.param(lambda pem: "", id="deleted"),
        pytest.param(
            lambda pem: pem.replace("-----BEGIN", "# -----BEGIN"), id="its first line commented out"
        ),
    ],
)
def test_a_removed_client_ca_counts_for_no_new_open_or_resumed_connection(tmp_path, remove):
    authorities = {name: Authority(name) for name in ("removed", "kept")}
    bundle = tmp_path / "clients.pem"
    bundle.write_text("".join(each.pem for each in authorities.values()))
    with serving("--client-ca", bundle, "--workers=1") as gateway, contextlib.ExitStack() as stack:

        def client_of(name, version):
            folder = authorities[name].write(tmp_path / name, "client")
            client = ssl.create_default_context(cafile=gateway.certificate)
            client.check_hostname, client.maximum_version = False, version
            client.load_cert_chain(folder / "tls.crt", folder / "tls.key")
            return client

        versions = ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3
        clients = {(name, each): client_of(name, each) for name in authorities for each in versions}
        links = {key: stack.enter_context(_ask(gateway.port, client)) for key, client in clients.items()}
        bundle.write_text(remove(authorities["removed"].pem) + authorities["kept"].pem)
        gateway.wait_for_event("certificate reloaded")
        for key, client in clients.items():
            ways = {"new": {}, "resumed": {"session": links[key].session}, "open": {"link": links[key]}}
            answered = {way: _ask(gateway.port, client, **how) for way, how in ways.items()}
            for link in filter(None, answered.values()):
                link.close()
            assert [way for way in ways if answered[way]] == (list(ways) if key[0] == "kept" else []), key
