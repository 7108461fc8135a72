"""Chart values in the making, with what they cannot carry over."""

from msgspec import Struct

from ostiary.cluster.settings import Settings, read_settings
from ostiary.ir.routing import NAME_LABEL
from ostiary.model.values import Json, JsonObject, dig, objects_in
from ostiary.tools.adopting.concerns import Concern, note
from ostiary.tools.adopting.deployments import ContainerFlags
from ostiary.tools.adopting.old_engine import OldEngine


class ValuesDraft(Struct):
    values: JsonObject = {}
    concerns: list[Concern] = []

    def put(self, path: str, value: Json) -> None:
        *parents, key = path.split(".")
        holder = self.values
        for parent in parents:
            holder = holder.setdefault(parent, {})
        holder[key] = value

    def extend(self, path: str, items: list[Json]) -> None:
        merged = list(dig(self.values, *path.split(".")) or ())
        for item in items:
            merged += [] if item in merged else [item]
        if merged:
            self.put(path, merged)

    def raise_concern(self, name: str, text: str) -> None:
        self.concerns.append(Concern(name, text))

    def note_unread(self, engine: OldEngine, read: set[str]) -> None:
        """Name the other flags of all its Deployments."""
        given = {name for each in engine.deployments for name in ContainerFlags(each).names()}
        if unread := sorted(given - read):
            self.concerns.append(note(f"Not carried over from {engine.name}'s flags: {', '.join(unread)}"))

    def settings(self) -> Settings:
        """As the gateway will read them from the chart's ConfigMap."""
        config = self.values.get("config", {})
        data = {key: value if isinstance(value, str) else ",".join(value) for key, value in config.items()}
        return settings_from(data)


def settings_from(data: dict[str, str], config_map: JsonObject | None = None) -> Settings:
    """An error names `config_map`."""
    return read_settings((config_map or {"kind": "ConfigMap"}) | {"data": data})


def spared_by(selector: JsonObject) -> set[str]:
    """The namespaces that a namespace selector leaves out by name."""
    return {
        name
        for each in objects_in(selector.get("matchExpressions"))
        if (each["key"], each["operator"]) == (NAME_LABEL, "NotIn")
        for name in each["values"]
    }


def sparing_too(selector: JsonObject, namespaces: set[str]) -> JsonObject:
    more = sorted(namespaces - spared_by(selector))
    added = [{"key": NAME_LABEL, "operator": "NotIn", "values": more}] if more else []
    return selector | {"matchExpressions": [*objects_in(selector.get("matchExpressions")), *added]}


def selectors_setting(namespaces: JsonObject, objects: JsonObject) -> JsonObject:
    return {"namespaceSelector": namespaces} | ({"objectSelector": objects} if objects else {})
