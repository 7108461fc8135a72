"""Reads an ImageValidatingPolicy's attestors and attestations."""

from collections.abc import Callable, Iterator

from msgspec.structs import replace

from ostiary.dialects.admission import signers
from ostiary.dialects.admission.expressions import read_expression
from ostiary.documents.fields import Field
from ostiary.ir.expressions import Cel
from ostiary.ir.image_ledger import SignerTemplate
from ostiary.lang.cel.environment import Environment
from ostiary.model.image_demand import HASHES, Identity, Proofs, Signer

_FORMS = ("key", "certificate", "keyless")
_LOG_KEYS = ("url", "rekorPubKey", "ctLogPubKey", "tsaCertChain", "insecureIgnoreTlog", "insecureIgnoreSCT")


def read_attestors(field: Field, environment: Environment) -> dict[str, SignerTemplate]:
    attestors = {}
    for name, item in named_items(field, "cosign", "notary"):
        if item["notary"]:
            raise item["notary"].error(signers.NOTARY)
        attestors[name] = _read_cosign(item["cosign"].required(), environment)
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


def _read_cosign(cosign: Field, environment: Environment) -> SignerTemplate:
    cosign.only(*_FORMS, "ctlog", "source", "annotations", "trustedRoot", "tuf")
    if any(cosign["tuf"].mapping().values()):
        raise cosign["tuf"].error("TUF is not supported; give the mirror's trusted_root.json as trustedRoot")
    forms = [form for form in _FORMS if cosign[form]]
    if len(forms) != 1:
        raise cosign.error(f"needs exactly one of {', '.join(_FORMS)}")
    read = {"key": _key, "certificate": _certificate, "keyless": _keyless}[forms[0]]
    template = read(cosign[forms[0]], environment, _base(cosign))
    return replace(template, trust_root=_text_or_expression(cosign["trustedRoot"], environment, Field.text))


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


def _key(field: Field, environment: Environment, base: Signer) -> SignerTemplate:
    field.only("data", "expression", "kms", "hashAlgorithm")
    in_secret = field["kms"].text().startswith("k8s://")
    if field["kms"].text() and not in_secret:
        raise field["kms"].error(signers.KMS)
    if sum(bool(field[name].text()) for name in ("data", "expression", "kms")) != 1:
        raise field.error("needs exactly one of data and expression")
    written = signers.read_key(field["kms" if in_secret else "data"])
    text = _either(written, field["expression"], environment)
    hash_name = field["hashAlgorithm"].choice(HASHES, "sha256")
    return SignerTemplate(replace(base, hash=hash_name), key=text)


def _certificate(field: Field, environment: Environment, base: Signer) -> SignerTemplate:
    parts = [field.only("cert", "certChain")[name] for name in ("cert", "certChain")]
    certificate, chain = (_text_or_expression(part, environment, _pem_certificates) for part in parts)
    if not any(value for part in parts for value in part.mapping().values()):
        raise field.error("needs cert or certChain")
    return SignerTemplate(base, certificate=certificate, roots=chain)


def _keyless(field: Field, environment: Environment, base: Signer) -> SignerTemplate:
    field.only("identities", "roots", "additionalExtensions")
    roots, extensions = (
        _pem_certificates(field["roots"]),
        signers.read_extensions(field["additionalExtensions"]),
    )
    identities, patterns = zip(
        *(_identity(each, environment) for each in field["identities"].required()), strict=True
    )
    fixed = replace(base, extensions=extensions, identities=identities)
    return SignerTemplate(fixed, roots=roots, subject_patterns=patterns)


def _identity(field: Field, environment: Environment) -> tuple[Identity, str | Cel]:
    """Return the identity, and apart from it the pattern for its subject."""
    field.only("subject", "issuer", "subjectRegExp", "issuerRegExp", "subjectExpression")
    if not any(field.mapping().values()):
        raise field.error("needs a subject or an issuer; anyone can get a certificate")
    subject, issuer = field["subject"].text(), field["issuer"].text()
    issuer_pattern = signers.read_pattern(field["issuerRegExp"])
    pattern = _either(signers.read_pattern(field["subjectRegExp"]), field["subjectExpression"], environment)
    return Identity(subject, issuer, issuer_pattern=issuer_pattern), pattern


def _pem_certificates(field: Field) -> str:
    return signers.read_pem(field, "CERTIFICATE")


def _text_or_expression(field: Field, environment: Environment, read: Callable[[Field], str]) -> str | Cel:
    return _either(read(field.only("value", "expression")["value"]), field["expression"], environment)


def _either(written: str, expression: Field, environment: Environment) -> str | Cel:
    if not expression.text():
        return written
    if written:
        raise expression.error("cannot stand beside a written value; remove one")
    return read_expression(expression, environment, "string")
