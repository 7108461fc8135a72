"""The functions that verify images, and the values that they take."""

from collections.abc import Callable

from ostiary.lang import image_checks
from ostiary.lang.cel.declarations import Library
from ostiary.lang.cel.libraries.kyverno.encodings import with_doubles
from ostiary.lang.cel.libraries.kyverno.images import metadata_for
from ostiary.lang.cel.libraries.kyverno.resources import LOOKUP_COST
from ostiary.lang.cel.values import Opaque, type_name
from ostiary.lang.scope import Context
from ostiary.model.errors import EvalError
from ostiary.model.image_demand import Demand, RegistryAccess, Signer
from ostiary.model.lookups import ImageData
from ostiary.model.values import Json, JsonObject

LIBRARY = Library()

ACCESS = "image access"  # with a policy, the key in the context's memo of its credentials


class Verified:
    """The ledger of what one run of a policy has verified."""

    __slots__ = ("access", "covers", "images", "statements")

    def __init__(self, access: RegistryAccess, covers: Callable[[str], bool]) -> None:
        self.access = access
        self.covers = covers
        self.images: set[str] = set()
        self.statements: dict[tuple[str, str, bool], JsonObject] = {}


class AttestorValue(Opaque, frozen=True):
    cel_name = "imageverify.attestor"
    signer: Callable[[], Signer]  # Its expressions run only if it is used.
    ledger: Verified


class AttestationValue(Opaque, frozen=True):
    cel_name = "imageverify.attestation"
    predicate_type: str
    attached: bool  # an artifact of that type, and no in-toto statement
    ledger: Verified


@LIBRARY.function("verifyImageSignatures")
def verify_signatures(context: Context, image: str, attestors: list[Json]) -> int:
    return _count(context, image, attestors)


@LIBRARY.function("verifyAttestationSignatures")
def verify_attestations(
    context: Context, image: str, attestation: AttestationValue, attestors: list[Json]
) -> int:
    return _count(context, image, attestors, attestation.predicate_type, attestation.attached)


@LIBRARY.function("extractPayload")
def extract_payload(context: Context, image: str, attestation: AttestationValue) -> Json:
    """Give the statement, with its predicate's fields at the top level too: policies read it both ways."""
    statement = attestation.ledger.statements.get((image, attestation.predicate_type, attestation.attached))
    if statement is None:
        raise EvalError(
            f"the {attestation.predicate_type} attestation of {image} is not verified; "
            "call verifyAttestationSignatures first"
        )
    payload: JsonObject = with_doubles(context, statement)
    if attestation.attached:
        return payload["predicate"]
    return payload["predicate"] | payload if isinstance(payload.get("predicate"), dict) else payload


@LIBRARY.function("getImageData")
def image_data(context: Context, image: str) -> JsonObject:
    access = context.memo.get((ACCESS, context.policy)) or RegistryAccess()
    return metadata_for(context, ImageData(image, access.pull_secrets, access.insecure, access.providers))


def _count(
    context: Context, image: str, attestors: list[Json], predicate_type: str = "", attached: bool = False
) -> int:
    count = 0
    for attestor in attestors:
        if not isinstance(attestor, AttestorValue):
            raise EvalError(f"no such overload: expected an attestor, got {type_name(attestor)}")
        context.charge(LOOKUP_COST)
        ledger = attestor.ledger
        if not ledger.covers(image):
            continue
        try:
            found = image_checks.verify(
                context, image, Demand(ledger.access, attestor.signer(), predicate_type, attached=attached)
            )
        except image_checks.Unverified:
            continue
        count += 1
        ledger.images.add(image)
        if found:
            ledger.statements[image, predicate_type, attached] = found[-1]
    return count
