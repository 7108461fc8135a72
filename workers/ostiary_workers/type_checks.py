"""Checks policies against the schemas that the front fetched from a cluster."""

import asyncio
from functools import lru_cache

import msgspec

from ostiary.analysis.schemas import Schemas
from ostiary.analysis.served_schemas import schemas_from
from ostiary.analysis.types.checker import check_types
from ostiary.ir.policy import Policy
from ostiary.model.errors import BudgetExceeded
from ostiary.process import logs
from ostiary_proto import worker_pb2 as wire
from ostiary_workers.store import PolicyStore
from ostiary_workers.watchdog import Watchdog


async def check_units(request: wire.TypeCheck, store: PolicyStore, watchdog: Watchdog) -> bytes:
    """Each unit's findings, as JSON. Empty after a fault."""
    store.trim()
    documents, found = tuple(request.schemas), []
    for source in request.sources:
        compiled = await store.compile(source)
        policy = compiled.product
        try:
            with watchdog.compiling(compiled):
                found.append(check_types(policy, _schemas(documents)) if isinstance(policy, Policy) else [])
        except (Exception, BudgetExceeded) as error:
            logs.error("types could not be checked", policy=str(policy and policy.ref), error=repr(error))
            return b""
        await asyncio.sleep(0)  # Let reviews through between policies.
    return msgspec.json.encode(found)


@lru_cache(maxsize=1)  # The front sends together the policies that need the same schemas.
def _schemas(documents: tuple[bytes, ...]) -> Schemas:
    return schemas_from(documents)
