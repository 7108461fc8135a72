"""An RFC 3161 countersignature, which says when a signature existed."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from cryptography import x509
from cryptography.x509.oid import ExtendedKeyUsageOID
from pyasn1.codec.der import decoder, encoder
from pyasn1.error import PyAsn1Error
from pyasn1.type import tag, univ
from pyasn1.type.namedtype import NamedType, NamedTypes, OptionalNamedType

from ostiary.images.evidence import Rejected
from ostiary.images.notary.chains import check_chain, is_issued_by

_GRANTED = bytes.fromhex("3003020100")  # a PKIStatusInfo
_BASELINE_POLICY = "0.4.0.2023.1.1"  # RFC 3628, which is accurate to a second
_ZERO, _ONE = (tag.Tag(tag.tagClassContext, tag.tagFormatConstructed, number) for number in (0, 1))
_SET = univ.SetOf(componentType=univ.Any())
_SIGNED_DATA = univ.Sequence(
    componentType=NamedTypes(
        NamedType("version", univ.Integer()),
        NamedType("digestAlgorithms", _SET),
        NamedType("encapContentInfo", univ.Any()),
        OptionalNamedType("certificates", _SET.subtype(implicitTag=_ZERO)),
        OptionalNamedType("crls", _SET.subtype(implicitTag=_ONE)),
        NamedType("signerInfos", _SET),
    )
)
_TOKEN = univ.Sequence(
    componentType=NamedTypes(
        NamedType("contentType", univ.ObjectIdentifier()),
        NamedType("content", _SIGNED_DATA.subtype(explicitTag=_ZERO)),
    )
)


class Countersignature(NamedTuple):
    earliest: datetime
    latest: datetime
    chain: list[x509.Certificate]  # the timestamp authority's


def read_timestamp(token: bytes, signature: bytes, trusted: Sequence[x509.Certificate]) -> Countersignature:
    import rfc3161_client

    if not token:
        raise Rejected("the signature has no timestamp")
    try:
        response = rfc3161_client.decode_timestamp_response(_as_response(token))
        (signer,) = response.signed_data.signer_infos
        known = [*trusted, *map(x509.load_der_x509_certificate, response.signed_data.certificates)]
        (leaf,) = {
            each
            for each in known
            if (each.issuer, each.serial_number) == (signer.issuer, signer.serial_number)
        }
        verifier = rfc3161_client.VerifierBuilder(tsa_certificate=None, roots=list(trusted)).build()
        verifier.verify_message(response, signature)
    except (ValueError, PyAsn1Error, rfc3161_client.VerificationError):
        raise Rejected("the timestamp is not a trusted authority's for this signature") from None
    chain = _chain_from(leaf, known)
    if set(chain).isdisjoint(trusted):
        raise Rejected("the timestamp is not a trusted authority's for this signature")
    check_chain(chain, ExtendedKeyUsageOID.TIME_STAMPING)
    info = response.tst_info
    if given := info.accuracy:
        accuracy = timedelta(0, given.seconds or 0, given.micros or 0, given.millis or 0)
    else:
        accuracy = timedelta(seconds=info.policy.dotted_string == _BASELINE_POLICY)
    return Countersignature(info.gen_time - accuracy, info.gen_time + accuracy, chain)


def _as_response(token: bytes) -> bytes:
    """The library reads only a whole response in strict DER, and authorities do not sort their certificates."""
    response = univ.SequenceOf(componentType=univ.Any())
    response.extend([_GRANTED, encoder.encode(decoder.decode(token, asn1Spec=_TOKEN)[0])])
    return bytes(encoder.encode(response))


def _chain_from(leaf: x509.Certificate, known: Sequence[x509.Certificate]) -> list[x509.Certificate]:
    """The trusted ones come first in `known`, so a root is preferred to its cross-signed twin."""
    chain = [leaf]
    while not is_issued_by(chain[-1], chain[-1]):
        issuer = next((each for each in known if each not in chain and is_issued_by(chain[-1], each)), None)
        if issuer is None:
            break
        chain.append(issuer)
    return chain
