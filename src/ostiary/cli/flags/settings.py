"""Fills in the settings whose fields are named after flags."""

import argparse
from typing import TypeVar

from msgspec import Struct

_Settings = TypeVar("_Settings", bound=Struct)


def settings_from(arguments: argparse.Namespace, kind: type[_Settings], **others: object) -> _Settings:
    """Each field that is not among `others` takes the value of the flag of its name."""
    named = {name: getattr(arguments, name) for name in kind.__struct_fields__ if name not in others}
    return kind(**named, **others)
