"""A CA for tests, and the certificates that it signs."""

import datetime
import ipaddress

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


class Authority:
    def __init__(self, name="test-ca"):
        self._key, self._name = ec.generate_private_key(ec.SECP256R1()), _name(name)
        constraints = x509.BasicConstraints(ca=True, path_length=None)
        self.pem = self._sign(self._name, self._key, constraints)

    def issue(self, user="server", group=None, names=("localhost",)):
        """A PEM certificate for this user and for loopback, and its key."""
        key = ec.generate_private_key(ec.SECP256R1())
        hosts = [x509.IPAddress(ipaddress.ip_address("127.0.0.1")), *map(x509.DNSName, names)]
        private = key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        return self._sign(_name(user, group), key, x509.SubjectAlternativeName(hosts)), private.decode()

    def write(self, folder, user="server", group=None):
        """Lay out `ca.crt`, `tls.crt` and `tls.key` as cert-manager does."""
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in zip(
            ("ca.crt", "tls.crt", "tls.key"), (self.pem, *self.issue(user, group)), strict=True
        ):
            (folder / name).write_text(text)
        return folder

    def _sign(self, subject, key, extension):
        now = datetime.datetime.now(datetime.UTC)
        return (
            x509.CertificateBuilder(self._name, subject, key.public_key(), x509.random_serial_number())
            .not_valid_before(now - datetime.timedelta(hours=1))
            .not_valid_after(now + datetime.timedelta(days=1))
            .add_extension(extension, critical=False)
            .sign(self._key, hashes.SHA256())
            .public_bytes(serialization.Encoding.PEM)
            .decode()
        )


def _name(common_name, group=None):
    groups = [x509.NameAttribute(x509.NameOID.ORGANIZATION_NAME, group)] if group else []
    return x509.Name([*groups, x509.NameAttribute(x509.NameOID.COMMON_NAME, common_name)])
