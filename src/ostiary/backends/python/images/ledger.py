"""Compiles the values, checks and edit of a rule whose CEL verifies images."""

from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from ostiary.backends.python.compiled import CompiledCheck, CompiledEdit
from ostiary.backends.python.expressions.cel import cel_program
from ostiary.backends.python.images.selection import ImageFinder, coverage_test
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
    SignerTemplate,
)
from ostiary.lang import image_checks
from ostiary.lang.cel.libraries.kyverno.verification import ACCESS, AttestationValue, AttestorValue, Verified
from ostiary.lang.cel.values import type_name
from ostiary.lang.program import Program
from ostiary.lang.scope import Scope
from ostiary.model.errors import EvalError
from ostiary.model.image_demand import Signer, key_or_secret
from ostiary.model.pod_controllers import pod_spec_of
from ostiary.model.result import Finding, Status
from ostiary.model.values import Json


def compile_ledger_value(node: LedgerValue) -> Program:
    match node:
        case ImageLedger():
            return Program(_ledger(node), reads=frozenset())
        case CoveredImages():
            reads = frozenset({LEDGER}).union(*(each.reads for each in node.extractors.values()))
            return Program(ImageFinder(node).images, IMAGES, reads)
        case Attestors():
            return _attestors(node)
        case Attestations():
            types = node.predicate_types.items()
            return Program(
                lambda scope: {name: AttestationValue(kind, scope[LEDGER]) for name, kind in types},
                "attestations",
                frozenset({LEDGER}),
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
        return Verified(access, partial(covers, scope))

    return new_ledger


def _attestors(node: Attestors) -> Program:
    makers = {name: _signer_maker(each) for name, each in node.signers.items()}
    reads = (expression.reads for each in node.signers.values() for expression in each.expressions)

    def attestors(scope: Scope) -> Json:
        return {name: AttestorValue(partial(make, scope), scope[LEDGER]) for name, make in makers.items()}

    return Program(attestors, "attestors", frozenset({LEDGER}).union(*reads))


def _signer_maker(template: SignerTemplate) -> Callable[[Scope], Signer]:
    fixed = template.fixed
    trust_root, certificate, roots = map(_text, (template.trust_root, template.certificate, template.roots))
    key = None if template.key is None else _text(template.key)
    patterns = list(zip(fixed.identities, map(_text, template.subject_patterns), strict=True))

    def make(scope: Scope) -> Signer:
        proofs = replace(fixed.proofs, trust_root=trust_root(scope))
        pem, secret = key_or_secret(key(scope)) if key else ("", "")
        return replace(
            fixed,
            key=pem,
            key_secret=secret,
            certificate=certificate(scope),
            roots=roots(scope),
            identities=tuple(replace(each, subject_pattern=pattern(scope)) for each, pattern in patterns),
            proofs=proofs,
        )

    made: list[Signer] = []

    def make_once(scope: Scope) -> Signer:
        if not made:
            made.append(make(scope))
        return made[0]

    return make if template.expressions else make_once


def _text(given: str | Cel) -> Callable[[Scope], str]:
    if isinstance(given, str):
        return lambda _: given
    program = cel_program(given)

    def text(scope: Scope) -> str:
        value = program.run(scope)
        # An empty subject, key or root would lift the restriction.
        if not (isinstance(value, str) and value):
            raise EvalError(
                f"{given.origin.path} must give text, not {'nothing' if value == '' else type_name(value)}"
            )
        return value

    return text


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
