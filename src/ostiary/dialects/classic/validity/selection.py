"""What `match` and `exclude` may say."""

from collections.abc import Callable

from ostiary.dialects.classic.builtins import needs_the_user, reads_the_user
from ostiary.dialects.classic.expressions import expressions_in
from ostiary.dialects.classic.matching import USER_KEYS, filters_of, kind_fields, parse_kind, read_block
from ostiary.dialects.classic.tenancy import tenant_of
from ostiary.dialects.classic.validity.scopes import Scopes
from ostiary.documents.fields import Field
from ostiary.lang.jmespath.tree import Node

# The kinds that exist only as the bodies of subresources.
_OF_SUBRESOURCES = (
    "Scale",
    "Eviction",
    "TokenRequest",
    "PodExecOptions",
    "PodAttachOptions",
    "PodPortForwardOptions",
    "PodProxyOptions",
    "NodeProxyOptions",
    "ServiceProxyOptions",
)


def check_blocks(rule: Field, scopes: Scopes) -> None:
    match = rule["match"]
    for part in [*match["any"], *match["all"]] or [match]:
        if not part["resources"]["kinds"].value:
            raise part["resources"]["kinds"].error("at least one kind must be specified; add it")
    if read_block(match) == read_block(rule["exclude"]):
        raise rule["exclude"].error(
            "excludes all that the rule matches, so the rule is matching an empty set"
        )
    for block in (match, rule["exclude"]):
        _check_filters(block)
        for field in kind_fields(block) if tenant_of(rule) else ():
            kind = parse_kind(field)
            if scopes.is_namespaced(f"{kind.group}/{kind.version}".lstrip("/"), kind.kind) is False:
                raise field.error(f"{kind.kind} is cluster-scoped, and so out of a namespaced policy's reach")
    for part in filters_of(match) if tenant_of(rule) else ():
        if part["resources"]["namespaces"].value:
            raise part["resources"]["namespaces"].error(
                "filtering namespaces is not allowed in namespaced policies"
            )


def _check_filters(block: Field) -> None:
    for field, _ in expressions_in(block):
        raise field.error("variables are not allowed in match and exclude; use a precondition")
    for part in filters_of(block):
        resources = part["resources"]
        if resources["name"].value and resources["names"].value:
            raise resources["name"].error("both name and names cannot be specified together; keep names")
        if resources["selector"] and not any(resources["selector"].mapping().values()):
            raise resources["selector"].error("has no requirements; add some, or remove it")
        for role in part["roles"]:
            if role.text().count(":") < 1:
                raise role.error("a role is expected in namespace:name format")


def check_kinds(rule: Field, *, background: bool) -> None:
    remedy = "set spec.background to false"
    for part in (*filters_of(rule["match"]), *filters_of(rule["exclude"])):
        kinds = part["resources"]["kinds"]
        if "*" in kinds.texts():
            if background:
                raise kinds.error(f"a wildcard policy is not allowed in background mode; {remedy}")
            if len(kinds.texts()) > 1:
                raise kinds.error('"*" covers the other kinds; remove them')
            if rule["generate"].value or rule["verifyImages"].value:
                raise kinds.error("a wildcard policy can only validate or mutate; name the kinds")
        for field in kinds if background and rule["validate"].value else ():
            kind = parse_kind(field)
            if kind.subresource or kind.kind in _OF_SUBRESOURCES:
                raise field.error(f"background scan enabled with subresource {field.value}; {remedy}")


def refuse_users(rule: Field, setting: str, reads: Callable[[Node], bool] = reads_the_user) -> None:
    """A rule that runs with no request cannot depend on who made it."""
    parts = (*filters_of(rule["match"]), *filters_of(rule["exclude"]))
    naming = (part[key] for part in parts for key in USER_KEYS if part[key].value)
    reading = (field for field, node in expressions_in(rule) if reads(node))
    field = next(naming, None) or next(reading, None)
    if field is not None:
        raise field.error(
            f"user information is not known outside an admission request; set {setting} to false"
        )


def check_exception(spec: Field) -> None:
    _check_filters(spec["match"])
    if spec["background"].flag(True):
        # Kyverno takes any condition. One with no default for the user would err in every scan.
        refuse_users(spec, "background", needs_the_user)
