"""Reads an ImageValidatingPolicy's attestors and attestations."""

import base64
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from ostiary.dialects.admission import signers
from ostiary.dialects.admission.expressions import read_expression
from ostiary.documents.fields import Field
from ostiary.ir.expressions import Cel, JmesPath
from ostiary.ir.image_ledger import Attestations
from ostiary.ir.signers import SignedBy
from ostiary.lang.cel.environment import Environment
from ostiary.model.image_demand import HASHES, Identity, Proofs, Signer, TufSource, is_mirror_url

_FORMS = ("key", "certificate", "keyless")
_LOG_KEYS = ("url", "rekorPubKey", "ctLogPubKey", "tsaCertChain", "insecureIgnoreTlog", "insecureIgnoreSCT")


def read_attestors(field: Field, environment: Environment) -> dict[str, SignedBy]:
    attestors = {}
    for name, item in named_items(field, "cosign", "notary"):
        texts, form = _SignerTexts(environment), item.one_of(("cosign", "notary"))
        read = _read_cosign if form == "cosign" else _read_notary
        attestors[name] = SignedBy(name, read(item[form].required(), texts), texts.computed, item.origin)
    return attestors


def read_attestations(field: Field) -> Attestations:
    types, attached = {}, []
    for name, item in named_items(field, "intoto", "referrer"):
        form = item.one_of(("intoto", "referrer"))
        types[name] = item[form].only("type")["type"].required().text()
        if form == "referrer":
            attached.append(name)
    return Attestations(types, tuple(attached))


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
    form = cosign.one_of(_FORMS)
    read = {"key": _key, "certificate": _certificate, "keyless": _keyless}[form]
    signer = read(cosign[form], texts, _base(cosign))
    trust_root = texts.value_or_expression(cosign["trustedRoot"], Field.text)
    tuf = _read_tuf(cosign["tuf"])
    if tuf and trust_root:
        raise cosign["trustedRoot"].error("cannot stand beside tuf; remove one")
    return replace(signer, proofs=replace(signer.proofs, trust_root=trust_root, tuf=tuf))


def _read_tuf(field: Field) -> TufSource | None:
    mirror, root = field.only("mirror", "root")["mirror"], field["root"].only("data", "path")
    if mirror.text() and not is_mirror_url(mirror.text()):
        raise mirror.error("must be an http:// or https:// URL with no login or query")
    data = "".join(root["data"].text().split())
    try:
        base64.b64decode(data, validate=True)
    except ValueError:
        raise root["data"].error("must be a TUF root.json in base64") from None
    if data and root["path"].text():
        raise root.error("needs only one of data and path")
    source = TufSource(mirror.text(), data, root["path"].text())
    return None if source == TufSource() else source


def _read_notary(notary: Field, texts: _SignerTexts) -> Signer:
    notary.only("certs", "tsaCerts")
    trusted, stamping = (
        texts.value_or_expression(notary[name], _pem_certificates) for name in ("certs", "tsaCerts")
    )
    if not trusted:
        raise notary["certs"].error("needs a value or an expression")
    return Signer(roots=trusted, notary=True, proofs=Proofs(timestamp_chain=stamping))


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
