"""Reads an ImageValidatingPolicy's attestors and attestations."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

from msgspec.structs import replace

from ostiary.dialects.admission import signers
from ostiary.dialects.admission.expressions import expression_fields, read_expression
from ostiary.documents.fields import Field
from ostiary.lang.cel.environment import Environment
from ostiary.lang.cel.values import type_name
from ostiary.lang.scope import Scope
from ostiary.model.errors import EvalError
from ostiary.model.image_demand import HASHES, Identity, Proofs, Signer, key_or_secret

_FORMS = ("key", "certificate", "keyless")
_LOG_KEYS = ("url", "rekorPubKey", "ctLogPubKey", "tsaCertChain", "insecureIgnoreTlog", "insecureIgnoreSCT")

Text: TypeAlias = Callable[[Scope], str]
MakeSigner: TypeAlias = Callable[[Scope], Signer]


def read_attestors(field: Field, environment: Environment) -> dict[str, MakeSigner]:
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


def _read_cosign(cosign: Field, environment: Environment) -> MakeSigner:
    cosign.only(*_FORMS, "ctlog", "source", "annotations", "trustedRoot", "tuf")
    if any(cosign["tuf"].mapping().values()):
        raise cosign["tuf"].error("TUF is not supported; give the mirror's trusted_root.json as trustedRoot")
    forms = [form for form in _FORMS if cosign[form]]
    if len(forms) != 1:
        raise cosign.error(f"needs exactly one of {', '.join(_FORMS)}")
    read = {"key": _key, "certificate": _certificate, "keyless": _keyless}[forms[0]]
    complete = read(cosign[forms[0]], environment)
    trust_root = _text_or_expression(cosign["trustedRoot"], environment, Field.text)
    base = _base(cosign)

    def make(scope: Scope) -> Signer:
        return complete(scope, replace(base, proofs=replace(base.proofs, trust_root=trust_root(scope))))

    if list(expression_fields(cosign)) or any(
        each["subjectExpression"] for each in cosign["keyless"]["identities"]
    ):
        return make
    made: list[Signer] = []

    def make_once(scope: Scope) -> Signer:
        if not made:
            made.append(make(scope))
        return made[0]

    return make_once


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


def _key(field: Field, environment: Environment) -> Callable[[Scope, Signer], Signer]:
    field.only("data", "expression", "kms", "hashAlgorithm")
    in_secret = field["kms"].text().startswith("k8s://")
    if field["kms"].text() and not in_secret:
        raise field["kms"].error(signers.KMS)
    if sum(bool(field[name].text()) for name in ("data", "expression", "kms")) != 1:
        raise field.error("needs exactly one of data and expression")
    written = signers.read_key(field["kms" if in_secret else "data"])
    text = _either(written, field["expression"], environment)
    hash_name = field["hashAlgorithm"].choice(HASHES, "sha256")

    def complete(scope: Scope, base: Signer) -> Signer:
        key, secret = key_or_secret(text(scope))
        return replace(base, key=key, key_secret=secret, hash=hash_name)

    return complete


def _certificate(field: Field, environment: Environment) -> Callable[[Scope, Signer], Signer]:
    parts = [field.only("cert", "certChain")[name] for name in ("cert", "certChain")]
    certificate, chain = (_text_or_expression(part, environment, _pem_certificates) for part in parts)
    if not any(value for part in parts for value in part.mapping().values()):
        raise field.error("needs cert or certChain")
    return lambda scope, base: replace(base, certificate=certificate(scope), roots=chain(scope))


def _keyless(field: Field, environment: Environment) -> Callable[[Scope, Signer], Signer]:
    field.only("identities", "roots", "additionalExtensions")
    roots, extensions = (
        _pem_certificates(field["roots"]),
        signers.read_extensions(field["additionalExtensions"]),
    )
    identities = [_identity(each, environment) for each in field["identities"].required()]
    return lambda scope, base: replace(
        base, roots=roots, extensions=extensions, identities=tuple(make(scope) for make in identities)
    )


def _identity(field: Field, environment: Environment) -> Callable[[Scope], Identity]:
    field.only("subject", "issuer", "subjectRegExp", "issuerRegExp", "subjectExpression")
    if not any(field.mapping().values()):
        raise field.error("needs a subject or an issuer; anyone can get a certificate")
    subject, issuer = field["subject"].text(), field["issuer"].text()
    issuer_pattern = signers.read_pattern(field["issuerRegExp"])
    pattern = _either(signers.read_pattern(field["subjectRegExp"]), field["subjectExpression"], environment)
    return lambda scope: Identity(subject, issuer, pattern(scope), issuer_pattern)


def _pem_certificates(field: Field) -> str:
    return signers.read_pem(field, "CERTIFICATE")


def _text_or_expression(field: Field, environment: Environment, read: Callable[[Field], str]) -> Text:
    return _either(read(field.only("value", "expression")["value"]), field["expression"], environment)


def _either(written: str, expression: Field, environment: Environment) -> Text:
    if not expression.text():
        return lambda _: written
    if written:
        raise expression.error("cannot stand beside a written value; remove one")
    program = read_expression(expression, environment, "string")

    def text(scope: Scope) -> str:
        value = program.run(scope)
        # An empty subject, key or root would lift the restriction.
        if not (isinstance(value, str) and value):
            raise EvalError(
                f"{expression.path} must give text, not {'nothing' if value == '' else type_name(value)}"
            )
        return value

    return text
