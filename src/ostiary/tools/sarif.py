"""The parts of SARIF 2.1.0 that `lint` and `apply` share."""

import os
from pathlib import Path
from urllib.parse import quote

from ostiary.model.values import JsonObject

HEADER = {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0"}


def rule_descriptor(rule_id: str, title: str, description: str) -> JsonObject:
    """GitHub asks for all three texts."""
    texts = {"shortDescription": title, "fullDescription": description, "help": description}
    return {"id": rule_id} | {key: {"text": text} for key, text in texts.items()}


def physical_location(file: str, line: int) -> JsonObject:
    return {"physicalLocation": {"artifactLocation": {"uri": _uri(file)}, "region": {"startLine": line or 1}}}


def checkout_path(file: str) -> Path:
    """GitHub wants paths from the checkout, through no link."""
    real, checkout = Path(os.path.realpath(file)), Path.cwd()
    return real.relative_to(checkout) if real.is_relative_to(checkout) else Path(file)


def _uri(file: str) -> str:
    path = checkout_path(file)
    return path.as_uri() if path.is_absolute() else quote(os.fsencode(path))
