"""The webhook that refuses an invalid policy when it is applied."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeAlias

from msgspec.structs import replace

from ostiary.cluster.enforced import Loaded
from ostiary.cluster.installation import Installation
from ostiary.cluster.policy_check.author_rights import author_problems
from ostiary.cluster.policy_check.violators import denies, violator_warnings
from ostiary.cluster.policy_watch import PolicyWatch
from ostiary.cluster.screen.edits import EditNotices, may_tighten
from ostiary.cluster.status.constraint_crds import apply_crd
from ostiary.cluster.status.entries import ENTRY_KIND, entry_problems
from ostiary.cluster.status.writer import Permissions
from ostiary.cluster.type_checks.checker import TypeChecker
from ostiary.cluster.webhooks.configuration import conditions_of
from ostiary.cluster.webhooks.trials import refused_conditions
from ostiary.dialects.defined_kinds import is_template, template_of
from ostiary.dialects.exception_namespaces import idle_exception
from ostiary.dialects.relaxing import adds_nothing
from ostiary.dialects.traits import traits_of
from ostiary.dialects.units import Unit, is_setting, sort_documents, with_expanders
from ostiary.dialects.validity import check_validity, has_validity_rules
from ostiary.documents.document import Document
from ostiary.ir.relaxing import is_no_stricter
from ostiary.ir.summary import PolicySummary
from ostiary.kube.client import Client
from ostiary.kube.discovery import matching
from ostiary.model.errors import InputError, OstiaryError
from ostiary.model.kinds import ApiResource
from ostiary.model.values import JsonObject, dig

# A ClusterRole applied with its policy takes a moment to be aggregated.
_PERMISSION_PAUSES = (0.1, 0.2, 0.4, 0.8)
_TYPED_CONSTRAINTS = 3  # of a changed template. The status of the others tells later.

_Findings: TypeAlias = tuple[list[str], list[str]]  # problems and warnings


class PolicyCheck:
    def __init__(
        self,
        client: Client,
        installation: Installation,
        policies: PolicyWatch,
        compile_unit: Callable[[Unit], Awaitable[Loaded]],
        permissions: Permissions,
        types: TypeChecker,
        edits: EditNotices,
    ) -> None:
        self._types, self._edits = types, edits
        self._client, self._installation, self._policies = client, installation, policies
        self._compile, self._permissions = compile_unit, permissions

    async def review(self, request: JsonObject) -> JsonObject:
        """The fields of the response to an AdmissionRequest."""
        new, old = request.get("object"), request.get("oldObject")
        if not isinstance(new, dict) or _changes_nothing(new, old):
            return {"allowed": True}
        try:
            problems, warnings = await self._judge(Document(new), old, request)
        except InputError as error:
            problems, warnings = [str(error)], []
        except OstiaryError as error:
            problems, warnings = [f"it could not be checked, so try again: {error}"], []
        # The API server drops a warning that holds a line break.
        response: JsonObject = {
            "allowed": not problems,
            "warnings": [" ".join(each.split()) for each in warnings],
        }
        if problems:
            message = problems[0] if len(problems) == 1 else f"[{', '.join(problems)}]"
            response["status"] = {"status": "Failure", "message": message}
        return response

    async def _judge(self, document: Document, old: JsonObject | None, request: JsonObject) -> _Findings:
        if document.kind == ENTRY_KIND:
            return entry_problems(document), []
        if is_setting(document):
            return [], sort_documents([document]).warnings
        unit = with_expanders(await self._unit_of(document), self._policies.expanders())
        if any(self._policies.leaves(Unit(each).ref) for each in (document, *unit.companions)):
            return [], [f"Ostiary leaves {unit.ref} to another engine; see the setting excludePolicies"]
        compiled = await self._compile(unit)
        problems, warnings = await self._examine(compiled, old)
        if problems and old and await self._relaxes_an_invalid_one(compiled, old):
            problems, warnings = [], [f"the policy is still invalid: {each}" for each in problems]
        if not problems and compiled.summary:
            problems = await author_problems(self._client, compiled.summary, request.get("userInfo") or {})
        if old and not problems and compiled.summary and denies(compiled.summary):
            stored = await self._compile(replace(unit, document=Document(old)))
            warnings += await violator_warnings(self._client, stored.summary, compiled.summary)
        if old and not problems and not request.get("dryRun") and may_tighten(compiled, old):
            await self._edits.announce(old)
        return problems, warnings

    async def _relaxes_an_invalid_one(self, compiled: Loaded, old: JsonObject) -> bool:
        stored = await self._compile(replace(compiled.unit, document=Document(old)))
        return only_relaxes(compiled, stored) and bool((await self._examine(stored, None))[0])

    async def _examine(self, compiled: Loaded, old: JsonObject | None) -> _Findings:
        unit, document = compiled.unit, compiled.unit.document
        if compiled.error:
            return [compiled.error], []
        if is_template(document):
            return await self._template_problems(document, old), []
        try:
            warnings = await self._check_validity(unit, old) if has_validity_rules(unit) else []
        except InputError as error:
            return [str(error)], []
        if not self._policies.counts(unit):
            warnings.append(idle_exception(unit))
        if compiled.summary is None:
            return [], warnings
        problems, doubts = await self._types.review(compiled)
        problems = problems or await self._cluster_problems(compiled.summary, document)
        return problems, [*warnings, *compiled.summary.warnings, *doubts]

    async def _unit_of(self, document: Document) -> Unit:
        """A constraint's template is read afresh: it may have been applied a moment ago."""
        place = template_of(document)
        if place is None:
            return Unit(document)
        group, kind, name = place
        template = await self._client.get(await self._client.discovery.require(f"{group}/*", kind), name)
        return Unit(document, (Document(template),) if template else ())

    async def _template_problems(self, template: Document, old: JsonObject | None) -> list[str]:
        if refusal := await apply_crd(self._client, template, dry_run=True):
            return [f"{template.origin('spec.crd')}: {refusal}"]
        # A constraint that no longer compiled would deny all that it matches.
        place = template.group, template.kind, template.name
        constraints = (each for each in self._policies.documents() if template_of(each) == place)
        for number, each in enumerate(constraints) if old else ():
            typed = number < _TYPED_CONSTRAINTS
            error = await self._fault_of(Unit(each, (template,)), typed)
            if error and not await self._fault_of(Unit(each, (Document(old),)), typed):
                return [f"{template.origin()} would break a constraint; change that first: {error}"]
        return []

    async def _fault_of(self, constraint: Unit, typed: bool) -> str:
        compiled = await self._compile(constraint)
        if compiled.error or not typed:
            return compiled.error
        return "; ".join((await self._types.review(compiled))[0])

    async def _check_validity(self, unit: Unit, old: JsonObject | None) -> list[str]:
        await self._client.discovery.refresh()
        served = await self._client.discovery.served()

        def describe(api_version: str, kind: str) -> ApiResource | None:
            group, _, version = api_version.rpartition("/")
            found = matching(served, group if api_version else "*", version or "*", kind)
            return found[0].resource if found else None

        return check_validity(unit, describe, Unit(Document(old)) if old else None)

    async def _cluster_problems(self, summary: PolicySummary, document: Document) -> list[str]:
        if conditions := conditions_of(summary):
            refusal = await refused_conditions(self._client, self._installation, conditions)
            if refusal:
                return [f"{document.origin()}: {refusal}"]
        if not traits_of(summary.ref).needs_rights_first:  # Its status tells what is missing.
            return []
        for pause in _PERMISSION_PAUSES:
            if not await self._permissions(summary):
                return []
            await asyncio.sleep(pause)
        return await self._permissions(summary)


def only_relaxes(new: Loaded, old: Loaded) -> bool:
    if new.summary is None or old.summary is None:
        return False
    return adds_nothing(new.unit, old.unit) and is_no_stricter(new.summary, old.summary)


def _changes_nothing(new: JsonObject, old: JsonObject | None) -> bool:
    """An invalid policy that is already stored can still be labelled, and lose its finalizers."""
    return old is not None and all(
        dig(new, *path) == dig(old, *path) for path in (("spec",), ("metadata", "annotations"))
    )
