"""Reads an ImageValidatingPolicy's attestors and attestations."""

from collections.abc import Callable, Iterator

from msgspec.structs import replace

from ostiary.dialects.admission import signers
from ostiary.dialects.admission.expressions import read_expression
from ostiary.documents.fields import Field
from ostiary.ir.expressions import Cel, JmesPath
from ostiary.ir.signers import SignedBy
from ostiary.lang.cel.environment import Environment
from ostiary.model.image_demand import HASHES, Identity, Proofs, Signer

_FORMS = ("key", "certificate", "keyless")
_LOG_KEYS = ("url", "rekorPubKey", "ctLogPubKey", "tsaCertChain", "insecureIgnoreTlog", "insecureIgnoreSCT")


def read_attestors(field: Field, environment: Environment) -> dict[str, SignedBy]:
    attestors = {}
    for name, item in named_items(field, "cosign", "notary"):
        if item["notary"]:
            raise item["notary"].error(signers.NOTARY)
        texts = _SignerTexts(environment)
        attestors[name] = SignedBy(
            name, _read_cosign(item["cosign"].required(), texts), texts.computed, item.origin
        )
    return attestors


def read_attestations(field: Field) -> dict[str, str]:
    """By name, the predicate type."""
    types = {}
    for name, item in named_items(field, "intoto", "referrer"):
        if item["referrer"]:
            raise item["referrer"].error(
                "referrer attestations are Notary's, which is not supported; use intoto"
            )
        types[name] = item["intoto"].only("type")["type"].required().text()
    return types


def named_items(field: Field, *keys: str) -> Iterator[tuple[str, Field]]:
    seen = set()
    for item in field:
        name = item.only("name", *keys)["name"].required().text()
        if name in seen:
            raise item["name"].error(f'"{name}" is used twice; rename one')
        seen.add(name)
        yield name, item


class _SignerTexts:
    """Reads the texts that are written or computed. A computed one is its field's path, a key of `computed`."""

    def __init__(self, environment: Environment) -> None:
        self._environment = environment
        self.computed: dict[str, Cel | JmesPath] = {}

    def either(self, written: str, expression: Field) -> str:
        if not expression.text():
            return written
        if written:
            raise expression.error("cannot stand beside a written value; remove one")
        self.computed[expression.path] = read_expression(expression, self._environment, "string")
        return expression.path

    def value_or_expression(self, field: Field, read: Callable[[Field], str]) -> str:
        return self.either(read(field.only("value", "expression")["value"]), field["expression"])


def _read_cosign(cosign: Field, texts: _SignerTexts) -> Signer:
    cosign.only(*_FORMS, "ctlog", "source", "annotations", "trustedRoot", "tuf")
    if any(cosign["tuf"].mapping().values()):
        raise cosign["tuf"].error("TUF is not supported; give the mirror's trusted_root.json as trustedRoot")
    form = cosign.one_of(_FORMS)
    read = {"key": _key, "certificate": _certificate, "keyless": _keyless}[form]
    signer = read(cosign[form], texts, _base(cosign))
    trust_root = texts.value_or_expression(cosign["trustedRoot"], Field.text)
    return replace(signer, proofs=replace(signer.proofs, trust_root=trust_root))


def _base(cosign: Field) -> Signer:
    log = cosign["ctlog"].only(*_LOG_KEYS)
    source = cosign["source"].only("repository", "tagPrefix", "PullSecrets", "pullSecrets")
    secrets = (*source["PullSecrets"], *source["pullSecrets"])
    return Signer(
        annotations=tuple(cosign["annotations"].text_map().items()),
        proofs=Proofs(
            log["insecureIgnoreTlog"].flag(),
            log["url"].text(),
            signers.read_pem(log["rekorPubKey"], "PUBLIC KEY"),
            log["insecureIgnoreSCT"].flag(),
            signers.read_pem(log["ctLogPubKey"], "PUBLIC KEY"),
            _pem_certificates(log["tsaCertChain"]),
        ),
        repository=source["repository"].text(),
        tag_prefix=_tag_prefix(source["tagPrefix"]),
        pull_secrets=tuple(each.only("name")["name"].required().text() for each in secrets),
    )


def _tag_prefix(field: Field) -> str:
    if not all(each.isascii() and (each.isalnum() or each in "_.-") for each in field.text()):
        raise field.error("must be the start of a tag: letters, digits, _, . and -")
    return field.text()


def _key(field: Field, texts: _SignerTexts, base: Signer) -> Signer:
    field.only("data", "expression", "kms", "hashAlgorithm")
    if sum(bool(field[name].text()) for name in ("data", "expression", "kms")) != 1:
        raise field.error("needs exactly one of data, expression and kms")
    written = signers.read_key(field["kms" if field["kms"].text() else "data"])
    text = texts.either(written, field["expression"])
    hash_name = field["hashAlgorithm"].choice(HASHES, "sha256")
    return replace(base, key=text, hash=hash_name)


def _certificate(field: Field, texts: _SignerTexts, base: Signer) -> Signer:
    parts = [field.only("cert", "certChain")[name] for name in ("cert", "certChain")]
    certificate, chain = (texts.value_or_expression(part, _pem_certificates) for part in parts)
    if not any(value for part in parts for value in part.mapping().values()):
        raise field.error("needs cert or certChain")
    return replace(base, certificate=certificate, roots=chain)


def _keyless(field: Field, texts: _SignerTexts, base: Signer) -> Signer:
    field.only("identities", "roots", "additionalExtensions")
    roots = _pem_certificates(field["roots"])
    extensions = signers.read_extensions(field["additionalExtensions"])
    identities = tuple(_identity(each, texts) for each in field["identities"].required())
    return replace(base, roots=roots, extensions=extensions, identities=identities)


def _identity(field: Field, texts: _SignerTexts) -> Identity:
    field.only("subject", "issuer", "subjectRegExp", "issuerRegExp", "subjectExpression")
    if not any(field.mapping().values()):
        raise field.error("needs a subject or an issuer; anyone can get a certificate")
    subject, issuer = field["subject"].text(), field["issuer"].text()
    issuer_pattern = signers.read_pattern(field["issuerRegExp"])
    pattern = texts.either(signers.read_pattern(field["subjectRegExp"]), field["subjectExpression"])
    return Identity(subject, issuer, pattern, issuer_pattern)


def _pem_certificates(field: Field) -> str:
    return signers.read_pem(field, "CERTIFICATE")
