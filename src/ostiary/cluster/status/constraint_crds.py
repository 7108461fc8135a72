"""Makes the CRD of each template's constraints. Only the leader runs it."""

import asyncio
from collections.abc import Callable

from ostiary.cluster.enforced import Loaded
from ostiary.cluster.installation import MANAGED
from ostiary.cluster.policy_watch import PolicyWatch
from ostiary.cluster.reconcile import reconcile
from ostiary.dialects.defined_kinds import defined_crd, defined_crd_name
from ostiary.dialects.units import TEMPLATE_KIND
from ostiary.documents.document import Document
from ostiary.kube.client import Client
from ostiary.kube.resources import CRDS
from ostiary.kube.transport import ApiError

_RETRY_SECONDS = 10


async def apply_crd(client: Client, template: Document, *, dry_run: bool = False) -> str:
    """Why the API server refuses the template's CRD, or nothing."""
    try:
        await client.apply(CRDS, defined_crd(template, MANAGED), dry_run=dry_run)
    except ApiError as error:
        # Server-side apply calls a field of the wrong type an internal error.
        if error.status not in (400, 403, 422) and "typed patch object" not in str(error):
            raise
        return f"its constraints' CRD cannot be made: {error}"
    return ""


class ConstraintCrds:
    """A CRD is written once per revision of its template, and again if it is deleted."""

    def __init__(
        self,
        client: Client,
        policies: PolicyWatch,
        loaded: Callable[[], list[Loaded]],
        on_change: Callable[[], None],
    ) -> None:
        self._client, self._policies, self._loaded, self._on_change = client, policies, loaded, on_change
        self._flag = asyncio.Event()
        self._refusals: dict[str, str] = {}  # by revision; empty for one that was applied

    def wake(self) -> None:
        self._flag.set()

    def waiting_for(self, template: Loaded) -> str:
        """What keeps constraints of this template from being created and watched, or nothing."""
        refusal = self._refusals.get(template.revision)
        if refusal == "" and self._is_served(template):
            return ""
        return refusal or "waiting for its constraints' CRD"

    async def run(self) -> None:
        await reconcile("making a constraint CRD", self._flag, self._step)

    def _is_served(self, template: Loaded) -> bool:
        wanted = defined_crd_name(template.unit.document)
        return any(f"{each.plural}.{each.group}" == wanted for each in self._policies.resources())

    async def _step(self) -> float:
        templates = {
            each.revision: each
            for each in self._loaded()
            if each.unit.ref.kind == TEMPLATE_KIND and not each.error and not each.unit.document.file
        }
        self._refusals = {key: text for key, text in self._refusals.items() if key in templates}
        for revision, template in templates.items():
            document = template.unit.document
            exists = self._policies.has_crd(defined_crd_name(document))
            if (self._refusals.get(revision) != "" or not exists) and self._policies.holds(document):
                self._refusals[revision] = await apply_crd(self._client, document)
                self._on_change()
        return _RETRY_SECONDS
