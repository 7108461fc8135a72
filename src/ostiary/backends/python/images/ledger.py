"""Compiles the values, checks and edit of a rule whose CEL verifies images."""

import weakref
from collections.abc import Callable
from functools import lru_cache, partial

from msgspec.structs import replace

from ostiary.analysis.walk import find
from ostiary.backends.python.compiled import CompiledCheck, CompiledEdit
from ostiary.backends.python.images.selection import ImageFinder, coverage_test
from ostiary.backends.python.images.signers import compile_signer
from ostiary.ir.expressions import Cel
from ostiary.ir.image_ledger import (
    IMAGES,
    LEDGER,
    AllVerified,
    Attestations,
    Attestors,
    CoveredImages,
    HaveDigests,
    ImageLedger,
    LedgerCheck,
    LedgerValue,
    OpenLedger,
    PinCovered,
    ShareVerified,
)
from ostiary.lang import image_checks
from ostiary.lang.cel.libraries.kyverno.verification import ACCESS, AttestationValue, AttestorValue, Verified
from ostiary.lang.program import Program
from ostiary.lang.scope import Scope
from ostiary.model.image_demand import Signer, key_or_secret
from ostiary.model.pod_controllers import pod_spec_of
from ostiary.model.result import Finding, Status
from ostiary.model.values import Json


def compile_ledger_value(node: LedgerValue) -> Program:
    match node:
        case ImageLedger():
            return Program(_ledger(node), reads=frozenset())
        case CoveredImages():
            return Program(ImageFinder(node).images, reads=_reads(node))
        case Attestors():
            return _attestors(node)
        case Attestations():
            types = node.predicate_types.items()
            return Program(
                lambda scope: {
                    name: AttestationValue(kind, name in node.attached, scope[LEDGER]) for name, kind in types
                },
                reads=_reads(node),
            )


def compile_ledger_check(check: LedgerCheck) -> CompiledCheck:
    fault: Callable[[Scope], str]
    match check:
        case OpenLedger():
            fault = _open_ledger
        case HaveDigests():
            fault = partial(_without_digest, ImageFinder(check.pin.images) if check.pin else None)
        case ShareVerified():
            fault = _share_verified
        case AllVerified():
            fault = partial(_unverified, check.by_others)
    test = Program(lambda scope: fault(scope) or True, check.origin.path)
    return CompiledCheck(test, lambda _, message: (Finding(Status.FAIL, message),), check.origin)


def compile_pin(edit: PinCovered) -> CompiledEdit:
    finder = ImageFinder(edit.images)

    def pin(scope: Scope, subject: Json) -> Json:
        found = {
            image: image_checks.pinned_digest(scope.context, image, scope[LEDGER].access)
            for image in _new_tags(finder, scope)
        }
        digests = {image: digest for image, digest in found.items() if digest}
        return finder.pinned(subject, scope[IMAGES], digests) if digests else subject

    return pin


def _ledger(node: ImageLedger) -> Callable[[Scope], Verified]:
    covers = coverage_test(node)

    def new_ledger(scope: Scope) -> Verified:
        context = scope.context
        access = image_checks.with_pod_secrets(node.access, context, pod_spec_of(context.request.object))
        context.memo[ACCESS, context.policy] = access
        # The scope holds this value, and a cycle would keep the whole request until a garbage collection.
        return Verified(access, partial(covers, weakref.proxy(scope)))

    return new_ledger


def _attestors(node: Attestors) -> Program:
    makers = {name: compile_signer(each) for name, each in node.signers.items()}

    def signer(name: str, scope: Scope) -> Signer:
        return _with_key_read(makers[name](scope))

    def attestors(scope: Scope) -> Json:
        holder = weakref.proxy(scope)
        return {name: AttestorValue(partial(signer, name, holder), scope[LEDGER]) for name in makers}

    return Program(attestors, reads=_reads(node))


def _reads(node: LedgerValue) -> frozenset[str]:
    return frozenset({LEDGER}).union(*(each.reads for each in find(node, Cel)))


@lru_cache(maxsize=256)
def _with_key_read(signer: Signer) -> Signer:
    pem, secret = key_or_secret(signer.key) if signer.key else ("", "")
    return replace(signer, key=pem, key_secret=secret)


def _open_ledger(scope: Scope) -> str:
    scope[LEDGER]
    return ""


def _without_digest(pinning: ImageFinder | None, scope: Scope) -> str:
    tags = [image for image in _listed(scope) if "@" not in image]
    for image in _new_tags(pinning, scope) if tags and pinning else ():
        image_checks.explain_unpinned(scope.context, image, scope[LEDGER].access)
    return f"image {tags[0]} does not have a digest" if tags else ""


def _share_verified(scope: Scope) -> str:
    for image in scope[LEDGER].images:
        image_checks.note_verified(scope.context, image)
    return ""


def _unverified(by_others: bool, scope: Scope) -> str:
    verified = scope[LEDGER].images
    for image in _listed(scope):
        if not (image_checks.was_verified(scope.context, image) if by_others else image in verified):
            return f"image {image} is not verified: no signature or attestation check passed for it"
    return ""


def _new_tags(finder: ImageFinder, scope: Scope) -> list[str]:
    """An image that an update leaves alone stays as it is: a new digest would restart its container."""
    return [each for each in _listed(scope) if "@" not in each and not finder.was_there(scope, each)]


def _listed(scope: Scope) -> list[str]:
    return [image for group in scope[IMAGES].values() for image in group]
