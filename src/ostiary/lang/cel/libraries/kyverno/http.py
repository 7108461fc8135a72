"""Calls outside services: `http.Get`, `Post` and `Put`, and `http.Client(caBundle)` for a private CA."""

from ostiary.lang.cel.declarations import Library, strings
from ostiary.lang.cel.libraries.kyverno.encodings import json_text, with_doubles
from ostiary.lang.cel.libraries.kyverno.resources import LOOKUP_COST
from ostiary.lang.cel.values import Opaque
from ostiary.lang.scope import Context
from ostiary.model.lookups import HttpCall
from ostiary.model.values import Json, JsonObject

LIBRARY = Library()

_NO_HEADERS: JsonObject = {}


class HttpClientValue(Opaque, frozen=True):
    cel_name = "http.Context"
    ca_bundle: str = ""


LIBRARY.constants["http"] = HttpClientValue()


@LIBRARY.method("Client", "client")
def trusting(client: HttpClientValue, ca_bundle: str) -> HttpClientValue:
    return HttpClientValue(ca_bundle or client.ca_bundle)


@LIBRARY.method("Get", "get")
def get(context: Context, client: HttpClientValue, url: str, headers: JsonObject = _NO_HEADERS) -> JsonObject:
    return _call(context, client, "GET", url, "", headers)


@LIBRARY.method("Post", "post")
def post(
    context: Context, client: HttpClientValue, url: str, body: Json, headers: JsonObject = _NO_HEADERS
) -> JsonObject:
    return _call(context, client, "POST", url, json_text(context, body), headers)


@LIBRARY.method("Put", "put")
def put(
    context: Context, client: HttpClientValue, url: str, body: Json, headers: JsonObject = _NO_HEADERS
) -> JsonObject:
    return _call(context, client, "PUT", url, json_text(context, body), headers)


def _call(
    context: Context, client: HttpClientValue, method: str, url: str, body: str, headers: JsonObject
) -> JsonObject:
    """Give `statusCode` and `body`. The fields of a reply that is an object are at the top level too."""
    context.charge(LOOKUP_COST)
    strings([*headers, *headers.values()])
    reply = context.lookup(HttpCall(url, method, body, tuple(sorted(headers.items())), client.ca_bundle))
    content = with_doubles(context, reply["body"])
    return {"body": content} | (content if type(content) is dict else {}) | {"statusCode": reply["status"]}
