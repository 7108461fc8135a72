"""Finds what an external data provider assigns in place of each value."""

from collections.abc import Iterable

from ostiary.ir.edits.assignments import ProviderValue
from ostiary.lang.providers import ProviderItem, ask_provider
from ostiary.lang.scope import Context
from ostiary.model.lookups import LookupFailed
from ostiary.model.values import describe_type


def provided_values(source: ProviderValue, keys: Iterable[str], context: Context) -> dict[str, str]:
    """One call answers all the keys. A key that is left out keeps its value.

    A mutator may run again, and Gatekeeper never sends a provider its own answer.
    """
    asked = [key for key in keys if source.of_user or (source, key) not in context.provided]
    if not asked:
        return {}
    try:
        response = ask_provider(context, source.provider, asked)
        if not response.idempotent:
            raise LookupFailed(f'Provider "{source.provider}": a mutation needs an idempotent response')
        items = {item.key: item for item in response.items or ()}
    except LookupFailed:
        if source.on_failure == "Fail":
            raise
        items = {key: ProviderItem(key, error="no answer") for key in asked}
    values = {key: value for key in asked if (value := _value(source, items[key])) is not None}
    context.provided |= {(source, values.get(key, key)) for key in asked}
    return values


def _value(source: ProviderValue, item: ProviderItem) -> str | None:
    if not item.error and isinstance(item.value, str):
        return item.value
    if source.on_failure == "Fail":
        problem = item.error or f"the value is {describe_type(item.value)}, not a string"
        raise LookupFailed(f'Provider "{source.provider}": key "{item.key}": {problem}')
    return source.default if source.on_failure == "UseDefault" else None
