"""The boundary of a namespaced policy: what it may read, and where it may write.

Such a policy is written by a namespace's owner and runs with Ostiary's rights, so every source of facts
and every writer asks here, with the values that remain after substitution.
"""

import orjson

from ostiary.model.api_paths import is_path_segment, parse_api_path
from ostiary.model.lookups import (
    AccessReview,
    ApiCall,
    GetObject,
    GlobalEntry,
    HttpCall,
    ImageData,
    ListObjects,
    LookupFailed,
    Question,
)
from ostiary.model.values import dig

# Others, such as proxy, exec and token, reach past the stored object.
_READABLE_SUBRESOURCES = ("", "status", "scale")


class OutOfBounds(LookupFailed):
    """A namespaced policy reached outside its namespace."""

    def __init__(self, tenant: str, what: str) -> None:
        super().__init__(f'a policy in namespace "{tenant}" may not {what}; use a cluster-wide policy')


def check_question(question: Question, *, namespaced: bool = True) -> None:
    """Raise OutOfBounds unless the asking policy may know the answer.

    `namespaced` is the scope of the resource in a GetObject or ListObjects, as discovery gives it.
    """
    tenant, query = question.tenant, question.query
    if not tenant:
        return
    match query:
        case GetObject():
            _check_read(tenant, query.api_version, query.resource, query.namespace, query.name, namespaced)
        case ListObjects():
            _check_read(tenant, query.api_version, query.resource, query.namespace, "", namespaced)
        case ApiCall():
            _check_call(tenant, query)
        case HttpCall():
            raise OutOfBounds(tenant, "make HTTP calls")
        case GlobalEntry():
            raise OutOfBounds(tenant, f'read the GlobalContextEntry "{query.name}"')
        case AccessReview():
            if dig(orjson.loads(query.spec), "resourceAttributes", "namespace") != tenant:
                raise OutOfBounds(tenant, "check access outside its namespace")
        case ImageData():
            for secret in query.pull_secrets:
                locate_secret(tenant, secret, tenant)


def check_target(tenant: str, kind: str, namespace: str, *, namespaced: bool = True) -> None:
    """Raise OutOfBounds unless the policy may generate, clone, mutate or delete such an object."""
    if not tenant:
        return
    if not namespaced:
        raise OutOfBounds(tenant, f"reach {kind}, which is cluster-scoped")
    if namespace != tenant:
        place = f'namespace "{namespace}"' if namespace else "all namespaces"
        raise OutOfBounds(tenant, f"reach {kind} in {place}")


def locate_secret(tenant: str, reference: str, home: str) -> tuple[str, str]:
    """The namespace and name of `name` or `namespace/name`. A bare name is the tenant's, else `home`'s."""
    namespace, _, name = reference.rpartition("/")
    namespace = namespace or tenant or home
    check_target(tenant, "secrets", namespace)
    return namespace, name


def _check_read(
    tenant: str, api_version: str, resource: str, namespace: str, name: str, namespaced: bool
) -> None:
    parent, _, subresource = resource.partition("/")
    parts = [*api_version.split("/", 1), parent, name]
    if not all(is_path_segment(part) for part in parts if part):
        raise OutOfBounds(tenant, f'read "{api_version} {resource} {name}", which is not a plain name')
    if subresource not in _READABLE_SUBRESOURCES:
        raise OutOfBounds(tenant, f"read {resource}")
    if api_version == "v1" and parent in ("namespaces", "Namespace"):
        if name != tenant:
            raise OutOfBounds(tenant, "read other namespaces")
        return
    check_target(tenant, parent, namespace, namespaced=namespaced)


def _check_call(tenant: str, call: ApiCall) -> None:
    path = parse_api_path(call.path)
    if not path.resource:
        raise OutOfBounds(tenant, f"call {call.path}")
    reviews_access = (path.api_version, path.resource) == (
        "authorization.k8s.io/v1",
        "localsubjectaccessreviews",
    )
    if call.method != "GET" and not reviews_access:
        raise OutOfBounds(tenant, f"{call.method} to {call.path}")
    resource = f"{path.resource}/{path.subresource}" if path.subresource else path.resource
    _check_read(tenant, path.api_version, resource, path.namespace, path.name, namespaced=True)
