"""Named formats: `format.dns1123Label().validate(name)` gives the API server's complaints, if any."""

import re
from collections.abc import Callable
from datetime import date
from functools import partial

from ostiary.lang.cel.declarations import Budget, Library
from ostiary.lang.cel.libraries.kubernetes.urls import request_uri_problem
from ostiary.lang.cel.libraries.strings import pay_for
from ostiary.lang.cel.values import NONE, Opaque, Optional
from ostiary.lang.regex import searcher

LIBRARY = Library()

_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_SUBDOMAIN = rf"{_LABEL}(\.{_LABEL})*"
_NAME = "([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]"
_ENDS = "start and end with an alphanumeric character"
_NAME_RULE = f"consist of alphanumeric characters, '-', '_' or '.', and must {_ENDS}"
_UUID = "(?i)[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}"
_BASE64 = "([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=|[A-Za-z0-9+/]{4})"
_TIME = r"(?i)([01]\d|2[0-3])(:[0-5]\d){2}(.\d+)?(z|[+-]\d\d:\d\d)"


class Format(Opaque, frozen=True):
    cel_name = "kubernetes.NamedFormat"
    name: str


def _fits(pattern: str, text: str) -> bool:
    return searcher(f"^(?:{pattern})$")(text)


def _too_long(text: str, limit: int) -> list[str]:
    return [f"must be no more than {limit} characters"] if len(text.encode(errors="replace")) > limit else []


def _misfit(text: str, pattern: str, rule: str, *examples: str) -> list[str]:
    listed = " or ".join(f"'{example}', " for example in examples)
    return [] if _fits(pattern, text) else [f"{rule} (e.g. {listed}regex used for validation is '{pattern}')"]


def _dns1123_label(text: str) -> list[str]:
    if "." in text and _fits(_SUBDOMAIN, text):
        return [*_too_long(text, 63), "must not contain dots"]
    rule = f"a lowercase RFC 1123 label must consist of lower case alphanumeric characters or '-', and must {_ENDS}"
    return _too_long(text, 63) + _misfit(text, _LABEL, rule, "my-name", "123-abc")


def _dns1123_subdomain(text: str) -> list[str]:
    rule = (
        "a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, '-' or '.', "
        f"and must {_ENDS}"
    )
    return _too_long(text, 253) + _misfit(text, _SUBDOMAIN, rule, "example.com")


def _dns1035_label(text: str) -> list[str]:
    rule = (
        "a DNS-1035 label must consist of lower case alphanumeric characters or '-', "
        "start with an alphabetic character, and end with an alphanumeric character"
    )
    return _too_long(text, 63) + _misfit(text, "[a-z]([-a-z0-9]*[a-z0-9])?", rule, "my-name", "abc-123")


def _qualified_name(text: str) -> list[str]:
    prefix, slash, name = text.rpartition("/")
    misfit = _misfit(
        text if "/" in prefix else name, _NAME, f"must {_NAME_RULE}", "MyName", "my.name", "123-abc"
    )
    if "/" in prefix:
        return [
            f"a qualified name {misfit[0]} with an optional DNS subdomain prefix and '/' (e.g. 'example.com/MyName')"
        ]
    of_prefix = _dns1123_subdomain(prefix) if prefix else ["must be non-empty"] if slash else []
    of_name = (_too_long(name, 63) if name else ["must be non-empty"]) + misfit
    return [f"prefix part {each}" for each in of_prefix] + [f"name part {each}" for each in of_name]


def _label_value(text: str) -> list[str]:
    rule = f"a valid label must be an empty string or {_NAME_RULE}"
    return _too_long(text, 63) + _misfit(text, f"({_NAME})?", rule, "MyValue", "my_value", "12345")


def _as_prefix(check: Callable[[str], list[str]], text: str) -> list[str]:
    """The start of a generated name may end in a dash."""
    return check(text[:-2] + "a" if len(text) > 1 and text.endswith("-") else text)


def _is_date(text: str) -> bool:
    try:
        return re.fullmatch(r"\d{4}-\d\d-\d\d", text, re.ASCII) is not None and bool(date.fromisoformat(text))
    except ValueError:
        return False


def _is_datetime(text: str) -> bool:
    day, _, time = text.lower().partition("t")
    return _is_date(day) and _fits(_TIME, time)


_CHECKS: dict[str, Callable[[str], list[str]]] = {
    "dns1123Label": _dns1123_label,
    "dns1123Subdomain": _dns1123_subdomain,
    "dns1035Label": _dns1035_label,
    "dns1123LabelPrefix": partial(_as_prefix, _dns1123_label),
    "dns1123SubdomainPrefix": partial(_as_prefix, _dns1123_subdomain),
    "dns1035LabelPrefix": partial(_as_prefix, _dns1035_label),
    "qualifiedName": _qualified_name,
    "labelValue": _label_value,
    "uri": lambda text: [problem] if (problem := request_uri_problem(text)) else [],
    "uuid": lambda text: [] if _fits(_UUID, text) else ["does not match the UUID format"],
    "byte": lambda text: [] if _fits(_BASE64, text) else ["invalid base64"],
    "date": lambda text: [] if _is_date(text) else ["invalid date"],
    "datetime": lambda text: [] if _is_datetime(text) else ["invalid datetime"],
}


@LIBRARY.function("format.named")
def named(name: str) -> Optional:
    return Optional(Format(name)) if name in _CHECKS else NONE


@LIBRARY.method("validate")
def validate(budget: Budget, form: Format, text: str) -> Optional:
    problems = _CHECKS[form.name](pay_for(budget, text))
    return Optional(problems) if problems else NONE


def _declare(name: str) -> None:
    @LIBRARY.function(f"format.{name}")
    def this_format() -> Format:
        return Format(name)


for _name in _CHECKS:
    _declare(_name)
