"""Reads the one description of the policies' fields, from which editors' schemas and the CRDs are made.

In `fields/`, a type is a list of the texts that it allows, or an object with one line for each field:

    NAME TYPE[!|!!][ = DEFAULT[, or DEFAULT before v1]]: What it means.

TYPE is string, integer, boolean, any, another type's name, choices such as `A|B`, `[]TYPE` for a list,
`{}TYPE` for a map, or `TYPE or TYPE`. With `!` the field is required, and with `!!` the API server checks that
too. The API server also fills in each default, so both must stay among those of Kyverno's and Gatekeeper's CRDs.
"""

import re
from importlib.resources import files

import msgspec
from msgspec import Struct

from ostiary.documents.yaml_reader import parse_documents
from ostiary.documents.yaml_scalars import plain_value
from ostiary.model.values import Json

SCALARS = ("string", "integer", "boolean")
_DECLARATION = re.compile(r"(\S+) (.+?)(!{0,2})(?: = (\S+?)(?:, or (\S+) before v1)?)?")


class DescribedField(Struct, frozen=True):
    type: str
    meaning: str
    is_required: bool
    server_requires: bool
    default: Json
    default_before_v1: Json


class DescribedKind(Struct, frozen=True):
    group: str
    versions: tuple[str, ...]
    spec: str
    about: str
    names: tuple[str, ...] = ()


class Descriptions:
    def __init__(self) -> None:
        folder = files(__package__)
        self.kinds = msgspec.convert(_read((folder / "kinds.yaml").read_text()), list[DescribedKind])
        self.objects: dict[str, dict[str, DescribedField]] = {}
        self._choices: dict[str, list[str]] = {}
        for file in (folder / "fields").iterdir():
            for name, body in _read(file.read_text()).items():
                if isinstance(body, list):
                    self._choices[name] = body
                else:
                    self.objects[name] = dict(_field(*line) for line in body.items())

    def choices(self, type_name: str) -> list[str]:
        """The texts that a type allows, or none if it is no such type."""
        return type_name.split("|") if "|" in type_name else self._choices.get(type_name, [])


def _read(text: str) -> Json:
    return parse_documents(text, locate=False)[0].body


def _field(declaration: str, meaning: str) -> tuple[str, DescribedField]:
    parts = _DECLARATION.fullmatch(declaration)
    assert parts, declaration
    name, type_name, marks, default, older = parts.groups()
    defaults = [plain_value(text) if text else None for text in (default, older)]
    return name, DescribedField(type_name, meaning, bool(marks), marks == "!!", *defaults)
