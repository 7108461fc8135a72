"""Kyverno's ConfigMap settings: what is left alone, and what goes on the webhook configurations."""

import asyncio
import logging
import re
from collections.abc import Callable
from functools import cached_property

import orjson
from msgspec import Struct

from ostiary.cluster.matched import route_of
from ostiary.documents.document import Document
from ostiary.documents.fields import Field
from ostiary.documents.selectors import read_selector
from ostiary.ir.match import Kind
from ostiary.ir.routing import may_match
from ostiary.kube.client import Client
from ostiary.kube.mirror import Mirror, named
from ostiary.kube.resources import CONFIG_MAPS
from ostiary.model import wildcard
from ostiary.model.errors import InputError
from ostiary.model.image_reference import is_registry
from ostiary.model.kinds import ApiResource
from ostiary.model.request import Route
from ostiary.model.values import Json, JsonObject

log = logging.getLogger(__name__)

_FILTER = re.compile(r"\[([^\[\]]*)\]")
_JSON_LIST = re.compile(r'\s*\[\s*["\]]')
_VERSION = re.compile(r"v\d+((alpha|beta)\d+)?|\*")
_EXCLUSIONS = ("excludeUsernames", "excludeGroups", "excludeRoles", "excludeClusterRoles")
_WEBHOOK_KEYS = ("webhooks", "matchConditions", "webhookLabels", "webhookAnnotations")
# As Go reads a boolean.
_FALSE, _TRUE = ("false", "False", "FALSE", "f", "F", "0"), ("true", "True", "TRUE", "t", "T", "1")
_MAX_ROUTES = 4096


class ResourceFilters:
    """The `[kind,namespace,name]` entries. It can be pickled."""

    def __init__(self, entries: tuple[tuple[Kind, str, str], ...] = ()) -> None:
        self.entries = entries

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ResourceFilters) and self.entries == other.entries

    @cached_property
    def _by_route(self) -> dict[Route, tuple[tuple[str, str], ...]]:
        return {}

    def skips(self, route: Route, namespace: str, name: str) -> bool:
        places = self._by_route.get(route)
        if places is None:
            if len(self._by_route) >= _MAX_ROUTES:
                self._by_route.clear()
            places = self._by_route[route] = tuple(
                (namespaces, names) for kind, namespaces, names in self.entries if may_match(kind, route)
            )
        if route.resource == "namespaces" and not route.group:
            namespace = name
        for namespaces, names in places:
            if wildcard.matches(namespaces, namespace) and wildcard.matches(names, name):
                return True
        return False

    def skips_object(self, resource: ApiResource, namespace: str, name: str) -> bool:
        return self.skips(route_of(resource, "CREATE"), namespace, name)


_EVERYTHING = ResourceFilters(((Kind("*", "*", "*", "*"), "*", "*"),))


class Users(Struct, frozen=True):
    """Wildcard patterns for who is meant. Roles are `namespace:name`."""

    usernames: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    roles: tuple[str, ...] = ()
    cluster_roles: tuple[str, ...] = ()


class Settings(Struct, frozen=True):
    filters: ResourceFilters = ResourceFilters()
    excluded: Users = Users()
    included: Users = Users()  # those written with `!`, who are never excluded
    namespace_selector: JsonObject = {}
    object_selector: JsonObject = {}
    match_conditions: list[JsonObject] = []
    webhook_labels: dict[str, str] = {}
    webhook_annotations: dict[str, str] = {}
    data: dict[str, str] = {}  # every key, as written
    warnings: tuple[str, ...] = ()
    excluded_policies: tuple[str, ...] = ()  # `Kind/name` or `Kind/namespace/name`, with wildcards
    default_registry: str = ""  # empty to leave it to --default-registry
    hides_default_registry: bool = False


def read_settings(config_map: JsonObject) -> Settings:
    """Raises InputError, naming the key."""
    data = Field.root(Document(config_map))["data"]
    lists = [_read_names(data[key]) for key in _EXCLUSIONS]
    selectors = _json(data["webhooks"])
    if isinstance(selectors.value, list):
        if len(selectors.value) > 1:
            raise selectors.error("holds several entries; merge them into one")
        selectors = next(iter(selectors), data["none"])
    selectors.only("namespaceSelector", "objectSelector")
    for key in selectors.mapping():
        read_selector(selectors[key])
    conditions = [
        {key: item.only("name", "expression")[key].required().text() for key in ("name", "expression")}
        for item in _json(data["matchConditions"])
    ]
    known = (
        "resourceFilters",
        "excludePolicies",
        "generateSuccessEvents",
        "defaultRegistry",
        "enableDefaultRegistryMutation",
        *_EXCLUSIONS,
        *_WEBHOOK_KEYS,
    )
    registry = data["defaultRegistry"].text().strip()
    warnings = [f"{data[key].origin}: has no effect in Ostiary" for key in data.mapping() if key not in known]
    if registry and not is_registry(registry):
        warnings.append(
            f"{data['defaultRegistry'].origin}: has no effect; write a host like registry.example.com"
        )
    if (mutation := data["enableDefaultRegistryMutation"]).text() not in ("", *_TRUE, *_FALSE):
        warnings.append(f"{mutation.origin}: has no effect; write true or false")
    return Settings(
        _read_filters(data["resourceFilters"]),
        Users(*(tuple(word for word in words if word[0] != "!") for words in lists)),
        Users(*(tuple(word[1:].strip() for word in words if word[0] == "!") for words in lists)),
        selectors["namespaceSelector"].mapping(),
        selectors["objectSelector"].mapping(),
        conditions,
        _json(data["webhookLabels"]).text_map(),
        _json(data["webhookAnnotations"]).text_map(),
        data.text_map(),
        tuple(warnings),
        _read_policy_names(data["excludePolicies"]),
        registry if is_registry(registry) else "",
        mutation.text() in _FALSE,
    )


class SettingsWatch:
    """Run `run()` as a task. A ConfigMap that cannot be read leaves the last settings in force."""

    def __init__(self, client: Client, namespace: str, name: str) -> None:
        self.current = Settings()
        # What the controller must not change or delete. Filters that cannot be read may name anything.
        self.spared = ResourceFilters()
        self._ever_read = False
        self._listeners: list[Callable[[], None]] = []
        self._mirror = Mirror(client, named(CONFIG_MAPS, name, namespace), self._changed)
        self.synced: asyncio.Event = self._mirror.synced

    def listen(self, callback: Callable[[], None]) -> Callable[[], None]:
        """Returns the function that ends this."""
        self._listeners.append(callback)
        return lambda: self._listeners.remove(callback)

    async def run(self) -> None:
        await self._mirror.run()

    def _changed(self, _old: JsonObject | None, new: JsonObject | None) -> None:
        try:
            self.current = Settings() if new is None else read_settings(new)
        except InputError as error:
            log.error("keeping the last settings: %s", error)
            if not self._ever_read:
                self.spared = _EVERYTHING
            return
        if new is not None:  # An uninstall deletes the ConfigMap while the controller still runs.
            self.spared, self._ever_read = self.current.filters, True
        for warning in self.current.warnings:
            log.warning("%s", warning)
        for callback in self._listeners:
            callback()


def _json(field: Field) -> Field:
    try:
        value: Json = orjson.loads(field.text()) if field.text().strip() else None
    except ValueError as error:
        raise field.error(f"is not JSON: {error}") from None
    return Field(field.document, field.path, value)


def _read_names(field: Field) -> list[str]:
    """Names between commas, or a JSON list of them."""
    names = _json(field).texts() if field.text().lstrip().startswith("[") else field.text().split(",")
    return [name.strip() for name in names if name.strip()]


def _read_policy_names(field: Field) -> tuple[str, ...]:
    names = tuple(word for entry in _read_names(field) for word in entry.split())
    for name in names:
        if name.count("/") not in (1, 2):
            raise field.error(f'"{name}" is not Kind/name or Kind/namespace/name')
    return names


def _read_filters(field: Field) -> ResourceFilters:
    written = " ".join(_json(field).texts()) if _JSON_LIST.match(field.text()) else field.text()
    if stray := _FILTER.sub("", written).strip(" \t\r\n,'\""):
        raise field.error(f'"{stray[:40]}" is outside any entry; write each like [Pod,kube-system,*]')
    entries = []
    for text in _FILTER.findall(written):
        parts = [part.strip() for part in text.split(",")]
        if len(parts) > 3 or parts[0].count("/") > 3:
            raise field.error(f"[{text}] is not [kind,namespace,name]")
        kind, namespace, name = [*parts, "", ""][:3]
        entries.append((_read_kind(kind), namespace, name))
    return ResourceFilters(tuple(entries))


def _read_kind(text: str) -> Kind:
    """Read `[[group/]version/]Kind[/subresource]`."""
    match text.split("/"):
        case [group, version, kind, subresource]:
            return Kind(group, version, kind, subresource)
        case [version, kind, subresource] if version != "*" and _VERSION.fullmatch(version):
            return Kind("*", version, kind, subresource)
        case [group, version, kind]:
            return Kind(group, version, kind)
        case [version, kind] if _VERSION.fullmatch(version) and kind[:1].isupper():
            return Kind("*", version, kind)
        case [kind, subresource]:
            return Kind("*", "*", kind, subresource)
    return Kind("*", "*", text)
