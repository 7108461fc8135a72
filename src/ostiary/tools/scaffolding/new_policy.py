"""Fills in a dialect's template: a policy, and a test with an object that passes and one that fails."""

import re
from pathlib import Path
from string import Template

from ostiary.documents.yaml_writer import dump_yaml
from ostiary.model.errors import UsageError

DIALECT_NAMES = ("cel", "classic", "native", "gatekeeper")
# Their names end in .in, or `ostiary test .` would find them in a virtual environment.
_TEMPLATES = Path(__file__).with_name("templates")
# A template's name is its kind in lower case, and a kind starts with a letter. A list's kind adds four.
_NAME = re.compile(r"[a-z](?:[-a-z0-9]{0,57}[a-z0-9])?")


def policy_files(name: str, dialect: str, folder: Path) -> dict[Path, str]:
    if not _NAME.fullmatch(name):
        raise UsageError(
            f'"{name}" cannot name a policy; start with a letter, and use at most 59 lower-case letters, '
            "digits and hyphens. -o names the folder"
        )
    kind = "".join(word.capitalize() for word in name.split("-"))
    words = {"name": _as_yaml(name), "kind": _as_yaml(kind), "template": _as_yaml(kind.lower())}
    return {
        place / file.relative_to(source).with_suffix(""): Template(file.read_text()).substitute(words)
        for source, place in ((_TEMPLATES / dialect, folder), (_TEMPLATES / "objects", folder / "tests"))
        for file in sorted(source.rglob("*.in"))
    }


def _as_yaml(text: str) -> str:
    """A name such as `no` needs quotes."""
    return dump_yaml(text).splitlines()[0]
