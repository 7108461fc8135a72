"""The strategic merge patches that mute and stop the old engine, and those that take that back.

What a patch replaces is kept in an annotation of the same object, so undoing it needs nothing of Ostiary's.
"""

from collections.abc import Iterable

import msgspec
import orjson
from msgspec import Struct

from ostiary.cluster.installation import PREFIX
from ostiary.kube.client import FIELD_MANAGER, Client, path_of
from ostiary.model.errors import OstiaryError
from ostiary.model.kinds import resource_of
from ostiary.model.values import Json, JsonObject, dig, objects_in
from ostiary.tools.adopting.deployments import annotations_of, name_of, replicas_of
from ostiary.tools.adopting.old_engine import KYVERNO, MUTED, OldEngine, is_muted

_BEFORE = f"{PREFIX}before-adoption"
# No object meets both.
_NOTHING = [{"key": MUTED, "operator": "Exists"}, {"key": MUTED, "operator": "DoesNotExist"}]


class _BeforeAdoption(Struct, frozen=True, omit_defaults=True, tag_field="format", tag=1):
    replicas: int = 1
    webhooks: str | None = None  # of Kyverno's ConfigMap


def has_muted_settings(engine: OldEngine) -> bool:
    return MUTED in (dig(engine.config_map, "data", "webhooks") or "")


def own_settings(engine: OldEngine) -> dict[str, str]:
    """The data of Kyverno's ConfigMap, as it is when not muted."""
    data = dict(dig(engine.config_map, "data") or {})
    if engine.config_map and has_muted_settings(engine):
        data["webhooks"] = _before(engine.config_map).webhooks or ""
    return data


def unmuted_selector(webhook: JsonObject) -> JsonObject:
    selector = dict(webhook.get("objectSelector") or {})
    own = [each for each in objects_in(selector.pop("matchExpressions", None)) if each["key"] != MUTED]
    return selector | ({"matchExpressions": own} if own else {})


def muting(engine: OldEngine) -> list[JsonObject]:
    """Kyverno undoes edits to its webhooks, so it is told through its settings. Gatekeeper leaves them alone."""
    if engine.name != KYVERNO:
        return [
            _patch(each, webhooks=[_selecting(webhook, _NOTHING) for webhook in each["webhooks"]])
            for each in engine.configurations
            if each.get("webhooks")
        ]
    if engine.config_map is None:
        return []
    written = own_settings(engine).get("webhooks") or None
    # Kyverno read a list of one entry until 1.13.
    default: Json = [] if () < engine.version < (1, 13) else {}
    before = orjson.loads(written) if written else default
    entry = next(iter(before), {}) if isinstance(before, list) else before or {}
    selector = entry.get("objectSelector") or {}
    expressions = [*objects_in(selector.get("matchExpressions")), *_NOTHING]
    entry = entry | {"objectSelector": selector | {"matchExpressions": expressions}}
    text = orjson.dumps([entry] if isinstance(before, list) else entry).decode()
    return [_keeping(_patch(engine.config_map, data={"webhooks": text}), _BeforeAdoption(webhooks=written))]


def unmuting(engine: OldEngine) -> list[JsonObject]:
    if engine.name != KYVERNO:
        return [
            _patch(each, webhooks=[_selecting(webhook, []) for webhook in muted])
            for each in engine.configurations
            if (muted := list(filter(is_muted, objects_in(each.get("webhooks")))))
        ]
    if engine.config_map is None or not has_muted_settings(engine):
        return []
    return [_keeping(_patch(engine.config_map, data={"webhooks": _before(engine.config_map).webhooks}), None)]


def stopping(engine: OldEngine) -> list[JsonObject]:
    def before(deployment: JsonObject) -> _BeforeAdoption:
        was_stopped = not replicas_of(deployment) and _BEFORE in annotations_of(deployment)
        return _before(deployment) if was_stopped else _BeforeAdoption(replicas_of(deployment))

    return [_keeping(_patch(each, spec={"replicas": 0}), before(each)) for each in engine.deployments]


def starting(engine: OldEngine) -> list[JsonObject]:
    """An engine that was stopped by hand gets one replica of each part. A part that was off by itself stays off."""
    judge = engine.judge
    is_stopped_by_hand = not engine.is_running and _BEFORE not in annotations_of(judge)
    return [
        _keeping(_patch(each, spec={"replicas": replicas}), None)
        for each in engine.deployments
        if not replicas_of(each)
        and (is_stopped_by_hand or _BEFORE in annotations_of(each))
        and (replicas := _before(each).replicas or int(each is judge))
    ]


async def send(client: Client, patches: Iterable[JsonObject]) -> None:
    for patch in patches:
        resource = resource_of(patch["apiVersion"], patch["kind"])
        await client.request(
            "PATCH",
            path_of(resource, patch["metadata"].get("namespace", ""), name_of(patch)),
            patch,
            query={"fieldManager": FIELD_MANAGER},
            headers={"Content-Type": "application/strategic-merge-patch+json"},
        )


def _patch(body: JsonObject, **fields: Json) -> JsonObject:
    metadata = {key: body["metadata"][key] for key in ("name", "namespace") if key in body["metadata"]}
    return {"apiVersion": body["apiVersion"], "kind": body["kind"], "metadata": metadata, **fields}


def _keeping(patch: JsonObject, before: _BeforeAdoption | None) -> JsonObject:
    text = None if before is None else msgspec.json.encode(before).decode()
    return patch | {"metadata": patch["metadata"] | {"annotations": {_BEFORE: text}}}


def _before(body: JsonObject) -> _BeforeAdoption:
    try:
        return msgspec.json.decode(annotations_of(body).get(_BEFORE) or "{}", type=_BeforeAdoption)
    except msgspec.DecodeError as error:
        raise OstiaryError(
            f"{body['kind']} {name_of(body)}: the annotation {_BEFORE} cannot be read ({error}); "
            "use the release of Ostiary that wrote it, or remove it"
        ) from None


def _selecting(webhook: JsonObject, more: list[dict[str, str]]) -> JsonObject:
    expressions = [*unmuted_selector(webhook).get("matchExpressions", ()), *more]
    return {"name": webhook["name"], "objectSelector": {"matchExpressions": expressions or None}}
