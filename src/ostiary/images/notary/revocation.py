"""Asks a certificate's authority whether it is revoked: by OCSP, and failing that by CRL."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from cryptography import x509

from ostiary.images.evidence import Rejected
from ostiary.images.notary import statuses
from ostiary.images.notary.chains import extension_of, name_of
from ostiary.images.notary.verifier import IssuedCertificate
from ostiary.images.verifier import MALFORMED
from ostiary.model.lookups import LookupFailed

# The specification's.
_OCSP_SECONDS, _CRL_SECONDS = 2, 5
_UNUSABLE = (LookupFailed, x509.InvalidVersion, *MALFORMED)

Download = Callable[[str], Awaitable[bytes]]


async def check_not_revoked(issued: IssuedCertificate, download: Download) -> None:
    """Raise Rejected if it is revoked, and LookupFailed if it names sources and none of them can tell."""
    points = extension_of(issued.certificate, x509.CRLDistributionPoints)
    sources = [
        *((partial(_by_ocsp, url), _OCSP_SECONDS) for url in statuses.ocsp_urls(issued)),
        *((partial(_by_crl, url), _CRL_SECONDS) for url in statuses.crl_urls(points)),
    ]
    problems = ["it names no CRL by its address"] if points and not sources else []
    for ask, seconds in sources:
        try:
            async with asyncio.timeout(seconds):
                revoked = await ask(issued, download)
        except _UNUSABLE as error:
            problems.append(f"no answer in {seconds} s" if isinstance(error, TimeoutError) else str(error))
            continue
        if revoked:
            raise Rejected(f"{name_of(issued.certificate)} is revoked")
        return
    if problems:
        raise LookupFailed(
            f"cannot tell whether {name_of(issued.certificate)} is revoked: {'; '.join(problems)}"
        )


async def _by_ocsp(url: str, issued: IssuedCertificate, download: Download) -> bool:
    return await asyncio.to_thread(statuses.revoked_by_ocsp, issued, await download(url))


async def _by_crl(url: str, issued: IssuedCertificate, download: Download) -> bool:
    async def read(address: str) -> x509.CertificateRevocationList:
        return await asyncio.to_thread(statuses.read_crl, issued, await download(address))

    base, delta = await read(url), None
    freshest = extension_of(base, x509.FreshestCRL) or extension_of(issued.certificate, x509.FreshestCRL)
    if deltas := statuses.crl_urls(freshest):
        delta = await read(next((each for each in deltas if each.startswith("http")), deltas[0]))
    return await asyncio.to_thread(statuses.revoked_by_crl, issued, base, delta)
