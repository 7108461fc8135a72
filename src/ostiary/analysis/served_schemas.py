"""Makes the schemas of what a cluster serves, from the documents that were fetched from it."""

from collections.abc import Iterable

import orjson

from ostiary.analysis.schemas import Schemas
from ostiary.model.values import Json


def schemas_from(contents: Iterable[bytes], objects: Iterable[Json] = ()) -> Schemas:
    """Each content is a CRD or an OpenAPI document. There may be more CRDs among `objects`."""
    documents = [orjson.loads(each) for each in contents]
    schemas = Schemas([*documents, *objects])
    for document in documents:
        if document.get("components"):
            schemas.add_openapi(document)
    return schemas
