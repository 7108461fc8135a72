"""Makes the request about a subject, and the variables of each rule, from what the user supplied."""

from collections.abc import Iterable, Mapping
from copy import copy

from ostiary.dialects.command_line import conventions_of
from ostiary.ir.policy import Policy, Rule
from ostiary.lang.jmespath.names import SUPPLIED
from ostiary.model.request import OPERATIONS, Request, request_for
from ostiary.model.values import Json, JsonObject, dig
from ostiary.tools.inputs.resources import OfflineSubject
from ostiary.tools.inputs.values import overlay
from ostiary.tools.offline.plurals import NamedPlurals
from ostiary.tools.offline.stand_ins import World

_UID = "00000000-0000-0000-0000-000000000000"


class _Overlaid(Request):
    """Rules match by the request as it was made, and read it with the supplied values laid over it."""

    __slots__ = ()

    def with_object(self, changed: Json) -> Request:
        other = copy(self)
        other.object, other.raw = changed, self.raw | {"object": changed}
        return other


class Requests:
    def __init__(self, policies: Iterable[Policy], world: World) -> None:
        self._catalog = world.catalog()
        self._plurals = NamedPlurals(policies)
        self._values = world.values
        self._has_variables = bool(
            world.values.everywhere or world.values.by_resource or world.values.by_rule
        )
        self._user = world.user
        self._calls_webhooks = world.calls_webhooks
        self._values_replace_lookups = not (
            world.connected or world.outside or world.mocks.calls or world.mocks.entries
        )

    def variables(self, policy: Policy, subject: OfflineSubject) -> JsonObject:
        """The values for a whole policy, by their dotted paths."""
        own = self._values.by_resource.get((policy.ref.name, subject.identity.name), {})
        return self._values.everywhere | own if conventions_of(policy.ref).reads_values else {}

    def edits(self, policy: Policy, subject: OfflineSubject) -> JsonObject:
        """Those of a policy's values that make its request differ from the one that the others get."""
        if not self._has_variables:
            return {}
        variables = self.variables(policy, subject)
        edits = {path: value for path, value in variables.items() if "request" in overlay({}, {path: None})}
        if subject.request or self.operation(subject, edits) == self.operation(subject, {}):
            edits.pop("request.operation", None)
        return edits

    def operation(self, subject: OfflineSubject, variables: JsonObject) -> str:
        supplied = (self._values.everywhere | variables).get("request.operation")
        return dig(subject.request, "operation") or supplied or "CREATE"

    def about(self, subject: OfflineSubject, body: Json, operation: str, variables: JsonObject) -> Request:
        """Values edit the objects before matching; the rest of the request changes only as a variable."""
        request = self._as_sent(subject, body, operation)
        raw = overlay({"request": request.raw}, variables)["request"]
        if raw is request.raw:
            return request
        objects = {key: dig(raw, key) for key in ("object", "oldObject") if request.raw.get(key) is not None}
        edited = _Overlaid(request.raw | objects)
        edited.raw = raw if isinstance(raw, dict) else edited.raw
        return edited

    def names(
        self, subject: OfflineSubject, policy: Policy, rule: Rule, request: Request
    ) -> Mapping[str, Json]:
        """The names that lie beneath a rule's own bindings."""
        if not self._has_variables:
            return {}
        names = overlay({}, self.variables(policy, subject))
        names.pop("request", None)
        by_rule, name = self._values.by_rule, policy.ref.name
        own = by_rule.get((name, rule.name)) or by_rule.get((name, rule.generated_from or rule.name))
        if not (conventions_of(policy.ref).reads_values and (own or names)):
            return names
        merged = overlay(names | {"request": request.raw}, own or {})
        if merged["request"] is request.raw:
            del merged["request"]
        return merged | {SUPPLIED: list(merged)} if self._values_replace_lookups else merged

    def _as_sent(self, subject: OfflineSubject, body: Json, operation: str) -> Request:
        if subject.is_payload:
            return request_for({}).with_object(body)
        if subject.request is not None:
            request = Request(subject.request)
            return request if request.object is None else request.with_object(body)
        identity = subject.identity
        resource = self._plurals.corrected(self._catalog.of_kind(identity.api_version, identity.kind))
        subresource = self._values.subresources.get((identity.api_version, identity.kind))
        request = request_for(
            body,
            operation if operation in OPERATIONS else "CREATE",
            old_object=subject.old,
            user=self._user,
            resource=subresource.parent if subresource else resource,
            subresource=subresource.name if subresource else "",
        )
        return (
            Request(request.raw | {"uid": _UID})
            if self._calls_webhooks and not subject.is_stored
            else request
        )
