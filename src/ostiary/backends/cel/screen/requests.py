"""The request, as far as the API server shows a match condition what it sends to a webhook."""

from collections.abc import Callable
from functools import partial

from ostiary.backends.cel.screen.formulas import Test, conjoin
from ostiary.backends.cel.screen.shapes import HAS_OBJECT, HAS_OLD_OBJECT, RequestShape
from ostiary.backends.cel.screen.values import NO_KEY, NULL, Cases, Computed, Members, fixed, surely


def new_object(shape: RequestShape) -> Cases:
    if not shape.has(HAS_OBJECT):
        return surely(NULL)
    return (
        surely(Computed("object", dict, shape, needs=()))
        if shape.is_built_in
        else _unless_null("object", shape)
    )


def old_object(shape: RequestShape) -> Cases:
    return _unless_null("oldObject", shape) if shape.has(HAS_OLD_OBJECT) else surely(NULL)


def subject(shape: RequestShape) -> Cases:
    """The object or, in a deletion, the old one."""
    return new_object(shape) if shape.has(HAS_OBJECT) else old_object(shape)


def _unless_null(name: str, shape: RequestShape) -> Cases:
    test = Test(f"{name} != null", f"{name} == null")
    return ((test, Computed(name, dict, shape, needs=(test,))),)


def whole_request(shape: RequestShape) -> Cases:
    """`resource` is right only for a request that was not converted, and no screen passes any other."""
    kind, resource = ("group", "version", "kind"), ("group", "version", "resource")
    user = {name: partial(omissible, f"request.userInfo.{name}") for name in ("username", "uid")}
    fields: dict[str, Callable[[], Cases]] = {
        **{name: partial(omissible, f"request.{name}") for name in ("name", "namespace", "subResource")},
        **{name: partial(_texts, name, kind) for name in ("kind", "requestKind")},
        **{name: partial(_texts, name, resource) for name in ("resource", "requestResource")},
        "requestSubResource": partial(omissible, "request.requestSubResource"),
        "userInfo": partial(surely, Members({**user, "groups": user_groups}, complete=False)),
        "dryRun": partial(surely, Computed("request.dryRun", bool)),
        "operation": lambda: fixed(shape.operation),
        "object": partial(new_object, shape),
        "oldObject": partial(old_object, shape),
    }
    return surely(Members(fields, complete=False))


def namespace_object() -> Cases:
    """Only its name can be seen, and only for an object that is in a namespace."""
    name = partial(surely, Computed("request.namespace", str))
    metadata = partial(surely, Members({"name": name}, complete=False))
    inside = conjoin(
        Test("has(request.namespace)", "!has(request.namespace)"),
        Test("request.resource.resource != 'namespaces'", "request.resource.resource == 'namespaces'"),
    )
    return ((inside, Members({"metadata": metadata}, complete=False)),)


def omissible(text: str) -> Cases:
    """A string that is left out when it is empty."""
    has = Test(f"has({text})", f"!has({text})")
    return (has, Computed(text, str)), (has.negated, NO_KEY)


def user_groups() -> Cases:
    text = "request.userInfo.groups"
    has = Test(f"has({text})", f"!has({text})")
    return (has, Computed(text, list, item_kind=str)), (has.negated, NO_KEY)


def _texts(field: str, names: tuple[str, ...]) -> Cases:
    return surely(
        Members({name: partial(surely, Computed(f"request.{field}.{name}", str)) for name in names})
    )
