"""Makes up objects for a policy, as `migrate --verify` does."""

import re
from collections.abc import Iterator

from ostiary.analysis.schemas import ANY, Schemas
from ostiary.backends.cel.expressions.scope import Findings
from ostiary.backends.cel.expressions.values import ITEM, Path
from ostiary.dialects.units import Unit
from ostiary.ir.match import Kind, leaves
from ostiary.ir.policy import Policy
from ostiary.model.request import Request
from ostiary.model.values import Json, dig
from ostiary.tools.linting.reach import known_kinds
from ostiary.tools.migrating.converter import convert, is_classic
from ostiary.tools.migrating.verifying.samples import derived_requests
from ostiary.tools.migrating.writing.migrations import MigratedRule

_PER_RULE = 200
_MAX_KINDS = 8
_MAX_DEPTH = 12
_QUOTED = re.compile(r"""'([^'\n]*)'|"([^"\n]*)\"""")
_KEY = re.compile(r"[A-Za-z0-9][\w./-]*")
_NAME = re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?")
_KEY_OF_A_MAP = re.compile(r"\b(?:labels|annotations|requests|limits|data|nodeSelector)\.\??(\w+)\b(?!\()")
# These hold no value that the policy compares an object with.
_UNCOMPARED = (
    *("message", "messageExpression", "description", "crd", "target", "resourceRules", "kinds", "autogen"),
    *("validationActions", "enforcementAction", "failurePolicy", "policyName", "patchType", "evaluation"),
)


def made_up_requests(unit: Unit, policy: Policy, schemas: Schemas) -> Iterator[Request]:
    """The same creations each time. They are made from the fields and values that the policy names."""
    translated = convert([unit], schemas)[0].rules if is_classic(unit) else []
    for rule in (*translated, *_from_words(unit, policy, schemas)):
        if rule.kinds:
            yield from derived_requests(rule, _PER_RULE, policy.ref.namespace, ["CREATE"])


def _from_words(unit: Unit, policy: Policy, schemas: Schemas) -> Iterator[MigratedRule]:
    """For CEL and Rego, which are not translated: each field that the text names, with any value that it holds."""
    vocabulary = _Vocabulary([dig(each.body, "spec") for each in (unit.document, *unit.companions)])
    for rule in policy.rules:
        known = known_kinds(rule.match, schemas)[:_MAX_KINDS]
        for each in known:
            found, resource = Findings(schemas), each.resource
            vocabulary.fill(found, (), each.type_name, ())
            yield MigratedRule(rule.name, [], found, [Kind(resource.group, resource.version, resource.kind)])
        if not known:
            found = Findings(schemas)
            vocabulary.fill(found, ("metadata",), "meta.v1.ObjectMeta", ())
            yield MigratedRule(
                rule.name, [], found, [each for each in leaves(rule.match) if isinstance(each, Kind)]
            )


class _Vocabulary:
    def __init__(self, specs: Json) -> None:
        scalars = list(_scalars(specs))
        code = "\n".join(each for each in scalars if isinstance(each, str))
        self._names = {"metadata", "spec", "template", "jobTemplate", *re.findall(r"\w+", code)}
        quoted = (single or double for single, double in _QUOTED.findall(code))
        written = (each for each in scalars if isinstance(each, str) and not _QUOTED.search(each))
        texts = [
            each for each in dict.fromkeys((*quoted, *written)) if each and not re.search(r"[\s(]", each)
        ]
        self._keys = [each for each in (*_KEY_OF_A_MAP.findall(code), *texts) if _KEY.fullmatch(each)]
        numbers = {0, *map(int, re.findall(r"\b\d{1,9}\b", code)), *(n for n in scalars if type(n) is int)}
        # A text may be only the start or the end of a good value, and a number may be a bound.
        affixed = (form for text in texts for form in (text, f"{text}app", f"app{text}"))
        self._values: list[Json] = [
            *affixed,
            "other",
            *sorted({*numbers, *(n + 1 for n in numbers)}),
            True,
            False,
        ]

    def fill(self, found: Findings, path: Path, type_name: str, within: tuple[str, ...]) -> None:
        found.fields[path] = type_name
        inner: dict[str, str]
        if type_name.startswith("[]"):
            inner = {ITEM: type_name[2:]}
        elif type_name.startswith("{}"):
            inner = dict.fromkeys(self._keys, type_name[2:])
        elif type_name in found.schemas.types:
            fields = found.schemas.types[type_name]
            inner = {
                name: each for name, each in fields.items() if name in self._names and each not in within
            }
        else:
            found.compared[path] = self._values_for(path, type_name)
            return
        for name, each in inner.items() if len(path) < _MAX_DEPTH else ():
            self.fill(
                found,
                (*path, name),
                each,
                (*within, type_name) if type_name in found.schemas.types else within,
            )

    def _values_for(self, path: Path, type_name: str) -> list[Json]:
        texts = [each for each in self._values if isinstance(each, str)]
        if path[-1:] in (("name",), ("namespace",)):
            return [each for each in texts if _NAME.fullmatch(each)]
        # What has no plain type is mostly a quantity.
        return ["1", *texts] if type_name == ANY else self._values


def _scalars(value: Json) -> Iterator[Json]:
    if isinstance(value, dict):
        yield from _scalars([item for key, item in value.items() if key not in _UNCOMPARED])
    elif isinstance(value, list):
        for item in value:
            yield from _scalars(item)
    else:
        yield value
