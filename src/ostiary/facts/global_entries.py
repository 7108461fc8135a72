"""What a GlobalContextEntry asks for, and its projections of the answer."""

import orjson

from ostiary.lang.scope import Context
from ostiary.model.errors import EvalError, SourceError
from ostiary.model.lookups import ApiCall, FactTable, HttpCall, ListObjects, LookupFailed
from ostiary.model.request import request_for
from ostiary.model.values import Json, JsonObject, dig


def entry_query(entry: JsonObject) -> ListObjects | ApiCall | HttpCall:
    """The query whose answer is the entry's data; of an HttpCall's answer, that is the body."""
    listed, call = dig(entry, "spec", "kubernetesResource"), dig(entry, "spec", "apiCall")
    if isinstance(listed, dict):
        api_version = f"{listed.get('group') or ''}/{listed.get('version')}".removeprefix("/")
        return ListObjects(
            api_version, str(listed.get("resource")), listed.get("namespace") or "", watched=True
        )
    if not isinstance(call, dict):
        raise LookupFailed(f"{_name(entry)} has neither spec.kubernetesResource nor spec.apiCall")
    method = call.get("method") or "GET"
    data = {str(dig(item, "key")): dig(item, "value") for item in call.get("data") or ()}
    body = orjson.dumps(data).decode() if method == "POST" else ""
    service = call.get("service")
    if not isinstance(service, dict):
        return ApiCall(str(call.get("urlPath") or ""), method, body)
    headers = tuple((str(dig(item, "key")), str(dig(item, "value"))) for item in service.get("headers") or ())
    return HttpCall(str(service.get("url") or ""), method, body, headers, service.get("caBundle") or "")


def project(entry: JsonObject, data: Json, projection: str) -> Json:
    """One of the entry's named projections of its data, or with no name the data itself."""
    if not projection:
        return data
    for item in dig(entry, "spec", "projections") or ():
        if dig(item, "name") == projection:
            try:
                return search(str(item.get("jmesPath")), data)
            except (SourceError, EvalError) as error:
                raise LookupFailed(f'{_name(entry)}: projection "{projection}": {error}') from None
    raise LookupFailed(f'{_name(entry)} has no projection "{projection}"')


def search(expression: str, data: Json) -> Json:
    """Run JMESPath outside any request."""
    from ostiary.lang.jmespath.compiler import compile_query

    return compile_query(expression)(data, Context(request_for({}), FactTable()))


def _name(entry: JsonObject) -> str:
    return f'GlobalContextEntry "{dig(entry, "metadata", "name")}"'
