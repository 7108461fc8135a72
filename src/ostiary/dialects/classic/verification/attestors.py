"""Reads attestor sets."""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import astuple, replace

from ostiary.dialects.admission import signers
from ostiary.documents.fields import Field
from ostiary.ir.expressions import Cel, JmesPath
from ostiary.ir.signers import AttestorSet, SignedBy
from ostiary.lang.jmespath.templates import parse_text
from ostiary.model.errors import EvalError
from ostiary.model.image_demand import HASHES, PGP_KEY, Identity, Proofs, Signer, one_per_key

_FORMS = ("keys", "certificates", "keyless", "attestor")
_NOT_NOTARYS = "has no meaning for type Notary; use certificates"
_IDENTITY_KEYS = ("subject", "issuer", "subjectRegExp", "issuerRegExp")


def read_sets(field: Field, base: Signer, root: str) -> tuple[AttestorSet, ...]:
    """`base` has what the signers inherit. Paths in messages start below `root`."""
    return tuple(_read_set(each, base, root) for each in field)


def read_deprecated(entry: Field, base: Signer) -> tuple[AttestorSet, ...]:
    """The attestor that `key`, or `subject`, `issuer` and `roots`, once stood for."""
    keyless = [key for key in ("subject", "issuer", "roots", "additionalExtensions") if entry[key].value]
    if base.notary and (older := ["key"] if entry["key"].text() else keyless):
        raise entry[older[0]].error(_NOT_NOTARYS)
    if entry["key"].text():
        if keyless:
            raise entry[keyless[0]].error("has no meaning beside key; remove one")
        return (only(replace(base, key=signers.read_key(entry["key"])), entry, ".keys"),)
    return (only(_keyless(entry, base), entry, ".keyless"),) if keyless else ()


def only(signer: Signer, field: Field, form: str = "") -> AttestorSet:
    return AttestorSet((_signed_by(f".attestors[0].entries[0]{form}", signer, field),), origin=field.origin)


def _read_set(field: Field, base: Signer, root: str) -> AttestorSet:
    field.only("count", "entries")
    if field["count"].integer() < 0:
        raise field["count"].error("must be 1 or more; leave it out to require every entry")
    entries = tuple(_read_entry(each, base, root) for each in field["entries"].required())
    return AttestorSet(entries, field["count"].integer(), field.origin)


def _read_entry(entry: Field, base: Signer, root: str) -> SignedBy | AttestorSet:
    entry.only(*_FORMS, "annotations", "repository", "signatureAlgorithm")
    form = entry.one_of(_FORMS)
    body = entry[form]
    base = replace(
        base,
        annotations=tuple(entry["annotations"].text_map().items()) or base.annotations,
        repository=entry["repository"].text() or base.repository,
        hash=_hash(entry, base.hash),
    )
    if form == "attestor":
        return _read_set(body, base, root)
    base = replace(base, proofs=_proofs(body))
    if base.notary:
        _check_for_notary(body, form, base.proofs)
    if form == "keyless":
        body.only(*_IDENTITY_KEYS, "roots", "additionalExtensions", "rekor", "ctlog")
    read = {"keys": _keys, "certificates": _certificates, "keyless": _keyless}[form]
    return _signed_by(body.path.removeprefix(root), read(body, base), body)


def _check_for_notary(body: Field, form: str, proofs: Proofs) -> None:
    if form != "certificates":
        raise body.error(_NOT_NOTARYS)
    if proofs.sct_keys or ((proofs.log_url or proofs.log_keys) and not proofs.ignore_log):
        raise body.error("names a transparency log, and Notary has none; remove rekor and ctlog.pubkey")


def _hash(field: Field, inherited: str) -> str:
    """The API server fills in sha256 at both levels, so that one never overrides another."""
    named = field["signatureAlgorithm"].choice(HASHES, "sha256")
    return inherited if named == "sha256" else named


def _keys(keys: Field, base: Signer) -> Signer:
    keys.only("publicKeys", "secret", "kms", "signatureAlgorithm", "rekor", "ctlog")
    takes_pgp = base.takes_pgp and not base.repository  # A bundle is signed with cosign.
    given = [
        text if takes_pgp and text.startswith(PGP_KEY) else signers.read_key(keys[name])
        for name in ("publicKeys", "kms")
        if (text := keys[name].text().strip())
    ]
    if secret := keys["secret"].only("name", "namespace"):
        place = filter(None, (secret["namespace"].text(), secret["name"].required().text()))
        given.append("k8s://" + "/".join(place))
    if len(given) != 1:
        raise keys.error("needs exactly one of publicKeys, secret and kms")
    return replace(base, key=given[0], hash=_hash(keys, base.hash))


def _certificates(field: Field, base: Signer) -> Signer:
    field.only("cert", "certChain", "rekor", "ctlog")
    certificate, chain = (signers.read_pem(field[name], "CERTIFICATE") for name in ("cert", "certChain"))
    if not (certificate or chain):
        raise field.error("cert or certChain required")
    return replace(base, certificate=certificate, roots=chain)


def _keyless(field: Field, base: Signer) -> Signer:
    patterns = (signers.read_pattern(field[name]) for name in ("subjectRegExp", "issuerRegExp"))
    identity = Identity(field["subject"].text(), field["issuer"].text(), next(patterns), next(patterns), True)
    return replace(
        base,
        identities=(identity,),
        roots=signers.read_pem(field["roots"], "CERTIFICATE"),
        extensions=signers.read_extensions(field["additionalExtensions"]),
    )


def _proofs(field: Field) -> Proofs:
    rekor = field["rekor"].only("url", "ignoreTlog", "pubkey")
    ctlog = field["ctlog"].only("ignoreSCT", "pubkey", "tsaCertChain")
    return Proofs(
        rekor["ignoreTlog"].flag(),
        rekor["url"].text(),
        signers.read_pem(rekor["pubkey"], "PUBLIC KEY"),
        ctlog["ignoreSCT"].flag(),
        signers.read_pem(ctlog["pubkey"], "PUBLIC KEY"),
        signers.read_pem(ctlog["tsaCertChain"], "CERTIFICATE"),
    )


def _signed_by(label: str, signer: Signer, field: Field) -> SignedBy:
    with field.compiling():
        computed: dict[str, Cel | JmesPath] = {
            text: JmesPath(parse_text(text), field.origin) for text in _strings(signer) if "{{" in text
        }
    if not computed:
        try:
            one_per_key(signer)
        except EvalError as error:
            raise field.error(str(error)) from None
    return SignedBy(label, signer, computed, field.origin)


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Struct | tuple):
        for part in astuple(value) if isinstance(value, Struct) else value:
            yield from _strings(part)
