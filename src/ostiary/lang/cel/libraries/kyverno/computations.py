"""Kyverno's small libraries: user, math, random, time and transform."""

import math

from ostiary.lang.cel.declarations import Budget, Library, once_only
from ostiary.lang.cel.libraries.mathematics import nearest
from ostiary.lang.cel.values import Duration, Timestamp
from ostiary.lang.scope import Context
from ostiary.model.duration import SECOND
from ostiary.model.errors import EvalError
from ostiary.model.values import Json, JsonObject

LIBRARY = Library()

_SERVICE_ACCOUNT = "system:serviceaccount:"
_GO_EPOCH = 62_135_596_800 * SECOND  # from the year 1, where Go starts counting, to 1970
_MAX_PLACES = 308


@LIBRARY.function("parseServiceAccount")
def service_account(username: str) -> JsonObject:
    namespace, colon, name = username.removeprefix(_SERVICE_ACCOUNT).partition(":")
    if not (colon and username.startswith(_SERVICE_ACCOUNT)):
        namespace = name = ""
    return {"Name": name, "Namespace": namespace}


@LIBRARY.function("math.round")
def rounded(value: float | int, places: int) -> float:
    if abs(places) > _MAX_PLACES:
        raise EvalError(f"math.round: the precision must be from -{_MAX_PLACES} to {_MAX_PLACES}")
    scale = math.pow(10, abs(places))
    return nearest(value * scale) / scale if places >= 0 else nearest(value / scale) * scale


@LIBRARY.function("random")
@once_only
def random_text(context: Context, pattern: str = "[0-9a-z]{8}") -> str:
    from ostiary.lang.random_text import text_matching

    return text_matching(pattern, context)


@LIBRARY.function("time.now")
def now(context: Context) -> Timestamp:
    return Timestamp(round(context.now * 10**6) * 1000)


@LIBRARY.function("time.truncate")
def truncate(time: Timestamp, step: Duration) -> Timestamp:
    return time if step.nanos <= 0 else Timestamp(time.nanos - (time.nanos + _GO_EPOCH) % step.nanos)


@LIBRARY.function("time.toCron")
def to_cron(time: Timestamp) -> str:
    moment = time.in_utc()
    return f"{moment.minute} {moment.hour} {moment.day} {moment.month} {moment.isoweekday() % 7}"


@LIBRARY.function("listObjToMap")
def paired(
    budget: Budget, keys: list[Json], values: list[Json], key_field: str, value_field: str
) -> JsonObject:
    if len(keys) != len(values):
        raise EvalError(
            f"listObjToMap must take lists of equal length. list1: {len(keys)}, list2: {len(values)}"
        )
    budget.charge(len(keys))
    if any(item.__class__ is not dict for item in (*keys, *values)):
        raise EvalError("listObjToMap must take lists of objects")
    if any(type(item.get(key_field)) is not str for item in keys):
        raise EvalError("the passed key name cannot be handled as a string in the key object list")
    return {key[key_field]: value.get(value_field) for key, value in zip(keys, values, strict=True)}
