"""Writes YAML that kubectl, and our own reader, read back as the same values."""

from typing import Any

import yaml

from ostiary.documents.yaml_scalars import plain_value
from ostiary.model.values import Json

_Base: Any = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
_NEVER_FOLD = 2**30


class _Dumper(_Base):  # type: ignore[misc]
    def ignore_aliases(self, data: Json) -> bool:
        return True

    def represent_text(self, text: str) -> Json:
        style = "|" if "\n" in text else None if _reads_as_text(text) else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", str(text), style)


_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_multi_representer(str, _Dumper.represent_text)


def dump_yaml(value: Json) -> str:
    """Write one document, with its keys in their given order."""
    text: str = yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=_NEVER_FOLD)
    return text


def _reads_as_text(text: str) -> bool:
    try:
        return isinstance(plain_value(text), str)
    except ValueError:
        return False
