"""One admission review, as the gateway hands it to the controller."""

from msgspec import Struct

from ostiary.model.result import Result
from ostiary.model.values import JsonObject


class HandedReview(Struct, frozen=True):
    """Never a dry run. Being allowed by Ostiary does not mean that the request was stored."""

    request: JsonObject  # the AdmissionRequest; with no `digests`, its objects keep only type and metadata
    allowed: bool
    digests: tuple[str, ...]  # of the policies whose generate or mutate-existing rules it may trigger
    by_controller: bool
    results: list[Result]
