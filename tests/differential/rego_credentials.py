"""Certificates, keys and tokens, sound and unsound, as arguments for Rego's built-ins."""

import base64
import datetime
import ipaddress
import json
import warnings
from functools import cache

import jwt
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa, x25519
from cryptography.x509 import ExtendedKeyUsageOID as Usage

PEM, DER = serialization.Encoding.PEM, serialization.Encoding.DER
CA = x509.BasicConstraints(True, None)
URI = x509.UniformResourceIdentifier
NAMES = x509.SubjectAlternativeName(
    [
        *map(x509.DNSName, ("shop.test", "*.shop.test")),
        *(x509.IPAddress(ipaddress.ip_address(each)) for each in ("10.0.0.1", "fd00::1")),
        x509.RFC822Name("ann@shop.test"),
        *map(URI, ("spiffe://ann@shop.test:80/a%2Fb?c=1#d", "urn:a:b")),
    ]
)
RARE = (
    x509.KeyUsage(True, False, True, False, True, False, False, False, True),
    x509.ExtendedKeyUsage([Usage.SERVER_AUTH, Usage.OCSP_SIGNING, x509.ObjectIdentifier("1.2.3")]),
    x509.SubjectKeyIdentifier(b"own"),
    x509.AuthorityKeyIdentifier(b"issuer", None, None),
    x509.AuthorityInformationAccess(
        [x509.AccessDescription(x509.AuthorityInformationAccessOID.OCSP, URI("http://ocsp.test"))]
    ),
    x509.CRLDistributionPoints([x509.DistributionPoint([URI("http://crl.test")], None, None, None)]),
    x509.CertificatePolicies([x509.PolicyInformation(x509.ObjectIdentifier("1.2.4"), None)]),
    x509.PolicyConstraints(0, 2),
    x509.InhibitAnyPolicy(0),
    x509.UnrecognizedExtension(x509.ObjectIdentifier("2.5.29.33"), bytes.fromhex("300a300806022a0306022a04")),
    x509.NameConstraints([x509.IPAddress(ipaddress.ip_network("10.0.0.0/8"))], [x509.DNSName("bad.test")]),
)


def in_base64(content):
    return base64.b64encode(content.encode() if isinstance(content, str) else content).decode()


@cache
def key(name):
    kind = name.partition(" ")[0]
    if kind in ("ES384", "ES512"):
        return ec.generate_private_key(ec.SECP384R1() if kind == "ES384" else ec.SECP521R1())
    if kind == "RSA":
        return rsa.generate_private_key(65537, 2048)
    if kind == "K256":
        return ec.generate_private_key(ec.SECP256K1())
    if kind in ("RSA512", "RSA1024"):
        return _short_rsa_key(int(kind[3:]))
    others = {"EdDSA": ed25519.Ed25519PrivateKey, "X25519": x25519.X25519PrivateKey}
    return others[kind].generate() if kind in others else ec.generate_private_key(ec.SECP256R1())


def _short_rsa_key(bits):
    """The library makes no key of under 1,024 bits, so that one is of two well-known primes."""
    if bits == 1024:
        return rsa.generate_private_key(65537, bits)
    p, q = 2**255 - 19, 2**256 - 189
    d = rsa.rsa_recover_private_exponent(65537, p, q)
    public = rsa.RSAPublicNumbers(65537, p * q)
    return rsa.RSAPrivateNumbers(p, q, d, d % (p - 1), d % (q - 1), pow(q, -1, p), public).private_key()


def private_pem(name, form=serialization.PrivateFormat.PKCS8):
    return key(name).private_bytes(PEM, form, serialization.NoEncryption()).decode()


def public_pem(name):
    return key(name).public_key().public_bytes(PEM, serialization.PublicFormat.SubjectPublicKeyInfo).decode()


def _subject(name):
    return x509.Name.from_rfc4514_string(f"CN={name},OU=é,O=b,O=a,C=DE")


def _signed(builder, signer, extensions, critical=()):
    for each in (*extensions, *critical):
        builder = builder.add_extension(each, each in critical)
    return builder.sign(key(signer), None if signer.startswith("EdDSA") else hashes.SHA256())


def certificate(name, issuer, *extensions, critical=(), until=2120, signer=None):
    start, end = (datetime.datetime(year, 1, 1) for year in (2020, until))
    builder = x509.CertificateBuilder(
        _subject(issuer), _subject(name), key(name).public_key(), 2**70, start, end
    )
    return _signed(builder, signer or issuer, extensions, critical).public_bytes(PEM).decode()


def as_der(text):
    return b"".join(each.public_bytes(DER) for each in x509.load_pem_x509_certificates(text.encode()))


def constrained_chains():
    dns, mail, network = x509.DNSName, x509.RFC822Name, x509.IPAddress(ipaddress.ip_network("10.0.0.0/8"))
    cases = [
        *((dns("shop.test"), dns(name)) for name in ("SHOP.test", "a.shop.test", "ashop.test", "shop.test.")),
        *((dns(limit), dns("*.shop.test")) for limit in ("a.shop.test", ".shop.test", "a.b.shop.test")),
        (dns(".shop.test"), dns("shop.test")),
        *(
            (mail(limit), mail("ann@a.test"))
            for limit in ("a.test", "test", ".a.test", "ann@A.test", "b@a.test")
        ),
        *(
            (URI("a.test"), URI(f"spiffe://{host}/x"))
            for host in ("a.test:1", "b.a.test", "b.test", "10.0.0.1")
        ),
        *((network, x509.IPAddress(ipaddress.ip_address(each))) for each in ("10.0.0.1", "11.0.0.1", "::1")),
        (dns("a.test"), URI("urn:a:b")),
        (x509.DirectoryName(_subject("other")), dns("a.test")),
    ]
    return [
        certificate("root", "root", CA, critical=[x509.NameConstraints(*sides)])
        + certificate("leaf", "root", x509.SubjectAlternativeName([name]))
        for limit, name in cases
        for sides in (([limit], None), (None, [limit]))
    ]


def policy_chains():
    def policy(oid):
        return x509.CertificatePolicies([x509.PolicyInformation(x509.ObjectIdentifier(oid), None)])

    one, other, anything = policy("1.2.3"), policy("1.2.4"), policy("2.5.29.32.0")
    now, later, never = (x509.PolicyConstraints(skipped, None) for skipped in range(3))
    cases = [
        *(([each, one], []) for each in (now, later, never)),
        *(([now, above], [below]) for above in (one, anything) for below in (one, other, anything)),
        ([now, one, x509.InhibitAnyPolicy(0)], [anything]),
        ([now, one, RARE[9]], [other]),
        ([], [now]),
    ]
    root = certificate("root", "root", CA)
    return [
        root + certificate("middle", "root", CA, *above) + certificate("leaf", "middle", *below)
        for above, below in cases
    ]


def chains():
    root, leaf = certificate("root", "root", CA), certificate("leaf", "middle", NAMES)
    clients, unknown = x509.ExtendedKeyUsage([Usage.CLIENT_AUTH]), x509.ObjectIdentifier("1.2.9")
    middles = [
        [CA],
        [],
        [x509.BasicConstraints(False, None)],
        [CA, clients],
        [CA, RARE[0]],
        [CA, x509.NameConstraints(None, [x509.DNSName("shop.test")])],
    ]
    return [
        *(root + certificate("middle", "root", *each) + leaf for each in middles),
        certificate("root", "root", x509.BasicConstraints(True, 0))
        + certificate("middle", "root", CA)
        + leaf,
        in_base64(root + certificate("leaf", "root")),
        in_base64(as_der(root + certificate("leaf", "root", clients))),
        root + certificate("leaf", "root", NAMES, until=2021),
        root + certificate("leaf", "root", signer="forger"),
        root + certificate("leaf", "root", critical=[x509.UnrecognizedExtension(unknown, b"\x05\x00")]),
        certificate("RSA", "RSA", CA) + certificate("leaf", "RSA", NAMES),
        certificate("EdDSA", "EdDSA", CA) + certificate("leaf", "EdDSA", NAMES),
        certificate("EdDSA", "EdDSA", CA) + certificate("leaf", "EdDSA", signer="EdDSA forger"),
        root + certificate("EdDSA", "root", CA) + certificate("leaf", "EdDSA", NAMES),
        *(certificate(name, name, CA) + certificate("leaf", name) for name in ("RSA512", "RSA1024", "K256")),
        certificate("root", "root") + certificate("leaf", "root"),
        certificate("root", "root", CA, until=2021) + certificate("leaf", "root"),
        root + certificate("middle", "root", CA, until=2021) + leaf,
        root + certificate("middle", "root", CA, signer="forger") + leaf,
        root + certificate("middle", "middle", CA) + leaf,
        root + certificate("middle", "middle", CA) + certificate("middle", "root", CA) + leaf,
        root + certificate("leaf", "root", critical=[RARE[2]]),
        # A root that is passed over would leave the next certificate trusted.
        root.replace("-----\n", "-----\nNote: ours\n\n", 1) + certificate("middle", "middle", CA) + leaf,
        certificate("leaf", "root") + root,
        root + root,
        root + leaf,
        root,
    ]


def certificate_arguments():
    web, rare = certificate("leaf", "RSA", NAMES), certificate("RSA", "EdDSA", *RARE[:-1], critical=RARE[-1:])
    keys = [private_pem(name) for name in ("leaf", "RSA", "EdDSA", "X25519", "ES512")]
    keys += [private_pem(name, serialization.PrivateFormat.TraditionalOpenSSL) for name in ("leaf", "RSA")]
    junk = ["", "a", in_base64("junk"), web[:-40], web.replace("MII", "AII"), "-----BEGIN"]
    requests = [
        _signed(x509.CertificateSigningRequestBuilder(_subject(name)), name, extensions, critical)
        for name, extensions, critical in (
            ("leaf", [NAMES], [RARE[0]]),
            ("RSA", [], []),
            ("EdDSA", [NAMES], []),
        )
    ]
    texts = [each.public_bytes(PEM).decode() for each in requests]
    options = [
        {},
        *({"DNSName": name} for name in ("a.shop.test", "a.b.shop.test", "10.0.0.1", 1)),
        *({"KeyUsages": [name]} for name in ("KeyUsageAny", "KeyUsageClientAuth", "other")),
        *({"CurrentTime": each} for each in (1_600_000_000 * 10**9, 0, "now")),
        {"MaxConstraintComparisons": 5},
        {"other": 1},
    ]
    listed = [
        web,
        rare,
        web + rare,
        in_base64(web),
        in_base64(as_der(web + rare)),
        web + keys[0],
        web + "more",
    ]
    return {
        "crypto.x509.parse_certificates": (listed + junk,),
        "crypto.x509.parse_and_verify_certificates": (
            chains() + constrained_chains() + policy_chains() + junk,
        ),
        "crypto.x509.parse_and_verify_certificates_with_options": (chains() + junk[:2], options),
        "crypto.x509.parse_certificate_request": (
            [*texts, in_base64(texts[0]), in_base64(requests[0].public_bytes(DER)), web, *junk],
        ),
        "crypto.x509.parse_keypair": (
            [web, web + rare, in_base64(rare), ""],
            [*keys[:2], in_base64(keys[0]), web],
        ),
        "crypto.x509.parse_rsa_private_key": ([*keys, in_base64(keys[1]), web, *junk],),
        "crypto.parse_private_keys": ([*keys, web + keys[0] + keys[1], in_base64(keys[0]), *junk],),
    }


def _key_name(algorithm):
    return "RSA" if algorithm[:2] in ("RS", "PS") else algorithm


def token(algorithm, claims=None, signer=None, **header):
    secret = signer or "secret" if algorithm.startswith("HS") else key(signer or _key_name(algorithm))
    content = claims if isinstance(claims, str) else json.dumps(claims or {"sub": "ann"})
    with warnings.catch_warnings(action="ignore"):  # of a short secret
        return jwt.PyJWS().encode(content.encode(), secret, algorithm, header)


def _web_key(algorithm, name=None, **fields):
    public = key(name or _key_name(algorithm)).public_key()
    return jwt.get_algorithm_by_name(algorithm).to_jwk(public, as_dict=True) | fields


def token_arguments():
    plain = token("HS256")
    junk = ["", "a.b", "a.b.c", plain + ".a", plain + "!", "e30.W10.", "e30.e30.", "eyJlbmMiOjF9.e30."]
    nested = token("HS256", plain, cty="JWT")
    arguments = {"io.jwt.decode": ([plain, token("RS256", {"a": [1.5, "é"]}, kid="a"), nested, *junk],)}
    for name in (
        "EdDSA",
        *(f"{kind}{bits}" for kind in ("HS", "RS", "PS", "ES") for bits in (256, 384, 512)),
    ):
        header, _, signature = token(name).split(".")
        tokens = [token(name), token(name, kid="b"), f"{header}.e30.{signature}", plain, *junk[1:3]]
        keys = ["secret", "other", ""]
        if not name.startswith("HS"):
            own, other = _web_key(name), _web_key("ES256", "other", kid="b")
            keys = [
                public_pem(_key_name(name)),
                certificate(_key_name(name), "root"),
                public_pem("other"),
                "a",
            ]
            keys += map(json.dumps, (own, {"keys": [other, own]}, own | {"alg": "HS512"}, {"kty": "RSA"}))
        arguments[f"io.jwt.verify_{name.lower()}"] = tokens, keys
    # Go takes neither key, nor padding of the wrong length.
    for name, signer in (("RS256", "RSA512"), ("ES256", "K256")):
        signed = token(name).rpartition(".")[0]
        signature = jwt.get_algorithm_by_name(name).sign(signed.encode(), key(signer))
        tokens, keys = arguments[f"io.jwt.verify_{name.lower()}"]
        tokens[-2:] = [f"{signed}.{base64.urlsafe_b64encode(signature).decode()}"]
        keys.append(public_pem(signer))
    arguments["io.jwt.verify_hs256"][0].extend([plain + "=", plain + "=="])
    claims = [
        {"iss": "a"},
        {"aud": "a"},
        {"aud": ["b", "a"]},
        {"exp": 9},
        {"nbf": 9},
        {"exp": 2**40},
        {"exp": "a"},
    ]
    tokens = [plain, nested, token("RS256"), token("HS256", signer="other"), token("HS256", crit=["a"], a=1)]
    tokens += [*(token("HS256", each) for each in claims), "eyJhbGciOiJub25lIn0.e30.", junk[2]]
    demands = [
        {},
        {"iss": "a"},
        {"aud": "a"},
        {"alg": "HS384"},
        {"time": 9 * 10**9},
        {"time": 0},
        {"other": 1},
    ]
    demands = [{"secret": "secret"} | each for each in demands]
    demands += [{}, {"cert": public_pem("RSA")}, {"cert": public_pem("RSA"), "secret": "a"}]
    return arguments | {"io.jwt.decode_verify": (tokens, demands)}
