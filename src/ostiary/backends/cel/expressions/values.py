"""What a JMESPath value is in CEL: its code, its type as far as schemas tell, and when it is there."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Final, TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from ostiary.backends.cel.expressions.guarantees import is_wildcard_free
from ostiary.backends.cel.text.code import (
    FALSE,
    NO_ITEMS,
    TRUE,
    Code,
    all_of,
    any_of,
    branch,
    call,
    choose,
    literal,
    negate,
    relate,
    truth,
)
from ostiary.backends.cel.unprintable import Unprintable
from ostiary.model.pod_controllers import POD_CONTROLLERS
from ostiary.model.values import Json
from ostiary.model.wildcard import has_wildcard

Types: TypeAlias = Mapping[str, Mapping[str, str]]
Path: TypeAlias = tuple[str, ...]

ANY = "any"
ITEM = "[]"  # in a Path
VARIES: Final = object()
NUMERIC = ("integer", "number")

_IDENTIFIER = re.compile(r"(?!(?:in|true|false|null)$)[A-Za-z_][A-Za-z0-9_]*")
_TYPES_OF = {bool: "boolean", int: "integer", float: "number", str: "string", list: "[]any", dict: "{}any"}
_EMPTY: dict[str, Json] = {"string": "", "boolean": False, "list": [], "map": {}}
_CONTROLLERS = [each.kind for each in POD_CONTROLLERS]
# What the API server lets no object be without, by the end of the type's name.
_ALWAYS = {
    "spec": ("Pod", "PodTemplateSpec", "JobTemplateSpec", *_CONTROLLERS),
    "template": tuple(f"{kind}Spec" for kind in _CONTROLLERS),
    "jobTemplate": ("CronJobSpec",),
    "containers": ("PodSpec",),
    "name": ("Container", "Volume", "VolumeMount", "EnvVar"),
    "items": ("Listing",),
    "operation": ("Review",),
    "userInfo": ("Review",),
}


class Value(Struct, frozen=True, eq=False):
    """`code` gives the value if it is present, and is an error if not.

    To JMESPath a value that is not `defined` is a missing key, and one that is not `nonnull` is null.
    """

    code: Code
    type: str = ANY
    defined: Code = TRUE
    nonnull: Code = TRUE
    optional: Code | None = None  # the same value as a CEL optional
    total: Code | None = None  # for a list, code that gives [] if it is not present
    constant: Json = VARIES
    fallback: "Value | None" = None  # the right side of `||`
    path: Path | None = None  # in the object under review
    item_path: Path | None = None  # for a list that was computed, where its items come from
    keys_of: "Value | None" = None  # the object whose keys it lists
    members: "Mapping[str, Value] | None" = None  # of an object that the expression puts together
    holds_null: bool = False  # for a list that the expression puts together
    label: str = ""  # the key that it was last read by
    patterned: bool = False  # may be meant as a wildcard pattern
    wildcard_free: bool = False  # sure to hold no `*` or `?`

    @property
    def kind(self) -> str:
        """list, map, or a scalar type; `any` when no schema tells."""
        if self.type.startswith("[]"):
            return "list"
        return self.type if self.type in (ANY, "null", "string", "boolean", "duration", *NUMERIC) else "map"

    @property
    def is_constant(self) -> bool:
        return self.constant is not VARIES

    @property
    def present(self) -> Code:
        both = all_of(self.defined, self.nonnull)
        return self.optional.call("hasValue") if self.optional and both.operands else both

    def sure(self) -> "Value":
        """The value, where it is known to be present or else should be an error."""
        return replace(self, defined=TRUE, nonnull=TRUE, optional=None, total=None)

    def lenient(self) -> "Value":
        return replace(self, defined=TRUE, nonnull=self.present)

    def or_else(self, default: Json) -> "Value":
        if self.present is TRUE:
            return self
        if self.present is FALSE:
            return constant(default)
        other = constant(default)
        is_unlike = default is None or self.kind not in (ANY, other.kind)
        if default == [] and self.total:
            code = self.total
        elif is_unlike and not (self.optional and self.path is not None):
            # Another type goes only with `dyn`, which the object's fields are and the request's are not.
            code = branch(self.present, call("dyn", self.code), other.code)
        elif self.optional:
            code = self.optional.call("orValue", other.code)
        else:
            code = branch(self.present, self.code, other.code)
        return replace(self.sure(), code=code, wildcard_free=self.wildcard_free and other.wildcard_free)

    def item(self, name: str) -> "Value":
        """An item of this list or a value of this map, under a macro's variable."""
        inner = self.type[2:] if self.type[:2] in ("[]", "{}") else ANY
        path = self.item_path if self.path is None else (*self.path, ITEM)
        return Value(
            Code(name),
            inner,
            nonnull=relate(Code(name), "!=", literal(None)) if self.holds_null else TRUE,
            path=path,
            label=self.label.removesuffix("s"),
            patterned=self.patterned,
            wildcard_free=self.wildcard_free and inner != ANY,
        )


def constant(value: Json) -> Value:
    if value is None:
        return Value(literal(None), "null", nonnull=FALSE, constant=None, wildcard_free=True)
    kind = _TYPES_OF[type(value)]
    if isinstance(value, list) and len(set(map(type, value))) == 1:
        kind = "[]" + constant(value[0]).type
    return Value(literal(value), kind, constant=value, wildcard_free=not has_wildcard(str(value)))


def condition(code: Code) -> Value:
    return constant(code is TRUE) if code in (TRUE, FALSE) else Value(code, "boolean")


def field_of(value: Value, key: Value, types: Types) -> Value:
    if value.is_constant and (key.is_constant or value.constant is None):
        if not isinstance(value.constant, dict):
            return constant(None)
        found = value.constant.get(key.constant, VARIES)
        return Value(value.code.then(f"[{key.code}]"), defined=FALSE) if found is VARIES else constant(found)
    name = key.constant if key.is_constant else ""
    dotted = bool(_IDENTIFIER.fullmatch(name))
    code = value.code.then(f".{name}" if dotted else f"[{key.code}]")
    has = call("has", code) if dotted else relate(key.code, "in", value.code)
    is_root = value.path == () and name in ("metadata", "kind", "apiVersion")
    alternatives = value.type.rstrip("|").split("|")
    if is_root or all(each.endswith(_ALWAYS.get(name, ())) for each in alternatives):
        has = TRUE
    base = value.optional or (value.code if value.present is TRUE and has is not TRUE else None)
    inner = value.type[2:] if value.type.startswith("{}") else types.get(value.type, {}).get(name, ANY)
    path = (*value.path, name) if value.path is not None and name else None
    if name == "rules" and any(
        each.endswith("Role") for each in alternatives
    ):  # The API server writes null for none.
        filled = call("optional.ofNonZeroValue", value.code.then(".?rules").call("orValue", literal(None)))
        return Value(code, inner, value.defined, filled.call("hasValue"), filled, path=path, label=name)
    return Value(
        code,
        "meta.v1.ObjectMeta" if name == "metadata" and inner == ANY else inner,
        all_of(value.defined, any_of(negate(value.nonnull), has)),
        value.nonnull,
        base and base.then(f".?{name}" if dotted else f"[?{key.code}]"),
        path=path,
        label=name or value.label,
        patterned=value.patterned,
        wildcard_free=value.wildcard_free
        if value.type.startswith("{}") or (value.label, name) == ("metadata", "name")
        else is_wildcard_free(value.type, name),
    )


def is_true(value: Value) -> Code:
    """JMESPath's truth: anything but null, false and what is empty."""
    if value.fallback:
        return any_of(is_true(replace(value, fallback=None)), is_true(value.fallback))
    if value.is_constant:
        return truth(value.constant or (value.kind in NUMERIC))
    if value.kind in ("list", "map"):
        return relate(call("size", value.or_else(_EMPTY[value.kind]).code), ">", literal(0))
    if value.kind == ANY:
        return negate(relate(value.or_else(False).code, "in", literal(list(_EMPTY.values()))))
    if value.kind == "string":
        return relate(value.or_else("").code, "!=", literal(""))
    return value.or_else(False).code if value.kind == "boolean" else value.present


def either(test: Code, then: Value, otherwise: Value) -> Value:
    if test in (TRUE, FALSE):
        return then if test is TRUE else otherwise
    if then.kind == otherwise.kind == "boolean" and then.present is otherwise.present is TRUE:
        return condition(choose(test, then.code, otherwise.code))
    if otherwise.present is FALSE:
        return replace(then, nonnull=all_of(test, then.present), constant=VARIES, optional=None, total=None)
    alike = then.kind == otherwise.kind
    same_type = then.type == otherwise.type or (alike and not (then.constant and otherwise.constant))
    code = branch(test, then.code, otherwise.code if same_type else call("dyn", otherwise.code))
    nonnull = choose(test, then.present, otherwise.present)
    return Value(
        code,
        then.type if alike else ANY,
        nonnull=nonnull,
        path=then.path,
        label=then.label,
        wildcard_free=then.wildcard_free and otherwise.wildcard_free,
    )


def over(value: Value, use: Callable[[Value], Value], *, with_null: bool = False) -> Value:
    """Use each side of an `||` on its own; `with_null`, a value and its absence too."""
    default = value.fallback
    if default is None and (not with_null or value.present is TRUE or value.is_constant):
        return use(value)
    primary = replace(value, fallback=None)
    if default is not None and default.is_constant and primary.kind == ANY:
        primary = replace(primary, type=_type_meant(use, default))
        if primary.kind == ANY:
            return use(primary.or_else(default.constant))
    other = default or constant(None)
    if primary.kind in NUMERIC and other.kind in NUMERIC and other.is_constant:
        return use(primary.or_else(other.constant))
    empty = _EMPTY.get(primary.kind, VARIES)
    if other.is_constant and empty is not VARIES and _alike(use, constant(empty), other):
        return use(primary.or_else(empty))
    test = primary.present if default is None else is_true(primary)
    return either(test, use(primary.sure()), over(other, use, with_null=with_null))


def _type_meant(use: Callable[[Value], Value], default: Value) -> str:
    """With no schema, go by the default. `|| ''` is written after any type, so there go by the use."""
    if default.constant != "":
        return default.type
    reads_text = not _alike(use, constant("\0"), constant("\1\1"))
    return ANY if reads_text or _alike(use, constant(True), constant("\0"), if_refused=True) else "boolean"


def _alike(use: Callable[[Value], Value], first: Value, second: Value, *, if_refused: bool = False) -> bool:
    with suppress(Unprintable):
        return use(first).code.text == use(second).code.text
    return if_refused


def settled(value: Value) -> Value:
    """One value, with any `||` written out."""
    if value.fallback and value.kind == ANY and value.fallback.is_constant and not value.fallback.constant:
        return replace(value, fallback=None).or_else(value.fallback.constant)
    return over(value, lambda side: side)


def as_list(value: Value) -> Value:
    """A list as it is, and anything else as a list of one."""
    if value.kind == "list":
        return value
    if value.is_constant:
        return constant([] if value.constant is None else [value.constant])
    one = Code(f"[{value.code}]")
    if value.kind == ANY and value.label.endswith("s"):
        return replace(
            value,
            code=branch(relate(call("type", value.code), "==", Code("list")), value.code, one),
            type="[]any",
            optional=None,
        )
    total = branch(value.present, one, NO_ITEMS)
    return replace(
        value, code=one, type="[]" + value.type, optional=None, total=total, path=None, item_path=value.path
    )
