"""Attestor sets: read from a rule, filled in with its variables, and counted."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ostiary.dialects.admission import signers
from ostiary.documents.fields import Field
from ostiary.lang.image_checks import Unverified
from ostiary.lang.jmespath.compiler import compile_node
from ostiary.lang.jmespath.templates import parse_text
from ostiary.lang.scope import Scope
from ostiary.model.errors import EvalError
from ostiary.model.image_demand import HASHES, Identity, Proofs, Signer, key_or_secret
from ostiary.model.values import Json

_FORMS = ("keys", "certificates", "keyless", "attestor")
_IDENTITY_KEYS = ("subject", "issuer", "subjectRegExp", "issuerRegExp")

# One entry is several signers when it holds several keys.
Signers: TypeAlias = Callable[[Scope], tuple[Signer, ...]]


class AttestorSet(Struct, frozen=True):
    entries: "tuple[tuple[str, Signers | AttestorSet], ...]"  # each with its path, for messages
    count: int = 0  # none means all

    def check(self, scope: Scope, test: Callable[[Signer], None]) -> None:
        """Raise Unverified unless enough entries pass `test`. An error counts only if it could decide."""
        members = list(self._members(scope))
        needed = self.count or len(members)
        failures: list[str] = []
        errors: list[EvalError] = []
        for path, member in members:
            try:
                if isinstance(member, EvalError):
                    raise member.detached()
                member.check(scope, test) if isinstance(member, AttestorSet) else test(member)
                needed -= 1
            except Unverified as failure:
                failures.append(f"{path}: {failure}" if isinstance(member, Signer) else str(failure))
            except EvalError as error:
                errors.append(error.detached())
            if not needed:
                return
        if len(errors) >= needed or (errors and not failures):
            raise errors[0].detached()
        raise Unverified("; ".join(failures) or f"{self.count} attestors are required of {len(members)}")

    def _members(self, scope: Scope) -> "Iterator[tuple[str, Signer | AttestorSet | EvalError]]":
        for path, entry in self.entries:
            try:
                found = (entry,) if isinstance(entry, AttestorSet) else entry(scope)
                yield from ((path, each) for each in found)
            except EvalError as error:
                yield path, error.detached()


def read_sets(field: Field, base: Signer, root: str) -> tuple[AttestorSet, ...]:
    """`base` has what the signers inherit. Paths in messages start below `root`."""
    return tuple(_read_set(each, base, root) for each in field)


def read_deprecated(entry: Field, base: Signer) -> tuple[AttestorSet, ...]:
    """The attestor that `key`, or `subject`, `issuer` and `roots`, once stood for."""
    keyless = [key for key in ("subject", "issuer", "roots", "additionalExtensions") if entry[key].value]
    if entry["key"].text():
        if keyless:
            raise entry[keyless[0]].error("has no meaning beside key; remove one")
        return (only(replace(base, key=signers.read_key(entry["key"])), entry, ".keys"),)
    return (only(_keyless(entry, base), entry, ".keyless"),) if keyless else ()


def only(signer: Signer, field: Field, form: str = "") -> AttestorSet:
    return AttestorSet(((f".attestors[0].entries[0]{form}", _compiled(signer, field)),))


def _read_set(field: Field, base: Signer, root: str) -> AttestorSet:
    field.only("count", "entries")
    if field["count"].integer() < 0:
        raise field["count"].error("must be 1 or more; leave it out to require every entry")
    entries = tuple(_read_entry(each, base, root) for each in field["entries"].required())
    return AttestorSet(entries, field["count"].integer())


def _read_entry(entry: Field, base: Signer, root: str) -> tuple[str, Signers | AttestorSet]:
    entry.only(*_FORMS, "annotations", "repository", "signatureAlgorithm")
    forms = [form for form in _FORMS if entry[form]]
    if len(forms) != 1:
        raise entry.error(f"needs exactly one of {', '.join(_FORMS)}")
    form, body = forms[0], entry[forms[0]]
    base = replace(
        base,
        annotations=tuple(entry["annotations"].text_map().items()) or base.annotations,
        repository=entry["repository"].text() or base.repository,
        hash=_hash(entry, base.hash),
    )
    path = body.path.removeprefix(root)
    if form == "attestor":
        return path, _read_set(body, base, root)
    base = replace(base, proofs=_proofs(body))
    if form == "keyless":
        body.only(*_IDENTITY_KEYS, "roots", "additionalExtensions", "rekor", "ctlog")
    read = {"keys": _keys, "certificates": _certificates, "keyless": _keyless}[form]
    return path, _compiled(read(body, base), body)


def _hash(field: Field, inherited: str) -> str:
    """The API server fills in sha256 at both levels, so that one never overrides another."""
    named = field["signatureAlgorithm"].choice(HASHES, "sha256")
    return inherited if named == "sha256" else named


def _keys(keys: Field, base: Signer) -> Signer:
    keys.only("publicKeys", "secret", "kms", "signatureAlgorithm", "rekor", "ctlog")
    if keys["kms"].text() and not keys["kms"].text().startswith("k8s://"):
        raise keys["kms"].error(signers.KMS)
    given = [signers.read_key(keys[name]) for name in ("publicKeys", "kms") if keys[name].text()]
    if secret := keys["secret"].only("name", "namespace"):
        place = filter(None, (secret["namespace"].text(), secret["name"].required().text()))
        given.append("k8s://" + "/".join(place))
    if len(given) != 1:
        raise keys.error("needs exactly one of publicKeys and secret")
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


def _compiled(signer: Signer, field: Field) -> Signers:
    if b"{{" not in msgspec.json.encode(signer):
        try:
            fixed = _one_per_key(signer)
        except EvalError as error:
            raise field.error(str(error)) from None
        return lambda _: fixed
    with field.compiling():
        fill = _filler(msgspec.to_builtins(signer))
    return lambda scope: _one_per_key(msgspec.convert(fill(scope), Signer))


def _filler(value: Json) -> Callable[[Scope], Json]:
    if isinstance(value, dict):
        fields = {name: _filler(item) for name, item in value.items()}
        return lambda scope: {name: fill(scope) for name, fill in fields.items()}
    if isinstance(value, list | tuple):
        items = list(map(_filler, value))
        return lambda scope: [fill(scope) for fill in items]
    if not (isinstance(value, str) and "{{" in value):
        return lambda _: value
    text = compile_node(parse_text(value))

    def filled(scope: Scope) -> str:
        # An empty subject, key or root would lift the restriction.
        if not (found := str(text(scope))):
            raise EvalError(f"{value.strip()} is empty in an attestor")
        return found

    return filled


def _one_per_key(signer: Signer) -> tuple[Signer, ...]:
    if not signer.key:
        return (signer,)
    key, secret = key_or_secret(signer.key)
    return tuple(replace(signer, key=each, key_secret=secret) for each in signers.split_keys(key))
