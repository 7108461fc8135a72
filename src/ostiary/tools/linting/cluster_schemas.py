"""Fetches from a cluster the schemas of what some policies match or write."""

import asyncio
from collections.abc import Sequence

from ostiary.analysis.schemas import Schemas
from ostiary.analysis.served_schemas import schemas_from
from ostiary.cluster.type_checks.needs import NeedFinder
from ostiary.ir.policy import Policy
from ostiary.ir.summary import summarize
from ostiary.kube.client import Client
from ostiary.kube.schemas import ClusterSchemas, SchemaDocuments
from ostiary.model.errors import OstiaryError
from ostiary.model.values import Json, dig


def cluster_schemas(
    kubeconfig: str | None, context: str | None, policies: Sequence[Policy], objects: Sequence[Json]
) -> Schemas:
    """A CRD among `objects` takes the place of the cluster's, since it may be the next version."""
    crds = [each for each in objects if dig(each, "kind") == "CustomResourceDefinition"]
    defined = {f"{dig(each, 'spec', 'names', 'plural')}.{dig(each, 'spec', 'group')}" for each in crds}

    async def fetch() -> SchemaDocuments:
        async with Client(kubeconfig, context) as client:
            finder = NeedFinder(await client.discovery.served())
            needed = dict.fromkeys(
                each for policy in policies for each in finder.of(summarize(policy)).resources
            )
            return await ClusterSchemas(client).read(
                each for each in needed if f"{each.plural}.{each.group}" not in defined
            )

    documents = asyncio.run(fetch())
    if documents.problem:
        raise OstiaryError(f"cannot read a schema; try again, or leave out --cluster: {documents.problem}")
    return schemas_from(documents.contents, crds)
